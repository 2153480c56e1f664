import os
import shutil

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from playwright.sync_api import sync_playwright

import skbp

from .conftest import skip_outside_ci
from .synthetic import pool

HOSTILE = ["<script>document.title='x'</script>", r"$\frac{$", "_hidden {{ 7 * 7 }} 模型"]


@pytest.fixture(scope="module")
def browser():
    program = (
        os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    )
    if not program:
        skip_outside_ci("needs chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("n_models", [3, 16])
def test_the_page_in_a_browser(browser, tmp_path, n_models):
    X, y = pool(150, np.linspace(1.5, 0.5, n_models))
    names = HOSTILE + X.models[3:]
    result = skbp.compare(skbp.Logits(X.values, HOSTILE * 50, names), y)
    skbp.write_report(result, tmp_path / "report.html")
    page, fetched = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert page.title() == "skbp comparison"
    assert page.inner_text("#verdict") == result.verdict
    shown = [
        text.removesuffix(" (best model)") for text in page.locator("tbody th").all_inner_texts()
    ]
    assert shown == result.table.index.tolist()
    assert (
        page.evaluate("[...document.images].map(image => image.naturalWidth > 200)") == [True] * 4
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert [url for url in fetched if not url.startswith("data:")] == [page.url]


def test_the_belief_plot_draws_what_explain_tells(demo):
    matplotlib.use("agg")
    X, y = skbp.Logits(demo[0].values, models=HOSTILE), demo[1]
    model = skbp.BPEnsembleClassifier().fit(X, y)
    told = model.explain(X)
    for row in (told.rounds.argmax(), told.rounds.argmin()):
        ax = skbp.plot_beliefs(model, X, row, option=1, ax=Figure().subplots())
        drawn = ax.lines[2].get_ydata()
        assert_allclose(drawn[[0, -1]], [told.beliefs[row, 2, 1], told.refined_beliefs[row, 2, 1]])
        assert len(drawn) == (told.rounds[row] + 3 if told.rounds[row] else 2)
        assert len(ax.get_legend().get_texts()) == 4
