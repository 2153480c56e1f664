import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import metrics
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit

import skbp
from skbp import Logits, compare, paper_tables
from skbp._evaluation.intervals import Sample

from .synthetic import pool
from .tasks import KINDS, RATINGS, free_form, ratings, samples, spying

every_kind = pytest.mark.parametrize("task", KINDS.values(), ids=KINDS)
GAIN = ["gain", "gain_low", "gain_high"]


def compared(X, y, **arguments):
    """Compare in two folds, which is enough for most tests."""
    return compare(X, y, **{"cv": 2, **arguments})


def test_baselines_do_what_their_names_say():
    values = np.log([[[0.4, 0.35, 0.25], [0.4, 0.35, 0.25], [0.01, 0.98, 0.01]]])
    assert skbp.MajorityVoteClassifier().fit(values).predict(values) == [0]
    assert skbp.MajorityVoteClassifier().fit(values[:, 1:]).predict(values[:, 1:]) == [1]
    mean = skbp.MeanProbabilityClassifier().fit(values).predict_proba(values)
    assert_allclose(mean, np.exp(values).mean(axis=1))
    X, y = pool(8000, (1.0, 1.5, 0.7))
    X.values[:, 1] *= 2
    assert_allclose(skbp.LogPoolClassifier().fit(X, y).weights_, [1, 0.5, 1], atol=0.08)
    best = skbp.BestSingleClassifier().fit(X, y)
    assert best.ranking_.tolist() == [1, 0, 2]
    assert_allclose(best.temperatures_, [1, 2, 1], atol=0.1)


def test_the_table_agrees_with_scikit_learn_and_scipy(demo):
    X, y = demo
    result = compare(X, y)
    p, row = result.probabilities["ensemble"], result.table.loc["ensemble"]
    right, best = p.argmax(axis=1) == y, X[:, result.best_model].argmax(axis=1) == y
    assert row["accuracy"] == right.mean()
    assert row["log_loss"] == pytest.approx(metrics.log_loss(y, p))
    assert row["brier"] == pytest.approx(4 * metrics.mean_squared_error(np.eye(4)[y], p))
    interval = stats.ttest_rel(right * 1.0, best * 1.0).confidence_interval()
    assert row["gain"] == pytest.approx(right.mean() - best.mean())
    assert_allclose(row[["gain_low", "gain_high"]], interval, atol=0.01)
    assert result.by_domain.loc["history", "ensemble"] == right[X.domain == "history"].mean()
    assert result.by_regime["questions"].sum() == 300
    assert "ensemble beats the best model" in str(result)


def test_repeats_never_straddle_a_split_nor_narrow_the_interval():
    (X, y), spy = pool(90), spying()
    rows = np.tile(np.arange(90), 3)
    ids, texts = (
        [*range(90), *range(90), *range(100, 190)],
        [*range(90), *range(100, 190), *range(90)],
    )
    repeated = Logits(X.values[rows], ids=ids, text_hashes=texts)
    table = compare(repeated, y[rows], estimators={"spy": spy}).table
    assert len(spy.log) == 5
    for fitted, scored in spy.log:
        assert not set(fitted.values[:, 0, 0]) & set(scored.values[:, 0, 0])
    once = compare(X.values, y).table
    assert_allclose(table.loc["model 2", GAIN], once.loc["model 2", GAIN])


def test_compare_counts_what_it_leaves_out_and_keeps_clashing_names_apart():
    X, y = pool(60)
    X = Logits(X.values, models=["ensemble", "questions", "b"])
    result = compare(X, [None, None, *y[2:]])
    assert "2 questions" in str(result)
    assert result.models == ["ensemble (model)", "questions", "b"]
    with pytest.raises(ValueError, match="lower cv"):
        compare(X[:3], y[:3])


def test_missing_answers_are_shown_beside_the_verdict():
    X, y = pool(100)
    assert "answer" not in str(compared(X, y))
    X.values[::10, 0] = np.nan
    result = compared(X, y)
    assert result.table["answered"][:2].tolist() == [0.9, 1.0]
    assert "answered" in str(result)
    assert "Missing answers count as wrong" in result.verdict


