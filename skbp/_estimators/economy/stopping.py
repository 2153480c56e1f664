"""When a cascade stops: rules that rate a question's need of more models, and their curves."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import PoissonRegressor

from ..._data.arrays import Floats, Ints

_CURVE_POINTS = 400


class Outcome(NamedTuple):
    """Held-out probabilities after each stage, and what is needed to judge them."""

    stages: Sequence[Floats]
    costs: Floats  # Of each stage's model
    gold: Ints
    weight: Floats

    @property
    def regret(self) -> Floats:
        """What stopping at each stage loses, by the whole pool's own probabilities.

        This is the chance that more models would change the answer for the better, less the
        chance that they would change it for the worse. It is far less noisy than counting labels.
        """
        full, rows = self.stages[-1], np.arange(len(self.gold))
        return np.stack([full.max(axis=1) - full[rows, p.argmax(axis=1)] for p in self.stages], 1)


def need(probabilities: Floats, rule: Floats) -> Floats:
    """Rate how much each question needs another model, on a log scale."""
    return np.asarray(_features(probabilities) @ rule[1:] + rule[0])


def confidence_rules(outcome: Outcome) -> Floats:
    """Return rules that rate a question by its doubt alone, the same at every stage."""
    rules = np.zeros((len(outcome.stages) - 1, 1 + _features(outcome.stages[0][:1]).shape[1]))
    rules[:, 1] = 1.0
    return rules


def gain_rules(outcome: Outcome) -> Floats:
    """Return rules that rate a question by its expected regret per unit of the next cost."""
    rules, regret = confidence_rules(outcome), outcome.regret
    for stage, rule in enumerate(rules):
        # The constant keeps the fit finite where later models never change an answer.
        target = regret[:, stage] + 1e-6
        model = PoissonRegressor(alpha=1e-3 / len(target), solver="newton-cholesky", tol=1e-6)
        with warnings.catch_warnings(action="ignore"):  # A poor fit just loses to the other rule.
            model.fit(_features(outcome.stages[stage]), target, sample_weight=outcome.weight)
        rule[:] = model.intercept_ - np.log(outcome.costs[stage + 1]), *model.coef_
    return rules


def curve(outcome: Outcome, rules: Floats, thresholds: Floats | None = None) -> dict[str, Floats]:
    """Return accuracy and cost for a range of thresholds, from one model to the whole pool."""
    n = len(outcome.gold)
    needs = [need(p, rule) for p, rule in zip(outcome.stages, rules, strict=False)]
    # A question reaches a stage only if it passed every earlier one.
    reach = np.minimum.accumulate(np.reshape(needs, (len(rules), n)), axis=0).T
    if thresholds is None:
        levels = np.linspace(0, 1, _CURVE_POINTS)
        # Most questions stop after the first model, so its needs get points of their own.
        inner = [np.quantile(x, levels) for x in (reach[:, :1], reach) if x.size]
        thresholds = np.array([np.inf, *np.unique(inner)[::-1], -np.inf])
    right = np.stack([p.argmax(axis=1) == outcome.gold for p in outcome.stages], axis=1) * 1.0
    share, rows, regret = outcome.weight / outcome.weight.sum(), np.arange(n), outcome.regret
    points = []
    for threshold in thresholds:
        last = (reach > threshold).sum(axis=1)
        lost = right[:, -1] - right[rows, last]
        # Labels overrule the pool's own estimate only where they clearly show a larger loss.
        evident = share @ lost - 2 * np.sqrt(share**2 @ lost**2)
        points.append(
            (
                threshold,
                share @ (last + 1),
                share @ outcome.costs.cumsum()[last],
                share @ right[rows, last],
                max(share @ regret[rows, last], evident),
            )
        )
    names = ("threshold", "calls", "cost", "accuracy", "expected_loss")
    return dict(zip(names, np.array(points).T.copy(), strict=True))


def _features(probabilities: Floats) -> Floats:
    ordered = np.sort(np.pad(probabilities, [(0, 0), (1, 0)]), axis=1)
    top, margin = ordered[:, -1], ordered[:, -1] - ordered[:, -2]
    return np.column_stack([np.log(1 - top + 1e-4), top, margin, margin**2])
