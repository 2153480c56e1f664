"""How long an answer is, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import Rows, TaskSummary
from ..candidates import centred, spread
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample
from ..term import Arrays, Prior, Term


class Length(Term):
    """The log of the length. Only labels can tell whether longer is better."""

    name = "answer_length"

    def learn(self, sample: Sample) -> Arrays:
        return {"spread": np.maximum(spread(sample.rows, _log_length(sample.rows)), 0.01)}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        return centred(evidence.rows, _log_length(evidence.rows)) / learned["spread"]

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(0.005)

    def credit(self, evidence: Evidence, parts: Floats) -> None:
        return None


def _log_length(rows: Rows) -> Floats:
    assert rows.sizes is not None
    return np.log1p(rows.sizes)[:, None]
