"""The command line on votes, classes, ratings and free-form answers that are already in files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import skbp

from .commands import rows
from .scripted import CLASSES, KINDS, scripted, written

FLAGS = {"votes": "", "classes": f"--classes {','.join(CLASSES)}", "free-form": "--match text"}
N, N_CHECKED = 160, 120


def table_of(kind):
    X, y = written(kind, N)
    answers = dict(zip(X.models, X.answers.T, strict=True))
    ids, texts = [f"r{row}" for row in range(N)], [f"Item {row}?" for row in range(N)]
    options = dict(zip("ABCD", "wxyz", strict=True)) if kind == "votes" else {}
    return pd.DataFrame({"id": ids, "question": texts, **options, "gold": y, **answers})


def write(table):
    table[:N_CHECKED].to_csv("checked.csv", index=False)
    table[N_CHECKED:].drop(columns="gold").to_csv("new.csv", index=False)


@pytest.fixture(params=KINDS)
def kind(request, run):
    """Leave checked.csv, new.csv and an ensemble fitted on the first."""
    write(table_of(request.param))
    run(f"fit checked.csv -o e.skbp {FLAGS[request.param]}")
    return request.param


def test_predictions_are_the_librarys(run, kind):
    X, y = written(kind, N)
    ensemble = skbp.BPEnsembleClassifier().fit(X[:N_CHECKED], y[:N_CHECKED])
    table = rows(run("predict e.skbp new.csv"))
    assert [row["id"] for row in table] == [f"r{row}" for row in range(N_CHECKED, N)]
    assert [row["answer"] for row in table] == ensemble.predict(X[N_CHECKED:]).tolist()
    column, k = {"votes": ("p_A", 0), "classes": ("p_spam", -1)}.get(kind, ("none_of_them", -1))
    expected = ensemble.predict_proba(X[N_CHECKED:])[:, k]
    assert_allclose([float(row[column]) for row in table], expected, atol=0.02)


def test_python_does_what_the_command_does(run, kind):
    task = {"classes": {"classes": CLASSES}, "free-form": {"match": "text"}}.get(kind, {})
    fitted = skbp.fit_ensemble(skbp.Task("checked.csv", **task))
    table = skbp.predict_table(fitted.estimator, skbp.Task("new.csv"), explain=True, text=True)
    skbp.write_table(table, "python.csv")
    run("predict e.skbp new.csv --explain --text -o command.csv")
    assert Path("python.csv").read_text() == Path("command.csv").read_text()
    assert "Item 120?" in table.iloc[0].tolist()


@pytest.mark.slow
def test_a_cascade_with_answer_sets_and_a_report(run, kind):
    run(f"fit checked.csv -o e.skbp --budget 2 --coverage 0.9 {FLAGS[kind]}")
    lines = run("predict e.skbp new.csv --sets --explain --format jsonl").splitlines()
    records, gold = list(map(json.loads, lines)), table_of(kind)["gold"][N_CHECKED:]
    assert np.mean([record["calls"] for record in records]) < 3
    assert all(len(record["explanation"]) == record["calls"] for record in records)
    covered = [{y, None} & set(r["answer_set"]) for y, r in zip(gold, records, strict=True)]
    assert np.mean(list(map(bool, covered))) > 0.7
    assert "majority vote" in run(f"compare checked.csv --cv 2 --report r.html {FLAGS[kind]}")
    assert "Item " in Path("r.html").read_text()


def test_a_long_table_of_replies_and_an_archive_give_the_same(run, kind):
    long = pd.read_csv("new.csv").melt(["id", "question"], ["m0", "m1", "m2"], "model", "reply")
    long["reply"] = "Let me think. The answer is " + long["reply"].astype(str) + "."
    long.to_json("long.jsonl", orient="records", lines=True)
    run(f"extract new.csv -o new.npz {FLAGS[kind]}")
    expected = run("predict e.skbp new.csv --no-text")
    assert run("predict e.skbp long.jsonl --no-text") == expected
    assert run("predict e.skbp new.npz --no-text") == expected


def test_one_new_row_is_read_as_the_fit_was(run, kind):
    expected = rows(run("predict e.skbp new.csv --no-text"))[:1]
    pd.read_csv("new.csv")[:1].to_csv("one.csv", index=False)
    assert rows(run("predict e.skbp one.csv --no-text")) == expected


def test_lines_are_answered_as_a_file_is(run, kind):
    records = pd.read_csv("new.csv", dtype=str)[:5].to_dict("records")
    extra = {"options": list("wxyz")} if kind == "votes" else {}
    lines = "".join(json.dumps(record | extra) + "\n\n" for record in records)
    expected = run("predict e.skbp new.csv --format jsonl --no-text").splitlines()[:5]
    assert run("predict e.skbp -", stdin=lines).splitlines() == expected


def test_a_bad_line_costs_only_itself(run):
    write(table_of("classes"))
    run("fit checked.csv -o e.skbp --classes auto")
    good = '{"id": {"a": 1}, "text": "Hello", "m0": "ham", "m2": "Ham"}'
    lines = ["{", "[1]", '{"id": "x", "text": "Hi"}', good]
    run("predict e.skbp - --text", stdin="\n".join(lines), fails=True)
    *errors, last = map(json.loads, run.output.splitlines())
    assert [error["id"] for error in errors] == [0, 1, "x"]
    for error, remedy in zip(errors, ("not JSON", "Send an object", "--model"), strict=True):
        assert remedy in error["error"]
    assert (last["id"], last["text"], last["answer"]) == ({"a": 1}, "Hello", "ham")


def test_ratings_under_numbered_judges_are_votes_not_scores(run):
    steps = dict(zip(CLASSES, (1, 2, 3, 10), strict=True))
    table = table_of("classes").map(lambda cell: steps.get(cell, cell))
    write(table.rename(columns={"m0": "judge_1", "m1": "judge_2", "m2": "judge_3"}))
    assert "3 models, 4" in run("fit checked.csv -o e.skbp --classes auto --ordered")
    first = rows(run("predict e.skbp new.csv"))[0]
    assert [name for name in first if name.startswith("p_")] == ["p_1", "p_2", "p_3", "p_10"]
    mean = sum(step * float(first[f"p_{step}"]) for step in steps.values())
    assert float(first["rating"]) == pytest.approx(mean, abs=1e-3)


def test_a_judges_two_orders_count_as_one_model(run):
    run("example judging")
    flags = "--pairwise --classes A,B"
    assert "of the pool's 7" in run(f"fit checked.csv -o e.skbp {flags} --budget 3 --costs 1,2,4")
    first = rows(run("predict e.skbp new.csv"))[0]
    line = json.dumps(pd.read_csv("new.csv").iloc[0].to_dict())
    streamed = json.loads(run("predict e.skbp -", stdin=line))
    assert (streamed["answer"], streamed["cost"]) == (first["answer"], float(first["cost"]))


def test_classes_come_from_a_list_a_file_or_the_labels(run):
    write(table_of("classes"))
    Path("classes.txt").write_text("spam: sells, or tries to\n\nham\njunk\nnews: tells\n")
    for given in ("'spam, ham,junk,news'", "classes.txt", "auto"):
        run(f"extract checked.csv -o x.npz --classes {given}")
        assert sorted(skbp.read_logits("x.npz")[0].classes) == sorted(CLASSES)
    run("inspect checked.csv")
    assert "--classes auto" in run.errors
    assert "low to high" in run("inspect checked.csv --classes auto --ordered", fails=True)


def test_shares_are_the_librarys(run):
    write(table_of("classes"))
    X, y = written("classes", N)
    shares = skbp.estimate_shares(X, np.where(np.arange(N) < N_CHECKED, y, None))
    printed = run(f"shares checked.csv new.csv {FLAGS['classes']}").splitlines()
    line = next(line for line in printed if line.startswith("spam"))
    assert float(line.split()[1][:-1]) == pytest.approx(100 * shares["share"]["spam"], abs=1)


def test_scores_with_a_fault_are_not_read_as_votes(run):
    Path("t.csv").write_text("id,a_A,a_B,b_A,b_B\n1,-0.1,-2.5,-0.3,-1.5\n2,-0.2,oops,-0.7,-0.9\n")
    assert "2 models" in run("inspect t.csv")
    assert "line 3: the score 'oops' is not a number" in run.errors


def test_the_right_reader_is_picked_for_every_sample(shared):
    folder = shared / "samples/ordinary"
    cases = json.loads((folder / "expected.json").read_text())
    cases = [c for c in cases if c["reader"] != "read_questions" and "refusal_ok" not in c]
    assert len(cases) > 10
    for case in cases:
        X, _ = skbp.Task(folder / case["path"], **case["kwargs"]).scores()
        expected, _ = getattr(skbp, case["reader"])(folder / case["path"], **case["kwargs"])
        assert (X.models, X.answers.tolist()) == (expected.models, expected.answers.tolist())


def test_inspect_shows_how_questions_were_understood(run):
    Path("q.csv").write_text("Stem,Passage,A,B,Key,Batch\nWho?,Ann \x1b[2Jran.,Ann,Bob,a,7\n")
    shown = run("inspect q.csv --column answer=Key")
    for line in ("question Stem", "context Passage", "ignored Batch", "B Bob", "answer A"):
        assert line in " ".join(shown.split())
    assert "\x1b" not in shown


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_a_file_in_chunks_gives_what_it_gives_whole(run, kind, name, monkeypatch):
    table = table_of(kind).drop(columns="id")
    table.loc[:99, "gold"] = None
    write = {"t.csv": "to_csv", "t.jsonl": "to_json", "t.parquet": "to_parquet"}[name]
    getattr(table, write)(name, **{"orient": "records", "lines": True} if "json" in name else {})
    Path(f"more_{name}").write_bytes(Path(name).read_bytes())
    whole, said = run(f"predict e.skbp {name} more_{name}"), run.errors
    monkeypatch.setattr("skbp._readers.records.ROWS_AT_ONCE", 50)
    monkeypatch.setattr("skbp._readers.inputs._FEWEST_BYTES_IN_CHUNKS", 0)
    task = skbp.Task(name).like(skbp.load_ensemble("e.skbp"))
    assert len(list(task.in_chunks())) == 4
    assert (run(f"predict e.skbp {name} more_{name}"), run.errors) == (whole, said)


@pytest.mark.parametrize("command", ["compare", "fit -o x.skbp", "extract -o x.npz", "shares"])
def test_a_command_says_what_it_read_and_reads_it_once(run, command, monkeypatch):
    write(table_of("classes").assign(notes="none"))
    opened, open_file = [], Path.open
    monkeypatch.setattr(
        Path, "open", lambda *a, **k: opened.append(a[0].name) or open_file(*a, **k)
    )
    run(f"{command} checked.csv --classes auto")
    assert (
        "Read 120 items; 3 models (m0, m1, m2); gold for 120 in gold; ignored notes." in run.errors
    )
    assert opened.count("checked.csv") == 1


@pytest.mark.parametrize("kind", KINDS)
def test_questions_in_memory_are_predicted(kind):
    extractor, questions, y, _ = scripted(kind, 60)
    pipeline = make_pipeline(extractor, skbp.BPEnsembleClassifier()).fit(questions, y)
    frame = questions if kind == "votes" else pd.DataFrame({"text": questions})
    for given in (questions, frame, frame.to_dict("records")):
        answers = skbp.predict_table(pipeline, given)["answer"]
        assert answers.tolist() == pipeline.predict(questions).tolist()
