"""How likely the votes are under each class, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample
from ..term import Arrays, Prior, Term
from ..voters import accuracy, likely_gold

_UNLABELLED_WEIGHT = 0.1
# How many rows the coarser table is worth, for the pool's table and for a model's own.
_POOL_PRIOR_ROWS = 2.0
_MODEL_PRIOR_ROWS = 20.0


class Likelihood(Term):
    """Votes read through counted confusion tables, as by Dawid and Skene.

    Counting needs far fewer labels than fitting does, and unlabelled rows add their consensus. A
    model's table is shrunk towards the pool's, and that towards errors spread by popularity.
    """

    name = "likelihood"

    def applies(self, task: TaskSummary) -> bool:
        return task.classes and not task.crowd

    def learn(self, sample: Sample) -> Arrays:
        n, N, K = sample.ballots.shape
        truth, weight = likely_gold(sample, _UNLABELLED_WEIGHT)
        truth = (truth * weight[:, None]).astype(np.float32)
        counts = (sample.ballots.reshape(n, N * K).T @ truth).reshape(N, K, K)  # Vote, then gold.
        habit = _shares(sample.totals(sample.ballots)[:, :, None] + 1)
        usual, right = habit.mean(axis=0), accuracy(sample).mean()
        pool = _shares(
            counts.mean(axis=0) + _POOL_PRIOR_ROWS * (right * np.eye(K) + (1 - right) * usual)
        )
        own = _shares(counts + _MODEL_PRIOR_ROWS * _shares(pool * habit / usual))
        return {"models": np.log(own), "pool": np.log(pool)}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        ballots = evidence.ballots * evidence.profile.prior_share[:, None]
        n, N, K = ballots.shape
        own = ballots.reshape(n, N * K) @ learned["models"].reshape(N * K, K)
        return np.stack([own, ballots.sum(axis=1) @ learned["pool"]], axis=1)

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        # A fold's tables betray which classes it lacks, if groups differ in them. A prior that
        # could widen would learn to read that.
        return Prior(np.full(2, 0.2), adapts=False)


def _shares(counts: Floats) -> Floats:
    """Normalise over the votes, which are the last axis but one."""
    return np.asarray(counts / counts.sum(axis=-2, keepdims=True))
