"""The mixture of the calibrated beliefs as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..term import Arrays, Prior, Term


class Mixture(Term):
    """The log of the models' mean belief, weighted by merit."""

    name = "mixture"

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        return np.asarray(np.log(evidence.mixture + 1e-6)[:, None])

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(0.02 if task.votes else 0.3)
