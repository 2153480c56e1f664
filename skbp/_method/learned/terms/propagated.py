"""The paper's answer as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..term import Arrays, Prior, Term

# Before any label, the answer from logits is half the paper's and half a pool of the log-beliefs.
PROPAGATED_SHARE = 0.5


class Propagated(Term):
    """The log of Eq. 9."""

    name = "propagated"

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        # The paper gives an option without a vote nothing, which is too sure.
        floor = 0.05 if evidence.task.votes else 1e-6
        scores: Floats = np.log(evidence.answer.fused + floor)
        if evidence.task.n_unlabelled:  # They show a position bias that the labels cannot undo.
            offset = evidence.profile.offset.take(evidence.questions.domain, axis=0, mode="clip")
            scores[:, : offset.shape[2]] -= np.einsum("qi,qik->qk", evidence.answer.weights, offset)
        return scores[:, None]

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(0.01) if task.votes else Prior(0.1, PROPAGATED_SHARE)

    def credit(self, evidence: Evidence, parts: Floats) -> Floats:
        return evidence.answer.weights[:, :, None] * parts
