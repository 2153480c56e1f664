"""Questions in the many shapes of public data sets: nothing is dropped or guessed in silence."""

import json

import pandas as pd
import pytest

from skbp import ReadError, ReadWarning, read_questions

from .test_read_questions import write

pytestmark = pytest.mark.filterwarnings("error::skbp.ReadWarning")
ASKED = {"question": "Who won?", "options": ["Ann", "Bo"], "answer": "B"}
STORY = "Bo ran faster than Ann did."


def read(tmp_path, document, **settings):
    return read_questions(write(tmp_path, json.dumps(document), "data.json"), **settings)


def gold(table):
    """Return the gold answers as texts."""
    answers = [None if x is pd.NA or x != x else x for x in table["answer"].tolist()]
    if "options" not in table or table["answer"].dtype == "category":
        return answers
    return [k if k is None else x[k] for x, k in zip(table["options"], answers, strict=True)]


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"hint": STORY, "passage": "A race."}, f"A race.\n{STORY}\nWho won?"),
        ({"context": STORY, "instruction": "Read."}, f"Read.\n{STORY}\nWho won?"),
        ({"context": {"contexts": ["One.", "Two."], "labels": ["x"]}}, "One.\nTwo.\nWho won?"),
        ({"table": [["name", "time"], ["Bo", 9]]}, "name | time\nBo | 9\nWho won?"),
        ({"sentence": STORY}, f"{STORY}\nWho won?"),
        ({"premise": "P.", "hypothesis": "H."}, "Premise: P.\nHypothesis: H.\nWho won?"),
        ({"text": "Who won?", "explanation": STORY, "prompt": "Who won?", "hint": 3}, "Who won?"),
    ],
)
def test_every_text_that_a_question_needs_is_in_it(fields, text):
    assert read_questions([{**ASKED, **fields}])["question"][0] == text


@pytest.mark.parametrize(
    "fields",
    [
        {"support": STORY},
        {"facts": [STORY]},
        {"image": "1.png"},
        {"word": "won"},
        {"Vorspann": "比赛在星期天举行了"},
    ],
)
def test_other_text_is_named_even_if_one_row_has_it(fields):
    rows = [ASKED] * 500 + [{**ASKED, **fields}]
    with pytest.warns(ReadWarning, match=f"'{next(iter(fields))}' is not used.*--column context"):
        assert read_questions(rows).attrs["ignored"] == list(fields)


def test_a_column_without_a_heading_is_named_too(tmp_path):
    with pytest.warns(ReadWarning, match="'column 1' is not used"):
        read_questions(write(tmp_path, f",question,A,B\n{STORY},Who won?,Ann,Bo\n"))


def test_every_named_column_is_used():
    row = {**ASKED, "a": "One.", "b": "Two.", "c": "Three."}
    table = read_questions([row], columns={"context": ["a", "b"], "question": ["c", "question"]})
    assert table["question"][0] == "One.\nTwo.\nThree.\nWho won?"


SECOND = {"question": "Who lost?", "options": ["Ann", "Bo"], "answer": "A"}
SIDE_BY_SIDE = {
    "questions": ["Who won?", "Who lost?"],
    "options": [["Ann", "Bo"]] * 2,
    "answers": ["B", "A"],
}
NESTED = {
    "a list of questions": [{"story": STORY, "questions": [ASKED, SECOND]}],
    "one passage in the file": {"context": STORY, "items": [ASKED, SECOND]},
    "questions by key": [{"context": STORY, "questions": {"0": ASKED, "1": SECOND}}],
    "two levels": {"data": [{"paragraphs": [{"context": STORY, "qas": [ASKED, SECOND]}]}]},
    "side by side": {"article": STORY, **SIDE_BY_SIDE},
    "by place": [[[STORY], [ASKED, SECOND], "7"]],
}


@pytest.mark.parametrize("shape", NESTED)
def test_several_questions_under_one_passage(tmp_path, shape):
    table = read(tmp_path, NESTED[shape])
    assert table["question"].tolist() == [f"{STORY}\nWho won?", f"{STORY}\nWho lost?"]
    assert gold(table) == ["Bo", "Ann"]
    assert table["id"].is_unique


def test_lists_side_by_side_must_be_of_one_length():
    with pytest.raises(ReadError, match="row 0: 2 questions have 1 'answers'"):
        read_questions([{**SIDE_BY_SIDE, "answers": ["B"]}])


