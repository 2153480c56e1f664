"""Measuring models that vote: how often each is right, and how far its errors are its own."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._data.arrays import Floats

if TYPE_CHECKING:
    from .sample import Sample

_CONSENSUS_ROUNDS = 3
_CONSENSUS_POWER = 2.0  # The weighted vote share, squared, is about the chance of being right.
_TYPICAL_SURPRISE = 0.05  # How far accuracy tends to be from what agreement suggests


class Consensus(NamedTuple):
    """The pool's own guess, which needs no label."""

    chance: Floats  # That each option is right: (questions, options)
    hits: Floats  # That each model is right: (questions, models)
    accuracy: Floats


def find_consensus(ballots: Floats, counted: Floats) -> Consensus:
    """Weigh each model by the odds that it agrees with the weighted vote, and repeat."""
    odds = np.ones(ballots.shape[1])
    for _ in range(_CONSENSUS_ROUNDS):
        chance = np.einsum("qik,i->qk", ballots, odds) ** _CONSENSUS_POWER
        chance /= np.maximum(chance.sum(axis=1, keepdims=True), 1e-300)
        hits = np.einsum("qik,qk->qi", ballots, chance)
        accuracy = ((counted * hits).sum(axis=0) + 1) / (counted.sum(axis=0) + 2)
        odds = accuracy / (1 - accuracy)
    return Consensus(chance, hits, accuracy)


def accuracy(sample: "Sample") -> Floats:
    """Return agreement with the consensus on all rows, corrected as far as the labels show.

    Each model's correction is shrunk towards the pool's, so that a few labels do not tell evenly
    matched models apart, and many labels overrule a consensus that is wrong.
    """
    (rows,) = sample.labelled.nonzero()
    guess, counted = sample.consensus, sample.counted[rows]
    if not counted.any():
        return guess.accuracy
    surprise = sample.ballots[rows, :, sample.gold[rows]] - guess.hits[rows]
    common = (counted * surprise).sum() / counted.sum()
    surprise -= ((counted * surprise).sum(axis=1) / counted.sum(axis=1))[:, None]
    count = np.maximum(counted.sum(axis=0), 1e-9)
    own = (counted * surprise).sum(axis=0) / count
    noise = ((counted * (surprise - own) ** 2).sum(axis=0) + 0.25) / count**2
    between = (max((own**2 - np.minimum(noise, 1)).sum(), 0) + 2 * _TYPICAL_SURPRISE**2) / (
        len(own) + 1
    )
    return np.asarray(guess.accuracy + common + own * between / (between + noise)).clip(0.02, 0.995)


def likely_gold(sample: "Sample", unlabelled_weight: float) -> tuple[Floats, Floats]:
    """Return each row's gold, or else the consensus, as probabilities; and the row's weight."""
    is_gold = np.arange(sample.present.shape[1]) == sample.gold[:, None]
    truth = np.where(sample.labelled[:, None], is_gold, sample.consensus.chance)
    return truth, sample.weight * np.where(sample.labelled, 1.0, unlabelled_weight)
