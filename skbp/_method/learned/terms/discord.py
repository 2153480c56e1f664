"""The chance that no long answer is right, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..candidates import accord
from ..evidence import Evidence
from ..profile import Profile
from ..term import Arrays, Prior, Term

_MEAN = np.array([-1.7, 0.7, 0.0, -4.5, -3.5, 2.5])
_VARIANCE = np.array([4.0, 0.3, 4.0, 4.0, 4.0, 4.0])


class Discord(Term):
    """The last column's bias, and its slopes in how many answers there are, and how alike."""

    name = "discord"

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        present = evidence.questions.beliefs.present
        count = np.log(np.maximum(present.sum(axis=1) - 1, 1))
        columns = np.zeros((len(present), len(_MEAN), present.shape[1]))
        columns[:, :, -1] = np.column_stack([np.ones(len(count)), count, accord(evidence.rows)])
        return columns

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(_VARIANCE, _MEAN, adapts=False)

    def credit(self, evidence: Evidence, parts: Floats) -> None:
        return None