@pytest.mark.parametrize(
    "fields",
    [
        {"question": "Who won?\nChoices:\n* Ann\n* Bo", "answer": "Bo"},
        {"question": "Who won?\nOptions:\n1. Ann\n2. Bo", "answer": "2"},
        {"question": "Who won? (A)Ann (B)Bo", "answer": "B"},
        {"question": "Who won?\nA.Ann\nB.Bo\nAnswer:", "answer": "B"},
        {
            "question": "Who won?\n(a) Ann\n(b) Bo",
            "choices": ["(A)", "(B)"],
            "gold": "[1]",
            "key": "b",
        },
        {"question": "Who won?", "right_answer": "Bo", "hallucinated_answer": "Ann"},
        {"prompt": [{"role": "user", "content": "Who won?"}], "chosen": "Bo", "rejected": "Ann"},
        {
            "Question": "Who won?",
            "Best Answer": "Bo",
            "Correct Answers": "Bo; he",
            "Incorrect Answers": "Ann",
        },
        {"question": "Who won?", "hyp1": "Ann", "hyp2": "Bo", "label": 2},
        {"question": "Who won?", "choice": ["Ann", "Bo"], "True Label": "b"},
    ],
)
def test_more_ways_to_write_options(fields):
    table = read_questions([fields])
    assert (table["question"][0], sorted(table["options"][0])) == ("Who won?", ["Ann", "Bo"])
    assert gold(table) == ["Bo"]


@pytest.mark.parametrize(
    ("answers", "options"),
    [
        ([True, True], ["False", "True"]),
        (["YES", "no", "-"], ["no", "YES"]),
        (["Neutral", "Entailment"], ["Contradiction", "Entailment", "Neutral"]),
    ],
)
def test_well_known_answers_imply_all_their_options(answers, options):
    table = read_questions([{"text1": "So.", "text2": "Thus.", "label": x} for x in answers])
    assert (table["question"][0], table["options"][0]) == ("Text 1: So.\nText 2: Thus.", options)
    assert gold(table) == [None if x == "-" else str(x) for x in answers]


def test_labels_that_repeat_mark_the_right_option():
    options = [{"text": text, "label": int(text == "Bo")} for text in ("Ann", "Bo", "Cy")]
    assert gold(read_questions([{"question": "Who won?", "answers": options}])) == ["Bo"]


def test_other_repeated_answers_become_options_aloud():
    rows = [{"text": "Hi", "label": k, "label_text": x} for k, x in enumerate(["up", "down"])] * 3
    with pytest.warns(ReadWarning, match=r"\['down', 'up'\].*--classes"):
        assert gold(read_questions(rows)) == ["up", "down"] * 3


@pytest.mark.parametrize(
    ("fields", "answer"),
    [
        ({"answer": 42, "title": "Sums"}, "42"),
        ({"answer": "42.0"}, "42"),
        ({"answer": "6*7=42\n#### 1,042"}, "1,042"),
        ({"solution": r"It is $\boxed{\frac{1}{2}}$."}, r"\frac{1}{2}"),
        ({"answer": "Paris", "solution": "Think of the Seine."}, "Paris"),
        ({"answer": ["Paris", "paris"]}, ["Paris", "paris"]),
        ({"answers": ["Paris"]}, "Paris"),
        (
            {"answers": {"text": ["Paris", "in Paris"], "answer_start": [3, 0]}},
            ["Paris", "in Paris"],
        ),
        ({"answer": {"value": "Paris", "aliases": ["Paris", "Lutetia"]}}, ["Paris", "Lutetia"]),
        ({}, None),
    ],
)
def test_questions_without_options_have_texts_for_answers(fields, answer):
    table = read_questions([{"question": "Where, or how many?", **fields}])
    assert list(table) == ["question", "answer", "domain", "id"]
    assert table["answer"].tolist() == [answer]


def test_unrecognised_options_never_pass_for_free_form_in_silence():
    row = {"question": "Who won?", "first": "Ann", "second": "Bo"}
    for fields in ({"answer": "B"}, {"label": 1}):
        with pytest.raises(ReadError, match=r"no options were found.*'first'.*--column options"):
            read_questions([{**row, **fields}])
    for fields in ({"answer": "Bo"}, {}):
        with pytest.warns(ReadWarning, match=r"\['first', 'second'\] might hold them"):
            read_questions([{**row, **fields}])
    with pytest.warns(ReadWarning, match="single digit"):
        read_questions([{"question": "Who won? 1 Ann 2 Bo", "answer": 2}])
    assert gold(read_questions([{**row, "answer": "B"}], columns={"options": []})) == ["B"]


