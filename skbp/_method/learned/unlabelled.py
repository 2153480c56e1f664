"""Measuring the models without gold answers, by their confidence and their agreement."""

import numpy as np
from scipy.sparse import csr_array

from ..._data.arrays import Bools, Floats
from .profile import Profile, calibrated
from .sample import OFFSET_PRIOR_ROWS, Sample, positive

_PLAUSIBLE_RATIO = 2.5  # A model may be this many times as decisive as the most typical one.
_ORDINARY_SPREAD = 2.0  # Calibrated language models reach this, so it needs no one's support.
_CONFIDENCE_POWER = 2.3  # Times the root of the pool's size: weak models add up in a large pool.
_CLEAR_SHORTFALL = 1.4  # In log weight. A smaller one may be a habit, and counts for less.
# How far the correlations may be from one factor's before agreement counts less, and not at all.
_MISFIT_RANGE = 0.05, 0.09
_TIE_BREAK = 0.1  # A power so small that the vote stays nearly equal
_DOMAIN_PRIOR_ROWS = 30.0  # Beside labels, a domain of this size gets half of its own correction.
# An offset is wholly real once either sign of that is this strong. A pure bias gives 0 for both.
_REAL_IF_KEPT = 0.15
_REAL_IF_SLOPE = 2 / 3


def unlabelled_profile(sample: Sample) -> Profile:
    """Trust a model for its confidence, as far as its agreement with the others bears that out."""
    shared = sample.offset(sample.totals(sample.centred))
    local = _domain_offsets(sample, sample.less(shared))
    z, spread, covariance = sample.scaled(shared + local)
    sharpness, share = trust_by_habits(sample, z, spread, covariance)
    # An offset that the models have in common may be real: some position is right more often.
    common = np.einsum("dik,i->dk", np.concatenate([shared, local]), share / spread)
    real = _real_by_tail(sample, np.einsum("qik,i->qk", z, share), common)
    raw = calibrated(sample.centred, sample.present, sharpness / spread, share)[1]
    debiased = calibrated(z, sample.present, sharpness, share)[1]
    real[0] = np.maximum(real[0], _real_by_lean(sample, raw, debiased))
    common *= real.clip(0, 1)[:, None]
    offset = shared + local - (common[0] + common[1:])[:, None] * spread[:, None]
    return Profile(
        offset, sample.floor, spread, sharpness, share, share, covariance, sharpness * share
    )


def domain_bias(sample: Sample, shared: Floats) -> Floats:
    """Return each domain's position bias beyond the shared one, less what seems to be real."""
    local = _domain_offsets(sample, sample.less(shared))
    z, spread, covariance = sample.scaled(shared + local)
    share = trust_by_habits(sample, z, spread, covariance)[1]
    common = np.einsum("dik,i->dk", np.concatenate([shared, local]), share / spread)
    real = _real_by_tail(sample, np.einsum("qik,i->qk", z, share), common).clip(0, 1)
    size = _by_domain(sample, np.ones((len(z), 1, 1)))
    believed = size / (size + _DOMAIN_PRIOR_ROWS)
    return np.asarray(believed * (local - (common * real[:, None])[1:, None] * spread[:, None]))


