"""Votes as tools and people export them. Each is read, or refused with an argument that works."""

import json

import pandas as pd
import pytest

from skbp import ReadError, Task, read_answers, read_logits

from .test_read_score_layouts import folder

pytestmark = pytest.mark.filterwarnings("ignore::skbp.SkbpWarning")

CLASSES = ["up", "down"]
VOTES = [["up", "down"], ["down", "down"]]
WIDE = pd.DataFrame(VOTES, columns=["m", "n"], index=pd.Index(["q1", "q2"], name="id"))
LONG = WIDE.reset_index().melt("id", var_name="model", value_name="answer")


def long(**names):
    return LONG.rename(columns=names).to_csv(index=False)


def per_model(make, suffix="csv"):
    return {f"{model}.{suffix}": make(WIDE[model]) for model in WIDE}


def read(tmp_path, files, **settings):
    files = files if isinstance(files, dict) else {"t.csv": files}
    return read_answers(folder(tmp_path, files), **{"classes": CLASSES, **settings})


READ = {
    **{x: {"t.json": WIDE.to_json(orient=x)} for x in ("columns", "index", "split", "table")},
    "lists by column": {"t.json": json.dumps(WIDE.to_dict("list"))},
    **{
        who: long(model=who, answer="label")
        for who in ("reviewer", "participant_id", "judge_id", "eval_model", "PROLIFIC_PID")
    },
    "a choice": long(model="annotator", answer="choice"),
    "a judge with its prompt": {
        "t.json": LONG.assign(model=[[x, "v1"] for x in LONG["model"]]).to_json(orient="records")
    },
    "ids of answers too": LONG.rename(columns={"id": "item_id"}).rename_axis("id").to_csv(),
    "a grade beside a reply": LONG.rename(columns={"model": "judge", "answer": "grade"})
    .assign(response=["Up.", "Up!", "Up?", "up"])
    .to_csv(),
    "summaries of the votes": WIDE.assign(majority="up", is_hard="up", m_feedback="up").to_csv(),
    "a title of two cells": "Exported:,May\n" + WIDE.to_csv(index=False),
    "files end to end": WIDE[:1].to_csv() + WIDE[1:].to_csv(),
    "pandas' index": {"a.csv": ",m\n5,up\n9,down", "b.csv": ",n\n9,down\n5,down"},
}


@pytest.mark.parametrize("shape", READ)
def test_exports_that_need_no_argument(tmp_path, shape):
    X, y = read(tmp_path, READ[shape])
    assert (X.models, X.answers.tolist(), X.n_samples.max(), y) == (["m", "n"], VOTES, 1, None)


SETTLED = {
    **{
        f"items told apart by {name}": (
            LONG.rename(columns={"id": name}).assign(id=1).to_csv(index=False),
            f"--column id=id,{name}",
            {"id": ["id", name]},
        )
        for name in ("language", "dataset", "split", "claim_id", "step")
    },
    "the judged model in a file per judge": (
        per_model(lambda x: f"id,model,verdict\n1,bot,{x.iloc[0]}\n2,bot,{x.iloc[1]}"),
        "--column system=",
        {"system": "model"},
    ),
    "a label that every model shares": (
        LONG.rename(columns={"answer": "guess"}).assign(label="up").to_csv(index=False),
        "'guess'.*--column answer",
        {"answer": "guess"},
    ),
    "the gold named as the answer": (
        LONG.rename(columns={"answer": "prediction"}).assign(checked="up").to_csv(index=False),
        "'prediction'.*--column gold",
        {"gold": "checked"},
        {"answer": "checked"},
    ),
    "who gave the gold": (
        WIDE.assign(label="up", annotator="kim").to_csv(),
        "--column models=m,n",
        {"models": ["m", "n"]},
    ),
    "a reference that is no label": (
        WIDE.assign(reference="Paris").to_csv(),
        r"--column gold=\)",
        {"gold": []},
    ),
    "JSON that could be turned": (
        {"t.json": WIDE.set_axis(["ann", "bo"]).to_json()},
        "--column models",
        {"models": ["m", "n"]},
    ),
    "JSON of labels by id": (
        per_model(pd.Series.to_json, "json"),
        "'value'.*--column answer",
        {"answer": "value"},
    ),
    "annotations in a list": (
        {
            "t.json": json.dumps([
                {"id": key, "votes": [{"by": who, "is": x} for who, x in row.items()]}
                for key, row in WIDE.iterrows()
            ])
        },
        "votes.by.*--column model=",
        {"model": "votes.by", "answer": "votes.is"},
    ),
    "ids that start again in each file": (
        {"a.csv": "id,m,n\n1,up,down", "b.csv": "id,m,n\n1,down,down"},
        "an empty list numbers the rows",
        {"id": []},
    ),
}  # fmt: skip


