"""Run folders of HELM, each with a ``scenario_state.json``."""

import re
from collections.abc import Iterator
from pathlib import Path

from ..._storage.contents import reading
from ..._storage.errors import ReadError
from ..options import Options
from ..source import Settings
from ..table import Table
from .logs import Record, json_document, log_table


def is_log(path: Path, head: bytes) -> bool:
    return path.name.removesuffix(".gz") == "scenario_state.json"


def read(paths: list[Path], settings: Settings) -> Iterator[Table]:
    for path in paths:
        with reading(path, "a HELM run"):
            run, folder = json_document(path), path.absolute().parent.name
            adapter = run["adapter_spec"]
            if re.search("separate|language_modeling|ranking", adapter["method"]):
                raise ReadError(
                    f"{path}: the method {adapter['method']} writes no answers. Run the scenario "
                    "with multiple_choice_joint or generation."
                )
            # The folder is named after the scenario, its arguments and the model.
            task = re.sub(r"[,:_]model(?:_deployment)?=[^,]*", "", folder)
            task = task if "model=" in folder else "helm"
            states = [x for x in run["request_states"] if not x["instance"].get("perturbation")]
            yield log_table(path, [x for s in states for x in _records(task, adapter["model"], s)])


def _records(task: str, model: str, state: Record) -> Iterator[Record]:
    instance, shown = state["instance"], state.get("output_mapping") or {}
    right = [r["output"]["text"] for r in instance["references"] if "correct" in r["tags"]]
    texts = tuple(shown.values())
    failed = [{"text": None, "finish_reason": {"reason": "error"}}]
    for completion in (state.get("result") or {}).get("completions") or failed:
        yield {
            "id": f"{task}/{instance['id']}",
            "question": instance["input"]["text"],
            "options": Options(texts, tuple(shown)) if shown else None,  # By letter or by number
            "gold": [chr(ord("A") + texts.index(text)) for text in right] if shown else right,
            "domain": re.sub(r"[,:_]method=.*", "", task),
            "model": model,
            "reply": completion["text"],
            "finish_reason": (completion.get("finish_reason") or {}).get("reason"),
        }
