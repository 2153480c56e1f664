"""How often the models choose each class, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import Task
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample
from ..term import Arrays, Prior, Term


class Popularity(Term):
    """A class that the models choose often may be common, or may be their answer when in doubt.

    The columns are popularity times the pool's vote, times each model's own excess, and alone.
    """

    name = "popularity"

    def applies(self, task: Task) -> bool:
        return task.classes

    def learn(self, sample: Sample) -> Arrays:
        counts = sample.totals(sample.ballots) + 2
        return {"models": np.log(counts / counts.mean(axis=1, keepdims=True))}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        room, own = evidence.profile.room, learned["models"]
        pool, share = room @ own, room @ evidence.ballots
        excess = room @ (evidence.ballots * (own - pool))
        return np.stack([share * pool, excess, np.broadcast_to(pool, share.shape)], axis=1)

    def prior(self, task: Task, profile: Profile) -> Prior:
        return Prior(np.full(3, 0.1))
