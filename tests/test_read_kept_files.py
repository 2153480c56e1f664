"""Questions, scores and answers as people and their scripts keep them."""

import gzip
import json
import tracemalloc

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from skbp import ReadError, ReadWarning, read_answers, read_logits, read_questions

from .test_read_layouts import ASKED, STORY, gold
from .test_read_score_layouts import folder

pytestmark = pytest.mark.filterwarnings("error::skbp.ReadWarning")
EXAM = "id,question,A,B\n1,Who won?,Ann,Bo\n2,Who lost?,Ann,Bo\n"


@pytest.fixture
def file(tmp_path):
    def write(content):
        name, text = (
            ("t.csv", content) if isinstance(content, str) else ("t.json", json.dumps(content))
        )
        return folder(tmp_path, {name: text}) / name

    return write


@pytest.mark.parametrize(
    ("content", "answers"),
    [
        ("Question,Option 1,Option 2,Correct option\nWho?,Ann,Bo,Option 2", ["Bo"]),
        ("question,answer\nWon?,Yes.\nLost?,no", ["Yes", "no"]),
        ("question,right,wrong\nWho?,Bo,Ann", ["Bo"]),
        ("question,y_true,y_pred\nWho? A.Ann B.Bo,B,A", ["Bo"]),
        ("statement,answer\nCats fly.,F", ["F"]),
        ('text\tA\tB\tlabel\n"Hello" said who?\t"Ann\tBo\tA', ['"Ann']),
        ([{**ASKED, "options": [{"aid": 1, "atext": "Ann"}, {"aid": 2, "atext": "Bo"}]}], ["Bo"]),
        ([{**ASKED, "idx": {"story": 1}, "topic": ["sport", "news"]}], ["Bo"]),
        ({"columns": list(ASKED), "index": [0], "data": [list(ASKED.values())]}, ["Bo"]),
    ],
)
def test_shapes_of_questions(file, content, answers):
    assert gold(read_questions(file(content))) == answers


def test_every_list_of_questions_in_a_document_is_read(file):
    table = read_questions(file({"sport": [ASKED], "news": [ASKED, ASKED]}))
    assert table["domain"].tolist() == ["sport", "news", "news"]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ([{**ASKED, "code": "print(1)"}], "code"),
        ([{**ASKED, "source": STORY}], "source"),
        ([{**ASKED, "response": STORY}], "response"),
        ([{**ASKED, "race": "mile"}, {**ASKED, "race": "relay"}], "race"),
        ([{**ASKED, "teacher": "A"}], "teacher"),
        (f"Passage,question,A,B\n{STORY},Who won?,Ann,Bo\n,Who lost?,Ann,Bo", "Passage.*line 3"),
        ("question,A,B,Answer (GPT-4)\nWho?,Ann,Bo,B", "GPT-4"),
    ],
)
def test_what_may_be_needed_is_named(file, content, name):
    with pytest.warns(ReadWarning, match=f"{name}.*--column"):
        read_questions(file(content))


@pytest.mark.parametrize(
    "files",
    [
        {"exam.csv": EXAM, "key.txt": "1. B\n2. A\n"},
        {"exam.csv": EXAM, "exam_answers.txt": "2\tA\n1\tB\n"},
        {"a_data_all.csv": EXAM, "a_answers_all.csv": "1,B\n2,A\n"},
        {"questions.csv": EXAM, "answers.csv": "id,answer\n2,A\n1,B\n"},
    ],
)
def test_answers_beside_the_questions(tmp_path, files):
    assert gold(read_questions(folder(tmp_path, files))) == ["Bo", "Ann"]


