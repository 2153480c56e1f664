"""Pools of many annotators, of whom each row has a few."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from skbp import BPEnsembleClassifier, Logits, check_node
from skbp._method.learned.profile import Profile, fill_in
from skbp._method.paper import method


def sparse_scores(n=60, n_models=100):
    random = np.random.RandomState(0)
    y = random.randint(3, size=n)
    values = random.normal(size=(n, n_models, 3)) + 1.5 * np.eye(3)[y][:, None]
    values[random.rand(n, n_models).argsort(axis=1) >= random.randint(1, 5, (n, 1))] = np.nan
    return Logits(values, random.choice(["a", "b", "c", None], n)), y


@pytest.mark.parametrize("n_rows", [1, 60])
def test_leaving_out_the_silent_changes_nothing(monkeypatch, n_rows):
    X, y = sparse_scores()
    model = BPEnsembleClassifier(fusion="paper", smoothing=2).fit(X, y)
    quick = model.explain(X[-n_rows:])
    monkeypatch.setattr(method, "_CROWD", np.inf)
    whole = model.explain(X[-n_rows:])
    for name in ("probabilities", "refined_beliefs", "damping", "rounds"):
        assert_allclose(quick[name], whole[name], atol=1e-12)


def test_a_users_node_sees_the_whole_crowd():
    @check_node()
    def by_position(questions, trust):
        return questions.signature.margin * np.arange(100)

    X, y = sparse_scores()
    model = BPEnsembleClassifier(fusion="paper", check_nodes=[by_position]).fit(X, y)
    assert model.explain(X).rounds.any()


def test_any_number_of_silent_models_get_their_conditional_mean():
    random, N = np.random.RandomState(0), 7
    covariance, influence = np.cov(random.normal(size=(N, 12))), random.rand(N)
    answered = random.permutation(N) < np.arange(1, N)[:, None]
    z = random.normal(size=(N - 1, N, 3)) * answered[:, :, None]
    given, profile = z.copy(), Profile(*[None] * 6, covariance, influence)
    caution = fill_in(z, answered, profile, np.linalg.inv(covariance))
    for q, known in enumerate(answered):
        slope = covariance[:, known] @ np.linalg.inv(covariance[known][:, known])
        variance = influence @ (covariance - slope @ covariance[known]) @ influence
        assert_allclose(z[q], slope @ given[q, known])
        assert_allclose(caution[q], (1 + np.pi / 8 * variance) ** -0.5)


def crowd(skill, n=1500, n_votes=5):
    """Return votes on three classes, the gold, and the accuracy of the best possible weights."""
    random = np.random.RandomState(0)
    y, rows = random.randint(3, size=n), np.arange(n)[:, None]
    asked = random.rand(n, len(skill)).argsort(axis=1)[:, :n_votes]
    wrong = random.rand(*asked.shape) > skill[asked]
    votes = (y[:, None] + wrong * random.randint(1, 3, asked.shape)) % 3
    table = np.full((n, len(skill)), None)
    table[rows, asked] = votes
    weights = np.log(2 * skill / (1 - skill))[asked, None]
    best = ((weights * np.eye(3)[votes]).sum(axis=1).argmax(axis=1) == y).mean()
    return Logits.from_answers(table.tolist(), classes=[0, 1, 2]), y, best


@pytest.mark.parametrize("n_labels", [0, 100])
@pytest.mark.parametrize("skill", [np.full(100, 0.7), np.tile([0.34, 0.85], 50)])
def test_a_crowd_is_fused_nearly_as_if_its_skills_were_known(skill, n_labels):
    X, y, best = crowd(skill)
    known = np.where(np.arange(len(y)) < n_labels, y, None) if n_labels else None
    p = BPEnsembleClassifier().fit(X, known).predict_proba(X)
    accuracy = (p.argmax(axis=1) == y).mean()
    assert accuracy > best - 0.015
    assert abs(p.max(axis=1).mean() - accuracy) < 0.03


def test_a_crowd_is_stored_explained_and_tabulated():
    X, y, _ = crowd(np.tile([0.34, 0.85], 30), n=400)
    fitted = BPEnsembleClassifier().fit(X, y)
    model = pickle.loads(pickle.dumps(fitted))
    account = model.explain(X)
    scores = account.contributions.sum(axis=1) + account.position_bias
    assert_allclose(softmax(scores, axis=1), fitted.predict_proba(X), atol=1e-9)
    assert not account.contributions[~X.answered].any()
    assert model.model_table().weight[1::2].min() > model.model_table().weight[::2].mean()


def test_a_panel_beside_a_crowd_keeps_a_weight_for_each_judge():
    X, y, _ = crowd(np.full(100, 0.7), n=200, n_votes=2)
    assert "crowd" in BPEnsembleClassifier().fit(X, y).correction_
    table = np.where(X.answered, X.values.argmax(axis=2), None)
    table[:, :3] = y[:, None]
    X = Logits.from_answers(table.tolist(), classes=[0, 1, 2])
    assert "log_belief" in BPEnsembleClassifier().fit(X, y).correction_
