"""Where a task's classes come from: a file that lists them, or the labels and the votes."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._data.arrays import AnyArray
from .._data.fields import object_column
from .._storage.contents import FilePath
from .._storage.errors import ReadError, brief
from .answers import answer_layout
from .cells import LISTS, as_name, distinct, each, folded, is_null, number_or_nan, sample, where
from .files import read_text
from .gold import NO_ANSWER, TAGS, class_finder, tags_in
from .inputs import Inputs
from .items import tidied
from .questions import question_layout
from .source import Settings
from .table import OtherContent, Table, one_spelling
from .vocabulary import Layout, answer_as_gold, name_it

_MOST_STEPS, _LONGEST_NAME = 12, 4  # Of a rating scale; in words
_NO_LABELS = {"error", "failed", "timeout", "invalid", "refused", "refusal", "parse error"}


def read_classes(file: FilePath) -> dict[Any, str | None]:
    """Return the classes in a file with one ``name`` or ``name: description`` on each line."""
    path = Path(file).expanduser()
    if not path.is_file():
        raise ReadError(
            f"{path}: there is no such file of classes. Give a list of names (--classes spam,ham), "
            "a file with one on each line, or 'auto' to take them from the labels."
        )
    entries = [
        line.strip().partition(": ") for line in read_text(path).splitlines() if line.strip()
    ]
    names = numbers_if_all([name.strip() for name, _, _ in entries])
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ReadError(f"{path}: the class {twice!r:.80} is listed twice. Remove one.")
    return {name: text.strip() or None for name, (_, _, text) in zip(names, entries, strict=True)}


def numbers_if_all(names: list[Any]) -> list[Any]:
    """Turn names into numbers if each is one written plainly, as the steps of a rating are."""
    for kind in (int, float):
        with suppress(ValueError):
            pairs = [(str(name), kind(str(name))) for name in names]
            if all(name in (str(x), f"{x:g}") and math.isfinite(x) for name, x in pairs):
                return [number for _, number in pairs]
    return names


def classes_in(inputs: Inputs, settings: Settings, has_votes: bool) -> list[Any]:
    """Return the gold labels and any other label on which two models agree, sorted."""
    stored = inputs.archives if has_votes else []
    if known := next((x.X.classes for x in stored if x.X.classes), None):
        return known
    tables = inputs.tables if has_votes else [table for table, _ in inputs.question_tables()]
    tables = [tidied(table, None) for table in tables]
    ordered = settings.ordered
    layouts = _layouts(tables, settings, has_votes)
    columns = [x.gold for x in stored if x.X.free_form]
    # With no other label, a column such as "category" holds the labels, and not domains.
    for meaning in ("gold",) if has_votes else ("gold", "domain"):
        if not any(map(sample, columns)):
            columns += [
                own for x, layout in layouts for own in x.cells(layout.get(meaning, ())[:1])
            ]
    labels = _names(np.concatenate([object_column([]), *columns]), inputs.name)
    if has_votes:
        find = class_finder(labels)
        layouts = _layouts(tables, settings._replace(classes=labels or None), True)
        agreed = [vote for table, layout in layouts for vote in _agreed(table, layout, find)]
        labels += {folded(name): name for name in agreed if _may_be_a_label(name)}.values()
    names = sorted(numbers_if_all(labels))
    if len(names) < 2:
        raise ReadError(
            f"{inputs.name}: the labels are {brief(names)}, which are too few to be the classes. "
            f"Name their column with {name_it('answer')}, or list the classes."
        )
    numbers = [number_or_nan(name) for name in names]
    if ordered and np.isnan(numbers).any():
        raise ReadError(
            f"{inputs.name}: the labels {names!r:.200} are not numbers, so their order is not "
            "known. List the classes from low to high, as in --classes poor,fair,good."
        )
    are_means = len(names) > _MOST_STEPS or isinstance(names[0], str)
    if ordered and are_means and not all(map(float.is_integer, numbers)):
        return list(range(math.floor(min(numbers)), math.ceil(max(numbers)) + 1))
    return names


def _layouts(
    tables: list[Table], settings: Settings, has_votes: bool
) -> list[tuple[Table, Layout]]:
    found = []
    with warnings.catch_warnings(action="ignore"):  # Reading the tables will say it all again.
        for table in tables:
            with suppress(OtherContent):
                if has_votes:
                    found.append((table, answer_layout(table, settings, len(tables) == 1)))
                else:
                    columns = {"options": [], **answer_as_gold(settings.columns)}
                    found.append(
                        (table, question_layout(table, settings._replace(columns=columns)))
                    )
    return found


def _names(labels: AnyArray, source: str) -> list[str]:
    codes, first = distinct(labels)
    counts = Counter[str]()
    for cell, count in zip(labels[first], np.bincount(codes).tolist(), strict=True):
        if isinstance(cell, LISTS) and len(cell) > 1:
            raise ReadError(f"{source}: the label {brief(cell)} names several classes. {TAGS}")
        if not is_null(cell := next(iter(cell), None) if isinstance(cell, LISTS) else cell):
            counts[as_name(cell) or ""] += count
    for name in counts:
        if len(tags := tags_in(name)) > 1 and (name[0] == "[" or counts.keys() & set(tags)):
            raise ReadError(
                f"{source}: the label {brief(name)} seems to name several classes. {TAGS} If it is "
                "one class, list the classes (--classes)."
            )
    commonest_first = object_column([name for name, _ in counts.most_common()])
    return list(set(one_spelling(commonest_first, "labels", source)))


def _agreed(table: Table, layout: Layout, find: Callable[[Any], Any]) -> list[str]:
    """Return the votes that are no known class, and that two models gave on the same item."""
    if "models" in layout:
        votes = np.concatenate(table.cells(layout["models"]))
        items: AnyArray = np.tile(np.arange(len(table)), len(layout["models"]))
    elif "answer" in layout and (keys := layout.get("id") or layout.get("question")):
        votes, items = table.columns[layout["answer"][0]], distinct(*table.cells(keys))[0]
    else:
        return []
    new = where(
        lambda x: not (isinstance(x, (*LISTS, dict)) or is_null(x)) and find(x) is None, votes
    )
    pairs, first = distinct(items[new], votes[new])
    return list(dict.fromkeys(each(as_name, votes[new][first[np.bincount(pairs) > 1]])))


def _may_be_a_label(vote: str) -> bool:
    is_short = len(vote.split()) <= _LONGEST_NAME and not re.search(r"[.!]$|: ", vote)
    return is_short and folded(vote) not in NO_ANSWER | _NO_LABELS
