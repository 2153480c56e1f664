"""Reading answers and replies from tables and from other tools' logs."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from skbp import ReadError, read_answers, read_questions
from skbp._warnings import MissingAnswerWarning, ReadWarning

quiet = pytest.mark.filterwarnings("ignore::skbp._warnings.MissingAnswerWarning")


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "\n".join(map(json.dumps, content))
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return write


@quiet
def test_the_logs_of_every_tool(shared):
    folder = shared / "samples/ordinary"
    cases = json.loads((folder / "expected.json").read_text("utf-8"))
    assert sum(case["reader"] == "read_answers" for case in cases) >= 6
    for case in cases:
        if case["reader"] == "read_answers":
            X, y = read_answers(folder / case["path"])
            gold = None if y is None else y.tolist()
            assert {"models": X.models, "answers": X.answers.tolist(), "gold": gold} == case["want"]


@quiet
@pytest.mark.slow
def test_a_real_long_table_with_samples(shared):
    X, y = read_answers(shared / "answers/gpqa_reasoning.jsonl.gz")
    assert (X.shape, X.n_samples.max(), set(y)) == ((198, 6, 4), 16, set("ABCD"))


def test_a_wide_table_of_labels(write):
    path = write(
        "labels.csv",
        "id,text,label,group,small,small_confidence,large,checked_by\n"
        "r1,Dull,Low,g,low,80%,Mid,kim\nr2,Fine,,g,,,It is high.,kim\n",
    )
    with pytest.warns(ReadWarning, match="checked_by"):
        X, y = read_answers(path, classes=["low", "mid", "high"], ordered=True)
    assert X.answers.tolist() == [["low", "mid"], [None, "high"]]
    assert (X.models, X.ids.tolist(), X.groups.tolist()) == (
        ["small", "large"],
        ["r1", "r2"],
        ["g", "g"],
    )
    assert (X.ordered, X.confidence[0, 0], y.codes.tolist()) == (True, 0.8, [0, -1])


@pytest.mark.parametrize(
    ("rows", "match", "answers"),
    [
        ("A,b\nC,(B)", None, [["A", "B"], ["C", "B"]]),
        ("Y,N\nN,N", "text", [["Y", "N"], ["N", "N"]]),
        ("$5,5.0\n7,N/A", "number", [["$5", "$5"], ["7", None]]),
        ("Rome,rome\nOslo,Bern", "text", [["Rome", "Rome"], ["Oslo", "Bern"]]),
        ("[1],[1]\n'a','A'", "exact", [["[1]", "[1]"], ["'a'", "'A'"]]),
        ("So the answer is 4.,Answer: 4\nAnswer: 3,#### 9", "number", [["4", "4"], ["3", "9"]]),
    ],
)
@quiet
def test_the_kind_of_task_is_told_from_the_answers(write, rows, match, answers):
    X, y = read_answers(write("wide.csv", f"small,large\n{rows}\n"))
    assert (X.match, X.answers.tolist(), y) == (match, answers, None)


def test_a_wide_table_as_spreadsheets_leave_it(write):
    text = "gold;m1;m1_correct;m2;remarks\n2,5;2.5;1;3;ok\nn/a;\u22124;1;-4;ok\n7;7;1;7;ok\n"
    with pytest.warns(ReadWarning) as caught:
        X, y = read_answers(write("sheet.csv", f"Results;;;;\n{text}"))
    assert (X.models, X.match, y.tolist()) == (["m1", "m2"], "number", ["2,5", None, "7"])
    assert "['m1_correct', 'remarks']" in str(caught[0].message)
    assert "decimal points" in str(caught[1].message)


def test_digits_name_options_only_if_that_is_not_in_doubt(write):
    path = write("wide.csv", "question,A,B,C,small,large\nWhich?,x,y,z,1,2\n")
    with pytest.raises(ReadError, match="answer_format"):
        read_answers(path)
    assert read_answers(path, answer_format="one-based")[0].answers.tolist() == [["A", "B"]]


def test_replies_that_gave_no_answer_are_counted_and_listed(write):
    rows = [
        {"id": 1, "model": "a", "answer": 7, "response": "So \\boxed{7}"},
        {"id": 1, "model": "a", "answer": 7, "response": "I don't know."},
        {"id": 1, "model": "b", "answer": 7, "response": "It is 7", "finish_reason": "length"},
    ]
    path = write("long.jsonl", rows)
    with pytest.warns(MissingAnswerWarning, match="1 from 'a', 1 from 'b'"):
        X, y, replies = read_answers(path, return_replies=True)
    assert (X.answers.tolist(), y.tolist()) == ([["7", None]], ["7"])
    assert replies["status"].tolist() == ["ok", "no_answer", "cut_off"]
    assert replies["sample"].tolist() == [0, 1, 0]


def test_users_bring_their_own_parser_columns_and_reader(write):
    path = write("log.txt", "q1|a|=> x\nq1|b|=> y")
    X, _ = read_answers(
        path,
        reader=lambda file: (
            dict(zip(("k", "who", "said"), line.split("|"), strict=True))
            for line in file.read_text().splitlines()
        ),
        columns={"id": "k", "model": "who", "reply": "said"},
        parser=lambda reply: reply.removeprefix("=> ") * 2,
    )
    assert X.answers.tolist() == [["xx", "yy"]]


def test_files_and_folders_name_models_that_no_column_does(write, tmp_path):
    for model, answer in (("a", "B"), ("b", "A")):
        write(f"flat/{model}.csv", f"id,prediction,gold\n1,{answer},B\n")
        for task in ("law", "art"):
            write(f"deep/{model}/{task}.csv", f"id,prediction,gold\n1,{answer},B\n")
    assert read_answers(tmp_path / "flat")[0].models == ["a", "b"]
    X, _ = read_answers(tmp_path / "deep")
    assert (X.ids.tolist(), X.answers.tolist()) == (["art/1", "law/1"], [["B", "A"]] * 2)


def test_names_that_differ_in_case_are_one_model(write):
    with pytest.warns(ReadWarning, match="case or spacing"):
        X, _ = read_answers(write("long.csv", "id,model,answer\n1,GPT,x\n2,gpt,y\n3,GPT,z\n"))
    assert X.models == ["GPT"]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("question,A,B,answer\nWhich?,x,y,A", {}, "no models' answers"),
        ("id,text,label\n1,Dull,low", {}, "no models' answers"),
        ("id,m1,m2\n1,x,y\n1,x,y", {}, "line 3: the id '1' is repeated"),
        ("id,model,answer,gold\n1,a,x,x\n1,b,x,y", {}, "line 3: .* gold answer"),
        ("id,model,sample,answer\n1,a,0,x\n1,a,0,y", {}, "line 3: sample '0'"),
        ("model,answer\na,x", {}, "Add a column named id"),
        ("id,model,answer\n1,,x", {}, "line 2: the model's name is empty"),
        ("gold,m1,m2\nz,x,y", {"classes": ["x", "y"]}, "line 2: the gold answer 'z'"),
        ("id,n_options,gold,m1,m2\n1,2,D,A,B", {}, "line 2: the answer 'D' is none"),
        ("id,model,answer,confidence\n1,a,x,high", {}, "line 2: the confidence 'high'"),
        ("id,model,answer,confidence\n1,a,x,-1", {}, "line 2: the confidence '-1'"),
        ("m1,m2\nx,y", {"columns": {"gold": "truth"}}, "no column 'truth'"),
        ("m1,m2\nx,y", {"columns": {"truth": "m1"}}, "choose from"),
    ],
)
def test_a_bad_table_names_the_place(write, text, arguments, message):
    with pytest.raises(ReadError, match=message):
        read_answers(write("bad.csv", text), **arguments)


def inspect_log(model, choices, target, reply, created="1", epochs=1):
    about = {"task": "quiz", "task_id": "t", "model": model, "created": created, "dataset": {}}
    output = {"choices": [{"message": {"content": reply}, "stop_reason": "stop"}]}
    sample = {"id": 1, "input": "Which?", "choices": choices, "target": target, "output": output}
    return {"version": 2, "eval": about, "samples": [sample] * epochs}


def test_inspect_epochs_reruns_and_shuffled_options(write, tmp_path):
    write("0.json", inspect_log("a", ["x", "y"], "B", "ANSWER: A", created="0"))
    write("1.json", inspect_log("a", ["x", "y"], "B", "ANSWER: B", epochs=2))
    log = inspect_log("b", ["y", "x"], "A", "ANSWER: A")
    with zipfile.ZipFile(tmp_path / "2.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": log["eval"]}))
        archive.writestr("samples/1_epoch_1.json", json.dumps(log["samples"][0]))
    with pytest.warns(ReadWarning, match="2 runs of quiz by a"):
        X, y = read_answers(tmp_path)
    assert (X.answers.tolist(), X.n_samples.tolist(), y.tolist()) == ([["B", "B"]], [[2, 1]], ["B"])


def test_opencompass_parts_are_joined_in_order(write, tmp_path):
    def records(*numbers):
        return {
            k: {"origin_prompt": "?", "prediction": f"{n}", "gold": n}
            for k, n in enumerate(numbers)
        }

    write("predictions/a/sums.json", records(5, 6, 7))
    write("predictions/b/sums_0.json", records(5, 6))
    write("predictions/b/sums_1.json", records(7))
    assert read_answers(tmp_path)[0].answers.tolist() == [["5", "5"], ["6", "6"], ["7", "7"]]


def test_lm_eval_repeats_and_accepted_answers(write):
    record = {
        "doc_id": 0,
        "doc": {"question": "Where?", "answer": {"aliases": ["NYC", "New York"]}},
        "target": "['NYC', 'New York']",
        "arguments": {"gen_args_0": {"arg_0": "Where?", "arg_1": {"until": ["\n"]}}},
        "resps": [[" NYC", " Boston"]],
    }
    X, y = read_answers(write("a/samples_trivia_2026-01-01T00-00-00.0.jsonl", [record] * 2))
    assert (X.options[0], X.n_samples[0, 0], y[0]) == (["NYC", "Boston"], 2, ["NYC", "New York"])


@quiet
def test_openai_batch_on_the_responses_endpoint(write):
    def line(id_, text, **more):
        message = {"type": "message", "content": [{"type": "output_text", "text": text}]}
        body = {"model": "m", "output": [{"type": "reasoning"}, message], **more}
        return {"custom_id": id_, "response": {"body": body}}

    cut = {"incomplete_details": {"reason": "max_output_tokens"}}
    X, _ = read_answers(write("out.jsonl", [line("q10", "It is 4", **cut), line("q9", "It is 3.")]))
    assert (X.ids.tolist(), X.answers.tolist()) == (["q9", "q10"], [["3"], [None]])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("run.eval", "PK cut short"),
        ("scenario_state.json", '{"adapter_spec": {}}'),
        ("log.json", '{"version": 2, "eval": {"task_id": 1}, "samples": [3]}'),
        ("set.json", '{"0": {"origin_prompt": "?"}}'),
        ("samples_a.jsonl", '{"doc_id": 0, "resps": [["x"]]}'),
        ("out.jsonl", '{"custom_id": "1", "response": {"body": {"choices": 1}}}'),
    ],
)
def test_a_damaged_log_is_a_read_error_that_names_it(write, name, content):
    with pytest.raises(ReadError, match=name):
        read_answers(write(name, content))


def test_confidence_is_the_mean_over_a_models_samples(write):
    X, _ = read_answers(
        write("l.csv", "id,model,answer,confidence\n1,a,x,0.2\n1,a,y,0.4\n1,b,x,\n")
    )
    np.testing.assert_allclose(X.confidence, [[0.3, np.nan]])


def test_a_judged_pair_is_no_model_and_its_winner_is_the_gold(write, recwarn):
    rows = "Who?,Ann,Bo,B,B,A\nWho?,Cy,Di,A,A,A\n"
    path = write("pairs.csv", f"question,response_a,response_b,winner,j:AB,j:BA\n{rows}")
    X, y = read_answers(path, classes=["A", "B"])
    assert (X.models, list(y), len(set(X.text_hashes))) == (["j:AB", "j:BA"], ["B", "A"], 2)
    assert not recwarn


@pytest.mark.parametrize("n", [4, 50])
def test_a_few_remarks_are_no_model(write, n):
    rows = "".join(f"{k},{k},{'see me' * (k == 3)}\n" for k in range(n))
    with pytest.warns(ReadWarning, match="remarks"):
        assert read_answers(write("wide.csv", f"m,n,remarks\n{rows}"))[0].models == ["m", "n"]


@quiet
def test_marks_of_no_value_are_missing_but_sodium_is_an_answer(write):
    cells = ["Na", "NA", "n/a", "#DIV/0!", "Nan"]
    path = write("t.csv", "question,gold,m,n\n" + "".join(f"Of {x}?,{x},{x},{x}\n" for x in cells))
    X, y = read_answers(path, match="text")
    asked = read_questions(path, columns={"options": []})
    for found in (y, X.answers[:, 0], asked["answer"]):
        assert found.tolist() == ["Na", None, None, None, "Nan"]


def test_files_join_on_whole_numbers_and_say_when_they_do_not_join(write):
    folder = write("m.csv", "id,answer\n1.0,A\n2.0,B").parent
    write("n.csv", "id,answer\n2,B\n1,B")
    assert read_answers(folder)[0].answers.tolist() == [["A", "B"], ["B", "B"]]
    write("n.csv", "id,answer\nq2,B\nq1,B")
    with pytest.warns(ReadWarning, match="no question in common"):
        read_answers(folder)


def test_one_odd_confidence_costs_only_itself(write):
    path = write("t.csv", "id,model,answer,confidence\n1,a,x,\uff10.5\n2,a,y,high\n3,a,z,20%")
    with pytest.warns(ReadWarning, match="line 3: read without a confidence"):
        np.testing.assert_allclose(read_answers(path)[0].confidence[:, 0], [0.5, np.nan, 0.2])


def test_a_sheet_of_notes_is_skipped(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["Run in May"]}).to_excel(book, sheet_name="About", index=False)
        pd.DataFrame({"m": ["A"], "n": ["B"]}).to_excel(book, index=False)
    with pytest.warns(ReadWarning, match="Skipped .*'About'"):
        assert read_answers(path)[0].answers.tolist() == [["A", "B"]]
