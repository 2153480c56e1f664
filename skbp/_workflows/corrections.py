"""Reading a review sheet back as labels, after a spreadsheet has saved it."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray, Bools, Ints
from .._data.fields import object_column
from .._data.labels import as_y, check_answers
from .._data.logits import Logits
from .._data.named_labels import find_name
from .._data.questions import question_hashes
from .._data.verdicts import are_graded
from .._readers.cells import as_name, distinct, each, number_or_nan, squeezed
from .._readers.gold import class_finder
from .._readers.items import is_predictions
from .._readers.records import read_chunks, read_tables
from .._readers.results import as_y as labels_as_y
from .._readers.table import Table
from .._readers.vocabulary import NAMES
from .._storage.contents import FilePath
from .._storage.errors import ReadError, brief
from .names import EITHER, blind_id, option_names
from .writing import FORMULA

DOUBTS = "doubts "  # In a sheet's reason, before the label that the row came with
NO_REPLY, UNKNOWN = "none", "?"  # That no listed reply is right, and that one has no grade
_ANSWER, _TEXT = ("answer", "label"), ("text", "question")
_LETTER = re.compile(r"[A-Z]|\d+")


class Labels(NamedTuple):
    """The gold answers or None, and what the sheets have said of each row."""

    y: Any
    picked: AnyArray | None = None  # Why a sheet listed a row that had no label
    reviewed: Bools | None = None  # Whether a sheet gave or confirmed its label


class Correction(NamedTuple):
    """One filled row of a sheet, and the rows of the task that it is about."""

    place: str
    rows: list[int]
    answer: str
    reason: str | None
    listed: dict[str, str]  # The options or replies that the row shows, by their letters


def copies(X: Logits | None, table: pd.DataFrame | None) -> Ints:
    """Number the rows so that those which ask the very same thing get the same number."""
    columns: dict[str, Any] = (
        {} if table is None else {str(k): x.to_numpy() for k, x in table.items()}
    )
    if X is not None:
        columns |= {
            "domain": X.domain,
            "hash": np.full(len(X), None) if X.text_hashes is None else X.text_hashes,
        }
    elif table is not None:
        columns["hash"] = question_hashes(table)
    unknown = np.where(pd.isna(columns["hash"]), np.arange(len(columns["hash"])), -1)
    # A label is a position among the options, so their order counts too.
    keys = (columns.get(name) for name in ("hash", "options", "domain", "key", "system"))
    return distinct(unknown, *(key for key in keys if key is not None))[0]


def corrected(
    y: Any,
    sheets: Sequence[FilePath],
    X: Logits | None,
    table: pd.DataFrame | None,
    classes: list[Any] | None,
    ordered: bool,
) -> Labels:
    """Return the gold answers with the sheets' answers put in.

    ``X`` is the stored scores, or None if the rows are the questions in ``table``.
    """
    options: Any = None if table is None else table.get("options")
    if X is None:
        assert table is not None
        ids = table["id"].tolist()
    else:
        ids, classes = list(range(len(X)) if X.ids is None else X.ids), X.classes
        if options is None and not X.free_form:
            options = [[None] * X.shape[2]] * len(X) if X.options is None else X.options
        if y is not None and not (classes or X.free_form):
            y = as_y(X, check_answers(X, y)[0])
    gold = object_column([None] * len(ids) if y is None else list(y))
    gold[pd.isna(gold)] = None
    was_blank, reviewed, same = pd.isna(gold), np.zeros(len(ids), bool), copies(X, table)
    picked: Any = np.full(len(ids), None) if X is None or X.picked is None else X.picked.copy()
    find = class_finder(classes, ordered) if classes else None
    texts = None if table is None else table["question"].tolist()
    given = [q for own in gold if isinstance(own, dict) for q in own.values()]
    graded = are_graded(np.array(given, float))
    for sheet in sheets:
        for correction in read_corrections(sheet, ids, texts):
            for row in np.flatnonzero(np.isin(same, same[correction.rows])).tolist():
                if correction.listed and not classes and options is None:
                    earlier = gold[row] if isinstance(gold[row], dict) else {}
                    gold[row] = earlier | _verdicts(correction, graded)
                else:
                    own = None if options is None else options[row]
                    gold[row] = _gold(correction, classes, find, own)
                if was_blank[row] and not reviewed[row]:
                    # Only the row that was drawn counts as a draw.
                    is_copy = correction.reason and row != correction.rows[0]
                    picked[row] = "copy" if is_copy else correction.reason
                reviewed[row] = True
    picked = None if pd.isna(picked).all() else picked
    if classes:
        return Labels(labels_as_y(gold, classes), picked, reviewed)
    return Labels(gold if options is None else pd.array(gold, dtype="Int64"), picked, reviewed)


def _gold(
    correction: Correction, classes: list[Any] | None, find: Any, options: list[Any] | None
) -> Any:
    """Return a sheet's answer as a class, as an option's position, or as free-form text."""
    answer = correction.answer
    if not classes and options is None:
        return answer.split(EITHER) if EITHER in answer else answer
    names = classes or option_names(len(options or ()))
    found = [find(answer)] if classes else [find_name(answer, x) for x in (names, options or ())]
    if found := [name for name in found if name is not None]:
        return found[0]
    close = difflib.get_close_matches(answer, list(map(str, names)), 1)
    raise ReadError(
        f"{correction.place}: the answer {brief(answer)} is not one of {brief(names)}."
        f"{f' Did you mean {close[0]!r}?' if close else ''} Correct it, or leave it empty."
    )


def _verdicts(correction: Correction, graded: bool) -> dict[str, float]:
    """Read a grade for each listed reply or, unless others are graded, the right ones' letters."""
    answer, listed = correction.answer, correction.listed
    parts = re.findall(r"[^\s|,;]+", answer.upper())
    grades = [*map(number_or_nan, parts)]
    if len(parts) == len(listed) == np.isfinite(grades).sum() + parts.count(UNKNOWN):
        return {x: q for x, q in zip(listed.values(), grades, strict=True) if not np.isnan(q)}
    if not graded and parts and (answer.lower() == NO_REPLY or listed.keys() >= set(parts)):
        return {reply: float(letter in parts) for letter, reply in listed.items()}
    raise ReadError(
        f"{correction.place}: {brief(answer)} is no verdict on the replies {brief(list(listed))}. "
        f"Write {how_to_judge(graded)}."
    )


