"""The tutorials' commands are run, and their sample files are what their models say."""

import re
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skbp
from benchmarks.demo.tutorials import PAGES, SESSION, replayed

from .commands import rows

pytestmark = pytest.mark.slow
tutorials = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


REFRESH = "If that is right, run python -m benchmarks.demo.tutorials"
NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?(?:e-\d+)?")


def assert_alike(printed, shown):
    """The words must be equal. A figure's last digit may differ between machines."""
    assert NUMBER.sub("0", printed).split() == NUMBER.sub("0", shown).split(), REFRESH
    for own, other in zip(NUMBER.findall(printed), NUMBER.findall(shown), strict=True):
        last_digit = 10.0 ** -len(other.partition(".")[2]) if "." in other else 0
        assert float(own) == pytest.approx(float(other), abs=max(2 * last_digit, 1e-3)), REFRESH


def test_a_wrong_figure_is_noticed():
    assert_alike("81.7% of 120", "81.8% of 120")
    for wrong in ("82.7% of 120", "81.7% of 121"):
        with pytest.raises(AssertionError):
            assert_alike("81.7% of 120", wrong)


def test_there_is_a_tutorial_for_each_example(run):
    offered = re.search(r"\{(.*?)\}", "".join(run("example --help").split()))[1]
    assert sorted(offered.split("|")) == [page.stem for page in PAGES]


@tutorials
def test_the_commands_give_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = page.read_text(encoding="utf-8")
    assert_alike(replayed(page), shown)
    commands = re.findall(r"^\$ skbp (\w+)", "".join(SESSION.findall(shown)), re.MULTILINE)
    assert {"example", "compare", "fit", "predict"} <= set(commands)
    assert "Is fusing worth it" in Path("report.html").read_text(encoding="utf-8")
    given, predictions = map(
        pd.read_csv, re.search(r"predict \S+ (\S+) .*-o (\S+)", shown).groups()
    )
    assert predictions["id"].tolist() == given["id"].unique().tolist()
    assert predictions["answer"].notna().mean() > 0.9


@tutorials
def test_the_pool_gives_the_recorded_answers(page, run):
    run(f"example {page.stem}")
    Path("few.csv").write_text("".join(Path("checked.csv").read_text().splitlines(True)[:4]))
    if page.stem == "long-answers":  # It has a row for each reply.
        first = pd.read_csv("few.csv").query("id == id.iloc[0]")
        X, _ = skbp.Task(first[["question"]][:1], pool="pool.toml").scores()
        assert X[:, first["model"].tolist()].answers[0].tolist() == first["reply"].tolist()
        return
    run("extract few.csv --pool pool.toml --device cpu -o few.npz")
    (X, y), recorded = skbp.read_logits("few.npz"), rows(Path("few.csv").read_text())
    assert pd.notna(y).all()
    if page.stem == "multiple-choice":
        assert_allclose(X, skbp.read_logits("few.csv")[0], atol=0.01)
    else:
        assert X.answers.tolist() == [[row[m] or None for m in X.models] for row in recorded]
