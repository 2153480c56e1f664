import csv
import io
import json
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import skbp
from skbp._cli.main import main
from skbp._storage.atomic import atomic_write


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run the command here, and return its standard output, or its error if it is to fail."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["skbp", *line.split()])
        with warnings.catch_warnings(), pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        run.errors = err
        assert bool(stopped.value.code) == fails, err
        return err if fails else out

    return run


@pytest.fixture
def files(tmp_path, demo, questions, tiny):
    skbp.write_logits(tmp_path / "demo.npz", *demo)
    questions[:80].to_json(tmp_path / "q.jsonl", orient="records", lines=True)
    (tmp_path / "pool.toml").write_text(
        f"rotations = 2\n[[models]]\nmodel = '{tiny('llama')}'\nname = 'a'\ncost = 1\n"
        f"[[models]]\nmodel = '{tiny('t5')}'\nname = 'b'\ncost = 3\n"
    )


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "skbp", "fit", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--budget" in done.stdout
    assert "click" in done.stderr
    assert "numpy" not in done.stderr


@pytest.mark.usefixtures("files")
def test_questions_and_their_extracted_logits_give_the_same_results(run, passes):
    assert "letter_mass" in run("extract q.jsonl --pool pool.toml -o q.npz")
    assert len(passes) == 80 * 2 * 2
    assert run("compare q.npz --by-domain") == run("compare q.jsonl --pool pool.toml --by-domain")
    for recipe in ("", "--budget 2", "--budget 2 --coverage 0.8"):
        run(f"fit q.jsonl --pool pool.toml -o e.skbp {recipe}")
        live = rows(run("predict e.skbp q.jsonl --explain"))
        assert live == rows(run("predict e.skbp q.npz --explain"))
        assert ("cost" in live[0]) == bool(recipe)
    run("fit q.npz -o e.skbp")
    assert run("predict e.skbp q.jsonl --pool pool.toml") == run("predict e.skbp q.npz")
    assert len(passes) == 80 * 2 * 2


@pytest.mark.usefixtures("files")
def test_predictions_are_the_librarys(run, demo):
    assert "untuned" in run("fit demo.npz -o e.skbp --tune 2 --coverage 0.9")
    run("predict e.skbp demo.npz --sets --explain -o out.jsonl")
    records = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    X, model = demo[0], skbp.load_ensemble("e.skbp")
    assert [record["id"] for record in records] == X.ids.tolist()
    assert_allclose(
        [list(r["probabilities"].values()) for r in records], model.predict_proba(X), atol=1e-7
    )
    assert [[x in r["answer_set"] for x in "ABCD"] for r in records] == model.predict_set(
        X
    ).tolist()
    assert [part["model"] for part in records[0]["explanation"]] == X.models
    assert list(rows(run("predict e.skbp demo.npz"))[0]) == [
        "id",
        "answer",
        "p_A",
        "p_B",
        "p_C",
        "p_D",
        "regime",
    ]


@pytest.mark.usefixtures("files")
def test_predict_copes_with_fewer_models_and_no_domains(run, demo):
    X = demo[0]
    run("fit demo.npz -o e.skbp")
    skbp.write_logits("two.npz", skbp.Logits(X.values[:, :0:-1], models=X.models[:0:-1]))
    table = rows(run("predict e.skbp two.npz --explain"))
    assert "Warning: There are no scores from" in run.errors
    assert "Warning: Every domain" in run.errors
    assert table[0]["explanation"].startswith(X.models[1])


@pytest.mark.usefixtures("files")
def test_predict_follows_what_was_saved_from_python(run, demo, questions):
    X, y = demo
    careful = skbp.AbstainingClassifier(error_rate=0.2).fit(X, y)
    careful.threshold_ = 0.9
    skbp.save_ensemble("e.skbp", careful)
    answered = [bool(row["answer"]) for row in rows(run("predict e.skbp demo.npz"))]
    assert answered == [answer is not None for answer in careful.predict_or_abstain(X)]
    assert 0 < sum(answered) < len(X)
    steps = skbp.DomainInferrer().fit(questions), skbp.CascadeClassifier().fit(X, y)
    skbp.save_ensemble("e.skbp", make_pipeline(*steps))
    assert len(rows(run("predict e.skbp demo.npz"))) == len(X)


@pytest.mark.parametrize("recipe", ["", "--tolerance 0.01"])
def test_broad_domains_are_remembered(run, demo, recipe):
    X, y = demo
    skbp.write_logits("x.npz", skbp.Logits(X.values, ["astronomy", "philosophy"] * 150), y)
    run(f"fit x.npz -o e.skbp --broad-domains {recipe}")
    assert run("predict e.skbp x.npz") == run("predict e.skbp x.npz --broad-domains")


@pytest.mark.usefixtures("files")
def test_predict_takes_no_numeric_options_for_scores(run):
    run("fit q.jsonl --pool pool.toml -o e.skbp")
    Path("new.csv").write_text("id,Frage,A,B\nq1,2 + 2?,3,4\n")
    assert rows(run("predict e.skbp new.csv --column question=Frage"))[0]["id"] == "q1"
    assert "fitted on ['a', 'b']" in run("predict e.skbp demo.npz", fails=True)


def test_users_text_stays_text(run, demo):
    X, y = demo
    ids = ["=1+1", "+1", "-1+2", "@SUM(A1)", "\t=1", " =1"] * 50
    skbp.write_logits(
        "x.npz", skbp.Logits(X.values, ["\x1b[31m"] * 300, ["=a", "\x1b[2Jb", "[b]c"], ids), y
    )
    printed = run("compare x.npz --by-domain")
    assert "\x1b" not in printed
    assert "[b]c" in printed
    run("fit x.npz -o e.skbp")
    table = rows(run("predict e.skbp x.npz --explain"))
    assert [row["id"] for row in table] == [f"'{text}" for text in ids]
    assert table[0]["explanation"].startswith("'=a")


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare nowhere.csv", "nowhere.csv: there is no such file"),
        ("compare q.jsonl", "--model"),
        ("compare demo.npz --cv 1", "cv is 1"),
        ("compare demo.npz --colour", "No such option"),
        ("compare q.jsonl --pool q.jsonl", "not valid TOML"),
        ("compare q.jsonl --pool pool.toml --column answer=", "no gold answers"),
        ("compare q.jsonl -m .", "--skip-errors"),
        ("fit demo.npz -o demo.npz", "also an input"),
        ("fit demo.npz -o no/e.skbp", "create the folder"),
        ("fit demo.npz -o e.skbp --budget 2 --costs 1,2", "costs has 2"),
        ("predict e.skbp demo.npz -o out.xlsx", "end it in .csv"),
        ("predict demo.npz demo.npz", "not a saved ensemble"),
    ],
)
def test_an_error_is_one_line(run, line, message):
    last = run(line, fails=True).splitlines()[-1]
    assert last.startswith("Error: ")
    assert message in last


def test_the_papers_pool_is_valid(run):
    pool = Path(__file__).parents[1] / "examples/paper_pool.toml"
    assert "no such file" in run(f"compare nowhere --pool {pool}", fails=True)


def test_the_demo(run):
    assert "fused: " in run("demo --stored")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_write(tmp_path / "f") as file:
        file.write(b"new" * 10_000) / 0
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]
