"""Logs of Inspect, as ``.eval`` archives or as ``.json``."""

import io
import json
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import zstandard

from ..._storage.contents import check_archive, load_bytes, reading
from ..._storage.errors import ReadError
from ..source import Settings
from ..table import Table
from .logs import Record, Run, json_document, latest_runs, listed_options, log_table, message_text

_ZIP_ZSTANDARD = 93


def is_log(path: Path, head: bytes) -> bool:
    if path.suffix == ".eval":
        return True
    # The manifests of a log folder repeat each log's header, a level deeper.
    starts_log = head.lstrip(b"\xef\xbb\xbf{ \r\n\t").startswith((b'"version"', b'"eval"'))
    return starts_log and b'"eval"' in head and b'"task_id"' in head


def read(paths: list[Path], settings: Settings) -> Iterator[Table]:
    runs, records = [], {}
    for path in paths:
        with reading(path, "an Inspect log"):
            about, samples = _archive(path) if path.suffix == ".eval" else _document(path)
            records[path] = [_record(about, sample) for sample in samples]
            runs.append(Run(about["model"], about["task"], about["created"], path))
    for run in latest_runs(run for run in runs if records[run.path]):
        yield log_table(run.path, records[run.path])
    if not any(records.values()):
        raise ReadError(f"{paths[0]}: the log holds no samples. Run it without --no-log-samples.")


def _document(path: Path) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    log = json_document(path)
    return log["eval"], iter(log.get("samples") or ())


def _archive(path: Path) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    data = load_bytes(path)
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_archive(path, archive)

    def load(name: str) -> Any:
        member = archive.getinfo(name)
        if member.compress_type != _ZIP_ZSTANDARD:
            return json.loads(archive.read(member))
        # zipfile reads Zstandard only from Python 3.14. The data follows the member's own header.
        start = member.header_offset + 30
        start += sum(struct.unpack_from("<HH", data, start - 4))
        packed = data[start : start + member.compress_size]
        stream = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
        return json.loads(stream.read(member.file_size))

    names = list(dict.fromkeys(archive.namelist()))
    # A run that was interrupted has no header yet.
    about = load("header.json" if "header.json" in names else "_journal/start.json")["eval"]
    order = {str(id_): k for k, id_ in enumerate(about["dataset"].get("sample_ids") or ())}
    samples = [name for name in names if name.startswith("samples/") and name.endswith(".json")]
    samples.sort(key=lambda name: order.get(name[8:].rpartition("_epoch_")[0], len(order)))
    return about, map(load, samples)


def _record(about: Record, sample: Record) -> Record:
    def text_of(content: Any) -> str:
        text = message_text(content)
        return str((sample.get("attachments") or {}).get(text.removeprefix("attachment://"), text))

    asked, target = sample["input"], sample.get("target")
    text = text_of(asked if isinstance(asked, str) else asked[-1]["content"])
    options = sample.get("choices") or listed_options(text, target)
    facts = sample.get("metadata") or {}
    subject = next((facts[key] for key in ("subject", "category", "domain") if key in facts), None)
    choices = None if sample.get("error") else (sample.get("output") or {}).get("choices")
    return {
        "id": f"{about['task']}/{sample['id']}",
        "question": text if sample.get("choices") or not options else None,
        "options": options,
        "gold": target,
        "domain": str(subject or about["task"]),
        "model": about["model"],
        "reply": text_of(choices[0]["message"]["content"]) if choices else None,
        "finish_reason": choices[0].get("stop_reason") if choices else "error",
    }
