"""What puts the models on a common footing, and how their beliefs are brought onto it."""

from math import exp
from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from ..paper.beliefs import LOG_BELIEF_FLOOR, Beliefs

_UNSEEN_SAMPLES = 0.5  # How many samples an answer that a model never gave is credited with


class Profile(NamedTuple):
    """Arrays with an entry per model, unless stated."""

    offset: Floats  # Position bias in log-belief: (domains + 1 or 1, models, options)
    floor: Floats  # The lowest log-belief that counts, so that a zero is never a veto
    spread: Floats  # The standard deviation of the centred log-belief
    sharpness: Floats  # The factor that calibrates a standardised log-belief
    share: Floats  # The weight in the mixture, summing to 1
    prior_share: Floats  # The model's share of the priors' variance, summing to 1
    covariance: Floats  # Of the standardised log-beliefs: (models, models)
    influence: Floats  # How far a score moves with a standardised log-belief, all terms together


def log_scores(beliefs: Beliefs, n_samples: Ints | None, free_form: bool) -> Floats:
    """Return log-beliefs up to a constant, with written answers counted and smoothed."""
    log_p = beliefs.log_p
    if free_form:  # A model that only scores the candidates says nothing about "none of them".
        log_p, candidates = np.maximum(log_p, LOG_BELIEF_FLOOR), beliefs.present[:, None, :-1]
        total = (log_p[:, :, :-1] * candidates).sum(axis=2)
        log_p[:, :, -1] = total / np.maximum(candidates.sum(axis=2), 1)
    if n_samples is None:
        return log_p
    counts = n_samples[:, :, None]
    smoothed = np.log((beliefs.p * counts + _UNSEEN_SAMPLES) / (counts + _UNSEEN_SAMPLES))
    return np.where(counts > 0, smoothed, log_p)


@compiled
def standardised(
    log_p: Floats,
    answered: Bools,
    present: Bools,
    domain: Ints,
    offset: Floats,
    floor: Floats,
    spread: Floats,
) -> Floats:
    """Return log-beliefs less position bias, centred and scaled; 0 where there is none."""
    n, N, K = log_p.shape
    z = np.zeros((n, N, K))
    for q in range(n):
        d = min(domain[q], len(offset) - 1)
        for i in range(N):
            if not answered[q, i]:
                continue
            total, count = 0.0, 0
            for k in range(K):
                if present[q, k]:
                    bias = offset[d, i, k] if k < offset.shape[2] else 0.0  # A new one has none.
                    z[q, i, k] = max(log_p[q, i, k], floor[i]) - bias
                    total, count = total + z[q, i, k], count + 1
            for k in range(K):
                z[q, i, k] = present[q, k] * (z[q, i, k] - total / count) / spread[i]
    return z


@compiled
def calibrated(
    z: Floats, present: Bools, sharpness: Floats, share: Floats
) -> tuple[Floats, Floats]:
    """Return each model's calibrated belief, and their mixture."""
    n, N, K = z.shape
    beliefs, mixture = np.zeros((n, N, K)), np.zeros((n, K))
    for q in range(n):
        for i in range(N):
            top, total = -np.inf, 0.0
            for k in range(K):
                top = max(top, sharpness[i] * z[q, i, k]) if present[q, k] else top
            for k in range(K):
                if present[q, k]:
                    beliefs[q, i, k] = exp(sharpness[i] * z[q, i, k] - top)
                    total += beliefs[q, i, k]
            for k in range(K):
                beliefs[q, i, k] *= 1 / total
                mixture[q, k] += share[i] * beliefs[q, i, k]
    return beliefs, mixture


def fill_in(z: Floats, answered: Bools, profile: Profile, precision: Floats) -> Floats:
    """Give silent models their Gaussian conditional mean, given the others, in place.

    Return the factor by which each question's scores shrink for what remains unknown: the probit
    approximation to a logistic averaged over that uncertainty.
    """
    N, gaps = answered.shape[1], (~answered).sum(axis=1)
    caution = (gaps < N) * 1.0
    for count in np.unique(gaps[(gaps > 0) & (gaps < N)]):
        (rows,) = (gaps == count).nonzero()
        # Two forms of one result: each inverts a matrix the size of the smaller party.
        if 2 * count <= N:
            unexplained = _fill_few(z, rows, ~answered[rows], precision, profile.influence)
        else:
            unexplained = _fill_most(z, rows, answered[rows], profile.covariance, profile.influence)
        caution[rows] = 1 / np.sqrt(1 + np.pi / 8 * np.maximum(unexplained, 0))
    return np.asarray(caution)


def _fill_few(z: Floats, rows: Ints, gaps: Bools, precision: Floats, influence: Floats) -> Floats:
    """Fill in rows with equally many gaps, and return the variance that their scores keep."""
    silent = gaps.nonzero()[1].reshape(len(rows), -1)
    unknown = np.linalg.inv(precision[silent[:, :, None], silent[:, None, :]])
    z[rows[:, None], silent] = -unknown @ (precision[silent] @ z[rows])
    return np.asarray(np.einsum("qi,qij,qj->q", influence[silent], unknown, influence[silent]))


def _fill_most(
    z: Floats, rows: Ints, answered: Bools, covariance: Floats, influence: Floats
) -> Floats:
    """Do the same by a regression on the few models that answered."""
    known = answered.nonzero()[1].reshape(len(rows), -1)
    inverse = np.linalg.inv(covariance[known[:, :, None], known[:, None, :]])
    given = z[rows[:, None], known]
    z[rows] = covariance[known].swapaxes(1, 2) @ (inverse @ given)
    z[rows[:, None], known] = given
    with_score = covariance @ influence
    explained = np.einsum("qi,qij,qj->q", with_score[known], inverse, with_score[known])
    return np.asarray(influence @ with_score - explained)
