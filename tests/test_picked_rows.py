"""Rows that a review sheet picked teach every fit, and are never scored."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline

import skbp
from skbp import Logits

from .scripted import scripted
from .synthetic import pool
from .tasks import spying

RANDOM, PICKED = set(range(100)), set(range(100, 140))
JOBS = {
    "compare": lambda X, y, model: skbp.compare(X, y, cv=2, estimators={"ensemble": model}),
    "tune": lambda X, y, model: skbp.tune(X, y, estimator=model, n_trials=1, cv=2),
    "paper_tables": lambda X, y, model: skbp.paper_tables(X, y, estimator=model, cv=2),
    "sets": lambda X, y, model: skbp.AnswerSetClassifier(model).fit(X, y),
    "abstention": lambda X, y, model: skbp.AbstainingClassifier(model, error_rate=0.3).fit(X, y),
    "cascade": lambda X, y, model: skbp.CascadeClassifier(ensemble=model).fit(X, y),
    "selector": lambda X, y, model: skbp.PoolSelector(2, ensemble=model).fit(X, y),
}
every_job = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


def reviewed():
    """Return 100 random rows, and then the 40 of 400 others that the models are least sure of."""
    X, y = pool(500, (1.3, 1.2, 1.0))
    top = np.sort(X.values[100:].sum(axis=1), axis=1)
    rows = [*range(100), *100 + (top[:, -1] - top[:, -2]).argsort()[:40]]
    picked = [None] * 50 + ["random"] * 50 + ["unsure"] * 40
    return Logits(X.values[rows], ids=range(140), picked=picked), y[rows]


@every_job
def test_picked_rows_are_in_every_fit_and_in_no_score(job):
    spy = spying()
    job(*reviewed(), spy)
    assert spy.log
    for fitted, scored in spy.log:
        assert set(fitted.ids) >= PICKED
        assert set(scored.ids) <= RANDOM


@every_job
def test_picked_rows_alone_measure_nothing(job):
    X, y = reviewed()
    with pytest.raises(ValueError, match="Label some rows at random"):
        job(X[100:], y[100:], None)


def test_a_comparison_and_its_report_count_the_random_rows_alone(tmp_path):
    X, y = reviewed()
    X, y = X[::-1], [*y[::-1][:-5], *[None] * 5]
    result = skbp.compare(X, y, cv=2, estimators={"other": DummyClassifier()})
    result = pickle.loads(pickle.dumps(result))
    assert (len(result.y), result.n_picked, result.n_skipped) == (95, 40, 5)
    assert result.table["accuracy"]["model 0"] == np.mean(X[40:135, 0].argmax(1) == y[40:135])
    assert "not picked at random: 40" in str(result)
    skbp.write_report(result, tmp_path / "report.html", progress=False)
    assert "40 labels were not picked at random" in (tmp_path / "report.html").read_text()


def test_a_copy_of_a_scored_row_teaches_nothing_to_the_fit_that_scores_it():
    (X, y), spy = reviewed(), spying()
    X.ids[100:] = range(40)
    skbp.PoolSelector(2, ensemble=spy).fit(X, y)
    assert spy.log
    assert not any(set(fitted.ids) & set(scored.ids) for fitted, scored in spy.log)


def test_a_fitted_classifier_is_measured_on_the_random_rows():
    X, y = reviewed()
    model, cascade = skbp.LogPoolClassifier().fit(X, y), skbp.CascadeClassifier().fit(X, y)
    sets = skbp.AnswerSetClassifier(model, prefit=True)
    assert sets.fit(X, y).threshold_ == sets.fit(X[:100], y[:100]).threshold_
    assert cascade.curve(X, y).equals(cascade.curve(X[:100], y[:100]))
    expected = skbp.log_loss_scorer(model, X[:100], y[:100])
    assert skbp.log_loss_scorer(model, X, y) == pytest.approx(expected)


def test_a_question_table_says_how_its_rows_were_picked():
    (extractor, texts, y, _), spy = scripted("classes", 140), spying()
    table = pd.DataFrame({"question": texts, "id": range(140), "picked": reviewed()[0].picked})
    skbp.AnswerSetClassifier(make_pipeline(extractor, spy)).fit(table, y)
    ((fitted, scored),) = spy.log
    assert set(fitted.ids) >= PICKED
    assert set(scored.ids) <= RANDOM
