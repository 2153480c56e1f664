"""Labels that give each answer to a free-form question its own verdict, or a graded quality."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._answers.matching import matcher
from .arrays import AnyArray, Bools, Floats
from .cells import as_text
from .fields import object_column
from .logits import Logits


def gold_rows(X: Logits, y: Any) -> Any:
    """Return a label for each free-form row. A table with a column per model holds verdicts."""
    if isinstance(y, str | Mapping) or len(y) != len(X):
        raise ValueError(
            f"y has {len(y)} answers for {len(X)} questions. Give a list with an entry for each, "
            "and NA for an unlabelled row."
        )
    if not isinstance(y, pd.DataFrame):
        return y
    if not (models := [name for name in X.models or () if name in y.columns]):
        return y.to_numpy().tolist()
    if X.ids is not None and y.index.is_unique and pd.Index(X.ids).isin(y.index).all():
        y = y.reindex(X.ids)
    rows = zip(X[:, models].answers, y[models].to_numpy(object), strict=True)
    return [
        {a: q for a, q in zip(*row, strict=True) if a is not None and not pd.isna(q)} or None
        for row in rows
    ]


def checked_verdicts(given: Mapping[Any, Any], row: int) -> dict[str, float]:
    """Return the qualities that are known, by the answers' texts."""
    found = {}
    for answer, quality in given.items():
        if pd.isna(answer) or pd.isna(quality) is True:
            continue
        if not isinstance(quality, Real | np.bool_) or not np.isfinite(float(quality)):
            raise ValueError(
                f"Row {row}: the quality of {answer!r:.60} is {quality!r:.60}. Give True or False, "
                "a number that is higher for a better answer, or NA."
            )
        found[as_text(answer)] = float(quality)
    return found


def qualities(X: Logits, golds: Any) -> Floats | None:
    """Return each candidate's quality, or NaN where no mapping gives it; None with no mapping."""
    assert X.match is not None
    assert X.options is not None
    rows = [(row, given) for row, given in enumerate(golds) if isinstance(given, Mapping) and given]
    if not rows:
        return None
    same = matcher("text" if X.match == "contains" else X.match).equal
    quality, stray = np.full((len(X), X.shape[2]), np.nan), None
    for row, given in rows:
        known, texts = checked_verdicts(given, row), X.options[row]
        others = [text for text in known if text not in texts]
        for k, text in enumerate(texts):
            key = text if text in known else next((x for x in others if same(x, text)), "")
            quality[row, k] = known.get(key, np.nan)
        stray = stray or (others and texts and f"row {row} has {others[0]!r:.60}")
    if stray and np.isnan(quality).all():
        raise ValueError(
            f"No verdict in y is on an answer in X: {stray}. Map each answer's own text to its "
            "quality, and keep y in the order of X."
        )
    return np.where(X.has_option, quality, np.nan)


def are_graded(quality: Floats | None) -> bool:
    """Tell qualities that are more than right or wrong."""
    return quality is not None and not np.isin(quality[~np.isnan(quality)], (0, 1)).all()


def best_of(quality: Floats) -> Bools:
    """Return the right outcomes: each row's best answers, or else "none of them".

    On a scale from 0 to 1, an answer with 0 is never right.
    """
    floor = -np.inf if ((quality < 0) | (quality > 1)).any() else 0.0
    best = (quality == np.fmax.reduce(quality, axis=1, keepdims=True)) & (quality > floor)
    return np.column_stack([best, ~best.any(axis=1) & ~np.isnan(quality).all(axis=1)])


def as_verdicts(X: Logits, quality: Floats) -> AnyArray:
    """Return the ``y`` that reads back as these qualities."""
    assert X.options is not None
    rows = zip(X.options, quality.tolist(), strict=True)
    return object_column(
        [{a: q for a, q in zip(*row, strict=False) if not np.isnan(q)} or None for row in rows]
    )
