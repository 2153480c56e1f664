"""Work folders of OpenCompass: ``<model>/<data set>.json`` under predictions/ or results/."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..._storage.contents import reading
from ..files import stem
from ..source import Settings
from ..table import Table
from .logs import Record, Run, json_document, latest_runs, listed_options, log_table


def is_log(path: Path, head: bytes) -> bool:
    is_keyed = re.search(rb'"\d+"\s*:\s*\{\s*"', head)
    has_replies = b'"origin_prompt"' in head or b'"origin_prediction"' in head
    return bool(is_keyed) and has_replies and not path.name.startswith("tmp_")  # An unfinished one


def read(paths: list[Path], settings: Settings) -> Iterator[Table]:
    parts = {path: _task_and_part(path, set(paths)) for path in paths}
    runs = {x: Run(x.absolute().parent.name, stem(x), str(x.absolute()), x) for x in paths}
    # The results repeat the predictions, and are read only where those are gone.
    results = {path for path in paths if path.absolute().parent.parent.name == "results"}
    predicted = {(runs[path].model, parts[path][0]) for path in set(paths) - results}
    kept = [x for x in paths if x not in results or (runs[x].model, parts[x][0]) not in predicted]
    counts = Counter[tuple[str, str]]()
    latest = latest_runs(runs[path] for path in kept)
    for model, _, _, path in sorted(latest, key=lambda run: parts[run.path]):
        task = parts[path][0]
        with reading(path, "OpenCompass predictions"):
            document = json_document(path)
            details = document.get("details", document)
            found = {int(key): record for key, record in details.items() if key.isdecimal()}
            start = counts[model, task] if min(found) < counts[model, task] else 0
            counts[model, task] = start + max(found) + 1
            records = [_record(found[k], task, start + k, model) for k in sorted(found)]
        yield log_table(path, records)


def _record(record: Record, task: str, number: int, model: str) -> Record:
    prompt = record["origin_prompt" if "origin_prompt" in record else "prompt"]
    if isinstance(prompt, list):
        prompt = "\n".join(str(turn.get("prompt", turn.get("content"))) for turn in prompt)
    gold = record.get("gold", record.get("references"))
    return {
        "id": f"{task}/{number}",
        "options": listed_options(prompt, gold),
        "gold": gold,
        "domain": task,
        "model": model,
        "reply": record["origin_prediction" if "origin_prediction" in record else "prediction"],
    }


def _task_and_part(path: Path, paths: set[Path]) -> tuple[str, int]:
    """A large data set is split into name_0.json, name_1.json and so on."""
    task, _, part = stem(path).rpartition("_")
    is_split = part.isdecimal() and path.with_name(f"{task}_0.json") in paths
    return (task, int(part)) if is_split else (stem(path), 0)