def how_to_judge(graded: bool) -> str:
    letters = "" if graded else f"the letters of all the right replies, {NO_REPLY!r}, or "
    return f"{letters}a grade for each reply in turn, with spaces between"


def read_corrections(
    path: FilePath, ids: Sequence[Any], texts: Sequence[str | None] | None
) -> Iterator[Correction]:
    """Yield the sheet's filled rows.

    A spreadsheet rewrites ids such as 007, and ids that only count rows mean something else in
    another file. So where there is text, an id is believed only if the text agrees with it.
    """
    by_id, by_number = _index(ids, blind_id) | _index(ids, str), _index(ids, _as_number)
    by_text = _index(texts or [], _gist)
    for table in read_tables(Path(path).expanduser(), None):
        if is_predictions(table):
            raise ReadError(
                f"{table.name}: holds skbp's own predictions, which would pass for human labels. "
                "Give a filled review sheet, or a table of id and answer for the rows that a "
                "person has checked."
            )
        names = set(map(squeezed, table.columns))
        if names.isdisjoint(_ANSWER) or names.isdisjoint({"id", *_TEXT}):
            raise ReadError(
                f"{table.name}: a sheet of labels needs a column named answer, and one named id or "
                f"text. It has {brief(list(table.columns))}."
            )
        cells = (_column(table, x) for x in (_ANSWER, ["id"], _TEXT, ["reason"]))
        lettered = {x: _column(table, [x.lower()]) for x in table.columns if _LETTER.fullmatch(x)}
        for index, (answer, key, text, reason) in enumerate(zip(*cells, strict=True)):
            if answer is None:
                continue
            rows = by_id.get(key) or by_number.get(_as_number(key), [])
            if text is not None and texts is not None:
                rows = (
                    [row for row in rows if _gist(texts[row]) == _gist(text)]
                    or by_text.get(_gist(text), [])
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
            reason = reason or ("unsure" if "reason" in names else None)
            listed = {x: column[index] for x, column in lettered.items() if column[index]}
            yield Correction(table.place(index), rows, answer, reason, listed)


def check_replaceable(path: Path) -> None:
    """Refuse to write over a table in which a person has put labels."""
    table = None
    with suppress(ReadError):  # What cannot be read as a table holds no labels.
        table = next(read_chunks(path, None)) if path.is_file() else None
    if table is None or is_predictions(table):
        return
    labels, reasons = (
        _column(table, [*_ANSWER, *NAMES["gold"], "winner"]),
        _column(table, ["reason"]),
    )
    for row, (label, reason) in enumerate(zip(labels, reasons, strict=True)):
        if label is not None and reason != f"{DOUBTS}{label}":
            raise table.error(row, "this label would be lost. Choose another name for the output.")


def _column(table: Table, names: Sequence[str]) -> AnyArray:
    """Return the first of these columns, without the apostrophes that guard formulas."""

    def unguarded(cell: Any) -> str | None:
        text = as_name(cell if isinstance(cell, str | float | None) else str(cell))
        return text[1:].strip() if text and text[0] == "'" and FORMULA.match(text, 1) else text

    columns = {squeezed(name): column for name, column in table.columns.items()}
    found = next((columns[name] for name in names if name in columns), None)
    return np.full(len(table), None) if found is None else each(unguarded, found)


def _index(values: Sequence[Any], key: Callable[[Any], Any]) -> dict[Any, list[int]]:
    rows = defaultdict(list)
    for row, value in enumerate(values):
        if value is not None and (found := key(value)) is not None:
            rows[found].append(row)
    return rows


def _as_number(key: Any) -> int | None:
    return int(str(key)) if re.fullmatch(r"\d{1,15}", str(key)) else None


def _gist(text: Any, flags: int = 0) -> str:
    """Return a text without the spacing and the punctuation that spreadsheets may change."""
    return re.sub(r"\W+", "", str(text), flags=flags)
