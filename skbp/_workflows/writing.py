"""Tables of predictions as CSV or JSON Lines."""

import codecs
import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import IO, Any

import pandas as pd

from .._data.text import printable
from .._readers.cells import each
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
    write_tables([table], path, format, encoding)


def write_tables(
    tables: Iterable[pd.DataFrame], path: FilePath | IO[bytes], format: str | None, encoding: str
) -> None:
    """Write the parts of one table as they come."""
    is_named = isinstance(path, str | os.PathLike)
    is_csv = table_format(path if is_named else None, format) == "csv"
    encoder, header = codecs.getincrementalencoder(encoding)("backslashreplace"), list[str]()
    with atomic_write(path) if isinstance(path, str | os.PathLike) else nullcontext(path) as file:
        for table in tables:
            if is_csv:
                text = _csv(table, header)
                header = header or list(table.columns)
            else:
                text = "".join(json.dumps(_nested(row)) + "\n" for row in _rows(table))
            if file.isatty():
                text = "".join(printable(line) + "\n" for line in text.splitlines())
            file.write(encoder.encode(text))
            file.flush()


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


def _csv(table: pd.DataFrame, header: list[str]) -> str:
    """Return the rows, after the header unless that has been written."""
    if header and not set(table.columns) <= set(header):
        raise ValueError(
            f"Later rows have the columns {[x for x in table.columns if x not in header]}, which "
            "the first lack. Write JSON Lines, or put a row with the most options first."
        )
    # Letters stand apart with a space; names and written answers may hold spaces themselves.
    separator = "; " if "probability" in table else " "
    table = table.reindex(columns=header) if header else table
    columns = [
        each(
            partial(_cell, separator),
            column.to_numpy(None if column.dtype == float else object),
        )
        for _, column in table.items()
    ]
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerows([] if header else [[_inert(str(name)) for name in table.columns]])
    writer.writerows(zip(*columns, strict=True))
    return buffer.getvalue()


def _cell(separator: str, value: Any) -> Any:
    if type(value) is str:
        return value if value[:1].isalnum() else _inert(value)
    if isinstance(value, float):
        return None if value != value else repr(float(value))
    return None if value is pd.NA else _inert(_flat(value, separator))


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
