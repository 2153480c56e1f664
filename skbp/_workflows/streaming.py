"""Answering JSON lines one at a time, with the models kept loaded."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from .._data.fields import object_column
from .._data.logits import Logits
from .._extraction.errors import ExtractionError
from .predicting import answer_table, check_sets, explained
from .saved import Parts, take_apart
from .task import Task


def answer_lines(
    estimator: Any,
    task: Task,
    lines: Iterable[bytes],
    *,
    sets: bool = False,
    explain: bool = False,
    text: bool | None = None,
) -> Iterator[pd.DataFrame]:
    """Yield a table of one row for each line, as soon as it is answered.

    A line is a question as ``read_questions`` takes it, a text, or an object with each model's
    answer. One that cannot be answered gives its ``id`` and an ``error``, and the rest go on.
    """
    parts = take_apart(estimator)
    check_sets(parts, sets)
    running = {**(task.running or {}), "keep_loaded": True, "progress": False}
    task = replace(task, paths=pd.DataFrame(), running=running, _holds_questions=True).like(
        estimator
    )
    extractor = task.extractor
    for number, line in enumerate(filter(bytes.strip, lines)):
        key: Any = number
        try:
            record = _record(line)
            key = record.get("id", number)
            if extractor is None or not record.keys().isdisjoint(parts.fuser.models_ or ()):
                X, account = explained(parts, _written(record, parts), None, explain)
                given = {"question": record.get("text")} | record
                texts = None if given["question"] is None else pd.DataFrame([given])
            else:
                texts = replace(task, paths=pd.DataFrame([record])).questions
                X, account = explained(parts, texts, extractor, explain)
                key = (
                    texts["id"][0] if "id" not in record and "id" in texts.attrs["columns"] else key
                )
            table = answer_table(parts, X, account, texts if text else None, sets, explain)
        except (ValueError, ExtractionError) as error:
            table = pd.DataFrame({"id": [None], "error": [str(error)]})
        yield table.assign(id=[key])


def _record(line: bytes) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The line is not JSON ({error}). Send one object on each line.") from None
    if isinstance(record, str):
        return {"question": record}
    if not isinstance(record, dict):
        raise ValueError(f"The line is {record!r:.80}. Send an object, or a text in quotes.")
    return record


def _written(record: dict[str, Any], parts: Parts) -> Logits:
    """Return the answers that a line gives under the models' names."""
    models = parts.fuser.models_
    if not models or record.keys().isdisjoint(models):
        raise ValueError(
            f"The ensemble runs no models itself, so a line must give the answers of {models}, "
            "each under its name. To send questions, name the models (--model or --pool)."
        )
    task = {key: value for key, value in parts.fuser.task_.items() if value}
    if not task:
        if "options" not in record:
            raise ValueError("The line has no options. Give them as a list, named options.")
        task = {"options": [record["options"]]}
    answers = [[record.get(model) for model in models]]
    domain = object_column([record.get("domain")])
    return Logits.from_answers(answers, models=models, domain=domain, **task)
