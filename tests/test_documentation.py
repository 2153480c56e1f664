"""Everything that the docs show is run."""

import doctest
import re
import runpy
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import skbp

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow

PUBLIC = {name: getattr(skbp, name) for name in skbp.__all__} | {
    name: getattr(skbp.datasets, name) for name in skbp.datasets.__all__
}
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if ">>>" in thing.__doc__])
def test_docstring_examples(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    assert doctest.DocTestRunner().run(example).failed == 0


@pytest.mark.parametrize(
    "script", sorted(ROOT.glob("examples/**/*.py")), ids=lambda path: path.name
)
def test_example_scripts(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_python_blocks(page):
    """Blocks marked ``py`` in place of ``python`` need a GPU, a server or the reader's files."""
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    assert blocks
    exec(compile("\n".join(blocks), page.name, "exec"), {})


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"\w+", (ROOT / "docs/api.rst").read_text())
    assert set(PUBLIC) <= set(listed)


def test_the_demo_set_is_balanced_and_its_logits_are_the_extractors(questions, demo):
    X, y = demo
    assert questions["question"].is_unique
    assert set(questions.groupby(["domain", "answer"]).size()) == {15}
    assert (X.ids.tolist(), y.tolist()) == (questions["id"].tolist(), questions["answer"].tolist())
    again = skbp.LogitExtractor(X.models[:1], device="cpu").transform(questions[:10])
    np.testing.assert_allclose(again, X[:10, :1], atol=1e-3)


def test_the_manuals_back_end_plugs_in_by_name(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples/extending/backend.py", tmp_path / "my_package.py")
    about = tmp_path / "my_package-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    (about / "entry_points.txt").write_text(
        "[skbp.extractors]\nshortest = my_package:ShortestOption"
    )
    monkeypatch.syspath_prepend(tmp_path)
    spec = {"model": "any", "backend": "shortest", "score": "text", "strength": 2}
    X = skbp.LogitExtractor([spec]).transform([{"question": "?", "options": ["long", "no"]}])
    assert X.values.tolist() == [[[-8, -4]]]