@pytest.mark.parametrize("shape", SETTLED)
def test_the_argument_in_a_refusal_settles_it(tmp_path, shape):
    files, message, columns, *first = SETTLED[shape]
    with pytest.raises(ReadError, match=message):
        read(tmp_path, files, columns=dict(*first))
    X, _ = read(tmp_path, files, columns=columns)
    assert (X.models, X.answers.tolist(), X.n_samples.max()) == (["m", "n"], VOTES, 1)


@pytest.mark.parametrize(
    "models",
    [
        ["meta-llama/Llama-3", "grok-4-reasoning", "gpt-realtime", "candidate"],
        ["model_a", "model_b", "model_c"],
        ["system1", "system2"],
    ],
)
@pytest.mark.parametrize("classes", [CLASSES, None])
def test_a_models_name_is_not_taken_for_a_description(tmp_path, models, classes):
    text = f"id,gold,{','.join(models)}\n1,up{',up' * len(models)}"
    assert read(tmp_path, text, classes=classes)[0].models == models


@pytest.mark.parametrize("form", [", ".join, "|".join, str, list])
@pytest.mark.parametrize("classes", [None, "auto", ["joy", "love", "fear"]])
@pytest.mark.parametrize("gold", [["gold"], []])
def test_tags_are_refused_however_they_are_written(tmp_path, form, classes, gold):
    sets = [form(x) for x in (["joy", "love"], ["fear", "joy"], ["love", "fear"])] * 10
    rows = [dict.fromkeys([*gold, "m", "n"], tags) for tags in sets]
    path = folder(tmp_path, {"t.json": json.dumps(rows)})
    with pytest.raises(ReadError, match=r"row per item and tag|too few to be the classes"):
        Task(path, classes=classes).scores()


def test_a_comma_in_an_answer_makes_no_tags(tmp_path):
    cells = ["Paris, France", "Rome, Italy", "Oslo", "Bern"] * 9
    text = pd.DataFrame({"gold": cells, "m": cells, "n": cells}).to_csv(index=False)
    for classes in (None, "auto"):
        assert Task(folder(tmp_path, {"t.csv": text}), classes=classes).scores()[1][0] == cells[0]


RENAMED = {
    "wide": ({f"{x}.csv": f"m,{x}\nup,up" for x in ("old", "new")}, []),
    "long": (
        {f"{x}.csv": f"id,judge,label\n{x},m,up\n{x},{x},up" for x in ("old", "new")},
        ["judge"],
    ),
    "a file each": (
        dict.fromkeys(["m/art.csv", "m/law.csv", "old/art.csv", "new/law.csv"], "id,vote\n1,up"),
        [],
    ),
}


@pytest.mark.parametrize("shape", RENAMED)
def test_a_renamed_model_is_refused_until_the_user_says_otherwise(tmp_path, shape):
    files, column = RENAMED[shape]
    with pytest.raises(ReadError, match=rf"'old'.*'new'.*--column model={''.join(column)}\)"):
        read(tmp_path, files)
    assert read(tmp_path, files, columns={"model": column})[0].models == ["m", "new", "old"]


@pytest.mark.parametrize("header", ["id,model,answer", "id,judge,score"])
def test_files_that_may_be_other_tasks_are_no_samples(tmp_path, header):
    files = {"art.csv": f"{header}\n1,m,up", "law.csv": f"{header}\n1,m,down"}
    with pytest.raises(ReadError, match=r"another task.*--column sample"):
        read(tmp_path, files)
    assert read(tmp_path, files, columns={"sample": []})[0].n_samples.tolist() == [[2]]


def test_a_blank_turn_is_another_item(tmp_path):
    X, _ = read(tmp_path, "id,turn,judge,vote\n1,,m,up\n1,2,m,down")
    assert (X.ids.tolist(), X.answers.tolist()) == (["1", "1/2"], [["up"], ["down"]])


