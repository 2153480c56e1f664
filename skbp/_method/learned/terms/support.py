"""Each model's support for what the pool believes, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..term import Arrays, ModelTerm, Prior


class Support(ModelTerm):
    """A model's belief times the mixture's: it counts for more where the pool agrees."""

    name = "support"

    def applies(self, task: TaskSummary) -> bool:
        return not task.crowd

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        return np.asarray(evidence.calibrated * evidence.mixture[:, None])

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior((0.3 if task.votes else 1.0) * profile.prior_share)
