"""Tables of scores or probabilities, as responses."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray, Floats, Ints
from .._data.fields import object_column
from .._data.logits import Logits
from .._storage import limits
from .._storage.errors import ReadError, brief
from .cells import (
    LISTS,
    Columns,
    OddRows,
    as_number,
    constant,
    distinct,
    each,
    only,
    or_else,
    where,
)
from .gold import class_finder
from .items import (
    agreed_gold,
    are_flags,
    checked_layout,
    drop_verdicts,
    header_of,
    is_true,
    resolver,
    stored_items,
    whole_rows,
)
from .options import Options, letters
from .score_columns import WANTED, ScoreColumns, score_columns
from .source import UNNAMED, Settings, Source
from .table import OtherContent, Table, warn, warn_of_odd_rows
from .unused import warn_of_rival_gold
from .vocabulary import FALLBACKS, Layout, answer_as_gold, name_it

_PRINTED_PAIR = re.compile(r"""[{,]\s*+["']?([^"':,{]++)["']?: *+([^,}]++)""")
_TOO_MANY_FOR_LUCK = 30


def score_source(table: Table, settings: Settings) -> Source:
    if table.is_log:
        return _log_source(table)
    settings = settings._replace(columns=answer_as_gold(settings.columns))
    if (found := score_columns(table, settings)) is None:
        raise OtherContent(f"{table.name}: no scores among {brief(list(table.columns))}. {WANTED}")
    table = whole_rows(replace(table, columns=dict(table.columns)))
    layout = _layout(table, found, settings)
    items = stored_items(table, layout, {})  # Scores can be fused without the options' texts.
    rows, models, marks, cells = _entries(table, layout, found)
    item = np.arange(len(table)) if found.is_wide else _item_of_each_row(items, len(table))
    (model, first), faults = distinct(models), OddRows()
    limits.check_shape(table.name, item.max() + 1, len(first), 1)
    scale, answer = settings.scale or found.scale, distinct(item[rows], model)[0]
    values = _as_logits(table, _numbers(cells, faults), answer, scale)
    positions = _positions(table, settings, items, item, rows, marks)
    responses: Columns = {"row": rows, "model": model, "position": positions, "value": values}
    responses["fault"] = np.full(len(rows), None)
    responses["fault"][list(faults)] = list(faults.values())
    source = Source(table, layout, items, responses, models[first].tolist(), found.is_wide)

    widths = np.zeros(len(table), int)
    np.maximum.at(widths, item[rows], np.where(np.isnan(values), 0, positions + 1))
    if widths.max() < 2:
        at = min(faults, default=0)
        raise table.error(rows[at], faults.get(at, f"a question has only one score. {WANTED}"))
    limits.check_shape(table.name, item.max() + 1, len(first), widths.max())
    numbers = {"0", "1"}.intersection(pd.unique(marks))
    if "option" in layout and numbers and not settings.answer_format:  # The gold counts as they do.
        settings = settings._replace(answer_format="zero-based" if "0" in numbers else "one-based")
    _add_gold(source, settings, item, np.where(widths[item] > 0, widths[item], widths.max()))
    return source


def _item_of_each_row(items: Columns, n_rows: int) -> Ints:
    keys = [cells for name, cells in items.items() if name != "options" or "id" not in items]
    return distinct(*keys)[0] if items.keys() & {"id", "question"} else np.arange(n_rows)


def _log_source(table: Table) -> Source:
    if "logits" not in table.columns:
        raise OtherContent(
            f"{table.name}: a generative task's log holds no scores of options. Run a task whose "
            "output_type is multiple_choice, or read its replies with read_answers."
        )
    layout, scores = {name: [name] for name in table.columns}, table.columns["logits"]
    items = stored_items(table, layout, {}) | {"gold": table.columns["gold"]}
    rows = np.arange(len(table)).repeat(list(map(len, scores)))
    responses = {"row": rows, "model": np.zeros_like(rows), "value": np.concatenate(list(scores))}
    responses["position"] = np.concatenate([np.arange(len(own)) for own in scores])
    return Source(table, layout, items, responses, [table.columns["model"][0]])


def _layout(table: Table, found: ScoreColumns, settings: Settings) -> Layout:
    with header_of(table, {**settings.columns, **found.layout}) as header:
        header.layout["flag"] = drop_verdicts(table, header)
        header.take_options_if_whole()
        header.take_item()
        if "question" not in header.layout:
            header.take("id", [*FALLBACKS["id"], "unnamed0", "column1"])
    layout = checked_layout(table, header, settings)
    by_order = "id" in settings.columns and not layout.keys() & {"model", "option"}
    if not (found.is_wide or by_order or layout.keys() & {"id", "question"}):
        raise ReadError(
            f"{table.name}: no column tells the questions apart. Name one with {name_it('id')}. "
            "An empty list there joins each model's file by the order of its rows."
        )
    return layout


def _entries(
    table: Table, layout: Layout, found: ScoreColumns
) -> tuple[Ints, AnyArray, AnyArray, AnyArray]:
    """Return the row, the model, the option's mark and the cell of every score, row by row."""
    n, parts = len(table), list[tuple[Any, ...]]()
    named = {x: table.names(layout[x][0], x) for x in ("model", "option") if x in layout}
    for name, (model, mark) in found.owners.items():
        models = constant(model, n) if model else named.get("model", constant(UNNAMED, n))
        marks = constant(mark, n) if mark else named.get("option")
        if marks is not None:
            parts.append((np.arange(n), models, marks, table.columns[name]))
        else:
            pairs = zip(table.columns[name], models, strict=True)
            listed = [(row, *x) for row, pair in enumerate(pairs) for x in _listed(*pair)]
            numbers, *rest = zip(*listed, strict=True)
            parts.append((np.array(numbers), *map(object_column, rest)))
    rows, models, marks, cells = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    order = rows.argsort(kind="stable")
    return rows[order], models[order], each(_plain, marks)[order], cells[order]


