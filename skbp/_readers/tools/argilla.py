"""Flat exports of Argilla, which list each question's responses beside their users."""

from collections.abc import Iterator
from pathlib import Path

from ..._storage.contents import reading
from ..._storage.errors import ReadError, brief
from ..gold import TAGS
from ..source import Settings
from ..table import Table
from .logs import Record, json_lines, log_table

_USERS = ".responses.users"


def is_log(path: Path, head: bytes) -> bool:
    return f'{_USERS}"'.encode() in head


def read(paths: list[Path], settings: Settings) -> Iterator[Table]:
    for path in paths:
        with reading(path, "an Argilla export"):
            records = [x for line, row in json_lines(path) for x in _records(path, line, row)]
        yield log_table(path, records)


def _records(path: Path, line: int, row: Record) -> Iterator[Record]:
    for name in (field.removesuffix(_USERS) for field in row if field.endswith(_USERS)):
        item = {"id": row.get("id", line), "key": name, "question": row.get("text")}
        users, answers = row[name + _USERS] or [], row[f"{name}.responses"] or []
        states = row.get(f"{name}.responses.status") or ["submitted"] * len(users)
        votes = [(u, x) for u, x, s in zip(users, answers, states, strict=True) if s == "submitted"]
        if (suggestion := row.get(f"{name}.suggestion")) is not None:
            votes.append(("suggestion", suggestion))
        for model, answer in votes or [(None, None)]:
            if isinstance(answer, list):
                raise ReadError(f"{path}, line {line}: has the labels {brief(answer)}. {TAGS}")
            yield {**item, "model": model, "answer": answer}
