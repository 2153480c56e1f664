"""Gold answers that are kept in a file of their own."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import AnyArray
from .._data.fields import object_column
from .._storage.errors import ReadError, brief
from .cells import Columns, as_name, each, sample, squeezed
from .documents import json_values
from .files import data_files, holds_data, read_text, stem, suffix
from .items import header_of
from .records import read_tables
from .source import Settings
from .table import Table, warn
from .vocabulary import KNOWN, Layout

_WORD = r"(?:answer[-_ ]?key|labels?|answers?|gold|key|solutions?|ground[-_ ]?truth)"
_ANSWERS = re.compile(rf"(?i)(?<![^-_. ]){_WORD}(?![^-_. ])")
_GOLD = re.compile("gold|truth|groundtruth")
_QUESTIONS = re.compile(r"(?i)(?<![^-_. ])(?:questions?|data|inputs?)(?![^-_. ])")
_KEYED = re.compile(r"\"?([^\s,;\"]+?)\"?(?:[.):] +|[\t,;] *)\"?(\S.*?)\"?")
_WANTED = "Give one answer a line, or the columns id and answer."


class AnswerKey(NamedTuple):
    name: str
    ids: list[str | None]  # None where the answers only stand in order
    answers: list[object]

    def matched(self, ids: AnyArray) -> AnyArray:
        """Return the answer to each item, by id if both have ids, and else in order."""
        n, has_ids = len(self.answers), None not in self.ids
        if has_ids and None not in ids:
            if len(set(self.ids)) < n or len(set(ids)) < len(ids):
                raise ReadError(f"{self.name}: an id is repeated, here or among the questions.")
            if set(self.ids).isdisjoint(ids):
                raise ReadError(f"{self.name}: no id, such as {brief(self.ids[:1])}, is an item's.")
            return each(dict(zip(self.ids, self.answers, strict=True)).get, ids)
        if n != len(ids):
            raise ReadError(f"{self.name}: {n:,} answers for {len(ids):,} questions. {_WANTED}")
        if has_ids and all(self.ids != list(map(str, range(k, k + n))) for k in (0, 1)):
            raise ReadError(f"{self.name}: its answers have ids, but not all the questions do.")
        return object_column(self.answers)


def is_key(file: Path, table: Table) -> bool:
    """Tell a file such as gold.csv, with just ids and answers."""
    names = list(map(squeezed, table.columns))
    return len(names) == 2 and bool(_ANSWERS.fullmatch(stem(file)) or _GOLD.match(names[1]))


def answer_files(files: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return, for each file of questions, those beside it that are named as its answers."""
    folders = {folder: _answers_by_stem(folder) for folder in {file.parent for file in files}}
    found = {}
    for file in files:
        stems = dict.fromkeys(map(_words, [stem(file), _QUESTIONS.sub("", stem(file))]))
        beside = dict.fromkeys(x for name in stems for x in folders[file.parent].get(name, ()))
        found[file] = [other for other in beside if other != file and other.is_file()]
    return found


def _words(name: str) -> str:
    return " ".join(re.sub(r"[-_.]", " ", name.lower()).split())


def _answers_by_stem(folder: Path) -> dict[str, list[Path]]:
    by_stem: dict[str, list[Path]] = {}
    others = set()
    for file in sorted(folder.glob("*")):
        # As in dev-labels.lst, and in dev.labels
        if name := next(filter(_ANSWERS.search, (stem(file), file.name)), None):
            by_stem.setdefault(_words(_ANSWERS.sub("", name, count=1)), []).append(file)
        elif suffix(file) != ".txt" and holds_data(file):
            others.add(_words(stem(file)))
    if len(others) == 1 and "" in by_stem:  # key.txt, beside the only file that it could serve
        by_stem.setdefault(others.pop(), by_stem[""])
    return by_stem


def answers_beside(
    table: Table, layout: Layout, ids: AnyArray | None, beside: list[Path], settings: Settings
) -> Columns:
    """Return the answers in the file that the user names or, if the table has none, a near one."""
    if settings.answers is not None:
        beside = data_files(settings.answers)
    elif "gold" in settings.columns or any(map(sample, table.cells(layout.get("gold", ())))):
        return {}
    try:
        if len(beside) > 1:
            raise ReadError(f"{beside[0]}: either this or {beside[1].name} may hold the answers.")
        ids = np.full(len(table), None) if ids is None else ids
        return {x.name: read_key(x, settings.encoding).matched(ids) for x in beside}
    except ReadError as error:
        if settings.answers is not None:
            raise
        warn(f"{error} It was not used. Name the file of answers with answers= (--answers).")
        return {}


def read_key(file: Path, encoding: str | None) -> AnswerKey:
    ids, answers = _keyed_answers(file, encoding)
    return AnswerKey(str(file), list(map(as_name, ids or [None] * len(answers))), list(answers))


def _keyed_answers(file: Path, encoding: str | None) -> tuple[list[Any], list[Any]]:
    if suffix(file) not in (".xlsx", ".parquet", ".jsonl"):
        text = read_text(file, encoding).strip("\n")
        lines = [line.strip() for line in text.split("\n")]
        if suffix(file) == ".json" and text.count("{") < 2:  # A list, or a mapping by id
            found = json_values(str(file), text)[0][0]
            return (list(found), list(found.values())) if isinstance(found, dict) else ([], found)
        if suffix(file) != ".json" and KNOWN.isdisjoint(
            map(squeezed, re.split("[,;\t]", lines[0]))
        ):
            keyed = {x[1]: x[2] for x in map(_KEYED.fullmatch, lines) if x}  # As in "1. B"
            return (list(keyed), list(keyed.values())) if len(keyed) == len(lines) else ([], lines)
    table = read_tables(file, encoding)[0]
    with header_of(table, {}) as header:
        header.take_item()
    ids, golds = (table.cells(header.layout.get(meaning, ())) for meaning in ("id", "gold"))
    if len(golds) != 1:
        raise ReadError(f"{table.name}: it has {brief(list(table.columns))}. {_WANTED}")
    return list(ids[0]) if ids else [], list(golds[0])
