"""The question table."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Ints


def as_questions(X: Any) -> pd.DataFrame:
    """Return a validated copy of a question table, indexed from 0.

    ``X`` is a DataFrame, a list of mappings, a Hugging Face dataset or a sequence of plain texts.
    In the result ``question`` is text, taken from ``text`` if need be. ``options`` is a list of
    texts, and is no column where the questions have none. Other columns are as given.
    """
    table = as_frame(X)
    if len(table) == 0:
        return table.assign(question=[], options=[])
    if "question" not in table and "text" in table:
        table = table.rename(columns={"text": "question"})
    if "question" not in table:
        raise ValueError(
            f"The questions have no 'question' column, only {list(table.columns)}. "
            "Rename one, or let read_questions recognise the layout."
        )
    for row, question in enumerate(table["question"]):
        if not isinstance(question, str):
            raise ValueError(f"Row {row}: the question is {question!r}. Give it as text.")
    if "options" not in table:
        return table
    given = table["options"].to_numpy()
    if pd.isna(given).all():
        return table.drop(columns="options")
    checked = (_check_options(options, row) for row, options in enumerate(given))
    table["options"] = np.fromiter(checked, object, len(table))
    return table


def is_question_table(X: Any) -> bool:
    """Tell raw questions or texts from logits."""
    if isinstance(X, list | tuple | np.ndarray | pd.Series | pd.Index):
        return getattr(X, "ndim", 1) == 1 and isinstance(next(iter(X), None), Mapping | str)
    return isinstance(X, pd.DataFrame) or hasattr(X, "column_names")


def question_hashes(table: pd.DataFrame) -> Ints:
    """Return the :func:`text_hash` of every row of a validated table."""
    columns = [table[name] for name in ("question", "options") if name in table]
    return np.fromiter(map(text_hash, *columns), np.int64, len(table))


def plain_text(text: str) -> str:
    """Return a text without the differences of case and spacing that leave a question the same."""
    return " ".join(text.casefold().split())


def text_hash(question: str, options: Sequence[str] = ()) -> int:
    """Return a 63-bit hash of a question that ignores case, spacing and its options' order."""
    text = plain_text(question)
    if options:
        text = "\n".join([text, *sorted(map(plain_text, options))])
    digest = hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest) >> 1


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X.reset_index(drop=True)
    if isinstance(X, Iterable) and not isinstance(X, str | bytes | Mapping):
        records = list(X)
        if all(isinstance(record, Mapping) for record in records):
            return pd.DataFrame([dict(record) for record in records], dtype=object)
        if any(isinstance(record, str) for record in records):
            return pd.DataFrame({"question": pd.Series(records, dtype=object)})
    raise ValueError(
        "Questions must be a DataFrame, a list of mappings with 'question' or a list of texts, but "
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
