"""Any tabular file as records that remember where they came from."""

import io
import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..._storage import limits
from ..._storage.contents import load_bytes, reading
from ..._storage.errors import ReadError
from .files import decode
from .grids import Grid, csv_grid, excel_grids, grid_records
from .json_records import json_table

# Given a grid, returns the index of its first data row and its header; None if it has neither.
HeaderFinder = Callable[[Grid], tuple[int, list[str]] | None]

# A comment or a Markdown fence before JSON gets JSON's error, not a puzzling one about CSV.
_JSON_START = re.compile(r'\s*+(?:(?:```|//|#).*\n\s*+)?(\{|\[\s*+([\[\]{"]|$))')

# Case counts, since Na is sodium.
_NULL = re.compile(
    r"(?i:#?n/a|<na>|\[invalid\])|NA|NaN|nan|null|NULL|#(?:DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)"
)


class Table(NamedTuple):
    """Records, and the line, row or record number of each."""

    name: str
    unit: str
    numbers: Sequence[int]
    records: list[dict[str, Any]]
    shared: Mapping[str, Any] = {}  # What a JSON document says of all its records
    label_names: Mapping[str, list[str]] = {}  # What the numbers in a column stand for

    def place(self, index: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[index]}"

    def error(self, index: int, problem: object) -> ReadError:
        return ReadError(f"{self.place(index)}: {problem}")

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(chain.from_iterable(self.records)))


@lru_cache(maxsize=4096)
def squeezed(name: str) -> str:
    """Return a column's name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return (
        value is None
        or value is pd.NA
        or value is pd.NaT
        or (isinstance(value, float) and value != value)
    )


def is_null(value: Any) -> bool:
    """Tell whether a cell is empty, or holds what tables and tools write for "no value"."""
    return is_blank(value) or (isinstance(value, str) and bool(_NULL.fullmatch(value.strip())))


def spread(rows: Sequence[Any], most: int = 200) -> Sequence[Any]:
    """Return a sample from all over a sequence."""
    return rows[:: len(rows) // most + 1]


def read_tables(
    path: Path, find_header: HeaderFinder, wanted: str, encoding: str | None, ragged: bool = False
) -> list[Table]:
    """Return a file's tables, one per sheet. The format is told from the content, not the name.

    ``wanted`` says what header a CSV file or a sheet should have had. With ``ragged``, a row with
    too many or too few cells is kept, and says so under the key ``RAGGED``.
    """
    data, name = load_bytes(path), str(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise ReadError(f"{path}: an old or encrypted Excel file. Save it as .xlsx or CSV.")
    if data.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        tables = [_arrow_table(name, data)]
    elif data.startswith(b"PK\x03\x04"):
        tables = [
            Table(*part)
            for part in grid_records(excel_grids(name, data), find_header, wanted, ragged)
        ]
    elif _JSON_START.match(text := decode(path, data, encoding)):
        tables = [Table(name, *json_table(name, text))]
    else:
        grid = csv_grid(name, text, find_header)
        tables = [Table(*part) for part in grid_records([grid], find_header, wanted, ragged)]
    if not any(table.records for table in tables):
        raise ReadError(f"{path}: the file has no rows. Check that it was saved in full.")
    return [table for table in tables if table.records]


def read_json(path: Path) -> Table:
    """Return the records of a file that a tool wrote as JSON or JSON Lines."""
    return Table(str(path), *json_table(str(path), decode(path, load_bytes(path), None)))


def label_names(features: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return the names of a Hugging Face data set's ``ClassLabel`` columns."""
    return {
        column: list(map(str, feature["names"]))
        for column, feature in features.items()
        if isinstance(feature, dict) and len(feature.get("names") or ()) > 1
    }


def _arrow_table(name: str, data: bytes) -> Table:
    import pyarrow
    import pyarrow.parquet

    with reading(name, "Parquet or Arrow"):
        if data.startswith(b"PAR1"):
            file = pyarrow.parquet.ParquetFile(io.BytesIO(data))
            about = file.metadata
            limits.check_shape(name, about.num_rows * about.num_columns, 1, 1)
            groups = map(about.row_group, range(about.num_row_groups))
            limits.check_size(name, sum(group.total_byte_size for group in groups))
            batches = file.iter_batches(batch_size=256)
        elif data.startswith(b"ARROW1"):
            reader = pyarrow.ipc.open_file(data)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            batches = pyarrow.ipc.open_stream(data)
        records, size, notes = [], 0, dict[bytes, bytes]()
        for batch in batches:  # Counted as they come, since an encoded column can swell.
            size += batch.nbytes
            limits.check_size(name, size)
            batch.validate(full=True)
            records += batch.to_pylist()
            notes = batch.schema.metadata or {}
        info = json.loads(notes.get(b"huggingface", "{}")).get("info", {})
        names = label_names(info.get("features", {}))
    return Table(name, "row", range(1, len(records) + 1), records, label_names=names)
