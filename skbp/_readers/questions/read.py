"""Reading questions."""

import os
import re
import warnings
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from ..._storage.contents import FilePath
from ..._storage.errors import ReadError, brief
from ..mmlu import MMLU_DOMAINS
from ..parsing.files import data_files, stem
from ..parsing.grids import HEADER_SEARCH_ROWS, Grid
from ..parsing.tables import Table, is_blank, read_tables, squeezed
from .columns import NAMES, Columns, Layout, check_columns, overlooked, recognise
from .fields import flattened, label, parse_question
from .gold import AmbiguousAnswers, check_answer_format, resolve_answers
from .options import Options, without_closing_stop

_OUTPUT = ["question", "options", "answer", "domain", "id"]
_NAME_THEM = (
    "Name the columns with columns={'question': ..., 'options': ...} (--column question=...)."
)
_NO_HEADER = "(question without a header)"


def read_questions(
    path: FilePath | pd.DataFrame | Iterable[Mapping[str, Any]],
    *,
    columns: Columns | None = None,
    answer_format: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read multiple-choice questions, recognising the columns by their meaning.

    :doc:`/files` lists the layouts and limits.

    Parameters
    ----------
    path : path, DataFrame, Hugging Face dataset or list of mappings
        A CSV, TSV, Excel, JSON, JSON Lines, Parquet or Arrow file, gzipped or not, or a folder of
        them.
    columns : mapping, optional
        The column for any of "question", "context", "options", "answer", "domain" and "id" that is
        not recognised. "options" may be a list of columns; an empty list ignores a meaning.
    answer_format : {"letter", "zero-based", "one-based", "text"}, optional
        How answers are written. Needed only where the file is ambiguous.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.

    Returns
    -------
    DataFrame
        ``question``, ``options`` (a list of str), ``answer`` (a nullable position from 0),
        ``domain`` (nullable) and ``id`` (by default the question's number, from 0).

    Raises
    ------
    ReadError
        If the file is unreadable or ambiguous. No row is dropped, and nothing is guessed.

    Examples
    --------
    >>> from skbp import read_questions
    >>> row = {"Question": "2 + 2?", "A": "three", "B": "four", "Correct answer": "(b)"}
    >>> read_questions([row])[["options", "answer"]].values.tolist()
    [[['three', 'four'], 1]]
    """
    chosen, allowed = check_columns(columns), check_answer_format(answer_format)
    if isinstance(path, str | os.PathLike):
        files = data_files(path)
        tables = [
            table
            for file in files
            for table in _file_tables(file, chosen, encoding, len(files) > 1)
        ]
    else:
        tables = [_memory_table(path)]
        if (
            isinstance(path, pd.DataFrame)
            and list(path) == _OUTPUT
            and path["answer"].dtype == "Int64"
        ):
            allowed = [answer_format or "zero-based"]  # Our own output.
    frame = pd.concat([_questions(table, chosen, allowed) for table in tables], ignore_index=True)
    frame["id"] = [str(row) if given is None else given for row, given in enumerate(frame["id"])]
    return frame


def _file_tables(
    file: Path, chosen: dict[str, list[str]], encoding: str | None, in_folder: bool
) -> list[Table]:
    tables = read_tables(file, partial(_find_header, chosen), _NAME_THEM, encoding)
    subject = re.sub(r"_(test|dev|val)$", "", stem(file))
    names_subject = in_folder or subject != stem(file) or subject in MMLU_DOMAINS
    for record in (record for table in tables for record in table.records if _NO_HEADER in record):
        record.update(question=record.pop(_NO_HEADER), domain=subject if names_subject else None)
    return tables


def _memory_table(source: Any) -> Table:
    if isinstance(source, pd.DataFrame):
        named_index = source.index.name is not None and source.index.name not in source
        source = (source.reset_index() if named_index else source).to_dict("records")
    records = (
        list(source) if isinstance(source, Iterable) and not isinstance(source, Mapping) else []
    )
    if not records or not all(isinstance(record, Mapping) for record in records):
        raise ReadError(
            "Found no questions. Give a path, a DataFrame, a list of mappings, or one split of a "
            "dataset, such as dataset['test']."
        )
    named = [{str(key): value for key, value in record.items()} for record in records]
    return Table("The questions", "row", range(len(named)), named)


def _find_header(chosen: dict[str, list[str]], grid: Grid) -> tuple[int, list[str]] | None:
    head = grid.rows[:HEADER_SEARCH_ROWS]
    for index, row in enumerate(head):
        try:
            layout = recognise(row, chosen)
        except ValueError:
            if not chosen and {squeezed(cell) for cell in row} & set(NAMES["question"]):
                return index + 1, row  # A header with a fault, which reading it will name.
            continue
        if layout.question and (layout.options or layout.answer or layout.distractors):
            return index + 1, row
    # MMLU's layout has no header: a question, its options, and a letter.
    start = next((i for i, row in enumerate(head) if sum(map(bool, row)) > 2), len(head))
    width = max((np.flatnonzero(row)[-1] + 1 for row in head[start:]), default=0)
    letters = list(ascii_uppercase[: width - 2])
    ends = [row[width - 1].strip("().").upper() for row in head[start:] if len(row) >= width]
    fitting = sum(end in letters for end in ends)
    if not chosen and 4 <= width <= 28 and ends[0] in letters and fitting > len(ends) / 2:
        return start, [_NO_HEADER, *letters, "answer"]
    return None


def _questions(table: Table, chosen: dict[str, list[str]], allowed: list[str]) -> pd.DataFrame:
    records, rows = [], []
    try:
        for record in table.records:
            records.append(flattened(record))
    except ValueError as error:
        raise table.error(len(records), error) from None
    layout = _layout(table, records, chosen)
    try:
        for record in records:
            labels = label(record, layout.domain), label(record, layout.id[:1])
            rows.append((*parse_question(record, layout), *labels))
    except ValueError as error:
        raise table.error(len(rows), error) from None
    questions, options, gold, domains, ids = map(list, zip(*rows, strict=True))
    if gold[0] is None:
        gold = _answers(table, records, layout.answer, options, allowed)
    texts = [option.texts for option in options]
    if not layout.options and not layout.distractors:
        texts = without_closing_stop(texts)
    values = (questions, texts, gold, domains, ids)
    types: tuple[Any, ...] = (str, object, "Int64", object, object)
    return pd.DataFrame(
        {n: pd.Series(v, dtype=t) for n, v, t in zip(_OUTPUT, values, types, strict=True)}
    )


def _layout(table: Table, records: list[dict[str, Any]], chosen: dict[str, list[str]]) -> Layout:
    """Recognise the columns, and warn where the result is likely not what was meant."""

    def is_numbering(name: str) -> bool:
        return all(str(record.get(name)).rstrip(".)").isdecimal() for record in records)

    names = {name for record in records for name in record}
    try:
        layout = recognise(names, chosen)
        if not layout.question:
            raise ValueError("no column is recognised as the question.")
    except ValueError as error:
        raise ReadError(
            f"{table.name}: {error} It has {brief(table.columns)}. {_NAME_THEM}"
        ) from None
    doubts = [
        f"{brief(name)} is not used. If it holds the {meaning}, name it with "
        f"columns={{{meaning!r}: ...}} (--column {meaning}=...)."
        for meaning, name in overlooked(table.columns, layout).items()
        if meaning not in chosen
    ]
    if "question" not in chosen and is_numbering(layout.question[0]):
        if len(layout.question) > 1:  # As in "Question #" beside "Question text"
            layout = recognise(names - {layout.question[0]}, chosen)
        else:
            doubts.append(
                "every question is just a number. If those number the rows, remove that column or "
                "head it id."
            )
    for doubt in doubts:
        warnings.warn(f"{table.name}: {doubt}", stacklevel=5)
    return layout


def _answers(
    table: Table,
    records: list[dict[str, Any]],
    names: list[str],
    options: list[Options],
    allowed: list[str],
) -> list[int | None]:
    """Read the answer columns. One may settle what another leaves open, but none may differ."""
    readable: dict[str, list[int | None]] = {}
    if any(option.right is not None for option in options):
        readable["options"] = [option.right for option in options]
    problems: list[ReadError] = []
    for name in names:
        values = [record.get(name) for record in records]
        if all(map(is_blank, values)):
            continue
        try:
            readable[name] = resolve_answers(values, options, table.place, allowed)
        except ReadError as error:
            if not (readable or problems or isinstance(error, AmbiguousAnswers)):
                raise  # A lesser column, such as "label", may hold anything; the best may not.
            problems.append(error)
    if problems and not readable:
        raise problems[0]
    gold = []
    for row in range(len(records)):
        given = {name: found[row] for name, found in readable.items() if found[row] is not None}
        if len(set(given.values())) > 1:
            choose = "Choose with columns={'answer': ...} (--column answer=...)."
            raise table.error(row, f"the columns {list(given)} give different answers. {choose}")
        gold.append(next(iter(given.values()), None))
    return gold
