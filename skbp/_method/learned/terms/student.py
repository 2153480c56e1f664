"""What the features alone predict, as a term."""

import numpy as np

from ...._data.arrays import Floats, Ints
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample, positive
from ..term import Arrays, Prior, Term

_PENALTY = 1.0  # For features of about unit length
_FOLDS = 5


class Student(Term):
    """A ridge regression from the features to the labels and, on other rows, the models' beliefs.

    It averages the models' noise out over all the rows that share a word or a topic.
    """

    name = "student"

    def applies(self, task: TaskSummary) -> bool:
        return task.features

    def learn(self, sample: Sample) -> Arrays:
        assert sample.rows.features is not None
        weight = sample.weight * ~sample.held_out
        (rows,) = (weight * sample.rows.features.any(axis=1)).nonzero()
        weight, features, targets = weight[rows], sample.rows.features[rows], taught(sample)[rows]
        share, root = weight / positive(weight.sum()), np.sqrt(weight[:, None], dtype=np.float32)
        centre = share @ features
        features = root * (features - centre.astype(np.float32))
        slopes = _ridge(features, (root * targets).astype(np.float32))
        return {"slopes": slopes, "intercept": -centre @ slopes}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        assert evidence.rows.features is not None
        return predictions(evidence.rows.features, learned)[:, None]

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        bits = np.log2(max(task.n_options, 2))  # The log-odds that there are to gain
        return Prior(bits, 1.0, adapts=False)

    def credit(self, evidence: Evidence, parts: Floats) -> None:
        return None


def _ridge(features: Floats, targets: Floats) -> Floats:
    """Solve whichever is the smaller system: by features, or by rows."""
    n, d = features.shape
    if d <= n:
        return np.linalg.solve(features.T @ features + _PENALTY * np.eye(d), features.T @ targets)
    return features.T @ np.linalg.solve(features @ features.T + _PENALTY * np.eye(n), targets)


def taught(sample: Sample) -> Floats:
    return np.where(sample.labelled[:, None], sample.shares, sample.beliefs)


def predictions(features: Floats, learned: Arrays) -> Floats:
    """Return how much likelier than usual each class is; 0 on a row that has no features."""
    scores = features @ learned["slopes"].astype(features.dtype) + learned["intercept"]
    return np.asarray(scores * features.any(axis=1, keepdims=True))


def held_out_correlation(sample: Sample, groups: Ints) -> float:
    """Return how well the student predicts what it is taught, on groups that it has not seen."""
    assert sample.rows.features is not None
    features, fold = sample.rows.features, groups % _FOLDS
    guesses = np.zeros(sample.beliefs.shape)
    for k in np.unique(fold):
        learned = Student().learn(sample.hiding(fold == k))
        guesses[fold == k] = predictions(features[fold == k], learned)
    weight, targets = sample.weight * features.any(axis=1), taught(sample)
    targets = targets - weight @ targets / positive(weight.sum())
    size = np.sqrt((weight @ guesses**2).sum() * (weight @ targets**2).sum())
    return float((weight @ (guesses * targets)).sum() / positive(size))
