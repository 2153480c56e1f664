"""The words of an answer, also in scripts that have no spaces."""

import re

from .texts import plain_characters

# In Thai, Lao, Burmese, Khmer, Japanese and Chinese, each character stands for a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\d+(?:[.,]\d+)+|[^\W{_UNSPACED}]+|[{_UNSPACED}]")
_GROUPED = re.compile(r"\d{1,3}(?:,\d{3})+")
_ARTICLES = ("a", "an", "the")


def words(text: str) -> list[str]:
    """Return the words in lower case. A number such as 3.5 is one word."""
    return _WORD.findall(plain_characters(text).casefold())


def contains(answer: str, gold: str) -> bool:
    """Tell whether an answer holds a gold answer as whole words, in their order."""
    wanted = words(gold)
    if wanted[1:] and wanted[0] in _ARTICLES:
        del wanted[0]
    return bool(wanted) and _phrase(wanted) in _phrase(words(answer))


def _phrase(parts: list[str]) -> str:
    plain = (x.replace(",", "") if "," in x and _GROUPED.fullmatch(x) else x for x in parts)
    return f" {' '.join(plain)} "
