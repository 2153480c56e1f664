"""Joined scores as beliefs, and logits files as sources to join."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray, Bools, Ints
from .._data.candidates import group_answers
from .._data.fields import PER_ANSWER, object_column
from .._data.labels import UNLABELLED
from .._data.logits import Logits, model_names, replaced
from .._storage import limits
from .._storage.errors import ReadError, brief
from .._storage.logits_file import Scores
from .cells import Columns, as_name, distinct, each, only
from .gold import class_finder
from .join import Joined
from .options import Options
from .source import Settings, Source
from .table import Table, are_few, warn
from .vocabulary import name_it

_ITEM_FIELDS = {"domain": "domain", "group": "groups", "question": "texts", "picked": "picked"}


def archive_source(path: Path, stored: Scores, alone: bool) -> Source:
    """Return a logits file's items and scores. It is ``alone`` if the others have its models."""
    X, gold = stored.X, stored.gold
    items = {
        name: x for name, field in _ITEM_FIELDS.items() if (x := getattr(X, field)) is not None
    }
    keys = X.text_hashes if X.ids is None and not alone else X.ids
    if not alone and (X.models is None or keys is None or None in keys):
        raise ReadError(
            f"{path}: without ids and model names it cannot be joined to files of other models. "
            "Add them, or read it alone."
        )
    items |= {} if keys is None else {"id": each(as_name, keys)}
    if X.text_hashes is not None:  # A hash covers the options only where they are known.
        items["hash" if X.options is None else "whole hash"] = X.text_hashes
    if X.features is not None:
        items["features"] = object_column(list(X.features))
    width = X.shape[2] - X.has_option[:, ::-1].argmax(axis=1)
    is_held = X.has_option if X.free_form else np.arange(X.shape[2]) < width[:, None]
    row, model, position = np.nonzero(X.answered[:, :, None] & is_held[:, None])
    responses: Columns = {"row": row, "model": model, "position": position}
    responses["value"] = X.values[row, model, position]
    responses |= {name: x[row, model] for name in PER_ANSWER if (x := getattr(X, name)) is not None}
    if X.free_form and X.options is not None:
        cells = zip(X.options[row], position, strict=True)
        responses["text"], items["gold"] = object_column([x[k] for x, k in cells]), gold
    else:
        items["gold"] = stored.with_ratings(only(gold != UNLABELLED, gold))
        names = X.options if X.classes is None else object_column([X.classes] * len(X))
        if names is not None:
            items["options"] = each(lambda texts: Options(tuple(map(str, texts))), names)
    table = Table(str(path), "row", np.arange(len(X)), {}, path)
    return Source(table, {}, items, responses, model_names(X), is_wide=True)


def in_class_order(source: Source, classes: list[Any]) -> None:
    """Turn a source's positions into those of the classes, and its gold into classes."""
    items, responses, table = source.items, source.responses, source.table
    listed = items.pop("options", np.full(len(table), None))
    is_plain_table = bool(source.layout) and not table.is_log  # Its header has settled both.
    find = class_finder(classes)

    def places(options: Options | None) -> list[int]:
        found = classes if options is None else [find(text) for text in options.texts]
        if None in found or len(set(found)) != len(classes):
            raise ReadError(
                f"{table.name}: the scores are for {brief(options and options.texts)}, not for the "
                f"classes {brief(classes)}. Declare those that were scored."
            )
        return list(map(classes.index, found))

    order = np.stack(list(each(places, only(not is_plain_table, listed))))
    n = responses["position"][~np.isnan(responses["value"])].max(initial=0) + 1
    if n != len(classes):
        raise ReadError(
            f"{table.name}: {n} scores a row, for {len(classes)} classes. Declare the classes "
            "that were scored."
        )
    responses["position"] = order[responses["row"], responses["position"].clip(max=n - 1)]
    if not is_plain_table:
        rows = zip(order, items["gold"], strict=True)
        items["gold"] = object_column(
            [k if k is None or isinstance(k, float) else classes[own[k]] for own, k in rows]
        )


