"""Other tools' logs. Each module has ``is_log``, and ``read``, which gives tables of responses."""

from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from ..._storage.contents import FilePath, load_bytes
from ..files import data_files, suffix, visible_files
from . import argilla, helm, inspect_ai, label_studio, lm_eval, openai_batch, opencompass

_TOOLS = (helm, inspect_ai, opencompass, lm_eval, openai_batch, label_studio, argilla)


def tool_of(file: Path) -> ModuleType | None:
    is_json = suffix(file) in (".json", ".jsonl")
    head = load_bytes(file, first=1 << 20).replace(b"\0", b"") if is_json else b""
    return next((tool for tool in _TOOLS if tool.is_log(file, head)), None)


def sorted_out(paths: Iterable[FilePath]) -> tuple[dict[ModuleType, list[Path]], list[Path]]:
    """Return each tool's logs, and the other data files. JSON beside logs is their summaries."""
    logs: dict[ModuleType, dict[Path, None]] = {}
    others: list[Path] = []
    for path in paths:
        found = {file: tool for file in visible_files(path) if (tool := tool_of(file))}
        for file, tool in found.items():
            logs.setdefault(tool, {})[file] = None
        files = [file for file in data_files(path) if file not in found]
        is_work_folder = not {helm, opencompass}.isdisjoint(found.values())
        others += [x for x in files if not (is_work_folder or (found and suffix(x) == ".json"))]
    return {tool: list(files) for tool, files in logs.items()}, list(dict.fromkeys(others))