@pytest.mark.parametrize("cv", [3, KFold(3), GroupKFold(3)], ids=repr)
def test_groups_stay_together_and_unlabelled_rows_are_only_learned_from(cv):
    (X, y), spy = pool(150), spying()
    X, y = Logits(X.values, ids=range(150)), [*y[:120], *[None] * 30]
    others = {"spy": spy, "refuses NA": DummyClassifier()}
    result = compare(X, y, groups=np.arange(150) % 125 // 5, cv=cv, estimators=others)
    assert (result.cv, result.n_skipped, len(result.y)) == (3, 30, 120)
    for fitted, scored in spy.log:
        assert not set(fitted.groups) & set(scored.groups)
        assert scored.ids.max() < 120 <= fitted.ids.max()
    ungrouped = compared(X, y).table.loc["model 2"]
    assert result.table.loc["model 2", "accuracy"] == ungrouped["accuracy"]
    assert result.table.loc["model 2", "gain_low"] != ungrouped["gain_low"]


def test_a_splitter_must_hold_out_each_row_once():
    with pytest.raises(ValueError, match="each row once"):
        compare(*pool(40), cv=ShuffleSplit(2))


@pytest.mark.parametrize("make", [skbp.MajorityVoteClassifier, skbp.MeanProbabilityClassifier])
def test_a_tied_vote_goes_to_the_earlier_model_and_not_to_a_position(make):
    X = Logits.from_answers([["a", "b"], ["b", "a"]], classes=["a", "b"])
    assert make().fit(X).predict(X).tolist() == ["a", "b"]


@pytest.mark.parametrize("sizes", [[1] * 25, [1] * 300, [40, 20, *[3] * 80]], ids=len)
@pytest.mark.parametrize("n_rivals", [1, 20])
def test_intervals_cover_the_gain_over_the_best(sizes, n_rivals):
    random, groups = np.random.RandomState(0), np.repeat(np.arange(len(sizes)), sizes)
    sample, missed = Sample(groups, np.ones(len(groups))), 0
    for _ in range(200):
        credit = (random.rand(len(sizes), n_rivals + 1) < 0.85)[groups].astype(float)
        (gain,) = sample.gains_over_the_best(credit[:, :1], credit[:, 1:], credit[:, 1])
        missed += not gain.low <= 0 <= gain.high
    assert missed <= 15


@every_kind
def test_every_kind_is_compared_and_stored(task):
    X, y = task()
    result = compared(X, y)
    for name in ("best single", "majority vote", "log pool", "paper's method", "ensemble"):
        assert result.table["accuracy"][name] > 0.5
    assert_allclose([p.sum(axis=1) for p in result.probabilities.values()], 1)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert result.cost_curve()["accuracy"].min() > 0.3


@pytest.mark.parametrize("ordered", [False, True])
def test_class_measures_agree_with_scikit_learn(ordered):
    X, y = ratings()
    X = Logits.from_answers(X.answers, classes=RATINGS, ordered=ordered)
    result = compared(X, y)
    answers = np.array(result.X.classes)[result.probabilities["ensemble"].argmax(axis=1)]
    row, weights = result.table.loc["ensemble"], "quadratic" if ordered else None
    assert row["macro_f1"] == pytest.approx(metrics.f1_score(y, answers, average="macro"))
    kappa = metrics.cohen_kappa_score(y, answers, labels=RATINGS, weights=weights)
    assert row["kappa"] == pytest.approx(kappa)
    counts = result.confusion_matrix()
    assert counts.index.tolist() == (RATINGS if ordered else sorted(RATINGS))
    assert_array_equal(counts, metrics.confusion_matrix(y, answers, labels=counts.index))


def test_dawid_skene_reads_a_judge_that_is_always_wrong():
    X, y = ratings()
    contrary = [RATINGS[RATINGS.index(gold) - 1] for gold in y]
    votes = np.column_stack([X.answers, contrary])
    votes[0, 0] = None
    result = compared(Logits.from_answers(votes, classes=RATINGS), [*y[:60], *[None] * 90])
    accuracy = result.table["accuracy"]
    assert accuracy["Dawid-Skene"] > 0.95 > accuracy["weighted vote"] > accuracy["majority vote"]
    assert result.confusion_matrix("model 0")["(no answer)"].sum() == 1


def test_self_consistency_is_the_best_models_own_vote():
    result = compared(*samples())
    assert_allclose(result.probabilities["self-consistency"], result.probabilities["model 0"])


def test_a_free_form_gold_that_nobody_gave_is_a_miss_and_any_accepted_one_is_right():
    X, y = free_form()
    given = (X.answers == y[:, None]).any(axis=1)
    result = compared(X, y)
    assert len(result.y) == len(X) > given.sum()
    assert_array_equal(result.y == X.shape[2], ~given)
    assert_allclose(result.table["accuracy"][:3], (X.answers == y[:, None]).mean(axis=0))
    lenient = compared(X, [list(row[:2]) for row in X.answers])
    assert_allclose(lenient.table["accuracy"][:2], 1)
    with pytest.raises(ValueError, match="no classes"):
        result.confusion_matrix()


@pytest.mark.slow
def test_workers_give_the_same_table():
    assert compared(*ratings(), n_jobs=2).table.equals(compared(*ratings()).table)


@every_kind
def test_the_papers_tables_agree_with_compare(task):
    X, y = task()
    tables, accuracy = paper_tables(X, y, cv=2), compared(X, y).table["accuracy"]
    ours = tables.accuracy["accuracy"].rename({"majority, initial": "majority vote"})
    shared = ours.index.intersection(accuracy.index)
    assert len(shared) == 6
    assert_allclose(ours[shared], accuracy[shared])
    assert ours["anchor, initial"] > 0.4
    assert_allclose(tables.ablation["accuracy"] - tables.ablation["gain"], ours["paper's method"])
    assert tables.regimes["questions"].sum() == tables.domains["questions"].sum() == len(X)
    assert "margin only" in str(tables)
