"""Joining Logits along questions or along models."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from .arrays import AnyArray
from .candidates import group_answers
from .fields import PER_ANSWER, PER_QUESTION, object_column, warn_of_lookalikes
from .values import pad_options

_IDENTIFYING = ("domain", "ids", "text_hashes", "groups")


def joined_fields(parts: Sequence[Any], axis: int) -> dict[str, Any]:
    """Return the attributes of the ``Logits`` that holds all the parts."""
    if axis not in (0, 1, -3, -2):
        raise ValueError("Logits join along questions (axis=0) or models (axis=1) only.")
    axis %= 3
    first = parts[0]
    for part in parts:
        if part.match != first.match or set(part.classes or ()) != set(first.classes or ()):
            raise ValueError(
                f"Cannot join different tasks: {first!r} and {part!r}. Give all parts the same "
                "classes, or the same match."
            )
    if first.classes:
        parts = [part.with_classes(first.classes) for part in parts]
    if axis and len({len(part) for part in parts}) > 1:
        raise ValueError(
            f"Cannot join models of different questions: the parts have {[*map(len, parts)]} rows."
        )
    fields = _along_models(parts) if axis else _along_questions(parts)
    for name, unknown in PER_ANSWER.items():
        if any(getattr(part, name) is not None for part in parts):
            fields[name] = np.concatenate(
                [_or_filled(getattr(part, name), part.shape[:2], unknown) for part in parts], axis
            )
    if "values" not in fields:
        width = max(part.shape[2] for part in parts)
        fields["values"] = np.concatenate([pad_options(p.values, width) for p in parts], axis)
    warn_of_lookalikes(*((fields.get("models"), None) if axis else (None, fields.get("domain"))))
    ranks = next((part.ranks for part in parts if part.ordered), None)
    return {"classes": first.classes, "ranks": ranks, "match": first.match, **fields}


def _along_questions(parts: Sequence[Any]) -> dict[str, Any]:
    named = [part.models for part in parts if part.models]
    if any(models != named[0] for models in named):
        raise ValueError(
            f"Cannot join rows of different models: {named}. Select the same models, in the "
            "same order, with X[:, names]."
        )
    fields = {
        "models": named[0] if named else None,
        "sources": next((part.sources for part in parts if part.sources), None),
    }
    for name in PER_QUESTION:
        known = [getattr(part, name) is not None for part in parts]
        if all(known) if name == "options" else any(known):
            columns = [_or_filled(getattr(part, name), len(part), None) for part in parts]
            fields[name] = np.concatenate(columns)
    if widths := {part.features.shape[1] for part in parts if part.features is not None}:
        if len(widths) > 1:
            raise ValueError(f"Cannot join rows with {sorted(widths)} features. Embed them alike.")
        width = widths.pop()
        fields["features"] = np.concatenate(
            [_or_filled(part.features, (len(part), width), np.float32("nan")) for part in parts]
        )
    return fields


def _along_models(parts: Sequence[Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {n: _shared_column(parts, n) for n in _IDENTIFYING}
    # Models may have seen one question in different words, and the first part's are kept.
    for name in ("texts", "picked", "features"):
        fields[name] = next((x for part in parts if (x := getattr(part, name)) is not None), None)
    if parts[0].free_form and any((part.options != parts[0].options).any() for part in parts):
        fields.update(_merged_candidates(parts))
    else:  # Letters stand in for texts that are not known.
        worded = [part for part in parts if not _only_letters(part.options)]
        fields["options"] = _shared_column(worded or parts, "options")
    names = [name for part in parts for name in part.models or ()]
    if len(names) == sum(part.shape[1] for part in parts):
        if len(set(names)) < len(names):
            repeated = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"models names {repeated!r} twice. Give each model its own name.")
        fields["models"] = names
        if any(part.sources for part in parts):
            fields["sources"] = [name for part in parts for name in part.sources or part.models]
    return fields


def _only_letters(options: AnyArray | None) -> bool:
    return options is None or all(row == list(ascii_uppercase[: len(row)]) for row in options)


def _merged_candidates(parts: Sequence[Any]) -> dict[str, Any]:
    """Return the values and the options, with the parts' equal candidates made one."""
    places = [np.nonzero(part.has_option) for part in parts]
    texts, votes = [], []
    for part, (rows, columns) in zip(parts, places, strict=True):
        texts += [part.options[r][c] for r, c in zip(rows.tolist(), columns.tolist(), strict=True)]
        counts = _or_filled(part.n_samples, part.shape[:2], 0)[rows]
        votes.append(np.nansum(np.exp(part.values[rows, :, columns].clip(max=0)) * counts, axis=1))
    codes, distinct = pd.factorize(object_column(texts))
    merged, options = group_answers(
        np.concatenate([rows for rows, _ in places]),
        codes,
        distinct.tolist(),
        np.concatenate(votes),
        parts[0].match,
        len(parts[0]),
    )
    blocks = []
    targets = np.split(merged, np.cumsum([len(rows) for rows, _ in places]))
    for part, (rows, columns), target in zip(parts, places, targets, strict=False):
        block = np.full((*part.shape[:2], merged.max(initial=0) + 1), -np.inf)
        scores = part.values[rows, :, columns]
        scores[np.isnan(scores)] = -np.inf
        np.logaddexp.at(block.transpose(0, 2, 1), (rows, target), scores)
        block[~part.answered] = np.nan
        blocks.append(block)
    return {"values": np.concatenate(blocks, axis=1), "options": options}


def _or_filled(array: AnyArray | None, shape: Any, unknown: Any) -> AnyArray:
    return np.full(shape, unknown) if array is None else array


def _shared_column(parts: Sequence[Any], name: str) -> AnyArray | None:
    columns = [getattr(part, name) for part in parts if getattr(part, name) is not None]
    for column in columns[1:]:
        if (different := np.flatnonzero(column != columns[0])).size:
            raise ValueError(
                f"Cannot join models of different questions: {name} differs at row "
                f"{different[0]}. Put the rows in the same order first."
            )
    return columns[0] if columns else None
