"""Measuring the models: position bias, scale, calibration and merit, with or without labels."""

import numpy as np

from .._data.arrays import Bools, Floats, Ints
from .beliefs import tempered
from .diagnosis import Diagnosis
from .evidence import Profile, standardised

_OFFSET_PRIOR_ROWS = 5.0  # A position that few questions have gets little correction.
_LEAST_SPREAD = 1e-6
_LEAST_EIGENVALUE = 1e-3  # Copies of a model make the covariance singular.
_MERIT_SHARPNESS = 15.0  # A log loss that is worse by 0.05 halves a model's share.
# Without labels, a model may be this many times as decisive as the pool's most typical one.
_PLAUSIBLE_SPREAD = 2.5
_CONFIDENCE_POWER = 2.3  # Times the root of the pool's size: weak models add up in a large pool.


class _Sample:
    """Weighted statistics of the log-beliefs, over the cells where a model scored an option."""

    def __init__(self, seen: Diagnosis, weight: Floats, n_domains: int) -> None:
        self.seen, self.weight = seen, weight
        answered, present = seen.beliefs.answered, seen.beliefs.present
        self.rows = weight[:, None] * answered
        self.cells = self.rows[:, :, None] * present[:, None, :]
        self.no_offset = np.zeros((n_domains + 1, *self.cells.shape[1:]))
        self.centred = self.less(self.no_offset)

    def less(self, offset: Floats) -> Floats:
        return standardised(self.seen, offset, np.ones(offset.shape[1]))

    def row_mean(self, values: Floats) -> Floats:
        return np.asarray((self.rows * values).sum(axis=0) / _positive(self.rows.sum(axis=0)))

    def cell_mean(self, values: Floats) -> Floats:
        total = _positive(self.cells.sum(axis=(0, 2)))
        return np.asarray(np.einsum("qik,qik->i", self.cells, values) / total)

    def offset(self, values: Floats) -> Floats:
        total = np.einsum("qik,qik->ik", self.cells, values)
        return np.asarray(self.no_offset + total / (self.cells.sum(axis=0) + _OFFSET_PRIOR_ROWS))

    def scaled(self, offset: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the standardised log-beliefs, their former spread and their covariance."""
        z = self.less(offset)
        spread = np.sqrt(self.cell_mean(z**2))
        spread = np.where(spread > _LEAST_SPREAD, spread, 1.0)
        z /= spread[:, None]
        products = np.tensordot(self.cells * z, z, axes=([0, 2], [0, 2]))
        counts = self.cells.sum(axis=2).T @ self.seen.beliefs.answered
        # Each pair is averaged over its own rows, which need not give a valid covariance.
        values, vectors = np.linalg.eigh(products / _positive(counts))
        return z, spread, (vectors * np.maximum(values, _LEAST_EIGENVALUE)) @ vectors.T

    def beliefs(self, z: Floats, sharpness: Floats) -> Floats:
        present = self.seen.beliefs.present[:, None, :]
        return tempered(np.where(present, z * sharpness[:, None], -np.inf), 1.0)


def labelled_profile(
    seen: Diagnosis, gold: Ints, weight: Floats, n_domains: int
) -> tuple[Profile, Floats]:
    """Return the profile, and each model's gain in log loss over guessing."""
    sample = _Sample(seen, weight, n_domains)
    present = seen.beliefs.present
    is_gold = np.arange(present.shape[1]) == gold[:, None]
    # Position bias is what the gold answers do not explain, or a common answer would pass for it.
    truth = np.broadcast_to(_centre(is_gold, present)[:, None, :], sample.centred.shape)
    slope = sample.cell_mean(sample.centred * truth) / _positive(sample.cell_mean(truth**2))
    offset = sample.offset(sample.centred - slope[:, None] * truth)
    z, spread, covariance = sample.scaled(offset)
    at_gold = z[np.arange(len(z)), :, gold]
    sharpness = _calibrate(sample, z, at_gold)
    right = sample.beliefs(z, sharpness)[np.arange(len(z)), :, gold]
    gain = sample.row_mean(np.log(np.maximum(right, 1e-12) * present.sum(axis=1)[:, None]))
    share = np.exp(_MERIT_SHARPNESS * (gain - gain.max()))
    share /= share.sum()
    return Profile(offset, spread, sharpness, share, covariance, sharpness * share), gain


def _calibrate(sample: _Sample, z: Floats, at_gold: Floats) -> Floats:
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


def unlabelled_profile(seen: Diagnosis, weight: Floats, n_domains: int) -> Profile:
    """Trust a model for its confidence, as far as its agreement with the others bears that out."""
    sample = _Sample(seen, weight, n_domains)
    offset = sample.offset(sample.centred)
    offset = offset + _domain_offsets(sample, sample.less(offset))
    z, spread, covariance = sample.scaled(offset)
    loading = _loadings(covariance)
    # With fewer than three models the loadings are equal; the calmer model is then the yardstick.
    typical = np.flatnonzero(loading >= loading.max() * (1 - 1e-6))
    limit = _PLAUSIBLE_SPREAD * spread[typical].min() * loading / loading.max()
    sharpness = np.minimum(spread, limit**2 / spread)
    chance = 1 / seen.beliefs.present.sum(axis=1, keepdims=True)
    confidence = np.maximum(
        sample.row_mean(sample.beliefs(z, sharpness).max(axis=2) - chance), 1e-9
    )
    power = _CONFIDENCE_POWER * np.sqrt(len(spread))
    share = (confidence / confidence.max()) ** power * loading**2
    share /= share.sum()
    return Profile(offset, spread, sharpness, share, covariance, sharpness * share)


def _domain_offsets(sample: _Sample, residual: Floats) -> Floats:
    """Return each domain's own position bias, James-Stein shrunk towards none."""
    totals, counts = np.zeros((2, *sample.no_offset.shape))
    np.add.at(totals, sample.seen.domain, sample.cells * residual)
    np.add.at(counts, sample.seen.domain, sample.cells)
    totals[-1] = 0.0  # Null and unseen domains keep the shared offset.
    mean = totals / _positive(counts)
    noise = sample.cell_mean(residual**2)[:, None] / _positive(counts)
    positions = _positive((counts > 0).sum(axis=2, keepdims=True))
    size = (counts * mean**2).sum(axis=2, keepdims=True) / positions / _positive(counts)
    # In a small domain a large mean is more likely a few confident answers than a bias.
    believed = counts / (counts + _OFFSET_PRIOR_ROWS)
    return np.asarray(mean * believed * np.maximum(1 - noise / _positive(size), 0))


def _loadings(correlation: Floats) -> Floats:
    """Return how strongly each model follows the one factor that best explains the pool."""
    others = correlation - np.diag(np.diag(correlation))
    loading = np.ones(len(others))
    for _ in range(50):
        fitted = others @ loading / _positive((loading**2).sum() - loading**2)
        loading = (loading + fitted.clip(1e-3, 1)) / 2
    return loading


def _centre(values: Bools, present: Bools) -> Floats:
    return np.asarray(present * (values - 1 / present.sum(axis=1, keepdims=True)))


def _positive(denominator: Floats) -> Floats:
    """Guard a denominator whose numerator is 0 wherever it is."""
    return np.where(denominator > 0, denominator, 1.0)
