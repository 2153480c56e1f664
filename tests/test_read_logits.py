import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbp import Logits, ReadError, read_logits, write_logits

NAN, NONE = np.nan, -np.inf
VALUES = [[[-1, -2, -3], [-4, -5, -6]], [[-0.5, -1.5, NONE], [NAN, NAN, NAN]]]
TABLES = {
    "long": "id,model,option,logit,answer,subject\n"
    + "".join(
        f"q1,{m},{o},{s},C,law\n"
        for m, o, s in zip("aaabbb", "ABCCBA", [-1, -2, -3, -6, -5, -4], strict=True)
    )
    + "q2,a,A,-0.5,A,art\nq2,a,B,-1.5,A,art\n",
    "by model": "Scores\nID;Model;A;B;C;Gold;Domain\nq1;a;-1;-2;-3;2;law\n"
    "q1;b;-4;-5;-6;2;law\nq2;a;-0,5;\u22121,5;;0;art\n",
    "wide": "id,a_A,a_B,a_C,b_A,b_B,b_C,answer,domain\nq1,-1,-2,-3,-4,-5,-6,c,law\n"
    "q2,-0.5,-1.5,,,,,a,art\n",
    "with the top score": "id,model,A,B,C,logprob,answer,domain\nq1,a,-1,-2,-3,-1,C,law\n"
    "q1,b,-4,-5,-6,-4,C,law\nq2,a,-0.5,-1.5,,-0.5,A,art\n",
    "with options and probabilities": "id,model,A,B,C,p_A,p_B,p_C,logit_A,logit_B,logit_C,y,task\n"
    "q1,a,7,8,9,.7,.2,.1,-1,-2,-3,C,law\nq1,b,7,8,9,.7,.2,.1,-4,-5,-6,C,law\n"
    "q2,a,1,2,,.7,.3,,-0.5,-1.5,,A,art\n",
    "lists": "\n".join(
        json.dumps({"id": i, "model": m, "logprobs": s, "label": g, "task": d})
        for i, m, s, g, d in [
            ("q1", "a", [-1, -2, -3], 2, "law"),
            ("q1", "b", [-4, -5, -6], 2, "law"),
            ("q2", "a", [-0.5, -1.5], 0, "art"),
        ]
    ),
    "mappings": '{"id":"q1","model":"a","logits":{"C":-3,"A":-1,"B":-2},"y":"C","task":"law"}\n'
    '{"id":"q1","model":"b","logits":{" A":-4," B":-5," C":-6}}\n'
    '{"id":"q2","model":"a","logits":{"A":-0.5,"B":-1.5},"y":"A","task":"art"}',
}


def sample(doc_id, options, scores, gold, question=None, letters=False):
    shown = "ABCDEFGHIJKL"[: len(options)] if letters else options
    requests = {f"gen_args_{k}": {"arg_0": "prompt", "arg_1": f" {x}"} for k, x in enumerate(shown)}
    return {
        "doc_id": doc_id,
        "doc": {"question": question or f"q{doc_id}", "choices": options},
        "target": str(gold),
        "arguments": dict(sorted(requests.items())),
        "resps": [[[str(score), "False"]] for score in scores],
    }


def log(folder, model, samples, name="samples_my_task_2026-01-01T00-00-00.0.jsonl"):
    (folder / model).mkdir(exist_ok=True)
    (folder / model / name).write_text("\n".join(map(json.dumps, samples)))


def test_every_real_log(shared):
    expected = json.loads((shared / "samples/expected.json").read_text())
    logs = {name: right for name, right in expected.items() if name.startswith("lm_eval")}
    assert len(logs) == 7
    for name, right in logs.items():
        path = shared / "samples" / name
        if "acc" not in right:
            with pytest.raises(ReadError, match="generative"):
                read_logits(path)
            continue
        for metric in {"acc", "acc_norm"} & set(right):
            X, y = read_logits(path, per_character=metric == "acc_norm")
            assert (X[:, 0].argmax(axis=1) == y).mean() == pytest.approx(right[metric])
        assert len(X) == right["records"]
        if "first_scores" in right:
            assert read_logits(path)[0][0, 0].tolist() == right["first_scores"]
            assert y[:3].tolist() == right["first3_gold"]
    X, _ = read_logits(shared / "samples/lm_eval/hellaswag", shared / "samples/lm_eval/old")
    assert X.answered.sum(axis=0).tolist() == [100, 30]
    assert_array_equal(X[:30, 0], X[:30, 1])


