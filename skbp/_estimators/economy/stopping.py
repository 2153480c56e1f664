"""When a cascade stops: rules that rate a question's need of more models, and their curves."""

import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import PoissonRegressor

from ..._data.arrays import Bools, Floats, Ints
from ..._data.logits import Logits
from ..._data.outcomes import leading
from ..training import Training

Curve = dict[str, Floats]
_CURVE_POINTS = 400


class Stages(NamedTuple):
    """What stopping at each stage gives. Tables are (questions, stages)."""

    features: Floats  # With a last axis, of what a rule may look at
    silent: Bools  # No model so far answered, so the question goes on whatever the rule says.
    right: Bools
    # The chance that more models would change the answer for the better, less the chance that
    # they would change it for the worse, by the whole pool's own probabilities. It is far less
    # noisy than counting labels.
    regret: Floats
    weight: Floats
    calls: Ints  # By the end of each stage
    costs: Floats


def tabulate(
    probabilities: Sequence[Floats],
    columns: Sequence[Sequence[int] | Ints],
    data: Training,
    calls: Ints,
    column_costs: Floats,
) -> Stages:
    """Tabulate each stage from its probabilities and the columns heard by then."""
    X, answered = data.X, data.X.answered
    answers = np.column_stack([leading(X, p) for p in probabilities])
    given = answers < X.shape[2]  # "None of them" is no answer.
    worth = np.take_along_axis(probabilities[-1], answers, axis=1) * given
    return Stages(
        np.stack([features(X, p) for p in probabilities], axis=1),
        np.column_stack([~answered[:, heard].any(axis=1) for heard in columns]),
        (answers == data.gold[:, None]) & given,
        worth[:, -1:] - worth,
        data.weight,
        calls,
        np.array([column_costs[heard].sum() for heard in columns]),
    )


def features(X: Logits, probabilities: Floats) -> Floats:
    """Return a constant, and how sure the answer is."""
    answers = probabilities[:, :-1] if X.free_form else probabilities
    second, top = np.sort(np.pad(answers, [(0, 0), (1, 0)]), axis=1)[:, -2:].T
    margin = top - (np.maximum(second, probabilities[:, -1]) if X.free_form else second)
    return np.column_stack([np.ones(len(top)), np.log(1 - top + 1e-4), top, margin, margin**2])


def confidence_rules(stages: Stages) -> Floats:
    """Return rules that rate a question by its doubt alone, the same at every stage."""
    rules = np.zeros(stages.features[0, 1:].shape)
    rules[:, 1] = 1.0
    return rules


def gain_rules(stages: Stages) -> Floats:
    """Return rules that rate a question by its expected regret per unit of the next cost."""
    rules = confidence_rules(stages)
    for stage, (rule, cost) in enumerate(zip(rules, np.diff(stages.costs), strict=True)):
        # The constant keeps the fit finite where later models never change an answer.
        target = stages.regret[:, stage] + 1e-6
        weight = stages.weight * np.where(stages.silent[:, stage], 1e-9, 1.0)
        model = PoissonRegressor(alpha=1e-3 / len(target), solver="newton-cholesky", tol=1e-6)
        with warnings.catch_warnings():  # A poor fit just loses to the other rule.
            for kind in (ConvergenceWarning, LinAlgWarning, RuntimeWarning):
                warnings.simplefilter("ignore", kind)
            model.fit(stages.features[:, stage, 1:], target, sample_weight=weight)
        rule[:] = model.intercept_ - np.log(cost), *model.coef_
    return rules


def curve(stages: Stages, rules: Floats, thresholds: Floats | None = None) -> Curve:
    """Return accuracy and cost for a range of thresholds, from one model to the whole pool."""
    needs = np.einsum("qsf,sf->qs", stages.features[:, :-1], rules)
    # A question reaches a stage only if it passed every earlier one.
    reach = np.minimum.accumulate(np.where(stages.silent[:, :-1], np.inf, needs), axis=1)
    if thresholds is None:
        levels = np.linspace(0, 1, _CURVE_POINTS)
        # Most questions stop after the first model, so its needs get points of their own.
        finite = [x[np.isfinite(x)] for x in (reach[:, :1], reach)]
        inner = [np.quantile(x, levels) for x in finite if x.size]
        thresholds = np.array([np.inf, *np.unique(inner)[::-1], -np.inf])
    order = reach.argsort(axis=None)
    skipped = reach.ravel()[order].searchsorted(np.nan_to_num(thresholds), side="right")

    def total(table: Floats) -> Floats:
        """Sum over where the questions stop: the last stage, less each step that is skipped."""
        steps = np.diff(table, axis=1).ravel()[order]
        sums = table[:, -1].sum() - np.append(0, steps.cumsum())[skipped]
        # Without the error of a long sum, one call is exactly 1 and no loss is exactly 0.
        return np.asarray(sums.round(10 - int(np.log10(np.abs(table).sum() + 1e-30))) + 0.0)

    return {"threshold": thresholds, **_figures(stages, total)}


def fixed_stages(stages: Stages) -> Curve:
    """Return the same figures for stopping every question at each stage."""
    return _figures(stages, lambda table: table.sum(axis=0))


def _figures(stages: Stages, total: Callable[[Floats], Floats]) -> Curve:
    share = (stages.weight / stages.weight.sum())[:, None]
    lost = share * (stages.right[:, -1:] * 1.0 - stages.right)
    # Labels overrule the pool's own estimate only where they clearly show a larger loss.
    evident = total(lost) - 2 * np.sqrt(np.abs(total(lost**2)))
    return {
        "calls": total(share * stages.calls),
        "cost": total(share * stages.costs),
        "accuracy": total(share * stages.right),
        "expected_loss": np.maximum(total(share * stages.regret), evident),
    }
