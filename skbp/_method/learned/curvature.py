"""An approximation of the Hessian that is cheap to invert.

It is exact for the columns, where it is an arrow with one small block per domain. Each row of the
table stands alone, as a diagonal less a rank-one part, so cost is linear in the options.
"""

from itertools import pairwise

import numpy as np

from ..._data.arrays import Floats, Ints
from ..compiled import compiled
from .design import Design

_CELLS_PER_PRODUCT = 2**16  # Small enough to stay in the cache.


class Curvature:
    """The curvature of the penalised loss at the probabilities ``p``."""

    def __init__(self, design: Design, p: Floats, variance: Floats) -> None:
        self.design = design
        shared, local, table = design.split(variance)
        hessian, cross = _column_blocks(design, p)
        # Eliminate the domains' blocks, leaving their Schur complement.
        blocks = cross[:, :, design.local] + np.eye(len(design.local)) / local[:, None]
        self.inverse = np.linalg.inv(blocks)
        self.coupling = self.inverse @ cross
        F = len(shared)
        reduced = hessian - cross.reshape(-1, F).T @ self.coupling.reshape(-1, F)
        self.covariance = np.linalg.inv(reduced + np.diag(1 / shared))

        K = p.shape[1]
        mass = design.row_masses(p)
        mass *= K / max(K - 1, 1)
        self.diagonal = 1 / (mass + 1 / table)
        lean = self.diagonal * mass
        total = (lean / table).sum(axis=1, keepdims=True)
        self.lean = lean / np.sqrt(np.maximum(total, 1e-300))

    def solve(self, vector: Floats) -> Floats:
        """Multiply by the inverse."""
        shared, local, table = self.design.split(vector)
        change = self.covariance @ (shared - local.ravel() @ self.coupling.reshape(-1, len(shared)))
        local = (self.inverse @ local[:, :, None])[:, :, 0] - self.coupling @ change
        table = self.diagonal * table + self.lean * (self.lean * table).sum(axis=1, keepdims=True)
        return np.concatenate([change, local.ravel(), table.ravel()])

    def posterior_variance(self) -> Floats:
        """Return the inverse's diagonal, which is Laplace's approximation."""
        spread = np.einsum("def,def->de", self.coupling @ self.covariance, self.coupling)
        local = np.einsum("dee->de", self.inverse) + spread
        table = self.diagonal + self.lean**2
        return np.concatenate([np.diag(self.covariance), local.ravel(), table.ravel()])


def _column_blocks(design: Design, p: Floats) -> tuple[Floats, Floats]:
    """Return the Hessian of the shared coefficients, and its rows for each domain's own."""
    _, K, F = design.columns.shape
    hessian, cross = np.zeros((F, F)), np.zeros((design.n_domains + 1, len(design.local), F))
    order = np.argsort(design.domain, kind="stable")
    size = max(_CELLS_PER_PRODUCT // (K * F), 64, F // K)  # A product should outweigh its result.
    ends = np.cumsum(np.bincount(design.domain)).tolist()
    for own, (first, end) in zip(cross, pairwise([0, *ends]), strict=False):
        for start in range(first, end, size):
            root = _root(design.columns, p, design.weight, order[start : min(start + size, end)])
            block = root.T.dot(root)
            hessian += block
            own += block.take(design.local, axis=0)
    return hessian, cross[:-1]


@compiled
def _root(columns: Floats, p: Floats, weight: Floats, rows: Ints) -> Floats:
    """Return a matrix R such that R'R is the log loss's Hessian over some rows."""
    _, K, F = columns.shape
    root, mean = np.empty((len(rows) * K, F)), np.empty(F)
    for s, q in enumerate(rows):
        mean[:] = 0.0
        for k in range(K):
            chance = p[q, k]
            for f in range(F):
                mean[f] += chance * columns[q, k, f]
        for k in range(K):
            scale = np.sqrt(weight[q] * p[q, k])
            for f in range(F):
                root[s * K + k, f] = scale * (columns[q, k, f] - mean[f])
    return root
