"""The scores that judges give to long answers, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import Rows, TaskSummary
from ..candidates import centred, spread
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample, positive
from ..term import Arrays, ModelTerm, Prior

_MEAN = 0.25  # Of all judges together, in standard deviations of quality and of a score


class Judge(ModelTerm):
    """The score of each column that writes nothing. Any scale will do, if higher is better."""

    name = "judge"

    def applies(self, task: TaskSummary) -> bool:
        return task.n_judges > 0

    def learn(self, sample: Sample) -> Arrays:
        return {"spread": spread(sample.rows, _scores(sample.rows))}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        scale = (learned["spread"] > 1e-9) / positive(learned["spread"])
        return centred(evidence.rows, _scores(evidence.rows)) * scale[:, None]

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(np.full(task.n_models, 0.03), _MEAN / task.n_judges, adapts=False)


def _scores(rows: Rows) -> Floats:
    """Return 0 for a writer or a silent judge, and a judge's lowest score where it gave none."""
    assert rows.written is not None
    scores = np.where(np.isfinite(rows.values), rows.values, np.nan)
    scores = np.fmax(scores, np.fmin.reduce(scores, axis=2, keepdims=True))
    return np.asarray(np.nan_to_num(scores) * ~rows.written.any(axis=2, keepdims=True))
