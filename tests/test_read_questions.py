import csv
import gzip
import io
import json
import zipfile
from collections import Counter

import numpy as np
import openpyxl
import pandas as pd
import pytest

from skbp import MMLU_DOMAINS, ReadError, read_questions
from skbp._storage import limits

QUESTIONS = ['Which café, or "bar"?', "Two\nlines; why?", "How many?"]
OPTIONS = [["None", "b, c", "it's"], ["x", "y", "NA"], ["1.50", "007", "12"]]
GOLD = [0, 2, 1]
ROWS = [[q, *o, "ABC"[g], "law"] for q, o, g in zip(QUESTIONS, OPTIONS, GOLD, strict=True)]
HEADER = ["question", "A", "B", "C", "answer", "domain"]


def as_csv(rows=ROWS, header=HEADER, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(
        [header, *rows] if header else rows
    )
    return text.getvalue()


def as_excel():
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in [["My quiz"], [], HEADER, *ROWS[:2], [], [*ROWS[2][:3], 12, *ROWS[2][4:]]]:
        book.active.append([None, *row])
    book.save(data)
    return data.getvalue()


def records(make):
    return [make(q, o, g) for q, o, g in zip(QUESTIONS, OPTIONS, GOLD, strict=True)]


PLAIN = records(lambda q, o, g: {"question": q, "options": o, "answer": g, "domain": "law"})
JSON_LINES = "\n".join(map(json.dumps, PLAIN))


def as_feather():
    pd.DataFrame(PLAIN).to_feather(data := io.BytesIO())
    return data.getvalue()


SAVED = {
    "csv": as_csv(),
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t"),
    "separator line": "sep=;\n" + as_csv(delimiter=";"),
    "bom": as_csv().encode("utf-8-sig"),
    "utf-16": as_csv(delimiter="\t").encode("utf-16"),
    "windows-1252": as_csv().encode("cp1252"),
    "crlf": as_csv().replace("\n", "\r\n"),
    "header spelling": as_csv(
        header=[" Question ", "Option A", "option_b", "OPTION C", "Correct Answer", "Subject"]
    ),
    "titles and blanks": "[Quiz] 2\nBy:,me\n\n"
    + as_csv([ROWS[0], [], [""] * 6, *ROWS[1:]])
    + "\n\n",
    "trailing separator": as_csv([[*row, ""] for row in ROWS], [*HEADER, ""]),
    "gzip": gzip.compress(as_csv().encode()),
    "excel": as_excel(),
    "json lines": JSON_LINES + "\n\n",
    "json array": json.dumps(PLAIN, indent=2),
    "json wrapper": json.dumps({"version": 1, "data": PLAIN}),
    "json from pandas": pd.DataFrame(PLAIN).to_json(),
    "json from pandas, by id": pd.DataFrame(PLAIN, index=list("xyz")).to_json(),
    "json with bom": JSON_LINES.encode("utf-8-sig"),
    "parquet": pd.DataFrame(PLAIN).to_parquet(),
    "feather": as_feather(),
    "lists in csv": pd.DataFrame(PLAIN).to_csv(),
    "arrays in csv": pd.DataFrame(PLAIN).assign(options=[np.array(o) for o in OPTIONS]).to_csv(),
}
LAYOUTS = {
    "letters as typed": lambda q, o, g: {
        "prompt": q,
        "choices": o,
        "label": ["a", " (C) ", "B."][GOLD.index(g)],
    },
    "answer text": lambda q, o, g: {"query": q, "candidates": o, "gold": o[g]},
    "mixed answers": lambda q, o, g: {
        "question": q,
        "options": o,
        "answer": ["a", "Option C", "B) 007"][GOLD.index(g)],
    },
    "lettered options": lambda q, o, g: {
        "question": q,
        "options": [f"{x}. {t}" for x, t in zip("ABC", o, strict=True)],
        "answer": g,
    },
    "mapping": lambda q, o, g: {
        "question": q,
        "options": dict(zip("CBA", o[::-1], strict=True)),
        "answer_idx": "ABC"[g],
    },
    "own labels": lambda q, o, g: {
        "question": q,
        "choices": {"text": o, "label": ["1", "2", "3"]},
        "answerKey": str(g + 1),
    },
    "nested": lambda q, o, g: {
        "question": {
            "stem": q,
            "choices": [{"text": t, "label": x} for x, t in zip("ABC", o, strict=True)],
        },
        "answerKey": "ABC"[g],
    },
    "one-based columns": lambda q, o, g: {
        "stem": q,
        "opa": o[0],
        "opb": o[1],
        "opc": o[2],
        "opd": None,
        "cop": g + 1,
    },
    "numbered columns": lambda q, o, g: {
        "ctx": q,
        "ending0": o[0],
        "ending1": o[1],
        "ending2": o[2],
        "label": f"{g}.0",
    },
    "qualified columns": lambda q, o, g: {
        "question": q,
        **{f"mc_answer{k}": text for k, text in enumerate(o, 1)},
        "correct_answer_num": str(g + 1),
    },
    "scores by text": lambda q, o, g: {
        "input": q,
        "target_scores": {text: float(text == o[g]) for text in o},
    },
    "choices with flags": lambda q, o, g: {
        "question": q,
        "mc1_targets": {"choices": o, "labels": [int(k == g) for k in range(3)]},
        "mc2_targets": {"choices": o, "labels": [1, 1, 0]},
    },
    "flagged options": lambda q, o, g: {
        "question": q,
        "answers": [{"text": text, "isCorrect": text == o[g]} for text in o],
    },
    "a column of flags": lambda q, o, g: {
        "inputs": q,
        "multiple_choice_targets": o,
        "multiple_choice_scores": [int(k == g) for k in range(3)],
    },
    "a list of one answer": lambda q, o, g: {"query": q, "choices": o, "gold": [g]},
    "one line of options": lambda q, o, g: {
        "Problem": q,
        "options": "a ) {} , b ) {} , c ) {}".format(*o),
        "correct": "abc"[g],
    },
    "inline under a heading": lambda q, o, g: {
        "input": "{}\nOptions:\n(A) {}\n(B) {}\n(C) {}".format(q, *o),
        "target": f"({'ABC'[g]})",
    },
    "inline": lambda q, o, g: {
        "question": "{} The options are: (A) {} (B) {} (C) {}".format(q, *o),
        "gold_answer": "ABC"[g],
    },
}


def write(folder, content, name="quiz.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_clean(table):
    assert table.columns.tolist() == ["question", "options", "answer", "domain", "id"]
    assert table["question"].tolist() == QUESTIONS
    assert table["options"].tolist() == OPTIONS
    assert table["answer"].tolist() == GOLD


def test_every_real_sample(shared):
    expected = json.loads((shared / "samples/expected.json").read_text())
    samples = {f: e for f, e in expected.items() if f.startswith("questions") and "records" in e}
    assert len(samples) == 16
    for name, right in samples.items():
        table = read_questions(shared / "samples" / name)
        gold = [None if pd.isna(answer) else answer for answer in table["answer"]]
        assert (
            Counter(str(len(options)) for options in table["options"])
            == right["options_per_record"]
        )
        assert Counter(map(str, gold)) == right["gold_counts"], name
        assert (gold[:3], table["options"][0]) == (right["first3_gold"], right["first_options"])
    subjects = json.loads((shared / "samples/questions/mmlu_subject_map.json").read_text())
    assert subjects.keys() == MMLU_DOMAINS.keys()
    assert all(
        subjects[s]["category"].lower().startswith(d.lower()) for s, d in MMLU_DOMAINS.items()
    )


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, form):
    table = read_questions(write(tmp_path, SAVED[form], "any name.dat"))
    assert_clean(table)
    assert set(table["domain"]) == {"law"}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_from_a_file_and_from_memory(tmp_path, layout):
    rows = records(LAYOUTS[layout])
    for source in (write(tmp_path, json.dumps(rows)), rows, pd.DataFrame(rows)):
        assert_clean(read_questions(source))


def test_a_folder_of_headerless_files_takes_subjects_from_their_names(tmp_path):
    write(tmp_path, as_csv([row[:5] for row in ROWS[:2]], None), "anatomy_test.csv")
    write(tmp_path, as_csv([ROWS[2][:5]], None), "virology_test.csv")
    write(tmp_path, b"\0", "._anatomy_test.csv")
    write(tmp_path, "About", "README.md")
    table = read_questions(tmp_path)
    assert_clean(table)
    assert table["domain"].tolist() == ["anatomy", "anatomy", "virology"]
    assert table["id"].is_unique
    assert read_questions(table[2:])["answer"].tolist() == [1]


@pytest.mark.parametrize(
    "names",
    [
        ["Correct Answer", "Incorrect Answer 1", "Incorrect Answer 2"],
        ["correct_answer", "distractor1", "distractor2"],
    ],
)
def test_a_right_answer_among_distractors_is_shuffled_by_the_question(names):
    rows = [
        {"Question": f"q{i}", **dict(zip(names, ["right", "x", "y"], strict=True))}
        for i in range(60)
    ]
    table = read_questions(rows)
    assert {options[k] for options, k in zip(table["options"], table["answer"], strict=True)} == {
        "right"
    }
    assert table["answer"].value_counts().min() > 10
    assert read_questions(rows[::-1])["options"].tolist() == table["options"].tolist()[::-1]


def test_a_named_index_is_a_column():
    frame = pd.DataFrame(PLAIN, index=pd.Index(list("xyz"), name="id"))
    assert read_questions(frame)["id"].tolist() == list("xyz")


@pytest.mark.parametrize("name", ["article", "narrative", "text"])
def test_a_passage_goes_before_its_question(name):
    row = {name: "Once upon a time.", "question": "When?", "options": ["once", "never"]}
    assert read_questions([row])["question"][0] == "Once upon a time.\nWhen?"


def test_a_passage_under_an_unknown_name_is_not_left_out_silently(recwarn):
    rows = [{"reading_passage": "Once.", "question": "When?", "options": ["once", "never"]}]
    with pytest.warns(UserWarning, match="'reading_passage' is not used.*--column context"):
        assert read_questions(rows)["question"][0] == "When?"
    assert read_questions(rows, columns={"context": "reading_passage"})["question"][0][:4] == "Once"
    read_questions(rows, columns={"context": []})
    assert not recwarn


def test_an_answer_under_an_unknown_name_is_not_left_out_silently():
    with pytest.warns(UserWarning, match=r"'Answer \(A-B\)' is not used.*--column answer"):
        read_questions([{"question": "?", "A": "x", "B": "y", "Answer (A-B)": "B"}])


def test_a_blank_column_gives_way_to_the_next_of_its_meaning():
    row = {"passage": None, "context": "Once.", "subject": "", "category": "law", **PLAIN[2]}
    table = read_questions([{**row, "domain": None, "answer": "B"}])
    assert table[["question", "domain"]].values.tolist() == [["Once.\nHow many?", "law"]]


def test_row_numbers_are_not_taken_for_questions_in_silence(tmp_path):
    numbered = [[number, *row] for number, row in enumerate(ROWS, 1)]
    for name in ("Question Text", "Prompt", "Text"):
        header = ["Question #", name, *HEADER[1:]]
        assert_clean(read_questions(write(tmp_path, as_csv(numbered, header))))
    with pytest.warns(UserWarning, match="just a number"):
        read_questions(write(tmp_path, as_csv([row[:6] for row in numbered], None)))


@pytest.mark.parametrize(
    "stem", ["Assertion (A) : so. Reason (R) : thus.", "If (A) holds and (B) fails, which?"]
)
@pytest.mark.parametrize("style", ["({})", "{}.", "{})"])
@pytest.mark.parametrize("cue", ["", "\nAnswer:"])
def test_options_on_their_own_lines_beat_letters_within_a_line(stem, style, cue):
    options = ["both (B) and (C) hold", "only A", "neither"]
    listed = [f"{style.format(x)} {text}" for x, text in zip("ABC", options, strict=True)]
    table = read_questions([{"question": "\n".join([stem, *listed]) + cue}])
    assert table[["question", "options"]].values.tolist() == [[stem, options]]


def test_a_stated_text_answer_may_be_minus_one():
    row = {"question": "?", "options": [1, -1, 3], "answer": -1}
    assert read_questions([row], answer_format="text")["answer"].tolist() == [1]


def test_a_name_is_one_name_in_either_unicode_form():
    rows = [{**PLAIN[0], "domain": name, "id": name} for name in ("caf\xe9", "cafe\u0301")]
    assert read_questions(rows)[["domain", "id"]].nunique().tolist() == [1, 1]


def test_columns_can_be_named(tmp_path):
    path = write(tmp_path, as_csv(header=["Frage", "x", "w", "z", "richtig", "Fach"]))
    with pytest.raises(ReadError, match=r"Frage.*--column"):
        read_questions(path)
    assert_clean(
        read_questions(
            path, columns={"question": "Frage", "options": list("xwz"), "answer": "richtig"}
        )
    )


@pytest.mark.parametrize(
    ("options", "answers", "readings"),
    [
        (["w", "x", "y", "z"], [1, 3], {"zero-based": [1, 3], "one-based": [0, 2]}),
        (["3", "0", "1"], [0, 1], {"zero-based": [0, 1], "text": [1, 2]}),
        (["B", "A", "O"], ["A", "B"], {"letter": [0, 1], "text": [1, 0]}),
    ],
)
def test_ambiguous_answers_are_never_guessed(options, answers, readings):
    rows = [{"question": "?", "options": options, "answer": answer} for answer in answers]
    with pytest.raises(ReadError, match=r"ambiguous.*--answer-format"):
        read_questions(rows)
    for reading, expected in readings.items():
        assert read_questions(rows, answer_format=reading)["answer"].tolist() == expected


def test_unlabelled_rows_are_kept():
    rows = [
        {"question": "?", "options": ["-1", "y"], "answer": a} for a in (0, -1, None, "", "N/A")
    ]
    assert read_questions(rows)["answer"].isna().tolist() == [False, True, True, True, True]


def zip_bomb():
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 200_000)
    return data.getvalue()


