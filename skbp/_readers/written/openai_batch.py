"""Output and error files of the OpenAI Batch API, joined on ``custom_id``."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._storage.contents import reading
from ..parsing.files import stem
from ..parsing.tables import read_json
from .entries import FAILED, REFUSED, Entry, Question, json_head, message_text, stop_problem


def is_log(path: Path) -> bool:
    head = json_head(path)
    return b'"custom_id"' in head and re.search(rb'"response"\s*:\s*(?:\{|null)', head) is not None


def read(paths: list[Path]) -> Iterator[Entry]:
    entries: list[Entry] = []
    batches: dict[tuple[Path, str], list[Entry]] = {}
    for path in paths:
        table = read_json(path)
        batch = batches.setdefault((path.parent, re.sub("_(output|errors?)$", "", stem(path))), [])
        for row, record in enumerate(table.records):
            with reading(table.place(row), "a line of OpenAI Batch output"):
                batch.extend(_entries(table.place(row), record))
    for batch in batches.values():
        # A failed request does not name its model, but a batch has only one.
        models = Counter(entry.model for entry in batch if entry.model)
        model = max(models, key=models.__getitem__, default="")
        entries += [entry._replace(model=entry.model or model) for entry in batch]
    # Lines come in any order.
    yield from sorted(entries, key=lambda entry: _natural(entry.question.id))


def _natural(text: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), text)


def _entries(place: str, record: dict[str, Any]) -> Iterator[Entry]:
    question = Question(str(record["custom_id"]))
    body = (record.get("response") or {}).get("body") or {}
    if record.get("error") or body.get("error") or not body:
        yield Entry(place, question, "", None, problem=FAILED)
    elif "output" in body:  # From the Responses endpoint.
        parts = [p for item in body["output"] if item["type"] == "message" for p in item["content"]]
        refusal = next((part["refusal"] for part in parts if part["type"] == "refusal"), None)
        stop = stop_problem((body.get("incomplete_details") or {}).get("reason"))
        text = refusal or message_text(parts)
        yield Entry(place, question, body["model"], text, problem=REFUSED if refusal else stop)
    else:
        for choice in body["choices"]:
            message = choice.get("message") or {"content": choice["text"]}
            refusal, stop = message.get("refusal"), stop_problem(choice.get("finish_reason"))
            text = refusal or message_text(message.get("content"))
            yield Entry(place, question, body["model"], text, problem=REFUSED if refusal else stop)
