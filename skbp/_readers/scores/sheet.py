"""Collecting scores that arrive one question and model at a time."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._data.arrays import Ints
from ..._data.labels import UNLABELLED
from ..._data.logits import Logits
from ..._storage import limits
from ..._storage.errors import ReadError, brief
from .joining import warn_if_unjoined


@dataclass
class _Question:
    place: str
    facts: dict[str, Any]
    scores: dict[str, Sequence[float]] = field(default_factory=dict)


class ScoreSheet:
    """Joins scores by question, and refuses sources that disagree about one."""

    def __init__(self) -> None:
        self.questions: dict[Hashable, _Question] = {}
        self.models: dict[str, None] = {}

    def add(
        self, place: str, key: Hashable, answers: Mapping[str, Sequence[float]], **facts: Any
    ) -> None:
        """Record models' scores, with any of the id, domain, group, gold, text and options."""
        question = self.questions.setdefault(key, _Question(place, facts))
        for name, value in facts.items() if question.facts is not facts else ():
            if question.facts.get(name) is None:
                question.facts[name] = value
            elif value is not None and question.facts[name] != value:
                raise ReadError(
                    f"{place}: question {brief(key)} differs in its {name} from {question.place}, "
                    "so the two cannot be fused. Score the same questions and options."
                )
        for model, scores in answers.items():
            self.models[model] = None
            if model in question.scores:
                raise ReadError(
                    f"{place}: model {brief(model)} answers question {brief(key)} a second time. "
                    "Remove one, or give them different ids or model names."
                )
            if len(scores):
                question.scores[model] = scores
        limits.check_shape(place, 1, len(self.models), max(map(len, answers.values())))

    def finish(self, name: str) -> tuple[Logits, Ints]:
        """Return the logits, with a missing answer wherever a model lacks a question."""
        questions, columns = (
            list(self.questions.values()),
            {m: i for i, m in enumerate(self.models)},
        )
        width = max((len(s) for question in questions for s in question.scores.values()), default=0)
        if not width:
            raise ReadError(f"{name}: holds no scores. Check that it was saved in full.")
        limits.check_shape(name, len(questions), len(columns), width)
        values = np.full((len(questions), len(columns), width), np.nan)
        for row, question in enumerate(questions):
            for model, scores in question.scores.items():
                values[row, columns[model]] = [*scores, *[-np.inf] * (width - len(scores))]

        def fact(key: str) -> list[Any] | None:
            column = [question.facts.get(key) for question in questions]
            return None if all(value is None for value in column) else column

        try:
            options = fact("options")
            X = Logits(
                values, fact("domain"), list(columns), fact("id"), text_hashes=fact("text"),
                groups=fact("group"), options=options if options and all(options) else None,
            )  # fmt: skip
        except ValueError as error:
            raise ReadError(f"{name}: {error}") from None
        warn_if_unjoined(name, X)
        gold = [UNLABELLED if x is None else x for x in fact("gold") or [None] * len(X)]
        return X, np.array(gold, dtype=np.int64)
