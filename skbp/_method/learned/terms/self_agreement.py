"""How much a model's samples agree with each other, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..term import Arrays, Prior, Term


class SelfAgreement(Term):
    """The chance that two samples of one model both give the option, averaged over the models."""

    name = "self_agreement"

    def applies(self, task: TaskSummary) -> bool:
        return task.samples

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        return np.asarray(evidence.profile.prior_share[None] @ evidence.ballots**2)

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(0.5)
