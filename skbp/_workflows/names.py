"""What rows and answers are called in the tables that we write."""

import hashlib
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import Ints
from .._data.fields import object_column
from .._data.logits import Logits

EITHER = " || "  # Between the accepted answers to one free-form question


def option_names(count: int) -> list[str]:
    """Return letters or, where those would run out, positions from 0."""
    return list(
        ascii_uppercase[:count] if count <= len(ascii_uppercase) else map(str, range(count))
    )


def outcome_names(X: Logits, width: int) -> list[list[Any]]:
    """Return each row's name for each column of probabilities; "none of them" is None."""
    if X.free_form and X.options is not None:
        return [[*texts, *[None] * (width - len(texts))] for texts in X.options]
    return [X.classes or option_names(width)] * len(X)


def named(names: Sequence[Sequence[Any]], columns: Ints) -> Any:
    return object_column([row[k] for row, k in zip(names, columns.tolist(), strict=True)])


def written_labels(X: Logits, y: Any, gold: Ints) -> Any:
    """Return the gold answers as a sheet shows them, and None where there is none."""
    if y is None:
        return np.full(len(X), None)
    given = np.asarray(y, object)
    if X.free_form:
        given = object_column([*map(_as_written, given)])
    elif X.classes is None:
        given = object_column(option_names(X.shape[2]))[gold]
    return np.where(gold >= 0, given, np.array(None))


def _as_written(gold: Any) -> Any:
    if isinstance(gold, Mapping):  # Of verdicts, a sheet shows the best answers.
        best = max(gold.values(), default=0)
        gold = [answer for answer, quality in gold.items() if quality == best]
        gold = gold if best or len(gold) == 1 else []
    return EITHER.join(gold) if isinstance(gold, list) else gold


def row_ids(X: Logits) -> Any:
    return object_column(list(range(len(X))) if X.ids is None else X.ids.tolist())


def blind_id(key: Any) -> str:
    """Return an id that finds its row again, but does not give away a system's name in it."""
    return "r" + hashlib.blake2b(str(key).encode(errors="replace"), digest_size=6).hexdigest()


def text_columns(X: Logits, texts: pd.DataFrame | None) -> dict[str, Any]:
    """Return the user's text under the names that fit the task: a text, or a question and pair."""
    if texts is None:
        return {}
    question = texts["question"].to_numpy(object)
    if X.classes is None:
        return {"question": question}
    if "options" not in texts:
        return {"text": question}
    first, second = zip(*texts["options"], strict=True)
    return {"question": question, "response_a": first, "response_b": second}
