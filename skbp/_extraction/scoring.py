"""A column of log-probabilities."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._data.arrays import Floats
from .._data.kinds import TaskKind
from ..backends import Item, Score
from .jobs import Job, Place
from .models import Model
from .prompts import Prompter
from .specs import Column


class ScoreJob(Job):
    """Collects the scores of every row's options. A row's rotations are averaged in log space."""

    def __init__(
        self,
        column: Column,
        model: Model,
        task: TaskKind,
        prompter: Prompter | None,
        questions: Sequence[str],
        options: Sequence[list[str]],
    ) -> None:
        """Without a prompter, the model is a classifier and gets the raw texts."""
        super().__init__(column, model, questions, options)
        self.task, self.prompter = task, prompter
        # Models wrote the candidates, so the user cannot mend one that is too long or unspellable.
        self.forgives_rows = task.name == "free-form" and not model.loader.remote
        self.method = "classify" if prompter is None else "score"
        if prompter and prompter.score == "text" and task.name != "options":
            self.method = "score_names" if model.offers("score_names") else "score"
        counts = np.array([len(task.classes or offered) for offered in options], dtype=int)
        self.shifts = {count: self._shifts(count) for count in set(map(len, options))}
        self._sums: Floats = np.where(
            np.arange(counts.max(initial=len(task.classes) or 1)) < counts[:, None], 0.0, -np.inf
        )
        self._sums[counts == 0] = np.nan
        self._due = np.array([len(self.shifts[len(offered)]) for offered in options], dtype=int)

    @property
    def values(self) -> Floats:
        """The scores, of shape (questions, options); NaN where the model failed."""
        return np.where(self._due[:, None] > 0, np.nan, self._sums)

    def places(self) -> Iterator[Place]:
        for row, options in enumerate(self.options):
            for shift in self.shifts[len(options)]:
                yield row, shift

    def request(self, place: Place) -> Any:
        row, shift = place
        if self.prompter:
            return self.prompter.request(self.questions[row], self.options[row], shift)
        if self.task.name == "classes":
            return Item(self.questions[row], self.options[row], True, self.task.descriptions)
        return Item(self.questions[row], self.options[row], False)

    def key_parts(self, request: Any) -> Iterable[str]:
        if self.prompter:
            return request[0], *request[1]
        return request.text, str(len(request.descriptions)), *request.descriptions, *request.labels

    def accept(self, place: Place, outcome: Any) -> Score | Exception:
        """Turn scores that are no measurement into a failure, so that they are never cached."""
        count = len((self.prompter and self.task.classes) or self.options[place[0]])
        values, tokens = [float(value) for value in outcome[0]], int(outcome[1])
        valid = len(values) == count and all(value < math.inf for value in values)
        if not valid or max(values) == -math.inf:
            return ValueError(
                f"it gave the scores {values!r:.200} for {count} options. If it overflowed in half "
                "precision, set its dtype to 'float32'."
            )
        self.counts["tokens"] += tokens
        return values, tokens

    def add(self, place: Place, outcome: Score) -> None:
        (row, shift), scores = place, list(outcome[0])
        count = len(self.options[row])  # A tie comes after these, and never moves.
        scores[:count] = [*scores[count - shift : count], *scores[: count - shift]]
        if len(scores) < len(self.task.classes):
            # A reward model cannot say "tie". Davidson's rule makes it likeliest for equal rewards.
            scores.append(sum(scores) / 2 - math.log(2))
        self._sums[row, : len(scores)] += np.divide(scores, len(self.shifts[count]))
        self._due[row] -= 1

    def _shifts(self, n_options: int) -> list[int]:
        if self.task.name == "free-form" and n_options < 2:
            return []  # There is nothing to choose.
        if self.prompter is None:
            return [0]
        return [1] if self.column.swapped else self.prompter.shifts(n_options)
