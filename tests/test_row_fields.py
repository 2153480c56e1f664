"""A row's text, features and way of being picked follow it everywhere."""

from pathlib import Path

import numpy as np
import pytest

from skbp import Logits, read_logits, write_logits

TEXTS = ["first secret", None, "third secret"]


@pytest.fixture
def X():
    return Logits.from_answers(
        [["a", "b"], ["b", "b"], ["a", None]],
        classes=["a", "b"],
        models=["elm", "fir"],
        texts=TEXTS,
        features=np.arange(6).reshape(3, 2),
        picked=[None, "unsure", "random"],
    )


def test_they_follow_indexing_and_joining(X):
    rows = np.concatenate([X[[2]], X[:2]])
    assert rows.texts.tolist() == ["third secret", "first secret", None]
    assert rows.features[:, 0].tolist() == [4, 0, 2]
    assert rows.at_random.tolist() == [True, True, False]
    bare = Logits(np.zeros((3, 1, 2)), classes=["a", "b"], models=["oak"])
    models = np.concatenate([bare, X[:, ["fir"]]], axis=1)
    assert models.texts.tolist() == TEXTS
    assert models.features.shape == (3, 2)


def test_rows_without_features_join_as_unknown(X):
    bare = Logits(np.zeros((1, 2, 2)), classes=["a", "b"], models=["elm", "fir"])
    joined = np.concatenate([X, bare])
    assert np.isnan(joined.features).any(axis=1).tolist() == [False, False, False, True]
    assert joined.texts[3] is None


def test_a_file_holds_texts_only_when_asked(X, tmp_path):
    write_logits(tmp_path / "bare.npz", X)
    write_logits(tmp_path / "whole.npz", X, texts=True)
    assert b"secret" not in np.load(tmp_path / "bare.npz")["about"].tobytes()
    bare, whole = (read_logits(tmp_path / name)[0] for name in ("bare.npz", "whole.npz"))
    assert bare.texts is None
    assert whole.texts.tolist() == TEXTS
    assert bare.features.tolist() == X.features.tolist()
    assert bare.picked.tolist() == X.picked.tolist()


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"texts": ["one"]}, "each of 2 questions"),
        ({"texts": ["one", 2]}, "Row 1"),
        ({"features": [1, 2]}, "row of numbers"),
        ({"features": [["a"], ["b"]]}, "texts="),
        ({"features": [[0], [np.inf]]}, "Row 1"),
    ],
)
def test_bad_ones_are_named(fields, words):
    with pytest.raises(ValueError, match=words):
        Logits(np.zeros((2, 1, 2)), **fields)


def test_a_stored_file_of_format_3_opens_whole(X):
    stored, y = read_logits(Path(__file__).parent / "frozen/format_3/rows.npz")
    for name in ("values", "texts", "features", "picked", "n_samples"):
        np.testing.assert_array_equal(getattr(stored, name), getattr(X, name))
    assert y.codes.tolist() == [0, 1, -1]
