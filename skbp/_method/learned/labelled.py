"""Measuring the models against gold answers: position bias, scale, calibration and merit."""

from math import exp, log

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from .profile import Profile
from .sample import Sample, positive
from .unlabelled import domain_bias, trust_by_habits

_MERIT_SHARPNESS = 15.0  # A log loss that is worse by 0.05 halves a model's share.
_WORTH_OF_HABITS = 100.0  # In labels
_LEAST_GAIN = 1e-3  # In nats over guessing


def labelled_profile(sample: Sample) -> Profile:
    """Return the profile. Unlabelled rows help with all that needs no label."""
    known = sample.counted * sample.labelled[:, None]
    offset = _position_bias(sample, known)
    z, spread, covariance = sample.scaled(offset)
    sharpness, log_right = _calibrate(z, sample.present, _gold_by_model(sample), known)
    over_guessing = np.maximum(log_right, np.log(1e-12)) + np.log(sample.present.sum(1))[:, None]
    gain = (known * over_guessing).sum(axis=0) / positive(known.sum(axis=0))
    share = np.exp(_MERIT_SHARPNESS * (gain - gain.max()))
    if sample.task.n_unlabelled and not sample.task.votes:
        # Confidence and agreement on all rows are a second opinion, which more labels outweigh.
        second = 1 / (1 + sample.task.n_labelled / _WORTH_OF_HABITS)
        share = (
            share ** (1 - second / 2) * trust_by_habits(sample, z, spread, covariance)[1] ** second
        )
    share /= share.sum()
    # A model that knows nothing alone gets a narrow prior, so adding one costs nothing.
    prior_share = np.maximum(gain, _LEAST_GAIN)
    if sample.task.votes:  # A vote that says nothing on average may say much in some domain.
        prior_share = prior_share + prior_share.mean()
    prior_share /= prior_share.sum()
    return Profile(
        offset, sample.floor, spread, sharpness, share, prior_share, covariance, sharpness * share
    )


def _gold_by_model(sample: Sample) -> Ints:
    """Return, as (questions, models), the right option that each model believes most."""
    gold = np.repeat(sample.gold[:, None], sample.task.n_models, axis=1)
    several = sample.right.sum(axis=1) > 1
    gold[several] = np.where(sample.right[several, None], sample.centred[several], -np.inf).argmax(
        2
    )
    return gold


def _position_bias(sample: Sample, known: Floats) -> Floats:
    """Return what the gold answers do not explain, or a common answer would pass for bias."""
    if sample.task.free_form or sample.writes.all():
        return sample.no_offset[:, :, :0]
    labelled = sample.labelled
    truth = sample.above_chance(sample.right)
    truth[~labelled] = 0.0
    along = np.einsum("qik,qk->qi", sample.centred, truth)
    slope = (known * along).sum(axis=0) / positive((truth**2).sum(axis=1) @ known)
    if not labelled.all():
        truth[~labelled] = _usual_truth(sample, truth) * sample.present[~labelled]
    offset = sample.offset(
        sample.totals(sample.centred) - slope[:, None] * (sample.counted.T @ truth)
    )
    if sample.task.n_domains > 1 and not labelled.all():
        offset = offset + domain_bias(sample, offset)
    if (fixed := sample.task.fixed_layout) is not None:
        # Terms with the offset, less those without, would let the fit learn the layout after all.
        offset = offset * ~fixed[:, None, None]
    return np.asarray(offset * ~sample.writes[:, None])


def _usual_truth(sample: Sample, truth: Floats) -> Floats:
    """Return how much more often than chance each position is right, James-Stein shrunk."""
    weight = sample.weight * sample.labelled
    count = positive(weight @ sample.present)
    mean = weight @ truth / count
    noise = (weight @ truth**2 / count**2).sum()
    return np.asarray(mean * max(1 - 1.5 * noise / max(mean @ mean, 1e-300), 0))


def _calibrate(z: Floats, present: Bools, gold: Ints, weight: Floats) -> tuple[Floats, Floats]:
    """Fit each model's inverse temperature by Newton steps, under a weak pull towards 1.

    Also return the log of its calibrated belief in each gold answer that has weight.
    """
    sharpness, pull = np.full(z.shape[1], 0.5), 0.25
    for _ in range(12):
        slope, curvature, log_right = _derivatives(z, present, gold, weight, sharpness)
        step = ((slope + pull * (sharpness - 1)) / (curvature + pull)).clip(-0.5, 0.5)
        if np.abs(step).max() < 1e-3:
            break
        sharpness = sharpness - step
    return sharpness, log_right


@compiled
def _derivatives(
    z: Floats, present: Bools, gold: Ints, weight: Floats, sharpness: Floats
) -> tuple[Floats, Floats, Floats]:
    n, N, K = z.shape
    slope, curvature, log_right = np.zeros(N), np.zeros(N), np.zeros((n, N))
    for q in range(n):
        for i in range(N):
            if weight[q, i] == 0:  # The row has no label, or the model is silent.
                continue
            top, total, mean, square = -np.inf, 0.0, 0.0, 0.0
            for k in range(K):
                top = max(top, sharpness[i] * z[q, i, k]) if present[q, k] else top
            for k in range(K):
                mass = exp(sharpness[i] * z[q, i, k] - top) if present[q, k] else 0.0
                total += mass
                mean += mass * z[q, i, k]
                square += mass * z[q, i, k] * z[q, i, k]
            mean /= total
            slope[i] += weight[q, i] * (mean - z[q, i, gold[q, i]])
            curvature[i] += weight[q, i] * (square / total - mean * mean)
            log_right[q, i] = sharpness[i] * z[q, i, gold[q, i]] - top - log(total)
    return slope, curvature, log_right
