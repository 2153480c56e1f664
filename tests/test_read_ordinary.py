"""Small inputs in the shapes of public data sets and tools."""

import json

import pandas as pd
import pytest

from skbp import ReadError, read_logits, read_questions


def check_questions(table, want, any_order):
    assert len(table) == want["n"]
    assert all(text in table["question"][0] for text in want.get("question_contains", ()))
    gold = [None if pd.isna(k) else k for k in table["answer"]]
    first = table["options"][0]
    if not any_order:
        assert (first, gold) == (want["options"], want["answer"])
        return
    assert sorted(first) == sorted(want["options"])
    for options, k, right in zip(table["options"], gold, want["answer"], strict=True):
        if options == first:
            assert (k, right) == (None, None) or options[k] == want["options"][right]


def check_logits(scores, want, _):
    X, y = scores
    assert (list(X.shape), X.models) == (want["shape"], want["models"])
    assert (None if y is None else y.tolist()) == want["y"]


@pytest.mark.filterwarnings("ignore::skbp.ReadWarning")
@pytest.mark.parametrize(
    ("read", "check", "n"), [(read_questions, check_questions, 18), (read_logits, check_logits, 7)]
)
def test_every_ordinary_sample(shared, read, check, n):
    folder = shared / "samples/ordinary"
    cases = json.loads((folder / "expected.json").read_text())
    cases = [case for case in cases if case["reader"] == read.__name__]
    assert len(cases) == n
    for case in cases:
        path = folder / case["path"]
        if len(names := case.get("refusal_ok", ())) == 2:  # Either column could be the gold.
            with pytest.raises(ReadError, match="{}.*{}.*--column answer".format(*names)):
                read(path)
            case["kwargs"] = {"columns": {"answer": names[1]}}
        check(read(path, **case["kwargs"]), case["want"], case.get("any_order"))
