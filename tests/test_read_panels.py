"""Panels of judges and annotators: every table is read rightly, or refused with the way out."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest

import skbp
from skbp import ReadError, ReadWarning, Task, read_answers, read_logits, read_questions

from .test_read_logits import sample
from .test_read_score_layouts import folder

pytestmark = pytest.mark.filterwarnings("ignore::skbp.MissingAnswerWarning")

RATINGS = {"classes": [1, 2, 3, 4, 5], "ordered": True}


@pytest.fixture
def file(tmp_path):
    return lambda text, name="t.csv": folder(tmp_path, {name: text}) / name


def test_every_panel_sample(shared):
    cases = json.loads((shared / "samples/panels/expected.json").read_text())
    refused = {}
    for case in (case for case in cases if case["file"]):
        names = {"skbp": skbp, "np": np, "path": shared / "samples/panels" / case["file"]}
        try:
            assert eval(case["call"], names) == case["expect"], case["file"]
        except ReadError as error:
            refused[case["file"]] = str(error)
    assert refused.keys() == {"several_labels.csv", "nested_decisions"}
    assert "row per item and tag" in refused["several_labels.csv"]
    assert "judgments.decision" in refused["nested_decisions"]
    X, _ = read_answers(
        shared / "samples/panels/nested_decisions",
        classes=["A>B", "B>A"],
        columns={"answer": "judgments.decision"},
    )
    assert X.answers.tolist() == [["A>B", "A>B"], ["B>A", "A>B"], ["A>B", "B>A"]]


def test_real_ratings_and_battles(shared):
    table = pd.read_csv(path := shared / "systems/hanna_stories.csv")
    X, y = read_answers(path, **RATINGS)
    np.testing.assert_allclose(np.exp(X.values) @ X.classes, table[X.models])
    np.testing.assert_allclose(y, table["human"])
    assert (X.shape, len(set(X.groups))) == ((1056, 5, 5), 96)
    assert Task(path, classes="auto", ordered=True).scores()[0].classes == [1, 2, 3, 4, 5]
    with pytest.raises(ReadError, match="--ordered"):
        read_answers(path, classes=[1, 2, 3, 4, 5])
    X, y = Task(shared / "systems/arena_battles.csv", pairwise=True).scores()
    assert (X.shape, X.answered.all(), pd.notna(y).all()) == ((26_919, 3, 3), True, True)


@pytest.mark.parametrize("failed", [-1, "-1", "-1.0", 7, 0.5])
def test_a_number_that_is_no_class_is_no_vote(file, failed):
    path = file(json.dumps([{"m": 1, "n": failed}, {"m": 0, "n": 1}]), "t.json")
    assert read_answers(path, classes=[0, 1])[0].answers.tolist() == [[1, None], [0, 1]]


def test_a_rating_between_two_classes_is_shared():
    X = skbp.Logits.from_answers(
        [[3.4, "2"], [[1.5, 5], None]], classes=[5, 4, 3, 2, 1], ordered=True
    )
    np.testing.assert_allclose(
        np.exp(X.values[:, 0]), [[0, 0.4, 0.6, 0, 0], [0.5, 0, 0, 0.25, 0.25]]
    )
    assert X.n_samples.tolist() == [[1, 1], [2, 0]]


@pytest.mark.parametrize("column", ["turn", "criterion", "field", "system", "model", "model_a"])
@pytest.mark.parametrize("wide", [False, True])
def test_rows_that_share_an_id_stay_apart(file, column, wide):
    text = f"id,{column},judge,rating\n1,x,m,1\n1,x,n,2\n1,y,m,4\n1,y,n,5"
    X, _ = read_answers(file(f"id,{column},m,n\n1,x,1,2\n1,y,4,5" if wide else text), **RATINGS)
    assert (X.models, X.answers.tolist()) == (["m", "n"], [[1, 2], [4, 5]])
    assert (X.ids.tolist(), X.groups.tolist()) == (["1/x", "1/y"], ["1", "1"])


def test_an_unknown_column_that_tells_items_apart_is_named(file):
    path = file("id,facet,judge,rating\n1,x,m,1\n1,x,n,2\n1,y,m,4\n1,y,n,5")
    with pytest.raises(ReadError, match=r"'facet'.*--column id=id,facet.*--column sample"):
        read_answers(path, **RATINGS)
    assert len(read_answers(path, columns={"id": ["id", "facet"]}, **RATINGS)[0]) == 2
    assert read_answers(path, columns={"sample": "facet"}, **RATINGS)[0].n_samples.tolist() == [
        [2, 2]
    ]


@pytest.mark.parametrize(
    "text",
    [
        "id,prompt,response,label,m,n\n1,Hi?,Yes it is.,fail,pass,fail",
        "id,model,prompt,output,label,m,n\n1,bot,Hi?,Yes it is.,fail,pass,fail",
        "id,prompt,response,gold,judge,verdict\n1,Hi?,Yes it is.,fail,m,pass\n"
        "1,Hi?,Yes it is.,fail,n,fail",
    ],
)
def test_what_was_judged_is_text_and_no_vote(file, text):
    X, y = read_answers(file(text), classes=["pass", "fail"])
    assert (X.answers.tolist(), list(y)) == ([["pass", "fail"]], ["fail"])
    assert X.texts.tolist() == ["Hi?\nYes it is."]


def test_no_model_is_dropped_for_disagreeing_and_none_is_made_of_a_description(file):
    rows = "".join(f"{k},{k % 5 + 1},{k},{k},{k},{k + 100}\n" for k in range(60))
    task = Task(file(f"id,difficulty,gold,m,n,wrong\n{rows}"))
    with pytest.warns(ReadWarning, match="difficulty"):
        assert task.scores()[0].models == ["m", "n", "wrong"]
    assert str(task.summary()) == (
        "Read 60 items; 3 models (m, n, wrong); gold for 60 in gold; ignored difficulty."
    )


def test_a_column_that_is_mostly_no_class_is_refused(file):
    path = file("m,n,words\n" + "".join(f"1,2,{k}\n" for k in range(60)))
    with pytest.raises(ReadError, match=r"'words'.*--column models=m,n"):
        read_answers(path, **RATINGS)


def test_a_column_of_the_classes_is_never_the_domain(file):
    X, y = read_answers(file("text,category,m,n\nHi,ham,ham,spam"), classes=["ham", "spam"])
    assert (X.domain, list(y)) == (None, ["ham"])


@pytest.mark.parametrize("word", ["answer", "gold"])
def test_either_word_names_the_gold_in_every_reader(file, word):
    columns = {word: "verified"}
    X, y = read_answers(file("id,verified,m,n\n1,B,A,B"), columns=columns)
    assert (X.models, y.tolist()) == (["m", "n"], ["B"])
    assert read_logits(file("id,verified,A,B\n1,B,-1,-2"), columns=columns)[1].tolist() == [1]
    assert read_questions(file("question,A,B,verified\n?,x,y,B"), columns=columns)["answer"][0] == 1


@pytest.mark.parametrize("wide", [False, True])
def test_classes_that_no_label_has_yet_come_from_the_votes(file, wide):
    table = pd.DataFrame({
        "id": range(5),
        "gold": ["ham", "spam", None, None, None],
        "m": ["ham", "spam", "news", "ERROR", "Spam"],
        "n": ["hamm", "spam", "news", "ERROR", "Spam"],
    })  # fmt: skip
    table = table if wide else table.melt(["id", "gold"], var_name="model", value_name="answer")
    X, _ = Task(file(table.to_csv(index=False)), classes="auto").scores()
    assert X.classes == ["ham", "news", "spam"]


@pytest.mark.parametrize("wide", [False, True])
def test_a_renamed_model_is_named(tmp_path, wide):
    for start, names in ((0, ["m", "gpt4"]), (20, ["m", "gpt-4o"])):
        table = pd.DataFrame({"id": range(start, start + 20), **dict.fromkeys(names, "A")})
        table = table if wide else table.melt("id", var_name="model", value_name="answer")
        table.to_csv(tmp_path / f"{start}.csv", index=False)
    with pytest.raises(ReadError, match=r"\['gpt-4o'\] where .* has \['gpt4'\]"):
        read_answers(tmp_path)


def test_a_second_file_adds_a_model_or_more_rows(tmp_path):
    files = {"a.csv": "id,text,label,m,n\n1,Hi,x,x,y\n2,Yo,y,y,y", "b.csv": "id,o\n2,x\n1,y"}
    X, _ = Task(folder(tmp_path, files), classes="auto").scores()
    assert (X.models, X.answers.tolist()) == (["m", "n", "o"], [["x", "y", "y"], ["y", "y", "x"]])
    X, _ = read_answers(folder(tmp_path, {"a.csv": "m,n\nx,y", "b.csv": "n,m\nx,y"}))
    assert X.answers.tolist() == [["x", "y"], ["y", "x"]]


@pytest.mark.parametrize("classes", [None, "auto", ["joy", "love", "anger"]])
def test_tags_are_refused(file, classes):
    rows = [{"gold": x, "m": x, "n": x[:1]} for x in (["joy", "love"], ["anger", "joy"], ["love"])]
    with pytest.raises(ReadError, match="row per item and tag"):
        Task(file(json.dumps(rows), "t.json"), classes=classes).scores()


def test_opencompass_keys_may_start_anywhere_and_results_stand_in(tmp_path):
    def predictions(*keys):
        return json.dumps(
            {k: {"prediction": f"{k}", "origin_prompt": "?", "gold": k} for k in keys}
        )

    details = {k: {"prompt": "?", "origin_prediction": f"{k}", "references": k} for k in (3, 4)}
    files = {
        "predictions/a/sums.json": predictions(4, 3),
        "predictions/b/sums.json": predictions(3, 4),
        "results/c/sums.json": json.dumps({"accuracy": 1, "details": {"type": "GEN", **details}}),
    }
    assert read_answers(folder(tmp_path, files))[0].answers.tolist() == [["3"] * 3, ["4"] * 3]


@pytest.mark.parametrize("titles", [("x", "x"), ("x", "y"), ("results", "results")])
def test_lm_eval_logs_in_one_folder_are_told_apart_by_their_summaries(tmp_path, titles):
    for day, (title, model) in enumerate(zip(titles, ["org/a", "org/b"], strict=True), 1):
        time = f"2026-01-0{day}T00-00-00.0"
        (tmp_path / f"{title}_{time}.json").write_text(json.dumps({"model_name": model}))
        (tmp_path / f"samples_t_{time}.jsonl").write_text(
            json.dumps(sample(0, "xy", [-day, -9], 0))
        )
    X, _ = read_logits(tmp_path)
    assert (X.models, X.values[0, :, 0].tolist()) == (["org/a", "org/b"], [-1, -2])


def test_helm_with_numbered_options(file):
    right = [{"output": {"text": "5"}, "tags": ["correct"]}]
    state = {
        "instance": {"id": 1, "input": {"text": "2 + 3?"}, "references": right},
        "output_mapping": {"1": "2", "2": "5", "3": "1"},
        "result": {"completions": [{"text": " 2"}]},
    }
    run = {
        "adapter_spec": {"method": "multiple_choice_joint", "model": "m"},
        "request_states": [state],
    }
    X, y = read_answers(file(json.dumps(run), "scenario_state.json"))
    assert (X.answers.tolist(), y.tolist()) == ([["B"]], ["B"])


STRAYS = {
    "difficulty": lambda rng, n: rng.randint(1, 6, n),
    "created_at": lambda rng, n: ["2026-01-02"] * n,
    "notes": lambda rng, n: rng.choice(["", "see me"], n),
    "latency_ms": lambda rng, n: rng.randint(999, size=n),
    "words": lambda rng, n: rng.randint(6, 999, n),
    "origin": lambda rng, n: rng.choice(["web", "mail"], n),
}


def saved(rng, table, path):
    """Write a table as someone might: in any format, spelling and order of columns."""
    names = rng.choice([str, str.upper, str.title])
    table = table.rename(columns={x: names(x) for x in table if not x.startswith("llm-")})
    form = rng.choice([".csv", ".csv", ".jsonl", ".json", ".parquet"])
    path = path.with_suffix(form)
    if form == ".csv":
        lines = table.to_csv(sep=rng.choice([*",;\t|"]), index=False).splitlines()
        lines.insert(rng.randint(1, len(lines)), "")
        path.write_text("\n".join(["Results of May"] * rng.randint(2) + lines))
    elif form == ".parquet":
        table.to_parquet(path)
    else:
        table.to_json(path, orient="records", lines=form == ".jsonl")


@pytest.mark.parametrize("seed", range(120))
def test_any_pool_in_any_layout_reads_back_equal(tmp_path, seed):
    rng = np.random.RandomState(seed)
    n, models = (
        rng.randint(25, 40),
        [f"llm-{x}" for x in ["elm", "fir", "oak", "yew"][: rng.randint(2, 5)]],
    )
    names, task = [
        (["ham", "spam", "junk"], {"classes": ["ham", "spam", "junk"]}),
        ([1, 2, 3, 4, 5], RATINGS),
        ([*"ABCD"], {}),
        (None, {}),
    ][seed % 4]
    ids, texts = [f"{k:03}" for k in range(n)], [f"Is {k}, or more, right?" for k in range(n)]
    gold = rng.choice(names or [*"ABC"], n)
    table = pd.DataFrame({"id": ids, "text": texts, "gold": gold})
    table = table.assign(**{x: STRAYS[x](rng, n) for x in STRAYS if rng.rand() < 0.25})
    values = (
        rng.choice(names, (n, len(models)))
        if names
        else -rng.randint(1, 99, (n, len(models), 3)) / 8
    )
    layout = rng.choice(["wide", "long", "files", "two"])

    def of(model, prefix):
        own = values[:, models.index(model)]
        return (
            {prefix or "prediction": own}
            if names
            else {f"{prefix or 'logit'}_{x}": own[:, k] for k, x in enumerate("ABC")}
        )

    if layout == "files":
        parts = {model: table.assign(**of(model, "")) for model in models}
    elif layout == "long":
        parts = {"t": pd.concat(table.assign(model=model, **of(model, "")) for model in models)}
    else:
        wide = table.assign(**{k: x for model in models for k, x in of(model, model).items()})
        parts = {"t": wide} if layout == "wide" else {"t1": wide[:12], "t2": wide[12:]}
    for name, part in parts.items():
        saved(rng, part, tmp_path / name)
    with warnings.catch_warnings(action="ignore", category=ReadWarning):
        X, y = (read_answers if names else read_logits)(tmp_path, **task)
        assert Task(tmp_path, **task).scores()[0].answers.tolist() == X.answers.tolist()
    assert (X.models, X.ids.tolist(), X.texts.tolist()) == (models, ids, texts)
    assert (X.answers if names else X.values).tolist() == values.tolist()
    assert list(y) == (gold.tolist() if names else ["ABC".index(x) for x in gold])
