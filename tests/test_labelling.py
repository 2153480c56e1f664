"""Choosing rows, measuring the finished file, and teaching a student."""

import pickle
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import skbp
from skbp import BPEnsembleClassifier, TextEmbedder
from skbp._data.logits import replaced
from skbp._evaluation.finished import _errors

from .texts import first, messages


@pytest.fixture(scope="module")
def fitted():
    X, y = messages(500, seed=3)
    return make_pipeline(TextEmbedder(), BPEnsembleClassifier()).fit(X, first(y, 100)), X, y


def test_chosen_rows_cover_the_clusters_that_have_no_label():
    X, y = messages(200)
    cluster = np.arange(200) % 10
    X = replaced(X, features=np.eye(10)[cluster])
    rows = skbp.choose_rows(BPEnsembleClassifier().fit(X), X, first(y, 4), 6)
    assert sorted(cluster[rows]) == [4, 5, 6, 7, 8, 9]


def test_without_features_the_closest_calls_come_first_and_repeats_last(demo):
    X = demo[0][[*range(50), *range(50)]]
    ensemble = BPEnsembleClassifier().fit(*demo)
    rows = skbp.choose_rows(ensemble, X, None, 500)
    assert (sorted(rows), len(set(X.ids[rows[:50]]))) == (list(range(100)), 50)
    top = np.sort(ensemble.predict_proba(X[rows[:50]]))
    assert (np.diff(top[:, -1] - top[:, -2]) >= -1e-12).all()


def test_a_loop_from_no_labels_measures_the_finished_file():
    X, truth = messages(400)
    X = TextEmbedder().fit_transform(X)
    y, picked = np.full((2, len(X)), None)
    model = BPEnsembleClassifier().fit(X)
    assert "Only 0 rows" in str(skbp.estimate_accuracy(model, X, None))
    for _ in range(3):
        rows, reasons = skbp.draw_sheet(model, X, y, 50)
        y[rows], picked[rows] = truth[rows], reasons
        X = replaced(X, picked=picked)
        model.fit(X, y)
    found = skbp.estimate_accuracy(model, X, y, error_rate=0.2)
    assert (found.n_labelled, found.n_random) == (150, 60)
    right = np.where(pd.isna(y), model.predict(X), y) == truth
    assert found.low <= right.mean() <= found.high < found.low + 0.2
    assert found.n_accepted
    assert pd.isna(y[found.accepted]).all()
    assert right[found.accepted].mean() > 0.8
    assert skbp.estimate_accuracy(model, X, truth)[:3] == (1, 1, 1)


@pytest.mark.parametrize("rate", [0.02, 0.2, 0.5])
def test_the_bounds_cover_the_errors_that_are_left(rate):
    wrong, left = np.random.RandomState(0).binomial([[30], [80]], rate, (2, 1000))
    bounds = {k: _errors(k, 30, 80, 1, 0.95) for k in set(wrong)}
    assert (
        np.mean([bounds[k][2] <= n <= bounds[k][1] for k, n in zip(wrong, left, strict=True)])
        > 0.95
    )


def test_the_bounds_allow_for_luck_where_few_errors_are_left():
    assert _errors(8, 80, 200, 0.1, 0.95)[2] == 0


def test_a_student_learns_from_unlabelled_rows_and_knows_its_accuracy(fitted, tmp_path):
    model, X, y = fitted
    student = skbp.distill(model, X, first(y, 100))
    new, truth = messages(500, seed=1)
    votes = BPEnsembleClassifier().fit(X)
    assert skbp.distill(votes, X).score(new.texts, truth) > votes.score(new, truth)
    accuracy = student.score(list(new.texts), truth)
    assert student.n_scored_ == 100
    assert student.accuracy_ == pytest.approx(accuracy, abs=0.08)
    assert student.ensemble_accuracy_ == pytest.approx(model.score(new, truth), abs=0.08)
    skbp.save_ensemble(tmp_path / "s", student)
    loaded = skbp.load_ensemble(tmp_path / "s")
    np.testing.assert_array_equal(loaded.predict_proba(new), student.predict_proba(new.texts))
    assert b"word" not in pickle.dumps(loaded)
    assert np.isfinite(loaded.predict_proba(["", None])).all()


def test_a_student_says_what_it_needs(fitted, demo):
    _, X, _ = fitted
    plain = BPEnsembleClassifier().fit(X)
    assert np.isnan(skbp.distill(plain, X).accuracy_)
    with pytest.raises(ValueError, match="no texts"):
        skbp.distill(plain, replaced(X, texts=None))
    with pytest.raises(ValueError, match="classes="):
        skbp.distill(BPEnsembleClassifier().fit(*demo), demo[0])
    with pytest.raises(ValueError, match="Call fit first"):
        skbp.distill(BPEnsembleClassifier(), X)
    with pytest.raises(ValueError, match="Give one for each"):
        skbp.distill(plain, X).predict("Where is my card?")


class Voter:
    """Votes as a model of ``messages(900)`` did, and logs what it was asked."""

    asked: ClassVar = set()

    def __init__(self, model):
        X, _ = messages(900)
        self.votes = dict(zip(X.texts, X.answers[:, int(model)], strict=True))

    def identity(self):
        return None

    def classify(self, requests):
        self.asked.update(item.text for item in requests)
        for k, item in enumerate(requests):
            yield {k: ([-2.0 * (name != self.votes[item.text]) for name in item.labels], 1)}


def test_a_cascade_asks_no_model_where_the_student_is_sure(tmp_path):
    X, y = messages(900)
    specs = [{"model": str(k), "backend": Voter} for k in range(2)]
    extractor = skbp.LogitExtractor(specs, classes=X.classes, cache=None, progress=False)
    cascade = skbp.CascadeClassifier(extractor, tolerance=0.01, student=skbp.StudentClassifier())
    cascade.fit(list(X.texts[:600]), y[:600])
    new, truth = list(X.texts[600:]), y[600:]
    Voter.asked.clear()
    report = cascade.explain(new)
    free = report.calls == 0
    assert 0.3 < free.mean() < 1
    assert Voter.asked == set(X.texts[600:][~free])
    assert (report.logits.answered == report.models_used).all()
    stored = extractor.transform(new)
    np.testing.assert_allclose(cascade.predict_proba(stored), report.probabilities, atol=1e-5)
    curve = cascade.curve(stored, truth)
    assert curve["calls"].iloc[[0, -1]].tolist() == [0, 2]
    assert cascade.score(new, truth) > curve["accuracy"].iloc[-1] - 0.02
    assert cascade.models_used(replaced(stored, texts=None)).any(axis=1).all()
    skbp.save_ensemble(tmp_path / "c", cascade.set_params(extractor=None))
    assert (skbp.load_ensemble(tmp_path / "c").predict(stored) == cascade.predict(stored)).all()


def test_a_cascade_does_not_lean_on_a_student_that_knows_nothing():
    X, y = messages(400)
    X = replaced(X[:, :2], texts=X.texts[::-1])
    cascade = skbp.CascadeClassifier(student=skbp.StudentClassifier()).fit(X[:300], y[:300])
    assert cascade.models_used(X[300:]).any(axis=1).mean() > 0.97
