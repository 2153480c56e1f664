"""Fitting copies of an estimator on parts of the data."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._data.arrays import Floats, Ints
from .._data.logits import Logits
from .._data.outcomes import has_outcome, n_outcomes
from .._warnings import DomainWarning, LabelWarning, MissingAnswerWarning, ScoreWarning
from .base import OptionClassifier
from .fusing.ensemble import BPEnsembleClassifier
from .training import Folds, Training, all_rows, usable


@contextmanager
def expected_gaps(*, of_domains: bool = True) -> Iterator[None]:
    """Hide warnings that a part of the data causes though the whole is sound."""
    with warnings.catch_warnings():
        for kind in (MissingAnswerWarning, ScoreWarning, LabelWarning):
            warnings.simplefilter("ignore", kind)
        if of_domains:
            warnings.simplefilter("ignore", DomainWarning)
        yield


def supervised_rows(X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Training, str]:
    """Return every row and the alphabet of ``y``, once some row is known to be of use."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None. Give it.")
    data, alphabet = all_rows(X, y, sample_weight, groups)
    usable(data, needs_labels=True)
    return data, alphabet


def fold_fits(estimator: Any, data: Training, folds: Folds) -> Iterator[tuple[Any, Ints]]:
    """Yield a copy fitted on each fold's fit rows, and the rows that it has not seen."""
    answered = np.asarray(data.X.answered.any(axis=1))
    for fit_rows, rows in folds:
        with expected_gaps():
            model = fit_copy(estimator, data.rows(fit_rows[answered[fit_rows]]))
        yield model, rows


def out_of_fold(fits: Iterable[tuple[Any, Ints]], data: Training) -> tuple[Floats, Floats]:
    """Return the held-out rows' probabilities, and each outcome's own chance of being right."""
    probabilities, chances = np.zeros((2, len(data.X), n_outcomes(data.X)))
    for model, rows in fits:
        with expected_gaps():
            X = data.X[rows]
            probabilities[rows] = predictions(model, X)
            chances[rows] = outcome_chances(model, X, probabilities[rows])
    return probabilities, chances


def predictions(model: Any, X: Logits) -> Floats:
    """Return a model's probabilities. It is not asked about rows that nobody answered."""
    probabilities, answered = guesses(X), X.answered.any(axis=1)
    if answered.any():
        probabilities[answered] = outcome_probabilities(model, X[answered])
    return probabilities


def guesses(X: Logits) -> Floats:
    """Return equal probabilities for each question's outcomes."""
    possible = has_outcome(X)
    return np.asarray(possible / possible.sum(axis=1, keepdims=True))


def fit_copy(estimator: Any, data: Training) -> Any:
    """Fit a clone, with the unlabelled rows if it can take them."""
    model, takes_unlabelled = unfitted_copy(estimator)
    route, _ = last_step(model)
    if not takes_unlabelled:
        data = data if data.labelled.all() else data.rows(data.labelled)
        data = data._replace(between=None)  # It would take 3.4 for a class of its own.
    weights = {} if (data.weight == 1).all() else {f"{route}sample_weight": data.weight}
    return model.fit(data.X, data.y, **weights)


def unfitted_copy(estimator: Any) -> tuple[Any, bool]:
    """Return a clone, by default of the ensemble, and whether it takes NA in ``y``."""
    model = BPEnsembleClassifier() if estimator is None else clone(estimator)
    return model, isinstance(last_step(model)[1], OptionClassifier)


def outcome_probabilities(model: Any, X: Logits, features: Any = None) -> Floats:
    """Return any fitted classifier's probabilities, with a column for each outcome of ``X``.

    A classifier from elsewhere has columns only for the labels that it was fitted on. It gets
    ``features`` in place of ``X``, if there are any.
    """
    given = np.asarray(model.predict_proba(X if features is None else features))
    if X.free_form:
        return given
    labels = getattr(model, "classes_", np.arange(0))
    if X.classes is not None:
        columns = pd.Index(X.classes).get_indexer(pd.Index(labels))
    elif len(labels) == given.shape[1] and np.asarray(labels).dtype.kind in "iuf":
        columns = np.asarray(labels, np.intp)
    else:
        columns = np.arange(given.shape[1])
    known = (columns >= 0) & (columns < X.shape[2])
    probabilities = np.zeros((len(X), X.shape[2]))
    probabilities[:, columns[known]] = given[:, known]
    return probabilities


def outcome_chances(model: Any, X: Logits, probabilities: Floats) -> Floats:
    """Return each outcome's own chance of being right: its probability, unless several can be."""
    last = last_step(model)[1]
    if not (X.free_form and isinstance(last, OptionClassifier)):
        return probabilities
    return last._chances(X, probabilities)


def last_step(model: Any) -> tuple[str, Any]:
    """Return the prefix that routes a fit parameter to a Pipeline's classifier, and that."""
    if not isinstance(model, Pipeline):
        return "", model
    name, step = model.steps[-1]
    route, last = last_step(step)
    return f"{name}__{route}", last
