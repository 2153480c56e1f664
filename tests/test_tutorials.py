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


def wording(text):
    """Return the words without the figures, whose last digits differ between machines."""
    return re.sub(r"[-+]?\d[\d.]*(e-\d+)?", "0", text).split()


def test_there_is_a_tutorial_for_each_example(run):
    offered = re.search(r"\{(.*?)\}", "".join(run("example --help").split()))[1]
    assert sorted(offered.split("|")) == [page.stem for page in PAGES]


@tutorials
def test_three_commands_give_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = page.read_text(encoding="utf-8")
    assert wording(replayed(page)) == wording(shown), "Run python -m benchmarks.demo.tutorials"
    commands = re.findall(r"^\$ skbp (\w+)", "".join(SESSION.findall(shown)), re.MULTILINE)
    assert commands[:4] == ["example", "compare", "fit", "predict"]
    assert "Is fusing worth it" in Path("report.html").read_text(encoding="utf-8")
    predictions = pd.read_csv(re.search(r"\$ skbp predict .*-o (\S+)", shown)[1])
    assert predictions["id"].tolist() == pd.read_csv("new.csv")["id"].tolist()
    assert predictions["answer"].notna().mean() > 0.9


@tutorials
def test_the_pool_gives_the_recorded_answers(page, run):
    run(f"example {page.stem}")
    Path("few.csv").write_text("".join(Path("checked.csv").read_text().splitlines(True)[:4]))
    run("extract few.csv --pool pool.toml --device cpu -o few.npz")
    (X, y), recorded = skbp.read_logits("few.npz"), rows(Path("few.csv").read_text())
    assert pd.notna(y).all()
    if page.stem == "multiple-choice":
        assert_allclose(X, skbp.read_logits("few.csv")[0], atol=0.01)
    else:
        assert X.answers.tolist() == [[row[m] or None for m in X.models] for row in recorded]
