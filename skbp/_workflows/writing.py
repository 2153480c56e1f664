"""Tables of predictions as CSV or JSON Lines."""

import csv
import io
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pandas as pd

from .._data.text import printable
from .._storage.atomic import atomic_write
from .._storage.contents import FilePath

FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?")
_FORMATS = {"": "csv", ".csv": "csv", ".json": "jsonl", ".jsonl": "jsonl"}


def write_table(
    table: pd.DataFrame,
    path: FilePath | IO[bytes],
    *,
    format: str | None = None,
    encoding: str = "utf-8",
) -> None:
    """Write predictions or a review sheet, so that a spreadsheet shows all text as text.

    In CSV, a cell that would run as a formula gets a leading apostrophe. In JSON Lines, the
    ``p_`` columns become one ``probabilities`` object. A file is replaced only once it is whole.

    Parameters
    ----------
    table : DataFrame
        From :func:`predict_table` or :func:`review_sheet`.
    path : path or binary file
        Where to write.
    format : {"csv", "jsonl"}, optional
        By default it follows the path's ending, or is CSV.
    encoding : str, default="utf-8"
        With "utf-8-sig", Excel shows accents rightly when the file is opened by a double click.

    See Also
    --------
    predict_table, review_sheet : Make the tables.
    """
    named = isinstance(path, str | os.PathLike)
    if table_format(path if named else None, format) == "jsonl":
        text = "".join(json.dumps(_nested(row)) + "\n" for row in _rows(table))
    else:
        text = _csv(table)
    if isinstance(path, str | os.PathLike):
        with atomic_write(path) as file:
            file.write(text.encode(encoding, "backslashreplace"))
        return
    if path.isatty():
        text = "".join(printable(line) + "\n" for line in text.splitlines())
    path.write(text.encode(encoding, "backslashreplace"))
    path.flush()


def table_format(path: Any, given: str | None) -> str:
    """Return the format that was asked for, or else the one that the path's ending means."""
    found = given or _FORMATS.get(Path(path or "").suffix.lower())
    if found not in _FORMATS.values():
        raise ValueError(
            f"Cannot write {path or 'the table'} as {given or 'it is named'}; end it in .csv or "
            ".jsonl, or give format='csv' or 'jsonl' (--format)."
        )
    return str(found)


def _rows(table: pd.DataFrame) -> Iterator[dict[str, Any]]:
    cells = table.astype(object).where(table.notna(), None).to_numpy()
    return (dict(zip(map(str, table.columns), row, strict=True)) for row in cells)


def _nested(row: dict[str, Any]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for name, value in row.items():
        if name.startswith("p_"):
            record.setdefault("probabilities", {})[name.removeprefix("p_")] = value
        else:
            record[name] = value
    return record


def _csv(table: pd.DataFrame) -> str:
    # Letters stand apart with a space; names and written answers may hold spaces themselves.
    separator = "; " if "probability" in table else " "
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(_inert(str(name)) for name in table.columns)
    writer.writerows(
        [_inert(_flat(value, separator)) for value in row.values()] for row in _rows(table)
    )
    return buffer.getvalue()


def _flat(value: Any, separator: str) -> Any:
    match value:
        case [{"contribution": _}, *_]:
            return "; ".join("{model}: {vote} ({contribution:+.2f})".format(**x) for x in value)
        case list():
            return separator.join("(none of them)" if x is None else str(x) for x in value)
        case dict():
            return "; ".join(f"{text} ({probability:.2f})" for text, probability in value.items())
    return value


def _inert(value: Any) -> Any:
    """Make a spreadsheet show the text, where it would run a formula."""
    risky = isinstance(value, str) and FORMULA.match(value)
    return f"'{value}" if risky and not _NEGATIVE_NUMBER.fullmatch(value) else value
