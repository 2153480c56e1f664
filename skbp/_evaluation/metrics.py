"""Scores of probabilities against gold answers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from .._data.arrays import Bools, Floats, Ints
from .._data.cells import as_text
from .._data.folds import question_groups
from .._data.labels import aligned, check_weights
from .._data.logits import replaced
from .._data.verdicts import gold_rows
from .._estimators.base import OptionClassifier
from .._estimators.fusing.baselines import leading_shares
from .._estimators.training import Training, all_rows
from .._estimators.validation import scorable

_CALIBRATION_BINS = 15
_LEAST_PROBABILITY = 1e-15


class AnswerKey(NamedTuple):
    """What is right on each row, and how much the row counts."""

    accepted: Bools  # (questions, outcomes); on a free-form question, several can be right
    weight: Floats
    answered: Bools  # Rows on which whoever is scored gave an answer. The others earn nothing.
    n_options: int  # Any further column is "none of them", which is no answer.
    chances: Floats | None = None  # Each answer's own, if the method lets several be right

    def mean(self, values: Floats) -> float:
        return float(np.average(values, weights=self.weight))

    def choices(self, probabilities: Floats) -> Floats:
        """Return each option's share of the answer given: tied options split it evenly."""
        return leading_shares(probabilities[:, : self.n_options]) * self.answered[:, None]

    def credit(self, probabilities: Floats) -> Floats:
        """Return how right each answer is, from 0 to 1."""
        right = self.accepted[:, : self.n_options]
        return np.asarray((self.choices(probabilities) * right).sum(axis=1))

    def confidence(self, probabilities: Floats) -> Floats:
        """Return the chance that is claimed for the answer given."""
        claimed = probabilities if self.chances is None else self.chances
        return np.asarray(claimed[:, : self.n_options].max(axis=1) * self.answered)

    def log_losses(self, probabilities: Floats) -> Floats:
        at_gold = (probabilities * self.accepted).sum(axis=1)
        return np.asarray(-np.log(np.maximum(at_gold, _LEAST_PROBABILITY)))

    def reliability(self, probabilities: Floats, n_bins: int = _CALIBRATION_BINS) -> Floats:
        """Return (mean confidence, accuracy, share of the weight) in equal-count bins."""
        confidence, credit = self.confidence(probabilities), self.credit(probabilities)
        # Equal confidences share their mean credit, so that the order of the rows cannot matter.
        level = np.unique(confidence.round(6), return_inverse=True)[1]
        credit = (np.bincount(level, self.weight * credit) / np.bincount(level, self.weight))[level]
        bins = np.array_split(np.argsort(confidence, kind="stable"), min(n_bins, len(credit)))
        sums = np.array([[self.weight[b] @ x[b] for x in (confidence, credit)] for b in bins])
        totals = np.array([self.weight[b].sum() for b in bins])
        return np.column_stack([sums / totals[:, None], totals / totals.sum()])

    def summary(self, probabilities: Floats) -> dict[str, float]:
        """Return accuracy, log loss, Brier score and calibration error."""
        at_gold = (probabilities * self.accepted).sum(axis=1)
        elsewhere = (probabilities**2 * ~self.accepted).sum(axis=1)
        confidence, accuracy, share = self.reliability(probabilities).T
        return {
            "accuracy": self.mean(self.credit(probabilities)),
            "log_loss": self.mean(self.log_losses(probabilities)),
            "brier": self.mean((1 - at_gold) ** 2 + elsewhere),
            "calibration_error": float(share @ np.abs(confidence - accuracy)),
        }

    def confusions(self, probabilities: Floats) -> Floats:
        """Count the answers given to each gold option; the last column is for no answer."""
        given = np.column_stack([self.choices(probabilities), ~self.answered])
        return np.asarray((self.accepted.T * self.weight) @ given)


def answer_key(data: Training) -> AnswerKey:
    """Return the key to labelled rows. The repeats of a question share the weight of one row."""
    X = data.X
    question = question_groups(replaced(X, groups=None))
    weight = 1 / np.bincount(question)[question]
    return AnswerKey(data.right, weight, np.asarray(X.answered.any(axis=1)), X.shape[2])


def unmatched_golds(data: Training, y: Any) -> dict[int, str]:
    """Return, by row, the free-form golds that no model gave. No column holds their text."""
    if not data.X.free_form:
        return {}
    golds = [None if isinstance(x, Mapping) else x for x in gold_rows(data.X, aligned(data.X, y))]
    missed = pd.Series(golds, dtype=object)[data.gold == data.X.shape[2]]
    texts = missed.explode().dropna().map(as_text)
    return dict(texts.groupby(level=0).agg(" or ".join).items())


def macro_f1(confusions: Floats) -> float:
    """Return the mean F1 of the classes that were right, or were chosen, on some row."""
    occurrences = confusions.sum(axis=1) + confusions[:, :-1].sum(axis=0)
    used = occurrences > 0
    return float(np.mean(2 * confusions.diagonal()[used] / occurrences[used]))


def kappa(confusions: Floats, ranks: Ints | None) -> float:
    """Return Cohen's kappa, with quadratic weights if the classes have ranks.

    No answer is as bad as the widest miss. scikit-learn's function takes no tied answers.
    """
    miss = np.ones(confusions.shape)
    if ranks is None:
        np.fill_diagonal(miss, 0)
    else:
        miss[:, :-1] = (np.subtract.outer(ranks, ranks) / max(len(ranks) - 1, 1)) ** 2
    by_chance = confusions.sum(axis=1) @ miss @ confusions.sum(axis=0) / confusions.sum()
    return float(1 - (miss * confusions).sum() / by_chance) if by_chance else np.nan


def log_loss_scorer(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Return the negative log loss; pass it as ``scoring`` to any search.

    Unlike ``"neg_log_loss"`` it works on free-form answers, and when a fold lacks some option or is
    wider than the fit, and it skips unlabelled rows and those not picked at random. ``X`` is
    whatever the estimator takes, even raw questions.

    See Also
    --------
    tune : Searches the ensemble's parameters by this measure.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from skbp import BPEnsembleClassifier, log_loss_scorer
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> cross_val_score(BPEnsembleClassifier(), X, y, scoring=log_loss_scorer).shape
    (5,)
    """
    estimator = getattr(estimator, "best_estimator_", estimator)
    if isinstance(estimator, Pipeline):
        transformed = estimator[:-1].transform(X) if len(estimator) > 1 else X
        return log_loss_scorer(estimator[-1], transformed, y, sample_weight)
    if isinstance(estimator, OptionClassifier):
        scores, probabilities = estimator._answered(X)
        data, _ = all_rows(scores, y)
        accepted, labelled = data.right, scorable(data)
    else:
        probabilities, labels = estimator.predict_proba(X), pd.Index(np.ravel(y))
        columns = pd.Index(estimator.classes_).get_indexer(labels)
        accepted = np.arange(probabilities.shape[1]) == columns[:, None]
        labelled = np.asarray(labels.notna())
    weight = check_weights(sample_weight, len(labelled)) * labelled
    if not weight.any():
        raise ValueError("No question has a label, so there is nothing to score.")
    key = AnswerKey(accepted, weight, labelled, accepted.shape[1])
    return -key.mean(key.log_losses(probabilities))
