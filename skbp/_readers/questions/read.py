"""Reading questions."""

import os
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ..._data.fields import check_classes
from ..._storage.contents import FilePath
from ..._storage.errors import ReadError
from ..._warnings import ReadWarning
from ..mmlu import MMLU_DOMAINS
from ..parsing.files import data_files, stem
from ..parsing.plugged import Reader, as_table, read_with
from ..parsing.spellings import one_spelling, plain_id
from ..parsing.tables import Table, is_blank, label_names, read_tables
from .beside import answer_files, answers_beside
from .columns import Columns, Layout, check_columns
from .gold import check_answer_format
from .header import NO_HEADER, find_header
from .rows import Rows, labels, read_rows
from .sheet import NAME_THEM, Sheet, open_sheet

_OUTPUT = ["question", "options", "answer", "domain", "id"]
_BESIDE = "(answer)"


def read_questions(
    path: FilePath | pd.DataFrame | Iterable[Mapping[str, Any]],
    *,
    columns: Columns | None = None,
    classes: Iterable[Any] | None = None,
    answers: FilePath | None = None,
    answer_format: str | None = None,
    encoding: str | None = None,
    reader: Reader | None = None,
) -> pd.DataFrame:
    """Read questions or texts to label, recognising the columns by their meaning.

    :doc:`/files` lists the layouts and limits.

    Parameters
    ----------
    path : path, DataFrame, Hugging Face dataset or list of mappings
        A CSV, TSV, Excel, JSON, JSON Lines, Parquet or Arrow file, gzipped or not, or a folder of
        them.
    columns : mapping, optional
        The column, or a list of them, for any of "question", "context", "options", "distractors",
        "answer", "domain", "id" and "group" that is not recognised. An empty list says that there
        is none: ``{"options": []}`` reads questions as free-form.
    classes : sequence of str or of numbers, optional
        The labels that the texts may have.
    answers : path, optional
        A file of gold answers, one a line or with ids. One that is named after the questions' file,
        as ``dev-labels.lst`` is after ``dev.jsonl``, is found without this.
    answer_format : {"letter", "zero-based", "one-based", "text"}, optional
        How answers are written. Needed only where the file is ambiguous.
    encoding : str, optional
        Needed only for text that is not UTF-8, UTF-16 or Windows-1252.
    reader : callable, optional
        A function from a file's path to its records, for a format of your own. It gives nothing
        for a file that is not of that format.

    Returns
    -------
    DataFrame
        ``question``; ``options``, a list of str, unless the questions have none; ``answer``;
        ``domain``; ``id``, by default the question's number from 0; and ``group`` if the file has
        it. An answer is a position from 0, a class, or else a text or a list of accepted texts. It
        is null where there is none. ``attrs`` says how the file was understood: the ``"columns"``
        used for each meaning, those ``"ignored"``, and where the ``"options"`` came from.

    Raises
    ------
    ReadError
        If the file is unreadable or ambiguous.

    Warns
    -----
    ReadWarning
        If a row is odd, and is kept without its label; or a column that may be needed is not used.

    See Also
    --------
    LogitExtractor : Puts the questions to models.
    read_logits, read_answers : Read what models have answered already.

    Examples
    --------
    >>> from skbp import read_questions
    >>> row = {"Question": "2 + 2?", "A": "three", "B": "four", "Correct answer": "(b)"}
    >>> read_questions([row])[["options", "answer"]].values.tolist()
    [[['three', 'four'], 1]]
    >>> row = {"text": "Win a prize", "kind": "Spam"}
    >>> read_questions([row], classes=["spam", "ham"]).attrs["columns"]
    {'question': ['text'], 'answer': ['kind']}
    """
    chosen, allowed = check_columns(columns), check_answer_format(answer_format)
    names = None if classes is None else check_classes(classes)
    if isinstance(path, str | os.PathLike):
        sources = _file_tables(path, chosen, names, encoding, reader)
    else:
        sources = iter([(_memory_table(path), [])])
        if isinstance(path, pd.DataFrame) and list(path)[:5] == _OUTPUT:
            own = path["answer"].dtype == "Int64"  # What this function returns.
            allowed = [answer_format or "zero-based"] if own else allowed
    result = _Result()
    for table, beside in sources:
        sheet = open_sheet(table, chosen, names)
        if answers is not None and result.first is not None:
            raise ReadError(
                f"{path}: holds several tables, but answers= serves one. Read each alone."
            )
        _add_answers(sheet, beside, answers, encoding)
        result.add(sheet, read_rows(sheet, names, allowed))
    return result.finish(names)


