import os
import shutil

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright

import skbp
from skbp._evaluation import advice, exhibits

from .conftest import skip_outside_ci
from .synthetic import pool, specialists
from .tasks import KINDS, free_form

HOSTILE = ["<script>document.title='x'</script>", r"$\frac{$", "_hidden {{ 7 * 7 }} 模型"]
QUICK = skbp.LogPoolClassifier()


@pytest.fixture(scope="module")
def browser():
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    )
    if not program:
        skip_outside_ci("needs chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def opened(browser, tmp_path):
    """Return a function that writes a report, and opens it on a phone's screen."""

    def open_report(result, **arguments):
        skbp.write_report(result, tmp_path / "report.html", **arguments)
        page, fetched = browser.new_page(viewport={"width": 400, "height": 800}), []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.title() == "skbp comparison"
        assert page.inner_text("#verdict") == result.verdict
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 200)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        last = page.locator("#labelling-advice").bounding_box()
        assert last["y"] + last["height"] <= 800
        assert [url for url in fetched if not url.startswith("data:")] == [page.url]
        return page

    return open_report


@pytest.mark.slow
def test_the_first_screen_decides_and_users_text_stays_text(opened, capsys):
    X, y = pool(900, (1.4, 1.4, 0.01))
    sure = (X.values[:, 0] + X.values[:, 1])[np.arange(900), y].argmax()
    y[sure] = (y[sure] + 1) % 4
    result = skbp.compare(skbp.Logits(X.values, HOSTILE * 300, HOSTILE), y, cv=3)
    texts = [f"<b>Question {row}</b>" for row in range(900)]
    page = opened(result, costs=[1, 1, 2], target_accuracy=0.9, questions=texts)
    fusing, dropping, accepting, _ = page.locator(".answer").all_inner_texts()
    assert fusing == f"Yes: {100 * result.table['gain']['ensemble']:+.1f} points"
    assert dropping == "1 of 3, to save 50% of the cost"
    assert f"Drop {HOSTILE[2]}." in page.inner_text("#dropping-advice")
    assert HOSTILE[2] in page.inner_text("#drop")
    assert 40 < int(accepting.partition("% of them, at 90% accuracy")[0]) < 95
    assert texts[sure] in page.inner_text("#disputed")
    shown = page.locator("#methods tbody th, #models tbody th").all_inner_texts()
    assert sorted(shown) == sorted(result.table.index)
    assert "Report" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::skbp.DomainWarning")
@pytest.mark.parametrize(("n_models", "n_classes"), [(60, 3), (2, 150)])
def test_the_page_stays_short_with_many_models_classes_and_domains(opened, n_models, n_classes):
    X, y = pool(500, np.linspace(2, 0.5, n_models), n_classes)
    classes = np.array([f"a_class_with_a_long_name_{k}" for k in range(n_classes)])
    X = skbp.Logits(X.values, np.arange(500), classes=classes)
    page = opened(skbp.compare(X, classes[y], cv=2, estimators={"ensemble": QUICK}))
    assert page.locator("tr:visible").count() < 120
    assert page.locator("#confusions table").first.bounding_box()["width"] < 550
    assert max(page.locator("tr").evaluate_all("rows => rows.map(row => row.offsetHeight)")) < 90
    assert page.locator("#domains tbody tr").count() == 500
    assert page.locator("#confusions thead").first.locator("th").count() == 4
    page.locator("#domains summary").click()
    assert page.locator("#domains tr:visible").count() > 500


@pytest.mark.slow
@pytest.mark.parametrize("task", [free_form, lambda: pool(60, [2.0])], ids=["free", "one model"])
def test_other_tasks_get_all_four_answers(opened, task):
    page = opened(skbp.compare(*task(), cv=2))
    assert "Too few" not in page.inner_text("body")
    assert page.locator("img").count() == 4
    assert "near duplicate" in page.inner_text("#learned")


def test_a_gold_that_no_model_gave_is_shown_in_its_own_words():
    X, y = free_form(60)
    row = np.flatnonzero((X.answers == y[:, None]).all(axis=1))[1]
    golds = [None, *y[1:row], ["41", 42.5], *y[row + 1 :]]
    result = skbp.compare(X, golds, cv=2, estimators={"ensemble": QUICK})
    disputed = exhibits.rows_to_look_at(result, pd.DataFrame(index=range(60)))["disputed"]
    assert disputed.loc[row, ["gold", "answer"]].tolist() == ["41 or 42.5", y[row]]


