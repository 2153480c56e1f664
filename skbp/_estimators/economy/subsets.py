"""Judging subsets of a pool, and searching among them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ..._data.arrays import Floats, Ints
from ..._data.outcomes import has_outcome
from ..refitting import fit_copy
from ..training import Training, usable
from ..validation import CrossValidation, cross_validation
from .pool import Costs as Costs
from .pool import Pool, priced_pool, scorers, separable, training_from

# How much a model's cost counts against its gain, in the greedy searches that are tried.
COST_EXPONENTS = (0.0, 0.5, 1.0)
# "None of them" stands for many answers. If it were one, a model that is always wrong would
# have a perfect log loss.
UNWRITTEN_ANSWERS = 100


class Judge:
    """Says how well some of the models do together."""

    data: Training  # The rows that are scored
    pool: Pool
    candidates: list[int]
    starters: list[int]  # The candidates that can answer alone

    def probabilities(self, models: Sequence[int]) -> Floats:
        raise NotImplementedError

    def chances(self, models: Sequence[int]) -> Floats:
        """Return each outcome's own chance of being right."""
        return self.probabilities(models)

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

    def __init__(self, ensemble: Any, validation: CrossValidation, pool: Pool) -> None:
        self.ensemble, self.validation, self.pool = ensemble, validation, pool
        self.data = data = validation.data.rows(validation.scored)
        self.adviser: Judge | None = None
        taught = validation.data.X.answered & validation.data.labelled[:, None]
        # A model can be judged only if it answered some labelled row in every fold.
        in_every_fold = np.all([taught[rows].any(axis=0) for rows, _ in validation.folds], axis=0)
        self.candidates = np.unique(pool.source[in_every_fold]).tolist()
        writers = pool.source[~scorers(data.X)]
        self.starters = [m for m in self.candidates if m in writers]
        self._assessed: dict[frozenset[int], tuple[Floats, Floats]] = {}
        self._losses: dict[frozenset[int], float] = {}

    @classmethod
    def of(cls, estimator: Any, data: Training) -> Self:
        """Judge by the ``ensemble``, ``costs``, ``cv`` and ``random_state`` of an estimator."""
        kept, pool = usable(data, needs_labels=False), priced_pool(data.X, estimator.costs)
        data = data._replace(X=separable(data.X))
        folds = cross_validation(data, estimator.cv, estimator.random_state, among=kept).folds
        place = np.cumsum(kept) - 1
        folds = [(place[fit_rows], place[rows]) for fit_rows, rows in folds]
        return cls(estimator.ensemble, CrossValidation(data.rows(kept), folds), pool)

    def fitted(self, models: Sequence[int]) -> Any:
        """Return the ensemble of these models, in this order, fitted on every row."""
        return fit_copy(self.ensemble, self._rows_of(models))

    def probabilities(self, models: Sequence[int]) -> Floats:
        if (key := frozenset(models)) not in self._assessed:
            validation = self.validation._replace(data=self._rows_of(sorted(key)))
            held_out, _ = self._assessed[key] = validation.assessed(self.ensemble)
            right = validation.data.right[validation.scored]
            gold = validation.data.gold[validation.scored]
            self._losses[key] = self._loss((held_out * right).sum(axis=1), gold)
        return self._assessed[key][0]

    def chances(self, models: Sequence[int]) -> Floats:
        self.probabilities(models)
        return self._assessed[frozenset(models)][1]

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

    def _rows_of(self, models: Sequence[int]) -> Training:
        return training_from(self.validation.data, self.pool.columns(models))
