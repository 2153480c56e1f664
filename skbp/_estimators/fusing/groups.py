"""What a row is worth to a fit, given that the rows of one group resemble each other."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from ..._data.arrays import Floats, Ints
from ..._data.folds import linked_rows
from ..training import Training


def worth(data: Training) -> Floats:
    """Return 1 for a row that stands alone, and 1/m for each of m copies of a question.

    Between the two it is one over Kish's design effect, 1 + (m - 1) * correlation. Repeats of a
    question are measured first, and then the looser groups that hold them.
    """
    X, counts = data.X, np.ones(len(data.X))
    levels = [linked_rows(X, by_group=False), *([] if X.groups is None else [linked_rows(X)])]
    levels = [groups for groups in levels if groups.max() + 1 < len(X)]
    if not levels:
        return counts
    hit = _hits(data)
    domain = np.zeros(len(X), int) if X.domain is None else pd.factorize(X.domain)[0]
    for groups in levels:
        for rows in (data.labelled, ~data.labelled):  # A copy without a label repeats no label.
            if rows.any():
                counts[rows] /= _design_effect(hit[rows], counts[rows], groups[rows], domain[rows])
    return counts


def _hits(data: Training) -> Floats:
    """Mark the models that are right or, on an unlabelled row, side with most of the others."""
    vote, answered = data.X.values.argmax(axis=2), data.X.answered
    counts = np.zeros(data.right.shape)
    np.add.at(counts, (np.arange(len(vote))[:, None], vote), answered)
    right = np.where(data.labelled[:, None], data.right, counts == counts.max(axis=1)[:, None])
    return np.asarray(np.take_along_axis(right, vote, axis=1) * answered, float)


def _design_effect(values: Floats, counts: Floats, groups: Ints, domain: Ints) -> Floats:
    """Find the intraclass correlation by analysis of variance."""
    # What a domain explains, the fit learns as the domain's. It is no sign of repeats.
    values = _deviations(values, counts, domain)[0] if _variance(values, counts, domain) else values
    total = _variance(values, counts, domain) or _variance(values, counts, np.zeros_like(domain))
    correlation = max(1 - _variance(values, counts, groups) / total, 0) if total else 0
    _, codes = np.unique(groups, return_inverse=True)
    return 1 + np.maximum(np.bincount(codes, counts)[codes] - 1, 0) * correlation


def _deviations(values: Floats, counts: Floats, groups: Ints) -> tuple[Floats, float]:
    """Return the values less their groups' means, and the degrees of freedom that are left."""
    _, codes = np.unique(groups, return_inverse=True)
    sizes = np.bincount(codes, counts)
    means = csr_array((counts, (codes, np.arange(len(codes))))) @ values / sizes[:, None]
    return values - means[codes], max(np.maximum(sizes - 1, 0).sum(), 1)


def _variance(values: Floats, counts: Floats, groups: Ints) -> float:
    """Return the pooled variance within the groups."""
    deviations, freedom = _deviations(values, counts, groups)
    return float((counts @ deviations**2).sum().round(9) / freedom)
