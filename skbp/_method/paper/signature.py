"""The epistemic signature (Eq. 3), taken from the unsoftened beliefs."""

from math import log
from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from .beliefs import Beliefs
from .settings import Settings

SHAPES = ("PEAKED", "BIMODAL", "SPREAD")
PEAKED, BIMODAL, SPREAD = range(3)


class Signature(NamedTuple):
    """Arrays of shape (questions, models). A silent model has vote and shape -1, and zeros."""

    vote: Ints
    confidence: Floats
    runner_up: Floats  # The second-largest belief
    margin: Floats
    entropy: Floats
    relative_entropy: Floats  # Over the log of the number of options that the question has.
    shape: Ints


def signature(beliefs: Beliefs, settings: Settings) -> Signature:
    """Return the per-model parts of Eq. 3."""
    thresholds = (
        settings.theta_confidence,
        settings.theta_margin,
        settings.theta_entropy,
        settings.theta_bimodal,
    )
    return Signature(*_signature(*beliefs, *thresholds))


def divergences(beliefs: Beliefs) -> Floats:
    """Return ``D_ij`` of Eq. 3, the symmetric KL divergence; NaN where either model is silent."""
    log_p = np.where(np.isfinite(beliefs.log_p), beliefs.log_p, 0.0)
    cross = beliefs.p @ log_p.transpose(0, 2, 1)
    one_way = np.einsum("qii->qi", cross)[:, :, None] - cross
    both = beliefs.answered[:, :, None] & beliefs.answered[:, None, :]
    return np.where(both, np.maximum(one_way + one_way.transpose(0, 2, 1), 0) / 2, np.nan)


def vote_counts(vote: Ints, n_options: int) -> Ints:
    """Return each option's number of votes."""
    return np.asarray((vote[:, :, None] == np.arange(n_options)).sum(axis=1))


@compiled
def _signature(
    p: Floats,
    log_p: Floats,
    answered: Bools,
    present: Bools,
    theta_confidence: float,
    theta_margin: float,
    theta_entropy: float,
    theta_bimodal: float,
) -> tuple[Ints, Floats, Floats, Floats, Floats, Floats, Ints]:
    n, N, K = p.shape
    vote, shape = np.full((n, N), -1), np.full((n, N), -1)
    confidence, runner_up = np.zeros((n, N)), np.zeros((n, N))
    entropy, relative_entropy = np.zeros((n, N)), np.zeros((n, N))
    for q in range(n):
        n_options = 0
        for k in range(K):
            n_options += present[q, k]
        largest_entropy = log(max(n_options, 2))
        for i in range(N):
            if not answered[q, i]:
                continue
            first, second, best, h = 0.0, 0.0, 0, 0.0
            for k in range(K):
                best = k if p[q, i, k] > first else best
                second = max(second, min(first, p[q, i, k]))
                first = max(first, p[q, i, k])
                if present[q, k]:
                    h -= p[q, i, k] * log_p[q, i, k]
            relative = min(h / largest_entropy, 1.0)
            vote[q, i], confidence[q, i], runner_up[q, i] = best, first, second
            entropy[q, i], relative_entropy[q, i] = h, relative
            peaked = (first > theta_confidence) & (first - second > theta_margin)
            bimodal = (second > theta_bimodal) & (relative <= theta_entropy)
            shape[q, i] = PEAKED if peaked else BIMODAL if bimodal else SPREAD
    return vote, confidence, runner_up, confidence - runner_up, entropy, relative_entropy, shape
