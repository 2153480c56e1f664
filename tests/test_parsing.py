"""Finding the answer in a reply."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skbp
from skbp._answers.parsing import find_choice, parse_answer

from .replies import CASES, METALS

KINDS = [{"options": METALS}, {"classes": [1, 2]}]
KINDS += [{"match": match} for match in ("text", "exact", "number", "math")]
# What the rules look for, from which the worst replies are made.
PIECES = [
    " ", "\n", "a", "1", "1,", "1 ", "$", "\\(", "\\[", "{", "}", "\\boxed{", "\\boxed", "*", "**a",
    "```", "<answer>", "</answer>", "Answer: ", "the answer is ", "(A) ", '"answer": ', '"', "[[",
    "]]", "not ", ". ", "#### ", "\\", "a=", "1/", "</think>", "\nQ:", "\\text{", "-", "'", "so ",
    "\\u12", "é", "iron", "e999", "wait, no", "The ", "a is ", "It was ", "Yes, ", "So ",
    '{"a": ', "{'a': ", "Score: ", "A is better", "[{", "]", "on reflection",
]  # fmt: skip


@pytest.mark.parametrize(("kind", "replies"), CASES, ids=lambda kind: str(kind)[:24])
def test_replies_give_the_answer_that_a_reader_would_take(kind, replies):
    wanted = {reply: answer for answer, texts in replies.items() for reply in texts}
    assert {reply: parse_answer(reply, **kind) for reply in wanted} == wanted


def test_the_patterns_that_broke_other_tools(shared):
    for line in (shared / "samples/replies.jsonl").read_text("utf-8").splitlines():
        row = json.loads(line)
        if names := row.get("options"):
            kind = {"options" if row["kind"] == "choice" else "classes": names}
            want = None if row["want"] is None else names[row["want"]]
        else:
            kind, want = {"match": row["kind"]}, row["want"]
        assert parse_answer(row["reply"], **kind) == want, row["what"]


def test_the_judges_replies_that_were_misread(shared):
    for case in json.loads((shared / "samples/panels/expected.json").read_text("utf-8")):
        if case["kind"] == "reply" and "parse_answer" in case["call"]:
            assert eval(case["call"], {"skbp": skbp}) == case["expect"], case["what"]


@pytest.mark.slow
@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_reply_gives_an_answer_or_none(reply):
    assert parse_answer(reply, options=METALS) in [*METALS, None]
    assert parse_answer(reply, classes=[1, 2]) in [1, 2, None]
    assert parse_answer(reply, classes=["A", "B"]) in ["A", "B", None]
    assert parse_answer(reply, classes=METALS) in [*METALS, None]
    for kind in KINDS[2:]:
        answer = parse_answer(reply, **kind)
        assert answer is None or answer.strip()


@pytest.mark.slow
def test_a_reply_of_ten_megabytes_is_read_at_both_ends():
    rambling = "And so on. " * 1_000_000
    assert parse_answer(f"{rambling}The answer is 7.", match="number") == "7"
    assert parse_answer("Score: 1. Wait, no. " * 50_000 + "Score: 2", classes=[1, 2]) == 2
    assert parse_answer(f"Answer: C\n{rambling}", options=METALS) == "silver"


def test_a_position_tells_repeated_options_apart():
    assert find_choice("Answer: C", ["same", "other", "same"]) == 2
    assert parse_answer("B", options=np.array(["x", "y"])) == "y"


def test_bad_arguments():
    assert parse_answer(None) is parse_answer(np.nan) is None
    with pytest.raises(TypeError, match="one text"):
        parse_answer(["A", "B"])
    with pytest.raises(ValueError, match="not both"):
        parse_answer("A", options=METALS, classes=METALS)
    with pytest.raises(ValueError, match="list of them"):
        parse_answer("A", options="ABCD")
    with pytest.raises(ValueError, match="match is 'numeric'"):
        parse_answer("1", match="numeric")


def test_a_letter_with_another_options_text_decides_nothing():
    assert parse_answer("Answer: B. iron", options=METALS) == "iron"
    assert parse_answer("Answer: B. tin", options=METALS) is None


@pytest.mark.parametrize("turn", [", but it is actually", ". Actually, no, it's", ". Wait, no,"])
def test_an_answer_that_is_taken_back_does_not_count(turn):
    assert parse_answer(f"I thought the answer is A{turn} C.", options=METALS) == "silver"


@pytest.mark.parametrize("amount", ["3 hours and 20 minutes", "5 feet 10 inches"])
def test_the_first_of_several_units_is_not_the_answer(amount):
    assert parse_answer(f"The answer is {amount}.", match="number") is None