def test_npz_round_trip(tmp_path):
    X = Logits(VALUES, ["=law", None], ["a", "b"], ["q1", None], text_hashes=[2**62 + 1, None])
    write_logits(tmp_path / "x.npz", X, ["C", None])
    again, y = read_logits(tmp_path / "x.npz")
    assert_array_equal(again, X)
    for name in ("domain", "models", "ids", "text_hashes"):
        assert list(getattr(again, name)) == list(getattr(X, name))
    assert y.tolist() == [2, pd.NA]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"logits": np.array([object()])}, "without pickles"),
        ({"scores": [1]}, "no 'logits'"),
        ({"logits": VALUES, "format": 4}, "newer skbp"),
        ({"logits": VALUES, "y": [0, 2]}, "Row 1"),
        ({"logits": np.zeros((1, 1001, 2))}, "1,001 models"),
    ],
)
def test_a_bad_archive_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "x.npz", **arrays)
    with pytest.raises(ReadError, match=f"x.npz.*{message}"):
        read_logits(tmp_path / "x.npz")


@pytest.mark.parametrize("layout", TABLES)
def test_tables(tmp_path, layout):
    (tmp_path / "t.csv").write_text(TABLES[layout], encoding="utf-8")
    X, y = read_logits(tmp_path / "t.csv")
    assert_array_equal(X, VALUES)
    assert (X.models, X.ids.tolist(), X.domain.tolist()) == (
        ["a", "b"],
        ["q1", "q2"],
        ["law", "art"],
    )
    assert y.tolist() == [2, 0]


ONE_MODEL = {
    "letters": "id,A,B\nq1,{},-2\nq2,-3,-4\n",
    "prefixed": "id,question,logit_A,logit_B\nq1,Why?,{},-2\nq2,How?,-3,-4\n",
    "long": "id,option,score\nq1,A,{}\nq1,B,-2\nq2,A,-3\nq2,B,-4\n",
    "lists": 'id,question,choices,logprobs\nq1,Why?,x|y,"[{}, -2]"\nq2,How?,x|y,"[-3, -4]"\n',
}


@pytest.mark.parametrize("layout", ONE_MODEL)
@pytest.mark.parametrize("name", ["{}.csv", "{}/scores.csv"])
def test_a_file_without_a_model_column_is_named_by_its_path(tmp_path, layout, name):
    for model, score in (("llama", -1), ("qwen2.5", -5)):
        path = tmp_path / name.format(model)
        path.parent.mkdir(exist_ok=True)
        path.write_text(ONE_MODEL[layout].format(score))
    X, _ = read_logits(tmp_path)
    assert X.models == ["llama", "qwen2.5"]
    assert_array_equal(X, [[[-1, -2], [-5, -2]], [[-3, -4], [-3, -4]]])


def test_one_score_a_question_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text("id,model,logprob\n1,a,-1\n1,b,-2\n")
    with pytest.raises(ReadError, match="only one score"):
        read_logits(tmp_path / "t.csv")


@pytest.mark.parametrize("files", ["ab", "aa"])
@pytest.mark.parametrize("shown", [lambda x: {"options": x}, lambda x: {"A": x[0], "B": x[1]}])
def test_tables_with_options_in_another_order_are_refused(tmp_path, files, shown):
    for model, file, options in zip("mn", files, (["x", "y"], ["y", "x"]), strict=True):
        with (tmp_path / f"{file}.jsonl").open("a") as lines:
            row = {"id": 1, "model": model, "logits": [-1, -2], **shown(options)}
            print(json.dumps(row), file=lines)
    with pytest.raises(ReadError, match=r"differs? in (the options|its choices)"):
        read_logits(tmp_path)


