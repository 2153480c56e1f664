"""The reliability tables: each model's smoothed accuracy, by circumstance."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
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


class Votes(NamedTuple):
    """The little of a diagnosis that the tables count, so that a fit need not keep the rest."""

    vote: Ints
    domain: Ints
    regime: Ints
    confidence_bin: Ints

    @classmethod
    def of(cls, questions: Diagnosis) -> "Votes":
        vote = questions.signature.vote
        return cls(vote, questions.domain, questions.regime, questions.confidence_bin)


def table_shapes(n_domains: int, n_models: int, n_bins: int) -> dict[str, tuple[int, ...]]:
    D, N, R = n_domains + 1, n_models, len(REGIMES)
    shapes = [(N,), (D, N), (R, N), (D, R, N), (n_bins, N), (N, N, 2), (D, N, N, 2)]
    return dict(zip(Tables._fields, shapes, strict=True))


def learn_tables(
    votes: Votes, hit: Bools, weight: Floats, n_domains: int, settings: Settings
) -> Tables:
    """Count hits, and shrink each cell towards the next coarser table.

    ``hit`` says whether each model's vote is right, as (questions, models).
    """
    sizes = (n_domains + 1, len(REGIMES), settings.n_bins)
    by_regime, by_bin = _count(*votes, hit, weight, sizes)
    order = np.argsort(votes.domain, kind="stable")  # A domain's tallies then stay in the cache.
    pair_hits, pair_counts = _count_pairs(order, votes.vote, votes.domain, hit, weight, sizes[0])

    def smoothed(hits: Floats, counts: Floats, prior: Floats) -> Floats:
        """Overwrite the tallies, since those by domain and pair can be large."""
        counts += settings.smoothing
        np.copyto(counts, 1.0, where=(empty := counts == 0))
        hits += settings.smoothing * prior
        hits /= counts
        np.copyto(hits, prior, where=empty)
        return hits

    def rate(tally: Floats, prior: Floats) -> Floats:
        return smoothed(tally[..., 1].copy(), tally.sum(axis=-1), prior)

    overall = by_bin.sum(axis=0)
    accuracy = (overall[:, 1] + 1) / (overall.sum(axis=1) + 2)
    regime = rate(by_regime.sum(axis=0), accuracy)
    relational = smoothed(pair_hits.sum(axis=0), pair_counts.sum(axis=0), accuracy[:, None, None])
    if n_domains:  # Null domains keep their priors, unless they are all that the data has.
        by_regime[-1] = pair_hits[-1] = pair_counts[-1] = 0.0
    return Tables(
        accuracy=accuracy,
        domain=rate(by_regime.sum(axis=1), accuracy),
        regime=regime,
        domain_regime=rate(by_regime, regime),
        calibration=rate(by_bin, accuracy),
        relational=relational,
        domain_relational=smoothed(pair_hits, pair_counts, relational),
    )


@compiled
def _count(
    vote: Ints,
    domain: Ints,
    regime: Ints,
    confidence_bin: Ints,
    hit: Bools,
    weight: Floats,
    sizes: tuple[int, int, int],
) -> tuple[Floats, Floats]:
    """Return weighted tallies whose last axis is (wrong, right)."""
    n, N = vote.shape
    n_domains, n_regimes, n_bins = sizes
    by_regime = np.zeros((n_domains, n_regimes, N, 2))
    by_bin = np.zeros((n_bins, N, 2))
    for q in range(n):
        for j in range(N if weight[q] > 0 else 0):
            if vote[q, j] >= 0:
                right = int(hit[q, j])
                by_regime[domain[q], regime[q], j, right] += weight[q]
                by_bin[confidence_bin[q, j], j, right] += weight[q]
    return by_regime, by_bin


@compiled
def _count_pairs(
    order: Ints, vote: Ints, domain: Ints, hit: Bools, weight: Floats, n_domains: int
) -> tuple[Floats, Floats]:
    """Return j's hits and its questions, by (domain, j, i, disagree or agree)."""
    N = vote.shape[1]
    hits, counts = np.zeros((n_domains, N, 2 * N)), np.zeros((n_domains, N, 2 * N))
    # How each model stands to an option on this question: it disagrees, or it agrees.
    stands, filled_for = np.empty((vote.max() + 1, 2 * N)), np.full(vote.max() + 1, -1)
    for q in order:
        d = domain[q]
        for j in range(N if weight[q] > 0 else 0):
            option = vote[q, j]
            if option < 0:
                continue
            if filled_for[option] != q:
                filled_for[option] = q
                for i in range(N):
                    stands[option, 2 * i] = weight[q] * ((vote[q, i] >= 0) & (vote[q, i] != option))
                    stands[option, 2 * i + 1] = weight[q] * (vote[q, i] == option)
            for cell in range(2 * N):
                counts[d, j, cell] += stands[option, cell]
            if hit[q, j]:
                for cell in range(2 * N):
                    hits[d, j, cell] += stands[option, cell]
    return hits.reshape((n_domains, N, N, 2)), counts.reshape((n_domains, N, N, 2))
