"""Weighted statistics of the log-beliefs, over the cells where a model scored an option."""

import numpy as np

from ..._data.arrays import Bools, Floats
from ..paper.beliefs import tempered
from ..paper.diagnosis import Diagnosis
from .evidence import standardised

OFFSET_PRIOR_ROWS = 5.0  # A position that few questions have gets little correction.
_LEAST_SPREAD = 1e-6
_LEAST_EIGENVALUE = 1e-3  # Copies of a model make the covariance singular.


class Sample:
    """The questions of a fit. Arrays of values have the shape (questions, models, options)."""

    def __init__(self, seen: Diagnosis, weight: Floats, n_domains: int) -> None:
        self.seen, self.weight = seen, weight
        answered, present = seen.beliefs.answered, seen.beliefs.present
        self.rows = weight[:, None] * answered
        self.cells = self.rows[:, :, None] * present[:, None, :]
        self.no_offset = np.zeros((n_domains + 1, *self.cells.shape[1:]))
        self.centred = self.less(self.no_offset)

    def less(self, offset: Floats) -> Floats:
        return standardised(self.seen, offset, np.ones(offset.shape[1]))

    def row_mean(self, values: Floats) -> Floats:
        return np.asarray((self.rows * values).sum(axis=0) / positive(self.rows.sum(axis=0)))

    def cell_mean(self, values: Floats) -> Floats:
        total = positive(self.cells.sum(axis=(0, 2)))
        return np.asarray(np.einsum("qik,qik->i", self.cells, values) / total)

    def offset(self, values: Floats) -> Floats:
        total = np.einsum("qik,qik->ik", self.cells, values)
        return np.asarray(self.no_offset + total / (self.cells.sum(axis=0) + OFFSET_PRIOR_ROWS))

    def above_chance(self, answers: Floats | Bools) -> Floats:
        """Return probabilities of shape (questions, options) less those of a guess."""
        present = self.seen.beliefs.present
        return np.asarray(present * (answers - 1 / present.sum(axis=1, keepdims=True)))

    def scaled(self, offset: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the standardised log-beliefs, their former spread and their covariance."""
        z = self.less(offset)
        spread = np.sqrt(self.cell_mean(z**2))
        spread = np.where(spread > _LEAST_SPREAD, spread, 1.0)
        z /= spread[:, None]
        products = np.tensordot(self.cells * z, z, axes=([0, 2], [0, 2]))
        counts = self.cells.sum(axis=2).T @ self.seen.beliefs.answered
        # Each pair is averaged over its own rows, which need not give a valid covariance.
        values, vectors = np.linalg.eigh(products / positive(counts))
        return z, spread, (vectors * np.maximum(values, _LEAST_EIGENVALUE)) @ vectors.T

    def beliefs(self, z: Floats, sharpness: Floats) -> Floats:
        present = self.seen.beliefs.present[:, None, :]
        return tempered(np.where(present, z * sharpness[:, None], -np.inf), 1.0)


def positive(denominator: Floats) -> Floats:
    """Guard a denominator whose numerator is 0 wherever it is."""
    return np.where(denominator > 0, denominator, 1.0)
