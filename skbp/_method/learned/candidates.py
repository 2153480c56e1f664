"""Statistics within each question's candidates. Columns are (questions, columns, options)."""

import numpy as np

from ..._data.arrays import Floats
from ..rows import Rows
from .sample import positive

_USUAL_ACCORD = np.array([0.4, 0.35, 0.0, 0.0])


def vote_share(rows: Rows) -> Floats:
    """Return the share of each question's written answers that each candidate has."""
    assert rows.written is not None
    votes = rows.written.sum(axis=1)
    return np.asarray(votes / positive(votes.sum(axis=1, keepdims=True)))


def support(rows: Rows) -> Floats:
    """Return each candidate's mean likeness to the written answers, its own included."""
    assert rows.likeness is not None
    assert rows.written is not None
    return np.asarray(rows.likeness.sum(axis=2) / positive(rows.written.sum((1, 2)))[:, None, None])


def centred(rows: Rows, columns: Floats) -> Floats:
    """Keep what tells a question's answers apart. "None of them" gets 0."""
    assert rows.present is not None
    found = (columns - columns @ vote_share(rows)[:, :, None]) * rows.present[:, None]
    found[:, :, -1] = 0.0
    return np.asarray(found)


def spread(rows: Rows, columns: Floats) -> Floats:
    """Return each column's standard deviation within a question."""
    squares = centred(rows, columns) ** 2 @ vote_share(rows)[:, :, None]
    return np.asarray(np.sqrt(squares.mean(axis=0))[:, 0])


def accord(rows: Rows) -> Floats:
    """Return how much more alike than usual two answers are, by each built-in measure.

    "holds" stands for "held" too. Where there is only one answer, all are 0.
    """
    assert rows.written is not None
    share = vote_share(rows)
    samples = np.ones(rows.written.shape[:2]) if rows.n_samples is None else rows.n_samples
    # The chance of drawing one and the same sample twice
    total = positive(rows.written.sum(axis=(1, 2)))
    twice = ((rows.written.sum(axis=2) / np.maximum(samples, 1)).sum(axis=1) / total**2)[:, None]
    mean = (support(rows)[:, [0, 1, 3, 4]] @ share[:, :, None])[:, :, 0]
    to_itself = np.column_stack([np.ones((len(mean), 2)), mean[:, 3], mean[:, 3]])
    several = (twice > 0) & (twice < 0.99)
    to_others = (mean - twice * to_itself) / np.maximum(1 - twice, 0.01)
    return np.asarray((to_others - _USUAL_ACCORD) * several)
