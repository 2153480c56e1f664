"""Telling, without labels, that a model no longer behaves as it did at fit.

Each model is described by whom it agrees with, what it picks and how sure it is. That is regressed
on what the other models did, so that harder or easier questions alone raise no alarm, and a score
test asks whether the new rows differ from the old in what remains.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.sparse import csr_array

from ..._data.arrays import AnyArray, Floats, Ints

_MOST_ROWS = 2000
_MOST_PARTNERS = 20
_MOST_OPTIONS = 10
_LEAST_VARIANCE = 0.25  # Added to each variance, so that one odd answer proves nothing.


class Habits(NamedTuple):
    """How the models answered some questions. It holds no text and no label."""

    vote: Ints  # (questions, models), negative where silent
    confidence: Floats
    group: Ints  # Repeats of a question share a number.


def watched_rows(n: int) -> Ints:
    """Return the rows that stand for ``n``. They are random, since files often have a period."""
    if n <= _MOST_ROWS:
        return np.arange(n)
    return np.sort(np.random.RandomState(0).choice(n, _MOST_ROWS, replace=False))


def changes(old: Habits, new: Habits, alpha: float, *, positions: bool) -> pd.DataFrame:
    """Return a row for each model. ``positions`` says that a vote's column has a meaning."""
    vote, N = np.vstack([old.vote, new.vote]), old.vote.shape[1]
    is_new = np.arange(len(vote)) >= len(old.vote)
    group = np.concatenate([old.group, new.group + old.group.max() + 1])
    members = csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    own = _own_features(vote, np.vstack([old.confidence, new.confidence]), positions)
    p_values, trusted = np.ones(N), np.arange(N)
    # A changed model also changes how the others agree with it, so it is set aside for their test.
    while len(trusted):
        tests = _regressions(vote[:, trusted], own[trusted])
        statistic, freedom = np.array([_score_test(*test, is_new, members) for test in tests]).T
        p_values[trusted] = np.minimum(N * stats.chi2.sf(statistic, freedom), 1)
        suspects = p_values[trusted] < alpha
        if not suspects.any():
            break
        excess = np.where(suspects, (statistic - freedom) / np.sqrt(freedom), -np.inf)
        trusted = np.delete(trusted, excess.argmax())
    agreement = _agreement(vote) / (N - 1 or np.nan)
    return pd.DataFrame(
        {
            "changed": p_values < alpha,
            "p_value": p_values,
            "agreement_at_fit": agreement[~is_new].mean(axis=0),
            "agreement": agreement[is_new].mean(axis=0),
        }
    )


def _own_features(vote: Ints, confidence: Floats, positions: bool) -> Floats:
    """Return what each model did by itself, from 0 to 1, as (models, questions, features)."""
    rank = stats.rankdata(confidence, axis=0) / len(vote)
    common = np.bincount(vote[vote >= 0]).argsort()[::-1][: _MOST_OPTIONS * positions]
    picks = vote[:, :, None] == np.array([-1, *common])
    return np.ascontiguousarray(np.dstack([rank, (2 * rank - 1) ** 2, picks]).swapaxes(0, 1))


def _agreement(vote: Ints) -> Floats:
    """Count, for each answer, the other models that gave it."""
    width = vote.max() + 2
    cells = vote + 1 + width * np.arange(len(vote))[:, None]
    return np.asarray((np.bincount(cells.ravel())[cells] - 1.0) * (vote >= 0))


def _regressions(vote: Ints, own: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Yield for each model what it did, and what the others did without it."""
    (n, N), agreement, everyone = vote.shape, _agreement(vote), own.sum(axis=0)
    if N == 1:
        yield own[0], np.ones((n, 1))
        return
    for i in range(N):
        same = np.delete((vote == vote[:, [i]]) & (vote >= 0), i, axis=1)
        backing = (np.delete(agreement, i, axis=1) - same) / max(N - 2, 1)
        partners = same.sum(axis=0).argsort(kind="stable")[-_MOST_PARTNERS:]
        unity, others = backing.mean(axis=1), (everyone - own[i]) / (N - 1)
        yield (
            np.column_stack([own[i], same[:, partners], same.mean(axis=1)]),
            np.column_stack([np.ones(n), others, unity, unity**2, backing[:, partners]]),
        )


def _score_test(
    did: Floats, given: Floats, is_new: AnyArray, members: csr_array
) -> tuple[float, int]:
    """Return a chi-squared statistic and its degrees of freedom; a group of rows counts once."""
    both = np.column_stack([is_new, did])
    both = both - given @ np.linalg.lstsq(given.T @ given, given.T @ both, rcond=1e-10)[0]
    newness, residual = both[:, 0], both[:, 1:]
    scores = members @ (newness[:, None] * residual)
    covariance = scores.T @ scores
    # Something rare that the new rows happen to lack would otherwise seem to have no variance.
    usual = newness @ newness * (residual**2).mean(axis=0)
    floor = np.maximum(usual - covariance.diagonal(), 0) + _LEAST_VARIANCE
    inverse = np.linalg.inv(covariance + np.diag(floor))
    total, freedom = scores.sum(axis=0), np.linalg.matrix_rank(covariance, 1e-6, hermitian=True)
    return float(total @ inverse @ total), max(int(freedom), 1)
