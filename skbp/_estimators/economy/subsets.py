"""Judging subsets of a pool, and searching among them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..._data.arrays import Floats, Ints
from ..._data.outcomes import has_outcome
from ..refitting import fit_copy, out_of_fold
from ..training import Folds, Training, make_folds, usable
from .pool import Costs as Costs
from .pool import Pool, priced_pool, scorers, separable, training_from

# How much a model's cost counts against its gain, in the greedy searches that are tried.
COST_EXPONENTS = (0.0, 0.5, 1.0)
# "None of them" stands for many answers. If it were one, a model that is always wrong would
# have a perfect log loss.
UNWRITTEN_ANSWERS = 100


class Judge:
    """Says how well some of the models do together."""

    data: Training
    pool: Pool
    candidates: list[int]
    starters: list[int]  # The candidates that can answer alone

    def probabilities(self, models: Sequence[int]) -> Floats:
        raise NotImplementedError

    def log_loss(self, models: Sequence[int]) -> float:
        raise NotImplementedError

    def shortlist(self, chosen: list[int], others: list[int], exponent: float) -> list[int]:
        """Return those of the other models that are worth judging next."""
        return others

    def ranked(self, chosen: list[int], others: list[int], exponent: float) -> list[int]:
        """Sort the other models by what each adds to the chosen ones, for its cost."""
        before, costs = self.log_loss(chosen), self.pool.costs**exponent
        return sorted(others, key=lambda m: (self.log_loss([*chosen, m]) - before) / costs[m])

    def greedy(self, size: int, exponent: float, budget: float = np.inf) -> list[int]:
        """Add the model with most gain for its cost, until ``size`` or the budget is reached."""
        chosen: list[int] = []
        while len(chosen) < size:
            left = budget * (1 + 1e-9) - self.pool.costs[chosen].sum()
            offered = self.candidates if chosen else self.starters
            others = [m for m in offered if m not in chosen and self.pool.costs[m] <= left]
            if not others:
                break
            chosen += self.ranked(chosen, self.shortlist(chosen, others, exponent), exponent)[:1]
        return chosen

    def over_budget(self, budget: float | None) -> ValueError:
        if not self.starters:
            return ValueError(
                "No model answered in every fold, so none can be judged. Give more labelled "
                "questions that the models answered."
            )
        return ValueError(
            f"No model that answered fits budget={budget}; the cheapest costs "
            f"{self.pool.costs[self.starters].min():g}. Raise the budget."
        )

    def _loss(self, at_gold: Floats, gold: Ints) -> float:
        at_gold = np.where(gold == self.data.X.shape[2], at_gold / UNWRITTEN_ANSWERS, at_gold)
        return float(np.average(-np.log(np.maximum(at_gold, 1e-12)), weights=self.data.weight))


class EnsembleJudge(Judge):
    """Cross-validates the real ensemble, once for each subset.

    Given an ``adviser``, a search tries only the few models that the adviser ranks first.
    """

    _SHORTLIST = 5

    def __init__(
        self, ensemble: Any, data: Training, unlabelled: Training, folds: Folds, pool: Pool
    ) -> None:
        self.ensemble, self.data, self.unlabelled = ensemble, data, unlabelled
        self.folds, self.pool = folds, pool
        self.adviser: Judge | None = None
        answered = data.X.answered
        # A model that some fold never hears from cannot be judged.
        heard = [pool.source[answered[fit_rows].any(axis=0)].tolist() for fit_rows, _ in folds]
        self.candidates = sorted(set(heard[0]).intersection(*heard))
        writers = pool.source[~scorers(data.X)]
        self.starters = [m for m in self.candidates if m in writers]
        self._probabilities: dict[frozenset[int], Floats] = {}
        self._losses: dict[frozenset[int], float] = {}

    @classmethod
    def of(cls, estimator: Any, data: Training) -> Self:
        """Judge by the ``ensemble``, ``costs``, ``cv`` and ``random_state`` of an estimator."""
        kept = usable(data, needs_labels=True)
        spare = usable(data, needs_labels=False) & ~kept
        pool = priced_pool(data.X, estimator.costs)
        folds = make_folds(data, kept, estimator.cv, estimator.random_state)
        data = data._replace(X=separable(data.X))
        return cls(estimator.ensemble, data.rows(kept), data.rows(spare), folds, pool)

    def fitted(self, models: Sequence[int]) -> Any:
        """Return the ensemble of these models, in this order, fitted on every row."""
        return fit_copy(self.ensemble, *self._parts(models))

    def probabilities(self, models: Sequence[int]) -> Floats:
        if (key := frozenset(models)) not in self._probabilities:
            part, unlabelled = self._parts(sorted(key))
            held_out = self._probabilities[key] = out_of_fold(
                self.ensemble, part, self.folds, unlabelled
            )
            self._losses[key] = self._loss(held_out[np.arange(len(held_out)), part.gold], part.gold)
        return self._probabilities[key]

    def log_loss(self, models: Sequence[int]) -> float:
        if models:
            self.probabilities(models)
            return self._losses[frozenset(models)]
        if self.data.X.free_form:
            return float(np.log(UNWRITTEN_ANSWERS))
        return self._loss(1 / has_outcome(self.data.X).sum(axis=1), self.data.gold)

    def shortlist(self, chosen: list[int], others: list[int], exponent: float) -> list[int]:
        if self.adviser is None or len(others) <= self._SHORTLIST:
            return others
        return self.adviser.ranked(chosen, others, exponent)[: self._SHORTLIST]

    def _parts(self, models: Sequence[int]) -> tuple[Training, Training]:
        columns = self.pool.columns(models)
        return training_from(self.data, columns), training_from(self.unlabelled, columns)
