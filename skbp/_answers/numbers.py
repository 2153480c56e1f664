"""The number that a short answer states, whatever its units and separators."""

import re
from fractions import Fraction
from typing import Any

from .texts import plain_characters, text_key
from .units import Formula, unit_of

LONGEST = 400  # Characters. Anything longer is no number or formula, and is compared as text.

_SCALES = {
    name: 10**power
    for power, names in {
        2: "hundred", 3: "thousand k", 5: "lakh", 6: "million m mm mn mln", 7: "crore",
        9: "billion b bn", 12: "trillion t tn", 15: "quadrillion",
    }.items()
    for name in names.split()
} | {"dozen": 12}  # fmt: skip
# A lone letter is a scale only where it is no unit: 5k and $5m, but not 5 K or 5m.
_SCALE = (
    rf"(?: ?(?:{'|'.join(name for name in _SCALES if len(name) > 2)}|bn)s?\b)++"
    r"|(?-i: ?k|K| ?M| ?B)\b(?!\.[A-Z])|(?(money) ?(?:[kmbt]|m[mn]|tn)\b|(?!))"
)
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
    r"(?<![\w.])(?P<minus>-[$€£¥₹]?|[$€£¥₹]-)?(?P<money>(?<=[$€£¥₹])|(?<=[$€£¥₹][- ]))?"
    r"(?:(?:(?P<whole>\d+) (?=\d+/))?(?P<over>\d+) ?/ ?(?P<under>0*[1-9]\d*)(?!\.?\d)"
    r"|(?P<decimal>(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+))"
    r"(?:(?:e| ?(?:[x\u00d7*]|\\times|\\cdot) ?10\^\{?)(?P<power>[-+]?\d{1,3})(?!\d)\}?)?)"
    rf"(?P<scale>{_SCALE})?",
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
    r"[\d\\^+*<>√π∞±≤≥]|(?<=\0)(?:!|-$)|\b(?:sqrt|pi|sin|cos|tan|log|ln|exp|not|than|negative"
    r"|minus|below zero|and a half|factorial)\b"
    r"|\0 (?:squared|cubed|(?:third|(?:four|fif|six|seven|eigh|nin|ten|hundred|thousand)th)s?$)"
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
    for scale in (number["scale"] or "").lower().split():
        value *= _SCALES.get(scale.removesuffix("s"), 1)
    return -value if number["minus"] else value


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


def unit_beside(number: re.Match[str]) -> str:
    return unit_of(number.string[: number.start()], number.string[number.end() :])


def quantity_key(number: re.Match[str]) -> str | Formula:
    value, unit = str(value_of(number)), unit_beside(number)
    return Formula(value, unit) if unit else value


def number_key(text: str) -> str:
    """Return the number in lowest terms; an answer with none, or several, is compared as text."""
    key = measure_key(text)
    return key if isinstance(key, str) else key.latex


def measure_key(text: str) -> str | Formula:
    """Do as ``number_key``, and keep the unit."""
    if is_plain_integer(text):
        return text
    found = sole_number(text)
    return quantity_key(found[0]) if found else f"text {text_key(text)}"
