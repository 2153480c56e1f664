"""The thresholds that give the guarantees. ``questions`` numbers the rows that count as one."""

import math

import numpy as np
from scipy.stats import binom

from ..._data.arrays import Bools, Floats, Ints

_PILOT_SHARE = 0.1
# Votes give many rows one probability, which must not fall under itself by a rounding error.
_ROUNDING = 1e-12


def questions_for_coverage(coverage: float) -> int:
    """Return the fewest calibration questions with which a set can leave anything out."""
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def set_threshold(at_gold: Floats, questions: Ints, coverage: float) -> float:
    """Return the conformal quantile of the right answers' probabilities, or 0 if there is none.

    A question's rows share one unit of weight (Lee, Barber and Willett, 2023).
    """
    _, question, sizes = np.unique(questions, return_inverse=True, return_counts=True)
    order = np.argsort(-at_gold)
    enough = np.cumsum(1 / sizes[question[order]]) >= coverage * (len(sizes) + 1) - 1e-7
    return max(float(at_gold[order][enough][0]) - _ROUNDING, 0.0) if enough.any() else 0.0


def abstention_threshold(
    top: Floats,
    right: Bools,
    questions: Ints,
    error_rate: float = 0.05,
    confidence: float = 0.9,
    random_state: int | None = 0,
) -> float:
    """Return the lowest ``top`` from which the error rate is shown to hold, or infinity.

    This is Learn-then-Test, on one random row of each question. A tenth of the questions only
    propose the thresholds, so that these follow the data and yet are independent of the rows that
    test them. They are tested from the highest down. A test that passes hands its level on to the
    next, and fresh level comes in at a few places, so that one early failure is not the end
    (Wiens's fallback procedure).
    """
    rows = _one_row_each(questions, random_state)
    pilot, rows = np.split(rows, [round(_PILOT_SHARE * len(rows))])
    thresholds = np.append(np.sort(top[pilot])[::-1] - _ROUNDING, 0).clip(min=0)
    answered, wrong = (
        len(part) - np.sort(top[part]).searchsorted(thresholds)
        for part in (rows, rows[~right[rows]])
    )
    p_values = binom.cdf(wrong, answered, error_rate)
    fresh = _fresh_levels(len(thresholds), len(rows), error_rate, 1 - confidence)
    lowest, level = math.inf, 0.0
    for threshold, p_value, added in zip(thresholds, p_values, fresh, strict=True):
        level += added
        if level and p_value <= level:
            lowest = float(threshold)
        else:
            level = 0.0
    return lowest


def questions_for_error_rate(error_rate: float, confidence: float) -> int:
    """Return the fewest calibration questions that can show an error rate, if all are right."""
    return math.ceil(math.ceil(_flawless_run(error_rate, 1 - confidence)) / (1 - _PILOT_SHARE))


def _one_row_each(questions: Ints, random_state: int | None) -> Ints:
    """Return a random row of each question, in random order."""
    random = np.random.RandomState(random_state)
    order = random.permutation(len(np.unique(questions)))
    rows = random.permutation(len(questions))
    return np.asarray(rows[np.unique(questions[rows], return_index=True)[1]][order])


def _flawless_run(error_rate: float, level: float) -> float:
    return math.log(level) / math.log1p(-error_rate)


def _fresh_levels(n_thresholds: int, n_rows: int, error_rate: float, level: float) -> Floats:
    """Share the level among thresholds that answer all rows, about half, a quarter and so on."""
    n_rows = max(n_rows, 1)
    n_starts = max(math.ceil(math.log2(n_rows / _flawless_run(error_rate, level))), 1)
    fewest = min(1.25 * _flawless_run(error_rate, level / n_starts) / n_rows, 1)
    starts = np.ceil(np.geomspace(1, fewest, n_starts) * n_thresholds).astype(int) - 1
    return np.bincount(starts, minlength=n_thresholds) * level / n_starts
