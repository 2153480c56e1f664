"""Choosing a cascade's order, its stages and its stopping rule."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._data.arrays import Floats, Ints
from ..refitting import expected_gaps, outcome_probabilities
from .pool import heard_from
from .quick_judge import QuickJudge
from .stopping import Curve, Stages, confidence_rules, curve, gain_rules, tabulate
from .subsets import COST_EXPONENTS, EnsembleJudge, Judge

_SMALL_POOL = 4  # Up to this many models, the real ensemble can judge every order.
_SINGLE_STAGES = 6  # Few questions get further, so later models are asked in growing batches.
_GROWTH = 1.6
_TOLERANCE_SPENT = 0.5  # The rest is a margin for the error of the estimate.


class Goal(NamedTuple):
    """The least cost within a tolerance or, if there is a budget, the least loss within that."""

    tolerance: float
    budget: float | None

    def best(self, *curves: Curve) -> tuple[tuple[float, ...], int]:
        """Return the rank, lower being better, and the place of the best point on all curves."""
        cost, loss = (np.max([c[key] for c in curves], axis=0) for key in ("cost", "expected_loss"))
        if self.budget is None:
            keys = [np.maximum(loss - _TOLERANCE_SPENT * self.tolerance, 0), cost, loss]
        else:
            keys = [np.maximum(cost / self.budget - 1 - 1e-9, 0), loss, cost]
        point = int(np.lexsort(keys[::-1])[0])
        return tuple(float(key[point]) for key in keys), point


class Plan(NamedTuple):
    rank: tuple[float, ...]
    order: list[int]
    rule: str
    rules: Floats
    curve: Curve
    threshold: float


def plan_cascade(
    judge: EnsembleJudge, goal: Goal, random_state: int | None
) -> tuple[Plan, list[Any]]:
    """Return the best plan, and the fitted ensemble of each of its stages."""
    searcher = judge if len(judge.candidates) <= _SMALL_POOL else QuickJudge(judge, random_state)
    orders = _orders(searcher, np.inf if goal.budget is None else goal.budget * (1 + 1e-9))
    if not orders:
        raise judge.over_budget(goal.budget)
    order = orders[0]
    if len(orders) > 1:
        order = min(plan for other in orders for plan in _plans(searcher, other, goal)).order
    with expected_gaps():
        ensembles = {count: judge.fitted(order[:count]) for count in stage_calls(len(order))[:-1]}
    ensembles[len(order)] = judge.fitted(order)  # What the whole pool warns of is real.

    def as_fitted(models: list[int]) -> Floats:
        heard = heard_from(judge.data.X, judge.pool.columns(models))
        return outcome_probabilities(ensembles[len(models)], heard)

    # Votes give whole blocks of questions one probability, and a block may lie on one side of a
    # threshold in the folds and on the other in the end. So the final ensembles must agree.
    with expected_gaps():
        final = _stages(judge, order, as_fitted)
    return min(_plans(judge, order, goal, final)), list(ensembles.values())


def stage_calls(n_models: int) -> Ints:
    """Return how many models have been asked by the end of each stage."""
    calls = [1]
    while calls[-1] < n_models:
        step = calls[-1] + 1 if calls[-1] < _SINGLE_STAGES else round(calls[-1] * _GROWTH)
        # A last batch of one or two more would cost a whole fit and save next to nothing.
        calls.append(n_models if step > _SINGLE_STAGES and step * 1.2 > n_models else step)
    return np.array(calls)


def _orders(judge: Judge, budget: float) -> list[list[int]]:
    """Return the orders worth trying: greedy starts, then the other models by their own merit."""
    costs, by_merit = judge.pool.costs, judge.ranked([], judge.starters, 0.0)
    if not by_merit:
        return []
    starts = [judge.greedy(_SINGLE_STAGES, exponent) for exponent in COST_EXPONENTS]
    # A tight budget may allow no other start than the cheapest model.
    starts.append([min(by_merit, key=costs.__getitem__), *starts[0]])
    orders = {tuple(dict.fromkeys([*start, *by_merit, *judge.candidates])) for start in starts}
    return [list(order) for order in sorted(orders) if costs[order[0]] <= budget]


def _stages(judge: Judge, order: list[int], answer: Callable[[list[int]], Floats]) -> Stages:
    calls = stage_calls(len(order))
    probabilities = [answer(order[:count]) for count in calls]
    columns = [judge.pool.columns(order[:count]) for count in calls]
    return tabulate(probabilities, columns, judge.data, calls, judge.pool.column_costs)


def _plans(judge: Judge, order: list[int], goal: Goal, *checks: Stages) -> Iterator[Plan]:
    """Yield each rule at its best threshold."""
    stages = _stages(judge, order, judge.probabilities)
    for name, learn in (("confidence", confidence_rules), ("gain", gain_rules)):
        rules = learn(stages)
        points = curve(stages, rules)
        rank, point = goal.best(points, *(curve(s, rules, points["threshold"]) for s in checks))
        yield Plan(rank, order, name, rules, points, float(points["threshold"][point]))
