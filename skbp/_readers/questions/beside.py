"""Gold answers that are kept in a file beside the questions."""

import json
import re
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..._storage.contents import load_bytes, reading
from ..._storage.errors import ReadError, brief
from ..._warnings import ReadWarning
from ..parsing.files import decode, stem
from ..parsing.grids import Grid
from ..parsing.tables import read_tables, squeezed
from .columns import NAMES, recognise
from .fields import flattened, label

_WORD = r"(?:labels?|answers?|answer[-_ ]?key|gold|key|solutions?|ground[-_ ]?truth)"
_SUFFIX = re.compile(rf"(?i)(?:(.+?)[-_. ]{_WORD}|{_WORD}[-_. ](.+)|{_WORD})")
_QUESTIONS = re.compile(r"(?i)[-_. ]?(questions?|data|inputs?)$|^questions?[-_. ]")
_WANTED = "Give one answer a line, or the columns id and answer."


def answer_files(files: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return, for each file of questions, those beside it that are named as its answers."""
    folders: dict[Path, dict[str, list[Path]]] = {}
    found = {}
    for file in files:
        if file.parent not in folders:
            folders[file.parent] = _answers_by_stem(file.parent)
        stems = dict.fromkeys([stem(file).lower(), _QUESTIONS.sub("", stem(file)).lower()])
        beside = [other for name in stems for other in folders[file.parent].get(name, ())]
        found[file] = [other for other in beside if other != file and other.is_file()]
    return found


def _answers_by_stem(folder: Path) -> dict[str, list[Path]]:
    by_stem: dict[str, list[Path]] = {}
    for other in sorted(folder.glob("*")):
        for name in (stem(other), other.name):  # As in dev-labels.lst, and in dev.labels
            if match := _SUFFIX.fullmatch(name):
                by_stem.setdefault((match[1] or match[2] or "").lower(), []).append(other)
                break
    return by_stem


def answers_beside(
    files: list[Path], named: bool, ids: list[str | None], encoding: str | None
) -> list[Any] | None:
    """Return an answer per question. A file that the user has not named need not fit."""
    try:
        if len(files) > 1:
            raise ReadError(f"{files[0]}: either this or {files[1].name} may hold the answers.")
        return _joined(files[0], _pairs(files[0], encoding), ids)
    except ReadError as error:
        if named:
            raise
        message = f"{error} It was not used. Name the file of answers with answers= (--answers)."
        warnings.warn(message, ReadWarning, stacklevel=2)
        return None


def _pairs(file: Path, encoding: str | None) -> list[tuple[str | None, Any]]:
    """Return each answer, with its question's id if the file has any."""
    suffix = Path(file.name.lower().removesuffix(".gz")).suffix
    if suffix == ".json":
        with reading(file, "JSON"):
            document = json.loads(decode(file, load_bytes(file), encoding), parse_float=str)
            pairs = (
                document.items() if isinstance(document, dict) else [(None, x) for x in document]
            )
            if not any(isinstance(answer, dict) for _, answer in pairs):
                return list(pairs)
    if suffix not in (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet"):
        lines = decode(file, load_bytes(file), encoding).strip("\n").split("\n")
        return [(None, line.strip()) for line in lines]
    try:
        tables = read_tables(file, _find_header, _WANTED, encoding)
        records = [flattened(record) for table in tables for record in table.records]
        layout = recognise({name for record in records for name in record}, {"options": []})
        if len(layout.answer) != 1:
            raise ReadError(f"{file}: it has {brief(tables[0].columns)}. {_WANTED}")
        return [(label(record, layout.id), record.get(layout.answer[0])) for record in records]
    except ValueError as error:
        raise error if isinstance(error, ReadError) else ReadError(f"{file}: {error}") from None


def _find_header(grid: Grid) -> tuple[int, list[str]] | None:
    if not grid.rows:
        return None
    first = grid.rows[0]
    if {squeezed(cell) for cell in first} & {*NAMES["id"], *NAMES["answer"], "labels"} - {"y"}:
        return 1, first
    return (0, ["id", "answer"][-len(first) :]) if len(first) <= 2 else None


def _joined(file: Path, pairs: list[tuple[str | None, Any]], ids: list[str | None]) -> list[Any]:
    by_id = dict(pairs)
    if None in by_id or None in ids:
        if len(pairs) != len(ids):
            raise ReadError(f"{file}: {len(pairs):,} answers for {len(ids):,} questions. {_WANTED}")
        keys = [str(key) for key, _ in pairs]
        if None not in by_id and all(keys != [*map(str, range(k, k + len(keys)))] for k in (0, 1)):
            raise ReadError(f"{file}: its answers have ids, but not all the questions do.")
        return [answer for _, answer in pairs]
    if len(by_id) < len(pairs) or len(set(ids)) < len(ids):
        raise ReadError(f"{file}: an id is repeated, here or among the questions.")
    if by_id.keys().isdisjoint(ids):
        raise ReadError(f"{file}: none of its ids, such as {brief(pairs[:1])}, is a question's.")
    return [by_id.get(key) for key in ids]
