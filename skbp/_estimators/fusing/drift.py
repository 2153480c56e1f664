"""Telling, without labels, that a model no longer behaves as it did at fit.

Each model is described by whom it agrees with, what it picks and how sure it is. That is regressed
on what the other models did, so that harder or easier questions alone raise no alarm, and a score
test asks whether the new rows differ from the old in what remains.

If the rows themselves change, as when a class becomes rare, the others explain only part of what
that does to a model (regression dilution). So the others are also tested as a whole. Where they
have moved too, a model's picks are no evidence against it, and its test allows for what remains.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from scipy.sparse import csr_array

from ..._data.arrays import Bools, Floats, Ints

_MOST_ROWS = 2000
_MOST_PARTNERS = 20
_MOST_OPTIONS = 10
_MOST_CLASSES = 100
_FIRST_PICK = 3  # A model's features before this one say how sure or silent it is.
_LEAST_VARIANCE = 0.25  # Added to each variance, so that one odd answer proves nothing.

# These were set by simulation, on real sets whose class shares were changed.
_LEVEL_FOR_ROWS = 0.05
# Standard deviations of what changed rows leave unexplained, as multiples of what is explained:
# in the same direction, and in each feature alone.
_DILUTION, _STRAY_DILUTION = 2.0, 0.3
_SLACK = 0.5  # The non-centrality that changed rows may cause, per degree of freedom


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


class _Rows(NamedTuple):
    """The old rows, and then the new."""

    vote: Ints
    own: Floats  # What each model did by itself, as (models, questions, features)
    is_new: Bools
    members: csr_array  # (groups, questions)
    positions: bool

    def of(self, models: Ints | Bools) -> "_Rows":
        return self._replace(vote=self.vote[:, models], own=self.own[models])


def changes(old: Habits, new: Habits, alpha: float, *, positions: bool) -> pd.DataFrame:
    """Return a row for each model. ``positions`` says that a vote's column has a meaning."""
    vote, N = np.vstack([old.vote, new.vote]), old.vote.shape[1]
    is_new = np.arange(len(vote)) >= len(old.vote)
    group = np.concatenate([old.group, new.group + old.group.max() + 1])
    members = csr_array((np.ones(len(group)), (group, np.arange(len(group)))))
    own = _own_features(vote, np.vstack([old.confidence, new.confidence]), positions)
    rows = _Rows(vote, own, is_new, members, positions)
    p_values, trusted = np.ones(N), np.arange(N)
    # A changed model also changes how the others agree with it, so it is set aside for their test.
    while len(trusted):
        statistic, freedom, slack = np.array(list(_tests(rows.of(trusted)))).T
        p_values[trusted] = np.minimum(N * stats.ncx2.sf(statistic, freedom, slack), 1)
        suspects = p_values[trusted] < alpha
        if not suspects.any():
            break
        excess = (statistic - freedom - slack) / np.sqrt(freedom + 2 * slack)
        trusted = np.delete(trusted, np.where(suspects, excess, -np.inf).argmax())
    agreement = _agreement(vote) / (N - 1 or np.nan)
    return pd.DataFrame(
        {
            "changed": p_values < alpha,
            "p_value": p_values,
            "agreement_at_fit": agreement[~is_new].mean(axis=0),
            "agreement": agreement[is_new].mean(axis=0),
            "rows_changed": len(trusted) > 1 and _has_moved(rows.of(trusted)),
        }
    )


def _tests(rows: _Rows) -> Iterator[tuple[float, int, float]]:
    """Yield each model's chi-squared statistic, its degrees of freedom and its non-centrality."""
    models, pool_moved = np.arange(len(rows.own)), _has_moved(rows)
    for model, (did, given) in enumerate(_regressions(rows.vote, rows.own)):
        # One changed model moves the pool but not the others. Two mixed columns do the opposite.
        new_rows = pool_moved and len(models) > 1 and _has_moved(rows.of(models != model))
        if new_rows:
            given = np.column_stack([given, rows.own[model, :, _FIRST_PICK:]])
        statistic, freedom = _score_test(did, given, rows, diluted=new_rows)
        yield statistic, freedom, _SLACK * freedom if new_rows else 0.0


def _has_moved(rows: _Rows) -> bool:
    """Test what the models did together, in terms that do not depend on which is which."""
    vote, (n, N) = rows.vote, rows.vote.shape
    unity = _agreement(vote).mean(axis=1) / max(N - 1, 1)
    shares = (vote[:, :, None] == _commonest(vote, _MOST_CLASSES if rows.positions else 0)).mean(1)
    did = np.column_stack([rows.own[:, :, :_FIRST_PICK].mean(axis=0), unity, unity**2, shares])
    return bool(stats.chi2.sf(*_score_test(did, np.ones((n, 1)), rows)) < _LEVEL_FOR_ROWS)


def _commonest(vote: Ints, count: int) -> Ints:
    return np.bincount(vote[vote >= 0]).argsort()[::-1][:count]


def _own_features(vote: Ints, confidence: Floats, positions: bool) -> Floats:
    """Return what each model did by itself, from 0 to 1, as (models, questions, features)."""
    rank = stats.rankdata(confidence, axis=0) / len(vote)
    picks = vote[:, :, None] == np.append(-1, _commonest(vote, _MOST_OPTIONS if positions else 0))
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
    did: Floats, given: Floats, rows: _Rows, *, diluted: bool = False
) -> tuple[float, int]:
    """Return a chi-squared statistic and its degrees of freedom; a group of rows counts once."""
    both = np.column_stack([rows.is_new, did])
    both = both - given @ np.linalg.lstsq(given.T @ given, given.T @ both, rcond=1e-10)[0]
    newness, residual = both[:, 0], both[:, 1:]
    scores = rows.members @ (newness[:, None] * residual)
    covariance = scores.T @ scores
    # Something rare that the new rows happen to lack would otherwise seem to have no variance.
    usual = newness @ newness * (residual**2).mean(axis=0)
    floor = np.maximum(usual - covariance.diagonal(), 0) + _LEAST_VARIANCE
    variance = covariance + np.diag(floor)
    if diluted:
        explained = (rows.is_new - rows.is_new.mean() - newness) @ did
        variance += np.outer(explained, explained) * _DILUTION**2
        variance += np.diag(explained**2) * _STRAY_DILUTION**2
    total, freedom = scores.sum(axis=0), np.linalg.matrix_rank(covariance, 1e-6, hermitian=True)
    return float(total @ np.linalg.solve(variance, total)), max(int(freedom), 1)
