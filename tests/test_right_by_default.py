"""Ordinary data that could mislead a fit: copies, groups, rare classes, picked rows, no labels."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbp import (
    BestSingleClassifier,
    BPEnsembleClassifier,
    LabelWarning,
    Logits,
    LogPoolClassifier,
    MajorityVoteClassifier,
)
from skbp._estimators.refitting import fit_copy
from skbp._estimators.training import all_rows

from .synthetic import pool


def votes_on(y, accuracies, width, random):
    wrong = (y[:, None] + random.randint(1, width, size=(len(y), len(accuracies)))) % width
    return np.where(random.rand(*wrong.shape) < accuracies, y[:, None], wrong)


def as_classes(votes, width, **more):
    return Logits.from_answers(votes, classes=list(range(width)), **more)


def only(y, labelled):
    return np.where(labelled, y, None)


def confidence(model, X):
    return model.predict_proba(X).max(axis=1).mean()


@pytest.fixture(scope="module")
def aliases():
    """Three models that each spell the right answer in their own way, and how often they do."""
    right = np.random.RandomState(0).rand(1500, 3) < [0.55, 0.85, 0.65]
    answers = np.where(right, ["us", "united states", "usa"], ["peru", "chile", "cuba"])
    return Logits.from_answers(answers), [["us", "usa", "united states"]] * 1500, right


@pytest.mark.parametrize(
    "model",
    [
        BPEnsembleClassifier(),
        BPEnsembleClassifier(fusion="paper"),
        BestSingleClassifier(),
        LogPoolClassifier(),
    ],
)
def test_every_accepted_answer_counts(aliases, model):
    X, y, right = aliases
    refitted = fit_copy(model, all_rows(X, y)[0].rows(np.arange(500)))
    assert refitted.score(X[500:], y[500:]) == pytest.approx(right[500:, 1].mean())


def test_every_accepted_answer_counts_in_the_tables(aliases):
    X, y, right = aliases
    ensemble = BPEnsembleClassifier().fit(X, y)
    assert_allclose(ensemble.model_table()["accuracy"], right.mean(axis=0))
    assert_allclose(ensemble.tables_["accuracy"], right.mean(axis=0), atol=0.002)
    assert_allclose(ensemble.model_table()["similarity"], 0)


@pytest.mark.parametrize("link", ["ids", "groups", "texts"])
@pytest.mark.parametrize("kind", ["logits", "votes"])
def test_copies_count_as_one_row(kind, link):
    scores, y = pool(1060, (0.9, 0.7, 0.5, 0.5), 5)

    def rows(which, **more):
        if kind == "logits":
            return Logits(scores.values[which], classes=list(range(5)), **more)
        return as_classes(scores.values[which].argmax(axis=2), 5, **more)

    copies, new = np.repeat(np.arange(60), 1 + np.arange(60) % 12), rows(slice(60, None))
    once = BPEnsembleClassifier().fit(rows(slice(60)), y[:60])
    often = BPEnsembleClassifier().fit(rows(copies, **{link: copies.astype(str)}), y[copies])
    assert_allclose(often.predict_proba(new), once.predict_proba(new), atol=1e-4)


def test_near_copies_add_little_confidence():
    random = np.random.RandomState(0)
    y = random.randint(6, size=1080)
    votes, copies = votes_on(y, [0.35] * 5, 6, random), np.tile(np.arange(80), 10)
    edited = np.where(random.rand(800, 5) < 0.1, random.randint(6, size=(800, 5)), votes[copies])
    once = BPEnsembleClassifier().fit(as_classes(votes[:80], 6), y[:80])
    often = BPEnsembleClassifier().fit(as_classes(edited, 6, groups=copies), y[copies])
    new = as_classes(votes[80:], 6)
    assert confidence(often, new) == pytest.approx(confidence(once, new), abs=0.03)


def test_groups_of_unrelated_rows_lose_nothing():
    X, y = pool(1600, (1.5, 0.7, 0.2))
    grouped = Logits(X.values[:600], groups=np.arange(600) // 50)
    fits = [BPEnsembleClassifier().fit(part, y[:600]) for part in (X[:600], grouped)]
    assert np.abs(np.subtract(*(fit.predict_proba(X[600:]) for fit in fits))).mean() < 0.01


@pytest.mark.parametrize(("width", "n_domains"), [(3, 1), (8, 1), (8, 2)])
def test_the_class_shares_of_a_few_groups_are_not_taken_for_everyones(width, n_domains):
    gains, excess = [], []
    for seed in range(4):
        random = np.random.RandomState(seed)
        shares = random.dirichlet([0.2] * width, size=8)
        y = np.concatenate([random.choice(width, 150, p=own) for own in shares])
        votes, groups = votes_on(y, [0.55] * 3, width, random), np.arange(1200) // 150
        X = as_classes(votes, width, groups=groups, domain=groups % n_domains)
        new_y, domain = random.randint(width, size=4000), np.arange(4000) % n_domains
        new = as_classes(votes_on(new_y, [0.55] * 3, width, random), width, domain=domain)
        ensemble = BPEnsembleClassifier().fit(X, y)
        accuracy = ensemble.score(new, new_y)
        gains.append(accuracy - MajorityVoteClassifier().fit(X).score(new, new_y))
        excess.append(confidence(ensemble, new) - accuracy)
    assert np.mean(gains) > -0.007
    assert abs(np.mean(excess)) < 0.03


@pytest.mark.parametrize("kind", ["logits", "votes"])
@pytest.mark.parametrize(("accuracy", "is_found"), [(0.85, True), (0.5, False)])
def test_a_rare_class_without_a_label_lives_if_the_models_agree_on_it(kind, accuracy, is_found):
    random = np.random.RandomState(0)
    y = (random.rand(3000) < 0.03) * (np.arange(3000) >= 150)
    votes = votes_on(y * 1, [accuracy] * 6, 2, random)
    X = as_classes(votes, 2)
    if kind == "logits":
        X = Logits(np.eye(2)[votes] * (1 + random.rand(3000, 6, 1)), classes=[0, 1])
    predicted = BPEnsembleClassifier().fit(X, only(y * 1, np.arange(3000) < 150)).predict(X)
    assert predicted[votes.all(axis=1)].mean() == pytest.approx(float(is_found), abs=0.1)
    assert (predicted == y).mean() >= 1 - y.mean()


@pytest.mark.parametrize("width", [2, 10, 120])
def test_without_labels_a_unanimous_vote_is_likely_for_any_number_of_classes(width):
    random = np.random.RandomState(0)
    votes = votes_on(random.randint(width, size=400), [0.7] * 5, width, random)
    X = as_classes(votes, width)
    unanimous = X[np.ptp(votes, axis=1) == 0]
    assert 0.75 < confidence(BPEnsembleClassifier().fit(X), unanimous) < 0.95


def test_without_labels_the_larger_of_two_camps_gains_no_weight():
    random = np.random.RandomState(0)
    y = random.randint(2, size=1500)
    lure = votes_on(y, [0.5], 2, random)[:, 0]
    votes = np.hstack([votes_on(lure, [0.9] * 4, 2, random), votes_on(y, [0.85] * 4, 2, random)])
    X = as_classes(votes, 2)
    vote = MajorityVoteClassifier().fit(X).score(X, y)
    assert BPEnsembleClassifier().fit(X).score(X, y) >= vote


def test_without_labels_a_little_more_confidence_earns_little_more_weight():
    X, _ = pool(2000, (1.0,) * 6)
    X.values[:, 0] *= 1.2
    weight = BPEnsembleClassifier().fit(X).correction_["share"]
    assert weight[0] < 1.8 * weight[1:].mean()


def test_a_y_with_no_label_yet_is_a_fit_without_labels(demo):
    X, _ = demo
    with pytest.warns(LabelWarning, match="no label yet"):
        ensemble = BPEnsembleClassifier().fit(X, [None] * len(X))
    assert_allclose(ensemble.predict_proba(X), BPEnsembleClassifier().fit(X).predict_proba(X))
    with pytest.raises(ValueError, match="label"):
        LogPoolClassifier().fit(X, [None] * len(X))


def reviewed(seed):
    """Return votes whose tied rows were picked for a sheet, the gold, and which rows those are."""
    random = np.random.RandomState(seed)
    y = random.randint(2, size=1500)
    votes = votes_on(y, [0.7, 0.7, 0.75, 0.75], 2, random)
    tied = (votes == [0, 0, 1, 1]).all(axis=1)
    return as_classes(votes, 2, picked=only("unsure", tied)), y, tied


@pytest.mark.parametrize("seed", range(4))
def test_rows_from_a_review_sheet_neither_warn_nor_spoil_the_fit(seed):
    X, y, tied = reviewed(seed)
    with warnings.catch_warnings(action="error"):
        ensemble = BPEnsembleClassifier().fit(X, only(y, tied))
    assert ensemble.score(X, y) > BPEnsembleClassifier().fit(X).score(X, y) - 0.01


def test_rows_from_a_review_sheet_teach_and_are_never_scored():
    X, y, tied = reviewed(0)
    ensemble = BPEnsembleClassifier().fit(X, only(np.zeros_like(y), tied))
    assert (ensemble.predict(X[tied]) == 0).all()
    assert ensemble.model_table()["accuracy"].isna().all()
    assert ensemble.score(X, y) == (ensemble.predict(X) == y)[~tied].mean()
    with pytest.raises(ValueError, match="at random"):
        ensemble.score(X[tied], y[tied])