def test_files_that_do_not_join_are_reported(tmp_path):
    for model, given in (("a", "1"), ("b", "1.0"), ("c", "q1")):
        (tmp_path / f"{model}.csv").write_text(f"id,A,B\n{given},-1,-2\n")
    with pytest.warns(UserWarning, match="'a' and 'c' have no question in common"):
        X, _ = read_logits(tmp_path)
    assert X.answered.tolist() == [[True, True, False], [False, False, True]]


def test_logs_renamed_after_their_models_are_not_taken_for_two_tasks(tmp_path):
    for name in ("llama.jsonl", "qwen.jsonl"):
        log(tmp_path, "logs", [sample(0, ["x", "y"], [-1, -2], 0)], name)
    with pytest.raises(ReadError, match=r"qwen\.jsonl.*folder named after the model"):
        read_logits(tmp_path)


@pytest.mark.parametrize("extra", ["answer", "score", "p"])
def test_a_quiz_whose_options_are_numbers_is_not_read_as_scores(tmp_path, extra):
    (tmp_path / "quiz.csv").write_text(f"id,question,A,B,{extra}\n1,2 + 2?,3,4,1\n")
    with pytest.raises(ReadError, match="--model"):
        read_logits(tmp_path / "quiz.csv")


def test_probabilities_are_never_taken_for_logits_in_silence(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("m_A,m_B,m_C\n0.25,0.75,0\n")
    with pytest.warns(UserWarning, match="read as probabilities"):
        X, y = read_logits(path)
    assert_allclose(np.exp(X), [[[0.25, 0.75, 0]]], atol=1e-8)
    assert X.has_option.all()
    assert y is None
    path.write_text("m_A,m_B\n0.25,0.5\n")
    with pytest.raises(ReadError, match="--scale"):
        read_logits(path)
    assert_array_equal(read_logits(path, scale="logits")[0], [[[0.25, 0.5]]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("q2,a,B,-2,A,art", "line 10: a second score"),
        ("q2,b,A,-2,B,art", "line 10: .*differ in the answer"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, row, message):
    (tmp_path / "t.csv").write_text(TABLES["long"] + row)
    with pytest.raises(ReadError, match=message):
        read_logits(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("q2,b,A,high,A,art", "line 10: the score 'high'"),
        ("q2,b,B,-2,A,art", "lacks the score"),
        ("q2,b,A,-2,A,art", "differs in its options"),
    ],
)
def test_one_bad_score_costs_only_its_answer(tmp_path, row, message):
    (tmp_path / "t.csv").write_text(TABLES["long"] + row)
    with pytest.warns(UserWarning, match=f"{message}.*missing answer"):
        X, _ = read_logits(tmp_path / "t.csv")
    assert X.answered.tolist() == [[True, True], [True, False]]


def test_columns_that_mean_something_else_are_not_misread(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("id,model,nll_A,nll_B\n1,m,1.2,3\n")
    with pytest.raises(ReadError, match="looks like a loss"):
        read_logits(path)
    path.write_text("id,model,A,B,correct,decision\n1,m,-1,-2,0,B\n")
    with pytest.warns(UserWarning, match="'decision' is not used"):
        assert read_logits(path)[1] is None
    assert read_logits(path, columns={"answer": "Decision"})[1].tolist() == [1]
    with pytest.raises(ReadError, match="no column 'gold'"):
        read_logits(path, columns={"answer": "gold"})
    path.write_text("id,model,A,B,answer,gold\n1,m,-1,-2,A,B\n")
    with pytest.raises(ReadError, match="--column answer"):
        read_logits(path)


def test_files_join_by_id_or_not_at_all(tmp_path, demo):
    X, y = demo
    write_logits(tmp_path / "a.npz", X[:, :2], y)
    write_logits(tmp_path / "b.npz", X[:99:-1, 2:], y[:99:-1])
    joined, gold = read_logits(tmp_path)
    assert_array_equal(joined[100:], X[100:])
    assert_array_equal(gold, y)
    assert not joined.answered[:100, 2].any()
    other = X[:, 2:]
    other.ids = X.ids[::-1]
    write_logits(tmp_path / "b.npz", other)
    with pytest.raises(ReadError, match="cannot be fused"):
        read_logits(tmp_path)
    write_logits(tmp_path / "b.npz", other.values)
    with pytest.raises(ReadError, match="without ids"):
        read_logits(tmp_path)


@pytest.mark.parametrize("letters", [False, True])
def test_logs_are_aligned_by_question_and_option(tmp_path, letters):
    options, scores = [f"o{k}" for k in range(12)], [-k for k in range(12)]
    first = [sample(i, options, scores, 1, letters=letters) for i in range(2)]
    log(tmp_path, "org__a", first * 2)  # As a task with two filters is logged.
    log(tmp_path, "org__b", [sample(1, options[::-1], scores[::-1], 10, letters=letters)])
    (tmp_path / "org__a/results_2026.json").write_text('{"results": {}}')
    X, y = read_logits(tmp_path)
    assert (X.models, X.domain[0], y.tolist()) == (["org/a", "org/b"], "my_task", [1, 1])
    assert_array_equal(X[1], [scores, scores])
    assert X.answered.tolist() == [[True, False], [True, True]]


@pytest.mark.parametrize(
    "other",
    [
        sample(0, ["x", "y"], [-1, -2], 0, question="another"),
        sample(0, ["x", "z"], [-1, -2], 0),
        sample(0, ["x", "y"], [-1, -2], 1),
        sample(0, ["x", "y"], [-1, -2], 0) | {"doc_hash": "2"},
    ],
)
def test_logs_of_different_questions_are_refused(tmp_path, other):
    log(tmp_path, "a", [sample(0, ["x", "y"], [-1, -2], 0) | {"doc_hash": "1"}])
    log(tmp_path, "b", [other])
    with pytest.raises(ReadError, match=r"line 1.*cannot be fused"):
        read_logits(tmp_path)


@pytest.mark.parametrize(("targets", "gold"), [(["1", "0"], [1, 0]), (["1", "many"], [0, 1])])
def test_a_target_is_a_position_only_if_all_are(tmp_path, targets, gold):
    log(tmp_path, "a", [sample(i, ["1", "many"], [-1, -2], t) for i, t in enumerate(targets)])
    assert read_logits(tmp_path)[1].tolist() == gold


@pytest.mark.parametrize(("acc", "gold"), [(1.0, 0), (0.0, 1)])
def test_the_logs_own_verdict_settles_a_numeric_target(tmp_path, acc, gold):
    log(tmp_path, "a", [sample(0, ["1", "0"], [-1, -2], 1) | {"acc": acc}])
    assert read_logits(tmp_path)[1].tolist() == [gold]


def test_options_that_are_in_the_context_take_the_records_answer(tmp_path):
    shape = {"target": "end.", "arguments": [["She", " end."], ["He", " end."]]}
    samples = [
        sample(i, "xy", [-1, -2], 0) | shape | {"doc": {"answer": a}} for i, a in enumerate("21")
    ]
    log(tmp_path, "a", samples)
    assert read_logits(tmp_path)[1].tolist() == [1, 0]
    log(tmp_path, "a", [{**samples[0], "doc": {}}])
    with pytest.warns(UserWarning, match="no gold answers"):
        assert read_logits(tmp_path)[1] is None


def test_the_latest_run_is_read_and_generative_tasks_are_skipped_aloud(tmp_path):
    log(tmp_path, "a", [sample(0, ["x", "y"], [-1, -2], 0)])
    log(
        tmp_path,
        "a",
        [sample(0, ["x", "y"], [-3, -4], 0)],
        "samples_my_task_2026-02-01T00-00-00.0.jsonl",
    )
    log(tmp_path, "a", [sample(0, ["x"], [0], 0)], "samples_essay_2026-02-01T00-00-00.0.jsonl")
    with (
        pytest.warns(UserWarning, match="2 runs of my_task"),
        pytest.warns(UserWarning, match=r"Skipped.*essay"),
    ):
        assert read_logits(tmp_path)[0].values.tolist() == [[[-3, -4]]]
