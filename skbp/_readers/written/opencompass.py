"""Work folders of OpenCompass, with ``predictions/<model>/<data set>.json``."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..._storage.contents import reading
from ..parsing.files import stem
from ..tools.runs import Run, latest_runs
from .entries import Entry, Question, json_document, json_head, listed_options


def is_log(path: Path) -> bool:
    # The files under results/ repeat the replies inside "details"; tmp_ ones are unfinished.
    starts = re.match(rb'\W*0"\s*:\s*\{\s*"origin_prompt"', json_head(path))
    return starts is not None and not path.name.startswith("tmp_")


def read(paths: list[Path]) -> Iterator[Entry]:
    # The name of the work folder is the time of the run.
    runs = [Run(p.absolute().parent.name, stem(p), str(p.absolute()), p) for p in paths]
    latest, counts = [run.path for run in latest_runs(runs)], Counter[tuple[str, str]]()
    parts = {path: _task_and_part(path, set(latest)) for path in latest}
    for path in sorted(latest, key=parts.__getitem__):
        model, task = path.absolute().parent.name, parts[path][0]
        with reading(path, "OpenCompass predictions"):
            records = json_document(path)
            for key, record in records.items():
                prompt, gold = record["origin_prompt"], record.get("gold")
                if isinstance(prompt, list):
                    prompt = "\n".join(str(t.get("prompt", t.get("content"))) for t in prompt)
                id_ = f"{task}/{counts[model, task] + int(key)}"
                question = Question(id_, None, listed_options(prompt, gold), gold, task)
                replies = record["prediction"]
                for reply in replies if isinstance(replies, list) else [replies]:
                    yield Entry(f"{path}, record {key}", question, model, reply)
            counts[model, task] += len(records)


def _task_and_part(path: Path, paths: set[Path]) -> tuple[str, int]:
    """A large data set is split into name_0.json, name_1.json and so on, each numbered from 0."""
    task, _, part = stem(path).rpartition("_")
    is_split = part.isdecimal() and path.with_name(f"{task}_0.json") in paths
    return (task, int(part)) if is_split else (stem(path), 0)
