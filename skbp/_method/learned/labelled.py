"""Measuring the models against gold answers: position bias, scale, calibration and merit."""

import numpy as np

from ..._data.arrays import Floats, Ints
from ..paper.diagnosis import Diagnosis
from .evidence import Profile
from .sample import Sample, positive

_MERIT_SHARPNESS = 15.0  # A log loss that is worse by 0.05 halves a model's share.


def labelled_profile(
    seen: Diagnosis, gold: Ints, weight: Floats, n_domains: int
) -> tuple[Profile, Floats]:
    """Return the profile, and each model's gain in log loss over guessing."""
    sample = Sample(seen, weight, n_domains)
    present = seen.beliefs.present
    is_gold = np.arange(present.shape[1]) == gold[:, None]
    # Position bias is what the gold answers do not explain, or a common answer would pass for it.
    truth = np.broadcast_to(sample.above_chance(is_gold)[:, None, :], sample.centred.shape)
    slope = sample.cell_mean(sample.centred * truth) / positive(sample.cell_mean(truth**2))
    offset = sample.offset(sample.centred - slope[:, None] * truth)
    z, spread, covariance = sample.scaled(offset)
    at_gold = z[np.arange(len(z)), :, gold]
    sharpness = _calibrate(sample, z, at_gold)
    right = sample.beliefs(z, sharpness)[np.arange(len(z)), :, gold]
    gain = sample.row_mean(np.log(np.maximum(right, 1e-12) * present.sum(axis=1)[:, None]))
    share = np.exp(_MERIT_SHARPNESS * (gain - gain.max()))
    share /= share.sum()
    return Profile(offset, spread, sharpness, share, covariance, sharpness * share), gain


def _calibrate(sample: Sample, z: Floats, at_gold: Floats) -> Floats:
    """Fit each model's inverse temperature by Newton steps, under a weak pull towards 1."""
    sharpness, pull = np.full(z.shape[1], 0.5), 0.25
    for _ in range(12):
        p = sample.beliefs(z, sharpness)
        mean = np.einsum("qik,qik->qi", p, z)
        variance = np.einsum("qik,qik,qik->qi", p, z, z) - mean**2
        slope = (sample.rows * (mean - at_gold)).sum(axis=0) + pull * (sharpness - 1)
        step = (slope / ((sample.rows * variance).sum(axis=0) + pull)).clip(-0.5, 0.5)
        sharpness = sharpness - step
        if np.abs(step).max() < 1e-4:
            break
    return sharpness
