"""Bringing ensembles that earlier releases stored up to today's attributes."""

from typing import Any

import numpy as np

from ..._data.arrays import Floats
from ..._method.paper.beliefs import LOG_BELIEF_FLOOR
from ..._method.rows import Task

_FIRST_TERMS = ("propagated", "mixture", "log_belief", "support", "position")


def from_format_1(attributes: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew multiple choice only, and kept all coefficients in one matrix, ``coef``."""
    attributes = {"class_weight": None, "extra_terms": (), **attributes}
    if "classes_" not in attributes:
        return attributes
    N, K = attributes["n_models_"], len(attributes["classes_"])
    arrays = attributes.pop("correction_")
    if arrays is not None:
        arrays = {**arrays, "floor": np.full(N, LOG_BELIEF_FLOOR), "room": arrays["share"]}
        parts = np.split(arrays.pop("coef"), np.cumsum([1, 1, N, N]), axis=1)
        arrays.update(zip(_FIRST_TERMS, [*parts[:-1], parts[-1][:, None]], strict=True))
    task = Task(N, K, len(attributes["domains_"]))._asdict()
    return {**attributes, "_arrays": arrays, "_task": task}


def joined_coefficients(arrays: dict[str, Floats], task: Task) -> Floats:
    """Return ``correction_["coef"]``: the first five terms' coefficients, a row per domain."""
    widths = 1, 1, task.n_models, task.n_models, task.n_options
    parts = [
        np.broadcast_to(arrays[name].reshape(-1, width) if name in arrays else 0.0, shape)
        for name, width in zip(_FIRST_TERMS, widths, strict=True)
        for shape in [(task.n_domains + 1, width)]
    ]
    return np.hstack(parts)
