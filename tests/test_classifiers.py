"""What every classifier of logits promises."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.exceptions import NotFittedError

import skbp
from skbp import BPEnsembleClassifier, Logits

from .synthetic import pool, specialists

CLASSIFIERS = {
    "learned": BPEnsembleClassifier,
    "paper": partial(BPEnsembleClassifier, fusion="paper", message_gain=1.0),
    "gamma 50": partial(BPEnsembleClassifier, gamma=50, message_gain=1.0),
    "unsmoothed": partial(
        BPEnsembleClassifier, fusion="paper", gamma=500, smoothing=0, message_gain=90
    ),
    "inferring": partial(BPEnsembleClassifier, domains="infer"),
    "best": skbp.BestSingleClassifier,
    "majority": skbp.MajorityVoteClassifier,
    "mean": skbp.MeanProbabilityClassifier,
    "log pool": skbp.LogPoolClassifier,
    "cascade": skbp.CascadeClassifier,
}
every_classifier = pytest.mark.parametrize("make", CLASSIFIERS.values(), ids=CLASSIFIERS)


def hard_cases():
    X, y = pool(80)
    values = X.values

    def changed(place, value):
        copy = values.copy()
        copy[place] = value
        return copy

    yield "one model", values[:, :1], None
    yield "two models", values[:, :2], None
    yield "one row per domain, then unseen ones", values, np.arange(80)
    yield "null domains", values, [None, "a", "b", np.nan] * 20
    yield "unanswered questions", changed([3, 70], np.nan), None
    yield "a model that never answers", changed(np.s_[:, 1], np.nan), None
    yield "a model silent only at fit", changed(np.s_[:60, 0], np.nan), None
    yield "a model that is always right", changed(np.s_[:, 0], 50 * np.eye(4)[y]), None
    yield "a constant model", changed(np.s_[:, 0], 0), None
    yield "a model of zeros", changed(np.s_[:, 0], -np.inf), None
    yield "copies", values[:, [0, 0, 0]], None
    yield "all ties", np.zeros_like(values), None
    yield "logits of 1e4", 1e4 * np.sign(values), None
    yield "logits of 1e308", 1e308 * np.sign(values), None
    yield "float32", values.astype(np.float32), None
    yield "one option", np.where(np.eye(4, dtype=bool)[y][:, None], values, -np.inf), None


@every_classifier
@pytest.mark.parametrize("case", list(hard_cases()), ids=lambda case: case[0])
@pytest.mark.filterwarnings("ignore::skbp.SkbpWarning", "error::RuntimeWarning")
def test_hard_cases_give_probabilities(make, case):
    X, y = Logits(*case[1:]), pool(80)[1]
    models = [make().fit(X[:60], y[:60])]
    if isinstance(models[0], BPEnsembleClassifier):
        models += [make().fit(X[:60]), make().fit(X[:1], y[:1])]
    for model in models:
        probabilities = model.predict_proba(X[60:])
        assert (probabilities >= 0).all()
        assert_allclose(probabilities.sum(axis=1), 1)
        assert (probabilities[~X[60:].has_option] == 0).all()
        assert_array_equal(model.predict(X[60:]), probabilities.argmax(axis=1))


@every_classifier
def test_gaps_mean_what_the_container_says(make):
    X, y = pool()
    model = make().fit(X, y)
    values = np.full((3, 3, 4), np.nan)
    values[0] = [[9, 0, 0, -np.inf], [9, 0, 0, -np.inf], [-np.inf, 0, 0.1, -np.inf]]
    values[1, 2] = [0, 0, 5, 0]
    with pytest.warns(UserWarning, match="No model answered 1 of 3"):
        probabilities = model.predict_proba(values)
    assert probabilities[0, 0] > 0
    assert probabilities[0, 3] == 0
    assert probabilities[1].argmax() == 2
    assert_allclose(probabilities[2], 0.25)


@every_classifier
@pytest.mark.parametrize(
    ("convert", "classes"),
    [
        (lambda y: pd.Series(y, dtype="Int64").mask(y == 2), [0, 1, 2, 3]),
        (lambda y: np.where(y == 2, np.nan, y), [0, 1, 2, 3]),
        (lambda y: [["A", "B", None, "D"][k] for k in y], list("ABCD")),
    ],
)
def test_classes_are_all_options_and_unlabelled_rows_are_not_scored(make, convert, classes):
    X, y = pool(200)
    model = make().fit(X, convert(y))
    assert model.classes_.tolist() == classes
    labelled_only = make().fit(X[y != 2], y[y != 2])
    assert np.mean(model.classes_[labelled_only.predict(X)] == model.predict(X)) > 0.93
    assert model.score(X, convert(y)) == np.mean((model.predict(X) == model.classes_[y])[y != 2])


@every_classifier
def test_narrower_and_wider_questions_work(make):
    model = make().fit(*pool())
    narrow, _ = pool(50, n_options=3)
    assert_array_equal(model.predict_proba(narrow)[:, 3], 0)
    assert model.score(*pool(300, n_options=6)) > 0.6


def test_n_options_fixes_the_width():
    model = BPEnsembleClassifier(n_options=5).fit(*pool())
    assert model.predict_proba(pool(9)[0]).shape == (9, 5)
    with pytest.raises(ValueError, match="n_options=5"):
        model.predict(pool(9, n_options=6)[0])


@every_classifier
def test_bad_input_is_named(make):
    X, y = pool(60)
    with pytest.raises(NotFittedError):
        make().predict(X)
    for gold, message in [(4, "Row 7: the gold answer"), (-1, "row 7.*NA"), (0.5, "row 7")]:
        with pytest.raises(ValueError, match=message):
            make().fit(X, [*y[:7], gold, *y[8:]])
    with pytest.raises(ValueError, match="59 answers for 60"):
        make().fit(X, y[1:])
    with pytest.raises(ValueError, match=r"sample_weight is -1.0 at row 0"):
        make().fit(X, y, sample_weight=-np.ones(60))
    model = make().fit(X, y)
    assert_array_equal(model.predict(X[:, ::-1]), model.predict(X))
    with pytest.raises(ValueError, match=r"\['m0', 'm1', 'other'\], but fit saw"):
        model.predict(Logits(X.values, models=["m0", "m1", "other"]))
    with pytest.raises(ValueError, match="2 models, but fit saw 3"):
        model.predict(X.values[:, :2])
    with pytest.warns(UserWarning, match="look like probabilities"):
        model.predict(softmax(X.values, axis=2))
    X.values[7, :, y[7]] = -np.inf
    with pytest.raises(ValueError, match="Row 7: the gold answer"):
        make().fit(X, y)
    X.values[9, 0, 0] = np.nan
    with pytest.raises(ValueError, match="Row 9, model 0"):
        model.predict(X)


@pytest.mark.parametrize("name", BPEnsembleClassifier().get_params())
@pytest.mark.parametrize("value", [-1, np.nan, "much", ["much"]])
def test_a_bad_hyperparameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        BPEnsembleClassifier(**{name: value}).fit(*pool(20))


def test_losing_the_domain_is_never_silent():
    X, y = specialists()
    model = BPEnsembleClassifier().fit(X, y)
    with pytest.raises(ValueError, match="fitted with domains"):
        model.predict(np.asarray(X))
    with pytest.warns(UserWarning, match="Every domain"):
        model.predict(Logits(X.values, [None] * len(X)))
    assert BPEnsembleClassifier(domains="ignore").fit(X, y).score(X.values, y) < 0.7


def test_memory_does_not_grow_with_the_batch():
    X, y = pool(200_000)
    model = BPEnsembleClassifier().fit(X[:500], y[:500])
    model.predict_proba(X[:20_000])  # Enough to load the compiled code.
    tracemalloc.start()
    output = model.predict_proba(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak - output.nbytes < X.values.nbytes / 2
