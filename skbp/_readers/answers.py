"""Tables of written answers, as responses: wide, with a column per model, or long."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray, Floats, Ints
from .._storage import limits
from .._storage.errors import brief
from .answer_columns import answer_layout
from .cells import (
    LISTS,
    Columns,
    OddRows,
    as_name,
    distinct,
    each,
    is_null,
    number_or_nan,
    squeezed,
)
from .items import agreed_gold, as_key, resolver, stored_items, tidied, whole_rows
from .options import letters
from .qualities import graded_responses, wide_qualities
from .source import UNNAMED, Settings, Source
from .table import OtherContent, Table, refuse_many, warn_of_odd_rows
from .vocabulary import Layout
from .votes import holds_replies


def answer_source(table: Table, settings: Settings, alone: bool) -> Source:
    if table.is_log and "logits" in table.columns:
        raise OtherContent(f"{table.name}: holds scores, and no replies. Read it with read_logits.")
    table = tidied(whole_rows(table), settings.classes)
    layout, odd = answer_layout(table, settings, alone), OddRows()
    if table.listed_fields.intersection(layout.get("model", ())):
        table = _one_row_each(table, layout["model"][0].partition(".")[0])
    items = stored_items(table, layout, odd)
    if odd:
        raise table.error(min(odd), odd[min(odd)])
    if "options" not in items and "n_options" in layout:
        items["options"] = table.parsed(_counted, layout["n_options"])
    options = items.get("options")
    is_listed = settings.classes is not None or (options is not None and pd.notna(options).all())
    resolve = resolver(table, settings, options) if is_listed else None
    items["gold"] = agreed_gold(table, layout, resolve, odd, "gold")
    warn_of_odd_rows(odd, table.place)
    if "models" in layout:
        models = [name.strip() for name in layout["models"]]
        return Source(table, layout, items, _wide(table, layout, settings), models, is_wide=True)
    return Source(table, layout, items, *_long(table, layout, settings))


def _counted(cell: Any) -> Any:
    if not (is_null(cell) or 2 <= number_or_nan(cell) <= limits.MAX_OPTIONS):
        raise ValueError(f"the number of options is {brief(cell)}. Correct it.")
    return None if is_null(cell) else letters(int(number_or_nan(cell)))


def _one_row_each(table: Table, parent: str) -> Table:
    """Give each record in a list, such as an item's annotations, its own row."""
    names = [name for name in table.listed_fields if name.startswith(f"{parent}.")]
    columns = {name: _unlisted(table.columns[name]) for name in names}
    table = table.rows(np.arange(len(table)).repeat(columns[names[0]][1]))
    return replace(table, columns=table.columns | {name: x for name, (x, _) in columns.items()})


def _unlisted(cells: AnyArray) -> tuple[AnyArray, Ints]:
    """Return the items of the cells' lists, and how many each cell has."""
    lists = [(list(cell) or [None]) if isinstance(cell, LISTS) else [cell] for cell in cells]
    return np.fromiter(chain.from_iterable(lists), object), np.fromiter(map(len, lists), int)


def _wide(table: Table, layout: Layout, settings: Settings) -> Columns:
    n, names = len(table), layout["models"]
    limits.check_shape(table.name, n, len(names), 1)
    responses: Columns = {
        "row": np.arange(n).repeat(len(names)),
        "model": np.tile(np.arange(len(names)), n),
        "value": np.stack(table.cells(names), axis=1).ravel(),
    }
    responses["is_reply"] = np.tile([holds_replies(x, settings) for x in table.cells(names)], n)
    by_key = {squeezed(name): name for name in table.columns}
    stated = [by_key.get(f"{squeezed(name)}confidence") for name in names]
    if any(stated):
        layout["confidence"] = list(filter(None, stated))
        responses["confidence"] = np.stack([_confidence(table, x) for x in stated], axis=1).ravel()
    responses |= wide_qualities(table, layout, settings)
    return _one_sample_each(table, layout, responses)


def _long(table: Table, layout: Layout, settings: Settings) -> tuple[Columns, list[str]]:
    names = np.full(len(table), UNNAMED, object)
    if "model" in layout:
        names = table.names(layout["model"][0], "model's name", _model_name)
    values = table.columns[(layout.get("answer") or layout["reply"])[0]]
    is_reply = "answer" not in layout or holds_replies(values, settings)
    responses: Columns = {"value": values, "is_reply": np.full(len(table), is_reply)}
    if "confidence" in layout:
        responses["confidence"] = _confidence(table, layout["confidence"][0])
    responses |= graded_responses(table, layout)
    if "finish_reason" in layout:
        responses["finish_reason"] = table.columns[layout["finish_reason"][0]]
    # A failed request whose model is not known adds its item, and nothing else.
    rows = np.flatnonzero(pd.notna(names))
    model, first = distinct(names[rows])
    responses = {"row": rows, "model": model, **{k: x[rows] for k, x in responses.items()}}
    return _one_sample_each(table, layout, responses), names[rows][first].tolist()


def _model_name(cell: Any) -> str | None:
    """MT-Bench lists a judge's model with its prompt, which changes from row to row."""
    return as_name(cell[0] if isinstance(cell, list) and cell else cell)


def _one_sample_each(table: Table, layout: Layout, responses: Columns) -> Columns:
    """Give each item of a list in a cell its own response."""
    values, kinds = responses["value"], set(map(type, responses["value"]))
    if "sample" in layout:
        responses["sample"] = table.parsed(as_key, layout["sample"])[responses["row"]]
    if kinds.intersection(LISTS):
        values, sizes = _unlisted(values)
        responses = {name: column.repeat(sizes) for name, column in responses.items()}
        responses["listed"] = np.arange(len(values)) - (np.cumsum(sizes) - sizes).repeat(sizes)
        responses["value"], kinds = values, set(map(type, values))
    if kinds & {list, dict}:
        at = next(k for k, value in enumerate(values) if isinstance(value, list | dict))
        raise table.error(responses["row"][at], f"{brief(values[at])} is no answer. Write text.")
    return responses


def _confidence(table: Table, name: str | None) -> Floats:
    def stated(cell: Any) -> float:
        if not (is_null(cell) or number_or_nan(cell) >= 0):
            raise ValueError(f"the confidence {brief(cell)} is no number from 0 up. Correct it.")
        return number_or_nan(cell)

    odd = OddRows()
    column: AnyArray = table.columns[name] if name else np.full(len(table), None)
    numbers = each(stated, column, odd=odd).astype(float)
    refuse_many(odd, len(table), table.place)
    warn_of_odd_rows(odd, table.place, "read without a confidence")
    return numbers
