"""All that a term may read about a batch of questions."""

import numpy as np

from ..._data.arrays import Floats
from ..paper.diagnosis import Diagnosis
from ..paper.method import Answer
from ..rows import Rows, TaskSummary
from .profile import Profile, calibrated, fill_in, log_scores, standardised


class Evidence:
    """A batch of questions, with the models brought onto a common footing.

    Attributes
    ----------
    questions : Diagnosis
        The initial ``beliefs``, the ``signature``, the ``regime`` and the ``domain``.
    answer : Answer
        The paper's answer, ``fused``, and its fusion ``weights``.
    z : ndarray of shape (questions, models, options)
        Standardised log-beliefs, with stand-ins for silent models.
    calibrated : ndarray of shape (questions, models, options)
        Each model's belief at its fitted temperature.
    mixture : ndarray of shape (questions, options)
        Their mean, weighted by merit.
    """

    def __init__(
        self,
        rows: Rows,
        questions: Diagnosis,
        answer: Answer,
        task: TaskSummary,
        profile: Profile,
        precision: Floats,
    ) -> None:
        self.rows, self.questions, self.answer = rows, questions, answer
        self.task, self.profile, beliefs = task, profile, questions.beliefs
        self.z = standardised(
            log_scores(beliefs, rows.n_samples, task.free_form), beliefs.answered, beliefs.present,
            questions.domain, profile.offset, profile.floor, profile.spread,
        )  # fmt: skip
        self.caution: Floats | None = None
        if np.count_nonzero(beliefs.answered) < beliefs.answered.size:
            self.caution = fill_in(self.z, beliefs.answered, profile, precision)
        self.calibrated, self.mixture = calibrated(
            self.z, beliefs.present, profile.sharpness, profile.share
        )

    @property
    def ballots(self) -> Floats:
        """Each model's samples' shares, or else its initial belief; 0 if it is silent."""
        return self.questions.beliefs.p

    def vote_share(self, weights: Floats) -> Floats:
        """Return the weighted mean ballot of those that answered, for each row of ``weights``."""
        total = self.questions.beliefs.answered @ weights.T
        return np.asarray(weights @ self.ballots / np.maximum(total, 1e-300)[:, :, None])
