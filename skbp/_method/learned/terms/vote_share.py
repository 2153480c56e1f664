"""The weighted vote, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample, positive
from ..term import Arrays, Prior, Term
from ..voters import accuracy

# Each model's weight is the odds of its accuracy to these powers: equal, mild and sharp elitism.
_ELITISM = np.array([0.0, 1.0, 3.0])
_MEAN = np.array([0.3, 0.7, 0.2])
_UNVOTED = 0.05  # The share with which an option that no model chose is credited


def merit_weights(sample: Sample) -> Floats:
    """Return the models' weights, with a row for each degree of elitism."""
    right = accuracy(sample)
    odds = right / (1 - right)
    return np.asarray((odds / odds.max()) ** _ELITISM[:, None] + 1e-9)


class VoteShare(Term):
    """The log of each option's share of the vote, under three weightings of the models."""

    name = "vote_share"

    def applies(self, task: TaskSummary) -> bool:
        return task.votes

    def learn(self, sample: Sample) -> Arrays:
        return {"weights": merit_weights(sample)}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        return np.asarray(np.log(evidence.vote_share(learned["weights"]) + _UNVOTED))

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        # Labels are often a matter of judgement, so a unanimous panel proves less there.
        return Prior(np.full(len(_MEAN), 0.2), _MEAN * (0.5 if task.classes else 1.0))

    def credit(self, evidence: Evidence, parts: Floats) -> Floats:
        """Credit what an option gains over an unvoted one to the models that voted for it."""
        gain = parts.sum(axis=1)
        gain -= np.where(evidence.questions.beliefs.present, gain, np.inf).min(axis=1)[:, None]
        ballots = evidence.ballots * (evidence.profile.prior_share[:, None] + 1e-12)
        return np.asarray(gain[:, None] * ballots / positive(ballots.sum(axis=1, keepdims=True)))
