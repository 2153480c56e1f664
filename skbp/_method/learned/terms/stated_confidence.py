"""The confidence that models state, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample, positive
from ..term import Arrays, ModelTerm, Prior


class StatedConfidence(ModelTerm):
    """A model's vote, times how much surer it says it is than usual. Any scale will do."""

    name = "stated_confidence"

    def applies(self, task: TaskSummary) -> bool:
        return task.confidence

    def learn(self, sample: Sample) -> Arrays:
        stated = np.asarray(sample.rows.confidence)
        weight = sample.counted * ~np.isnan(stated)
        total, stated = positive(weight.sum(axis=0)), np.nan_to_num(stated)
        usual = (weight * stated).sum(axis=0) / total
        spread = np.sqrt((weight * (stated - usual) ** 2).sum(axis=0) / total)
        varies = spread > 1e-9 * usual
        return {"usual": usual, "scale": varies / positive(spread)}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        if evidence.rows.confidence is None:
            return np.zeros_like(evidence.ballots)
        surer = np.nan_to_num((evidence.rows.confidence - learned["usual"]) * learned["scale"])
        return np.asarray(surer.clip(-3, 3)[:, :, None] * evidence.ballots)

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(0.5 * profile.prior_share, 0.5 * profile.prior_share)
