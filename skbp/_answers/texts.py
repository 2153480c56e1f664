"""What is left of a short text when case, spacing, punctuation and articles are ignored."""

import re
import unicodedata

_ARTICLE = re.compile(r"(?:a(?<![\w'-]a)n?|the(?<![\w'-]the))\s+(?=[\"'(]?\w)")
# Punctuation is meaningless in words, but not in -3, 3.5, 3/5 or a list such as 3, 5.
_NUMBER = re.compile(r"(?=[-.\d])((?:(?<!\w)-)?(?:(?<![\w.])\.)?\d+(?:[./:]\d+)*)")
_THOUSANDS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?!\d|,\d)")
_SUPERSCRIPTS = re.compile("[⁻⁰¹²³⁴-⁹]+")
_VULGAR_FRACTION = re.compile("[¼-¾⅐-⅞]")
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2044": "/", "\u2019": "'"})
_LONGEST_PHRASE = 1000
_CODE = re.compile(
    r"\n[ \t]++\S|```|\b(?:def \w++\(|lambda \w++[,:])|\) ?(?:\{|=>)|^(?:SELECT|return) "
)
_LINE_OF_CODE = re.compile(r"\w[(\[]|\w_\w|[=*]| / | --?[a-zA-Z]")


class _WithoutPunctuation(dict[int, int | None]):
    """A table for ``str.translate`` that fills as characters are met."""

    def __missing__(self, code: int) -> int | None:
        character = chr(code)
        ignored = unicodedata.category(character)[0] in "PZC" or character == "`"
        self[code] = None if ignored and character not in "#%" else code
        return self[code]


_WITHOUT_PUNCTUATION = _WithoutPunctuation()


def plain_characters(text: str) -> str:
    """Replace typographic and full-width characters, keeping 2² and 2½ apart from 22 and 21/2."""
    if text.isascii():
        return text
    text = _VULGAR_FRACTION.sub(r" \g<0>", _SUPERSCRIPTS.sub(r"^{\g<0>}", text))
    return unicodedata.normalize("NFKC", text).translate(_SIGNS)


def answer_key(text: str) -> str:
    """Return a short answer's key. In code or a long text, every sign may count."""
    text = text.strip()
    is_long = len(text) > _LONGEST_PHRASE or _CODE.search(text)
    return text if is_long else text_key(text)


def whole_key(text: str) -> str:
    """Return the same for a whole reply, where even one short line may be code."""
    return text.strip() if _LINE_OF_CODE.search(text) else answer_key(text)


def text_key(text: str) -> str:
    if text.isascii() and text.isalnum() and (text.isalpha() or text.isdigit()):
        return text.lower()
    text = plain_characters(text).casefold()
    bare = _ARTICLE.sub("", text)
    if "," in bare:
        bare = _THOUSANDS.sub(lambda number: number[0].replace(",", ""), bare)
    pieces = _NUMBER.split(bare)
    for k in range(0, len(pieces), 2):
        pieces[k] = pieces[k].translate(_WITHOUT_PUNCTUATION)
    # An answer made of punctuation alone, such as "[]", is kept.
    return " ".join(filter(None, pieces)) or "".join(text.split())
