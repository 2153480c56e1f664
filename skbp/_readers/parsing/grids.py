"""CSV files and Excel sheets: grids of text, whose header must be found."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from ..._storage import limits
from ..._storage.contents import check_archive, reading
from ..._storage.errors import ReadError, brief
from ..._warnings import ReadWarning
from .bystanders import OtherContent

HEADER_SEARCH_ROWS = 50
RAGGED = "(ragged)"
_SEPARATORS = ",;\t|"


class Grid(NamedTuple):
    """The rows that hold anything, with their numbers."""

    name: str
    unit: str
    numbers: list[int]
    rows: list[list[str]]


def csv_grid(name: str, text: str, find_header: Callable[[Grid], Any]) -> Grid:
    """Split by the separator under which a header appears, and best fits the rows."""
    separators = "".join(sorted(_SEPARATORS, key=text[:10_000].count, reverse=True))
    if text.startswith("```"):  # As copied from a chat; the opening fence passes for a title.
        text = text.rstrip().removesuffix("```")
    if declared := re.match(r'"?sep=([^\n"])"?\n', text):  # Excel's hint
        separators, text = declared[1], text[declared.end() - 1 :]
    previous_limit = csv.field_size_limit(limits.MAX_BYTES)
    try:
        fits = dict.fromkeys(separators, (False, False, 0))
        for separator in separators:
            with suppress(ReadError):
                rows = _csv_rows(name, text[:1_000_000], separator, False)
                head = _grid(name, "line", islice(rows, HEADER_SEARCH_ROWS))
                if found := find_header(head):
                    start, header = found
                    even = all(len(row) == len(header) for row in head.rows[start:])
                    fits[separator] = (len(header) > 1, even, len(header))
            if all(fits[separator]):
                break
        separator = max(fits, key=fits.__getitem__)
        try:
            return _grid(name, "line", _csv_rows(name, text, separator, True))
        except ReadError:
            if separator != "\t" or not (grid := _unquoted(name, text)):
                raise
            return grid
    finally:
        csv.field_size_limit(previous_limit)


def _unquoted(name: str, text: str) -> Grid | None:
    """Read tab-separated text in which a quote is just a character, if each line is a whole row."""
    lines = ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())
    grid = _grid(name, "line", ((n, list(map(str.strip, x.split("\t")))) for n, x in lines))
    return grid if len(set(map(len, grid.rows))) == 1 else None


def _csv_rows(
    name: str, text: str, separator: str, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    # Spaces after a line's last quote are invisible to people, but an error to a strict parser.
    lines = (re.sub(r'" +$', '"', x) if x.endswith((" \n", " ")) else x for x in io.StringIO(text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            if any(row := list(map(str.strip, cells))):
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ReadError(
            f"{name}, line {line}: a quote is not closed properly ({error}). Double any quote "
            "inside a cell; if this is the last row, the file may be cut short."
        ) from None


def excel_grids(name: str, data: bytes) -> list[Grid]:
    """Return the sheets that are visible and not empty."""
    import openpyxl

    grids, n_cells = [], 0
    with reading(name, "an Excel workbook"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # About styles and extensions, which are not read.
        check_archive(name, zipfile.ZipFile(io.BytesIO(data)))
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some writers state the wrong size.
            rows = []
            for number, cells in enumerate(
                sheet.iter_rows() if sheet.sheet_state == "visible" else (), 1
            ):
                n_cells += len(cells) + 1
                limits.check_size(name, 32 * n_cells)
                if any(row := [_cell_text(cell) for cell in cells]):
                    rows.append((number, row))
            width = max((len(row) for _, row in rows), default=0)
            limits.check_size(name, 32 * width * len(rows))
            padded = ((number, row + [""] * (width - len(row))) for number, row in rows)
            grids.append(_grid(f"{name}, sheet {sheet.title!r}", "row", padded))
    return [grid for grid in grids if grid.rows] or [Grid(name, "row", [], [])]


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    elif type(value) in (int, float):
        is_percent = "%" in (cell.number_format or "")
        return f"{100 * value:.12g}%" if is_percent else f"{value:.15g}"
    return "" if value is None else str(value).replace("_x000D_", "").strip()


def _grid(name: str, unit: str, numbered: Iterator[tuple[int, list[str]]]) -> Grid:
    pairs = list(numbered)
    return Grid(name, unit, [number for number, _ in pairs], [row for _, row in pairs])


def grid_records(
    grids: list[Grid],
    find_header: Callable[[Grid], tuple[int, list[str]] | None],
    wanted: str,
    ragged: bool,
) -> Iterator[tuple[str, str, list[int], list[dict[str, Any]]]]:
    """Yield the name, unit, row numbers and records of each grid that has a header."""
    headers = [find_header(grid) for grid in grids]
    if not any(headers):
        begins = f"it starts with {brief(grids[0].rows[0])}" if grids[0].rows else "it is empty"
        raise OtherContent(f"{grids[0].name}: no header was recognised; {begins}. {wanted}")
    for grid, found in zip(grids, headers, strict=True):
        if found is None:
            warnings.warn(
                f"{grid.name}: skipped, since no header was recognised.", ReadWarning, stacklevel=2
            )
            continue
        start, header = found
        filled = sum(map(bool, header))
        for number, row in zip(grid.numbers, grid.rows[: max(start - 1, 0)], strict=False):
            if sum(map(bool, row)) > max(filled - 2, 2):  # Too full to be a title.
                warnings.warn(
                    f"{grid.name}, {grid.unit} {number}: skipped, as it is above the header.",
                    ReadWarning,
                    stacklevel=2,
                )
        numbers, records = grid.numbers[start:], []
        plain = len(set(header) - {""}) == len(header)
        for number, row in zip(numbers, grid.rows[start:], strict=True):
            if plain and len(row) == len(header):
                records.append(dict(zip(header, row, strict=True)))
            else:  # A last row that does not fit may have been cut short.
                records.append(_record(grid, number, header, row, ragged and number < numbers[-1]))
        yield grid.name, grid.unit, numbers, records


def _record(
    grid: Grid, number: int, header: list[str], row: list[str], ragged: bool
) -> dict[str, Any]:
    record: dict[str, Any] = {}
    if len(row) != len(header) and (any(row[len(header) :]) or any(header[len(row) :])):
        record[RAGGED] = (
            f"{len(row)} cells stand under {len(header)} columns. Quote cells that hold the "
            "separator, and keep empty ones."
        )
        if not ragged:
            raise ReadError(
                f"{grid.name}, {grid.unit} {number}: {record[RAGGED]} If this is the last row, the "
                "file may be cut short."
            )
    for name, cell in zip(header, row, strict=False):
        if name and record.setdefault(name, cell) != cell:
            raise ReadError(f"{grid.name}: two columns are headed {brief(name)}. Rename one.")
    return record
