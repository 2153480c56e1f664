"""The pool's own guess at each answer, from the votes alone."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Floats

_ROUNDS = 3
_POWER = 2.0  # The weighted vote share, squared, is about the chance of being right.


class Consensus(NamedTuple):
    """What agreement says of the options and of the models."""

    chance: Floats  # That each option is right: (questions, options)
    hits: Floats  # That each model is right: (questions, models)
    accuracy: Floats


def find_consensus(ballots: Floats, counted: Floats) -> Consensus:
    """Weigh each model by the odds that it agrees with the weighted vote, and repeat.

    This is iterative weighted majority voting (Li and Yu, 2014), with soft votes.
    """
    odds = np.ones(ballots.shape[1])
    for _ in range(_ROUNDS):
        chance = np.einsum("qik,i->qk", ballots, odds) ** _POWER
        chance /= np.maximum(chance.sum(axis=1, keepdims=True), 1e-300)
        hits = np.einsum("qik,qk->qi", ballots, chance)
        accuracy = ((counted * hits).sum(axis=0) + 1) / (counted.sum(axis=0) + 2)  # Laplace's rule
        odds = accuracy / (1 - accuracy)
    return Consensus(chance, hits, accuracy)
