"""Scores of probabilities against gold positions."""

from typing import Any

import numpy as np

from .._data.arrays import Floats, Ints
from .._data.logits import as_logits
from .._estimators.training import all_rows

_CALIBRATION_BINS = 15
_LEAST_PROBABILITY = 1e-15


def log_loss_scorer(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Return the negative log loss; pass it as ``scoring`` to any search.

    Unlike ``"neg_log_loss"`` it works when a fold lacks some option or is wider than the fit, and
    it skips unlabelled rows.

    Examples
    --------
    >>> from sklearn.model_selection import cross_val_score
    >>> from skbp import BPEnsembleClassifier, log_loss_scorer
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> cross_val_score(BPEnsembleClassifier(), X, y, scoring=log_loss_scorer).shape
    (5,)
    """
    data, _ = all_rows(as_logits(X), y, sample_weight)
    losses = log_losses(estimator.predict_proba(X), data.gold)
    return -float(np.average(losses, weights=data.weight * data.labelled))


def log_losses(probabilities: Floats, gold: Ints) -> Floats:
    at_gold = probabilities[np.arange(len(gold)), gold]
    return np.asarray(-np.log(np.maximum(at_gold, _LEAST_PROBABILITY)))


def reliability(probabilities: Floats, gold: Ints, n_bins: int = _CALIBRATION_BINS) -> Floats:
    """Return (mean confidence, accuracy, share of questions) in equal-count confidence bins."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == gold
    bins = np.array_split(np.argsort(confidence, kind="stable"), min(n_bins, len(gold)))
    return np.array([(confidence[b].mean(), right[b].mean(), len(b) / len(gold)) for b in bins])


def summary(probabilities: Floats, gold: Ints) -> dict[str, float]:
    """Return accuracy, log loss, Brier score and calibration error."""
    truth = np.arange(probabilities.shape[1]) == gold[:, None]
    confidence, accuracy, share = reliability(probabilities, gold).T
    return {
        "accuracy": float((probabilities.argmax(axis=1) == gold).mean()),
        "log_loss": float(log_losses(probabilities, gold).mean()),
        "brier": float(((probabilities - truth) ** 2).sum(axis=1).mean()),
        "calibration_error": float(share @ np.abs(confidence - accuracy)),
    }
