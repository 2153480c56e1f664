"""Whose responses a file holds, and to which task, where only its path can say."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from .._storage.errors import ReadError, brief
from .cells import constant, each
from .files import stem
from .source import UNNAMED, Source
from .table import warn

_CHOOSE = "Say which with model_from='folder' or 'file' (--model-from)."

_Naming = list[tuple[str, str]]  # Each file's model and task


def name_by_path(sources: Sequence[Source], model_from: str | None) -> None:
    """Name each unnamed model after the step of the paths under which the files agree."""
    unnamed = [source for source in sources if source.models == [UNNAMED]]
    if unnamed:
        sources, naming = unnamed, _naming(unnamed, model_from)
    elif all(len(x.models) == 1 and not (x.table.is_log or x.is_wide) for x in sources):
        # A column names each file's model, but its path may still name the task.
        paths, models = _steps(sources), [source.models[0] for source in sources]
        varying = _varying(paths)
        parts = [[path[k] for k in varying] for path in paths]
        naming = list(zip(models, map(_task, parts, models), strict=False))
        if len(naming) < 2 or not _is_grid(naming):
            return
    else:
        return
    for source, (model, task) in zip(sources, naming, strict=True):
        source.models, items, n = [model], source.items, len(source.table)
        if task:
            items["id"] = each("{}/{}".format, constant(task, n), items.get("id", np.arange(n)))
            items.setdefault("domain", constant(task, n))


def _steps(sources: Sequence[Source]) -> list[tuple[str, ...]]:
    """Return each file's name, then its folder's, and so on outwards."""
    files = [source.table.path for source in sources if source.table.path]
    return [(stem(file), *file.absolute().parent.parts[::-1]) for file in files]


def _varying(paths: list[tuple[str, ...]]) -> list[int]:
    """Return the steps at which the paths differ, outermost first."""
    return [k for k, names in enumerate(zip(*paths, strict=False)) if len(set(names)) > 1][::-1]


def _task(parts: Sequence[str], model: str) -> str:
    """Return what is left of some parts of a path without the model's name."""
    word = rf"(?<![^\W_]){re.escape(model)}(?![^\W_])"
    return "/".join(filter(None, (re.sub(word, "", part).strip("_-. ") for part in parts)))


def _naming(sources: list[Source], model_from: str | None) -> _Naming:
    paths = _steps(sources)
    varying = _varying(paths)
    # Step 0 is the file's own name. A folder per model is the commonest layout, so folders lead.
    steps = [k for k in varying if model_from != ("file" if k else "folder")]
    namings = [
        [(p[step], _task([p[k] for k in varying if k != step], p[step])) for p in paths]
        for step in steps or [int(model_from == "folder")]
    ]
    grids = list(filter(_is_grid, namings))
    # Where every file has a model of its own, the rest of its path is no task.
    own = [naming for naming in reversed(namings) if len(dict(naming)) == len(naming)]
    flat = [[(model, "") for model, _ in naming] for naming in own]
    candidates = grids + flat or [x for x in namings if model_from and len(set(x)) == len(x)]
    if not candidates:
        raise ReadError(
            f"{sources[0].table.name}: whose answers are these? Add a column named model, or name "
            f"the files or their folders after the models. {_CHOOSE}"
        )
    agreeing = [naming for naming in candidates if _agrees(sources, naming)]
    if not agreeing and varying == [0]:
        grids = list(filter(_is_grid, _split_names([path[0] for path in paths])))
        agreeing = [naming for naming in grids if _agrees(sources, naming)]
    if len(agreeing) > 1 and agreeing[1] in grids:
        first, second = (brief(list(dict(naming))) for naming in agreeing[:2])
        warn(
            f"{sources[0].table.name}: the models are taken to be {first}, but could be {second}. "
            f"{_CHOOSE}"
        )
    return (agreeing or candidates)[0]


def _split_names(stems: list[str]) -> list[_Naming]:
    """Return the ways to read every file's name as <model>_<task>, or the other way round."""
    names, ways = [name.split("_") for name in stems], []
    for k in range(1, min(map(len, names))):
        for cut in (k, -k):
            halves = [("_".join(name[:cut]), "_".join(name[cut:])) for name in names]
            ways += [tuple(halves), tuple((second, first) for first, second in halves)]
    return [list(way) for way in dict.fromkeys(ways)]


def _is_grid(naming: _Naming) -> bool:
    models, tasks = map(set, zip(*naming, strict=True))
    return len(set(naming)) == len(naming) and 1 < len(tasks) < len(naming) and len(models) > 1


def _agrees(sources: list[Source], naming: _Naming) -> bool:
    """Tell whether the files of each task have items in common, and say the same of them."""
    by_task: dict[str, list[dict[Any, Any]]] = {}
    for source, (_, task) in zip(sources, naming, strict=True):
        items = source.items
        facts = zip(items["gold"], items.get("question", items["gold"]), strict=True)
        keys = items.get("id", items.get("question", range(len(source.table))))
        by_task.setdefault(task, []).append(dict(zip(keys, facts, strict=True)))
    return all(
        not one.keys().isdisjoint(other)
        and all(
            a == b or None in (a, b)
            for key in one.keys() & other.keys()
            for a, b in zip(one[key], other[key], strict=True)
        )
        for files in by_task.values()
        for one, other in pairwise(files)
    )
