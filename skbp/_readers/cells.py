"""Columns of cells, of which each distinct one is parsed once."""

import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray, Bools, Ints
from .._data.fields import object_column
from .._storage.errors import brief

Columns = dict[str, AnyArray]
OddRows = dict[int, str]  # What is wrong with each row

LISTS = (list, tuple, np.ndarray)
# Case counts, since Na is sodium.
_NULL = re.compile(
    r"(?i:#?n/a|<na>|\[invalid\])|NA|NaN|nan|null|NULL|#(?:DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)"
)
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")


def distinct(*columns: AnyArray) -> tuple[Ints, Ints]:
    """Number the distinct rows of some columns as they appear, and return each one's first row."""
    codes = _codes(columns[0])
    for column in columns[1:]:
        own = _codes(column)
        codes = _codes(codes * (own.max(initial=0) + 1) + own)
    return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _codes(column: AnyArray) -> Ints:
    if column.dtype != object:
        return np.asarray(pd.factorize(column, use_na_sentinel=False)[0])
    try:  # Given only texts, some versions of pandas compare them up to the first NUL.
        codes = pd.factorize(np.append(column, np.array(None)))[0][:-1]
    except TypeError:  # Lists and mappings have no hash.
        codes = pd.factorize(object_column([*map(repr, column), None]))[0][:-1]
    return _codes(codes) if codes.min(initial=0) < 0 else np.asarray(codes)


def each(parse: Callable[..., Any], *columns: AnyArray, odd: OddRows | None = None) -> AnyArray:
    """Parse each distinct row once. Given ``odd``, a ValueError is noted there, and gives None."""
    codes, firsts = distinct(*columns)
    cells = [column[firsts].tolist() for column in columns]
    try:
        return np.asarray(np.fromiter(map(parse, *cells), object, len(firsts))[codes])
    except ValueError:
        if odd is None:
            raise
    parsed, faults = np.full(len(firsts), None), {}
    for code, row in enumerate(zip(*cells, strict=True)):
        try:
            parsed[code] = parse(*row)
        except ValueError as error:
            faults[code] = str(error)
    for at in np.flatnonzero(np.isin(codes, list(faults))).tolist():
        odd.setdefault(at, faults[codes[at]])
    return np.asarray(parsed[codes])


def where(test: Callable[..., Any], *columns: AnyArray) -> Bools:
    codes, firsts = distinct(*columns)
    passed = map(test, *(column[firsts] for column in columns))
    return np.fromiter(map(bool, passed), bool, len(firsts))[codes]


def n_distinct(*columns: AnyArray) -> int:
    return len(distinct(*columns)[1])


def or_else(column: AnyArray | None, fallback: Any) -> AnyArray:
    """Return a column with its nulls filled from another."""
    return np.asarray(fallback if column is None else np.where(pd.isna(column), fallback, column))


def only(kept: Bools | bool, column: AnyArray) -> AnyArray:
    """Return a column with None in the rows that are not kept."""
    return np.where(kept, column, np.array(None))


def constant(value: Any, n_rows: int) -> AnyArray:
    return object_column([value]).repeat(n_rows)


def stacked(parts: Sequence[Mapping[str, AnyArray]]) -> Columns:
    """Put tables below each other, with None where one lacks a column."""
    if len(parts) == 1:
        return dict(parts[0])
    sizes = [len(next(iter(part.values()))) for part in parts]
    return {
        name: np.concatenate(
            [x[name] if name in x else np.full(n, None) for x, n in zip(parts, sizes, strict=True)]
        )
        for name in dict.fromkeys(name for part in parts for name in part)
    }


def sample(column: AnyArray, most: int = 200) -> list[Any]:
    """Return filled cells from all over a column."""
    cells = column[:: len(column) // (10 * most) + 1]
    if pd.notna(cells).sum() < most:  # It is sparse, as labels often are.
        cells = column
    cells = cells[pd.notna(cells)]
    return [cell for cell in cells[:: len(cells) // most + 1] if not is_blank(cell)]


def is_blank(cell: Any) -> bool:
    if isinstance(cell, str):
        return not cell or cell.isspace()
    return cell is None or cell is pd.NA or (isinstance(cell, float) and cell != cell)


def is_null(cell: Any) -> bool:
    """Tell whether a cell is empty, or holds what tables and tools write for "no value"."""
    return is_blank(cell) or (isinstance(cell, str) and bool(_NULL.fullmatch(cell.strip())))


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """Return a column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


@lru_cache(maxsize=4096)
def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def as_text(cell: Any) -> str:
    if not isinstance(cell, str | Number | np.generic):
        raise ValueError(f"{brief(cell)} is not text. Name the right column (--column).")
    text = str(cell)
    if not text.isascii() and _HALF_CHARACTER.search(text):
        raise ValueError(f"{brief(text)} holds half of a character, as of a cut emoji. Remove it.")
    return text


def as_name(cell: Any) -> str | None:
    """Return an id, a domain or a model as text, in one form so that equal names match."""
    if type(cell) is not str or not cell.isascii():
        cell = "" if is_blank(cell) else unicodedata.normalize("NFC", as_text(cell))
    text: str = cell.strip()
    # pandas writes 1 as 1.0 once its column has held a null.
    return text[:-2] if text[-2:] == ".0" and text[:-2].isdecimal() else text or None


def as_number(cell: Any) -> float:
    """Read a number as people and spreadsheets write it; NaN if there is none."""
    text = "" if is_null(cell) else folded(str(cell)).replace("\u2212", "-").replace(",", ".")
    if text in ("", "-", "na", "none"):
        return math.nan
    with suppress(ValueError):
        if (number := float(text[:-1]) / 100 if text.endswith("%") else float(text)) != math.inf:
            return number
    raise ValueError(f"the score {brief(cell)} is not a number. Mend it, or leave it empty.")


def number_or_nan(cell: Any) -> float:
    try:
        return as_number(cell)
    except ValueError:
        return math.nan