def _listed(cell: Any, model: str) -> Iterator[tuple[str, str, Any]]:
    """Yield the scores in one cell: a list, a mapping by option, or one of those for each model."""
    if isinstance(cell, str) and cell.startswith("{"):
        cell = dict(_PRINTED_PAIR.findall(cell)) or cell
    if isinstance(cell, dict) and cell:
        for key, item in cell.items():
            if model == UNNAMED and isinstance(item, (*LISTS, dict)):
                yield from _listed(item, str(key))
            else:
                yield model, str(key), item
        return
    if isinstance(cell, str):
        if cell.startswith(("tensor(", "array(")):
            cell = cell[cell.find("[") : cell.rfind("]")]
        cell = re.split(r"[\s,]+", cell.strip("[] "))
    for k, item in enumerate((list(cell) or [None]) if isinstance(cell, LISTS) else [cell]):
        yield model, f"#{k}", item


def _plain(mark: str) -> str:
    """Return "(B)" as "b", and an option's text as it is."""
    short = mark.strip("(). ").lower()
    return short if re.fullmatch(r"[a-z]|\d{1,3}", short) else mark.strip()


def _numbers(cells: AnyArray, faults: OddRows) -> Floats:
    with suppress(ValueError, TypeError, OverflowError):  # A table may have millions of plain ones.
        if not np.isposinf(values := cells.astype(float)).any():
            return values
    return each(as_number, cells, odd=faults).astype(float)


def _positions(
    table: Table, settings: Settings, items: Columns, item: Ints, rows: Ints, marks: AnyArray
) -> Ints:
    """Place the options, which may be marked by class, letter, number or text."""
    given, classes = set(pd.unique(marks)), settings.classes or []
    named = {mark: class_finder(classes)(mark) for mark in given}
    if None not in named.values():
        return each(lambda mark: classes.index(named[mark]), marks).astype(int)
    numbers = [str(n) for n in range(0 if "0" in given else 1, limits.MAX_OPTIONS + 2)]
    series = ascii_lowercase, numbers, [f"#{k}" for k in range(len(given))]
    places = {mark: k for marked in series for k, mark in enumerate(marked)}
    if given <= places.keys():
        return each(places.get, marks).astype(int)
    if classes:
        stray = min(mark for mark in given - places.keys() if named[mark] is None)
        raise ReadError(f"{table.name}: {brief(stray)} is not one of the classes. Add it there.")
    # Texts stand as they are listed, or else as they first appear.
    texts: dict[int, dict[str, None]] = {}
    for key, mark in zip(item[rows].tolist(), marks, strict=True):
        texts.setdefault(key, {})[mark] = None
    listed = items.get("options", np.full(len(table), None))
    items["options"] = each(lambda own, key: own or Options(tuple(texts[key])), listed, item)

    def place(options: Options, mark: str) -> int:
        if mark not in (own := [_plain(text) for text in options.texts]):
            raise ReadError(f"{table.name}: {brief(mark)} is none of the options {brief(own)}.")
        return own.index(mark)

    return each(place, items["options"][rows], marks).astype(int)


