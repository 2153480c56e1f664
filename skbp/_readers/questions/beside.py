"""Gold answers that are kept in a file beside the questions."""

import json
import re
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..._storage.contents import load_bytes, reading
from ..._storage.errors import ReadError, brief
from ..._warnings import ReadWarning
from ..parsing.files import decode, has_data_suffix, stem, suffix
from ..parsing.grids import Grid
from ..parsing.spellings import plain_id
from ..parsing.tables import read_tables, squeezed
from .columns import NAMES, recognise
from .fields import flattened, label

_WORD = r"(?:answer[-_ ]?key|labels?|answers?|gold|key|solutions?|ground[-_ ]?truth)"
_ANSWERS = re.compile(rf"(?i)(?<![^-_. ]){_WORD}(?![^-_. ])")
_QUESTIONS = re.compile(r"(?i)(?<![^-_. ])(?:questions?|data|inputs?)(?![^-_. ])")
_KEYED = re.compile(r"([^\s,;]+?)(?:[.):] +|\t)(\S.*)")
_WANTED = "Give one answer a line, or the columns id and answer."


def answer_files(files: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return, for each file of questions, those beside it that are named as its answers."""
    folders: dict[Path, dict[str, list[Path]]] = {}
    found = {}
    for file in files:
        if file.parent not in folders:
            folders[file.parent] = _answers_by_stem(file.parent)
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
        elif has_data_suffix(file):
            others.add(_words(stem(file)))
    if len(others) == 1 and "" in by_stem:  # key.txt, beside the only file that it could serve
        by_stem.setdefault(others.pop(), by_stem[""])
    return by_stem


def gold_file(files: Sequence[Path], encoding: str | None) -> Path | None:
    """Return the one file among models' files that is named as the gold, and holds nothing else."""
    named = [file for file in files if _ANSWERS.fullmatch(stem(file))]
    if len(named) == 1 < len(files):
        with suppress(ReadError):
            first, *_ = read_tables(named[0], _find_header, _WANTED, encoding)
            return named[0] if len(first.columns) == 2 else None
    return None


def answers_beside(
    files: list[Path], named: bool, ids: list[str | None], encoding: str | None
) -> list[Any] | None:
    """Return an answer per question. A file that the user has not named need not fit."""
    try:
        if len(files) > 1:
            raise ReadError(f"{files[0]}: either this or {files[1].name} may hold the answers.")
        return answers_in(files[0], ids, encoding)
    except ReadError as error:
        if named:
            raise
        message = f"{error} It was not used. Name the file of answers with answers= (--answers)."
        warnings.warn(message, ReadWarning, stacklevel=2)
        return None


def _pairs(file: Path, encoding: str | None) -> list[tuple[str | None, Any]]:
    """Return each answer, with its question's id if the file has any."""
    if suffix(file) == ".json":
        with reading(file, "JSON"):
            document = json.loads(decode(file, load_bytes(file), encoding), parse_float=str)
            pairs = (
                document.items() if isinstance(document, dict) else [(None, x) for x in document]
            )
            if not any(isinstance(answer, dict) for _, answer in pairs):
                return list(pairs)
    if suffix(file) not in (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet"):
        lines = decode(file, load_bytes(file), encoding).strip("\n").split("\n")
        keyed = list(filter(None, (_KEYED.fullmatch(line.strip()) for line in lines)))
        if len({line[1] for line in keyed}) == len(lines):  # As in "1. B"
            return [(line[1], line[2]) for line in keyed]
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


def answers_in(file: Path, ids: Sequence[str | None], encoding: str | None) -> list[Any]:
    """Return a file's answer to each question, by id if both have ids, and else in order."""
    pairs = [(key and plain_id(key), answer) for key, answer in _pairs(file, encoding)]
    ids = [key and plain_id(key) for key in ids]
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
