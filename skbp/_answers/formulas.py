"""Equality of formulas. What is plain is decided here, and the rest by Math-Verify."""

import cmath
import re
from fractions import Fraction
from functools import cache, lru_cache
from importlib.util import find_spec
from typing import NamedTuple

from .._extras import import_extra
from .numbers import LONGEST, is_plain_integer, quantity_key, sole_number
from .texts import plain_characters, text_key
from .units import Formula as Formula
from .verifier import ask

_REMEMBERED = 2**18
_ROUNDED_PLACES = 6  # From here on, Math-Verify lets a decimal stand for a fraction or a root.
_FUNCTIONS = "sqrt|pi|(?:arc)?(?:sin|cos|tan|cot|sec|csc)|log|ln|exp"
_WORD = re.compile(rf"(?<![\\a-zA-Z{{])(?!(?:{_FUNCTIONS}|and)\b)[a-zA-Z]{{3,}}")
# What may stand around a plain number: words and signs of units, but no variable.
_UNITS = re.compile(r"(?:[\s$€£¥₹°.,:]|[A-Za-z']{2,}(?= ))*+\0(?:[$°.]| +|(?<= )[a-zA-Z]{2,}²?)*+")
_LOOSE_SPACE = re.compile(r"(?<!\d) | (?!\d)")
_TO_LATEX = [
    (re.compile(pattern), latex)
    for pattern, latex in (
        (r"\\\\(?=[a-zA-Z]{2})", r"\\"),
        (r"\\?\$|\\[()\[\]]|\\(?:displaystyle|left|right|[bB]igg?[lr]?)(?![a-zA-Z])", ""),
        (r"(?<!\\)\\(?:[,;: ]|(?=[-\d])|$)|\\q?quad", " "),
        (r"\\[dt]frac", r"\\frac"),
        (r"\*\*", "^"),
        (r"\^(\d++(?:\^\d++)++)", r"^{\1}"),  # A tower is read from the top.
        (r"\^(-?\d+)(?![\d.])", r"^{\1}"),
        (r"√ ?(\d+(?:\.\d+)?|[a-zA-Z])", r"\\sqrt{\1}"),
        ("√", r"\\sqrt"),
        ("π", r"\\pi "),
        ("[·\u00d7]", r"\\cdot "),
        (r"∞|\binfinity\b", r"\\infty "),
        (rf"(?<![\\a-zA-Z{{])({_FUNCTIONS})(?![a-zA-Z])", r"\\\1"),
        (r"\\sqrt ?\(((?:[^()]|\([^()]*\))*+)\)", r"\\sqrt{\1}"),
        (r"\\sqrt ?\(([^()]*)\)", r"\\sqrt{\1}"),
        (r"\s+", " "),
        (r"^ | ?\.? ?$", ""),
    )
]


class Prose(NamedTuple):
    """The key of an answer that is compared as text."""

    words: str


@cache
def require_math_verify() -> None:
    # It is imported only where it runs, since SymPy takes a second to load.
    if find_spec("math_verify") is None:
        import_extra("math_verify", extra="math", purpose='match="math"')


@lru_cache(_REMEMBERED)
def _key(text: str) -> str | Formula | Prose:
    if found := sole_number(text):
        number, around = found
        rounded = len((number["decimal"] or "").partition(".")[2]) >= _ROUNDED_PLACES
        has_variable = len((number["scale"] or "").strip()) == 1  # The k of 5k.
        if _UNITS.fullmatch(around) and not (rounded or has_variable or "=" in text):
            return quantity_key(number)
    latex = plain_characters(text)
    for pattern, replacement in _TO_LATEX:
        latex = pattern.sub(replacement, latex)
    is_prose = len(_WORD.findall(latex)) >= 3 or re.fullmatch(r"[^\W\d_]{3,}[a-zA-Z ]*", latex)
    return Prose(_prose_key(text)) if is_prose else Formula(latex)


def _prose_key(text: str) -> str:
    return text_key(text) if re.search(r"[-*/\\(\[]", text) is None else "".join(text.split())


def math_key(text: str) -> str | Formula | Prose:
    """Return a plain number in lowest terms, a formula as tidy LaTeX, or the words of prose."""
    if len(text) > LONGEST:
        return Prose("".join(text.split()))
    return text if is_plain_integer(text) else _key(text)


def equivalent(gold: str | Formula | Prose, answer: str | Formula | Prose) -> bool:
    """Tell whether two different keys, at least one of them a formula, are the same answer."""
    # The units are compared elsewhere.
    gold, answer = (k.latex if isinstance(k, Formula) and k.unit else k for k in (gold, answer))
    if isinstance(gold, str) and isinstance(answer, str):
        return gold == answer
    if isinstance(gold, Prose) or isinstance(answer, Prose):
        words = [key.words if isinstance(key, Prose) else _words(key) for key in (gold, answer)]
        return words[0] == words[1]
    if _LOOSE_SPACE.sub("", _latex(gold)) == _LOOSE_SPACE.sub("", _latex(answer)):
        return True
    first, second = _values(gold), _values(answer)
    if first is False or second is False:
        return False
    # Most pairs differ in value, which is far cheaper to see than to prove.
    if first is not True and second is not True:
        for some, others in ((first, second), (second, first)):
            if not all(any(_close(value, other) for other in others) for value in some):
                return False
    return _verify(_latex(gold), _latex(answer))


def _words(key: str | Formula) -> str:
    return _prose_key(re.sub(r"\\(?:text\w*|mathrm|mbox)\{([^{}]*)\}", r"\1", _latex(key)))


def _latex(key: str | Formula) -> str:
    return key.latex if isinstance(key, Formula) else key


@lru_cache(_REMEMBERED)
def _values(key: str | Formula) -> list[complex] | bool:
    """Return its members' values at a fixed point; True if it has none, False if unreadable."""
    if isinstance(key, str):
        value = Fraction(key)
        return [complex(value) if abs(value) < 1e300 else cmath.inf]
    reply = ask("values", key.latex)
    return [complex(*value) for value in reply] if isinstance(reply, list) else bool(reply)


def _close(first: complex, second: complex) -> bool:
    finite = [abs(value.real) + abs(value.imag) < 1e299 for value in (first, second)]
    if not all(finite):
        return not any(finite)
    # Rounding to six places alone would make all tiny numbers equal.
    size = max(abs(first), abs(second))
    return abs(first - second) <= min(1e-3 * size, 2 * 10**-_ROUNDED_PLACES + 1e-9 * size)


@lru_cache(_REMEMBERED)
def _verify(gold: str, answer: str) -> bool:
    return bool(ask("verify", gold, answer))
