"""What a smaller pool, or a cascade, would save. One cascade's stages answer both."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..._data.arrays import Bools, Ints
from ..._data.folds import grouped_split, question_groups
from ..refitting import expected_gaps
from ..training import Training, usable
from ..validation import scorable
from .cascade import CascadeClassifier
from .pool import Costs, priced_pool
from .stopping import fixed_stages

_MOST_FIT_ROWS = 3000  # More would be slow, and hardly move the result.


class Savings(NamedTuple):
    """Figures from rows that chose neither the order of the models nor any threshold."""

    curve: pd.DataFrame  # As from CascadeClassifier.curve
    cascade: "pd.Series[float]"  # Its row at the chosen threshold
    pools: pd.DataFrame  # Nested pools: models, calls, cost, accuracy and expected_loss
    best: int  # The smallest of them within the tolerance
    keep: list[str]
    drop: list[str]
    saved: float  # The share of the cost
    rows: Ints  # Those that were scored, as places among the scorable rows
    right: Bools  # (rows, pools)


def estimate_savings(
    data: Training,
    costs: Costs = None,
    *,
    ensemble: Any = None,
    tolerance: float = 0.005,
    random_state: int | None = 0,
) -> Savings:
    """Fit a cascade on up to half of the labelled questions, and score it on the others."""
    pool, scored = priced_pool(data.X, costs), scorable(data)
    kept = np.flatnonzero(scored & usable(data, needs_labels=True))
    held_out = max(0.5, 1 - _MOST_FIT_ROWS / len(kept))
    fit_rows, rows = (kept[part] for part in grouped_split(data.X[kept], held_out, random_state))
    linked = question_groups(data.X)
    spare = np.flatnonzero(~scored & ~np.isin(linked, linked[rows]))
    sampled = np.random.RandomState(random_state).permutation(spare)[:_MOST_FIT_ROWS]
    fit_rows = np.unique([*fit_rows, *sampled, *spare[data.labelled[spare]]])
    cascade = CascadeClassifier(
        costs=costs, tolerance=tolerance, ensemble=ensemble, random_state=random_state
    )
    known = data.rows(fit_rows)
    with expected_gaps():
        stages = cascade.fit(known.X, known.y, known.weight)._stages(data.rows(rows))
    curve, pools = cascade._curve(stages), pd.DataFrame(fixed_stages(stages))
    order = [pool.names[model] for model in dict.fromkeys(pool.source[cascade.order_])]
    pools.insert(0, "models", pd.Series([order[:count] for count in stages.calls], dtype=object))
    best = int((pools["expected_loss"] <= tolerance).argmax())
    keep = order[: stages.calls[best]]
    return Savings(
        curve,
        curve[curve["threshold"] == cascade.threshold_].iloc[0],
        pools,
        best,
        keep,
        [name for name in pool.names if name not in keep],
        max(1 - float(stages.costs[best] / pool.costs.sum()), 0.0),
        np.flatnonzero(scored).searchsorted(rows),
        stages.right,
    )
