"""The command line on multiple choice, with every command and flag."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import skbp
from skbp._storage.atomic import atomic_write

from .commands import rows


@pytest.fixture
def files(tmp_path, demo, questions):
    skbp.write_logits(tmp_path / "demo.npz", *demo)
    questions[:80].to_json(tmp_path / "q.jsonl", orient="records", lines=True)


@pytest.fixture
def pool(files, tmp_path, tiny):
    (tmp_path / "pool.toml").write_text(
        f"rotations = 2\n[[models]]\nmodel = '{tiny('llama')}'\nname = 'a'\ncost = 1\n"
        f"[[models]]\nmodel = '{tiny('t5')}'\nname = 'b'\ncost = 3\n"
    )


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "skbp", "fit", "--help"],
        capture_output=True,
        text=True,
    )
    assert "--budget" in done.stdout
    assert "click" in done.stderr
    assert "numpy" not in done.stderr


@pytest.mark.slow
@pytest.mark.usefixtures("pool")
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
        "source",
        "ensemble_answer",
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
    answered = [bool(row["ensemble_answer"]) for row in rows(run("predict e.skbp demo.npz"))]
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


@pytest.mark.slow
@pytest.mark.usefixtures("pool")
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
        ("compare q.jsonl -m . --column answer=", "no gold answers"),
        pytest.param("compare q.jsonl -m .", "--skip-errors", marks=pytest.mark.slow),
        ("compare demo.npz --column stem", "MEANING=NAME"),
        ("compare demo.npz --costs a,b", "give numbers"),
        ("extract q.jsonl -m . -o scores.csv", "must end in .npz"),
        ("fit demo.npz -o e.skbp --budget 2 --tolerance 0.1", "not both"),
        ("fit demo.npz -o e.skbp --coverage 90", "--coverage"),
        ("fit demo.npz -o e.skbp --classes nowhere.txt", "no such file of classes"),
        ("predict e.skbp demo.npz -o a.csv --review a.csv", "two outputs"),
        ("predict e.skbp - -o a.csv", "standard output"),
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


SHARED = (
    "-m --model --pool --column --answer-format --encoding --scale --per-character "
    "--broad-domains --cache --no-cache --device --skip-errors "
)
RELEASED = {
    "extract": SHARED + "-o --output",
    "compare": SHARED + "--report --cv --by-domain --costs",
    "fit": SHARED + "-o --output --fusion --tune --budget --tolerance --coverage --costs",
    "predict": SHARED + "-o --output --format --sets --explain --trust",
    "demo": "--stored",
}


@pytest.mark.parametrize("command", RELEASED)
def test_every_released_flag_is_offered(run, command):
    assert set(RELEASED[command].split()) <= set(re.findall(r"-[-\w]+", run(f"{command} -h")))
    assert skbp.__version__ in run("--version")


def test_the_released_flags_for_reading_have_their_effect(run, shared):
    Path("t.csv").write_bytes(
        "id,model,A,B,C,Ключ\n1,я,0.2,0.3,0.4,1\n2,я,0.5,0.2,0.1,2\n".encode("koi8-r")
    )
    flags = "--encoding koi8-r --scale probabilities --column answer=Ключ --answer-format"
    for layout, gold in (("zero-based", [1, 2]), ("one-based", [0, 1])):
        run(f"extract t.csv -o x.npz {flags} {layout}")
        X, y = skbp.read_logits("x.npz")
        assert (X.models, y.tolist()) == (["я"], gold)
        assert_allclose(X.values[0, 0, 2] - X.values[0, 0, 0], math.log(2), rtol=1e-6)
    logs = shared / "samples/ordinary/lm_eval_agieval"
    run(f"extract {logs} -o x.npz --per-character")
    assert_allclose(skbp.read_logits("x.npz")[0], skbp.read_logits(logs, per_character=True)[0])


@pytest.mark.slow
@pytest.mark.usefixtures("files")
def test_the_released_flags_for_running_have_their_effect(run, tiny, passes):
    line = f"extract q.jsonl -m {tiny('llama')} --device cpu -o x.npz"
    for flags, total in (("--cache here", 80), ("--cache here", 80), ("--no-cache", 160)):
        run(f"{line} {flags}")
        assert len(passes) == total
    assert not Path("user").exists()
    run(f"{line} --cache here --model . --skip-errors")
    assert skbp.read_logits("x.npz")[0].answered.mean(axis=0).tolist() == [1, 0]


@pytest.mark.usefixtures("files")
def test_the_released_flags_for_fitting_have_their_effect(run, demo):
    run("fit demo.npz --output e.skbp --fusion paper")
    first = json.loads(run("predict e.skbp demo.npz --format jsonl").splitlines()[0])
    paper = skbp.BPEnsembleClassifier(fusion="paper").fit(*demo).predict_proba(demo[0][:1])
    assert_allclose(list(first["probabilities"].values()), paper[0], atol=1e-7)
    assert "of the pool's 13" in run("fit demo.npz -o e.skbp --tolerance 0.01 --costs 1,2,10")


def test_an_ensemble_of_format_1_predicts(run):
    frozen = Path(__file__).with_name("frozen")
    X, _ = skbp.read_logits(frozen / "logits.npz")
    table = rows(run(f"predict {frozen}/ensemble.skbp {frozen}/logits.npz"))
    expected = skbp.load_ensemble(frozen / "ensemble.skbp").predict_proba(X)
    assert_allclose([float(row["p_A"]) for row in table], expected[:, 0], atol=1e-7)


@pytest.mark.slow
@pytest.mark.usefixtures("files")
def test_the_papers_tables_are_the_librarys(run, demo):
    assert run("tables demo.npz --cv 2") == f"{skbp.paper_tables(*demo, cv=2)}\n"


@pytest.mark.usefixtures("files")
def test_an_error_reaches_the_terminal_as_python_raised_it(run):
    with pytest.raises(skbp.ReadError) as raised:
        skbp.Task("q.jsonl").scores()
    assert run("compare q.jsonl", fails=True) == f"Error: {raised.value}\n"


@pytest.mark.slow
def test_the_demos_interval_excludes_zero_and_its_counts_add_up(run):
    printed = " ".join(run("demo --stored").split())
    n, gain, low = re.search(
        r"on (\d+) questions, .*? of (\S+) .*?interval (\S+)", printed
    ).groups()
    rescued, lost, _ = map(int, re.findall(r"(?:Rescued|Lost|Doubtful): (\d+)", printed))
    assert float(low) > 0
    assert 100 * (rescued - lost) / int(n) == pytest.approx(float(gain), abs=0.1)
    assert "LIVE" not in printed


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic_write(tmp_path / "f") as file:
        file.write(b"new" * 10_000) / 0
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]