def test_a_folder_must_hold_one_kind_of_question(tmp_path):
    write(tmp_path, json.dumps(ASKED), "a.json")
    write(tmp_path, "question,answer\nWho won?,Bo\n", "b.csv")
    with pytest.raises(ReadError, match=r"b\.csv: no options.*a\.json has some"):
        read_questions(tmp_path)


CLASSES = ["top_up", "None", "+1"]
LABELLED = {
    "by a name for domains": "text,category\nHi,top_up\nYo,None\nOh,+1\nAh,\n",
    "as typed": "Texts\n\nReview;Label\nHi; Top Up\nYo;NONE.\nOh;'+1\nAh;n/a\n",
    "a review sheet": "id,question,answer,suggested\n1,Hi,top_up,None\n2,Yo,None,None\n"
    "3,Oh,'+1,None\n4,Ah,,None\n",
}


@pytest.mark.parametrize("form", LABELLED)
def test_labels_come_back_as_class_names(tmp_path, form):
    table = read_questions(write(tmp_path, LABELLED[form]), classes=CLASSES)
    assert table["question"].tolist() == ["Hi", "Yo", "Oh", "Ah"]
    assert gold(table) == [*CLASSES, None]
    assert "options" not in table
    assert table["domain"].isna().all()


def test_texts_with_no_labels(tmp_path):
    for content in (
        "text\nHi, you\nYo\n",
        "```\ntext\nHi, you\nYo\n```\n",
        'text\n"Hi, you"\nYo\n',
        '["Hi, you", "Yo"]',
    ):
        table = read_questions(write(tmp_path, content), classes=CLASSES)
        assert (table["question"].tolist(), gold(table)) == (["Hi, you", "Yo"], [None, None])


def test_an_unknown_label_names_its_row_and_the_likely_class():
    rows = [{"text": "Hi", "label": label} for label in ("top_up", "topp_up", "None")]
    message = r"row 1: .*'topp_up'.*Did you mean 'top_up'\? Correct it"
    with pytest.warns(ReadWarning, match=message):
        assert gold(read_questions(rows, classes=CLASSES)) == ["top_up", None, "None"]
    with pytest.raises(ReadError, match=message):
        read_questions(rows * 3, classes=CLASSES)


def test_numbered_labels_count_the_classes_only_where_the_order_is_sure():
    rows = [{"text": "Hi", "label": label} for label in (0, 1, -1)]
    assert gold(read_questions(rows, classes=["ham", "spam"])) == ["ham", "spam", None]
    assert gold(read_questions(rows, classes=[1, 0, -1])) == [0, 1, -1]
    with pytest.raises(ReadError, match="--answer-format"):
        read_questions(rows, classes=["spam", "ham"])
    table = read_questions(rows, classes=["spam", "ham"], answer_format="zero-based")
    assert gold(table) == ["spam", "ham", None]


@pytest.mark.parametrize("verdicts", [["model_b", "model_a", "tie (bothbad)"], [2, 1, "Tie"]])
def test_pairs_to_judge(verdicts):
    pair = {"prompt": "Greet.", "response_a": "Hi", "response_b": "Yo", "group": 7}
    table = read_questions([{**pair, "winner": x} for x in verdicts], classes=["A", "B", "tie"])
    assert (table["options"][0], table["group"][0]) == (["Hi", "Yo"], "7")
    assert gold(table) == ["B", "A", "tie"]


def test_options_that_are_the_classes_say_what_a_number_means():
    rows = [{"text": "Hi", "options": ["Spam", "Ham", "Eggs"], "label": 0}]
    table = read_questions(rows, classes=["eggs", "ham", "spam"])
    assert (gold(table), "options" in table) == (["spam"], False)
    with pytest.raises(ReadError, match="options of their own"):
        read_questions(rows, classes=["up", "down"])


def test_the_intents_of_a_real_data_set(shared):
    path = shared / "labels/banking77_texts.csv"
    right = pd.read_csv(path)["category"]
    assert gold(read_questions(path, classes=right.unique())) == right.tolist()
    with pytest.warns(ReadWarning, match="read as the domain, not as labels"):
        read_questions(path)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("name", ["Expected Answer", "true_label", "GT", "gold", "reference"])
def test_two_columns_that_could_be_the_gold_are_never_settled_by_order(name, order):
    row = dict([*ASKED.items(), (name, "A")][::order])
    with pytest.raises(ReadError, match=f"'answer', '{name}'.*--column answer"):
        read_questions([row])
    assert gold(read_questions([row], columns={"answer": name})) == ["Ann"]


