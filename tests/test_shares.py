"""Class shares from predictions and a checked sample."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import binom

from skbp import GuaranteeWarning, Logits, MeanProbabilityClassifier, estimate_shares

from .scripted import written
from .synthetic import pool
from .tasks import Spy, spying

pytestmark = pytest.mark.filterwarnings("error::skbp.GuaranteeWarning")
QUICK = MeanProbabilityClassifier()


def first(y, n_checked):
    return np.where(np.arange(len(y)) < n_checked, y, None)


def test_good_models_narrow_the_interval_and_useless_ones_do_no_harm():
    X, y = written("classes", 3000)
    good = estimate_shares(X, first(y, 200))
    useless, alone = estimate_shares(X[::-1], first(y, 200)), estimate_shares(X[:200], y[:200])
    assert good.index.tolist() == X.classes
    assert good["share"].sum() == pytest.approx(1)
    assert_allclose(good["share"], [np.mean(y == name) for name in X.classes], atol=0.04)
    assert (good["high"] - good["low"] < 0.8 * (alone["high"] - alone["low"])).all()
    assert_allclose(useless, alone, atol=0.01)


@pytest.mark.parametrize(("share", "missed"), [(0.4, 0.3), (0.02, 0.0), (0.3, 0.06)])
def test_intervals_cover_when_a_model_misses_one_class(share, missed):
    random, covered = np.random.RandomState(0), []
    for _ in range(60):
        y = 1 * (random.rand(600) < share)
        X = Logits(9.0 * np.eye(2)[y * (random.rand(600) >= missed)][:, None])
        _, low, high = estimate_shares(X, first(y, 80), estimator=QUICK, cv=2).loc[1]
        covered.append(low <= share <= high)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("n", [1, 3, 10, 19])
def test_a_handful_of_rows_gives_a_valid_interval_for_every_true_share(n):
    X, shares = Logits(np.zeros((30, 1, 2))), np.linspace(0.01, 0.99, 99)
    coverage = np.zeros(99)
    for count in range(n + 1):
        _, low, high = estimate_shares(X, first(1 * (np.arange(30) < count), n)).loc[1]
        coverage += binom.pmf(count, n, shares) * (low <= shares) * (shares <= high)
    assert coverage.min() > 0.93


def test_repeats_and_groups_count_once():
    X, y = pool(500)
    rows, y = np.arange(500).repeat(4), first(y, 100)
    once = estimate_shares(X, y, estimator=QUICK)
    assert_frame_equal(estimate_shares(X[rows], y[rows], estimator=QUICK), once)
    votes = Logits.from_answers(X.values.argmax(axis=2), classes=range(4))
    assert_frame_equal(
        estimate_shares(votes[rows], y[rows], estimator=QUICK, groups=rows),
        estimate_shares(votes, y, estimator=QUICK),
    )


def test_rows_that_no_model_answered_are_counted():
    X, y = pool(2000)
    X.values[y == 3] = np.nan
    _, low, high = estimate_shares(X, first(y, 300)).loc[3]
    assert 0.15 < low < 0.25 < high < 0.35


@pytest.mark.parametrize("order", ["doubt", "class"])
def test_a_sample_that_is_not_random_is_noticed(order):
    X, y = pool(1000, (1.0, 1.0))
    doubt = QUICK.fit(X).predict_proba(X).max(axis=1)
    rows = np.argsort(doubt if order == "doubt" else y)
    with pytest.warns(GuaranteeWarning, match="do not look like a random sample"):
        estimate_shares(X[rows], first(y[rows], 100), estimator=QUICK)


def test_rows_picked_for_a_reason_teach_and_are_never_counted():
    X, y = pool(1000)
    reasons = np.where(np.arange(1000) < 100, "random", np.where(y == 0, "complaint", None))
    X, labels = Logits(X.values, picked=reasons), np.where(reasons.astype(bool), y, None)
    without = estimate_shares(X, first(y, 100), estimator=QUICK)
    assert_allclose(estimate_shares(X, labels, estimator=QUICK), without)
    estimate_shares(X, labels, estimator=spying(), cv=2)
    assert all("complaint" in fitted_on.picked for fitted_on, _ in Spy.log)
    with pytest.raises(ValueError, match="No row picked at random has a label"):
        estimate_shares(X[100:], labels[100:])


@pytest.mark.parametrize(("n_random", "drawn_first"), [(5, True), (80, True), (80, False)])
def test_intervals_cover_beside_a_review_sheet(n_random, drawn_first):
    covered, rows = [], np.arange(600)
    for seed in range(20):
        X, y = pool(600, seed=seed)
        doubt = np.argsort(QUICK.fit(X).predict_proba(X).max(axis=1))
        unsure = np.isin(rows, doubt[doubt >= n_random * drawn_first][:150])
        labels = np.where(unsure | np.isin(rows, rows[~unsure][:n_random]), y, None)
        X = Logits(X.values, picked=np.where(unsure, "unsure", None))
        table = estimate_shares(X, labels, estimator=QUICK, cv=2)
        covered.append((table["low"] <= 0.25) & (table["high"] >= 0.25))
    assert np.mean(covered) >= 0.92


def test_intervals_cover_with_a_rare_class_in_large_groups():
    random, shares, covered = np.random.RandomState(0), np.array([0.7, 0.28, 0.02]), []
    for _ in range(40):
        groups = random.choice(30, 1000, p=random.dirichlet(np.ones(30)))
        y = (random.rand(1000, 1) > random.dirichlet(3 * shares, 30).cumsum(axis=1)[groups]).sum(1)
        X = Logits(3 * np.eye(3)[y * (random.rand(1000) > 0.2)][:, None])
        table = estimate_shares(X, first(y, 150), estimator=QUICK, cv=2, groups=groups)
        covered.append((table["low"] <= shares) & (shares <= table["high"]))
    assert np.mean(covered, axis=0).min() >= 0.92


def test_bad_input_is_named():
    X, y = pool(30)
    with pytest.raises(ValueError, match="No row has a label"):
        estimate_shares(X, first(y, 0))
    with pytest.raises(ValueError, match="confidence is 95"):
        estimate_shares(X, y, confidence=95)
    with pytest.raises(ValueError, match="no classes to count"):
        estimate_shares(*written("free-form", 30))
