"""The votes of many annotators who each saw a few rows, as a term."""

from itertools import product

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from ...._data.arrays import Floats, Ints
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample, positive
from ..term import Arrays, Prior, Term, shared_out

_DISCOUNT = 0.85  # Annotators err together on hard rows, so votes say less than they would alone.
_ROUNDS = 12
_ROUNDS_PER_CHOICE = 4
# How many rows the pool may be worth for an annotator's accuracy, and that for a table's column.
_STRENGTHS = list(product([4.0, 16.0, 128.0], [2.0, 8.0, 128.0]))


class Crowd(Term):
    """Dawid and Skene's model, with each annotator's table shrunk as far as the votes bear out.

    A vote is weighed by a table that did not count it, or it would vouch for itself.
    """

    name = "crowd"

    def applies(self, task: TaskSummary) -> bool:
        return task.crowd

    def learn(self, sample: Sample) -> Arrays:
        (n, N, K), (row, model) = sample.ballots.shape, sample.answered.nonzero()
        vote, weight, each = sample.votes.vote[row, model], sample.weight[row], np.arange(len(row))
        by_row = csr_array((np.ones(len(row)), (row, each)), shape=(n, len(row)))
        by_cell = csr_array((weight, (model * K + vote, each)), shape=(N * K, len(row)))
        chance, strengths = softmax(2 * (by_row @ np.eye(K)[vote]), axis=1), _STRENGTHS[-1]
        for number in range(1, _ROUNDS + 1):
            truth = np.where(sample.labelled[:, None], sample.shares, chance)
            counts = (by_cell @ truth[row]).reshape(N, K, K)
            classes = np.log((sample.weight @ truth + 1) / (sample.weight.sum() + K))
            left_out = counts, model, vote, np.minimum(weight, 1)[:, None] * truth[row]
            heard = np.log(_likelihoods(*left_out, *strengths))
            scores = by_row @ heard + classes
            chance = softmax(scores, axis=1)
            if number % _ROUNDS_PER_CHOICE == 1:  # Which strengths predict a vote from the others?
                others = softmax(scores[row] - heard, axis=1)
                others = np.where(sample.labelled[row, None], truth[row], others)
                tried = (
                    np.einsum("rk,rk->r", others, _likelihoods(*left_out, *s)) for s in _STRENGTHS
                )
                strengths = _STRENGTHS[np.argmax([weight @ np.log(p) for p in tried])]
        tables = _likelihoods(
            counts, *np.divmod(np.arange(N * K), K), np.zeros((N * K, K)), *strengths
        )
        return {"tables": np.log(tables).reshape(N, K, K), "classes": classes}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        n, N, K = evidence.ballots.shape
        heard = evidence.ballots.reshape(n, N * K) @ learned["tables"].reshape(N * K, K)
        return np.asarray(heard + learned["classes"])[:, None]

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(0.1, _DISCOUNT, adapts=False)

    def credit(self, evidence: Evidence, parts: Floats) -> Floats:
        """Credit what an option gains to its voters or, if it has none, to all who answered."""
        gain, ballots = parts - parts.min(axis=2, keepdims=True), evidence.ballots
        own = gain * ballots / positive(ballots.sum(axis=1, keepdims=True))
        return np.asarray(own + shared_out(evidence, gain[:, 0] - own.sum(axis=1)))


def crowd_profile(sample: Sample) -> Profile:
    """Take the members for independent: any two share too few rows to show otherwise."""
    N = sample.task.n_models
    ones, equal = np.ones(N), np.full(N, 1 / N)
    return Profile(sample.no_offset, sample.floor, ones, ones, equal, equal, np.eye(N), np.zeros(N))


def _likelihoods(
    counts: Floats, model: Ints, vote: Ints, own: Floats, for_accuracy: float, for_table: float
) -> Floats:
    """Return the chance of some models' votes under each class, with ``own`` left uncounted.

    ``counts`` is by model, vote and class.
    """
    K = counts.shape[1]
    right = np.eye(K)[vote]
    pool = counts.sum(axis=0) + np.eye(K) + 1 / K
    usual = np.trace(pool) / pool.sum()
    pool /= pool.sum(axis=0)
    seen = counts.sum(axis=1)[model] - own
    hits = np.einsum("ikk->i", counts)[model] - np.einsum("rk,rk->r", own, right)
    misses = np.einsum("rk->r", seen) - hits
    # A model's odds of being right are this many times the pool's, on every class.
    odds = ((hits / usual + for_accuracy) / (misses / (1 - usual) + for_accuracy))[:, None]
    expected = pool[vote] * (1 + (odds - 1) * right) / (1 + (odds - 1) * np.diag(pool))
    return np.asarray(
        (np.maximum(counts[model, vote] - own, 0) + for_table * expected) / (seen + for_table)
    )
