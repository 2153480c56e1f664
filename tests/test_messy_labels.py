"""Labels and scores that would mislead a fit are pointed out, or do no harm."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbp import BPEnsembleClassifier, DomainWarning, LabelWarning, Logits

from .synthetic import pool
from .test_votes import by_letter


def with_gold_at(position, values, y):
    turned = (np.arange(4) + (y - position)[:, None, None]) % 4
    return np.take_along_axis(values, turned, axis=2)


@pytest.mark.parametrize("as_votes", [False, True])
@pytest.mark.parametrize("exceptions", [0, 0.01, 0.1])
def test_a_layout_that_gives_the_answer_away_is_not_learned(exceptions, as_votes):
    X, y = pool(2000, (1.2, 1.0, 0.8))
    build = (lambda v: by_letter(v.argmax(axis=2))) if as_votes else Logits
    first = np.where(np.random.RandomState(1).rand(1000) < exceptions, y[:1000], 0)
    with pytest.warns(LabelWarning, match="in one position"):
        model = BPEnsembleClassifier().fit(
            build(with_gold_at(first, X.values[:1000], y[:1000])), first
        )
    honest = BPEnsembleClassifier().fit(build(X.values[:1000]), y[:1000])
    shuffled = build(X.values[1000:]), y[1000:]
    assert model.score(*shuffled) > honest.score(*shuffled) - 0.02


def test_labels_out_of_order_are_pointed_out_and_weak_models_are_not():
    X, y = pool(300, (0.5, 0.4, 0.3))
    with warnings.catch_warnings(action="error"):
        BPEnsembleClassifier().fit(X, y)
    with pytest.warns(LabelWarning, match="no better than chance"):
        BPEnsembleClassifier().fit(X, np.roll(y, 1))


def test_a_series_is_aligned_with_the_ids_or_refused():
    X, y = pool(200)
    ids = [f"q{row}" for row in range(200)]
    X, series = Logits(X.values, ids=ids), pd.Series(y, index=ids)
    expected = BPEnsembleClassifier().fit(X, y)
    aligned = BPEnsembleClassifier().fit(X, series[::-1])
    assert_allclose(aligned.predict_proba(X), expected.predict_proba(X))
    assert expected.score(X, series[::-1]) == expected.score(X, y)
    with pytest.raises(ValueError, match="index"):
        BPEnsembleClassifier().fit(X, series[::-1].rename({"q0": "other"}))


@pytest.mark.parametrize("fusion", ["learned", "paper"])
@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("model", range(4))
def test_one_models_zero_is_no_veto(fusion, labelled, model):
    X, y = pool(600, (1.5, 1.4, 1.4, 1.3))
    ensemble = BPEnsembleClassifier(fusion=fusion).fit(X, y if labelled else None)
    values = np.tile([6.0, 0, 0, 0], (1, 4, 1))
    values[0, model] = [-np.inf, 0, 0, 0]
    assert ensemble.predict(values) == 0


def test_domains_of_one_row_teach_nothing_and_say_so():
    X, y = pool(300)
    with pytest.warns(DomainWarning, match="teach"):
        ensemble = BPEnsembleClassifier().fit(Logits(X.values, np.arange(300)), y)
    assert ensemble.tables_["domain_relational"].shape[0] == 1


def test_unlabelled_rows_pin_down_position_bias():
    gains = []
    for seed in range(5):
        X, y = pool(3000, (1.3, 1.2, 1.0), seed=seed)
        X.values += np.random.RandomState(seed).normal(scale=1.5, size=(3, 4))
        known = np.where(np.arange(1500) < 20, y[:1500], np.nan)
        fits = (
            BPEnsembleClassifier().fit(X[:1500], known),
            BPEnsembleClassifier().fit(X[:20], y[:20]),
        )
        gains.append(fits[0].score(X[1500:], y[1500:]) - fits[1].score(X[1500:], y[1500:]))
    assert np.mean(gains) > 0.005


def test_a_failed_fit_leaves_nothing_of_the_last():
    X, y = pool(100)
    ensemble = BPEnsembleClassifier().fit(X, y)
    with pytest.raises(ValueError, match="class_weight"):
        ensemble.set_params(class_weight="balanced").fit(X, y)
    with pytest.raises(ValueError, match="not fitted"):
        ensemble.predict(X)


@pytest.mark.parametrize("y", [["A", "B", "Q", "A"], ["x y", "z w", "Q", "x y"], [0, 1, 7, 0]])
def test_the_odd_label_is_the_one_that_is_blamed(y):
    X = Logits.from_answers([["A", "B"]] * 4, options=["x y", "z w"])
    with pytest.raises(ValueError, match="Row 2"):
        BPEnsembleClassifier().fit(X, y)
