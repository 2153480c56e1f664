"""Choosing a cascade's order, its stages and its stopping rule."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..._data.arrays import Floats, Ints
from ..._data.folds import shuffled_ranks
from ..refitting import expected_gaps
from ..training import Training
from ..validation import CrossValidation
from .pool import answers_from
from .quick_judge import QuickJudge
from .stopping import (
    Curve,
    Stages,
    confidence_rules,
    curve,
    gain_rules,
    highest_loss,
    stage_chances,
    tabulate,
    thresholds_to_try,
)
from .subsets import COST_EXPONENTS, EnsembleJudge, Judge

_SMALL_POOL = 4  # Up to this many models, the real ensemble can judge every order.
_SINGLE_STAGES = 6  # Few questions get further, so later models are asked in growing batches.
_GROWTH = 1.6
_RULES = {"confidence": confidence_rules, "gain": gain_rules}
_STUDENT_LEADS = range(5)  # In the log of a question's need
_MOST_SPARE_QUESTIONS = 20_000
_TOLERANCE_SPENT = 0.5  # Orders are compared where they are expected to lose this share of it.


class Goal(NamedTuple):
    """The least cost within a tolerance or, if there is a budget, the least loss within that."""

    tolerance: float
    budget: float | None

    def best(self, cost: Floats, loss: Floats) -> tuple[tuple[float, ...], int]:
        """Return the rank, lower being better, and the place of the best point."""
        if self.budget is None:
            keys = [np.maximum(loss - self.tolerance, 0), cost, loss]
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
    judge: EnsembleJudge, goal: Goal, random_state: int | None, student: Floats | None = None
) -> tuple[Plan, list[Any]]:
    """Return the best plan, and the fitted ensemble of each of its stages.

    ``student`` holds every row's held-out probabilities from a stage that asks no model.
    """
    searcher = judge if len(judge.candidates) <= _SMALL_POOL else QuickJudge(judge, random_state)
    orders = _orders(searcher, np.inf if goal.budget is None else goal.budget * (1 + 1e-9))
    if not orders:
        raise judge.over_budget(goal.budget)
    order = orders[0]
    if len(orders) > 1:
        order = min(orders, key=lambda other: _promise(searcher, other, goal))
    with expected_gaps():
        ensembles = {count: judge.fitted(order[:count]) for count in stage_calls(len(order))[:-1]}
    ensembles[len(order)] = judge.fitted(order)  # What the whole pool warns of is real.

    def free(rows: Ints) -> Floats | None:
        return None if student is None else student[rows]

    def as_fitted(rows: Ints) -> Stages:
        data = judge.validation.data.rows(rows)

        def answer(models: list[int]) -> Floats:
            X = answers_from(data.X, judge.pool.columns(models))
            return stage_chances(ensembles[len(models)], X)[1]

        with expected_gaps():
            return _stages(judge, order, data, answer, free(rows))

    scored = judge.validation.scored
    held_out = _stages(judge, order, judge.data, judge.chances, free(scored))
    # Votes give whole blocks of questions one probability, and a block may lie on one side of a
    # threshold in the folds and on the other in the end. So the final ensembles must agree.
    samples = [held_out, as_fitted(scored)]
    if len(spare_rows := _spare_rows(judge.validation, random_state)):
        spare = as_fitted(spare_rows)
        samples = [sample.followed_by(spare) for sample in samples]
    return min(_plans(order, goal, held_out, samples), key=lambda plan: plan[:3]), list(
        ensembles.values()
    )


def _spare_rows(validation: CrossValidation, random_state: int | None) -> Ints:
    """Return the rows that are not scored, but show how often a stage agrees with the whole pool.

    Rows that were picked for review are the hard part of the unlabelled ones. They count together
    with those, and not without them.
    """
    data = validation.data
    if data.labelled.all():
        return np.arange(0)
    rows = np.setdiff1d(np.arange(len(data.X)), validation.scored)
    return rows[shuffled_ranks(data.X[rows], random_state)[0] < _MOST_SPARE_QUESTIONS]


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


def _stages(
    judge: Judge,
    order: list[int],
    data: Training,
    answer: Callable[[list[int]], Floats],
    student: Floats | None = None,
) -> Stages:
    calls = stage_calls(len(order))
    probabilities = [answer(order[:count]) for count in calls]
    if student is not None:
        calls, probabilities = np.append(0, calls), [student, *probabilities]
    columns = [judge.pool.columns(order[:count]) for count in calls]
    return tabulate(probabilities, columns, data, calls, judge.pool.column_costs)


def _promise(judge: Judge, order: list[int], goal: Goal) -> tuple[float, ...]:
    """Return the rank that an order is expected to reach, under its better rule."""
    stages = _stages(judge, order, judge.data, judge.chances)
    curves = [curve(stages, learn(stages)) for learn in _RULES.values()]
    return min(goal.best(c["cost"], c["expected_loss"] / _TOLERANCE_SPENT)[0] for c in curves)


def _plans(order: list[int], goal: Goal, held_out: Stages, samples: list[Stages]) -> Iterator[Plan]:
    """Yield each rule at the best threshold that meets the goal in every sample."""
    # A student's losses are surer than the models', so it may be given more of the tolerance.
    leads = _STUDENT_LEADS if held_out.calls[0] == 0 else [0]
    for (name, learn), lead in product(_RULES.items(), leads):
        rules = learn(samples[0])
        rules[:1, 0] -= lead
        thresholds = thresholds_to_try(samples[0], rules)
        points, *others = (curve(stages, rules, thresholds) for stages in (held_out, *samples))
        if goal.budget is None:
            losses = [highest_loss(s, rules, thresholds, len(held_out.weight)) for s in samples]
            losses.append(points["expected_loss"])  # The labels may show a still larger one.
        else:
            losses = [other["expected_loss"] for other in others]
        cost = np.max([other["cost"] for other in others], axis=0)
        rank, point = goal.best(cost, np.max(losses, axis=0))
        yield Plan(rank, order, name, rules, points, float(thresholds[point]))
