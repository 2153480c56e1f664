"""Rows help each other through their texts, where those tell anything."""

import pickle

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import skbp
from skbp import BPEnsembleClassifier, TextEmbedder
from skbp._data.logits import replaced
from skbp._evaluation.advice import on_fusing

from .texts import first, messages


@pytest.fixture(scope="module")
def fitted():
    X, y = messages(900)
    model = make_pipeline(TextEmbedder(), BPEnsembleClassifier()).fit(X[:600], first(y[:600], 100))
    plain = BPEnsembleClassifier().fit(X[:600], first(y[:600], 100))
    return model, plain, X[600:], y[600:]


def test_the_text_corrects_the_votes(fitted):
    model, plain, X, y = fitted
    assert (model[-1].uses_features_, plain.uses_features_) == (True, False)
    assert model.score(X, y) > plain.score(X, y) + 0.08


def test_a_row_with_no_text_gets_the_answer_of_the_votes(fitted):
    model, plain, X, _ = fitted
    blank = np.arange(len(X)) % 3 == 0
    some = replaced(X, texts=np.where(blank, None, X.texts))
    found = model.predict_proba(some)
    np.testing.assert_allclose(found[blank], plain.predict_proba(X[blank]))
    np.testing.assert_allclose(found[~blank], model.predict_proba(X[~blank]), atol=1e-5)
    report = model[-1].explain(model[0].transform(some), history=True)
    np.testing.assert_allclose(report.probabilities, found)
    for term in ("neighbours", "student"):
        assert (report.terms[term].any(axis=1) == ~blank).all()
    np.testing.assert_allclose(model.predict_proba(replaced(X, texts=None)), plain.predict_proba(X))


def test_forgetting_the_embedder_is_noticed(fitted):
    model, _, X, _ = fitted
    with pytest.warns(skbp.SkbpWarning, match="X has none"):
        model[-1].predict(X)
    with pytest.raises(ValueError, match="X has 2 features"):
        model[-1].predict(replaced(X, features=np.ones((len(X), 2))))


@pytest.mark.parametrize("copies", [1, 4])
def test_texts_that_tell_nothing_change_nothing(copies):
    """Edited copies share their label and their votes, and so seem to predict each other."""
    X, y = messages(600 // copies)
    random, rows = np.random.RandomState(0), np.repeat(np.arange(len(X)), copies)
    words = random.randint(300, size=(len(X), 12))[rows]
    words[np.arange(len(rows)), random.randint(12, size=len(rows))] = 300 + rows % 7
    X = replaced(X[rows], texts=np.array([" ".join(f"w{k}x" for k in w) for w in words], object))
    model = make_pipeline(TextEmbedder(), BPEnsembleClassifier()).fit(X, y[rows])
    assert not model[-1].uses_features_


def test_features_of_any_scale_work():
    X, y = messages(600)
    signal = np.unique(y, return_inverse=True)[1] + np.random.RandomState(0).normal(0, 0.2, 600)
    X = replaced(X, features=np.column_stack([1e4 * signal, np.ones(600)]))
    assert BPEnsembleClassifier().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


def test_clusters_stand_in_for_absent_domains():
    random = np.random.RandomState(0)
    subject, y = random.randint(2, size=(2, 900))
    values = random.normal(size=(900, 2, 4))
    values[np.arange(900), subject, y] += 2 + subject  # Each model knows one subject.
    X = skbp.Logits(values, features=np.eye(2)[subject] + random.normal(0, 0.01, (900, 2)))
    model = BPEnsembleClassifier().fit(X[:600], y[:600])
    assert model.uses_features_
    assert model.score(X[600:], y[600:]) > model.score(values[600:], y[600:]) + 0.02
    noise = replaced(X, features=random.normal(size=(900, 5)))
    assert not BPEnsembleClassifier().fit(noise, y).uses_features_
    given = replaced(X, domain=subject.astype(object))
    assert not BPEnsembleClassifier().fit(given, y).uses_features_


def test_a_saved_pipeline_predicts_alike_and_holds_no_word(fitted, tmp_path):
    model, _, X, _ = fitted
    skbp.save_ensemble(tmp_path / "e", model)
    loaded = skbp.load_ensemble(tmp_path / "e")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert "word" in X.texts[0]
    assert b"word" not in pickle.dumps(loaded)


def test_an_embedder_that_names_a_server_needs_trust(tmp_path):
    skbp.save_ensemble(tmp_path / "e", TextEmbedder({"model": "a", "base_url": "http://a.invalid"}))
    with pytest.raises(skbp.ReadError, match="--trust"):
        skbp.load_ensemble(tmp_path / "e")


@pytest.mark.parametrize(
    "texts", [["?"], ["", " "], ["a", "a"], ["猫", "犬が", None], ["x" * 10**5]]
)
def test_any_text_can_be_embedded(texts):
    X = skbp.Logits(np.zeros((len(texts), 1, 2)), texts=texts)
    features = TextEmbedder().fit_transform(X).features
    assert (features is None) == (texts[0] == "")


def test_a_comparison_says_what_the_text_earned():
    X, y = messages(300)
    result = skbp.compare(TextEmbedder().fit_transform(X), y, cv=2)
    plain = skbp.compare(X, y, cv=2)
    assert "text" not in repr(plain)
    np.testing.assert_allclose(
        result.probabilities["ensemble without text"], plain.probabilities["ensemble"]
    )
    assert "the text earned +" in result.verdict
    assert "the text earned +" in on_fusing(result._marks, suspect_labels=False).reason
    noise = replaced(X, features=np.random.RandomState(0).rand(300, 5))
    assert "earned nothing" in skbp.compare(noise, y, cv=2).verdict
