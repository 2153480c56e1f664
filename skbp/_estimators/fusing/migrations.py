"""Bringing ensembles that earlier releases stored up to today's attributes."""

from typing import Any

import numpy as np

from ..._method.paper.beliefs import LOG_BELIEF_FLOOR
from ..._method.rows import TaskSummary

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
    task = TaskSummary(N, K, len(attributes["domains_"]))._asdict()
    return {**attributes, "_arrays": arrays, "_task": task}