@pytest.mark.parametrize("classes", [CLASSES, "auto"])
@pytest.mark.parametrize(
    "about",
    [
        {"sentiment": CLASSES},
        {"category": CLASSES},
        {"label": CLASSES, "model": ["x", "y"], "output": ["Hi", "Yo"]},
        {"label": CLASSES, "question": ["Who?", "Why?"], "answer": ["Bo", "So"]},
    ],
)
def test_the_gold_is_found_among_what_was_judged(tmp_path, about, classes):
    X, y = Task(
        folder(tmp_path, {"t.csv": WIDE.assign(**about).to_csv()}), classes=classes
    ).scores()
    assert (X.models, X.answers.tolist(), list(y)) == (["m", "n"], VOTES, CLASSES)


def test_a_file_of_ids_and_gold_may_have_any_name(tmp_path):
    files = {"votes.csv": WIDE.to_csv(), "checked.csv": "id,gold\nq2,down\nq1,up"}
    assert list(read(tmp_path, files)[1]) == CLASSES


def test_repeats_are_samples_if_the_user_says_so(tmp_path):
    text = "id,batch,model,answer\n1,x,m,up\n1,y,m,down"
    assert read(tmp_path, text, columns={"sample": []})[0].n_samples.tolist() == [[2]]


def test_a_model_that_no_file_has_is_refused(tmp_path):
    with pytest.raises(ReadError, match="no file has the column 'o'"):
        read(tmp_path, per_model(pd.Series.to_csv), columns={"models": ["m", "n", "o"]})


@pytest.mark.parametrize("first", [0, 1])
def test_a_failed_call_does_not_change_how_options_are_counted(tmp_path, first):
    picks = [(first, -1), (first + 1, first + 1)]
    rows = [{"question": "?", "options": ["x", "y"], "m": m, "n": n} for m, n in picks]
    X, _ = read(tmp_path, {"t.json": json.dumps(rows)}, classes=None)
    assert X.answers.tolist() == [["A", None], ["B", "B"]]


def test_true_and_false_are_one_and_zero(tmp_path):
    X, y = read(tmp_path, "label,m,n\nTrue,TRUE,0\n0,1,false", classes=[0, 1])
    assert (X.answers.tolist(), list(y)) == ([[1, 0], [1, 0]], [1, 0])


def test_auto_classes_come_from_a_file_of_gold_and_a_file_per_model(tmp_path):
    votes = "id,prediction\n1,up\n2,down\n3,flat\n4,API Error\n5,rate limit exceeded"
    files = {"m.csv": votes, "n.csv": votes, "gold.csv": "id,label\n1,up\n2,down"}
    X, _ = Task(folder(tmp_path, files), classes="auto").scores()
    assert X.classes == ["down", "flat", "up"]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([3.33, 1.67], [1, 2, 3, 4]),
        ([1, 2, 3.5], [1, 2, 3, 4]),
        ([1, 1.5, 2], [1, 1.5, 2]),
        ([0, 10, 100], [0, 10, 100]),
    ],
)
def test_the_steps_of_a_scale_come_from_its_labels(tmp_path, labels, classes):
    text = "human,m,n\n" + "".join(f"{label},{label},\n" for label in labels)
    task = Task(folder(tmp_path, {"t.csv": text}), classes="auto", ordered=True)
    assert task.scores()[0].classes == classes


def test_beside_scores_a_number_may_be_a_position_or_an_options_text(tmp_path):
    path = folder(tmp_path, {"t.csv": 'id,options,logits,answer\n1,5|0,"[-1,-2]",0'})
    with pytest.raises(ReadError, match="--answer-format"):
        read_logits(path)
    assert read_logits(path, answer_format="text")[1].tolist() == [1]


def test_beside_a_judges_scores_the_model_is_what_was_judged(tmp_path):
    text = "id,model,judge,p_up,p_down\n1,x,m,.9,.1\n1,y,m,.2,.8\n1,x,n,.4,.6\n1,y,n,.3,.7"
    X, _ = read_logits(folder(tmp_path, {"t.csv": text}), classes=CLASSES)
    assert (X.models, X.answers.tolist(), X.ids.tolist()) == (["m", "n"], VOTES, ["1/x", "1/y"])


def test_a_batchs_id_does_not_replace_the_items(tmp_path):
    X, _ = read(tmp_path, "id,task_id,model,prediction\n1,7,m,up\n2,7,m,down\n3,8,m,up")
    assert X.ids.tolist() == ["1", "2", "3"]


def test_scores_that_are_all_unreadable_are_named(tmp_path):
    with pytest.raises(ReadError, match=r"line 2: the score '\(1.5\)' is not a number"):
        read_logits(folder(tmp_path, {"t.csv": "id,logit_A,logit_B\n1,(1.5),(2)"}))
