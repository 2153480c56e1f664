"""When a cascade stops: rules that rate a question's need of more models, and their curves."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import LinAlgWarning
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import PoissonRegressor

from ..._data.arrays import Bools, Floats, Ints
from ..._data.folds import question_groups
from ..._data.logits import Logits
from ..._data.outcomes import leading
from ..fusing.similar_rows import has_features
from ..refitting import outcome_chances, outcome_probabilities
from ..training import Training

Curve = dict[str, Floats]
_CURVE_POINTS = 400
_MARGIN = 2.5  # In standard errors. It is wide, since a count of a few losses is skewed.
# With this many labels, the pool's probabilities are half trusted to say which of two answers is
# the better. It was set by simulation.
_LABELS_FOR_HALF_TRUST = 400


class Stages(NamedTuple):
    """What stopping at each stage gives. Tables are (questions, stages)."""

    features: Floats  # With a last axis, of what a rule may look at
    silent: Bools  # No model so far answered, so the question goes on whatever the rule says.
    right: Bools
    # The chance that more models would change the answer for the better, less the chance that
    # they would change it for the worse, by the whole pool's own probabilities. It is far less
    # noisy than counting labels.
    regret: Floats
    differs: Floats  # From the whole pool's answer
    weight: Floats
    group_weight: Floats  # Of all the rows that count as one with this row
    calls: Ints  # By the end of each stage
    costs: Floats

    def followed_by(self, other: "Stages") -> "Stages":
        by_row: list[Any] = [*zip(self[:-2], other[:-2], strict=True)]
        return Stages._make([*map(np.concatenate, by_row), self.calls, self.costs])


def stage_chances(ensemble: Any, X: Logits) -> tuple[Floats, Floats]:
    """Return a stage's probabilities, and the chances of being right that its rule goes by."""
    probabilities = outcome_probabilities(ensemble, X)
    return probabilities, outcome_chances(ensemble, X, probabilities)


def tabulate(
    probabilities: Sequence[Floats],
    columns: Sequence[Sequence[int] | Ints],
    data: Training,
    calls: Ints,
    column_costs: Floats,
) -> Stages:
    """Tabulate each stage from its outcomes' chances and the columns asked by then, if any."""
    X, answered = data.X, data.X.answered
    answers = np.column_stack([leading(X, p) for p in probabilities])
    given = answers < X.shape[2]  # "None of them" is no answer.
    worth = np.take_along_axis(probabilities[-1], answers, axis=1) * given
    differs = (answers != answers[:, -1:]).astype(float)
    if not np.allclose(probabilities[-1].sum(axis=1), 1, atol=1e-3):
        differs *= 1 - worth  # Several can be right, so only a wrong answer can be a loss.
    group, blank = question_groups(X), ~has_features(X)
    return Stages(
        np.stack([features(p, X.free_form) for p in probabilities], axis=1),
        np.column_stack(
            [~answered[:, asked].any(axis=1) if len(asked) else blank for asked in columns]
        ),
        np.take_along_axis(data.right, answers, axis=1) & given,
        worth[:, -1:] - worth,
        differs,
        data.weight,
        np.asarray(np.bincount(group, data.weight)[group], float),
        calls,
        np.array([column_costs[asked].sum() for asked in columns]),
    )


def features(probabilities: Floats, free_form: bool) -> Floats:
    """Return a constant, and how sure the answer is."""
    answers = probabilities[:, :-1] if free_form else probabilities
    second, top = np.sort(np.pad(answers, [(0, 0), (1, 0)]), axis=1)[:, -2:].T
    margin = top - (np.maximum(second, probabilities[:, -1]) if free_form else second)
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
    thresholds = thresholds_to_try(stages, rules) if thresholds is None else thresholds
    return {"threshold": thresholds, **_figures(stages, _totals(stages, rules, thresholds))}


def thresholds_to_try(stages: Stages, rules: Floats) -> Floats:
    reach, levels = _reach(stages, rules), np.linspace(0, 1, _CURVE_POINTS)
    # Most questions stop after the first model, so its needs get points of their own.
    finite = [x[np.isfinite(x)] for x in (reach[:, :1], reach)]
    inner = [np.quantile(x, levels) for x in finite if x.size]
    return np.array([np.inf, *np.unique(inner)[::-1], -np.inf])


def highest_loss(stages: Stages, rules: Floats, thresholds: Floats, n_labels: int) -> Floats:
    """Return the most accuracy that each threshold plausibly loses. The rows need no labels."""
    total, share = _totals(stages, rules, thresholds), _shares(stages.weight)
    group_share = stages.group_weight[:, None] / stages.weight.sum()
    # At worst, every answer that differs from the whole pool's is a loss.
    distrust = _LABELS_FOR_HALF_TRUST / (_LABELS_FOR_HALF_TRUST + n_labels)
    # A student knows nothing that the pool does not, and the pool judges it well with few labels.
    loss = stages.regret + distrust * (stages.calls > 0) * (stages.differs - stages.regret)
    error = np.sqrt(np.abs(total(share * group_share * loss**2)))
    # A loss too rare to show in these rows: one more question, in proportion to the calls saved.
    unseen = (share * group_share).sum() * total(share * (1 - stages.calls / stages.calls[-1]))
    return np.asarray(total(share * loss) + _MARGIN * error + unseen)


def _reach(stages: Stages, rules: Floats) -> Floats:
    """Return the threshold under which each question gets past each stage and all before it."""
    needs = np.einsum("qsf,sf->qs", stages.features[:, :-1], rules)
    return np.minimum.accumulate(np.where(stages.silent[:, :-1], np.inf, needs), axis=1)


def _totals(stages: Stages, rules: Floats, thresholds: Floats) -> Callable[[Floats], Floats]:
    """Return a function that sums a table over where the questions stop, at each threshold."""
    reach = _reach(stages, rules)
    order = reach.argsort(axis=None)
    skipped = reach.ravel()[order].searchsorted(np.nan_to_num(thresholds), side="right")

    def total(table: Floats) -> Floats:
        # The last stage, less each step that is skipped.
        steps = np.diff(table, axis=1).ravel()[order]
        sums = table[:, -1].sum() - np.append(0, steps.cumsum())[skipped]
        # Without the error of a long sum, one call is exactly 1 and no loss is exactly 0.
        return np.asarray(sums.round(10 - int(np.log10(np.abs(table).sum() + 1e-30))) + 0.0)

    return total


def _shares(weight: Floats) -> Floats:
    return np.asarray(weight / weight.sum())[:, None]


def fixed_stages(stages: Stages) -> Curve:
    """Return the same figures for stopping every question at each stage."""
    return _figures(stages, lambda table: table.sum(axis=0))


def _figures(stages: Stages, total: Callable[[Floats], Floats]) -> Curve:
    share = _shares(stages.weight)
    lost = share * (stages.right[:, -1:] * 1.0 - stages.right)
    # Labels overrule the pool's own estimate only where they clearly show a larger loss.
    evident = total(lost) - 2 * np.sqrt(np.abs(total(lost**2)))
    return {
        "calls": total(share * stages.calls),
        "cost": total(share * stages.costs),
        "accuracy": total(share * stages.right),
        "expected_loss": np.maximum(total(share * stages.regret), evident),
    }
