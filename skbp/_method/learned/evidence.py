"""The terms of the learned correction: what each model's belief says about each option."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from ..paper.diagnosis import Diagnosis

# The columns are the two pooled terms, each per-model term for every model, and the positions.
POOLED_TERMS = ("propagated", "mixture")
MODEL_TERMS = ("log_belief", "support")

LOG_BELIEF_FLOOR = -20.0  # Differences between tinier beliefs are noise, and would set the scale.
_POOLED_FLOOR = 1e-6


class Profile(NamedTuple):
    """What puts the models on a common footing."""

    offset: Floats  # Position bias in log-belief: (domains + 1, models, options)
    spread: Floats  # The standard deviation of each model's centred log-belief
    sharpness: Floats  # The factor that calibrates a standardised log-belief
    share: Floats  # Each model's weight in the mixture, summing to 1
    covariance: Floats  # Of the standardised log-beliefs: (models, models)
    influence: Floats  # How far a score moves with each standardised log-belief, all terms together


def model_columns(term: str, n_models: int) -> slice:
    start = len(POOLED_TERMS) + MODEL_TERMS.index(term) * n_models
    return slice(start, start + n_models)


def position_columns(n_models: int) -> slice:
    return slice(len(POOLED_TERMS) + len(MODEL_TERMS) * n_models, None)


def standardised(seen: Diagnosis, offset: Floats, spread: Floats) -> Floats:
    """Return log-beliefs less position bias, centred and scaled; 0 where there is none."""
    beliefs = seen.beliefs
    return _standardise(
        beliefs.log_p, beliefs.answered, beliefs.present, seen.domain, offset, spread
    )


def evidence(seen: Diagnosis, fused: Floats, profile: Profile) -> Floats:
    """Return every term for every option, of shape (questions, options, columns)."""
    z = standardised(seen, profile.offset, profile.spread)
    answered, present = seen.beliefs.answered, seen.beliefs.present
    if answered.all():
        return _terms(z, fused, present, profile.sharpness, profile.share)
    rows = np.flatnonzero(~answered.all(axis=1))
    z[rows], caution = _stand_ins(z[rows], answered[rows], profile)
    terms = _terms(z, fused, present, profile.sharpness, profile.share)
    terms[rows] *= caution[:, None, None]
    return terms


def _stand_ins(z: Floats, answered: Bools, profile: Profile) -> tuple[Floats, Floats]:
    """Fill in silent models with their Gaussian conditional mean, given the others.

    Also return the factor by which scores shrink for what remains unknown: the probit
    approximation to a logistic averaged over that uncertainty.
    """
    covariance = profile.covariance
    both = answered[:, :, None] & answered[:, None, :]
    known = np.where(both, covariance, np.eye(len(covariance)))
    regression = np.linalg.solve(known, covariance * answered[:, :, None]).transpose(0, 2, 1)
    weight = profile.influence
    towards = covariance @ weight
    unexplained = np.maximum(weight @ towards - (weight @ regression) @ towards, 0)
    caution = answered.any(axis=1) / np.sqrt(1 + np.pi / 8 * unexplained)
    return np.where(answered[:, :, None], z, regression @ z), caution


@compiled
def _standardise(
    log_p: Floats, answered: Bools, present: Bools, domain: Ints, offset: Floats, spread: Floats
) -> Floats:
    n, N, K = log_p.shape
    z = np.zeros((n, N, K))
    for q in range(n):
        for i in range(N):
            if not answered[q, i]:
                continue
            total, count = 0.0, 0
            for k in range(K):
                if present[q, k]:
                    z[q, i, k] = max(log_p[q, i, k], LOG_BELIEF_FLOOR) - offset[domain[q], i, k]
                    total, count = total + z[q, i, k], count + 1
            for k in range(K):
                z[q, i, k] = present[q, k] * (z[q, i, k] - total / count) / spread[i]
    return z


@compiled
def _terms(z: Floats, fused: Floats, present: Bools, sharpness: Floats, share: Floats) -> Floats:
    n, N, K = z.shape
    terms = np.zeros((n, K, 2 + 2 * N + K))
    belief, mixture = np.empty((N, K)), np.empty(K)
    for q in range(n):
        mixture[:] = 0.0
        for i in range(N):
            top, total = -np.inf, 0.0
            for k in range(K):
                top = max(top, sharpness[i] * z[q, i, k]) if present[q, k] else top
            for k in range(K):
                belief[i, k] = np.exp(sharpness[i] * z[q, i, k] - top) if present[q, k] else 0.0
                total += belief[i, k]
            for k in range(K):
                belief[i, k] /= total
                mixture[k] += share[i] * belief[i, k]
        for k in range(K):
            terms[q, k, 0] = np.log(fused[q, k] + _POOLED_FLOOR)
            terms[q, k, 1] = np.log(mixture[k] + _POOLED_FLOOR)
            for i in range(N):
                terms[q, k, 2 + i] = z[q, i, k]
                terms[q, k, 2 + N + i] = belief[i, k] * mixture[k]
            terms[q, k, 2 + 2 * N + k] = 1.0
    return terms