BAD = {
    "empty": (b"", "is empty"),
    "header only": (as_csv([]), "no rows"),
    "binary": (bytes(range(256)), "binary"),
    "cut in a quote": (as_csv()[:90], "line 3: a quote"),
    "cut in a row": (as_csv()[:-10], "line 5: 3 cells"),
    "unquoted comma": ("question,A,B,answer\nA, or B?,x,y,A", "line 2: 5 cells"),
    "cut json": (JSON_LINES[:-9], "line 3: not valid JSON"),
    "fenced json": (f"```json\n{JSON_LINES}\n```", "line 1: not valid JSON"),
    "cut gzip": (SAVED["gzip"][:-9], "cut short"),
    "cut excel": (SAVED["excel"][:-99], "cut short"),
    "cut parquet": (SAVED["parquet"][:-9], "cut short"),
    "no question": ("question,A,B\n,x,y", "line 2: the question is empty"),
    "gap": ("question,A,B,C\n?,x,,y", "line 2: option 2 is empty"),
    "skipped column": ('{"question": "?", "A": "x", "B": "y", "D": "z"}', "skip 'c'"),
    "twin columns": ("question,A,B,answer,Answer\n?,x,y,A,B", "two columns"),
    "no such option": ("question,A,B,answer\n?,x,y,A\n?,x,y,E", "line 3: the answer 'E'"),
    "two answers": (
        "question,A,B,answer,gold\n?,x,y,A,A\n?,x,y,A,B",
        "line 3: .*different answers",
    ),
    "two flags": (
        '{"input": "?", "target_scores": {"x": 1, "y": 1}}',
        "line 1: the right option is marked as",
    ),
    "two gold answers": (
        '{"question": "?", "options": ["x", "y", "z"], "answer": [0, 1]}',
        "line 1: the right option is marked as",
    ),
    "flag against answer": (
        '{"input": "?", "target_scores": {"x": 1, "y": 0}, "target": "y"}',
        "different answers",
    ),
    "stray option": ("question,A,B,Option C,answer\n?,x,y,z,A", "'c' is named unlike"),
    "half an emoji": (json.dumps({"question": "\ud83d", "A": 1, "B": 2}), "line 1: .*half of"),
    "both bases": ("question,A,B,answer\n?,x,y,0\n?,x,y,2", "line 3: the answer '2'"),
    "abridged array": ("question,options\n?,['a' 'b' ... 'z']", "not a whole list"),
    "many options": (
        json.dumps({"question": "?", "options": ["x"] * 257}),
        "over the limit of 256",
    ),
    "deep": ('{"a":' * 70 + "1" + "}" * 70, "nested deeper"),
    "very deep": ("[" * 50_000, "nested deeper"),
    "large": (b"a" * 200_000, "over the limit"),
    "gzip bomb": (gzip.compress(b"a" * 200_000), "over the limit"),
    "zip bomb": (zip_bomb(), "over the limit"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_by_name_and_place(tmp_path, case, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    content, message = BAD[case]
    with pytest.raises(ReadError, match=f"quiz.csv.*{message}"):
        read_questions(write(tmp_path, content))
