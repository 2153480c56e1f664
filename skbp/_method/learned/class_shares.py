"""Guards against labelled rows whose class shares mislead."""

import numpy as np
from scipy.special import expit, logit

from ..._data.arrays import Bools, Floats, Ints
from .sample import Sample, positive
from .voters import accuracy

_FEWEST_LABELS = 2.0  # A class with fewer is topped up to this many from unlabelled rows.
_LOPSIDED = 0.9  # With this share of the labels in one class, a fit may learn to ignore the models.
_FEWEST_TO_MISLEAD = 10.0
_EM_ROUNDS = 20
_SENSITIVITY_PRIOR_ROWS = 10.0  # The worth of the guess that a class is found as well as others
_NEAR_THE_SUREST = 0.9
_NOISE_MARGIN = 2.0  # Shares must be this much more uneven than chance makes them, to count at all.


def with_rare_classes(sample: Sample) -> tuple[Sample, Floats]:
    """Let the unlabelled rows that surely hold a rare class stand in for its missing labels.

    Where the labels hold several classes, those show that votes count, and none is needed.
    Return the sample with those labels, and each row's weight. The stand-ins of a class weigh so
    little together that a few real labels overrule them.
    """
    gold, weight = sample.gold.copy(), sample.weight.copy()
    counts = sample.weight @ sample.right
    lopsided = counts.max() >= max(_LOPSIDED * counts.sum(), _FEWEST_TO_MISLEAD)
    if not (sample.task.classes and lopsided and sample.task.n_unlabelled):
        return sample, weight
    missing = _FEWEST_LABELS - counts
    for k in np.flatnonzero(missing > 0).tolist():
        chance = _chance_of_class(sample, k) * (gold < 0)
        surest = (chance > 0.5) & (chance >= _NEAR_THE_SUREST * chance.max())
        gold[surest] = k
        weight[surest] *= min(missing[k] / positive(weight[surest].sum()), 1)
    return sample.with_gold(gold), weight


def _chance_of_class(sample: Sample, k: int) -> Floats:
    """Return each row's chance of class k, by Dawid and Skene's EM on it against the rest."""
    votes, answered = (sample.votes.vote == k) * 1.0, sample.answered * 1.0
    usual = _SENSITIVITY_PRIOR_ROWS * accuracy(sample)
    chance = sample.right[:, k] * 1.0
    for _ in range(_EM_ROUNDS):
        inside, outside = sample.weight * chance, sample.weight * (1 - chance)
        found = (inside @ votes + usual) / (inside @ answered + _SENSITIVITY_PRIOR_ROWS)
        mistaken = (outside @ votes + 0.5) / (outside @ answered + 1)
        odds = logit((inside.sum() + 1) / (sample.weight.sum() + 2))
        odds += votes @ np.log(found / mistaken)
        odds += (answered - votes) @ np.log((1 - found) / (1 - mistaken))
        chance = np.where(sample.labelled, sample.right[:, k], expit(odds))
    return chance


def share_correction(
    right: Bools, weight: Floats, groups: Ints, domain: Ints, fitted: Floats, n_domains: int
) -> Floats:
    """Return the bias that undoes what the luck of a few groups did to the classes' shares.

    The shares are shrunk towards equal ones, and each domain's towards those. The bias moves the
    probabilities ``fitted`` to them, as by Saerens, Latinne and Decaestecker (2002). It has a row
    for each domain, and a last one for any other.
    """

    def shares(rows: Bools, target: Floats) -> tuple[Floats, Floats]:
        learned = np.average(fitted[rows], axis=0, weights=weight[rows]) + 1e-300
        shrinkage = _shrinkage(right[rows], weight[rows], groups[rows], target)
        return learned, learned + shrinkage * (target - learned)

    K = right.shape[1]
    learned, overall = shares(np.ones(len(right), bool), np.full(K, 1 / K))
    bias = np.tile(np.log(overall / learned), (n_domains + 1, 1))
    for d in np.unique(domain[domain < n_domains]):
        learned, own = shares(domain == d, overall)
        bias[d] = np.log(own / learned)
    return bias


def _shrinkage(right: Bools, weight: Floats, groups: Ints, target: Floats) -> float:
    """Return James and Stein's factor, for the variance that grouping adds to the shares."""
    shares = np.average(right, axis=0, weights=weight)
    codes = np.unique(groups, return_inverse=True)[1]
    by_group = np.zeros((codes.max() + 1, len(shares)))
    np.add.at(by_group, codes, weight[:, None] * (right - shares))
    by_row = np.maximum(weight, weight**2) @ (right - shares) ** 2
    noise = max((by_group**2).sum() - by_row.sum(), 0) / weight.sum() ** 2
    return float(min(_NOISE_MARGIN * noise / positive(((shares - target) ** 2).sum()), 1))
