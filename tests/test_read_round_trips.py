"""Any table, saved in any format by pandas, reads back as it was."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skbp import (
    LogitExtractor,
    load_ensemble,
    read_answers,
    read_logits,
    read_questions,
    save_ensemble,
)

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::skbp.ReadWarning")]
WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path),
    "t.csv.gz": lambda frame, path: frame.to_csv(path, sep=";", decimal=",", index=False),
    "t.tsv": lambda frame, path: frame.to_csv(path, sep="\t", encoding="utf-16", index=False),
    "t.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "t.json": lambda frame, path: frame.to_json(path, orient="records", force_ascii=False),
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "t.parquet": lambda frame, path: frame.to_parquet(path),
    "t.arrow": lambda frame, path: frame.to_feather(path),
}
WORDS = st.sampled_from(
    ["why", "None", "1.50", "café", "東京", "it's", '"so"', "a,b", "x;y", "p|q"]
)
TEXTS = st.builds(
    str.join, st.sampled_from([" ", "\n", "\t"]), st.lists(WORDS, min_size=1, max_size=3)
)


@pytest.fixture(scope="module", params=WRITERS)
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("trip") / request.param

    def save(records):
        WRITERS[request.param](pd.DataFrame(records), path)
        return path

    return save


@settings(max_examples=15)
@given(
    rows=st.lists(
        st.tuples(
            TEXTS, st.lists(TEXTS, min_size=2, max_size=4), st.sampled_from(["A", "B", None])
        ),
        min_size=1,
        max_size=5,
    ),
    listed=st.booleans(),
)
def test_questions(saved, rows, listed):
    records = [
        {"question": question, "answer": answer}
        | ({"options": options} if listed else dict(zip("ABCD", options, strict=False)))
        for question, options, answer in rows
    ]
    table = read_questions(saved(records))
    letters = [None if k is pd.NA else "AB"[k] for k in table["answer"]]
    assert list(zip(table["question"], table["options"], letters, strict=True)) == rows


@settings(max_examples=10)
@given(
    rows=st.lists(st.tuples(TEXTS, st.sampled_from(["None", "a,b", "7"])), min_size=1, max_size=5)
)
def test_texts_with_labels(saved, rows):
    path = saved([{"text": text, "label": label} for text, label in rows])
    table = read_questions(path, classes=["a,b", "None", "7"])
    assert list(zip(table["question"], table["answer"], strict=True)) == rows


@settings(max_examples=15)
@given(
    seed=st.integers(0, 999),
    models=st.lists(st.sampled_from(["qwen2.5", "org/a b", "é,1"]), min_size=1, unique=True),
    layout=st.sampled_from(["long", "by model", "wide"]),
)
def test_scores(saved, seed, models, layout):
    rng = np.random.RandomState(seed)
    values, gold = -rng.randint(1, 999, (3, len(models), 3)) / 8, rng.randint(3, size=3)
    values[0, :, 2], gold[0] = -np.inf, 1
    records = {}
    for (row, model, k), score in np.ndenumerate(values):
        name, letter = models[model], "ABC"[k]
        key, cells = {
            "long": ((row, model, k), {"model": name, "option": letter, "logit": score}),
            "by model": ((row, model), {"model": name, f"logit_{letter}": score}),
            "wide": (row, {f"{name}_{letter}": score}),
        }[layout]
        if np.isfinite(score):
            records.setdefault(key, {"id": f"q{row}", "answer": "ABC"[gold[row]]}).update(cells)
    X, y = read_logits(saved(list(records.values())))
    assert_array_equal(X, values)
    assert (X.models, X.ids.tolist(), y.tolist()) == (models, ["q0", "q1", "q2"], gold.tolist())


@settings(max_examples=10)
@given(
    rows=st.lists(st.tuples(TEXTS, TEXTS, TEXTS | st.none()), min_size=1, max_size=4),
    wide=st.booleans(),
)
def test_written_answers(saved, rows, wide):
    models, records = ["qwen2.5", "é,1"], []
    for row, (gold, *answers) in enumerate(rows):
        cells, about = dict(zip(models, answers, strict=True)), {"id": f"q{row}", "gold": gold}
        long = [{**about, "model": model, "answer": answer} for model, answer in cells.items()]
        records += [about | cells] if wide else long
    X, y = read_answers(saved(records), match="exact", columns={"models": models} if wide else {})
    assert X.models == models
    assert [(gold, *answers) for gold, answers in zip(y, X.answers, strict=True)] == rows


@settings(max_examples=60)
@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.tuples(inner, inner)
            | st.dictionaries(st.sampled_from(["dict", "class", "array", 1, (1, 2)]), inner)
            | st.just(np.array([[1, "a"], [None, 2.5]], object))
            | st.just(np.float32([[0.1, np.nan]]))
        ),
        max_leaves=6,
    )
)
def test_a_saved_estimators_state(tmp_path_factory, value):
    path, extractor = tmp_path_factory.getbasetemp() / "trip.skbp", LogitExtractor(["a"])
    extractor.state_ = value
    save_ensemble(path, extractor)
    assert repr(load_ensemble(path).state_) == repr(value)
