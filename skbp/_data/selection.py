"""Selecting rows, models and columns, so that everything beside the scores follows them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .fields import PER_ANSWER, PER_QUESTION, object_column


def selected_fields(whole: dict[str, Any], parts: list[Any]) -> dict[str, Any]:
    """Return the attributes of ``X[parts]``, given those of ``X``."""
    rows, models, columns = [*parts, *[slice(None)] * 3][:3]
    if not isinstance(rows, slice):
        rows = np.asarray(rows, dtype=None if len(rows) else np.intp)
    fields = {**whole, "values": whole["values"][(rows, *parts[1:])]}
    selectors: tuple[tuple[Iterable[str], Callable[[Any], Any]], ...] = (
        ((*PER_QUESTION, "features"), lambda column: column[rows]),
        (PER_ANSWER, lambda table: table[rows, models]),
        (("models", "sources"), lambda names: object_column(names)[models].tolist()),
    )
    for names, select in selectors:
        fields.update({n: select(fields[n]) for n in names if fields.get(n) is not None})
    if len(parts) > 2:
        kept = np.arange(whole["values"].shape[2])[columns].tolist()
        fields.update(_column_fields(fields, kept))
    return fields


def _column_fields(fields: dict[str, Any], kept: list[int]) -> dict[str, Any]:
    classes, ranks, options = map(fields.get, ("classes", "ranks", "options"))
    if classes is not None:
        ranks = None if ranks is None else ranks[kept].argsort().argsort()
        return {"classes": [classes[k] for k in kept], "ranks": ranks}
    if options is None:
        return {}
    texts = [[row[k] if k < len(row) else None for k in kept] for row in options]
    real = [[text for text in row if text is not None] for row in texts]
    if all(row[: len(first)] == first for row, first in zip(texts, real, strict=True)):
        return {"options": object_column(real)}
    if fields.get("match") is not None:
        raise ValueError("Free-form candidates cannot be reordered: rows differ in number.")
    return {"options": None}  # Texts cannot describe an absent option before a present one.
