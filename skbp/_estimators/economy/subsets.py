"""Judging subsets of a pool by cross-validation, and searching among them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._data.arrays import Floats
from ..._data.folds import grouped_folds
from ..._data.logits import Logits, model_names
from ..._method.paper.beliefs import initial_beliefs
from ..parameters import check_number
from ..refitting import out_of_fold
from ..training import Training

Costs = Sequence[float] | Mapping[str, float] | None
# How much a model's cost counts against its gain, in the greedy searches that are tried.
COST_EXPONENTS = (0.0, 0.5, 1.0)


def separable(X: Logits) -> Logits:
    """Make each model's scores say which options exist, so that any subset of the models does.

    A model's zero gets its finite value, and a silent model gets -inf on the absent options.
    """
    has_option, answered = X.has_option[:, None], X.answered
    zeros = (np.isneginf(X.values) & has_option).any(axis=2) & answered
    if answered.all() and not zeros.any():
        return X
    values = np.where(zeros[:, :, None], initial_beliefs(X.values).log_p, X.values)
    marked: Logits = X[:]
    marked.values = np.where(answered[:, :, None], values, np.where(has_option, np.nan, -np.inf))
    return marked


def check_costs(costs: Costs, X: Logits) -> Floats:
    """Return one positive cost per model; by default each call costs 1."""
    names = model_names(X)
    if isinstance(costs, Mapping):
        if missing := [name for name in names if name not in costs]:
            raise ValueError(
                f"costs has no entry for {missing[0]!r}. Give one for each of {names}."
            )
        costs = [costs[name] for name in names]
    values = [1.0] * len(names) if costs is None else list(np.atleast_1d(np.array(costs, object)))
    if len(values) != len(names):
        raise ValueError(f"costs has {len(values)} entries. Give one for each of {names}.")
    for name, value in zip(names, values, strict=True):
        check_number(f"In costs, the cost of {name!r}", value, exclusive=True)
    return np.array(values, dtype=np.float64)


class SubsetJudge:
    """Cross-validates an ensemble on subsets of the models, each subset once."""

    def __init__(self, estimator: Any, data: Training, cv: int, random_state: int | None) -> None:
        check_number("cv", cv, lowest=2, whole=True)
        self.estimator, self.data = estimator, data._replace(X=separable(data.X))
        self.folds = grouped_folds(data.X, cv, random_state)
        answered = data.X.answered
        # A model that some fold never hears from cannot be judged.
        heard = np.all([answered[fit_rows].any(axis=0) for fit_rows, _ in self.folds], axis=0)
        self.candidates: list[int] = np.flatnonzero(heard).tolist()
        self._probabilities: dict[frozenset[int], Floats] = {}

    def probabilities(self, models: Sequence[int]) -> Floats:
        key = frozenset(models)
        if key not in self._probabilities:
            part = self.data._replace(X=self.data.X[:, sorted(key)])
            self._probabilities[key] = out_of_fold(self.estimator, part, self.folds)
        return self._probabilities[key]

    def log_loss(self, models: Sequence[int]) -> float:
        if models:
            at_gold = self.probabilities(models)[np.arange(len(self.data.X)), self.data.gold]
        else:
            at_gold = 1 / self.data.X.has_option.sum(axis=1)
        return float(np.average(-np.log(np.maximum(at_gold, 1e-12)), weights=self.data.weight))

    def greedy(
        self, size: int, costs: Floats, exponent: float, budget: float = np.inf
    ) -> list[int]:
        """Add the model with most gain for its cost, until ``size`` or the budget is reached."""
        chosen: list[int] = []
        while len(chosen) < size:
            left, before = budget * (1 + 1e-9) - costs[chosen].sum(), self.log_loss(chosen)
            worth = {
                model: (before - self.log_loss([*chosen, model])) / costs[model] ** exponent
                for model in self.candidates
                if model not in chosen and costs[model] <= left
            }
            if not worth:
                break
            chosen.append(max(worth, key=worth.__getitem__))
        return chosen
