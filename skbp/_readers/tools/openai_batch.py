"""Output and error files of the OpenAI Batch API, joined on ``custom_id``."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..._storage.contents import reading
from ..files import stem
from ..source import Settings
from ..table import Table
from .logs import Record, json_lines, log_table, message_text


def is_log(path: Path, head: bytes) -> bool:
    return b'"custom_id"' in head and re.search(rb'"response"\s*:\s*(?:\{|null)', head) is not None


def read(paths: list[Path], settings: Settings) -> Iterator[Table]:
    batches: dict[tuple[Path, str], list[Record]] = {}
    for path in paths:
        batch = batches.setdefault((path.parent, re.sub("_(output|errors?)$", "", stem(path))), [])
        for line, record in json_lines(path):
            with reading(f"{path}, line {line}", "a line of OpenAI Batch output"):
                batch += [{"id": str(record["custom_id"]), **x} for x in _replies(record)]
    for (folder, name), batch in batches.items():
        # A failed request does not name its model, but a batch has only one.
        model = next((record["model"] for record in batch if "model" in record), None)
        # Lines come in any order.
        batch.sort(key=lambda x: re.sub(r"\d+", lambda number: number[0].zfill(20), x["id"]))
        yield log_table(folder / name, [{"model": model, **record} for record in batch])


def _replies(record: Record) -> Iterator[Record]:
    body = (record.get("response") or {}).get("body") or {}
    if record.get("error") or body.get("error") or not body:
        yield {"reply": None, "finish_reason": "error"}
        return
    if "output" in body:  # From the Responses endpoint
        parts = [p for item in body["output"] if item["type"] == "message" for p in item["content"]]
        refusal = next((part["refusal"] for part in parts if part["type"] == "refusal"), None)
        reason = (body.get("incomplete_details") or {}).get("reason")
        choices = [{"message": {"content": parts, "refusal": refusal}, "finish_reason": reason}]
    else:
        choices = body["choices"]
    for choice in choices:
        message = choice.get("message") or {"content": choice["text"]}
        yield {
            "model": body["model"],
            "reply": message.get("refusal") or message_text(message.get("content")),
            "finish_reason": "refusal" if message.get("refusal") else choice.get("finish_reason"),
        }
