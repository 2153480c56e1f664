"""Collecting scores that arrive one question and model at a time."""

from collections.abc import Hashable, Sequence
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
        self, place: str, key: Hashable, model: str, scores: Sequence[float], **facts: Any
    ) -> None:
        """Record one answer, with any of its question's id, domain, gold, text and options."""
        question = self.questions.setdefault(key, _Question(place, {}))
        for name, value in facts.items():
            if value is not None and question.facts.setdefault(name, value) != value:
                other = "another model's" if place == question.place else question.place
                raise ReadError(
                    f"{place}: question {brief(key)} of {brief(model)} differs in its {name} from "
                    f"{other}, so the two cannot be fused. Score the same questions and options."
                )
        self.models[model] = None
        limits.check_shape(place, 1, len(self.models), len(scores))
        if len(scores) == 0:
            return
        if model in question.scores:
            raise ReadError(
                f"{place}: model {brief(model)} answers question {brief(key)} a second time. "
                "Remove one, or give them different ids or model names."
            )
        question.scores[model] = scores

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
                values[row, columns[model], : len(scores)] = scores
                values[row, columns[model], len(scores) :] = -np.inf

        def fact(key: str) -> list[Any] | None:
            column = [question.facts.get(key) for question in questions]
            return None if all(value is None for value in column) else column

        try:
            X = Logits(values, fact("domain"), list(columns), fact("id"), text_hashes=fact("text"))
        except ValueError as error:
            raise ReadError(f"{name}: {error}") from None
        warn_if_unjoined(name, X)
        gold = [UNLABELLED if x is None else x for x in fact("gold") or [None] * len(X)]
        return X, np.array(gold, dtype=np.int64)
