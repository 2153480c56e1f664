import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from skbp import Logits
from skbp._data.folds import grouped_folds


@pytest.fixture
def X():
    return Logits(np.arange(24.0).reshape(4, 2, 3), ["a", None, "b", "a"], ["x", "y"], [5, 6, 7, 8])


@pytest.mark.parametrize(
    "rows", [slice(1, 3), [2, 0], np.array([True, False, True, False]), [], pd.Series([3, 1])]
)
def test_selecting_rows_keeps_the_names(X, rows):
    for part in (X[rows], X[rows, ...], X[rows, :, :]):
        assert_array_equal(part, X.values[rows])
        assert_array_equal(part.domain, X.domain[rows])
        assert_array_equal(part.ids, X.ids[rows])
        assert part.models == ["x", "y"]


def test_acts_as_its_array(X):
    assert X[:, ["y"]].models == X[:, [False, True]].models == ["y"]
    for key in (0, (slice(None), 1), (..., 0), ([0, 1], [1, 0]), None, (1, 1, 1)):
        assert_array_equal(X[key], X.values[key])
    assert_array_equal(np.exp(X / 2), np.exp(X.values / 2))
    assert_array_equal(np.argmax(X, axis=2), np.full((4, 2), 2))


def test_concatenate_keeps_the_names_and_pads(X):
    joined = np.concatenate([X, Logits(np.zeros((1, 2, 2)))])
    assert joined.domain.tolist() == ["a", None, "b", "a", None]
    assert joined.has_option[-1].tolist() == [True, True, False]
    assert np.concatenate([X[:, ["y"]], X[:, ["x"]]], axis=1).models == ["y", "x"]
    with pytest.raises(ValueError, match="different models"):
        np.concatenate([X, X[:, ::-1]])
    with pytest.raises(ValueError, match="different questions"):
        np.concatenate([X[:, ["x"]], X[::-1][:, ["y"]]], axis=1)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        ((2, 1, 0), np.nan, "Row 2, model 1 holds NaN"),
        ((3, 0, 1), np.inf, r"Row 3, model 0 holds \+inf"),
        (1, -np.inf, "Row 1 is -inf throughout"),
    ],
)
def test_stray_values_are_named(X, place, value, message):
    X.values[place] = value
    with pytest.raises(ValueError, match=message):
        Logits(X.values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": np.zeros((4, 2))}, "questions, models, options"),
        ({"values": [[[1, 2], [1]]]}, "Pad missing options"),
        ({"values": pd.DataFrame({"question": ["?"]})}, "LogitExtractor"),
        ({"domain": ["a"]}, "domain has shape"),
        ({"models": ["x"]}, "models has 1 names"),
        ({"models": ["x", "x"]}, "'x' twice"),
    ],
)
def test_wrong_shapes_are_named(X, arguments, message):
    with pytest.raises(ValueError, match=message):
        Logits(**{"values": X.values, **arguments})


def test_rows_linked_by_id_or_text_share_a_fold():
    ids, texts = [0, 0, 1, 2, None, None, 3, 4], [10, 11, 11, 12, 13, 14, 12, 15]
    X = Logits(np.zeros((8, 1, 2)), ids=ids, text_hashes=texts)
    folds = sorted(rows.tolist() for _, rows in grouped_folds(X, 5, 0))
    assert folds == [[0, 1, 2], [3, 6], [4], [5], [7]]
