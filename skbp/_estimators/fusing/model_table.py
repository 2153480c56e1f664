"""What a fit learned about each model, as a table."""

import numpy as np
import pandas as pd

from ..._data.arrays import AnyArray, Bools, Floats, Ints
from ..._method.compiled import compiled
from ..._method.learned.sample import Sample

_NEAR_DUPLICATE = 0.8
_CERTAIN = 0.9999  # A lone vote is certain, up to the floor on its zeros, and states no confidence.
_FEWEST_ERRORS = 5.0  # Two models that are seldom wrong have not shown that they err alike.


def measure_models(sample: Sample, weight: Floats, influence: Floats) -> dict[str, AnyArray]:
    """Return the table's columns. A fit without labels gives the pool's own guesses as gold."""
    vote, bins, right = sample.votes.vote, sample.votes.confidence_bin, sample.hit
    graded = 1.0 if sample.task.n_labelled else np.nan
    counted = sample.answered * (weight * sample.labelled * sample.at_random)[:, None]
    N, total = vote.shape[1], counted.sum(axis=0)
    total[total == 0] = np.nan
    cells = (np.maximum(bins, 0) * N + np.arange(N)).ravel()
    excess = np.bincount(cells, (counted * (sample.confidence - right)).ravel(), minlength=N)
    calibration = np.bincount(np.arange(len(excess)) % N, np.abs(excess)) / total
    states = ((sample.confidence < _CERTAIN) & sample.answered).any(axis=0)
    same, either = _errors_in_common(vote, right, weight * sample.labelled)
    similarity = np.where(np.eye(N, dtype=bool), -1, same / np.maximum(either, _FEWEST_ERRORS))
    copies = (vote[:, similarity.argmax(axis=1)] == vote).all(axis=0) & (N > 1)
    return {
        "weight": influence / (np.abs(influence).sum() or 1),
        "accuracy": graded * (counted * right).sum(axis=0) / total,
        "confidence": np.where(states, (counted * sample.confidence).sum(axis=0) / total, np.nan),
        "calibration_error": np.where(states, graded * calibration, np.nan),
        "closest": similarity.argmax(axis=1),
        "similarity": np.where(copies, 1.0, similarity.max(axis=1) if N > 1 else np.nan),
    }


def as_table(measures: dict[str, AnyArray], models: list[str] | None) -> pd.DataFrame:
    names = pd.Index(models or range(len(measures["weight"])), name="model")
    table = pd.DataFrame(measures, index=names)
    table["closest"] = names[measures["closest"]] if len(names) > 1 else None
    return table.assign(near_duplicate=table["similarity"] >= _NEAR_DUPLICATE)


def with_table(html: str, measures: dict[str, AnyArray] | None, models: list[str] | None) -> str:
    if measures is None:
        return html
    return html + as_table(measures, models).to_html(float_format="{:.3f}".format, na_rep="")


@compiled
def _errors_in_common(vote: Ints, right: Bools, weight: Floats) -> tuple[Floats, Floats]:
    """Count by pair the same wrong answers, and the questions on which either model is wrong."""
    n, N = vote.shape
    same, either, stakes = np.zeros((N, N)), np.zeros((N, N)), np.empty(N)
    for q in range(n):
        if weight[q] == 0:
            continue
        for j in range(N):  # A question that both get wrong is counted half from each side.
            stakes[j] = weight[q] * (vote[q, j] >= 0) * (1.0 if right[q, j] else 0.5)
        for i in range(N):
            own, amount = vote[q, i], weight[q]
            for j in range(N if own >= 0 and not right[q, i] else 0):
                same[i, j] += amount * (vote[q, j] == own)
                either[i, j] += stakes[j]
    return same, either + either.T
