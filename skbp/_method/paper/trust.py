"""What Eq. 5 and 22-27 read from the tables, worked out once for all questions."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Floats, Ints
from ..compiled import compiled
from .tables import Tables

# A sender's weight stays positive, so that a mean of senders always exists.
_LEAST_WEIGHT = 1e-290
_SUREST = 1e-12  # Without smoothing an accuracy can be 0 or 1, where the odds of Eq. 5 break down.


class Trust(NamedTuple):
    """The tables to the power gamma, each up to a factor, which cancels in Eq. 21."""

    accuracy: Floats  # acc_j^gamma: (models,)
    calibration: Floats  # cal(j, c)^gamma: (bins, models)
    domain: Floats  # acc(j, d)^gamma: (domains + 1, models)
    relational: Floats  # R_ji^gamma: (1, j, i, disagree or agree)
    domain_relational: Floats  # (acc(j, d) R_ji^(d))^gamma: (domains + 1, j, i, disagree or agree)
    dissent_boost: Floats  # 1 + acc_j + acc(j, r): (regimes, models)
    evidence: Floats  # E_i of Eq. 5: (domains + 1, models)

    def among(self, models: Ints, domains: Ints) -> "Trust":
        """Keep some models and some domains."""
        N = len(self.accuracy)
        pairs = models[:, None] * N + models  # Flat indices are several times as quick.
        by_domain = domains[:, None, None] * N * N + pairs
        return Trust(
            accuracy=self.accuracy[models],
            calibration=self.calibration.take(models, axis=1),
            domain=self.domain[np.ix_(domains, models)],
            relational=self.relational.reshape(-1, 2).take(pairs[None], axis=0),
            domain_relational=self.domain_relational.reshape(-1, 2).take(by_domain, axis=0),
            dissent_boost=self.dissent_boost.take(models, axis=1),
            evidence=self.evidence[np.ix_(domains, models)],
        )


def trust_from(tables: Tables, gamma: float) -> Trust:
    def raised(table: Floats) -> Floats:
        """Work in place, since the table by domain and pair can be large."""
        table /= table.max() or 1
        np.power(table, gamma, out=table)
        return np.asarray(np.maximum(table, _LEAST_WEIGHT, out=table))

    return Trust(
        accuracy=raised(tables.accuracy.copy()),
        calibration=raised(tables.calibration.copy()),
        domain=raised(tables.domain.copy()),
        relational=raised(tables.relational[None].copy()),
        domain_relational=raised(tables.domain[:, :, None, None] * tables.domain_relational),
        dissent_boost=1 + tables.accuracy + tables.regime,
        evidence=np.maximum(tables.domain, _SUREST) / np.maximum(1 - tables.domain, _SUREST),
    )


@compiled
def by_model(table: Floats, rows: Ints) -> Floats:
    """Read each model's column of a table at its own row, given as (questions, models)."""
    n, N = rows.shape
    cells = np.empty((n, N))
    for q in range(n):
        for j in range(N):
            cells[q, j] = table[rows[q, j], j]
    return cells


@compiled
def by_pair(table: Floats, domain: Ints, vote: Ints) -> Floats:
    """Read a table of pairs by whether they agree, giving (questions, senders, receivers)."""
    n, N = vote.shape
    cells = np.empty((n, N, N))
    for q in range(n):
        d = min(domain[q], len(table) - 1)
        for j in range(N):
            for i in range(N):
                agree, disagree = table[d, j, i, 1], table[d, j, i, 0]
                cells[q, j, i] = agree if vote[q, i] == vote[q, j] else disagree
    return cells
