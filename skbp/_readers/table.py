"""A table of cells that remembers where each row came from, and what to do about odd rows."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray
from .._data.fields import object_column, spelling_key
from .._storage.errors import ReadError, brief
from .._warnings import ReadWarning
from .cells import Columns, OddRows, as_name, each, stacked

Place = Callable[[int], str]

_MOST_NAMED = 10


class OtherContent(ReadError):
    """A table is whole, but none of its columns holds what is looked for."""


@dataclass(frozen=True, eq=False)
class Table:
    """Columns of Python values, in which a null is None."""

    name: str
    unit: str
    numbers: AnyArray  # Of each row's line, row or record
    columns: Columns
    path: Path | None = None
    ragged: OddRows = field(default_factory=dict)
    label_names: Mapping[str, list[str]] = field(default_factory=dict)  # Of numbered labels
    listed_fields: frozenset[str] = frozenset()  # Columns that come from lists of records
    is_log: bool = False  # A tool's reader made it, and named each column after its meaning.
    offset: int = 0  # The rows of its file that came before it

    @classmethod
    def of(cls, name: str, unit: str, numbers: Any, records: Sequence[Any], **rest: Any) -> "Table":
        names = dict.fromkeys(key for keys in dict.fromkeys(map(tuple, records)) for key in keys)
        columns = {str(key): nulled([record.get(key) for record in records]) for key in names}
        return cls(name, unit, np.asarray(numbers), columns, **rest)

    @classmethod
    def grouped(cls, chunks: Iterable["Table"]) -> list["Table"]:
        """Put the pieces of each table together again."""
        tables = []
        for _, group in groupby(chunks, lambda table: table.name):
            pieces = list(group)
            numbers = np.concatenate([piece.numbers for piece in pieces])
            columns = stacked([piece.columns or {"": piece.numbers} for piece in pieces])
            ragged = {x.offset + row: fault for x in pieces for row, fault in x.ragged.items()}
            tables.append(replace(pieces[0], numbers=numbers, columns=columns, ragged=ragged))
        return tables

    def __len__(self) -> int:
        return len(self.numbers)

    def cells(self, names: Iterable[str]) -> list[AnyArray]:
        return [self.columns[name] for name in names]

    def names(self, name: str, what: str, parse: Callable[[Any], Any] = as_name) -> AnyArray:
        """Return a column of models or options, none of which may be empty."""
        names = self.parsed(parse, [name])
        if not self.is_log and (empty := pd.isna(names)).any():
            raise self.error(empty.argmax(), f"the {what} is empty. Fill it in.")
        return names

    def rows(self, kept: Any) -> "Table":
        columns = {name: column[kept] for name, column in self.columns.items()}
        return replace(self, numbers=self.numbers[kept], columns=columns, ragged={})

    def place(self, row: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[row]}"

    def error(self, row: Any, problem: object) -> ReadError:
        return ReadError(f"{self.place(row)}: {problem}")

    def parsed(self, parse: Callable[..., Any], names: Iterable[str]) -> AnyArray:
        """Parse some columns together. A row that cannot be parsed refuses the table."""
        odd = OddRows()
        column = each(parse, *self.cells(names), odd=odd)
        if odd:
            raise self.error(min(odd), odd[min(odd)])
        return column


def nulled(cells: Any) -> AnyArray:
    column = object_column(cells)
    column[pd.isna(column)] = None
    return column


def warn(message: str) -> None:
    warnings.warn(message, ReadWarning, stacklevel=3)


def are_few(n_odd: int, n_rows: int) -> bool:
    """A few odd rows cost their labels. Many mean that the file was not understood."""
    return n_odd == 0 or (n_odd <= max(2, n_rows / 10) and 2 * n_odd < n_rows)


def refuse_many(odd: OddRows, n_rows: int, place: Place) -> None:
    if not are_few(len(odd), n_rows):
        others = f" {len(odd):,} of {n_rows:,} rows have such a fault." * (len(odd) > 1)
        raise ReadError(f"{place(min(odd))}: {odd[min(odd)]}{others}")


def warn_of_odd_rows(odd: OddRows, place: Place, fate: str = "left unlabelled") -> None:
    rows = sorted(odd)
    for row in rows[:_MOST_NAMED]:
        warn(f"{place(row)}: {fate}, since {odd[row]}")
    if rest := rows[_MOST_NAMED:]:
        warn(f"{place(rest[0])}: {fate} too, as are {len(rest) - 1:,} more.")


def one_spelling(names: AnyArray, what: str, source: object) -> AnyArray:
    """Return the names, each in its commonest spelling, and warn if that changed any."""
    usual: dict[str, str] = {}
    changes = {}
    for name, _ in Counter(filter(None, names.tolist())).most_common():
        if (spelling := usual.setdefault(spelling_key(str(name)).rstrip("."), name)) != name:
            changes[name] = spelling
    if not changes:
        return names
    listed = ", ".join(f"{brief(old)} as {brief(new)}" for old, new in list(changes.items())[:3])
    warn(
        f"{source}: {what} that differ only in case or spacing are read as one: {listed}"
        f"{' and more' * (len(changes) > 3)}. If they are not the same, rename one."
    )
    return each(lambda name: changes.get(name, name), names)
