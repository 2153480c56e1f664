"""Fitting copies of an estimator on parts of the data."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.base import clone

from .._data.arrays import Floats, Ints
from .._data.outcomes import n_outcomes
from .._warnings import DomainWarning, LabelWarning, MissingAnswerWarning, ScoreWarning
from .fusing.ensemble import BPEnsembleClassifier
from .training import Training


@contextmanager
def expected_gaps(*, of_domains: bool = True) -> Iterator[None]:
    """Hide warnings that a part of the data causes though the whole is sound."""
    with warnings.catch_warnings():
        for kind in (MissingAnswerWarning, ScoreWarning, LabelWarning):
            warnings.simplefilter("ignore", kind)
        if of_domains:
            warnings.simplefilter("ignore", DomainWarning)
        yield


def out_of_fold(estimator: Any, data: Training, folds: Sequence[tuple[Ints, Ints]]) -> Floats:
    """Return each question's probabilities from a copy of the estimator that never saw it."""
    probabilities = np.zeros((len(data.X), n_outcomes(data.X)))
    with expected_gaps():
        for fit_rows, rows in folds:
            model = fit_copy(estimator, data.rows(fit_rows))
            part = model.predict_proba(data.X[rows])[:, : probabilities.shape[1]]
            probabilities[rows, : part.shape[1]] = part
    return probabilities


def fit_copy(estimator: Any, data: Training) -> Any:
    """Fit a clone, by default of ``BPEnsembleClassifier()``."""
    model = BPEnsembleClassifier() if estimator is None else clone(estimator)
    weights = {} if (data.weight == 1).all() else {"sample_weight": data.weight}
    return model.fit(data.X, data.y, **weights)
