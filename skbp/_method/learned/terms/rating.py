"""The order of the classes, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample
from ..term import Arrays, Prior, Term


class Rating(Term):
    """How far each model rates above its own habit, times the class's rank.

    That undoes harsh and lenient raters. The columns are the pool's mean, each model, and then the
    rank and its square, which make the classes' frequencies a smooth hump.
    """

    name = "rating"

    def applies(self, task: TaskSummary) -> bool:
        return task.ranks is not None and task.n_options > 2

    def learn(self, sample: Sample) -> Arrays:
        given = sample.ballots @ _scale(sample.task)
        usual = sample.row_mean(given)
        return {"usual": usual, "spread": np.sqrt(sample.row_mean((given - usual) ** 2) + 0.05)}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        scale, answered = _scale(evidence.task), evidence.questions.beliefs.answered
        above = answered * (evidence.ballots @ scale - learned["usual"]) / learned["spread"]
        n, N = above.shape
        slopes = np.column_stack([above.mean(axis=1), above / (2 * np.sqrt(N)), np.ones(n)])
        hump = np.broadcast_to(scale**2, (n, 1, len(scale)))
        return np.concatenate([slopes[:, :, None] * scale, hump], axis=1)

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(np.full(task.n_models + 3, 0.3), domain_variance=0.05)


def _scale(task: TaskSummary) -> Floats:
    """Return the ranks with mean 0 and variance 1."""
    ranks = np.asarray(task.ranks)
    return np.asarray((ranks - ranks.mean()) / ranks.std())
