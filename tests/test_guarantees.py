"""Answer sets and abstention."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbp import (
    AbstainingClassifier,
    AnswerSetClassifier,
    BPEnsembleClassifier,
    CascadeClassifier,
    GuaranteeWarning,
    Logits,
    MeanProbabilityClassifier,
    PoolSelector,
)
from skbp._data.logits import replaced
from skbp._estimators.guarantees.thresholds import (
    abstention_threshold,
    questions_for_error_rate,
    set_threshold,
)

from .scripted import KINDS, scripted, written
from .synthetic import pool

pytestmark = pytest.mark.filterwarnings("ignore::skbp.MissingAnswerWarning")
may_lack_rows = pytest.mark.filterwarnings("ignore::skbp.GuaranteeWarning")


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_sets_cover_and_use_the_conformal_quantile(coverage):
    X, y = pool(10_000, (1.0, 0.8))
    fitted = BPEnsembleClassifier().fit(X[:1000], y[:1000])
    model = AnswerSetClassifier(fitted, coverage=coverage, prefit=True).fit(
        X[1000:4000], y[1000:4000]
    )
    assert model.predict_set(X[4000:])[np.arange(6000), y[4000:]].mean() == pytest.approx(
        coverage, abs=0.025
    )
    covered = model.predict_set(X[1000:4000])[np.arange(3000), y[1000:4000]].sum()
    assert 0 <= covered - np.ceil(3001 * coverage) <= 1


@pytest.mark.parametrize("n", [8, 20, 22, 24, 400])
@may_lack_rows
def test_an_absent_option_is_in_no_set(n):
    X, y = pool(n, n_options=5)
    model = AnswerSetClassifier().fit(X, np.minimum(y, 3))  # The last option is never gold.
    sets = model.predict_set(pool(30, n_options=3)[0])
    assert sets[:, :3].any()
    assert not sets[:, 3:].any()


def test_abstention_keeps_its_error_rate():
    model = AbstainingClassifier().fit(*pool(4000, (1.2, 1.0)))
    X, y = pool(10_000, (1.2, 1.0), seed=1)
    answers = model.predict_or_abstain(X)
    answered = np.not_equal(answers, None)
    assert 0.3 < answered.mean() < 0.9
    assert 0.04 < (answers != y)[answered].mean() < 0.1


def test_too_few_rows_for_a_guarantee_is_said():
    X, y = pool(16)
    with pytest.warns(GuaranteeWarning, match="8 calibration rows are too few"):
        assert AnswerSetClassifier().fit(X, y).predict_set(X).all()
    with pytest.warns(GuaranteeWarning, match="8 calibration rows are too few"):
        assert set(AbstainingClassifier().fit(X, y).predict_or_abstain(X)) == {None}


def test_the_quantile_is_mapies():
    from mapie.classification import SplitConformalClassifier
    from sklearn.linear_model import LogisticRegression

    X, y = pool(600, (1.0,))
    x = X.values[:, 0]
    model = LogisticRegression().fit(x[:200], y[:200])
    peer = SplitConformalClassifier(model, confidence_level=0.8).conformalize(x[200:], y[200:])
    p = model.predict_proba(x[200:])
    ours = p >= set_threshold(p[np.arange(400), y[200:]], np.arange(400), 0.8)
    # MAPIE rounds its quantile up, by at most one row.
    extra = (peer.predict_set(x[200:])[1][:, :, 0] * 1 - ours)[np.arange(400), y[200:]]
    assert extra.min() == 0
    assert extra.sum() <= 1


def task(kind, n):
    return pool(n, (1.5, 1.2)) if kind == "logits" else written(kind, n)


@pytest.mark.parametrize("kind", ["logits", *KINDS])
def test_the_guarantees_hold_over_rows_that_no_model_answered(kind):
    X, y = task(kind, 6000)
    X.values[::5] = np.nan
    sets = AnswerSetClassifier(coverage=0.8).fit(X[:3000], y[:3000])
    answers = sets.predict_set(X[3000:], as_labels=True)
    missed = [X.free_form and gold not in given for gold, given in zip(y, X.answers, strict=True)]
    truth = np.where(missed, np.array(None), y)[3000:]
    covered = np.array([gold in given for gold, given in zip(truth, answers, strict=True)])
    assert covered[::5].all()
    assert 0.77 < np.delete(covered, np.s_[::5]).mean() < 0.93  # Votes tie, in blocks.
    answers = AbstainingClassifier().fit(X[:3000], y[:3000]).predict_or_abstain(X[3000:])
    given = np.not_equal(answers, None)
    assert not given[::5].any()
    assert given.mean() > 0.3
    assert (answers != y[3000:])[given].mean() < 0.1


@pytest.mark.parametrize("link", ["ids", "text_hashes", "groups", "equal scores"])
def test_a_repeated_question_counts_once(link):
    X, y = pool(300, (1.5, 1.2))
    fitted = MeanProbabilityClassifier().fit(X, y)
    rows = np.arange(300).repeat(np.where(np.arange(300) < 30, 20, 1))
    repeated = X[rows] if link == "equal scores" else replaced(X[rows], **{link: rows})
    for make in (AnswerSetClassifier, AbstainingClassifier):
        model = make(fitted, prefit=True)
        assert model.fit(X, y).threshold_ == model.fit(repeated, y[rows]).threshold_ < 1
    with pytest.warns(GuaranteeWarning, match="5 calibration rows are too few"):
        model.fit(X, y, groups=np.arange(300) % 5)


def test_questions_that_share_a_stem_are_told_apart_by_their_options():
    X, y = pool(200, (2.0, 1.5))
    stored = FunctionTransformer(lambda table: X[table["row"].to_numpy()])
    model = AnswerSetClassifier(make_pipeline(stored, MeanProbabilityClassifier()))
    options = [[f"{letter}{row}" for letter in "wxyz"] for row in range(200)]
    table = pd.DataFrame({"question": "Which is true?", "options": options, "row": range(200)})
    on_logits = AnswerSetClassifier(MeanProbabilityClassifier()).fit(X, y)
    assert model.fit(table, y).threshold_ == on_logits.threshold_ > 0
    with pytest.warns(GuaranteeWarning, match="2 calibration rows are too few"):
        model.fit(table.assign(options=options[:4] * 50), y)


@pytest.mark.parametrize("repeats", [1, 10])
def test_abstention_seldom_breaks_its_promise(repeats):
    """The chance of an error is 1 - top, so above t the error rate is (1 - t) / 2."""
    random, questions, thresholds = np.random.RandomState(0), np.arange(500).repeat(repeats), []
    for _ in range(300):
        top = random.rand(500)
        right = random.rand(500) < top
        thresholds.append(abstention_threshold(top[questions], right[questions], questions, 0.2))
    assert np.mean(np.array(thresholds) < 0.6) <= 0.1
    assert np.median(thresholds) < 0.8


def test_thresholds_follow_very_confident_models():
    random = np.random.RandomState(0)
    y, sure = random.randint(2, size=3000), random.rand(3000) < 0.5
    votes = np.where(sure, y, random.randint(2, size=3000))
    margin = np.where(sure, 14, 8) + random.rand(3000)
    X = Logits((np.eye(2)[votes] * margin[:, None])[:, None])
    model = AbstainingClassifier(MeanProbabilityClassifier(), error_rate=0.01).fit(X, y)
    answered = np.not_equal(model.predict_or_abstain(X), None)
    assert answered[sure].mean() > 0.95
    assert answered[~sure].mean() < 0.02


@pytest.mark.parametrize("error_rate", [0.3, 0.1, 0.01])
def test_flawless_models_need_the_number_of_questions_that_is_stated(error_rate):
    def threshold(n):
        return abstention_threshold(np.ones(n), np.ones(n, bool), np.arange(n), error_rate)

    needed = questions_for_error_rate(error_rate, 0.9)
    assert (threshold(needed - 2), threshold(needed)) == (np.inf, 0)


def test_a_set_holds_none_of_them_and_any_accepted_answer():
    X, y = written("free-form", 1200, (0.5, 0.3))
    sets = AnswerSetClassifier().fit(X, y).predict_set(X)
    assert sets.shape == (1200, 3)
    assert 0.3 < sets[:, -1].mean() < 1
    anything = [list(options) for options in X.options]
    assert None not in AbstainingClassifier().fit(X, anything).predict_or_abstain(X)


@pytest.mark.parametrize(
    "estimator",
    [CascadeClassifier(budget=1), make_pipeline(PoolSelector(1), BPEnsembleClassifier())],
)
def test_sets_cover_candidates_of_models_that_were_not_asked(estimator):
    X, y = written("free-form", 1600, (0.7, 0.6, 0.6))
    sets = AnswerSetClassifier(estimator).fit(X[:800], y[:800]).predict_set(X[800:])
    gold = [[*row, k].index(k) if k in row else -1 for row, k in zip(X.options, y, strict=True)]
    assert sets[np.arange(800), gold[800:]].mean() > 0.87


def test_a_classifier_from_elsewhere_is_matched_by_class_name():
    X, y = written("classes", 900)
    model = AbstainingClassifier(
        CalibratedClassifierCV(BPEnsembleClassifier(), cv=2), error_rate=0.2
    )
    assert np.mean(model.fit(X, y).predict_or_abstain(X) == y) > 0.7


@pytest.mark.parametrize("guarantee", [AnswerSetClassifier, AbstainingClassifier])
@pytest.mark.parametrize("kind", KINDS)
@may_lack_rows
@pytest.mark.slow
def test_a_guarantee_takes_raw_questions_if_its_estimator_does(guarantee, kind):
    extractor, table, y, _ = scripted(kind, 160)
    X, y[:5] = extractor.transform(table), None
    for from_questions, from_logits in (
        (make_pipeline(extractor, BPEnsembleClassifier()), BPEnsembleClassifier()),
        (CascadeClassifier(extractor), CascadeClassifier()),
    ):
        live, stored = guarantee(from_questions).fit(table, y), guarantee(from_logits).fit(X, y)
        assert_allclose(live.threshold_, stored.threshold_)
        assert_array_equal(live.predict(table), stored.predict(X))


@pytest.mark.parametrize("make", [AnswerSetClassifier, AbstainingClassifier])
def test_a_failed_fit_leaves_nothing(make):
    X, y = pool(200)
    model = make(MeanProbabilityClassifier()).fit(X, y)
    with pytest.raises(ValueError, match="calibration_size"):
        model.set_params(calibration_size=2).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_a_bad_label_is_named_before_any_model_runs():
    extractor, texts, y, asked = scripted("classes", 40)
    y[31] = "eggs"
    with pytest.raises(ValueError, match="Row 31: the label 'eggs'"):
        AnswerSetClassifier(make_pipeline(extractor, BPEnsembleClassifier())).fit(texts, y)
    assert not asked
