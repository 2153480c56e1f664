"""Held-out probabilities from copies of any classifier."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbp import Logits, MeanProbabilityClassifier
from skbp._estimators.training import all_rows
from skbp._estimators.validation import cross_validation

from .synthetic import pool


def held_out(estimator, X, y, sample_weight=None):
    data, _ = all_rows(X, y, sample_weight)
    return cross_validation(data, 3, 0).probabilities(estimator), data.gold[data.labelled]


@pytest.mark.parametrize("classes", [None, ["d", "a", "c", "b"]])
def test_a_foreign_classifier_gets_labelled_rows_and_keeps_its_columns(classes):
    X, y = pool(300)
    labels = [None if k == 1 else classes[k] if classes else k for k in y]
    flat = FunctionTransformer(lambda X: X.values.reshape(len(X), -1))
    probabilities, gold = held_out(
        make_pipeline(flat, LogisticRegression()), Logits(X.values, classes=classes), labels, 2
    )
    assert (probabilities.argmax(axis=1) == gold).mean() > 0.85
    assert_allclose(probabilities.sum(axis=1), 1)


def test_every_fold_gets_the_unlabelled_rows():
    sizes = []

    class Counting(MeanProbabilityClassifier):
        def fit(self, X, y):
            sizes.append(len(X))
            return super().fit(X, y)

    X, y = pool(100)
    held_out(Counting(), X, np.where(np.arange(100) < 30, y, np.nan))
    assert sizes == [90, 90, 90]
