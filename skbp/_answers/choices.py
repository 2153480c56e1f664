"""Which of a question's options a reply chooses, by letter or by text."""

import re
from collections.abc import Sequence

from .names import Names, denies, last_clause, without_rivals, words
from .prose import (
    NoAnswer,
    breaks_off,
    concludes,
    declines,
    first_sentence,
    is_finished,
    is_undecided,
    sentences,
    without_lead_in,
    without_markup,
    without_reason,
)
from .statements import Statement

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


class Choices:
    """Reads an option's position."""

    def __init__(self, options: Sequence[str]) -> None:
        self.options = options
        self.names = Names(["" if _position(text) == k else text for k, text in enumerate(options)])

    def stated(self, statement: Statement) -> int | None:
        if (position := self._verbatim(statement.text)) is not None:
            return position
        text = without_markup(statement.text)
        if (position := self._leading(text)) is not None:
            return position
        sentence = first_sentence(text)
        if declines(sentence) or re.match(r"\W*+none of the", sentence, re.IGNORECASE):
            raise NoAnswer
        if statement.passing and re.match(r"(?:not|in|because|based|that)\b", sentence):
            return None
        chosen = self._chosen(without_reason(sentence))
        if self._chosen(without_markup(statement.sequel)) - chosen:
            return None
        if (len(chosen) > 1 and not statement.passing) or (chosen and is_undecided(sentence)):
            raise NoAnswer
        return chosen.pop() if len(chosen) == 1 else None

    def unstated(self, reply: str) -> int | None:
        if (position := self._verbatim(reply)) is not None:
            return position
        lines = [without_markup(line) for line in reply.split("\n") if line.strip()]
        if len({line[:2] for line in lines if _LISTED.match(line)}) > 1:
            lines = [line for line in lines if not _LISTED.match(line)]
        if not (parts := sentences("\n".join(lines))):
            return None
        concluded = self._chosen(without_reason(parts[-1])) if concludes(parts[-1]) else set()
        for position in (
            self._whole(lines[-1].rpartition(": ")[2]),
            concluded.pop() if len(concluded) == 1 else None,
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
        if len(chosen) == 1 and any(self._chosen(p) and not is_undecided(p) for p in ends):
            return chosen.pop()
        return None

    def _verbatim(self, text: str) -> int | None:
        text = text.strip()
        is_letter = len(text) == 1 and text.isalpha()
        return self.options.index(text) if text in self.options and not is_letter else None

    def _whole(self, text: str) -> int | None:
        """Read a text that is one choice and nothing else."""
        position = _position(text.lstrip("([' ").rstrip(")].' "))
        return position if 0 <= position < len(self.options) else self.names.whole(text)

    def _leading(self, text: str) -> int | None:
        """Read the choice that a text starts with."""
        bare = without_lead_in(text)
        for part in (text, bare, without_reason(first_sentence(bare))):
            if (position := self._whole(part)) is not None:
                return position
        if not (letter := _LEADING_LETTER.match(bare)):
            return self.names.leading(bare)
        if _IS_WRONG.match(bare, letter.end()) or _IS_DESCRIBED.match(bare, letter.end()):
            return None
        position = _position(letter[1] or letter[2])
        further = _FURTHER_LETTER.match(bare, letter.end())
        if position >= len(self.options) or (further and not _IS_WRONG.match(bare, further.end())):
            raise NoAnswer
        named = self.names.whole(bare[letter.end() :])
        if named is not None and self.options[named] != self.options[position]:
            raise NoAnswer  # The letter of one option, with the text of another
        return position

    def _chosen(self, sentence: str) -> set[int]:
        """Return the choices that a sentence mentions and does not reject."""
        sentence = without_rivals(sentence)
        chosen = {
            mention.position
            for mention in self.names.mentions(sentence)
            if not (denies(mention.before) or _IS_WRONG.match(" ".join(["", *mention.after])))
        }
        for letter in _NAMED_LETTER.finditer(sentence):
            before = last_clause(words(sentence[max(letter.start() - 30, 0) : letter.start()]))
            if not (_IS_WRONG.match(sentence, letter.end()) or denies(before)):
                chosen.add(_position(letter[letter.lastindex or 0]))
        return {position for position in chosen if position < len(self.options)}


def _position(letter: str) -> int:
    """Return a letter's place in the alphabet, or -1 for any other text."""
    return ord(letter.upper()) - ord("A") if re.fullmatch("[A-Za-z]", letter) else -1
