"""Reading a review sheet back as labels, after a spreadsheet has saved it."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.fields import object_column
from .._data.labels import as_y, check_answers
from .._data.logits import Logits
from .._data.named_labels import find_name
from .._readers.parsing.grids import HEADER_SEARCH_ROWS, Grid
from .._readers.parsing.tables import is_blank, read_tables, squeezed
from .._storage.contents import FilePath
from .._storage.errors import ReadError, brief
from .names import option_names
from .writing import FORMULA

DOUBTS = "doubts "  # In a sheet's reason, before the label that the row came with
EITHER = " || "  # Between the accepted answers to one free-form question
_ANSWER, _TEXT = ("answer", "label"), ("text", "question")
_WANTED = "A sheet of labels needs a column named answer, and one named id or text."


class Correction(NamedTuple):
    """One filled row of a sheet, and the rows of the task that it is about."""

    place: str
    rows: list[int]
    answer: str
    picked: bool  # For being doubtful, and so not at random


def corrected(
    y: Any,
    sheets: Sequence[FilePath],
    X: Logits | None,
    table: pd.DataFrame | None,
    classes: list[Any] | None,
) -> tuple[Any, int]:
    """Return the gold answers with the sheets' answers put in, and how many picked rows gained one.

    ``X`` is the stored scores, or None if the rows are the questions in ``table``.
    """
    if X is None:
        assert table is not None
        ids, options = table["id"].tolist(), None if classes else table.get("options")
    else:
        ids, classes = list(range(len(X)) if X.ids is None else X.ids), X.classes
        options = None if classes or X.free_form else _options(X, table)
        if y is not None and options is not None:
            y = as_y(X, check_answers(X, y)[0])
    gold = object_column([None] * len(ids) if y is None else list(y))
    was_blank, picked = pd.isna(gold), np.zeros(len(ids), bool)
    texts = None if table is None else table["question"].tolist()
    for sheet in sheets:
        for correction in read_corrections(sheet, ids, texts):
            for row in correction.rows:
                gold[row] = _gold(correction, classes, None if options is None else options[row])
                picked[row] |= correction.picked
    n_picked = int((picked & was_blank).sum())
    if classes:
        return pd.Categorical(gold, categories=pd.Index(classes)), n_picked
    return (gold if options is None else pd.array(gold, dtype="Int64")), n_picked


def _options(X: Logits, table: pd.DataFrame | None) -> Any:
    if table is not None and "options" in table:
        return table["options"]
    return [[None] * X.shape[2]] * len(X) if X.options is None else X.options


def _gold(correction: Correction, classes: list[Any] | None, options: list[Any] | None) -> Any:
    """Return a sheet's answer as a class, as an option's position, or as free-form text."""
    answer = correction.answer
    if classes:
        if (found := find_name(answer, classes)) is not None:
            return classes[found]
        names = classes
    elif options is None:
        return _accepted(answer)
    else:
        names = option_names(len(options))
        for known in (names, options):
            if (found := find_name(answer, known)) is not None:
                return found
    close = difflib.get_close_matches(answer, list(map(str, names)), 1)
    raise ReadError(
        f"{correction.place}: the answer {brief(answer)} is not one of {brief(names)}."
        f"{f' Did you mean {close[0]!r}?' if close else ''} Correct it, or leave it empty."
    )


def _accepted(answer: str) -> str | list[str]:
    return answer.split(EITHER) if EITHER in answer else answer


def read_corrections(
    path: FilePath, ids: Sequence[Any], texts: Sequence[str | None] | None
) -> Iterator[Correction]:
    """Yield the sheet's filled rows.

    A spreadsheet rewrites ids such as 007, and ids that only count rows mean something else in
    another file. So where there is text, an id is believed only if the text agrees with it.
    """
    by_id, by_number = _index(ids, str), _index(ids, _as_number)
    by_text = _index(texts or [], _gist)
    for table in read_tables(Path(path).expanduser(), _find_header, _WANTED, None):
        if not _is_header(table.columns):
            raise ReadError(f"{table.name}: {_WANTED} It has {brief(table.columns)}.")
        for index, cells in enumerate(map(_cells, table.records)):
            if (answer := _first(cells, _ANSWER)) is None:
                continue
            key, text = cells.get("id"), _first(cells, _TEXT)
            rows = by_id.get(key) or by_number.get(_as_number(key), [])
            if text is not None and texts is not None:
                same_text = by_text.get(_gist(text), [])
                rows = (
                    [row for row in rows if _gist(texts[row]) == _gist(text)]
                    or same_text
                    # An old encoding turns the letters that it lacks into question marks.
                    or [row for row in rows if _gist(texts[row], re.ASCII) == _gist(text, re.ASCII)]
                )
            if not rows:
                raise table.error(
                    index,
                    f"the id {brief(key)} with the text {brief(text)} is in none of the files. "
                    "Also give the file that the sheet was made from, and change only its answers.",
                )
            if len({_gist(texts[row]) if texts else row for row in rows}) > 1:
                raise table.error(index, f"the id {brief(key)} fits several rows. Rename them.")
            yield Correction(table.place(index), rows, answer, "reason" in cells)


def check_replaceable(path: Path) -> None:
    """Refuse to write a review sheet over one in which a person has filled anything in."""
    if not path.is_file() or not path.stat().st_size:
        return
    for table in read_tables(path, _find_header, f"{_WANTED} Choose another name.", None):
        for index, cells in enumerate(map(_cells, table.records)):
            answer = _first(cells, _ANSWER)
            if answer is not None and cells.get("reason") != f"{DOUBTS}{answer}":
                raise table.error(
                    index, "this answer was filled in, and would be lost. Choose another name."
                )


def _cells(record: dict[str, Any]) -> dict[str, str]:
    return {squeezed(name): _unguarded(x) for name, x in record.items() if not is_blank(x)}


def _find_header(grid: Grid) -> tuple[int, list[str]] | None:
    head = enumerate(grid.rows[:HEADER_SEARCH_ROWS], 1)
    return next(((start, row) for start, row in head if _is_header(row)), None)


def _is_header(names: Sequence[str]) -> bool:
    present = set(map(squeezed, names))
    return bool(present & set(_ANSWER) and present & {"id", *_TEXT})


def _index(values: Sequence[Any], key: Callable[[Any], Any]) -> dict[Any, list[int]]:
    rows = defaultdict(list)
    for row, value in enumerate(values):
        if value is not None and (found := key(value)) is not None:
            rows[found].append(row)
    return rows


def _first(cells: dict[str, str], names: Sequence[str]) -> str | None:
    return next((cells[name] for name in names if name in cells), None)


def _unguarded(cell: Any) -> str:
    """Return a cell's text, without the apostrophe that kept it from running as a formula."""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return (text[1:] if text.startswith("'") and FORMULA.match(text, 1) else text).strip()


def _as_number(key: Any) -> int | None:
    return int(str(key)) if re.fullmatch(r"\d{1,15}", str(key)) else None


def _gist(text: Any, flags: int = 0) -> str:
    """Return a text without the spacing and the punctuation that spreadsheets may change."""
    return re.sub(r"\W+", "", str(text), flags=flags)
