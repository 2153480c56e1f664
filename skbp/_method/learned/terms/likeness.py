"""How far the other answers say the same as a candidate, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..candidates import centred, spread, support, vote_share
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample, positive
from ..term import Arrays, Prior, Term

# For each measure and then the user's own, in standard deviations of quality and of the measure
_MEAN = np.array([0.1, 0.1, 0.0, 0.2, 0.0, 0.1])
_LEAST_SPREAD = np.array([0.01, 0.01, 0.01, 0.05, 0.05, 1e-9])
_MEAN_ON_SHORT = np.array([0.5, 1.0, 0.5, 0.0, 0.0, 0.5])  # In nats


class Likeness(Term):
    """A long answer's mean likeness to all the answers, by each measure.

    Alone, one such column chooses by minimum Bayes risk (Kumar and Byrne, 2004).
    """

    name = "likeness"

    def learn(self, sample: Sample) -> Arrays:
        found = spread(sample.rows, support(sample.rows))
        return {"spread": np.maximum(found, _LEAST_SPREAD[: len(found)])}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        return centred(evidence.rows, support(evidence.rows)) / learned["spread"][:, None]

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(np.full(task.n_measures, 0.005), _MEAN[: task.n_measures], adapts=False)

    def credit(self, evidence: Evidence, parts: Floats) -> Floats:
        """Credit a candidate's score to the models whose answers are like it."""
        assert evidence.rows.likeness is not None
        backing = np.abs(evidence.rows.likeness) + 1e-9 * evidence.ballots.sum(2)[:, None, :, None]
        shares = backing / positive(backing.sum(axis=2, keepdims=True))
        return np.asarray(np.einsum("qsik,qsk->qik", shares, parts))


class SharedWords(Term):
    """The same for short answers, where the votes already count those that are equal."""

    name = "shared_words"

    def applies(self, task: TaskSummary) -> bool:
        return task.n_measures > 0

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        return np.asarray(support(evidence.rows) - vote_share(evidence.rows)[:, None])

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(np.ones(task.n_measures), _MEAN_ON_SHORT[: task.n_measures])