@pytest.mark.slow
def test_a_handful_of_rows_gets_no_advice(opened):
    page = opened(skbp.compare(*pool(8), cv=2))
    assert page.locator(".answer").all_inner_texts() == ["Too few rows to tell"] * 4


def test_bad_arguments_are_refused_before_any_work(tmp_path):
    result = skbp.compare(*pool(8), cv=2)
    for name, value in [("costs", [1]), ("target_accuracy", 95), ("questions", ["Why?"])]:
        with pytest.raises(ValueError, match=name):
            skbp.write_report(result, tmp_path / "report.html", **{name: value})
    assert not list(tmp_path.iterdir())


def test_the_threshold_that_is_shown_holds_on_fresh_rows():
    X, y = pool(12_000, (1.2, 1.1, 1.0))
    result = skbp.compare(X[:2000], y[:2000], cv=3, estimators={"ensemble": QUICK})
    fresh = skbp.LogPoolClassifier().fit(X[:2000], y[:2000]).predict_proba(X[2000:])
    threshold, share, _ = advice.acceptance(result._marks, 0.95).loc[0.95]
    accepted = fresh.max(axis=1) >= float(advice.shown_threshold(threshold))
    assert (fresh.argmax(axis=1) == y[2000:])[accepted].mean() > 0.95
    assert accepted.mean() == pytest.approx(share, abs=0.12)


def test_very_confident_models_get_a_threshold_above_99_percent():
    X, y = pool(1500, [1.2])
    result = skbp.compare(
        6 * X.values, y, cv=2, estimators={"ensemble": skbp.MeanProbabilityClassifier()}
    )
    threshold, share, accuracy = advice.acceptance(result._marks, 0.8).loc[0.8]
    assert 0.99 < threshold <= float(advice.shown_threshold(threshold)) < 1
    assert share > 0.1
    assert accuracy > 0.8


def test_more_labels_are_advised_only_where_they_help():
    def advised(X, y, ensemble):
        result = skbp.compare(X, y, cv=2, estimators={"ensemble": ensemble})
        return advice.on_labelling(advice.learning(result._marks, ensemble)).answer

    assert advised(*pool(6000), skbp.MajorityVoteClassifier()) == "Hardly"
    X, y = specialists(1000)
    many = X.domain + (np.arange(1000) % 100).astype(str).astype(object)
    assert "rising" in advised(skbp.Logits(X.values, many), y, skbp.BPEnsembleClassifier())


@pytest.mark.parametrize("task", KINDS.values(), ids=KINDS)
def test_the_plots_take_every_kind(task):
    X, y = task()
    result, model = skbp.compare(X, y, cv=2), skbp.BPEnsembleClassifier().fit(X, y)
    drawn = skbp.plot_reliability(result, ax=Figure().subplots()).lines[0].get_ydata()
    assert drawn.mean() == pytest.approx(result.table["accuracy"]["ensemble"])
    bars = skbp.plot_regimes(result, ax=Figure().subplots()).containers[0]
    assert_allclose(bars.datavalues, result.by_regime["ensemble"])
    assert len(skbp.plot_domains(result, ax=Figure().subplots()).texts) == 4
    label = skbp.plot_beliefs(model, X, 5, ax=Figure().subplots()).get_ylabel()
    answer = model.predict(X[[5]])[0]
    assert label.endswith(answer if isinstance(answer, str) else "ABCD"[answer])


def test_the_belief_plot_draws_what_explain_tells(demo):
    matplotlib.use("agg")
    X, y = skbp.Logits(demo[0].values, models=HOSTILE), demo[1]
    model = skbp.BPEnsembleClassifier().fit(X, y)
    explanation = model.explain(X)
    for row in (explanation.rounds.argmax(), explanation.rounds.argmin()):
        ax = skbp.plot_beliefs(model, X, row, option=1, ax=Figure().subplots())
        drawn = ax.lines[2].get_ydata()
        assert_allclose(
            drawn[[0, -1]], [explanation.beliefs[row, 2, 1], explanation.refined_beliefs[row, 2, 1]]
        )
        assert len(drawn) == (explanation.rounds[row] + 3 if explanation.rounds[row] else 2)
        assert len(ax.get_legend().get_texts()) == 4
