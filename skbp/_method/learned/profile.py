"""What puts the models on a common footing, and how their beliefs are brought onto it."""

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
                    beliefs[q, i, k] = np.exp(sharpness[i] * z[q, i, k] - top)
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
    gaps = (~answered).sum(axis=1)
    caution = (gaps < answered.shape[1]) * 1.0
    for count in np.unique(gaps[(gaps > 0) & (caution > 0)]):
        (rows,) = (gaps == count).nonzero()
        silent = (~answered[rows]).nonzero()[1].reshape(len(rows), count)
        unknown = np.linalg.inv(precision[silent[:, :, None], silent[:, None, :]])
        z[rows[:, None], silent] = -unknown @ (precision[silent] @ z[rows])
        weight = profile.influence[silent]
        unexplained = np.einsum("qi,qij,qj->q", weight, unknown, weight)
        caution[rows] = 1 / np.sqrt(1 + np.pi / 8 * np.maximum(unexplained, 0))
    return np.asarray(caution)
