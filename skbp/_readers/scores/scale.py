"""What a table's numbers are: logits or probabilities."""

import math
import unicodedata
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from ..._data.logits import Logits
from ..._storage.errors import ReadError, brief
from ..._warnings import ReadWarning
from ..parsing.tables import is_blank


def as_number(value: Any) -> float:
    """Read a score as people and spreadsheets write it; NaN if there is none."""
    if type(value) is str:
        try:
            if (number := float(value)) != math.inf:
                return number
        except ValueError:
            value = unicodedata.normalize("NFKC", value)
    text = "" if is_blank(value) else str(value).strip().replace("\u2212", "-").replace(",", ".")
    if text.lower() in ("", "-", "na", "n/a", "#n/a", "null", "none"):
        return math.nan
    with suppress(ValueError):
        if (number := float(text[:-1]) / 100 if text.endswith("%") else float(text)) != math.inf:
            return number
    raise ValueError(f"the score {brief(value)} is not a number. Mend it, or leave it empty.")


def to_logits(X: Logits, scale: str | None, name: str) -> None:
    """Take logs in place if the scores are probabilities."""
    finite = np.isfinite(X.values)
    scores = np.where(finite, X.values, 0.0)
    totals = scores.sum(axis=2)[X.answered]
    in_range = scores.min() >= 0 and scores.max() <= 1
    if scale is None and scores.min() >= 0:
        if in_range and np.allclose(totals, 1, atol=0.02):
            scale = "probabilities"
            warnings.warn(
                f"{name}: the scores sum to 1, so they are read as probabilities. "
                "Say so with scale='probabilities' (--scale).",
                ReadWarning,
                stacklevel=2,
            )
        elif in_range or np.allclose(totals, 100, atol=2):
            raise ReadError(
                f"{name}: the scores could be logits or probabilities. "
                "Choose with scale='logits' or 'probabilities' (--scale)."
            )
    if scale == "probabilities":
        if scores.min() < 0:
            raise ReadError(
                f"{name}: question {scores.min(axis=(1, 2)).argmin()} has a negative probability. "
                "For logs use scale='logits' (--scale)."
            )
        # A written 0 is a rounded one: as -inf for every model, it would delete the option.
        X.values[finite] = np.log(
            np.where(scores > 0, scores, min(np.exp(-20), scores[scores > 0].min(initial=1)))
        )[finite]
