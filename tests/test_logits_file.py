"""Whatever write_logits writes, read_logits gives back."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from skbp import Logits, ReadError, load_ensemble, read_logits, write_logits
from skbp._data.labels import check_answers
from skbp._storage import limits

FROZEN = Path(__file__).parent / "frozen/format_2"
FIELDS = ("models", "sources", "domain", "ids", "groups", "text_hashes", "options", "classes")
TEXTS = st.text(max_size=5) | st.sampled_from(["", "a\0", "\ud83d", "=1+1", "None", "-1", " a "])


def listed(column):
    """Return values with their types, and with None for every kind of null."""
    if column is None:
        return None
    values = column.tolist() if hasattr(column, "tolist") else column
    return [repr(None if x is pd.NA or x != x else x) for x in values]


def assert_same(X, other):
    assert (X.dtype, X.match) == (other.dtype, other.match)
    for name in ("values", "ranks", "n_samples", "confidence"):
        assert_array_equal(getattr(X, name), getattr(other, name), name)
    for name in FIELDS:
        assert listed(getattr(X, name)) == listed(getattr(other, name)), name


@st.composite
def tasks(draw):
    """Logits of any kind, and gold answers in a form that is given back as it is."""
    n, m, k = draw(st.tuples(st.integers(1, 5), st.integers(1, 3), st.integers(2, 4)))
    rng = np.random.RandomState(draw(st.integers(0, 99)))

    def some(values, size=n, **rules):
        return draw(st.lists(values, min_size=size, max_size=size, **rules))

    fields = {
        "models": some(TEXTS, m, unique=True),
        "sources": some(TEXTS, m),
        "domain": some(st.none() | TEXTS | st.integers(-2, 2)),
        "ids": some(st.none() | TEXTS | st.integers()),
        "groups": some(TEXTS | st.just(0.5)),
        "text_hashes": some(st.none() | st.integers(-1, 2**63 - 1)),
        "n_samples": rng.randint(5, size=(n, m)),
        "confidence": np.where(rng.rand(n, m) < 0.3, np.nan, rng.rand(n, m)),
    }
    fields = {name: value for name, value in fields.items() if draw(st.booleans())}
    values = rng.randn(n, m, k).astype(draw(st.sampled_from([np.float32, np.float64])))
    values[:, 1:][rng.rand(n, m - 1) < 0.3] = np.nan
    kind = draw(st.sampled_from(["positions", "texts", "classes", "free-form"]))
    if kind == "classes":
        names = draw(st.sampled_from([TEXTS, st.integers(), st.floats(-9, 9)]))
        classes = some(names, k, unique=True)
        X = Logits(values, classes=classes, ordered=draw(st.booleans()), **fields)
        y = pd.Categorical.from_codes(some(st.integers(-1, k - 1)), pd.Index(classes, object))
        return X[:, :, rng.permutation(k)], y
    counts = rng.randint(1, k + 1, n)
    values[np.broadcast_to(np.arange(k) >= counts[:, None, None], values.shape)] = -np.inf
    options = [some(TEXTS.map("is {}".format), c, unique=True) for c in counts.tolist()]
    if kind == "free-form":
        y = some(st.none() | TEXTS | st.lists(TEXTS, max_size=2))
        return Logits(values, options=options, match="exact", **fields), np.fromiter(y, object)
    if kind == "texts":
        y = [draw(st.sampled_from([None, *texts])) for texts in options]
        return Logits(values, options=options, **fields), y
    return Logits(values, **fields), [draw(st.sampled_from([None, *range(c)])) for c in counts]


@pytest.mark.filterwarnings("ignore::skbp.SkbpWarning")
@pytest.mark.slow
@settings(max_examples=150)
@given(task=tasks())
def test_a_round_trip_loses_nothing(tmp_path_factory, task):
    (X, y), path = task, tmp_path_factory.getbasetemp() / "trip.npz"
    write_logits(path, X, y)
    again, gold = read_logits(path)
    assert_same(again, X)
    assert (listed(gold) or ["None"] * len(X)) == listed(y)
    if gold is not None:
        assert_array_equal(check_answers(again, gold)[0], check_answers(X, y)[0])


@pytest.mark.slow
def test_one_long_text_costs_only_its_own_length(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 4_000_000)
    ids = ["x" * 4_000, *map(str, range(79_999))]
    X = Logits(np.zeros((80_000, 1, 2), np.float32), ["y" * 4_000] * 80_000, ["m"], ids)
    write_logits(tmp_path / "x.npz", X)
    assert read_logits(tmp_path / "x.npz")[0].ids.tolist() == ids


def test_what_could_not_be_read_back_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10_000)
    with pytest.raises(ValueError, match="over the limit"):
        write_logits(tmp_path / "x.npz", np.zeros((1_000, 1, 2)))
    with pytest.raises(ValueError, match=r"X\.match is a function.*joblib"):
        write_logits(tmp_path / "x.npz", Logits([[[0.0]]], options=[["a"]], match=str.lower))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["about", "ids", "ranks", "y", "n_samples"])
@pytest.mark.parametrize("damage", [lambda a: a[:-1], lambda a: a.astype(np.int64) - 99])
def test_a_damaged_part_is_refused(tmp_path, name, damage):
    arrays = dict(np.load(FROZEN / "ratings.npz"))
    np.savez(tmp_path / "x.npz", **{**arrays, name: damage(arrays[name])})
    with pytest.raises(ReadError, match=r"x\.npz: cannot be read"):
        read_logits(tmp_path / "x.npz")


def test_files_join_with_all_that_they_hold(tmp_path):
    X, y = read_logits(FROZEN / "ratings.npz")
    write_logits(tmp_path / "a.npz", X[:, :1], y)
    write_logits(tmp_path / "b.npz", X[::-1, 1:, ::-1], y[::-1])
    joined, gold = read_logits(tmp_path)
    assert_same(joined, X)
    assert listed(gold) == listed(y)
    with pytest.raises(ReadError, match="another kind of task"):
        read_logits(tmp_path, FROZEN / "free_form.npz")


def test_the_stored_samples_of_format_2():
    X, y = read_logits(FROZEN / "ratings.npz")
    assert (X.classes, X.ranks.tolist(), listed(y)) == ([3, 1, 2], [2, 0, 1], ["3", "None", "1"])
    assert (X.models, X.sources) == (["judge:plain", "judge:strict"], ["judge", "judge"])
    assert (X.ids.tolist(), X.groups.tolist()) == (["a", "b", "c"], [7, 7, None])
    assert (X.domain.tolist(), X.text_hashes.tolist()) == (["né", None, "né"], [2**62 + 1, 5, None])
    assert X.n_samples.tolist() == [[0, 4]] * 3
    assert_array_equal(X.confidence, [[np.nan, 0.5]] * 3)
    assert_array_equal(X[0], np.float32([[-3, -1, -2], [-6, -4, -5]]), strict=True)
    X, y = read_logits(FROZEN / "free_form.npz")
    assert (X.match, X.answers.tolist()) == ("exact", [["12", "7"], ["Paris", None], ["x", "x"]])
    assert y.tolist() == ["7", ["Paris", "paris"], None]
    X, y = read_logits(FROZEN / "options.npz")
    assert (X.options.tolist(), y.tolist()) == ([["up", "down"], ["in", "up", "on"]], ["up", "on"])
    assert repr(load_ensemble(FROZEN / "splitter.skbp").cv).startswith("GroupKFold(n_splits=3")
