"""A tool's folder keeps every run. Only each model's latest run of a task is read."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ..._warnings import ReadWarning


class Run(NamedTuple):
    model: str
    task: str
    time: str  # Any text that sorts as the times do
    path: Path


def latest_runs(runs: Iterable[Run]) -> list[Run]:
    repeats: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        repeats.setdefault((run.model, run.task), []).append(run)
    for (model, task), found in repeats.items():
        if len(found) > 1:
            warnings.warn(
                f"{len(found)} runs of {task} by {model}; only the latest, {max(found).path}, is "
                "read. Name the files to choose another.",
                ReadWarning,
                stacklevel=2,
            )
    return [max(found) for found in repeats.values()]