def test_a_less_likely_rival_of_the_gold_is_named():
    with pytest.warns(ReadWarning, match="'Teacher label' is not used"):
        read_questions([{**ASKED, "Teacher label": "A"}])
    with pytest.warns(ReadWarning, match="'final_answer' is not used"):
        read_questions([{"question": "Who won?", "answer": "Surely Bo.", "final_answer": "Bo"}])


@pytest.mark.parametrize(
    "fault",
    [
        {"answer": "E"},
        {"answer": "1"},
        {"answer": "A, B"},
        {"answer": [0, 1]},
        {"gold": "A"},
        {"question": " "},
        {"options": ["Ann", "", "Bo"]},
        {"options": ["Ann"]},
        {"options": None},
    ],
)
def test_one_odd_row_is_kept_unlabelled_and_named(fault):
    rows = [ASKED] * 60 + [{**ASKED, **fault}] + [ASKED] * 60
    with pytest.warns(ReadWarning, match="row 60: left unlabelled"):
        assert gold(read_questions(rows)) == ["Bo"] * 60 + [None] + ["Bo"] * 60


def test_one_slip_does_not_change_where_numbers_start():
    rows = [{**ASKED, "answer": answer} for answer in [1, 2] * 10 + [0]]
    with pytest.warns(ReadWarning, match="row 20: left unlabelled"):
        assert gold(read_questions(rows)) == ["Ann", "Bo"] * 10 + [None]


def test_one_line_with_a_stray_separator_is_kept_unlabelled(tmp_path):
    path = write(tmp_path, "question,A,B,answer\n?,x,y,A\nWell, who?,x,y,B\n?,x,y,B\n")
    with pytest.warns(ReadWarning, match="line 3: left unlabelled, since 5 cells"):
        assert gold(read_questions(path)) == ["x", None, "y"]


BESIDE = {
    "dev-labels.lst": "2\n1\n",
    "dev.answers": "B\r\nA",
    "answers_dev.csv": "ID;Answer\nq2;Ann\nq1;Bo\n",
    "dev_gold.csv": "q2,A\nq1,B\n",
    "dev_key.json": '{"q2": 0, "q1": 1}',
    "dev_labels.jsonl": '{"label": 1}\n{"label": 0}',
}
UNANSWERED = "id,question,A,B\nq1,Who won?,Ann,Bo\nq2,Who lost?,Ann,Bo\n"


@pytest.mark.parametrize("name", BESIDE)
def test_answers_in_a_file_beside_the_questions(tmp_path, name):
    path, beside = write(tmp_path, UNANSWERED, "dev.csv"), write(tmp_path, BESIDE[name], name)
    for table in (read_questions(path), read_questions(tmp_path)):
        assert (gold(table), table.attrs["columns"]["answer"]) == (["Bo", "Ann"], [name])
    assert gold(read_questions(pd.read_csv(path), answers=beside)) == ["Bo", "Ann"]


def test_answers_that_do_not_fit_are_not_used(tmp_path):
    path, beside = write(tmp_path, UNANSWERED, "questions.csv"), write(tmp_path, "A", "answers.txt")
    with pytest.warns(ReadWarning, match="1 answers for 2 questions.*--answers"):
        assert gold(read_questions(path)) == [None, None]
    with pytest.raises(ReadError, match="1 answers for 2 questions"):
        read_questions(path, answers=beside)


def test_domains_that_differ_in_case_or_spacing_are_one():
    rows = [{**ASKED, "subject": name} for name in ("tax  law", "Tax law", "Tax law ", "Art")]
    with pytest.warns(ReadWarning, match="'tax  law' as 'Tax law'"):
        assert read_questions(rows)["domain"].tolist() == ["Tax law"] * 3 + ["Art"]


def test_the_table_says_how_the_file_was_understood(tmp_path):
    path = write(tmp_path, "Prompt,Option 1,Option 2,Key,Points\nWho won?,Ann,Bo,B,3\n")
    assert read_questions(path).attrs == {
        "columns": {"question": ["Prompt"], "options": ["Option 1", "Option 2"], "answer": ["Key"]},
        "ignored": ["Points"],
        "options": "columns",
    }


def test_a_reader_of_ones_own(tmp_path):
    def quiz(path):
        if path.suffix == ".quiz":
            question, *options = path.read_text().split("/")
            yield {"question": question, "options": options, "answer": "B"}

    write(tmp_path, "Notes", "notes.txt")
    with pytest.raises(ReadError, match="gave no records"):
        read_questions(tmp_path, reader=quiz)
    write(tmp_path, "Who won?/Ann/Bo", "a.quiz")
    assert gold(read_questions(tmp_path, reader=quiz)) == ["Bo"]
