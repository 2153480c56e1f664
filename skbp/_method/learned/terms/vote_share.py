"""The weighted vote, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample, positive
from ..term import Arrays, Prior, Term
from ..unlabelled import merit_without_labels
from ..voters import accuracy

# Each model's weight is the odds of its accuracy to these powers: equal, mild and sharp elitism.
_ELITISM = np.array([0.0, 1.0, 3.0])
_MEAN = np.array([0.3, 0.7, 0.2])
_MEAN_IN_A_CROWD = np.array([0.1, 0.0, 0.0])
_UNVOTED = 0.05  # The share with which an option that no model chose is credited
# A unanimous panel is taken to be guessing this often, over the root of its size.
_WORTH_IN_LABELS = 20.0  # After that the other terms learn the same.
_GUESSING, _GUESSING_ON_RATINGS = 0.5, 1.0


def merit_weights(sample: Sample) -> Floats:
    """Return the models' weights, with a row for each degree of elitism."""
    right = accuracy(sample)
    merit: Floats = right / (1 - right)
    if not (sample.task.n_labelled or sample.task.crowd):
        merit = merit_without_labels(sample, merit)
    return np.asarray((merit / merit.max()) ** _ELITISM[:, None] + 1e-9)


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
        if task.crowd:  # That has a term of its own, and too few rows to each member for elitism.
            return Prior(np.full(len(_MEAN), 0.02), _MEAN_IN_A_CROWD)
        return Prior(np.full(len(_MEAN), 0.2), _MEAN * _sharpness(task))

    def credit(self, evidence: Evidence, parts: Floats) -> Floats:
        """Credit what an option gains over an unvoted one to the models that voted for it."""
        gain = parts.sum(axis=1)
        gain -= np.where(evidence.questions.beliefs.present, gain, np.inf).min(axis=1)[:, None]
        ballots = evidence.ballots * (evidence.profile.prior_share[:, None] + 1e-12)
        return np.asarray(gain[:, None] * ballots / positive(ballots.sum(axis=1, keepdims=True)))


def _sharpness(task: TaskSummary) -> float:
    """Return the factor on the prior mean that keeps many options from diluting a clear vote."""
    least = 0.5 if task.classes else 1.0  # Labels are often a matter of judgement.
    if task.n_options < 2:
        return least
    guessing = (_GUESSING if task.ranks is None else _GUESSING_ON_RATINGS) / np.sqrt(task.n_models)
    elsewhere = guessing / task.n_options
    odds = (1 - guessing + elsewhere) / elsewhere  # Of the unanimous option, against any other
    needed = float(np.log(odds) / np.log(1 + 1 / _UNVOTED) / _MEAN.sum())
    return least + max(needed - least, 0) * float(np.exp(-task.n_labelled / _WORTH_IN_LABELS))