def _file_tables(
    path: FilePath,
    chosen: dict[str, list[str]],
    classes: list[Any] | None,
    encoding: str | None,
    reader: Reader | None,
) -> Iterator[tuple[Table, list[Path]]]:
    """Yield each table, and the files that may hold its answers."""
    if reader is not None:
        yield from ((table, []) for table in read_with(reader, [path]).values())
        return
    beside = answer_files(data_files(path))
    of_answers = {other for others in beside.values() for other in others}
    files = [file for file in beside if file not in of_answers]
    for file in files:
        subject = re.sub(r"_(test|dev|val)$", "", stem(file))
        names_subject = len(files) > 1 or subject != stem(file) or subject in MMLU_DOMAINS
        find = partial(find_header, chosen, classes)
        for table in read_tables(file, find, NAME_THEM, encoding, ragged=True):
            for record in table.records if NO_HEADER in table.records[0] else ():
                record["question"] = record.pop(NO_HEADER)
                record["domain"] = subject if names_subject else None
            yield table, beside[file]


def _memory_table(source: Any) -> Table:
    if isinstance(source, pd.DataFrame):
        named_index = source.index.name is not None and source.index.name not in source
        source = (source.reset_index() if named_index else source).to_dict("records")
    records = (
        list(source) if isinstance(source, Iterable) and not isinstance(source, Mapping) else []
    )
    if not records or not isinstance(records[0], Mapping):
        raise ReadError(
            "Found no questions. Give a path, a DataFrame, a list of mappings, or one split of a "
            "dataset, such as dataset['test']."
        )
    features = source.features.to_dict() if getattr(source, "features", None) else {}
    table = as_table("The questions", "row", records, first=0)
    return table._replace(label_names=label_names(features))


def _add_answers(
    sheet: Sheet, beside: list[Path], named: FilePath | None, encoding: str | None
) -> None:
    """Take the answers from the file that the user names or, if the sheet has none, a near one."""
    if named is None:
        own = (record.get(name) for name in sheet.layout.answer for record in sheet.records)
        if not beside or "answer" in sheet.chosen or not all(map(is_blank, own)):
            return
    files = beside if named is None else data_files(named)
    found = answers_beside(files, named is not None, labels(sheet, sheet.layout.id), encoding)
    if found is not None:
        for record, answer in zip(sheet.records, found, strict=True):
            record[_BESIDE] = answer
        sheet.spelling[_BESIDE] = files[0].name
        sheet.layout = sheet.layout._replace(answer=[_BESIDE])


class _Result:
    """Gathers the rows of any number of sheets, and how each was understood."""

    def __init__(self) -> None:
        self.first: tuple[str, str] | None = None  # A sheet's name, and its options' origin
        self.columns: dict[str, list[Any]] = {name: [] for name in (*_OUTPUT, "group")}
        self.used: dict[str, dict[str, None]] = {meaning: {} for meaning in Layout._fields}
        self.ignored: dict[str, None] = {}
        self.doubts: set[str] = set()

    def add(self, sheet: Sheet, rows: Rows) -> None:
        name, origin = self.first = self.first or (sheet.table.name, rows.origin)
        if (origin == "none") != (rows.options is None):
            lacking, having = (name, sheet.table.name)[:: 1 if origin == "none" else -1]
            raise ReadError(
                f"{lacking}: no options were found, though {having} has some. Read the two "
                f"separately. {NAME_THEM}"
            )
        for column in ("question", "options", "answer"):
            self.columns[column] += getattr(rows, column) or ()
        for column in ("domain", "id", "group"):
            self.columns[column] += labels(sheet, getattr(sheet.layout, column))
        for meaning, names in sheet.layout._asdict().items():
            self.used[meaning].update(dict.fromkeys(sheet.shown(names)))
        self.ignored.update(dict.fromkeys(sheet.shown(sheet.unused)))
        for doubt in sheet.doubts:
            if doubt not in self.doubts:  # Once is enough for a folder of like files.
                warnings.warn(f"{sheet.table.name}: {doubt}", ReadWarning, stacklevel=3)
                self.doubts.add(doubt)

    def finish(self, classes: list[Any] | None) -> pd.DataFrame:
        assert self.first is not None
        (source, origin), columns = self.first, self.columns
        columns["domain"] = one_spelling(columns["domain"], "domains", source)
        columns["id"] = [plain_id(x or str(row)) for row, x in enumerate(columns["id"])]
        types: dict[str, Any] = {"question": str, "id": str}
        if classes is not None:
            columns["answer"] = [None if k is None else classes[k] for k in columns["answer"]]
            types["answer"] = pd.CategoricalDtype(classes)
        elif origin != "none":
            types["answer"] = "Int64"
        if origin == "none":
            del columns["options"]
        if not self.used["group"]:
            del columns["group"]
        frame = pd.DataFrame(
            {n: pd.Series(x, dtype=types.get(n, object)) for n, x in columns.items()}
        )
        used = {meaning: list(names) for meaning, names in self.used.items() if names}
        frame.attrs = {"columns": used, "ignored": list(self.ignored), "options": origin}
        return frame
