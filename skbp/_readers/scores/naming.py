"""Whose scores a file holds, and of which task, where only its path can say."""

import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ..._data.fields import object_column
from ..._data.labels import UNLABELLED
from ..._data.logits import replaced
from ..._storage.errors import ReadError, brief
from ..._warnings import ReadWarning
from .joining import Part, path_steps, question_ids, task_name, varying_steps
from .tables import UNNAMED

MODEL_FROM = ("file", "folder")
_CHOOSE = "Say which with model_from='folder' or 'file' (--model-from)."
_Naming = list[tuple[str, str]]  # Each file's model and task


def named_by_path(parts: Sequence[Part], model_from: str | None) -> list[Part]:
    """Name each unnamed model after the step of the paths under which the files agree."""
    unnamed = [part for part in parts if part.scores.X.models == [UNNAMED]]
    if not unnamed:
        return list(parts)
    paths = path_steps(unnamed)
    varying = varying_steps(paths)
    # Step 0 is the file's own name. A folder per model is the commonest layout, so folders lead.
    steps = [k for k in varying if model_from != ("file" if k else "folder")]
    namings = [_naming(paths, k, varying) for k in steps or [int(model_from == "folder")]]
    grids = [naming for naming in namings if _is_grid(naming)]
    # Where every file has a model of its own, the rest of its path is no task.
    flat = [[(m, "") for m, _ in x] for x in namings[::-1] if len(dict(x)) == len(x)]
    candidates = grids + flat or [x for x in namings if model_from and len(set(x)) == len(x)]
    if not candidates:
        raise ReadError(
            f"{unnamed[0].file}: whose scores are these? Add a column named model, or name the "
            f"files or their folders after the models. {_CHOOSE}"
        )
    agreeing = [naming for naming in candidates if _agrees(unnamed, naming)]
    if not agreeing and varying == [0]:
        grids = [naming for naming in _split_names(paths) if _is_grid(naming)]
        agreeing = [naming for naming in grids if _agrees(unnamed, naming)]
    agreeing = agreeing or candidates[:1]
    if len(agreeing) > 1 and agreeing[1] in grids:
        first, second = (brief(list(dict(naming))) for naming in agreeing[:2])
        message = f"the models are taken to be {first}, but could be {second}. {_CHOOSE}"
        warnings.warn(f"{unnamed[0].file}: {message}", ReadWarning, stacklevel=2)
    names = iter(agreeing[0])
    return [_renamed(p, *next(names)) if p.scores.X.models == [UNNAMED] else p for p in parts]


def _naming(paths: list[tuple[str, ...]], step: int, varying: list[int]) -> _Naming:
    rest = [k for k in varying if k != step]
    return [(path[step], task_name([path[k] for k in rest], [path[step]])) for path in paths]


def _split_names(paths: list[tuple[str, ...]]) -> list[_Naming]:
    """Return the ways to read every file's name as <model>_<task>, or the other way round."""
    names, ways = [path[0].split("_") for path in paths], []
    for k in range(1, min(map(len, names))):
        for cut in (k, -k):
            halves = [("_".join(name[:cut]), "_".join(name[cut:])) for name in names]
            ways += [tuple(halves), tuple((second, first) for first, second in halves)]
    return [list(way) for way in dict.fromkeys(ways)]


def _is_grid(naming: _Naming) -> bool:
    models, tasks = map(set, zip(*naming, strict=True))
    return len(set(naming)) == len(naming) and 1 < len(tasks) < len(naming) and len(models) > 1


def _agrees(parts: list[Part], naming: _Naming) -> bool:
    """Tell whether the files of each task have questions in common, and say the same of them."""
    by_task: dict[str, list[dict[str, Any]]] = {}
    for (_, (X, gold, _)), (_, task) in zip(parts, naming, strict=True):
        hashes = [None] * len(X) if X.text_hashes is None else X.text_hashes
        facts = zip([None if k == UNLABELLED else k for k in gold], hashes, strict=True)
        by_task.setdefault(task, []).append(dict(zip(question_ids(X) or (), facts, strict=False)))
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


def _renamed(part: Part, model: str, task: str) -> Part:
    X = replaced(part.scores.X, models=[model])
    if task and X.ids is not None:
        X.ids = object_column([f"{task}/{key}" for key in question_ids(X) or X.ids])
    if task and X.domain is None:
        X.domain = object_column([task] * len(X))
    return Part(part.file, part.scores._replace(X=X))
