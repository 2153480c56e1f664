"""Data that would mislead a comparison, as logits, votes, classes and free-form answers."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skbp
from skbp import Logits

from .scripted import scripted
from .synthetic import pool
from .test_evaluation import GAIN, compared

WORDS = np.array(["north", "east", "south", "west"], object)


def answers(values):
    return np.where(np.isnan(values[:, :, 0]), None, WORDS[values.argmax(axis=2)])


def logits(values, y, **more):
    return Logits(values, **more), y


def votes(values, y, ids=None):
    names = np.array(range(len(y)) if ids is None else ids).astype(str).astype(object)[:, None]
    options = WORDS + " of " + names
    given = np.take_along_axis(options, values.argmax(axis=2), axis=1)
    given[np.isnan(values[:, :, 0])] = None
    return Logits.from_answers(given, options=options.tolist(), ids=ids), y


def classes(values, y, **more):
    return Logits.from_answers(answers(values), classes=WORDS.tolist(), **more), WORDS[y]


def free_form(values, y, **more):
    return Logits.from_answers(answers(values), **more), WORDS[y]


every_form = pytest.mark.parametrize("form", [logits, votes, classes, free_form])


def gold_first(values, y, but=0):
    """Move each gold to the first position, but on the first few rows."""
    order = np.argsort(np.arange(4) != y[:, None], axis=1, kind="stable")
    order[:but] = np.arange(4)
    return np.take_along_axis(values, order[:, None], axis=2), (order == y[:, None]).argmax(axis=1)


@pytest.mark.parametrize("form", [logits, votes])
def test_a_layout_that_gives_the_answer_away_is_told_once_and_earns_nothing(form):
    X, y = pool(300, (0.8, 0.8, 0.8))
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = compared(*form(*gold_first(X.values, y, but=6)))
    assert [warning.category for warning in caught] == [skbp.LabelWarning]
    assert str(caught[0].message) in result.verdict
    shuffled = compared(*form(X.values, y))
    accuracy = result.table["accuracy"]
    assert (accuracy < shuffled.table["accuracy"][accuracy.index] + 0.04).all()


def test_uneven_declared_classes_are_still_learned():
    X, y = pool(200, (0.8, 0.8, 0.8))
    with warnings.catch_warnings(action="error"):
        accuracy = compared(*classes(*gold_first(X.values, y, but=10))).table["accuracy"]
    assert accuracy["ensemble"] > 0.9 > accuracy["majority vote"]


@every_form
def test_rows_that_nobody_answered_are_misses(form):
    X, y = pool(80, (9.0, 9.0))
    X.values[:20] = np.nan
    result = compared(*form(X.values, y))
    assert_allclose(
        result.table[["accuracy", "answered"]].drop("commonest class", errors="ignore"), 0.75
    )
    assert result.by_regime.loc["UNANSWERED", "questions"] == 20
    assert "No model answered 20" in result.verdict


@every_form
def test_one_question_repeated_often_counts_once(form):
    X, y = pool(60, (1.2, 1.2, 1.2))
    rows = [*range(60), *[0] * 200]
    once = compared(*form(X.values, y, ids=range(60))).table
    often = compared(*form(X.values[rows], y[rows], ids=rows))
    assert_allclose(often.table.loc["majority vote", GAIN], once.loc["majority vote", GAIN])
    assert "on 60 questions" in often.verdict


@every_form
@pytest.mark.parametrize("n", [5, 20])
def test_agreement_on_every_row_is_not_certainty(form, n):
    X, y = pool(n, (9.0, 9.0))
    result = compared(*form(X.values, y))
    gain, low, high = result.table.loc["ensemble", GAIN]
    assert low < -1 / n < gain == 0 < 1 / n < high
    assert ("too few rows to tell" in result.verdict) == (n < 20)


@every_form
@pytest.mark.filterwarnings("ignore::skbp.LabelWarning")
def test_a_model_that_never_answers_gets_no_credit_for_the_commonest_gold(form):
    X, y = pool(60, (1.0, 1.0))
    values, y = gold_first(X.values, y, but=6)
    values[:, 0] = np.nan
    result = compared(*form(values, y))
    assert result.table["accuracy"]["model 0"] == 0
    assert result.best_model == "model 1"


@pytest.mark.slow
@every_form
def test_the_luckiest_of_many_equal_models_is_not_the_yardstick(form):
    pools = [pool(100, [1.0] * 20, seed=seed) for seed in range(4)]
    results = [compared(*form(X.values, y)) for X, y in pools]
    models = pd.concat([result.table[:20] for result in results])
    hindsight = np.mean([result.table["accuracy"][result.best_model] for result in results])
    assert abs(models["gain"].mean()) < 0.04 < hindsight - models["accuracy"].mean()
    assert ((models["gain_low"] < 0) & (models["gain_high"] > 0)).mean() > 0.95
    assert any("luck in coming first" in result.verdict for result in results)


def test_models_that_tie_are_not_measured_from_a_yardstick_below_them_all():
    y, rows = np.arange(120) % 4, np.arange(120)[:, None]
    given = np.where(rows // 30 == np.arange(4), y[:, None] + 1, y[:, None]) % 4
    result = compared(*classes(np.eye(4)[given], y))
    assert_allclose(result.table[["accuracy", "gain"]][:4], [[0.75, 0]] * 4, atol=1e-9)
    assert "against 75.0%" in result.verdict


@every_form
def test_labels_out_of_order_are_aligned_by_id_or_doubted(form):
    X, y = pool(100)
    X, y = form(X.values, y, ids=[f"q{row}" for row in range(100)])
    backwards = pd.Series(y, X.ids)[::-1]
    assert compared(X, backwards).verdict == compared(X, y).verdict
    with pytest.warns(skbp.LabelWarning, match="no better than chance"):
        assert "may mislead" in compared(X, backwards.to_numpy()).verdict


def test_one_models_zero_vetoes_no_method():
    X, y = pool(100, (2.0, 2.0, 2.0, 2.0))
    X.values[0] = 9 * np.eye(4)[y[0]]
    X.values[0, 3, y[0]] = -np.inf
    result = compared(X, y)
    assert np.isfinite(result.table.to_numpy()).all()
    for method in ("majority vote", "mean probability", "log pool", "paper's method", "ensemble"):
        assert result.probabilities[method][0].argmax() == y[0]


def test_a_shared_stem_is_no_repeat_but_the_same_options_under_it_are():
    extractor, _, y, _ = scripted("votes", 40)
    options = [[f"Item {row} {letter}" for letter in "wxyz"] for row in range(40)]
    table = pd.DataFrame({"question": "Which is true?", "options": options * 2})
    assert "on 40 questions" in compared(extractor.transform(table), [*y, *y]).verdict


@pytest.mark.filterwarnings("ignore::skbp.LabelWarning")
def test_silence_earns_nothing_and_ties_favour_no_position():
    X, y = pool(100, (1.0, 1.0, 1.0))
    values, y = gold_first(X.values, y)
    values[:, 0], values[:, 1] = np.nan, 0
    result = compared(values, y)
    assert_allclose(result.table["accuracy"][:2], [0, 0.25])
    assert result.best_model == "model 2"
    assert skbp.BestSingleClassifier().fit(values, y).ranking_.tolist() == [2, 1, 0]
    for vote in ("best single", "majority vote", "mean probability"):
        assert result.table["accuracy"][vote] == result.table["accuracy"]["model 2"]


def test_no_part_of_the_ensemble_learns_a_position_from_such_a_layout():
    X, y = pool(150, (1.2, 0.3, 0.3))
    with pytest.warns(skbp.LabelWarning, match="one position"):
        model = skbp.BPEnsembleClassifier().fit(*gold_first(X.values, y, but=4))
    backwards = model.predict_proba(X.values[:, :, ::-1])
    assert_allclose(backwards[:, ::-1], model.predict_proba(X.values), atol=1e-6)
