"""Users' own readers. A reader is one function from a file to its records."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ..._storage.contents import FilePath
from ..._storage.errors import ReadError, brief
from .files import visible_files
from .tables import Table

# It gives nothing, or None, for a file that is not of its kind.
Reader = Callable[[Path], Iterable[Mapping[str, Any]] | None]


def read_with(reader: Reader, paths: Iterable[FilePath]) -> dict[Path, Table]:
    """Offer every file under the paths to a reader, and return the tables of those it takes."""
    if not callable(reader):
        raise ReadError(f"reader is {brief(reader)}. Give a function from a path to its records.")
    paths, tables = list(paths), {}
    for file in dict.fromkeys(file for path in paths for file in visible_files(path)):
        if records := list(reader(file) or ()):
            tables[file] = as_table(str(file), "record", records, first=1)
    if not tables:
        raise ReadError(f"{paths[0]}: the reader gave no records. Check which files it accepts.")
    return tables


def as_table(name: str, unit: str, records: list[Any], first: int) -> Table:
    """Return records that are in memory as a table of its own, numbered from ``first``."""
    for number, record in enumerate(records, first):
        if not isinstance(record, Mapping):
            raise ReadError(
                f"{name}, {unit} {number}: {brief(record)} is not a record. Give a mapping from "
                "column names to values."
            )
    named = [{str(key): value for key, value in record.items()} for record in records]
    return Table(name, unit, range(first, first + len(named)), named)
