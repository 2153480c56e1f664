"""Tables of scores or probabilities, as responses."""

import re
from collections.abc import Iterator
from dataclasses import replace
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray, Floats, Ints
from .._data.fields import object_column
from .._storage import limits
from .._storage.errors import ReadError, brief
from .cells import LISTS, Columns, OddRows, as_name, as_number, constant, distinct, each, where
from .gold import class_finder
from .items import (
    FLAGS,
    agreed_gold,
    checked_layout,
    header_of,
    is_true,
    is_verdict,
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
    declared = {} if table.is_log else answer_as_gold(settings.columns)
    settings = settings._replace(columns=declared)
    if (found := score_columns(table, settings)) is None:
        raise OtherContent(f"{table.name}: no scores among {brief(list(table.columns))}. {WANTED}")
    table = _without_units(whole_rows(table), found)
    layout = _layout(table, found, settings)
    items = stored_items(table, layout, {})  # Scores can be fused without the options' texts.
    rows, models, marks, cells = _entries(table, layout, found)
    # The rows of one item, and the entries of one model's answer to it
    keys = [items[name] for name in ("id", "key", "system", "domain", "question") if name in items]
    keys += [items["options"]] if "options" in items and "id" not in items else []
    item = distinct(*keys)[0] if keys and not found.is_wide else np.arange(len(table))
    model, first = distinct(models)
    limits.check_shape(table.name, item.max() + 1, len(first), 1)

    faults = OddRows()
    values = _numbers(cells, faults)
    positions = _positions(table, settings, items, item, rows, marks)
    scale = "logits" if table.is_log else settings.scale or found.scale
    values = _as_logits(table, values, distinct(item[rows], model)[0], scale)
    responses: Columns = {"row": rows, "model": model, "position": positions, "value": values}
    responses["fault"] = np.full(len(rows), None)
    responses["fault"][list(faults)] = list(faults.values())
    source = Source(table, layout, items, responses, models[first].tolist(), found.is_wide)

    widths = np.zeros(len(table), int)
    np.maximum.at(widths, item[rows], np.where(np.isnan(values), 0, positions + 1))
    if widths.max() < 2:
        raise ReadError(f"{table.name}: each question has only one score, or none. {WANTED}")
    limits.check_shape(table.name, item.max() + 1, len(first), widths.max())
    numbers = {mark for mark in pd.unique(marks) if mark in ("0", "1")}
    if "option" in layout and numbers and not settings.answer_format:  # The gold counts as they do.
        settings = settings._replace(answer_format="zero-based" if "0" in numbers else "one-based")
    _add_gold(source, settings, item, np.where(widths[item] > 0, widths[item], widths.max()))
    return source


def _layout(table: Table, found: ScoreColumns, settings: Settings) -> Layout:
    with header_of(table, {**settings.columns, **found.layout}) as header:
        flags = [key for key, name in header.free.items() if is_verdict(table, name)]
        header.take("flag", flags if "option" in found.layout else [])
        header.free = {key: name for key, name in header.free.items() if key not in flags}
        header.take_options(strict=False)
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


def _without_units(table: Table, found: ScoreColumns) -> Table:
    """Leave out a first row of units, as spreadsheets have it."""
    first = [table.columns[name][0] for name in found.owners]
    has_no_id = next(iter(table.columns.values()))[0] is None
    if (
        len(table) > 2
        and has_no_id
        and all(re.fullmatch(r"\D+", x or "0") for x in map(str, first))
    ) and None not in first:
        warn(f"{table.place(0)}: skipped, as it holds units and is no question.")
        return table.rows(slice(1, None))
    return table


def _entries(
    table: Table, layout: Layout, found: ScoreColumns
) -> tuple[Ints, AnyArray, AnyArray, AnyArray]:
    """Return the row, the model, the option's mark and the cell of every score, row by row."""
    n, named = len(table), {}
    for meaning in ("model", "option"):
        if meaning in layout:
            named[meaning] = table.parsed(as_name, layout[meaning][:1])
            if (empty := pd.isna(named[meaning])).any():
                raise table.error(empty.argmax(), f"the {meaning} is empty. Fill it in.")
    parts = []
    for name, (model, mark) in found.owners.items():
        models = constant(model or UNNAMED, n) if model or "model" not in named else named["model"]
        if mark or "option" in named:
            marks = constant(mark, n) if mark else named["option"]
            parts.append((np.arange(n), models, marks, table.columns[name]))
        else:
            pairs = zip(table.columns[name], models, strict=True)
            listed = [(row, *x) for row, cell in enumerate(pairs) for x in _listed(*cell)]
            rows, *rest = map(object_column, zip(*listed, strict=True))
            parts.append((rows.astype(int), *rest))  # type: ignore[arg-type]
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
    try:  # Plain numbers, of which a table may have millions
        if not np.isposinf(values := cells.astype(float)).any():
            return values
    except (ValueError, TypeError, OverflowError):
        pass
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
    listed = items.get("options", np.full(len(table), None))
    if "options" in items:  # Texts that do not match the scores in number say nothing of them.
        items["options"] = each(lambda x, n: x if x and len(x.texts) == n else None, listed, widths)
    if names := _flag_of_the_right_option(table, layout, item):
        flagged = where(is_true, table.columns[names[0]])
        column = np.where(flagged, table.columns[layout["option"][0]], np.array(None))
        source.table = table = replace(table, columns={**table.columns, names[0]: column})
        layout["gold"] = names
    layout.pop("flag", None)
    bare = each(letters, widths)
    shown = np.where(pd.isna(items.get("options", listed)), bare, items.get("options", listed))
    # Beside scores, a number is a position if it can be: the options' texts are only a last resort.
    classes_listed = settings.classes is not None and "options" in items and table.is_log
    reading = settings._replace(classes=None) if classes_listed else settings
    if table.is_log:
        reading = reading._replace(answer_format="zero-based")
    for options in (bare, shown):
        resolve = resolver(table, reading, options if reading.classes is None else None)
        try:
            odd.clear()
            items["gold"] = agreed_gold(table, layout, resolve, odd, "answer")
        except ReadError:
            if options is shown or "options" not in items:
                raise
        else:
            if (not odd and pd.notna(items["gold"]).any()) or "options" not in items:
                break
    if reading.classes is not None:
        items["gold"] = each(lambda name: name if name is None else (name,), items["gold"])
    warn_of_odd_rows(odd, table.place)
    warn_of_rival_gold(source, settings, resolve)


def _flag_of_the_right_option(table: Table, layout: Layout, item: Ints) -> list[str]:
    """Where a row is one option, return the column that marks the right one, if any does."""
    names = (layout.get("gold") or layout.get("flag", []))[:1] if "option" in layout else []
    if not names or not set(each(lambda x: str(x).lower(), table.columns[names[0]])) <= FLAGS:
        return []
    right = where(is_true, table.columns[names[0]])
    marked = distinct(item[right], table.columns[layout["option"][0]][right])[1]
    # Otherwise it says the same on all of a question's rows, as a position or a verdict.
    return names if np.bincount(item[right][marked]).max(initial=0) == 1 else []


def warn_if_own_picks(source: Source, values: Floats, gold: Ints) -> None:
    """Warn of gold answers that are always what the models chose."""
    scored = ~np.isnan(values).any(axis=2) & (gold >= 0)[:, None]
    picks = np.nan_to_num(values, nan=-np.inf).argmax(axis=2)
    if scored.sum() >= _TOO_MANY_FOR_LUCK and (picks == gold[:, None])[scored].all():
        warn(
            f"{source.table.name}: {brief(source.layout['gold'][0])} always names the option with "
            f"the highest score, so it may be the model's own answer. Name the gold with "
            f"{name_it('answer')}; an empty list there says that there is none."
        )
