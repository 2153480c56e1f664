"""Gold answers that are kept in a file of their own."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .._data.arrays import AnyArray
from .._data.fields import object_column
from .._storage.errors import ReadError, brief
from .cells import Columns, as_name, sample, squeezed
from .documents import json_values
from .files import data_files, holds_data, read_text, stem, suffix
from .items import header_of
from .records import read_tables
from .source import Settings
from .table import Table, warn
from .vocabulary import KNOWN, Layout

Pairs = list[tuple[Any, Any]]  # Each answer, after its item's id or None

_WORD = r"(?:answer[-_ ]?key|labels?|answers?|gold|key|solutions?|ground[-_ ]?truth)"
ANSWERS = re.compile(rf"(?i)(?<![^-_. ]){_WORD}(?![^-_. ])")
_QUESTIONS = re.compile(r"(?i)(?<![^-_. ])(?:questions?|data|inputs?)(?![^-_. ])")
_KEYED = re.compile(r"\"?([^\s,;\"]+?)\"?(?:[.):] +|[\t,;] *)\"?(\S.*?)\"?")
_WANTED = "Give one answer a line, or the columns id and answer."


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
        if name := next(filter(ANSWERS.search, (stem(file), file.name)), None):
            by_stem.setdefault(_words(ANSWERS.sub("", name, count=1)), []).append(file)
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
        return {x.name: matched(x, key_pairs(x, settings.encoding), ids) for x in beside}
    except ReadError as error:
        if settings.answers is not None:
            raise
        warn(f"{error} It was not used. Name the file of answers with answers= (--answers).")
        return {}


def key_pairs(file: Path, encoding: str | None) -> Pairs:
    if suffix(file) not in (".xlsx", ".parquet", ".jsonl"):
        text = read_text(file, encoding).strip("\n")
        lines = [line.strip() for line in text.split("\n")]
        if suffix(file) == ".json":
            document = json_values(str(file), text)[0][0]
            keyed = isinstance(document, dict)
            pairs: Pairs = list(document.items()) if keyed else [(None, x) for x in document]
            if not any(isinstance(answer, dict) for _, answer in pairs):
                return pairs
        elif KNOWN.isdisjoint(map(squeezed, re.split("[,;\t]", lines[0]))):
            found = list(filter(None, map(_KEYED.fullmatch, lines)))  # As in "1. B"
            has_ids = len({line[1] for line in found}) == len(lines)
            return [(x[1], x[2]) for x in found] if has_ids else [(None, x) for x in lines]
    return [pair for table in read_tables(file, encoding) for pair in table_pairs(table)]


def table_pairs(table: Table) -> Pairs:
    with header_of(table, {}) as header:
        header.take_item()
    if len(header.layout.get("gold", ())) != 1:
        raise ReadError(f"{table.name}: it has {brief(list(table.columns))}. {_WANTED}")
    ids, answers = (table.cells(header.layout.get(meaning, ())) for meaning in ("id", "gold"))
    return list(zip(ids[0] if ids else [None] * len(table), answers[0], strict=True))


def matched(file: object, pairs: Pairs, ids: AnyArray) -> AnyArray:
    """Return the answer to each item, by id if both have ids, and else in order."""
    by_id = {as_name(key): answer for key, answer in pairs}
    if None in by_id or None in ids:
        if len(pairs) != len(ids):
            raise ReadError(f"{file}: {len(pairs):,} answers for {len(ids):,} questions. {_WANTED}")
        counts = ([*by_id] == [*map(str, range(k, k + len(ids)))] for k in (0, 1))
        if None not in by_id and not any(counts):
            raise ReadError(f"{file}: its answers have ids, but not all the questions do.")
        return object_column([answer for _, answer in pairs])
    if len(by_id) < len(pairs) or len(set(ids)) < len(ids):
        raise ReadError(f"{file}: an id is repeated, here or among the questions.")
    if by_id.keys().isdisjoint(ids):
        raise ReadError(f"{file}: none of its ids, such as {brief(pairs[:1])}, is a question's.")
    return object_column([by_id.get(key) for key in ids])
