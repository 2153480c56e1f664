"""Users' own terms and check nodes, and what cannot be saved."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skbp
from skbp import BPEnsembleClassifier, Lookup, Prior, Term, check_node

from .synthetic import pool


class Hint(Term):
    """The option after the last model's vote."""

    name = "hint"

    def values(self, evidence, learned):
        return np.eye(4)[(evidence.questions.signature.vote[:, -1:] + 1) % 4]


class HintTable(Term):
    name = "hint"

    def values(self, evidence, learned):
        vote = evidence.questions.signature.vote[:, -1:]
        return Lookup(vote, np.ones(vote.shape))

    def prior(self, task, profile):
        return Prior(np.ones((4, 4)))


class NoTable(HintTable):
    def prior(self, task, profile):
        return Prior(np.ones((2, 4)))


class WrongShape(Term):
    name = "wrong"

    def values(self, evidence, learned):
        return evidence.mixture


@check_node()
def own_margin(questions, trust):
    return (questions.signature.margin + 1e-6) * trust.accuracy


def own_margin_by_pair(questions, trust):
    weights = own_margin(questions, trust)
    return np.repeat(weights[:, :, None], weights.shape[1], axis=2)


@pytest.mark.parametrize("term", [Hint(), HintTable()])
def test_a_term_is_learned_explained_and_pickled(term):
    X, y = pool(900, (0.8, 0.8, 0.1))
    X.values[:, -1] = 3 * np.eye(4)[(y - 1) % 4]
    ensemble = clone(BPEnsembleClassifier(extra_terms=[term])).fit(X[:400], y[:400])
    assert ensemble.score(X[400:], y[400:]) > 0.97
    assert (ensemble.explain(X).terms["hint"].argmax(axis=1) == y).all()
    assert_allclose(
        pickle.loads(pickle.dumps(ensemble)).predict_proba(X), ensemble.predict_proba(X)
    )


@pytest.mark.parametrize("node", [own_margin, own_margin_by_pair])
def test_a_users_node_equals_the_built_in_one_with_its_rule(node):
    X, y = pool(200, (1.0, 0.8, 0.6))
    own, built_in, without = (
        BPEnsembleClassifier(fusion="paper", check_nodes=["dissent", *more])
        .fit(X, y)
        .predict_proba(X)
        for more in ([node], ["margin"], [])
    )
    assert_allclose(own, built_in)
    assert not np.allclose(own, without)


@pytest.mark.parametrize("params", [{"extra_terms": [Hint()]}, {"check_nodes": [own_margin]}])
def test_saving_refuses_code_and_names_it(params, tmp_path):
    ensemble = BPEnsembleClassifier(**params).fit(*pool(60))
    with pytest.raises((TypeError, ValueError), match=r"(Hint|own_margin).*joblib"):
        skbp.save_ensemble(tmp_path / "e.skbp", ensemble)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"extra_terms": [Hint(), Hint()]}, "a name of its own"),
        ({"extra_terms": [Hint]}, "instances of skbp.Term"),
        ({"extra_terms": [WrongShape()]}, "The term 'wrong' returned the shape"),
        ({"extra_terms": [NoTable()]}, "The term 'hint' must return rows"),
        ({"check_nodes": [lambda questions, trust: trust.accuracy]}, "returned the shape"),
        ({"check_nodes": [lambda questions, trust: -questions.signature.margin]}, "at least 0"),
    ],
)
def test_a_faulty_extension_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        BPEnsembleClassifier(**params).fit(*pool(60, (1.0, 0.8, 0.6)))
