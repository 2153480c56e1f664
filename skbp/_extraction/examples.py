"""Solved questions, to be shown ahead of the one that is asked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from .._data.kinds import TaskKind
from .._data.labels import gold_positions
from .._data.named_labels import find_name
from .._data.questions import as_questions, plain_text


class Example(NamedTuple):
    """A solved question."""

    question: str
    options: list[str]
    gold: int | None  # The answer's place among the options or classes, if there are any.
    answer: str
    reasoning: str
    stem: str
    telling: frozenset[str]  # The options that it gives a verdict on; empty for any.

    def gives_away(self, stem: str, options: Sequence[str]) -> bool:
        """Tell whether this is the question with that plain text, in whatever layout.

        A stem such as "Which is true?" starts many questions, so it alone does not decide.
        """
        if stem != self.stem:
            return False
        return not self.telling or not self.telling.isdisjoint(map(plain_text, options))


def solved_examples(given: Any, task: TaskKind) -> list[Example]:
    """Check a table of examples against the task."""
    if given is None or len(table := as_questions(given)) == 0:
        return []
    answers = table.get("answer", table.get("label", pd.Series([None] * len(table))))
    options = task.options_of(table)
    reasonings = table["reasoning"].fillna("") if "reasoning" in table else [""] * len(table)
    golds = _golds(answers, options, task)
    examples = []
    for row, (question, offered, gold, answer, reasoning) in enumerate(
        zip(table["question"], options, golds, answers, reasonings, strict=True)
    ):
        if task.name == "free-form":
            answer = answer[0] if isinstance(answer, list | tuple) and answer else answer
            if not pd.api.types.is_scalar(answer) or pd.isna(answer):
                raise ValueError(f"example {row} needs an 'answer'.")
        elif gold is None or not 0 <= gold < len(task.classes or offered):
            among = "the classes" if task.classes else "its options"
            raise ValueError(f"example {row} needs an 'answer' that is one of {among}.")
        telling = offered if task.name == "pairs" else []
        if task.name == "options":
            telling = [offered[gold]]
        keys = plain_text(question), frozenset(map(plain_text, telling))
        examples.append(Example(question, offered, gold, str(answer), str(reasoning), *keys))
    return examples


def _golds(answers: Any, options: list[list[str]], task: TaskKind) -> list[Any]:
    if task.name == "free-form":
        return [None] * len(answers)
    if not task.classes:
        try:
            return list(gold_positions(answers)[0])
        except ValueError:
            pass  # They may be the options' texts.
    return [
        None if pd.isna(answer) else find_name(answer, task.classes or offered)
        for answer, offered in zip(answers, options, strict=True)
    ]
