"""Where a task's classes come from: a list, a file, or the gold labels."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._data.logits import Logits
from .._extraction.task import declared_task
from .._readers.parsing.files import decode
from .._readers.parsing.spellings import one_spelling
from .._storage.contents import FilePath, load_bytes
from .._storage.errors import ReadError
from .._warnings import ReadWarning

AUTO = "auto"
_FEWEST_ROWS_PER_CLASS = 10  # Gold answers that repeat so often are likely to be labels.


def class_names(classes: Any, pairwise: bool) -> list[Any] | None:
    """Return the names alone. Pairs have their verdicts by default."""
    return declared_task(classes, False, pairwise, None).classes or None


def read_classes(file: FilePath) -> dict[Any, str | None]:
    """Return the classes in a file with one ``name`` or ``name: description`` on each line."""
    path = Path(file).expanduser()
    if not path.is_file():
        raise ReadError(
            f"{path}: there is no such file of classes. Give a list of names (--classes spam,ham), "
            "a file with one on each line, or 'auto' to take them from the labels."
        )
    lines = [line.strip() for line in decode(path, load_bytes(path), None).splitlines()]
    entries = [line.partition(": ") for line in lines if line]
    names = numbers_if_all([name.strip() for name, _, _ in entries])
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ReadError(f"{path}: the class {twice!r:.80} is listed twice. Remove one.")
    return {name: text.strip() or None for name, (_, _, text) in zip(names, entries, strict=True)}


def numbers_if_all(names: list[Any]) -> list[Any]:
    """Turn names into numbers if each is one written plainly, as the steps of a rating are."""
    for kind in (int, float):
        try:
            numbers = [kind(str(name)) for name in names]
        except ValueError:
            continue
        pairs = zip(names, numbers, strict=True)
        if all(str(name) in (str(x), f"{x:g}") and x - x == 0 for name, x in pairs):
            return numbers
    return names


def classes_of_labels(y: Any, ordered: bool, source: str) -> list[Any]:
    """Return the different gold labels, sorted."""
    labels = [] if y is None else [str(label).strip() for label in y if np.all(pd.notna(label))]
    names = sorted(numbers_if_all(list(set(one_spelling(labels, "labels", source)))))
    if len(names) < 2:
        raise ReadError(
            f"{source}: classes are to be taken from the labels, but those are {names!r:.80}. Name "
            "their column with columns={'answer': ...} (--column answer=NAME), or list the classes."
        )
    if ordered and isinstance(names[0], str):
        raise ReadError(
            f"{source}: the labels {names!r:.200} are not numbers, so their order is not known. "
            "List the classes from low to high, as in --classes poor,fair,good."
        )
    return names


def warn_if_labels(X: Logits, y: Any) -> None:
    """Point out written answers that are probably labels, from which more can be learned."""
    if not X.free_form or y is None:
        return
    gold = [answer for answer in y if isinstance(answer, str)]
    if 1 < len(set(gold)) <= len(gold) / _FEWEST_ROWS_PER_CLASS:
        warnings.warn(
            f"The answers are read as free-form, though {len(gold)} rows have only "
            f"{len(set(gold))} different gold answers. If those are labels or ratings, give "
            "classes='auto' (--classes auto); if not, give match (--match).",
            ReadWarning,
            stacklevel=2,
        )
