"""The question table."""

import hashlib
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd


def as_questions(X: Any) -> pd.DataFrame:
    """Return a validated copy of a question table, indexed from 0.

    ``X`` is a DataFrame, a list of mappings or a Hugging Face dataset. In the result ``question``
    is text and ``options`` a list of texts; other columns are as given.
    """
    table = _as_frame(X)
    if len(table) == 0:
        return table.assign(question=[], options=[])
    for column in ("question", "options"):
        if column not in table:
            raise ValueError(
                f"The questions have no {column!r} column, only {list(table.columns)}. "
                "Rename one, or let read_questions recognise the layout."
            )
    for row, question in enumerate(table["question"]):
        if not isinstance(question, str):
            raise ValueError(f"Row {row}: the question is {question!r}. Give it as text.")
    options = [_check_options(given, row) for row, given in enumerate(table["options"])]
    return table.assign(options=pd.Series(options, dtype=object))


def is_question_table(X: Any) -> bool:
    """Tell raw questions from logits."""
    if isinstance(X, list | tuple):
        return len(X) > 0 and isinstance(X[0], Mapping)
    return isinstance(X, pd.DataFrame) or hasattr(X, "column_names")


def text_hash(question: str, options: Iterable[str] = ()) -> int:
    """Return a 63-bit hash of a question that ignores case, spacing and its options' order."""
    stem, *rest = (" ".join(text.casefold().split()) for text in (question, *options))
    text = "\n".join([stem, *sorted(rest)]).encode(errors="surrogatepass")
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest()) >> 1


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X.reset_index(drop=True)
    if isinstance(X, Iterable) and not isinstance(X, str | bytes | Mapping):
        records = list(X)
        if all(isinstance(record, Mapping) for record in records):
            return pd.DataFrame([dict(record) for record in records], dtype=object)
    raise ValueError(
        f"Questions must be a DataFrame or a list of mappings with 'question' and 'options', but "
        f"got {type(X).__name__}. Read a file with read_questions; put a single question in a list."
    )


def _check_options(given: Any, row: int) -> list[str]:
    if not isinstance(given, list | tuple | np.ndarray) or len(given) == 0:
        raise ValueError(f"Row {row}: the options are {given!r}. Give a list of at least one text.")
    for option in given:
        if not isinstance(option, str) and (not isinstance(option, Real) or option != option):
            raise ValueError(
                f"Row {row}: an option is {option!r}. Give it as text, or leave it out of the list."
            )
    return [str(option) for option in given]
