"""Where a task's classes come from: a file that lists them, or the labels and the votes."""

import math
import re
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._data.arrays import AnyArray
from .._data.fields import object_column
from .._storage.contents import FilePath
from .._storage.errors import ReadError, brief
from .answer_columns import answer_layout, named_layout
from .cells import LISTS, as_name, distinct, each, folded, is_null, number_or_nan, sample, where
from .files import read_text
from .gold import NO_ANSWER, TAGS, class_finder, refuse_tags
from .inputs import Inputs
from .items import tidied
from .questions import question_layout
from .source import Settings
from .table import OtherContent, Table, one_spelling
from .vocabulary import Layout, answer_as_gold, name_it

_MOST_STEPS, _LONGEST_NAME = 12, 4  # Of a rating scale; in words
_NO_LABEL = re.compile(
    r"\b(error|failed|timeout|timed out|rate limit)\b|^(invalid|refus\w+)$|[.!]$|: "
)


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
    if has_votes:
        stored = list(inputs.found.archives.values())
        if stored and stored[0].X.classes:
            return stored[0].X.classes
        tables = [tidied(table, None) for table in inputs.found.tables]
        columns = [x.gold for x in stored if x.X.free_form]
        columns += [object_column(key.answers) for key in [inputs.found.key] if key]
        layouts = _layouts(tables, settings)
        columns += [x.columns[layout["gold"][0]] for x, layout in layouts if layout.get("gold")]
        labels = _names(columns, inputs.name)
        labels += _agreed(layouts, labels)
    else:
        labels = _names([_labels(x, settings) for x, _ in inputs.question_tables()], inputs.name)
    refuse_tags(labels, inputs.name, "If it is one class, list the classes (--classes).")
    names = sorted(numbers_if_all(labels))
    if len(names) < 2:
        raise ReadError(
            f"{inputs.name}: the labels are {brief(names)}, which are too few to be the classes. "
            f"Name their column with {name_it('answer')}, or list the classes."
        )
    if not settings.ordered:
        return names
    numbers = np.array([number_or_nan(name) for name in names])
    if np.isnan(numbers).any():
        raise ReadError(
            f"{inputs.name}: the labels {names!r:.200} are not numbers, so their order is not "
            "known. List the classes from low to high, as in --classes poor,fair,good."
        )
    is_even = len(set(np.diff(numbers))) == 1 and (numbers % 0.25 == 0).all()
    if (numbers % 1 == 0).all() or (is_even and len(names) <= _MOST_STEPS):
        return names
    return list(range(math.floor(numbers.min()), math.ceil(numbers.max()) + 1))  # These are means.


def _labels(table: Table, settings: Settings) -> AnyArray:
    """Return the labels of texts. With no other, a column such as "category" holds them."""
    table, columns = tidied(table, None), {"options": [], **answer_as_gold(settings.columns)}
    with warnings.catch_warnings(action="ignore"):  # Reading the table will say it all again.
        layout = question_layout(table, settings._replace(columns=columns))
    found = table.cells([*layout.get("gold", ()), *layout.get("domain", ())])
    return next(filter(sample, found), object_column([]))


def _layouts(tables: list[Table], settings: Settings) -> list[tuple[Table, Layout]]:
    """Lay the tables out as if their likeliest labels were the classes."""
    found, alone = [], len(tables) == 1
    for table in tables:
        with suppress(OtherContent), warnings.catch_warnings(action="ignore"):
            guess = settings._replace(classes=_likely_labels(table, settings, alone) or None)
            found.append((table, answer_layout(table, guess, alone)))
    return found


def _likely_labels(table: Table, settings: Settings, alone: bool) -> list[str]:
    """Return those of the gold column, or of the domain, that most of the votes repeat."""
    layout, spare = named_layout(table, settings, alone)
    golds, domains, votes = (
        [set(map(str, sample(cells, 2000))) for cells in table.cells(names)]
        for names in (layout.get("gold", ()), layout.get("domain", ()), spare)
    )

    def n_voting(labels: set[str]) -> int:
        return sum(not labels.isdisjoint(own) for own in votes)

    candidates = list(filter(None, golds)) or [x for x in domains if n_voting(x) > 1]
    return sorted(max(sorted(candidates, key=len), key=n_voting, default=()))


def _names(columns: list[AnyArray], source: str) -> list[str]:
    """Return the distinct labels, each in its commonest spelling."""
    labels = np.concatenate([object_column([]), *columns])
    codes, first = distinct(labels)
    counts = Counter[str]()
    for cell, count in zip(labels[first], np.bincount(codes).tolist(), strict=True):
        if isinstance(cell, LISTS) and len(cell) > 1:
            raise ReadError(f"{source}: the label {brief(cell)} names several classes. {TAGS}")
        if not is_null(cell := next(iter(cell), None) if isinstance(cell, LISTS) else cell):
            counts[as_name(cell) or ""] += count
    commonest_first = object_column([name for name, _ in counts.most_common()])
    return list(set(one_spelling(commonest_first, "labels", source)))


def _agreed(layouts: list[tuple[Table, Layout]], labels: list[str]) -> list[str]:
    """Return the votes that are no known label, and that were given twice on one item."""
    find, counts = class_finder(labels), Counter[tuple[Any, ...]]()

    def is_new(cell: Any) -> bool:
        if isinstance(cell, (*LISTS, dict)) or is_null(cell) or find(cell) is not None:
            return False
        text = folded(str(cell))
        return len(text.split()) <= _LONGEST_NAME and not (
            text in NO_ANSWER or _NO_LABEL.search(text)
        )

    for table, layout in layouts:
        keys = table.cells(layout.get("id") or layout.get("question", ())) or [table.numbers]
        for votes in table.cells(layout.get("models") or layout.get("answer", ())):
            new = where(is_new, votes)
            items = (each(str, key[new]) for key in keys)
            counts.update(zip(each(as_name, votes[new]), *items, strict=True))
    return list({folded(vote): vote for (vote, *_), n in counts.items() if n > 1}.values())
