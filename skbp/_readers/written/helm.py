"""Run folders of HELM, each with a ``scenario_state.json``."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._storage.contents import reading
from ..._storage.errors import ReadError
from .entries import FAILED, Entry, Question, json_document, stop_problem


def is_log(path: Path) -> bool:
    return path.name.removesuffix(".gz") == "scenario_state.json"


def read(paths: list[Path]) -> Iterator[Entry]:
    for path in paths:
        with reading(path, "a HELM run"):
            run = json_document(path)
            adapter = run["adapter_spec"]
            if re.search("separate|language_modeling|ranking", adapter["method"]):
                raise ReadError(
                    f"{path}: the method {adapter['method']} writes no answers. Run the scenario "
                    "with multiple_choice_joint or generation."
                )
            # The folder is named after the scenario, its arguments and the model.
            task = re.sub(r"[,:_]model(?:_deployment)?=[^,]*", "", path.absolute().parent.name)
            if "model=" not in path.absolute().parent.name:
                task = "helm"
            for state in run["request_states"]:
                if not state["instance"].get("perturbation"):
                    yield from _entries(path, task, adapter["model"], state)


def _entries(path: Path, task: str, model: str, state: dict[str, Any]) -> Iterator[Entry]:
    instance = state["instance"]
    right = [r["output"]["text"] for r in instance["references"] if "correct" in r["tags"]]
    options = list((state.get("output_mapping") or {}).values()) or None
    gold = [chr(ord("A") + options.index(text)) for text in right] if options else right
    domain = re.sub(r"[,:_]method=.*", "", task)
    question = Question(
        f"{task}/{instance['id']}", instance["input"]["text"], options, gold, domain
    )
    place, result = f"{path}, instance {instance['id']}", state.get("result") or {}
    if not result.get("completions"):
        yield Entry(place, question, model, None, problem=FAILED)
    for completion in result.get("completions") or ():
        reason = (completion.get("finish_reason") or {}).get("reason")
        yield Entry(place, question, model, completion["text"], problem=stop_problem(reason))
