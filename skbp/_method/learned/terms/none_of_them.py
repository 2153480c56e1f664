"""The chance that no model gave the right answer, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..term import Arrays, Prior, Term

_MEAN = np.array([1.8, -1.5, 0.0])
_VARIANCE = np.array([2.0, 1.0, 1.0])


class NoneOfThem(Term):
    """The last column's own bias, and its slopes in how far the models agree and scatter."""

    name = "none_of_them"

    def applies(self, task: TaskSummary) -> bool:
        return task.free_form

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        present = evidence.questions.beliefs.present
        share = evidence.vote_share(evidence.profile.prior_share[None] + 1e-12)[:, 0]
        columns = np.zeros((len(present), 3, present.shape[1]))
        columns[:, 0, -1] = 1.0
        columns[:, 1, -1] = 2 * share.max(axis=1) - 1
        columns[:, 2, -1] = np.log(np.maximum(present.sum(axis=1) - 1, 1)) - 1
        return columns

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(_VARIANCE, _MEAN)

    def credit(self, evidence: Evidence, parts: Floats) -> None:
        return None
