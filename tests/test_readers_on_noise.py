"""Whatever a file holds, a reader returns a result or raises ReadError."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import skbp
from skbp import ReadError, load_ensemble, read_logits, read_questions

from .test_read_logits import ONE_MODEL, TABLES, sample
from .test_read_questions import LAYOUTS, SAVED, records

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::skbp.SkbpWarning")]
LOG = sample(0, ["x", "y"], [-1, -2], 0)
FILES = [
    content if isinstance(content, bytes) else content.encode()
    for content in [*SAVED.values(), *TABLES.values(), *ONE_MODEL.values(), json.dumps(LOG)]
] + [(Path(skbp.__file__).parent / "datasets/demo_logits.npz").read_bytes()]
FILES += [path.read_bytes() for path in sorted(Path(__file__).parent.glob("frozen/format_2/*.*"))]
RECORDS = [
    LOG,
    json.loads(TABLES["lists"].splitlines()[0]),
    {"id": 1, "model": "m", "option": "A", "score": -1},
    {"question": "?", "correct_answer": "x", "incorrect_answers": ["y", "z"], "id": 1},
    {"context": "c", "questions": [{"question": "?", "answer": "yes"}], "id": 1},
    {"article": "a", "questions": ["?"], "options": [["x", "y"]], "answers": ["A"]},
    {"text": "?", "label": "x", "hint": "h", "other": "o", "answers": ["x"]},
    {"question": "?", "context": "c", "choices": ["x", "y"], "logits": [-1, -2], "y": "x"},
    *(records(make)[0] for make in LAYOUTS.values()),
]
READERS = [read_questions, read_logits, load_ensemble]
READERS += [partial(read, classes=["x", "y"]) for read in READERS[:2]]
KEYS = st.sampled_from(
    [
        "text",
        "label",
        "question",
        "choices",
        "labels",
        "correct",
        "stem",
        "arg_0",
        "gen_args_0",
        "0",
        "",
    ]
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=4)
    | st.sampled_from(["A", "[", "['a' 'b']", "{1}", "\ud800"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@pytest.fixture(scope="module")
def read_all(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")

    def read(content):
        for name in ("x.jsonl", "x.npz"):
            (folder / name).write_bytes(content)
            for reader in READERS:
                with suppress(ReadError):
                    assert reader(folder / name) is not None

    return read


@settings(max_examples=300)
@given(
    st.sampled_from(FILES),
    st.floats(0, 1),
    st.integers(0, 30),
    st.binary(max_size=4) | st.sampled_from([b",", b'"', b"\n", b"{"]),
)
def test_damaged_bytes(read_all, content, where, removed, inserted):
    start = int(where * len(content))
    read_all(content[:start] + inserted + content[start + removed :])
    read_all(content[:start])


@settings(max_examples=500)
@given(st.sampled_from(RECORDS), st.integers(0, 9), VALUES, st.booleans())
def test_odd_values(read_all, record, field, value, alone):
    changed = {**record, list(record)[field % len(record)]: value}
    read_all(json.dumps([changed] if alone else [record, changed]).encode())
