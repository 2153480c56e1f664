import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy

from skbp import BPEnsembleClassifier, Logits, corruption_threshold, read_logits
from skbp._method.paper.check_nodes import NODES

from .literal import Literal

PARAMS = st.fixed_dictionaries(
    {
        "gamma": st.floats(0.3, 8),
        "t_soft": st.floats(0.7, 4),
        "t_sharp": st.floats(0.3, 1.5),
        "theta_confidence": st.floats(0.3, 0.95),
        "theta_margin": st.floats(0.05, 0.8),
        "theta_entropy": st.floats(0.2, 0.95),
        "theta_bimodal": st.floats(0.05, 0.45),
        "max_iter": st.integers(0, 5),
        "tol": st.sampled_from([1e-9, 0.02]),
        "message_gain": st.sampled_from([0.1, 0.5, 1.0]),
        "check_nodes": st.just(list(NODES)) | st.lists(st.sampled_from(list(NODES)), unique=True),
        "smoothing": st.floats(0.5, 40),
        "n_bins": st.integers(1, 12),
    }
)


@st.composite
def problems(draw):
    """Forty questions with absent options, silent models, zeros and an unseen domain."""
    random = np.random.RandomState(draw(st.integers(0, 2**31)))
    n, N, K = 40, draw(st.integers(1, 5)), draw(st.integers(2, 6))
    counts = np.where(random.rand(n) < 0.7, K, random.randint(1, K + 1, n))
    y = random.randint(counts)
    values = random.normal(size=(n, N, K)) * 1.5 + np.eye(K)[y][:, None] * random.rand(N, 1) * 2
    values[:, 1:, 1:][random.rand(n, N - 1, K - 1) < 0.05] = -np.inf
    values = np.where(np.arange(K) < counts[:, None, None], values, -np.inf)
    values[:, 1:][random.rand(n, N - 1) < 0.15] = np.nan
    return Logits(values, [*random.choice(["a", "b"], n - 2), "a", "unseen"]), y


@pytest.mark.parametrize("number", [0, 1])
def test_reproduces_an_independent_implementation(shared, number):
    example = json.loads((shared / "logits/method_examples.json").read_text())[number]
    X, y = read_logits(shared / "logits" / example["file"])
    X = Logits(X[:, example["models"]].values.astype(float), X.domain)
    if example["change"]:
        X.values[(np.arange(len(y)) % 3 == 0) & (y != 3), :, 3] = -np.inf
    model = BPEnsembleClassifier(**example["params"]).fit(X[:2000], y[:2000])
    assert_allclose(model.predict_proba(X[example["rows"]]), example["proba"], rtol=0, atol=1e-6)
    assert model.explain(X[example["rows"]]).regime.tolist() == example["regime"]


@settings(max_examples=120)
@given(problems(), PARAMS)
def test_agrees_with_the_literal_equations_and_keeps_the_bound_of_eq_17(problem, params):
    X, y = problem
    model = BPEnsembleClassifier(fusion="paper", **params).fit(X[:30], y[:30])
    told = model.explain(X[30:], history=True)
    assert_array_equal(told.probabilities, model.predict_proba(X[30:]))
    literal = Literal(X.values[:30], y[:30], X.domain[:30], params)
    for row in range(10):
        q = literal.answer(X.values[30 + row], X.domain[30 + row])
        assert_allclose(told.probabilities[row], q.fused, atol=1e-7)
        assert_allclose(told.damping[row, q.models], list(q.alpha.values()), atol=1e-9)
        assert told.shape[row, q.models].tolist() == list(q.shape.values())
        assert (told.regime[row], told.rounds[row]) == (q.regime, len(q.bounds))
        assert told.settled[row] == q.settled
        assert q.strength[told.anchor[row]] == pytest.approx(max(q.strength.values()))
        for step, bounds in enumerate(q.bounds, 1):
            for i, bound in bounds.items():
                before, after = told.history[row, [0, step], i][:, q.options]
                # Normalising adds a constant, so the shift shows in its spread over the options.
                assert np.ptp(np.log(after / before)) <= bound + 1e-7


@pytest.mark.parametrize("fusion", ["paper", "learned"])
@pytest.mark.parametrize("labelled", [True, False])
@settings(max_examples=25)
@given(problem=problems())
@pytest.mark.filterwarnings("ignore:Every domain")
def test_order_of_models_constants_and_the_batch_do_not_matter(fusion, labelled, problem):
    X, y = problem

    def answers(logits):
        return BPEnsembleClassifier(fusion=fusion).fit(logits[:30], y[:30] if labelled else None)

    model = answers(X)
    expected = model.predict_proba(X[30:])
    shifted = Logits(X.values + np.random.RandomState(0).normal(0, 30, (*X.shape[:2], 1)), X.domain)
    for changed in (X[:, ::-1], shifted):
        assert_allclose(answers(changed).predict_proba(changed[30:]), expected, atol=1e-6)
    alone = np.concatenate([model.predict_proba(X[[row]]) for row in range(30, 40)])
    assert_allclose(alone, expected, atol=1e-12)


def test_the_signature_is_eq_3(demo):
    X, y = demo
    told = BPEnsembleClassifier().fit(X, y).explain(X)
    b = told.beliefs
    assert_allclose(told.entropy, entropy(b, axis=2))
    assert_allclose(told.margin, np.diff(np.sort(b))[:, :, -1])
    both_ways = entropy(b[:, 0], b[:, 2], axis=1) + entropy(b[:, 2], b[:, 0], axis=1)
    assert_allclose(told.divergence[:, 0, 2], both_ways / 2)
    assert_allclose(told.agreement, [np.bincount(votes).max() / 3 for votes in told.vote])
    assert told.settled.all()


@pytest.mark.parametrize("anchor", [0.51, 0.7, 0.95])
def test_at_the_corruption_threshold_a_majority_vote_equals_its_anchor(anchor):
    weak = corruption_threshold(anchor)
    assert anchor * (1 - (1 - weak) ** 2) + (1 - anchor) * weak**2 == pytest.approx(
        anchor
    )  # Eq. 12
    with pytest.raises(ValueError, match="anchor_accuracy"):
        corruption_threshold(1 - anchor)
