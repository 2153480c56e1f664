"""JSON exports of Label Studio. Each annotator, and each version of a model, is a model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._storage.contents import reading
from ..._storage.errors import ReadError, brief
from ..gold import TAGS
from ..source import Settings
from ..table import Table
from .logs import Record, json_lines, log_table


def is_log(path: Path, head: bytes) -> bool:
    return all(field in head for field in (b'"annotations"', b'"completed_by"', b'"from_name"'))


def read(paths: list[Path], settings: Settings) -> Iterator[Table]:
    for path in paths:
        with reading(path, "a Label Studio export"):
            records = [x for _, task in json_lines(path) for x in _records(path, task)]
        yield log_table(path, records)


def _records(path: Path, task: Record) -> Iterator[Record]:
    texts = [text for text in task["data"].values() if isinstance(text, str)]
    item = {"id": task["id"], "question": task["data"].get("text") or "\n".join(texts)}
    yield {**item, "model": None, "answer": None}  # Nobody may have seen it yet.
    for given in (*task.get("annotations", ()), *task.get("predictions", ())):
        if not isinstance(given, dict) or given.get("was_cancelled"):
            continue
        who: Any = given.get("completed_by", given.get("model_version") or "prediction")
        who = who.get("email", who.get("id")) if isinstance(who, dict) else who
        for result in given["result"]:
            labels = result["value"].get("choices") or [result["value"].get("rating")]
            if len(labels) > 1:
                raise ReadError(
                    f"{path}, task {task['id']}: has the labels {brief(labels)}. {TAGS}"
                )
            if labels[0] is not None:
                yield {**item, "key": result["from_name"], "model": who, "answer": labels[0]}
