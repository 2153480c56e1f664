"""Relational fusion (Eq. 9-10), the anchor, and Proposition 1."""

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from .beliefs import power_shares
from .diagnosis import Diagnosis
from .tables import Tables

_LEAST_SCORE = 1e-300  # Without smoothing every Phi can be 0; the models then weigh the same.


def fusion_weights(questions: Diagnosis, tables: Tables, gamma: float) -> Floats:
    """Eq. 10: each model's share of the answer."""
    phi = _joint_calibration(
        questions.signature.vote, questions.confidence_bin, questions.domain, questions.regime,
        tables.domain_regime, tables.domain_relational, tables.calibration, tables.domain,
    )  # fmt: skip
    return power_shares(phi, gamma)


def anchors(questions: Diagnosis, tables: Tables) -> Ints:
    """Return the answering model with the largest ``acc(i, d) + acc_i``, or -1 if there is none."""
    answered = questions.beliefs.answered
    strength = np.where(answered, tables.domain[questions.domain] + tables.accuracy, -1.0)
    return np.where(answered.any(axis=1), strength.argmax(axis=1), -1)


def corruption_threshold(anchor_accuracy: float) -> float:
    """Return the accuracy below which two partners make a majority vote worse than its anchor.

    This is Proposition 1 (Eq. 2). It assumes that the three models err independently, and that
    the vote is right only when at least two of them are.

    Parameters
    ----------
    anchor_accuracy : float
        The strongest model's accuracy, above 0.5 and at most 1.

    Examples
    --------
    >>> from skbp import corruption_threshold
    >>> round(corruption_threshold(0.8), 3)
    0.667
    """
    p = anchor_accuracy
    if not 0.5 < p <= 1:
        raise ValueError(f"anchor_accuracy is {p!r}; give a fraction above 0.5 and at most 1.")
    return float((p - np.sqrt(p * (1 - p))) / (2 * p - 1))


@compiled
def fuse(refined: Floats, weights: Floats, present: Bools) -> Floats:
    """Eq. 9: the weighted mean of the refined beliefs; uniform where no model answered."""
    n, N, K = refined.shape
    fused = np.zeros((n, K))
    for q in range(n):
        total = 0.0
        for i in range(N):
            total += weights[q, i]
            for k in range(K):
                fused[q, k] += weights[q, i] * refined[q, i, k]
        for k in range(K if total == 0 else 0):
            fused[q, k] = present[q, k] / present[q].sum()
    return fused


@compiled
def _joint_calibration(
    vote: Ints,
    confidence_bin: Ints,
    domain: Ints,
    regime: Ints,
    domain_regime: Floats,
    domain_relational: Floats,
    calibration: Floats,
    by_domain: Floats,
) -> Floats:
    """Phi of Eq. 10, times the number of other models, which cancels in Eq. 9."""
    n, N = vote.shape
    phi = np.zeros((n, N))
    for q in range(n):
        d = domain[q]
        for i in range(N):
            if vote[q, i] < 0:
                continue
            relational = 0.0
            for j in range(N):
                cell = domain_relational[d, i, j, np.uint8(vote[q, i] == vote[q, j])]
                relational += cell * ((j != i) & (vote[q, j] >= 0))
            expertise = domain_regime[d, regime[q], i] * by_domain[d, i]
            score = expertise * relational * calibration[confidence_bin[q, i], i]
            phi[q, i] = max(score, _LEAST_SCORE)
    return phi
