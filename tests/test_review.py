"""The labelling loop: the review sheet, and reading it back."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skbp

from .commands import rows
from .scripted import CLASSES, KINDS
from .test_cli_tasks import FLAGS, N_CHECKED, table_of, write


def sheet_of(path="sheet.csv"):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture
def table(run):
    """Leave an ensemble of classes, and a sheet of ten of the new rows."""
    table = table_of("classes").assign(id=[f"{row:04}" for row in range(160)])
    table["question"] = "=Caf\xe9 " + table["question"]
    write(table)
    run(f"fit checked.csv -o e.skbp {FLAGS['classes']}")
    run("predict e.skbp new.csv --review sheet.csv --review-size 10")
    return table


def gold_with(*sheets):
    return skbp.Task(["checked.csv", "new.csv"], classes=CLASSES, labels=sheets).scores()[1]


@pytest.mark.parametrize("kind", KINDS)
def test_a_filled_sheet_reads_back_as_labels(run, kind):
    table = table_of(kind)
    write(table)
    run(f"fit checked.csv -o e.skbp {FLAGS[kind]}")
    run("predict e.skbp new.csv --review sheet.csv --review-size 10")
    assert "4 random rows" in run.errors
    sheet = sheet_of()
    assert (len(sheet), set(sheet["answer"]), set(sheet["reason"])) == (
        10,
        {""},
        {"unsure", "random"},
    )
    sheet["answer"] = table.set_index("id")["gold"][sheet["id"]].tolist()
    sheet.to_csv("sheet.csv", index=False)
    line = f"checked.csv new.csv --labels sheet.csv {FLAGS[kind]}"
    run(f"extract {line} -o all.npz")
    y = pd.Series(skbp.read_logits("all.npz")[1], dtype=object)
    known = table["id"].isin(sheet["id"]) | (table.index < N_CHECKED)
    assert y.notna().tolist() == known.tolist()
    gold = table["gold"].map("ABCD".index) if kind == "votes" else table["gold"]
    assert y[known].tolist() == gold[known].tolist()
    assert (
        skbp.read_logits("all.npz")[0].at_random.tolist()
        == (~table["id"].isin(sheet.query("reason == 'unsure'")["id"])).tolist()
    )


def test_the_sheet_holds_more_errors_than_chance_would(run, table):
    answers = pd.DataFrame(rows(run("predict e.skbp new.csv"))).set_index("id")["answer"]
    wrong = answers != table.set_index("id")["gold"][answers.index]
    assert wrong[sheet_of().query("reason == 'unsure'")["id"]].mean() > 1.5 * wrong.mean() > 0


def test_wrong_labels_are_doubted(run, table):
    agreed = table[:N_CHECKED].query("gold == m0 == m1 == m2 == 'ham'").index[:3]
    table.loc[agreed, "gold"] = "spam"
    write(table)
    run("predict e.skbp checked.csv --review doubts.csv --review-size 5")
    doubted = sheet_of("doubts.csv").set_index("id").loc[table["id"][agreed]]
    assert doubted[["answer", "suggested", "reason"]].to_numpy().tolist() == (
        [["spam", "ham", "doubts spam"]] * 3
    )


def test_a_repeated_text_is_listed_once(run, table):
    again = table[N_CHECKED:].drop(columns="gold")
    pd.concat([again, again.assign(id="x" + again["id"])]).to_csv("twice.csv", index=False)
    run("predict e.skbp twice.csv --review sheet.csv --review-size 10")
    assert sheet_of()["text"].nunique() == 10


@pytest.mark.parametrize(
    "save",
    [
        lambda sheet, path: sheet.to_csv(path, sep=";", encoding="cp1252", index=False),
        lambda sheet, path: sheet.to_csv(path, sep="\t", encoding="utf-16", index=False),
        lambda sheet, path: sheet.astype({"id": int})[::-1].to_excel(path, index=False),
        lambda sheet, path: sheet.drop(columns="id").to_csv(path, index=False),
        lambda sheet, path: sheet[["id", "answer"]].to_csv(path, index=False),
    ],
    ids=["semicolons", "utf-16", "excel", "no ids", "no texts"],
)
def test_a_spreadsheet_may_save_it_in_its_own_way(table, save, request):
    sheet = sheet_of()
    assert sheet["text"].str.startswith("'=Caf\xe9").all()
    sheet["answer"] = " HAM "
    path = "saved.xlsx" if "excel" in request.node.name else "saved.csv"
    save(sheet, path)
    labelled = np.flatnonzero(gold_with(path)[N_CHECKED:] == "ham") + N_CHECKED
    assert labelled.tolist() == sorted(map(int, sheet["id"]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answer": "spma"}, "line 2.*Did you mean 'spam'"),
        ({"answer": "ham", "text": "Another file's row"}, "line 2.*in none of the files"),
    ],
)
def test_a_fault_in_the_sheet_is_named(table, change, message):
    sheet_of().assign(**change).to_csv("sheet.csv", index=False)
    with pytest.raises(skbp.ReadError, match=message):
        gold_with("sheet.csv")


def test_a_filled_sheet_is_never_replaced(run, table):
    run("predict e.skbp new.csv --review sheet.csv")
    sheet_of().assign(answer="ham").to_csv("sheet.csv", index=False)
    filled = Path("sheet.csv").read_text()
    assert "would be lost" in run("predict e.skbp new.csv --review sheet.csv", fails=True)
    assert Path("sheet.csv").read_text() == filled


def fill(table, path="sheet.csv", answers=None):
    sheet = sheet_of(path)
    sheet["answer"] = answers or table.set_index("id")["gold"][sheet["id"]].tolist()
    sheet.to_csv(path, index=False)
    return sheet


@pytest.mark.parametrize("kind", KINDS)
def test_a_prediction_keeps_every_human_label(run, kind):
    write(table := table_of(kind))
    run(f"fit checked.csv -o e.skbp {FLAGS[kind]}")
    run("predict e.skbp new.csv --review sheet.csv --review-size 10")
    known = table["id"].isin(fill(table)["id"]) | (table.index < N_CHECKED)
    table.drop(columns="gold").to_csv("bare.csv", index=False)
    own = pd.DataFrame(rows(run("predict e.skbp bare.csv")))
    out = pd.DataFrame(rows(run("predict e.skbp checked.csv new.csv --labels sheet.csv")))
    assert (out["source"] == "human").tolist() == known.tolist()
    assert out["answer"].tolist() == table["gold"].where(known, own["answer"]).tolist()
    assert out["ensemble_answer"].tolist() == own["answer"].tolist() != out["answer"].tolist()


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_predictions_never_pass_for_labels(run, table, name):
    run(f"predict e.skbp new.csv -o {name}")
    with pytest.raises(skbp.ReadError, match="own predictions"):
        gold_with(name)
    with pytest.raises(skbp.ReadError, match="own predictions"):
        skbp.read_questions(name, classes=CLASSES)


@pytest.mark.parametrize("target", ["sheet.csv", "data/checked.csv", "data/new.csv", "other.csv"])
def test_no_output_destroys_labels_or_inputs(run, table, target):
    fill(table)
    Path("data").mkdir()
    Path("other.csv").write_text(Path("checked.csv").read_text())
    for name in ("checked.csv", "new.csv"):
        Path(name).rename(f"data/{name}")
    before = Path(target).read_text()
    assert "lost" in run(f"predict e.skbp data -o {target}", fails=True)
    assert Path(target).read_text() == before
    for _ in range(2):  # Earlier predictions may be replaced.
        run("predict e.skbp data -o out.csv")


def test_a_second_sheet_leaves_the_first_ones_rows_alone(run, table):
    first = fill(table, answers=["junk"] * 10)
    again = table[N_CHECKED:].drop(columns="gold")
    again.assign(id="x" + again["id"]).to_csv("copies.csv", index=False)
    line = "checked.csv new.csv copies.csv --labels sheet.csv"
    run(f"fit {line} -o e.skbp {FLAGS['classes']}")
    assert "gold for 140" in run.errors
    assert "Warning" not in run.errors
    run(f"predict e.skbp {line} --review second.csv --review-size 100")
    assert set(sheet_of("second.csv")["text"]).isdisjoint(first["text"])


@pytest.fixture
def intents(run, shared):
    """Leave 600 real messages of 15 intents, with votes and no labels; return the labels."""
    table = pd.read_csv(shared / "labels/banking77_texts.csv")
    table = table[table["category"].isin(table["category"].unique()[:15])].reset_index(drop=True)
    rng, gold = np.random.RandomState(0), table.pop("category")
    for model in ("elm", "fir", "oak"):
        table[model] = gold.where(rng.rand(len(gold)) < 0.5, rng.choice(gold, len(gold)))
    table.to_csv("all.csv", index=False)
    table[["text"]].to_csv("texts.csv", index=False)
    return gold


def test_the_loop_goes_from_no_labels_to_a_labelled_file_and_a_student(run, intents):
    def accuracy(command):
        return (pd.DataFrame(rows(run(command)))["answer"] == intents).mean()

    sheets = ""
    for name in ("first.csv", "second.csv"):
        run(f"fit all.csv {sheets} --classes auto -o e.skbp")
        run(f"predict e.skbp all.csv {sheets} --review {name} --review-size 50")
        sheet = sheet_of(name)
        sheet.assign(answer=intents[sheet["id"].astype(int)].tolist()).to_csv(name, index=False)
        sheets += f" --labels {name}"
    assert "their texts" in run(f"fit all.csv {sheets} --classes auto -o e.skbp")
    with_texts = accuracy(f"predict e.skbp all.csv {sheets}")
    low, high = map(float, re.search(r"interval (.*)% to (.*?)%", run.errors).groups())
    assert low <= 100 * with_texts <= high
    assert "random rows held out" in run(f"distill e.skbp all.csv {sheets} -o student.skbp")
    assert accuracy("predict student.skbp texts.csv") > 0.7
    assert "texts" not in run(f"fit all.csv {sheets} --classes auto --embedder none -o e.skbp")
    assert with_texts > accuracy(f"predict e.skbp all.csv {sheets}") + 0.05


def test_a_cascades_student_answers_rows_for_free(run, intents):
    pd.read_csv("all.csv").assign(label=intents).to_csv("all.csv", index=False)
    run("fit all.csv --classes auto --tolerance 0.02 --student -o e.skbp")
    out = pd.DataFrame(rows(run("predict e.skbp all.csv")))
    free = out["calls"] == "0"
    assert (free.mean() > 0.3, set(out["regime"][free])) == (True, {"STUDENT"})
    assert (out["ensemble_answer"] == intents)[free].mean() > 0.9