def _as_logits(table: Table, values: Floats, answer: Ints, scale: str | None) -> Floats:
    """Take logs if the scores are probabilities."""
    finite = np.isfinite(values)
    scores = np.where(finite, values, 0.0)
    if scale is None and scores.min() >= 0 and finite.any():
        totals = np.bincount(answer, scores)[np.bincount(answer, finite) > 0]
        if scores.max() <= 1 and np.allclose(totals, 1, atol=0.02):
            scale = "probabilities"
            warn(
                f"{table.name}: the scores sum to 1, so they are read as probabilities. Say so "
                "with scale='probabilities' (--scale)."
            )
        elif scores.max() <= 1 or np.allclose(totals, 100, atol=2):
            raise ReadError(
                f"{table.name}: the scores could be logits or probabilities. Choose with "
                "scale='logits' or 'probabilities' (--scale)."
            )
    if scale != "probabilities":
        return values
    if scores.min() < 0:
        raise ReadError(
            f"{table.name}: a probability is negative. For logs say scale='logits' (--scale)."
        )
    # A written 0 is a rounded one: as -inf for every model, it would delete the option.
    least = min(np.exp(-20), scores[scores > 0].min(initial=1))
    return np.where(finite, np.log(scores.clip(least)), values)


def _add_gold(source: Source, settings: Settings, item: Ints, widths: Ints) -> None:
    table, layout, items, odd = source.table, source.layout, source.items, OddRows()
    _read_flags_as_gold(table, layout, item)
    if "options" in items:  # Texts that do not match the scores in number say nothing of them.
        fit = where(lambda own, n: own and len(own.texts) == n, items["options"], widths)
        items["options"] = only(fit, items["options"])
    options = None if settings.classes else or_else(items.get("options"), each(letters, widths))
    resolve = resolver(table, settings, options)
    items["gold"] = agreed_gold(table, layout, resolve, odd, "answer")
    warn_of_odd_rows(odd, table.place)
    warn_of_rival_gold(source, settings)


def _read_flags_as_gold(table: Table, layout: Layout, item: Ints) -> None:
    """Where a row is one option, and a column marks the right one, name that option instead."""
    flags = layout.pop("flag", [])
    name = next(iter(layout.get("gold", flags)), "")
    if not (name and "option" in layout and are_flags(each(str, table.columns[name]))):
        return
    right, marks = where(is_true, table.columns[name]), table.columns[layout["option"][0]]
    marked = item[right][distinct(item[right], marks[right])[1]]
    # Otherwise it says the same on all of a question's rows, as a position or a verdict.
    if np.bincount(marked).max(initial=0) == 1:
        table.columns[name], layout["gold"] = only(right, marks), [name]


def warn_if_own_picks(source: Source, settings: Settings, X: Logits, gold: AnyArray | None) -> None:
    """Warn of gold answers that are always what the models chose."""
    is_told = settings.columns.keys() & {"gold", "answer"} or source.table.is_log
    if gold is None or is_told or X.classes or not source.layout.get("gold"):
        return
    scored = X.answered & pd.notna(gold)[:, None]
    picks = np.nan_to_num(X.values, nan=-np.inf).argmax(axis=2)
    if scored.sum() >= _TOO_MANY_FOR_LUCK and (picks == gold[:, None])[scored].all():
        warn(
            f"{source.table.name}: {brief(source.layout['gold'][0])} always names the option with "
            f"the highest score, so it may be the model's own answer. Name the gold with "
            f"{name_it('answer')}; an empty list there says that there is none."
        )
