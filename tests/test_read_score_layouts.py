"""Tables of scores as people keep them, and the folders that they keep them in."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbp import Logits, ReadError, ReadWarning, read_logits, write_logits
from skbp._data.questions import text_hash

from .test_read_logits import log, sample

pytestmark = pytest.mark.filterwarnings("error::skbp.ReadWarning")


def read(tmp_path, text, **settings):
    (tmp_path / "m.csv").write_text(text, encoding="utf-8")
    return read_logits(tmp_path / "m.csv", **settings)


def folder(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,tokens_A,tokens_B,logit_A,logit_B\n1,3,4,-1,-2", {}),
        ("id,softmax_prob_A,softmax_prob_B,raw_logit_A,raw_logit_B\n1,.7,.3,-1,-2", {}),
        ("id,A_logprob,B_logprob\n1,-1,-2", {}),
        ("m_prob_A,m_prob_B,m_logprob_A,m_logprob_B\n.7,.3,-1,-2", {}),
        (
            "Nr,Wer,Was,ll\n1,m,A,-1\n1,m,B,-2",
            {"id": "Nr", "model": "Wer", "option": "Was", "score": "ll"},
        ),
        ("id,left,right\n1,-1,-2", {"score": ["left", "right"]}),
        ("id,ll_A,ll_B,logit_A,logit_B\n1,-1,-2,0,0", {"score": "ll"}),
    ],
)
def test_a_measure_is_no_model_and_every_column_can_be_named(tmp_path, text, columns):
    X, _ = read(tmp_path, text, columns=columns)
    assert (X.models, X.values.tolist()) == (["m"], [[[-1, -2]]])


def test_two_measures_of_equal_standing_are_not_settled_by_order(tmp_path):
    with pytest.raises(ReadError, match=r"sumlogprob.*meanlogprob.*--column score"):
        read(tmp_path, "id,option,sum_logprob,mean_logprob\n1,A,-2,-1\n1,B,-3,-3\n")


@pytest.mark.parametrize(
    "text",
    [
        "id,text,Not spam,spam,label\n1,Hi,-2,-1,Spam",
        "id,model,logit_not_spam,logit_spam,label\n1,m,-2,-1,spam",
        "m_not_spam,m_spam,y\n-2,-1,spam",
        "id,option,score,gold\n1,not_spam,-2,spam\n1,spam,-1,spam",
        'id,logits,answer\n1,"[-1, -2]",spam',
        '{"id": 1, "logits": {"not_spam": -2, "spam": -1}, "answer": "spam"}',
    ],
)
def test_columns_that_are_classes(tmp_path, text):
    X, y = read(tmp_path, text, classes=["spam", "not_spam"])
    assert (X.models, X.values.tolist()) == (["m"], [[[-1, -2]]])
    assert (X.classes, X.ordered, y.tolist()) == (["spam", "not_spam"], False, ["spam"])


def test_ratings_are_matched_by_name_and_not_by_place(tmp_path):
    X, y = read(tmp_path, "id,p_1,p_2,p_3,label\n1,.5,.3,.2,1\n", classes=[3, 2, 1], ordered=True)
    assert_allclose(np.exp(X), [[[0.2, 0.3, 0.5]]])
    assert (X.ranks.tolist(), y.tolist()) == ([0, 1, 2], [1])
    with pytest.raises(ReadError, match="'eggs' is not one of the classes"):
        read(tmp_path, "id,option,score\n1,spam,-1\n1,eggs,-2\n", classes=["spam", "ham"])


def test_classes_can_be_declared_for_logs_and_archives(tmp_path):
    log(
        tmp_path,
        "a",
        [sample(0, ["no", "yes"], [-1, -2], 0), sample(1, ["yes", "no"], [-3, -4], 0)],
    )
    X, y = read_logits(tmp_path, classes=["yes", "no"])
    assert (X[:, 0].tolist(), y.tolist()) == ([[-2, -1], [-3, -4]], ["no", "yes"])
    write_logits(tmp_path / "x.npz", X.values, [1, 0])
    assert read_logits(tmp_path / "x.npz", classes=["yes", "no"])[1].tolist() == ["no", "yes"]
    with pytest.raises(ReadError, match="not for the classes"):
        read_logits(tmp_path / "a", classes=["yes", "maybe"])


def test_a_question_is_its_text_and_its_options(tmp_path):
    rows = 'question,choices,logits,answer\nWhich?,cat|dog,"[-1,-2]",dog\nWhich?,x|y,"[-3,-4]",x\n'
    X, y = read(tmp_path, rows)
    assert (X.options.tolist(), y.tolist()) == ([["cat", "dog"], ["x", "y"]], [1, 0])
    assert X.text_hashes.tolist() == [text_hash("Which?", texts) for texts in X.options]
    log(tmp_path, "a", [sample(k, x, [-1, -2], 0, "Which?") for k, x in enumerate(X.options)])
    logged, _ = read_logits(tmp_path / "a")
    assert_array_equal(logged.text_hashes, X.text_hashes)
    assert_array_equal(logged.options, X.options)


def test_options_given_by_their_text_are_aligned_across_models(tmp_path):
    rows = "1,a,Cat,-1,Dog\n1,a,Dog,-2,Dog\n1,b,Dog,-4,Dog\n1,b,Cat,-3,Dog\n"
    X, y = read(tmp_path, "id,model,choice,logprob,answer\n" + rows)
    assert (X.options[0], X[0].tolist(), y.tolist()) == (["Cat", "Dog"], [[-1, -2], [-3, -4]], [1])


def test_a_file_that_hashed_only_the_question_joins_one_that_has_options(tmp_path):
    np.savez(tmp_path / "a.npz", logits=[[[-1, -2]]], models=["a"], ids=["1"], text_hashes=[7])
    later = Logits([[[-3, -4]]], None, ["b"], [1], text_hashes=[8], options=[["x", "y"]])
    write_logits(tmp_path / "b.npz", later)
    X, _ = read_logits(tmp_path)
    assert (X.shape, X.options.tolist(), X.text_hashes.tolist()) == ((1, 2, 2), [["x", "y"]], [8])


def test_free_form_files_join_on_their_candidates(tmp_path):
    for model, ids, answers in (("a", "pq", ["7", "12"]), ("b", "qr", ["5", "5"])):
        X = Logits.from_answers([[x] for x in answers], models=[model], ids=list(ids))
        write_logits(tmp_path / f"{model}.npz", X, [f"gold {key}" for key in ids])
    X, y = read_logits(tmp_path)
    assert X.answers.tolist() == [["7", None], ["12", "5"], [None, "5"]]
    assert y.tolist() == ["gold p", "gold q", "gold r"]


@pytest.mark.parametrize(
    "path",
    [
        "{model}/{task}.csv",
        "{task}/{model}.csv",
        "{model}/{model}_{task}.csv",
        "{model}/{task}/s.csv",
    ],
)
@pytest.mark.parametrize("column", [False, True])
def test_models_and_tasks_in_folders(tmp_path, path, column):
    files = {
        path.format(model=model, task=task): f"id,A,B,answer{',model' * column}\n"
        f"0,{-m},{-t},{' AB'[t]}{f',{model}' * column}\n"
        for m, model in enumerate(["llama", "qwen"], 1)
        for t, task in enumerate(["art", "law"], 1)
    }
    X, y = read_logits(folder(tmp_path, files))
    assert (X.models, X.ids.tolist(), y.tolist()) == (["llama", "qwen"], ["art/0", "law/0"], [0, 1])
    assert X.values.tolist() == [[[-1, -1], [-2, -1]], [[-1, -2], [-2, -2]]]


def test_folders_that_could_be_models_or_tasks(tmp_path):
    folder(tmp_path, {f"{a}/{b}.csv": "id,A,B\n0,-1,-2\n" for a in "xy" for b in "mn"})
    with pytest.warns(ReadWarning, match="--model-from"):
        assert read_logits(tmp_path)[0].models == ["x", "y"]
    assert read_logits(tmp_path, model_from="file")[0].models == ["m", "n"]
    X, _ = read_logits(tmp_path / "x", model_from="folder")
    assert (X.models, X.domain.tolist()) == (["x"], ["m", "n"])


def test_ids_may_start_again_in_each_domain(tmp_path):
    X, _ = read(tmp_path, "id,task,A,B\n0,art,-1,-2\n0,law,-3,-4\n")
    assert X.ids.tolist() == ["art/0", "law/0"]


@pytest.mark.parametrize("files", ["aaaa", "aabb", "abab"])
def test_names_that_differ_in_case_or_spacing_are_one(tmp_path, files):
    rows = ["1,GPT 4,Law", "1,b,Law", "2,gpt4,law", "2,b,law"]
    texts = dict.fromkeys(files, "id,model,domain,A,B\n")
    for file, row in zip(files, rows, strict=True):
        texts[file] += f"{row},-1,-2\n"
    with pytest.warns(ReadWarning, match="differ only in case or spacing"):
        X, _ = read_logits(folder(tmp_path, {f"{name}.csv": x for name, x in texts.items()}))
    assert (X.models, X.domain.tolist()) == (["GPT 4", "b"], ["Law", "Law"])


@pytest.mark.parametrize(
    ("row", "answered", "gold"),
    [
        ("9,ERROR,-2,-3,A", False, 0),
        ("9,inf,-2,-3,A", False, 0),
        ("9,,-2,-3,A", False, 0),
        ("9,-1,-2,-3,E", True, -1),
    ],
)
def test_one_odd_row_does_not_refuse_the_table(tmp_path, row, answered, gold):
    rows = "id,A,B,C,answer\n" + "".join(f"{k},-1,-2,-3,A\n" for k in range(9)) + row
    with pytest.warns(ReadWarning, match="line 11"):
        X, y = read(tmp_path, rows)
    assert X.answered[:, 0].tolist() == [True] * 9 + [answered]
    assert [k if isinstance(k, int) else -1 for k in y.tolist()] == [0] * 9 + [gold]


def test_a_row_of_totals_is_no_question(tmp_path):
    with pytest.warns(ReadWarning, match="line 4: skipped"):
        X, _ = read(tmp_path, "id,m_A,m_B\n1,-1,-2\n2,\uff0d3,-4\nTotal,-4,-6\n")
    assert X[:, 0].tolist() == [[-1, -2], [-3, -4]]


def test_logs_with_several_right_options_have_no_gold(tmp_path):
    doc = {"question": "?", "targets": {"choices": ["x", "y", "z"], "labels": [1, 1, 0]}}
    for extra in ({"doc": doc}, {"acc": 0.75}):
        log(tmp_path, "a", [sample(0, ["x", "y", "z"], [-1, -2, -3], 0) | extra])
        with pytest.warns(ReadWarning, match="several right options"):
            assert read_logits(tmp_path)[1] is None


def test_a_log_with_lists_for_targets(tmp_path):
    targets = ["[1]", "[0]", "[0, 1]", "[2]"]
    log(tmp_path, "a", [sample(k, ["x", "y", "z"], [-1, -2, -3], x) for k, x in enumerate(targets)])
    with pytest.warns(ReadWarning, match="line 3: left unlabelled"):
        assert read_logits(tmp_path)[1].fillna(-1).tolist() == [1, 0, -1, 2]


def test_a_reader_of_ones_own(tmp_path):
    def runs(path):
        if path.suffix == ".run":
            for number, scores in enumerate(json.loads(path.read_text())):
                yield {"id": number, "logits": np.array(scores), "answer": "A"}

    folder(tmp_path, {"a.run": "[[-1, -2]]", "b.run": "[[-3, -4]]", "notes.csv": "Notes"})
    X, y = read_logits(tmp_path, reader=runs)
    assert (X.models, X.values.tolist(), y.tolist()) == (["a", "b"], [[[-1, -2], [-3, -4]]], [0])