def test_numbered_labels_get_the_names_that_the_hub_stores_with_them(tmp_path):
    features = {"label": {"names": ["sport", "news", "art"], "_type": "ClassLabel"}}
    notes = {"huggingface": json.dumps({"info": {"features": features}})}
    rows = pyarrow.table({"text": ["One", "Two", "Three"], "label": [1, 0, -1]}, metadata=notes)
    pyarrow.parquet.write_table(rows, path := tmp_path / "train.parquet")
    assert read_questions(path)["options"][0] == ["sport", "news", "art"]
    assert gold(read_questions(path)) == ["news", "sport", None]
    assert gold(read_questions(path, classes=["art", "news", "sport"])) == ["news", "sport", None]
    assert gold(read_questions(path, classes=[0, 1, 2])) == [1, 0, None]


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("id,model,logprob (A),logprob (B),gold\n1,a,-1,-2,B\n1,b,-3,-2,B", {}),
        ("example_id,checkpoint,logitA,logitB,gold\n1,a,-1,-2,B\n1,b,-3,-2,B", {}),
        ("id,model,logits[0],logits[1],answer_index,answer\n1,a,-1,-2,1,B\n1,b,-3,-2,1,B", {}),
        ("id,a_A,a_B,b_A,b_B,correct\n1,-1,-2,-3,-2,B", {}),
        ("id,a_choiceA,a_choiceB,b_choiceA,b_choiceB,gold\n1,-1,-2,-3,-2,B", {}),
        ('id,model,logits,gold\n1,a,"tensor([-1., -2.])",B\n1,b,[-3. -2.],B', {}),
        ("id,model,logits,gold\n1,a,\"{'A': -1, 'B': -2}\",B\n1,b,\"{'B': -2, 'A': -3}\",B", {}),
        ("id,model,option,logit,is_correct\n1,a,A,-1,0\n1,a,B,-2,1\n1,b,A,-3,0\n1,b,B,-2,1", {}),
        ("id,option,a,b,gold\n1,A,-1,-3,B\n1,B,-2,-2,B", {"score": ["a", "b"]}),
        ([{"id": 1, "gold": "B", "logits": {"a": [-1, -2], "b": {"A": -3, "B": -2}}}], {}),
    ],
)
def test_shapes_of_scores(file, content, columns):
    X, y = read_logits(file(content), columns=columns)
    assert (X.models, X.values.tolist(), y.tolist()) == (["a", "b"], [[[-1, -2], [-3, -2]]], [1])


def test_a_point_tells_two_models_apart(file):
    X, _ = read_logits(file("id,p-1.4b_A,p-1.4b_B,A_p-14b,B_p-14b\n1,-1,-2,-3,-2"))
    assert (X.models, X.values.tolist()) == (["p-1.4b", "p-14b"], [[[-1, -2], [-3, -2]]])


def test_a_verdict_on_the_model_is_no_flag_of_the_right_option(file):
    assert read_logits(file("id,option,logit,correct\n1,A,-1,1\n1,B,-2,1"))[1] is None


@pytest.mark.parametrize("name", ["{model}_{task}.csv", "{task}/{model}.csv", "{task}_{model}.csv"])
def test_paths_name_the_model_and_the_task(tmp_path, name):
    files = {
        name.format(model=model, task=task): f"id,A,B,gold\n1,-1,-2,{answer}"
        for model in ("opt", "t5")
        for task, answer in (("adoption", "A"), ("law", "B"))
    }
    X, y = read_logits(folder(tmp_path, files))
    assert (X.models, X.ids.tolist(), y.tolist()) == (
        ["opt", "t5"],
        ["adoption/1", "law/1"],
        [0, 1],
    )


def test_files_without_ids_are_joined_by_order_only_on_request(tmp_path):
    folder(tmp_path, dict.fromkeys(["a.csv", "b.csv"], "logit_A,logit_B\n-1,-2\n-2,-1"))
    with pytest.raises(ReadError, match="order of its rows"):
        read_logits(tmp_path)
    assert read_logits(tmp_path, columns={"id": []})[0].shape == (2, 2, 2)


@pytest.mark.parametrize(
    ("read", "text", "answers"),
    [
        (read_logits, ",logit_A,logit_B\n1,-1,-2\n2,-2,-1", [1, 0]),
        (read_answers, "id,answer\n1,A\n2,B", ["B", "A"]),
    ],
)
def test_a_folder_of_models_with_its_gold_and_its_settings(tmp_path, read, text, answers):
    files = {"a/out.csv": text, "b/out.csv": text, "a/config.json": '{"seed": 1}'}
    folder(tmp_path, {**files, "gold.csv": "id,label\n2,A\n1,B"})
    with pytest.warns(ReadWarning, match=r"Skipped .*config\.json"):
        X, y = read(tmp_path)
    assert (X.models, X.answers.tolist(), y.tolist()) == (
        ["a", "b"],
        [["A", "A"], ["B", "B"]],
        answers,
    )
    with pytest.raises(ReadError, match=r"config\.json"):
        read(*(tmp_path / name for name in files))


@pytest.mark.parametrize(
    "names", ["solution", "correct", "correct_option", "answer_index,answer", "gold,target"]
)
def test_a_gold_column_is_never_taken_for_a_model(file, names):
    cells = {"answer_index,answer": "1,B", "gold,target": "B,B"}.get(names, "B")
    X, y = read_answers(file(f"id,{names},a,b\n1,{cells},A,B"))
    assert (X.models, y.tolist()) == (["a", "b"], ["B"])


