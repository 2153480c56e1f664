"""From the bytes of a file to tables. The format is told from the content, not the name."""

import csv
import datetime
import io
import json
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from .._storage import limits
from .._storage.contents import check_archive, open_bytes, reading
from .._storage.errors import ReadError, brief
from .documents import json_tables, nested_table
from .files import as_text_stream
from .grids import HEAD, Row, find_header, grid_tables
from .table import Table, nulled

ROWS_AT_ONCE = 20_000
# A comment or a Markdown fence before JSON gets JSON's error, not a puzzling one about CSV.
_JSON_START = re.compile(r'\s*+(?:(?:```|//|#).*\n\s*+)?(\{|\[\s*+([\[\]{"]|$))')


def read_tables(path: Path, encoding: str | None, named: Collection[str] = ()) -> list[Table]:
    """Return a file's table, or one for each sheet."""
    return Table.grouped(read_chunks(path, encoding, named))


def read_chunks(path: Path, encoding: str | None, named: Collection[str] = ()) -> Iterator[Table]:
    """Yield each of a file's tables in pieces. ``named`` are columns that the user has named."""
    offsets: dict[str, int] = {}
    for table in filter(len, _chunks(path, encoding, named)):
        yield replace(table, path=path, offset=offsets.setdefault(table.name, 0))
        offsets[table.name] += len(table)
    if not offsets:
        raise ReadError(f"{path}: the file has no rows. Check that it was saved in full.")


def _chunks(path: Path, encoding: str | None, named: Collection[str]) -> Iterator[Table]:
    with open_bytes(path) as stream:
        start = stream.read(8)
        stream.seek(0)
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            raise ReadError(f"{path}: an old or encrypted Excel file. Save it as .xlsx or CSV.")
        if start.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
            yield from _arrow_tables(str(path), stream, start)
        elif start.startswith(b"PK\x03\x04"):
            for name, rows in _sheets(str(path), stream):
                yield from grid_tables(name, "row", iter(rows), named, len(rows))
        else:
            with as_text_stream(path, stream, encoding) as text:
                head = list(islice(text, 20 * HEAD))
                if _JSON_START.match("".join(line[:1000] for line in head)):
                    yield from json_tables(str(path), chain(head, text), named, ROWS_AT_ONCE)
                else:
                    lines = _csv_rows(str(path), head, text, named)
                    yield from grid_tables(str(path), "line", lines, named, ROWS_AT_ONCE)


def memory_table(source: Any, name: str = "The questions", first: int = 0) -> Table:
    """Return a DataFrame, a Hugging Face dataset or any records as a table."""
    if isinstance(source, pd.DataFrame):
        named_index = source.index.name is not None and source.index.name not in source
        source = (source.reset_index() if named_index else source).to_dict("records")
    is_rows = isinstance(source, Iterable) and not isinstance(source, Mapping)
    records = list(source) if is_rows else []
    if not records or not all(isinstance(record, Mapping | str) for record in records):
        raise ReadError(
            f"{name}: {brief(records[:1] or source)} are no records. Give a path, a DataFrame, a "
            "list of mappings, or one split of a dataset, such as dataset['test']."
        )
    features = source.features.to_dict() if getattr(source, "features", None) else {}
    table = nested_table(name, "row", range(first, first + len(records)), records)
    return replace(table, label_names=_label_names(features))


