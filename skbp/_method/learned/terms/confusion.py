"""What each model's vote for each class says of every class, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..term import Arrays, Lookup, Prior, Term

_MOST_SLOTS = 64  # Bounds the work per question; a belief's smaller parts are left out.
_LABELS_PER_CLASS = 50  # With this many, a table of logits gets a quarter of its prior variance.


class Confusion(Term):
    """A free coefficient for each model, vote and class. It takes thousands of labels to fill."""

    name = "confusion"

    def applies(self, task: TaskSummary) -> bool:
        return task.classes and not task.crowd

    def values(self, evidence: Evidence, learned: Arrays) -> Lookup:
        task, answered = evidence.task, evidence.questions.beliefs.answered
        beliefs = evidence.ballots if task.votes else evidence.calibrated * answered[:, :, None]
        n, N, K = beliefs.shape
        depth = min(max(_MOST_SLOTS // N, 2), K)
        if task.votes and not task.samples:
            depth = 2 if task.split_votes else 1
        if depth == 1:
            classes = beliefs.argmax(axis=2)[:, :, None]
        else:
            classes = beliefs.argpartition(K - depth, axis=2)[:, :, K - depth :]
        weights = np.take_along_axis(beliefs, classes, axis=2)
        rows = classes + K * np.arange(N)[:, None]
        return Lookup(rows.reshape(n, N * depth), weights.reshape(n, N * depth))

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        K = task.n_options
        # The log-odds that a vote can carry grow as the log of the number of classes.
        by_row = np.log(max(K, 2)) ** 2 * np.repeat(profile.prior_share, K)
        variance = np.repeat(by_row[:, None], K, axis=1)
        if task.votes:
            return Prior(0.3 * variance)
        # Soft beliefs read many rows at once. The evidence rule takes those for independent and
        # shrinks them too far, so here the width follows the number of labels.
        filled = task.n_labelled / (task.n_labelled + _LABELS_PER_CLASS * K)
        return Prior(5 * filled**2 * variance, adapts=False)

    def credit(self, evidence: Evidence, parts: Floats) -> Floats:
        n, N, K = evidence.z.shape
        return np.asarray(parts.reshape(n, N, -1, K).sum(axis=2))
