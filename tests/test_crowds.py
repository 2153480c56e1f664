"""Pools of many annotators, of whom each row has a few."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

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
