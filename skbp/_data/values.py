"""What the numbers in a (questions, models, options) array may be, and what they mean."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._warnings import ScoreWarning
from .arrays import Bools, Floats

_ROWS_PER_CHECK = 16_384  # Bounds the temporary masks, whatever the input's size.


def check_values(given: Any) -> Floats:
    """Return ``given`` as a 3-D float array, or name the first place that is not valid."""
    if isinstance(given, pd.DataFrame):
        raise ValueError(
            "Expected logits of shape (questions, models, options), but got a table. Turn "
            "questions into logits with LogitExtractor, or read scores with read_logits."
        )
    try:
        values = np.asarray(given)
        if values.dtype.kind == "c":
            raise TypeError("complex numbers are not supported")
        if values.dtype != np.float32:
            values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Logits must be numbers of shape (questions, models, options): {error}. Pad missing "
            "options with -inf, and turn raw questions into logits with LogitExtractor."
        ) from error
    if values.ndim != 3 or 0 in values.shape[1:]:
        raise ValueError(
            f"Logits must have shape (questions, models, options), but got {values.shape}. Use "
            "X[None] for one question, X[:, None] for one model, or np.stack(per_model, axis=1)."
        )
    for start in range(0, len(values), _ROWS_PER_CHECK):
        block = values[start : start + _ROWS_PER_CHECK]
        if np.count_nonzero(np.isfinite(block)) < block.size:
            _check_gaps(block, start)
    return values


def _check_gaps(block: Floats, first_row: int) -> None:
    for stray, marks, remedy in (
        (np.isposinf(block), None, "+inf. Use a large finite logit for a certain answer."),
        (
            np.isnan(block),
            np.isfinite(block),
            "NaN beside numbers. Use NaN for all options of a model that did not answer, and "
            "-inf for an option that the question lacks.",
        ),
    ):
        if not stray.any():
            continue
        bad = stray.any(axis=2) if marks is None else stray.any(axis=2) & marks.any(axis=2)
        if bad.any():
            row, model = np.argwhere(bad)[0]
            raise ValueError(f"Row {first_row + row}, model {model} holds {remedy}")
    if (empty := np.isneginf(block).all(axis=(1, 2))).any():
        raise ValueError(
            f"Row {first_row + empty.argmax()} is -inf throughout, so it has no options. "
            "Use NaN for a question that no model answered."
        )


def present_options(values: Floats) -> Bools:
    """Return which options each question has; where no model answered, any it may have."""
    scored = np.asarray(np.isfinite(values).any(axis=1))
    if scored.all():
        return scored
    unanswered = ~scored.any(axis=1, keepdims=True)
    return np.asarray(scored | (unanswered & np.isnan(values).any(axis=1)))


def pad_options(values: Floats, width: int) -> Floats:
    """Widen to ``width`` options by adding ones that no question has."""
    if values.shape[2] >= width:
        return values
    padded = np.full((*values.shape[:2], width), -np.inf, dtype=values.dtype)
    padded[:, :, : values.shape[2]] = values
    return padded


def warn_if_probabilities(values: Floats) -> None:
    """Warn when some model's scores, in the first rows, are non-negative and sum to 1."""
    head = values[:64]
    # The usual cases, decided cheaply: argmax costs a fraction of max.
    if head.size == 0 or head.item(head.argmax()) < 0 or head.item(head.argmin()) > 1:
        return
    scores = np.where(np.isneginf(head), 0.0, head).clip(-2, 2)
    plausible = (scores >= 0).all(axis=2) & (np.abs(scores.sum(axis=2) - 1) < 0.02)
    silent = np.isnan(scores).any(axis=2)
    # One row of one model may look so by chance.
    suspect = (plausible | silent).all(axis=0) & (plausible.sum(axis=0) >= 4)
    if suspect.any() or (plausible.any() and (plausible | silent).all()):
        warnings.warn(
            f"The scores of model {(suspect if suspect.any() else plausible.any(axis=0)).argmax()} "
            "look like probabilities, but are read as logits. If they are, pass np.log of them.",
            ScoreWarning,
            stacklevel=4,
        )