@pytest.mark.parametrize("names", ["answer,expected", "gold,target", "label,answer"])
def test_the_order_of_columns_never_settles_the_gold(file, names):
    path = file(f"id,{names},a,b\n1,A,B,A,B")
    with pytest.raises(ReadError, match="--column gold"):
        read_answers(path)
    assert read_answers(path, columns={"gold": names.split(",")[1]})[1].tolist() == ["B"]


def test_the_answer_beside_a_worked_solution_is_not_the_models(file):
    row = {"id": 1, "model": "a", "response": "Answer: 5", "answer": "4", "solution": r"\boxed{4}"}
    X, y = read_answers(file([row]))
    assert (X.answers.tolist(), y.tolist()) == ([["5"]], ["4"])


@pytest.mark.parametrize(
    "text",
    [
        "subject,id,model,answer\nlaw,1,a,A\nart,1,a,B",
        "passage,question,model,answer\nOne.,Who?,a,A\nTwo.,Who?,a,B",
        "question,A,B,model,answer\nWho?,Al,Bo,a,A\nWho?,Cy,Di,a,B",
        "task,worker,label\n1,a,a\n2,a,b",
        "sample_id,model_name,generated_answer\n1,a,A\n2,a,B",
    ],
)
def test_different_questions_stay_apart(file, text):
    assert read_answers(file(text))[0].answers.tolist() == [["A"], ["B"]]


@pytest.mark.parametrize("classes", [None, ["A", "B"]])
@pytest.mark.parametrize(("odd", "n"), [("9,A or B,A,B", 5), ("9,A,A,B,B", 4)])
def test_one_odd_row_of_answers_is_named(file, classes, odd, n):
    with pytest.warns(ReadWarning, match="line 3"):
        X, y = read_answers(
            file(f"id,gold,a,b\n1,A,A,A\n{odd}\n2,B,B,B\n3,A,A,B\n4,B,B,B"), classes=classes
        )
    assert (len(X), pd.notna(y).sum()) == (n, 4)


def test_a_row_of_totals_and_overlooked_models_are_named(file):
    with pytest.warns(ReadWarning, match="line 4: skipped"):
        assert len(read_answers(file("id,gold,a,b\n1,A,A,B\n2,B,B,B\nAccuracy,,1,.5"))[0]) == 2
    with pytest.warns(ReadWarning, match="pred_large"):
        read_answers(file("id,prediction,pred_large\n1,A,A\n2,B,A"))


@pytest.mark.parametrize("text", ["a\u00a0b", "x\u200by", "½ ÷ ¾", "∀x∈A: x²≥0", "A → B → C → D"])
@pytest.mark.parametrize("n", [1, 200])
def test_utf_8_with_odd_characters_is_still_utf_8(tmp_path, text, n):
    (path := tmp_path / "t.csv").write_text("question,A,B\n" + f"{text},x,y\n" * n, "utf-8")
    assert read_questions(path)["question"][0] == text


@pytest.mark.filterwarnings("error::skbp.ReadWarning")
@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r", "utf-16-be"])
def test_another_encoding_is_asked_for_by_name(tmp_path, encoding):
    text = "Какой город больше?"
    (path := tmp_path / "t.csv").write_text(f"question,A,B\n{text},Москва,Тверь\n", encoding)
    with pytest.raises((ReadError, ReadWarning), match="--encoding"):
        read_questions(path)
    assert read_questions(path, encoding=encoding)["question"][0] == text


def test_two_measures_that_pass_for_models_are_doubted(tmp_path):
    text = "id,cond_A,cond_B,uncond_A,uncond_B\n1,-1,-2,-3,-2"
    folder(tmp_path, dict.fromkeys(["a.csv", "b.csv"], text))
    with pytest.warns(ReadWarning, match="uncond.*--column score"):
        read_logits(tmp_path)
    X, _ = read_logits(tmp_path, columns={"score": "cond"})
    assert (X.models, X.values.tolist()) == (["a", "b"], [[[-1, -2]] * 2])


def test_a_gold_that_may_be_the_models_own_answer_is_doubted(file):
    with pytest.warns(ReadWarning, match="'human' is not used"):
        read_logits(file("id,A,B,answer,human\n1,-1,-2,A,B"))
    path = file("id,A,B,answer\n" + "".join(f"{row},-1,-2,A\n" for row in range(30)))
    with pytest.warns(ReadWarning, match="model's own answer"):
        read_logits(path)
    assert read_logits(path, columns={"answer": []})[1] is None


def test_a_gzip_file_is_measured_before_it_is_held(tmp_path, monkeypatch):
    monkeypatch.setattr("skbp._storage.limits.MAX_BYTES", 2**23)
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(bytes(2**20)) * 9)
    tracemalloc.start()
    with pytest.raises(ReadError, match="over the limit"):
        read_questions(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**22
