"""Who wrote a long answer, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..candidates import centred
from ..evidence import Evidence
from ..profile import Profile
from ..sample import positive
from ..term import Arrays, ModelTerm, Prior


class Author(ModelTerm):
    """Each model's share in writing the candidate."""

    name = "author"

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        written = evidence.rows.written
        assert written is not None
        return centred(evidence.rows, written / positive(written.sum(axis=1, keepdims=True)))

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(np.full(task.n_models, 0.02), domain_variance=0.005)
