"""The reliability tables: each model's smoothed accuracy, by circumstance."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Floats, Ints
from ..compiled import compiled
from .diagnosis import Diagnosis
from .regimes import REGIMES
from .settings import Settings


class Tables(NamedTuple):
    """Tables by domain end with a row of priors, which serves every unseen domain."""

    accuracy: Floats  # acc_i: (models,)
    domain: Floats  # acc(i, d): (domains + 1, models)
    regime: Floats  # acc(i, r): (regimes, models)
    domain_regime: Floats  # acc(i, d, r): (domains + 1, regimes, models)
    calibration: Floats  # cal(i, c): (bins, models)
    relational: Floats  # R_ji: (j, i, disagree or agree)
    domain_relational: Floats  # R_ji^(d): (domains + 1, j, i, disagree or agree)


def table_shapes(n_domains: int, n_models: int, n_bins: int) -> dict[str, tuple[int, ...]]:
    D, N, R = n_domains + 1, n_models, len(REGIMES)
    shapes = [(N,), (D, N), (R, N), (D, R, N), (n_bins, N), (N, N, 2), (D, N, N, 2)]
    return dict(zip(Tables._fields, shapes, strict=True))


def learn_tables(
    seen: Diagnosis, gold: Ints, weight: Floats, n_domains: int, settings: Settings
) -> Tables:
    """Count hits, and shrink each cell towards the next coarser table."""
    by_regime, by_bin, by_pair = _count(
        seen.signature.vote,
        gold,
        weight,
        seen.domain,
        seen.regime,
        seen.confidence_bin,
        (n_domains + 1, len(REGIMES), settings.n_bins),
    )

    def by_domain(tally: Floats) -> Floats:
        """Empty the row of null domains, unless it is the one domain that the data has."""
        return np.concatenate([tally[:-1], np.zeros_like(tally[-1:])]) if n_domains else tally

    def smoothed(tally: Floats, prior: Floats) -> Floats:
        hits, count = tally[..., 1], tally.sum(axis=-1) + settings.smoothing
        cell = (hits + settings.smoothing * prior) / np.where(count > 0, count, 1)
        return np.where(count > 0, cell, prior)

    overall = by_bin.sum(axis=0)
    accuracy = (overall[:, 1] + 1) / (overall.sum(axis=1) + 2)
    regime = smoothed(by_regime.sum(axis=0), accuracy)
    relational = smoothed(by_pair.sum(axis=0), accuracy[:, None, None])
    return Tables(
        accuracy=accuracy,
        domain=smoothed(by_domain(by_regime).sum(axis=1), accuracy),
        regime=regime,
        domain_regime=smoothed(by_domain(by_regime), regime),
        calibration=smoothed(by_bin, accuracy),
        relational=relational,
        domain_relational=smoothed(by_domain(by_pair), relational),
    )


@compiled
def _count(
    vote: Ints,
    gold: Ints,
    weight: Floats,
    domain: Ints,
    regime: Ints,
    confidence_bin: Ints,
    sizes: tuple[int, int, int],
) -> tuple[Floats, Floats, Floats]:
    """Return weighted tallies whose last axis is (wrong, right)."""
    n, N = vote.shape
    n_domains, n_regimes, n_bins = sizes
    by_regime = np.zeros((n_domains, n_regimes, N, 2))
    by_bin = np.zeros((n_bins, N, 2))
    by_pair = np.zeros((n_domains, N, N, 2, 2))
    for q in range(n):
        for j in range(N):
            if vote[q, j] < 0 or weight[q] == 0:
                continue
            right = int(vote[q, j] == gold[q])
            by_regime[domain[q], regime[q], j, right] += weight[q]
            by_bin[confidence_bin[q, j], j, right] += weight[q]
            for i in range(N):
                if vote[q, i] >= 0:
                    by_pair[domain[q], j, i, int(vote[q, j] == vote[q, i]), right] += weight[q]
    return by_regime, by_bin, by_pair
