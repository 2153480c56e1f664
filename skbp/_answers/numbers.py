"""The number that a short answer states, whatever its units and separators."""

import re
from fractions import Fraction
from typing import Any

from .texts import plain_characters, text_key

LONGEST = 400  # Characters. Anything longer is no number or formula, and is compared as text.

_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SPELLED = {word: str(value) for value, word in enumerate(_WORDS.split())} | {
    f"{tens}-{unit}".removesuffix("-zero"): str(20 + 10 * k + value)
    for k, tens in enumerate(_TENS)
    for value, unit in enumerate(_WORDS.split()[:10])
}
NUMBER = re.compile(
    r"(?<![\w.])(?P<minus>-[$€£¥₹]?|[$€£¥₹]-)?"
    r"(?:(?:(?P<whole>\d+) (?=\d+/))?(?P<over>\d+) ?/ ?(?P<under>0*[1-9]\d*)(?!\.?\d)"
    r"|(?P<decimal>(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+))"
    r"(?:(?:e| ?(?:[x\u00d7*]|\\times|\\cdot) ?10\^\{?)(?P<power>[-+]?\d{1,3})(?!\d)\}?)?)"
    rf"(?: (?P<scale>{'|'.join(_SCALES)})\b)?",
    re.IGNORECASE | re.ASCII,
)


def _without_spaces(number: re.Match[str]) -> str:
    return number[0].replace(" ", "")


_LATEX: list[tuple[re.Pattern[str], Any]] = [
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\\\\(?=[a-zA-Z]{2})", r"\\"),  # Escaped once too often, as in JSON.
        (r"<<[^<>]*+>>", ""),  # Calls to a calculator, as in GSM8K.
        (r"\{,\}|,\\!|(?<=\d)\\,(?=\d{3})", ","),
        (r"\\[dt]?frac(?:\{(-?\d+)\}|(\d))(?:\{(\d+)\}|(\d))", r" \1\2/\3\4"),
        (r"\\(?:text\w*|math(?:rm|bf)|mbox|boxed)\{([^{}]*)\}", r" \1 "),
        (r"\^\{?\\circ\}?|\\[,;:! ()\[\]]|~|\*\*(?!\d)|^\*\*", " "),
        (r"\\([$%])", r"\1"),
        (r"(?<=[a-z]) ?\^\{?[23]\}?(?![\d{])", "²"),  # Square and cubic units.
        (r"\s+", " "),
        (r"(?<![\d.,] )(?<![\d.,])[1-9]\d{0,2}(?: \d{3})++(?![\d/])", _without_spaces),
        (r"(?<!\w)- (?=\d)", "-"),
    )
]
# Beside these a number is only a part of the answer.
_OPERATIONS = re.compile(
    r"[\d\\^+*<>√π∞±≤≥]|(?<=\0)(?:!|-$)|\b(?:sqrt|pi|sin|cos|tan|log|ln|exp|not|than|negative|minus)\b"
)


def without_latex(text: str) -> str:
    """Rewrite the LaTeX that is used for plain numbers and their units."""
    text = plain_characters(text)
    for pattern, plain in _LATEX:
        text = pattern.sub(plain, text)
    return text.strip()


def value_of(number: re.Match[str]) -> Fraction:
    if number["decimal"]:
        value = Fraction(f"{number['decimal'].replace(',', '')}e{number['power'] or 0}")
    else:
        value = int(number["whole"] or 0) + Fraction(int(number["over"]), int(number["under"]))
    return value * _SCALES.get((number["scale"] or "").lower(), 1) * (-1 if number["minus"] else 1)


def sole_number(text: str) -> tuple[re.Match[str], str] | None:
    """Return the only number in a text or after its last "=", and the text with NUL for it."""
    if len(text) > LONGEST:
        return None
    text = without_latex(text)
    if not re.search(r"[<>!]=|[a-z] ?=[^=]*(?:[,;]| or | and )[^=]*=", text):
        text = text.rpartition("=")[2]
    text = _SPELLED.get(text.lower().strip(" ."), text)
    if not (number := NUMBER.search(text)):
        return None
    around = f"{text[: number.start()]}\0{text[number.end() :]}"
    return None if _OPERATIONS.search(around) else (number, around)


def is_plain_integer(text: str) -> bool:
    return text.isascii() and text.isdigit() and text[0] != "0"


def number_key(text: str) -> str:
    """Return the number in lowest terms; an answer with none, or several, is compared as text."""
    if is_plain_integer(text):
        return text
    found = sole_number(text)
    return str(value_of(found[0])) if found else f"text {text_key(text)}"
