"""Where a text names one of some options or classes, and whether it denies it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .prose import without_markup

# Each Chinese or Japanese character is a word. Signs count, so that C++ is not C, nor -3 3.
_WORD = re.compile(
    r"(?:(?<![\w)])-)?\d++(?:[./]\d++)*+|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]++(?:'t\b)?"
    r"|[+#<>=^]|(?<=\b\w)-(?!\w)|[,.;:!?]"
)
_PUNCTUATION = frozenset(",.;:!?")
_CLAUSE_STARTS = _PUNCTUATION | {"but", "so", "and", "because", "therefore", "only"}
_NEGATION = re.compile(r"not?|non|never|neither|nor|hardly|nothing|cannot|\w+n't|不|非")
# A negation reaches a name across these, as in "I don't think that it is toxic".
_FILLER = re.compile(
    r"an?|the|be|very|at|all|any|quite|option|choice|\w+ly|to|as|it|this|that|is|s|was"
    r"|(?:seem|look|appear|contain)s?|think|believe|say|call|consider|classify"
)


class Mention(NamedTuple):
    """A name, with the words of its clause on either side."""

    position: int
    before: list[str]
    after: list[str]


class Names:
    """Finds names whatever their case and punctuation. Of two that overlap, the longer holds."""

    def __init__(self, names: Sequence[str]) -> None:
        spellings: dict[tuple[str, ...], dict[str, int]] = {}
        for position, name in enumerate(names):
            if key := _key(without_markup(name)):
                spellings.setdefault(key, {}).setdefault(name, position)
        keys = {key: min(found.values()) for key, found in spellings.items() if len(found) == 1}
        # "nontoxic" is "non-toxic", but 12 is not "1, 2".
        joined = {("".join(key),): at for key, at in keys.items() if "".join(key).isalpha()}
        self.positions = joined | keys
        self.lengths: dict[str, list[int]] = {}
        for key in sorted(self.positions, key=len, reverse=True):
            self.lengths.setdefault(key[0], []).append(len(key))

    def whole(self, text: str) -> int | None:
        """Read a text that is one name and nothing else."""
        return None if text.endswith("?") else self.positions.get(_key(text))

    def leading(self, text: str) -> int | None:
        """Read a name that opens a text and stands apart from the rest, unless a list follows."""
        head, *rest = re.split(
            r"(?<!\?)(?:[,.;:!](?: |$)| [-\u2014(]| (?=(?:it|I|they|he|she|because)\b))",
            text,
            maxsplit=2,
        )
        if rest and self.whole(re.sub(r"^(?:or|and) ", "", rest[0])) is not None:
            return None
        return self.whole(head)

    def mentions(self, sentence: str) -> Iterator[Mention]:
        # The article is no mention of a class named A, nor "no doubt" of one named no.
        said = words(re.sub(r"\ba (?=\w)|^A (?!is\b|or\b)(?=[a-z])", "an ", sentence))
        spoken = [k for k, word in enumerate(said) if word not in _PUNCTUATION]
        free = 0
        for at, start in enumerate(spoken):
            for length in self.lengths.get(said[start], ()) if at >= free else ():
                key = tuple(said[k] for k in spoken[at : at + length])
                if len(key) == length and key in self.positions:
                    free, end = at + length, spoken[at + length - 1] + 1
                    after = _clause(said[end : end + 12])
                    if key not in (("no",), ("none",)) or after[:1] in ([], ["or"]):
                        before = last_clause(said[max(start - 16, 0) : start])
                        yield Mention(self.positions[key], before, after)
                    break


def words(text: str) -> list[str]:
    return [word.removesuffix(".0") for word in _WORD.findall(text.casefold())]


def last_clause(said: list[str]) -> list[str]:
    return _clause(said[::-1])[::-1]


def has_negation(clause: list[str]) -> bool:
    return any(map(_NEGATION.fullmatch, clause))


def denies(clause: list[str]) -> bool:
    """Tell whether a clause ends by denying whatever follows it."""
    rest = [word for word in clause if not _FILLER.fullmatch(word)]
    return has_negation(rest[-1:]) and not has_negation(rest[:-1])


def without_rivals(sentence: str) -> str:
    return re.sub(r"\b(?:than|instead of|unlike)\b[^,;.]*+", "", sentence)


def _clause(said: list[str]) -> list[str]:
    return said[: next((k for k, word in enumerate(said) if word in _CLAUSE_STARTS), len(said))]


def _key(text: str) -> tuple[str, ...]:
    return tuple(word for word in words(text) if word not in _PUNCTUATION)