def trust_by_habits(
    sample: Sample, z: Floats, spread: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """Return each model's sharpness, toned down if implausible, and its share of the mixture."""
    loading = _loadings(covariance)
    # With fewer than three models the loadings are equal; the calmer model is then the yardstick.
    typical = np.flatnonzero(loading >= loading.max() * (1 - 1e-6))
    limit = _PLAUSIBLE_RATIO * spread[typical].min() * loading / loading.max()
    sharpness = np.minimum(spread, np.maximum(limit, _ORDINARY_SPREAD) ** 2 / spread)
    chance = 1 / sample.present.sum(axis=1, keepdims=True)
    top = calibrated(z, sample.present, sharpness, sharpness)[0].max(axis=2)
    confidence = np.maximum(sample.row_mean(top - chance), 1e-9)
    power = _CONFIDENCE_POWER * np.sqrt(len(spread))
    shortfall = power * np.log(confidence.max() / confidence)
    share = np.exp(-shortfall * np.minimum(shortfall / _CLEAR_SHORTFALL, 1)) * loading
    return sharpness, share / share.sum()


def merit_without_labels(sample: Sample, odds: Floats) -> Floats:
    """Keep the odds that agreement gives the voters, as far as one factor explains the pool.

    Otherwise the pool has camps, and agreement only shows which is larger. The vote is then about
    equal, and a tie goes to the models that repeat the others least.
    """
    # One factor explains any three models, and free-form errors seldom form a camp.
    if len(odds) < 4 or sample.task.free_form:
        return odds
    correlation = sample.scaled(sample.offset(sample.totals(sample.centred)))[2]
    loading, pairs = _loadings(correlation), ~np.eye(len(odds), dtype=bool)
    noise = 1 / np.maximum(sample.counted.T @ sample.answered, 1)
    excess = ((correlation - np.outer(loading, loading)) ** 2 - noise)[pairs].mean()
    camps = np.interp(np.sqrt(max(excess, 0)), _MISFIT_RANGE, (0, 1))
    repeats = np.maximum(correlation.clip(0).sum(axis=1), 1)
    return np.asarray(odds ** (1 - camps) / repeats ** (_TIE_BREAK * camps))


def _loadings(correlation: Floats) -> Floats:
    """Return how strongly each model follows the one factor that best explains the pool."""
    others = correlation - np.diag(np.diag(correlation))
    loading = np.ones(len(others))
    for _ in range(50):
        fitted = others @ loading / positive((loading**2).sum() - loading**2)
        loading = (loading + fitted.clip(1e-3, 1)) / 2
    return loading


def _domain_offsets(sample: Sample, residual: Floats) -> Floats:
    """Return each domain's own position bias, James-Stein shrunk towards none."""
    totals = _by_domain(sample, residual)
    counts = _by_domain(sample, sample.answered[:, :, None] & sample.present[:, None])
    totals[-1] = 0.0  # Null and unseen domains keep the shared offset.
    mean = totals / positive(counts)
    noise = sample.mean_square(residual)[:, None] / positive(counts)
    positions = positive((counts > 0).sum(axis=2, keepdims=True))
    size = (counts * mean**2).sum(axis=2, keepdims=True) / positions / positive(counts)
    # In a small domain a large mean is more likely a few confident answers than a bias.
    believed = counts / (counts + OFFSET_PRIOR_ROWS)
    return np.asarray(mean * believed * np.maximum(1 - noise / positive(size), 0))


def _by_domain(sample: Sample, values: Floats | Bools) -> Floats:
    """Return weighted sums over each domain's questions, with null domains last."""
    n, n_rows = len(values), sample.task.n_domains + 1
    members = csr_array((sample.weight, (sample.rows.domain, np.arange(n))), shape=(n_rows, n))
    return np.asarray(members @ values.reshape(n, -1)).reshape(n_rows, *values.shape[1:])


def _real_by_lean(sample: Sample, raw: Floats, debiased: Floats) -> Floats:
    """Judge by the pooled probabilities: a shift undoes a bias, but not the surest answers."""
    before, after = (sample.weight @ sample.above_chance(p) for p in (raw, debiased))
    return np.asarray(before @ after / positive(before @ before) / _REAL_IF_KEPT)


def _real_by_tail(sample: Sample, score: Floats, offsets: Floats) -> Floats:
    """Judge by the pooled score's shape, overall and then in each domain.

    A position that is seldom right has a long upper tail, and one that is often right a long lower
    one. A bias moves the mean alone.
    """
    second, third = _by_domain(sample, score**2), _by_domain(sample, score**2 * score)
    overall = third.sum(axis=0) / positive(second.sum(axis=0))
    tail = np.vstack([overall, third / positive(second) - overall])
    offsets = offsets - offsets.mean(axis=1, keepdims=True)
    slope = -(tail * offsets).sum(axis=1) / positive((offsets**2).sum(axis=1))
    return np.asarray(slope / _REAL_IF_SLOPE)
