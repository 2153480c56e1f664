"""What the tools' logs have in common."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..documents import json_values
from ..files import read_text
from ..options import Options
from ..table import Table, warn

Record = dict[str, Any]

_OPTION_LINE = re.compile(r"^ *\(?([A-Z])[).:] +(\S.*)", re.MULTILINE)


class Run(NamedTuple):
    model: str
    task: str
    time: str  # Any text that sorts as the times do
    path: Path


def latest_runs(runs: Iterable[Run]) -> list[Run]:
    """A tool's folder keeps every run. Only each model's latest run of a task is read."""
    repeats: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        repeats.setdefault((run.model, run.task), []).append(run)
    for (model, task), found in repeats.items():
        if len(found) > 1:
            warn(
                f"{len(found)} runs of {task} by {model}; only the latest, {max(found).path}, is "
                "read. Name the files to choose another."
            )
    return [max(found) for found in repeats.values()]


def log_table(path: Path, records: Sequence[Record], lines: Sequence[int] | None = None) -> Table:
    """Return a row per response, whose fields are named after their meanings."""
    for record in records:
        if isinstance(texts := record.get("options"), list):
            record["options"] = Options(tuple(map(str, texts)))
    unit, numbers = ("line", lines) if lines else ("record", range(1, len(records) + 1))
    table = Table.of(str(path), unit, numbers, records, path=path, is_log=True)
    for name in ("question", "options", "domain"):
        if all(cell is None for cell in table.columns.get(name, ())):
            table.columns.pop(name, None)
    return table


def json_document(path: Path) -> Any:
    return json.loads(read_text(path))


def json_lines(path: Path) -> list[tuple[int, Any]]:
    """Return the records of JSON Lines or of a JSON array, each after its number."""
    values, lines = json_values(str(path), read_text(path))
    is_array = len(values) == 1 and isinstance(values[0], list)
    return list(enumerate(values[0], 1) if is_array else zip(lines, values, strict=True))


def message_text(content: Any) -> str:
    """Return the text of a chat message, without its reasoning parts."""
    if isinstance(content, list):
        return "\n".join(p["text"] for p in content if p["type"] in ("text", "output_text"))
    return str(content or "")


def listed_options(prompt: str, gold: Any) -> list[str] | None:
    """Return the last list of lettered options in a prompt, if the gold is one of its letters."""
    if not (right := re.fullmatch(r"\s*\(?([A-Z])\)?\s*", gold if isinstance(gold, str) else "")):
        return None
    options: list[str] = []
    for letter, text in _OPTION_LINE.findall(prompt):
        if letter == "A":
            options = []
        if letter == chr(ord("A") + len(options)):
            options.append(text.strip())
    return options if len(options) > max(ord(right[1]) - ord("A"), 1) else None
