"""How often the models choose each class, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample
from ..term import Arrays, Prior, Term


class Popularity(Term):
    """A class that the models choose often may be common, or may be their answer when unsure.

    The columns are popularity times the pool's vote, times each model's own excess, and alone.
    """

    name = "popularity"

    def applies(self, task: TaskSummary) -> bool:
        return task.classes

    def learn(self, sample: Sample) -> Arrays:
        counts = sample.totals(sample.ballots) + 2
        return {"models": np.log(counts / counts.mean(axis=1, keepdims=True))}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        weights, own = evidence.profile.prior_share, learned["models"]
        pool, share = weights @ own, weights @ evidence.ballots
        excess = weights @ (evidence.ballots * (own - pool))
        return np.stack([share * pool, excess, np.broadcast_to(pool, share.shape)], axis=1)

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(np.full(3, 0.1))
