"""How an entry's answer and a question's gold are read, for each kind of task."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from string import ascii_uppercase
from typing import Any

import pandas as pd

from ..._answers.matching import Match
from ..._answers.parsing import find_choice, parse_answer
from ..._answers.statements import ran_on
from ..._data.cells import as_text
from ..._data.fields import object_column
from ..._data.votes import class_columns
from ..._storage.errors import brief
from ..._warnings import ReadWarning
from ..parsing.odd_rows import OddRows, refuse_many, warn_of_odd_rows
from ..parsing.tables import is_blank, is_null
from ..questions.gold import resolve_answers
from ..questions.options import Options
from .entries import CUT_OFF, Entry, Question, letter_position
from .kinds import DECIMAL_COMMA, bare_gold


class Task(ABC):
    arguments: dict[str, Any]  # For Logits.from_answers

    def answer(self, entry: Entry, row: int, parser: Callable[[str], Any] | None) -> Any:
        """Return what ``from_answers`` should get for an entry, or None."""
        if is_blank(entry.written):
            return None
        text = as_text(entry.written)
        if entry.problem and not (entry.problem == CUT_OFF and self.survives_cut(text)):
            return None
        if parser is not None:
            found = parser(text)
            return None if is_blank(found) else self.read(found, entry, row)
        return self.parse(text, entry, row) if entry.is_reply else self.read(text, entry, row)

    def survives_cut(self, reply: str) -> bool:
        # A limit of a token or two is the usual way to ask for a letter or a label.
        return len(reply.split()) == 1 or ran_on(reply)

    @abstractmethod
    def read(self, answer: Any, entry: Entry, row: int) -> Any: ...

    def parse(self, reply: str, entry: Entry, row: int) -> Any:
        return self.read(reply, entry, row)

    @abstractmethod
    def gold(self, questions: list[Question], places: list[str]) -> Any: ...


class FreeForm(Task):
    def __init__(self, match: Match) -> None:
        self.match = match
        self.arguments = {"match": match}
        self.warned = False

    def survives_cut(self, reply: str) -> bool:
        return ran_on(reply)

    def read(self, answer: Any, entry: Entry, row: int) -> str | None:
        return self._checked(as_text(answer), entry.place)

    def parse(self, reply: str, entry: Entry, row: int) -> Any:
        return parse_answer(reply, match=self.match)

    def gold(self, questions: list[Question], places: list[str]) -> Any:
        golds = [
            [text for gold in bare_gold(question.gold) if (text := self._checked(gold, place))]
            for question, place in zip(questions, places, strict=True)
        ]
        return object_column([g if len(g) > 1 else next(iter(g), None) for g in golds])

    def _checked(self, text: str, place: str) -> str | None:
        if self.match == "exact" or callable(self.match):
            return text
        if self.match == "number" and not self.warned and DECIMAL_COMMA.fullmatch(text):
            self.warned = True
            warnings.warn(
                f"{place}: {brief(text)} is read as two numbers. If it is one, save the table with "
                "decimal points.",
                ReadWarning,
                stacklevel=2,
            )
        return None if is_null(text) else text.strip()


class Classes(Task):
    def __init__(self, classes: list[Any]) -> None:
        self.classes = classes
        self.arguments = {"classes": classes}
        self.position = lru_cache(None)(lambda name: int(class_columns([name], classes)[0]))

    def read(self, answer: Any, entry: Entry, row: int) -> Any:
        if (position := self.position(answer)) >= 0:
            return self.classes[position]
        return parse_answer(as_text(answer), classes=self.classes)

    def gold(self, questions: list[Question], places: list[str]) -> Any:
        codes, odd = [], OddRows()
        for row, question in enumerate(questions):
            golds = bare_gold(question.gold)
            codes.append(self.position(golds[0]) if len(golds) == 1 else -1)
            if golds and codes[-1] < 0 and not is_null(golds[0]):
                odd[row] = (
                    f"the gold answer {brief(question.gold)} is not one of the classes "
                    f"{brief(self.classes)}. Correct it, add it to classes, or leave it empty."
                )
        refuse_many(odd, sum(code >= 0 for code in codes) + len(odd), places.__getitem__)
        warn_of_odd_rows(odd, places.__getitem__)
        return pd.Categorical.from_codes(codes, categories=pd.Index(self.classes))


class MultipleChoice(Task):
    """Answers become letters, for the order of options that each question first came with."""

    def __init__(
        self, options: dict[str, list[str]], entries: list[Entry], readings: list[str]
    ) -> None:
        self.options = list(options.values())
        self.readings = readings
        self.arguments = {
            "options": [list(ascii_uppercase[: len(texts)]) for texts in self.options]
        }
        self.numbered = self._numbered(options, entries)

    def read(self, answer: Any, entry: Entry, row: int) -> str | None:
        shown = entry.question.options or self.options[row]
        position = answer if type(answer) is int else letter_position(answer)
        if position is None:
            position = None if entry.is_reply else self.numbered.get((entry.question.id, answer))
        if position is None or (type(answer) is str and position >= len(shown)):
            position = find_choice(as_text(answer), shown)
        if position is None or not 0 <= position < len(shown):
            return None
        if shown != self.options[row]:
            position = self.options[row].index(shown[position])
        return ascii_uppercase[position]

    def gold(self, questions: list[Question], places: list[str]) -> Any:
        golds = [bare_gold(question.gold) for question in questions]
        several = "several options are right. Keep one, or drop the row."
        odd = {row: several for row, gold in enumerate(golds) if len(gold) > 1}
        refuse_many(odd, len(golds), places.__getitem__)
        single = [gold[0] if len(gold) == 1 else None for gold in golds]
        positions = self._positions(single, self.options, places, odd)
        warn_of_odd_rows(odd, places.__getitem__)
        return object_column([None if k is None else ascii_uppercase[k] for k in positions])

    def _positions(
        self, values: list[Any], options: list[list[str]], places: list[str], odd: OddRows
    ) -> list[int | None]:
        shown = [*map(Options, options)]
        return resolve_answers(values, shown, places.__getitem__, self.readings, odd)

    def _numbered(
        self, options: dict[str, list[str]], entries: list[Entry]
    ) -> dict[tuple[str, str], int | None]:
        """Read answers that are all digits, which may count from 0 or from 1, or be the texts."""
        given = [e for e in entries if not e.is_reply and not is_blank(e.written)]
        if not given or not all(as_text(e.written).strip().isdecimal() for e in given):
            return {}
        texts = [as_text(entry.written) for entry in given]
        shown = [entry.question.options or options[entry.question.id] for entry in given]
        positions = self._positions(texts, shown, [entry.place for entry in given], {})
        return {(e.question.id, t): k for e, t, k in zip(given, texts, positions, strict=True)}
