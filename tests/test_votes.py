"""The ensemble on what models write: votes, samples and free-form answers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

from skbp import BPEnsembleClassifier, LabelWarning, Logits, MajorityVoteClassifier

LETTERS = list("ABCD")


def voters(n, accuracies, width=4, seed=0):
    """Return independent votes as positions, and the gold."""
    random = np.random.RandomState(seed)
    gold = random.randint(width, size=n)
    wrong = (gold[:, None] + random.randint(1, width, size=(n, len(accuracies)))) % width
    return np.where(random.rand(*wrong.shape) < accuracies, gold[:, None], wrong), gold


def sums(n, seed=0):
    """Return five models' numbers, which are mostly wrong on a third of the questions."""
    random = np.random.RandomState(seed)
    gold, chance = random.randint(100, 900, size=n), random.choice([0.1, 0.8, 0.9], size=(n, 1))
    wrong = gold[:, None] + random.choice([-1, 1], (n, 5)) * random.randint(1, 30, size=(n, 5))
    return np.where(random.rand(n, 5) < chance, gold[:, None], wrong).astype(str), gold.astype(str)


def by_letter(votes, **more):
    return Logits.from_answers(votes.tolist(), options=LETTERS, **more)


@pytest.mark.parametrize("n_labels", [0, 30, 100])
def test_few_labels_do_not_spoil_an_even_vote(n_labels):
    gains = []
    for seed in range(5):
        votes, y = voters(2000, [0.6] * 7, seed=seed)
        X, known = by_letter(votes), np.where(np.arange(500) < n_labels, y[:500], np.nan)
        ensemble = BPEnsembleClassifier().fit(X[:500], known if n_labels else None)
        vote = MajorityVoteClassifier().fit(X[:500])
        gains.append(ensemble.score(X[500:], y[500:]) - vote.score(X[500:], y[500:]))
    assert np.mean(gains) > -0.01


def test_models_that_err_together_count_for_less():
    votes, y = voters(3000, [0.6, 0.7, 0.7])
    X = by_letter(votes[:, [0, 0, 0, 0, 1, 2]])
    apart = BPEnsembleClassifier().fit(by_letter(votes)[:1000], y[:1000])
    score = BPEnsembleClassifier().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    assert score > apart.score(by_letter(votes)[1000:], y[1000:]) - 0.02
    assert score > MajorityVoteClassifier().fit(X).score(X[1000:], y[1000:]) + 0.1


def test_agreement_among_samples_counts_only_where_it_tells_something():
    sampled, y = voters(2000, [0.6] * 9)
    stubborn = np.repeat(sampled[:, 8:], 8, axis=1)  # Eight samples that are worth one.
    X = by_letter(np.stack([sampled[:, :8], stubborn], axis=1))
    ensemble = BPEnsembleClassifier().fit(X[:1000], y[:1000])
    assert ensemble.score(X[1000:], y[1000:]) > 0.88
    assert MajorityVoteClassifier().fit(X).score(X[1000:], y[1000:]) < 0.75


@pytest.mark.parametrize("scale", [1, 100])
def test_stated_confidence_is_used_on_any_scale(scale):
    votes, y = voters(2000, [0.6, 0.6])
    stated = scale * (
        0.5 + 0.3 * (votes == y[:, None]) + 0.2 * np.random.RandomState(1).rand(2000, 2)
    )
    X = by_letter(votes, confidence=stated)
    assert BPEnsembleClassifier().fit(X[:300], y[:300]).score(X[300:], y[300:]) > 0.8


def test_none_of_them_is_an_honest_probability():
    answers, y = sums(3000)
    X = Logits.from_answers(answers, match="number")
    none = BPEnsembleClassifier().fit(X[:1000], y[:1000]).predict_proba(X[1000:])[:, -1]
    missed = (answers != y[:, None]).all(axis=1)[1000:]
    for rows in np.array_split(none.argsort(), 4):
        assert none[rows].mean() == pytest.approx(missed[rows].mean(), abs=0.06)
    assert none[missed].mean() > 0.5


def test_a_gold_that_no_model_gave_is_scored_as_a_miss():
    answers, y = sums(400)
    X = Logits.from_answers(answers, match="number")
    ensemble = BPEnsembleClassifier().fit(X, y)
    assert ensemble.score(X, y) == (ensemble.predict(X) == y).mean() < 0.9


def test_a_candidates_position_teaches_nothing():
    """At fit the gold is always the shorter text, and so the first candidate."""
    right = np.random.RandomState(0).rand(400, 2) < 0.7
    X = Logits.from_answers(np.where(right, "a", "zz"))
    ensemble = BPEnsembleClassifier().fit(X, ["a"] * 400)
    one, other = ensemble.predict_proba(Logits.from_answers([["a", "zz"], ["zz", "a"]]))
    assert_allclose(one, other[[1, 0, 2]])


@pytest.mark.parametrize("labelled", [True, False])
def test_the_order_of_models_and_of_samples_changes_no_probability(labelled):
    answers, y = sums(300)
    cells = np.stack([answers[:, :3], answers[:, 2:], answers[:, [0, 1, 3]]], axis=1)
    results = []
    for given in (cells, cells[:, [2, 0, 1]][:, :, ::-1]):
        X = Logits.from_answers(given.tolist(), match="number")
        results.append(BPEnsembleClassifier().fit(X, y if labelled else None).predict_proba(X))
    assert_allclose(*results, atol=1e-4)


@pytest.mark.parametrize("fusion", ["learned", "paper"])
def test_free_form_answers_go_through_scikit_learn(fusion):
    answers, y = sums(300)
    pipeline = make_pipeline(BPEnsembleClassifier(fusion=fusion))
    scores = cross_val_score(pipeline, Logits.from_answers(answers), y, cv=KFold(3))
    assert scores.mean() > (answers[:, 0] == y).mean() + 0.05


def test_one_model_and_unanswered_questions():
    answers, y = sums(200)
    ensemble = BPEnsembleClassifier().fit(Logits.from_answers(answers[:, :1]), y)
    new = Logits.from_answers([["5"], [None]])
    with pytest.warns(UserWarning, match="No model answered 1 of 2"):
        assert ensemble.predict(new).tolist() == ["5", None]
    right = ensemble.predict_proba(new[:1])[0, 0]
    assert right == pytest.approx((answers[:, 0] == y).mean(), abs=0.05)


def test_any_accepted_answer_is_right():
    X = Logits.from_answers([["Bombay", "Bombay", "Mumbai"], ["Rome", "Rome", "Milan"]])
    ensemble = BPEnsembleClassifier().fit(X)
    assert_array_equal(ensemble.predict(X), ["Bombay", "Rome"])
    assert ensemble.score(X, [["Mumbai", "Bombay"], ["Milan"]]) == 0.5


def test_gold_out_of_order_is_pointed_out():
    answers, y = sums(200)
    with pytest.warns(LabelWarning, match="no better than chance"):
        BPEnsembleClassifier().fit(Logits.from_answers(answers), y[::-1])