def scored_beliefs(
    joined: Joined, settings: Settings, stored: list[Logits], **fields: Any
) -> tuple[Logits, AnyArray | None]:
    """Return the scores, and the gold as positions, as classes or as texts."""
    responses, rows, classes = joined.responses, joined.responses["row"], settings.classes
    gold, match = joined.rows["gold"], stored[0].match if stored else None
    if match is not None:
        codes, first = distinct(responses["text"])
        votes = np.exp(responses["value"].clip(max=0))
        texts, n = responses["text"][first].tolist(), len(joined.ids)
        positions, options = group_answers(joined.item[rows], codes, texts, votes, match, n)
        fields |= {"options": options, "match": match}
    elif classes is not None:
        positions = responses["position"]
        fields |= {"classes": classes, "ordered": settings.ordered}
    else:
        positions = joined.in_first_order(responses["position"], rows)
        gold = joined.in_first_order(gold, np.arange(len(gold)))
        if joined.options is not None and pd.notna(joined.options).all():
            fields["options"] = joined.options

    shape = len(joined.ids), len(joined.models)
    scored = ~np.isnan(responses["value"])
    width = len(classes or ()) or int(positions[scored].max(initial=0)) + 1
    limits.check_shape(joined.name, *shape, width)
    cell = joined.cell
    answered = _whole_answers(joined, positions, scored, width if classes else 0, match is None)
    values = np.full((shape[0] * shape[1], width), -np.inf, responses["value"].dtype)
    kept = scored & answered[cell]
    values[cell[kept], positions[kept]] = responses["value"][kept]
    values[~answered] = np.nan
    for name, unknown in PER_ANSWER.items():
        if name in responses:
            known = pd.notna(responses[name])
            fields[name] = np.full(shape, unknown)
            fields[name].reshape(-1)[cell[known]] = responses[name][known]
    views = {m: s for X in stored for m, s in zip(X.models or (), X.sources or (), strict=False)}
    if not stored or all(X.models for X in stored):
        fields["models"] = joined.models
        fields["sources"] = [views.get(name, name) for name in joined.models] if views else None
    try:
        X = Logits(values.reshape(*shape, width), **fields)
    except ValueError as error:
        raise ReadError(f"{joined.name}: {error}") from None
    if classes and not X.ordered and (ranked := [x for x in stored if x.ordered]):
        X = replaced(X, ranks=ranked[0].with_classes(classes).ranks)
    return X, joined.fact(gold, "answer")


def _whole_answers(joined: Joined, positions: Ints, scored: Bools, width: int, full: bool) -> Bools:
    """Return which models scored every option of each item. A few may lack some; many may not."""
    cell, rows, n_models = joined.cell, joined.responses["row"], len(joined.models)
    n_cells = len(joined.ids) * n_models
    if len(first := distinct(cell[scored], positions[scored])[1]) < scored.sum():
        at = np.delete(np.flatnonzero(scored), first)[0]
        item, model = divmod(cell[at], n_models)
        raise ReadError(
            f"{joined.place(rows[at])}: a second score from {brief(joined.models[model])} "
            f"for an option of {brief(joined.ids[item])}. Remove one, or check "
            f"{name_it('model')} and {name_it('id')}."
        )
    counts = np.bincount(cell[scored], minlength=n_cells)
    widths = np.full(len(joined.ids), width)
    np.maximum.at(widths, cell[scored] // n_models, positions[scored] + 1)
    partial = full & (counts > 0) & (counts < widths.repeat(n_models))
    problems = joined.responses.get("fault", np.full(len(cell), None))
    faulty = np.flatnonzero(pd.notna(problems) | partial[cell])
    if faulty.size:
        at, n_faulty = faulty[pd.notna(problems[faulty]).argmax()], len(set(cell[faulty]))
        problem = problems[at] or (
            f"model {brief(joined.models[cell[at] % n_models])} lacks the score of an option, or "
            f"differs in its options. Give it {widths[cell[at] // n_models]} scores."
        )
        n_answers = len(set(cell))
        if 5 * n_faulty > n_answers and not are_few(n_faulty, n_answers):
            raise ReadError(f"{joined.place(rows[at])}: {problem}")
        others = f", as are {n_faulty - 1:,} more" * (n_faulty > 1)
        warn(f"{joined.place(rows[at])}: {problem} It is read as a missing answer{others}.")
        counts[cell[faulty]] = 0
    return np.asarray(counts > 0)
