"""Which of some options or classes a reply chooses."""

import re
from collections.abc import Sequence
from functools import cached_property

from .prose import (
    NoAnswer,
    breaks_off,
    declines,
    first_sentence,
    is_finished,
    sentences,
    without_markup,
    without_reason,
)
from .statements import Statement

_LONGEST = 2000  # Characters of a statement or a sentence that are looked at.
# Each Chinese or Japanese character is a word. Signs count, so that C++ is not C, nor -3 3.
_WORD = re.compile(
    r"(?:(?<![\w)])-)?\d++(?:[./]\d++)*+|[\u3040-\u9fff]|[^\W\d_\u3040-\u9fff]++(?:'t\b)?"
    r"|[+#<>=^]|(?<=\b\w)-(?!\w)|[,.;:!?]"
)
_PUNCTUATION = frozenset(",.;:!?")
_NEGATIONS = frozenset(
    ("not", "non", "never", "neither", "nor", "no", "hardly", "nothing", "不", "非")
)
# A negation reaches a name across these, as in "I don't think that it is toxic".
_FILLERS = re.compile(
    r"an?|the|be|very|at|all|any|quite|option|choice|\w+ly|to|as|it|this|that|is|s|was"
    r"|(?:seem|look|appear|contain)s?|think|believe|say|call|consider|classify"
)
_CLAUSE_STARTS = _PUNCTUATION | {"but", "so", "and", "because", "therefore", "only"}
_LEAD_IN = re.compile(
    r"(?:(?:therefore|thus|so|then|clearly|definitely|probably|most likely|likely|indeed|option"
    r"|choice|letter|it is|it's|选项)\b[ ,:]*+|[-:>#] *+)*+",
    re.IGNORECASE,
)
# A and I are also words, unless what follows could not follow the article or the pronoun.
_LETTER = (
    r"(?:[(\[]++ ?([A-Za-z]) ?[)\]]++"
    r"|(?!A (?!(?:is|was|because|since|as|and|or|seems|would|with|for|but)\b)[a-z\d])"
    r"(?!I(?:'| (?!(?:is|because|since|as|and|or)\b)[a-z]))"
    r"([A-Z](?![A-Za-z\d'+=^_]|[-.]\w| [=+])|[a-z](?= ?$|[.):,](?: |$))))"
)
_LEADING_LETTER = re.compile(_LETTER)
_FURTHER_LETTER = re.compile(
    rf"\)?(?: ?(?:[,/&、和或]|and\b|or\b)){{1,2}} ?"
    rf"(?:maybe |perhaps |possibly )?(?:option )?{_LETTER}"
)
_IS_WRONG = re.compile(r"\)? (?:is|are|was|would be) (?:not|incorrect|wrong|false)\b")
_IS_DESCRIBED = re.compile(
    r" (?:is|was|would be|seems) (?!(?:the |my |\w+ly )*+(?:correct|right|best|most|answer|true))"
)
_NAMED_LETTER = re.compile(
    r"(?<![\w)])\(([A-Z])\)|\b(?i:option|choice|statement|answer|letter) ([A-Z])\b"
    r"|\b([A-Z])(?= is (?:the )?(?:correct|right|best|most|answer)| fits best)"
    r"|(?<=ption )\(([a-z])\)|\b(?:is|be|it's|It's|with|pick|say|leaves):? ([A-Z])(?= ?[.,)]| ?$)"
)
_LISTED = re.compile(r"\(?[A-Z][.):]")
_SCALE = re.compile(
    r"(?<=\d) ?(?:/|out of) ?\d++|\b(?:scale (?:of|from)|from) \d++ ?(?:-|to) ?\d++|\(\d-\d++\)"
)
_CONCLUSION = re.compile(r"(?:therefore|thus|so|hence|overall|in (?:conclusion|summary))\b", re.I)
_UNDECIDED = re.compile(r"\b(?:either|whether|if|might|maybe|could be|may be)\b|\?", re.IGNORECASE)


def _words(text: str) -> list[str]:
    return [word.removesuffix(".0") for word in _WORD.findall(text.casefold())]


