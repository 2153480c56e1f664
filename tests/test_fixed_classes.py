"""The ensemble on labels and ratings, where a column is the same class on every row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import KFold, cross_val_predict, cross_val_score

from skbp import BPEnsembleClassifier, Logits

from .synthetic import pool
from .tasks import RATINGS
from .test_votes import voters

NAMES = np.array(RATINGS)


def labelled(votes, classes=RATINGS, **more):
    return Logits.from_answers(np.array(classes)[votes], classes=classes, **more)


@pytest.fixture(params=["votes", "logits"])
def task(request):
    X, y = pool(600, (2.0, 1.8, 1.6))
    if request.param == "votes":
        return labelled(X.values.argmax(axis=2)), NAMES[y]
    return Logits(X.values, classes=RATINGS), NAMES[y]


def test_unsorted_names_go_through_scikit_learn(task):
    X, y = task
    probabilities = cross_val_predict(BPEnsembleClassifier(), X, y, method="predict_proba")
    assert (np.sort(NAMES)[probabilities.argmax(axis=1)] == y).mean() > 0.85
    losses = cross_val_score(BPEnsembleClassifier(), X, y, scoring="neg_log_loss")
    assert -losses.mean() == pytest.approx(log_loss(y, probabilities), abs=1e-6)
    calibrated = CalibratedClassifierCV(BPEnsembleClassifier()).fit(X[:300], y[:300])
    assert calibrated.score(X[300:], y[300:]) > 0.85


@pytest.mark.parametrize("classes", [[5, 3, 1, 2], [4, 3, 2, 1], [3, 2, 1, 0]])
def test_classes_that_are_numbers_go_through_cross_val_predict(classes):
    votes, gold = voters(300, [0.9] * 3)
    X, y = labelled(votes, classes), np.array(classes)[gold]
    probabilities = cross_val_predict(BPEnsembleClassifier(), X, y, method="predict_proba")
    assert (np.sort(classes)[probabilities.argmax(axis=1)] == y).mean() > 0.9
    assert (cross_val_predict(BPEnsembleClassifier(), X, y, cv=KFold(3)) == y).mean() > 0.9


def test_classes_and_models_are_matched_by_name():
    votes, y = voters(200, [0.9, 0.6, 0.5])
    X = labelled(votes, models=["a", "b", "c"])
    ensemble = BPEnsembleClassifier().fit(X, NAMES[y])
    turned = Logits.from_answers(NAMES[votes[:, ::-1]], classes=RATINGS[::-1], models=list("cba"))
    assert_allclose(ensemble.predict_proba(turned), ensemble.predict_proba(X))


@pytest.mark.parametrize("as_logits", [False, True])
def test_learns_that_every_model_mistakes_one_class_for_another(as_logits):
    votes, y = voters(2000, [0.8] * 3)
    mistaken = np.array([1, 0, 2, 3])[votes]
    X = Logits(3.0 * np.eye(4)[mistaken], classes=RATINGS) if as_logits else labelled(mistaken)
    ensemble = BPEnsembleClassifier().fit(X[:500], NAMES[y[:500]])
    assert ensemble.score(X[500:], NAMES[y[500:]]) > 0.88


def test_a_judge_that_is_worse_than_chance_is_turned_round():
    votes, y = voters(1100, [0.1, 0.6, 0.6], width=2)
    X, y = labelled(votes, ["first", "second"]), np.array(["first", "second"])[y]
    assert BPEnsembleClassifier().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.85


def test_harsh_and_lenient_raters_give_a_fair_expected_rating():
    random = np.random.RandomState(0)
    y = random.randint(5, size=1200)
    given = y[:, None] + [-1, -1, 0.5] + random.normal(scale=0.5, size=(1200, 3))
    votes = given.round().clip(0, 4).astype(int)
    X = labelled(votes, [1, 2, 3, 4, 5], ordered=True)
    rating = BPEnsembleClassifier().fit(X[:200], y[:200] + 1).predict_rating(X[200:])
    error, plain = rating - 1 - y[200:], votes.mean(axis=1)[200:] - y[200:]
    assert abs(error.mean()) < 0.1
    assert np.abs(error).mean() < 0.7 * np.abs(plain).mean()
    with pytest.raises(ValueError, match="ordered=True"):
        BPEnsembleClassifier().fit(labelled(votes, list("abcde"))).predict_rating(X)


def test_a_class_that_no_model_picks_is_learned_from_their_disagreement():
    votes, y = voters(1500, [0.97] * 5, width=6)
    classes = [*"abcdef", "other"]
    other = np.arange(1500) % 4 == 0
    votes[other] = np.random.RandomState(1).randint(6, size=(other.sum(), 5))
    X, y = labelled(votes, classes), np.array(classes)[np.where(other, 6, y)]
    predicted = BPEnsembleClassifier().fit(X[:1000], y[:1000]).predict(X[1000:])
    assert recall_score(y[1000:], predicted, labels=["other"], average="macro") > 0.7


def test_a_class_with_no_labelled_row_is_still_predicted():
    votes, y = voters(600, [0.85] * 5)
    X, known = labelled(votes), np.where((y == 2) | (np.arange(600) > 40), None, NAMES[y])
    predicted = BPEnsembleClassifier().fit(X, known).predict(X)
    assert (predicted[y == 2] == NAMES[2]).mean() > 0.8


def test_an_unknown_label_names_its_row_and_case_does_not_matter(task):
    X, y = task
    y = y.astype(object)
    expected = BPEnsembleClassifier().fit(X, y).predict(X)
    y[3] = y[3].upper()
    assert_array_equal(BPEnsembleClassifier().fit(X, y).predict(X), expected)
    y[7] = "superb"
    with pytest.raises(ValueError, match=r"(?i)row 7.*superb"):
        BPEnsembleClassifier().fit(X, y)


def test_an_uneven_declared_class_is_learned_and_can_be_weighted():
    X, y = pool(8000, (1.0, 0.8), n_options=2)
    kept = (y == 0) | (np.arange(8000) % 20 == 0)
    X, y = Logits(X.values[kept], classes=["ok", "fraud"]), np.array(["ok", "fraud"])[y[kept]]
    plain = BPEnsembleClassifier().fit(X[:2000], y[:2000])
    assert plain.predict_proba(X[2000:])[:, 0].mean() == pytest.approx(0.05, abs=0.02)
    weighted = BPEnsembleClassifier(class_weight="balanced").fit(X[:2000], y[:2000])
    recalls = [
        recall_score(y[2000:], m.predict(X[2000:]), pos_label="fraud") for m in (plain, weighted)
    ]
    assert recalls[1] > recalls[0] + 0.3
    why = weighted.explain(X[:50])
    scores = why.contributions.sum(axis=1) + why.position_bias
    assert_allclose(softmax(scores, axis=1), weighted.predict_proba(X[:50]), atol=1e-9)
