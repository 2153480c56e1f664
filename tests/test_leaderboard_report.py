"""A leaderboard's page and plot."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from benchmarks.ranking import battles, keep
from skbp import rank_systems

from .test_report import HOSTILE
from .test_report import browser as browser


def board_of(n_systems, n_labels):
    X, human, systems = battles(300 * n_systems, np.linspace(-2, 2, n_systems))
    names = np.array([*HOSTILE, *(f"model {k}" for k in range(3, n_systems))])
    return rank_systems(X, keep(human, n_labels, 0), names[systems])


def test_the_plot_shows_the_tables_intervals():
    board = board_of(5, 200)
    ax = board.plot(Figure().subplots())
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_allclose(ends, board.table[["strength_low", "strength_high"]])
    assert ax.get_yticklabels()[0].get_text() == board.table.index[0]


@pytest.mark.slow
@pytest.mark.parametrize(("n_systems", "n_labels"), [(5, 0), (5, 300), (100, 100), (100, 3000)])
def test_the_page_fits_a_phone_and_users_text_stays_text(browser, tmp_path, n_systems, n_labels):
    board, page = (
        board_of(n_systems, n_labels),
        browser.new_page(viewport={"width": 400, "height": 800}),
    )
    board.write_report(tmp_path / "board.html")
    page.goto((tmp_path / "board.html").as_uri())
    assert page.title() == "skbp leaderboard"
    assert " ".join(page.locator(".card p").all_text_contents()) == board.verdict
    assert page.locator("#table tbody th").all_text_contents() == board.table.index.tolist()
    assert page.locator("#wins tbody tr").count() == (board.table["rank_high"] < n_systems).sum()
    assert page.evaluate("document.images[0].naturalWidth") > 400
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