def _key(text: str) -> tuple[str, ...]:
    return tuple(word for word in _words(text) if word not in _PUNCTUATION)


class Choices:
    """Reads a position. Options can be named by their letters; classes by their names only."""

    def __init__(self, names: Sequence[str], *, lettered: bool) -> None:
        self.names = names
        self.lettered = lettered

    @cached_property
    def positions(self) -> dict[tuple[str, ...], list[int]]:
        found: dict[tuple[str, ...], list[int]] = {}
        for k, name in enumerate(self.names):
            if not (self.lettered and name == chr(ord("A") + k)):
                found.setdefault(_key(without_markup(name)), []).append(k)
        found.pop((), None)
        # "nontoxic" is "non-toxic", but 12 is not "1, 2".
        joined = {("".join(key),): at for key, at in found.items() if "".join(key).isalpha()}
        return joined | found

    @cached_property
    def lengths(self) -> dict[str, list[int]]:
        """The lengths of the names that start with each word, longest first."""
        found: dict[str, set[int]] = {}
        for key in self.positions:
            found.setdefault(key[0], set()).add(len(key))
        return {word: sorted(lengths, reverse=True) for word, lengths in found.items()}

    def stated(self, statement: Statement) -> int | None:
        if (position := self._verbatim(statement.text)) is not None:
            return position
        text = self._plain(statement.text)
        if (position := self._leading(text)) is not None:
            return position
        sentence = first_sentence(text)
        if declines(sentence):
            raise NoAnswer
        if self.lettered and re.match(r"\W*+none of the", sentence, re.IGNORECASE):
            raise NoAnswer
        if statement.passing and re.match(r"(?:not|in|because|based|that)\b", sentence):
            return None
        chosen = self._chosen(without_reason(sentence))
        if self._chosen(self._plain(statement.sequel)) - chosen:
            return None
        if (len(chosen) > 1 and not statement.passing) or (chosen and _UNDECIDED.search(sentence)):
            raise NoAnswer
        return chosen.pop() if len(chosen) == 1 else None

    def unstated(self, reply: str) -> int | None:
        if (position := self._verbatim(reply)) is not None:
            return position
        lines = [self._plain(line) for line in reply.split("\n") if line.strip()]
        if self.lettered and len({line[:2] for line in lines if _LISTED.match(line)}) > 1:
            lines = [line for line in lines if not _LISTED.match(line)]
        if not (parts := sentences("\n".join(lines))):
            return None
        for position in (
            self._whole(lines[-1].rpartition(": ")[2]),
            self._concluded(parts[-1]),
            self._leading(lines[0]),
            self._whole(lines[0].rpartition(": ")[2]),
        ):
            if position is not None:
                return position
        if declines(reply) or breaks_off(reply) or re.fullmatch(r"\w+: \S+", lines[-1]):
            return None
        # With nothing to mark it, a choice counts only if the reply considers no other.
        chosen = set().union(*map(self._chosen, parts))
        ends = [part for part in (parts[0], parts[-1]) if len(parts) == 1 or is_finished(part)]
        if len(chosen) == 1 and any(self._chosen(p) and not _UNDECIDED.search(p) for p in ends):
            return chosen.pop()
        return None

    def _concluded(self, sentence: str) -> int | None:
        if not _CONCLUSION.match(sentence) or not is_finished(sentence):
            return None
        chosen = self._chosen(without_reason(sentence))
        is_decided = len(chosen) == 1 and not (declines(sentence) or _UNDECIDED.search(sentence))
        return chosen.pop() if is_decided else None

    def _plain(self, text: str) -> str:
        text = without_markup(text[:_LONGEST])
        return text if self.lettered or not self.names[0][:1].isdigit() else _SCALE.sub("", text)

    def _verbatim(self, text: str) -> int | None:
        text = text.strip()
        is_letter = self.lettered and len(text) == 1 and text.isalpha()
        return self.names.index(text) if text in self.names and not is_letter else None

    def _named(self, key: tuple[str, ...]) -> int | None:
        found = self.positions.get(key, [])
        return found[0] if len({self.names[k] for k in found}) == 1 else None

    def _whole(self, text: str) -> int | None:
        """Read a text that is one choice and nothing else."""
        if self.lettered and (letter := re.fullmatch(r"[(\[' ]*+([A-Za-z])[)\].' ]*+", text)):
            position = ord(letter[1].upper()) - ord("A")
            if position < len(self.names):
                return position
        return None if text.endswith("?") else self._named(_key(text))

    def _leading(self, text: str) -> int | None:
        """Read the choice that a text starts with."""
        lead_in = _LEAD_IN.match(text)
        bare = text[lead_in.end() :] if lead_in else text
        for part in (text, bare, without_reason(first_sentence(bare))):
            if (position := self._whole(part)) is not None:
                return position
        if self.lettered and (letter := _LEADING_LETTER.match(bare)):
            position = ord((letter[1] or letter[2]).upper()) - ord("A")
            further = _FURTHER_LETTER.match(bare, letter.end())
            if _IS_WRONG.match(bare, letter.end()) or _IS_DESCRIBED.match(bare, letter.end()):
                return None
            if position >= len(self.names) or (
                further and not _IS_WRONG.match(bare, further.end())
            ):
                raise NoAnswer
            named = self._named(_key(bare[letter.end() :]))
            if named is not None and self.names[named] != self.names[position]:
                raise NoAnswer  # The letter of one option, with the text of another
            return position
        head, *rest = re.split(
            r"[,.;:!](?: |$)| [-\u2014(]| (?=(?:it|I|they|he|she)\b)", bare, maxsplit=2
        )
        if rest and self._named(_key(re.sub(r"^(?:or|and) ", "", rest[0]))) is not None:
            return None
        return self._named(_key(head))

    def _chosen(self, sentence: str) -> set[int]:
        """Return the choices that a sentence mentions and does not reject."""
        sentence = re.sub(r"\b(?:than|instead of|unlike)\b[^,;.]*+", "", sentence)
        chosen = set()
        for letter in _NAMED_LETTER.finditer(sentence) if self.lettered else ():
            position = ord(letter[letter.lastindex or 0].upper()) - ord("A")
            rejected = _IS_WRONG.match(sentence, letter.end()) or _negated(
                _words(sentence[max(letter.start() - 30, 0) : letter.start()])
            )
            if position < len(self.names) and not rejected:
                chosen.add(position)
        # The article is no mention of a class named A, nor "no doubt" of one named no.
        words = _words(re.sub(r"\ba (?=\w)|^A (?!is\b|wins\b|or\b)(?=[a-z])", "an ", sentence))
        free = 0
        spoken = [k for k, word in enumerate(words) if word not in _PUNCTUATION]
        for at, start in enumerate(spoken):
            for length in self.lengths.get(words[start], ()) if at >= free else ():
                key = tuple(words[k] for k in spoken[at : at + length])
                if len(key) < length or (found := self._named(key)) is None:
                    continue
                free, after = at + length, [*words[start + 1 : start + 2], "."][0]
                if key in (("no",), ("none",)) and after not in (*_PUNCTUATION, "or", "and"):
                    break
                negated = _negated(words[max(start - 10, 0) : start])
                if negated is False or (negated is None and self.lettered):
                    chosen.add(found)
                elif negated and (opposite := self._opposite(found, key, words)) is not None:
                    chosen.add(opposite)
                break
        return chosen

    def _opposite(self, position: int, key: tuple[str, ...], words: list[str]) -> int | None:
        if self.lettered or "neither" in words or "nor" in words:
            return None
        if len(self.names) == 2:
            return 1 - position
        opposites = [("not", *key), *((prefix + key[0], *key[1:]) for prefix in ("in", "un", "ir"))]
        return next((k for k in map(self._named, opposites) if k is not None), None)


def _negated(before: list[str]) -> bool | None:
    """Tell whether the words before a name deny it; None if their negation may be of another."""
    reaches = True
    for word in reversed(before):
        if word in _NEGATIONS or word.endswith("n't"):
            return reaches or None
        if word in _CLAUSE_STARTS:
            break
        reaches = reaches and _FILLERS.fullmatch(word) is not None
    return False