def _label_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the names of a Hugging Face data set's ``ClassLabel`` columns."""
    return {
        column: list(map(str, feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and len(feature.get("names") or ()) > 1
    }


def _csv_rows(name: str, head: list[str], rest: IO[str], named: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(limits.MAX_BYTES)
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\n', head[0])):  # Excel's hint
        separator, head = declared[1], ["\n", *head[1:]]
    else:
        separator = max(",;\t|", key=lambda mark: _fit(head, mark, named))
    # In tab-separated text, a quote is often just a character.
    tabs = {line.count("\t") for line in head if line.strip()}
    plain = separator == "\t" and len(tabs) == 1 and not _quotes_pair_up(head)
    quoting: Any = csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL
    # Spaces after a line's last quote are invisible to people, but an error to a strict parser.
    lines = (
        re.sub(r'" +$', '"', line) if line.endswith((" \n", " ")) else line
        for line in chain(head, rest)
    )
    reader = csv.reader(
        lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            if any(cells) and cells != ["```"]:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ReadError(
            f"{name}, line {line}: a quote is not closed properly ({error}). Double any quote "
            "inside a cell; if this is the last row, the file may be cut short."
        ) from None


def _fit(head: list[str], separator: str, named: Collection[str]) -> tuple[int, ...]:
    """Rate a separator by the header that appears under it, and how well the rows fit that."""
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    rows = list(islice((row for row in reader if any(row) and row != ["```"]), HEAD))
    start, header, n_known = find_header(rows, named)
    fitting = sum(len(row) == len(header) for row in rows[start:])
    is_grid = len(header) > 1 and 2 * fitting >= len(rows) - start
    return n_known, is_grid, -start, len(header), fitting


def _quotes_pair_up(lines: list[str]) -> bool:
    with suppress(csv.Error):
        return bool(list(csv.reader(lines, delimiter="\t", strict=True)))
    return False


def _sheets(name: str, stream: IO[bytes]) -> list[tuple[str, list[Row]]]:
    """Return the rows of the sheets that are visible."""
    import openpyxl

    sheets, n_cells, data = [], 0, io.BytesIO(stream.read())
    with reading(name, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
        check_archive(name, zipfile.ZipFile(data))
        for sheet in openpyxl.load_workbook(data, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some writers state the wrong size.
            rows = []
            for number, cells in enumerate(sheet.rows if sheet.sheet_state == "visible" else (), 1):
                n_cells += len(cells) + 1
                limits.check_size(name, 32 * n_cells)
                if any(row := [_cell_text(cell) for cell in cells]):
                    rows.append((number, row))
            width = max((len(row) for _, row in rows), default=0)
            limits.check_size(name, 32 * width * len(rows))
            padded = [(number, row + [""] * (width - len(row))) for number, row in rows]
            sheets.append((f"{name}, sheet {sheet.title!r}", padded))
    return sheets


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    elif type(value) in (int, float):
        is_percent = "%" in (cell.number_format or "")
        return f"{100 * value:.12g}%" if is_percent else f"{value:.15g}"
    return "" if value is None else str(value).replace("_x000D_", "").strip()


def _arrow_tables(name: str, stream: IO[bytes], start: bytes) -> Iterator[Table]:
    with reading(name, "Parquet or Arrow"):
        size, done, held = 0, 0, []
        for batch in _batches(name, stream, start):
            size += batch.nbytes  # Counted as they come, since an encoded column can swell.
            limits.check_size(name, size)
            batch.validate(full=True)
            held.append(batch)
            if (n := sum(map(len, held))) >= ROWS_AT_ONCE:
                yield _arrow_table(name, held, done)
                done, held = done + n, []
        if held:
            yield _arrow_table(name, held, done)


def _batches(name: str, stream: IO[bytes], start: bytes) -> Iterator[Any]:
    import pyarrow.parquet

    if start.startswith(b"PAR1"):
        file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False, buffer_size=1 << 20)
        about = file.metadata
        limits.check_shape(name, about.num_rows * about.num_columns, 1, 1)
        groups = map(about.row_group, range(about.num_row_groups))
        limits.check_size(name, sum(group.total_byte_size for group in groups))
        yield from file.iter_batches(batch_size=ROWS_AT_ONCE // 20, use_threads=False)
    elif start.startswith(b"ARROW1"):
        reader = pyarrow.ipc.open_file(stream)
        yield from map(reader.get_batch, range(reader.num_record_batches))
    else:
        yield from pyarrow.ipc.open_stream(stream)


def _arrow_table(name: str, batches: list[Any], done: int) -> Table:
    import pyarrow

    rows = pyarrow.Table.from_batches(batches)
    numbers: Any = np.arange(len(rows)) + done + 1
    if any(field.type.num_fields for field in rows.schema):
        table = nested_table(name, "row", numbers, rows.to_pylist())
    else:
        frame = {key: rows[key].to_numpy().astype(object, copy=False) for key in rows.column_names}
        table = Table(name, "row", numbers, {key: nulled(cells) for key, cells in frame.items()})
    notes = json.loads((rows.schema.metadata or {}).get(b"huggingface", "{}"))
    return replace(table, label_names=_label_names(notes.get("info", {}).get("features", {})))
