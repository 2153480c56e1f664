"""The labelled questions as the solver sees them: a linear map from coefficients to scores."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled, summing
from ..paper.beliefs import softmax


class Design(NamedTuple):
    """A flat vector of coefficients holds the shared ones, each domain's own, and the table."""

    columns: Floats  # (questions, options, columns), in float32 to halve the largest array
    local: Ints  # The columns whose coefficients may differ by domain
    slots: Ints  # The rows of the table that each question reads: (questions, slots)
    slot_weights: Floats
    n_table_rows: int
    domain: Ints  # n_domains for a question without one
    n_domains: int
    present: Bools
    right: Bools  # Where several options are right, the likelihood is their total probability
    weight: Floats

    def split(self, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """Return views of shapes (columns,), (domains, local columns) and (rows, options)."""
        _, K, F = self.columns.shape
        end = F + self.n_domains * len(self.local)
        local = coefficients[F:end].reshape(self.n_domains, len(self.local))
        return coefficients[:F], local, coefficients[end:].reshape(self.n_table_rows, K)

    def misfit(self, coefficients: Floats) -> tuple[float, Floats]:
        """Return the summed log loss, and the probabilities."""
        p = softmax(np.where(self.present, self._scores(coefficients), -np.inf))
        at_gold = np.maximum(np.einsum("qk,qk->q", p, self.right), 1e-300)
        return float(-self.weight @ np.log(at_gold)), p

    def gradient(self, p: Floats) -> Floats:
        posterior = (p + 1e-300) * self.right
        return self._transposed(p - posterior / np.einsum("qk->q", posterior)[:, None])

    def hessian_times(self, p: Floats, direction: Floats) -> Floats:
        """Exact with one right option. With several it is EM's bound, which stays positive."""
        return self._transposed(_softmax_change(p, self._scores(direction)))

    def row_masses(self, p: Floats) -> Floats:
        """Return the Hessian's diagonal for the table."""
        return _sums(
            self.columns[:, :, :0], self.domain, self.slots, self.slot_weights**2, p * (1 - p),
            self.weight, self.n_domains + 1, self.n_table_rows,
        )[1]  # fmt: skip

    def _scores(self, coefficients: Floats) -> Floats:
        shared, local, table = self.split(coefficients)
        by_domain = shared[None].repeat(self.n_domains + 1, axis=0)
        by_domain[:-1, self.local] += local
        return _scores(self.columns, by_domain, self.domain, self.slots, self.slot_weights, table)

    def _transposed(self, residual: Floats) -> Floats:
        by_domain, table = _sums(
            self.columns, self.domain, self.slots, self.slot_weights, residual, self.weight,
            self.n_domains + 1, self.n_table_rows,
        )  # fmt: skip
        parts = by_domain.sum(axis=0), by_domain[:-1, self.local].ravel(), table.ravel()
        return np.concatenate(parts)


@summing
def _scores(
    columns: Floats, by_domain: Floats, domain: Ints, slots: Ints, weights: Floats, table: Floats
) -> Floats:
    n, K, F = columns.shape
    scores = np.empty((n, K))
    for q in range(n):
        d = domain[q]
        for k in range(K):
            total = 0.0
            for f in range(F):
                total += columns[q, k, f] * by_domain[d, f]
            scores[q, k] = total
        for s in range(slots.shape[1]):
            row, weight = slots[q, s], weights[q, s]
            for k in range(K):
                scores[q, k] += weight * table[row, k]
    return scores


@compiled
def _sums(
    columns: Floats, domain: Ints, slots: Ints, slot_weights: Floats, residual: Floats,
    weight: Floats, n_domains: int, n_rows: int,
) -> tuple[Floats, Floats]:  # fmt: skip
    n, K, F = columns.shape
    by_domain, table = np.zeros((n_domains, F)), np.zeros((n_rows, K))
    for q in range(n):
        d = domain[q]
        for k in range(K):
            amount = weight[q] * residual[q, k]
            for f in range(F):
                by_domain[d, f] += amount * columns[q, k, f]
        for s in range(slots.shape[1]):
            row, amount = slots[q, s], weight[q] * slot_weights[q, s]
            for k in range(K):
                table[row, k] += amount * residual[q, k]
    return by_domain, table


@compiled
def _softmax_change(p: Floats, change: Floats) -> Floats:
    """Turn a small change of the scores into the change of the probabilities, in place."""
    for q in range(len(p)):
        mean = 0.0
        for k in range(p.shape[1]):
            mean += p[q, k] * change[q, k]
        for k in range(p.shape[1]):
            change[q, k] = p[q, k] * (change[q, k] - mean)
    return change
