"""How often each voter is right, from its agreement with the others and from the labels."""

import numpy as np

from ..._data.arrays import Floats
from .sample import Sample

_TYPICAL_RESIDUAL = 0.05  # How far accuracy tends to be from what agreement suggests
_COIN_VARIANCE = 0.25  # Added to a sum of squares, so that equal residuals are not taken as exact
_ACCURACY_RANGE = 0.02, 0.995  # Keeps the odds finite


def accuracy(sample: Sample) -> Floats:
    """Return agreement with the consensus on all rows, corrected as far as the labels show.

    Each model's correction is shrunk towards the pool's, so that a few labels do not tell evenly
    matched models apart, and many labels overrule a consensus that is wrong.
    """
    (rows,) = (sample.labelled & sample.at_random).nonzero()
    guess, counted = sample.consensus, sample.counted[rows]
    if not counted.any():
        return guess.accuracy
    residual = np.einsum("qik,qk->qi", sample.ballots[rows], sample.shares[rows]) - guess.hits[rows]
    common = (counted * residual).sum() / counted.sum()
    residual -= ((counted * residual).sum(axis=1) / counted.sum(axis=1))[:, None]
    count = np.maximum(counted.sum(axis=0), 1e-9)
    own = (counted * residual).sum(axis=0) / count
    noise = ((counted * (residual - own) ** 2).sum(axis=0) + _COIN_VARIANCE) / count**2
    return np.asarray(guess.accuracy + common + _shrunk(own, noise)).clip(*_ACCURACY_RANGE)


def _shrunk(means: Floats, noise: Floats) -> Floats:
    """Return empirical Bayes estimates of means that scatter around 0 (Efron and Morris, 1975).

    Their true variance is found by moments, with two typical models added to steady a small pool.
    """
    excess = max((means**2 - np.minimum(noise, 1)).sum(), 0)
    variance = (excess + 2 * _TYPICAL_RESIDUAL**2) / (len(means) + 1)
    return np.asarray(means * variance / (variance + noise))


def likely_gold(sample: Sample, unlabelled_weight: float) -> tuple[Floats, Floats]:
    """Return each row's gold, or else the consensus, as probabilities; and the row's weight."""
    truth = np.where(sample.labelled[:, None], sample.shares, sample.consensus.chance)
    return truth, sample.weight * np.where(sample.labelled, 1.0, unlabelled_weight)
