"""The check nodes: which are active in a regime, and how each weighs its senders (Eq. 22-27)."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from .diagnosis import Diagnosis
from .regimes import REGIMES
from .settings import Settings
from .signature import BIMODAL, PEAKED
from .tables import Tables

NODES = ("margin", "confidence", "domain", "domain_relational", "dissent", "profile", "agreement")
MARGIN, CONFIDENCE, DOMAIN, DOMAIN_RELATIONAL, DISSENT, PROFILE, AGREEMENT = range(len(NODES))
PAPER_NODES = NODES[:AGREEMENT]

_ALWAYS = ("margin", "confidence", "domain", "domain_relational", "agreement")
_GATES = {
    "SPLIT-CONFIDENT": (*_ALWAYS, "profile"),
    "MINORITY-DISSENT": (*_ALWAYS, "dissent"),
    "CONFUSED": (*_ALWAYS, "profile", "dissent"),
    "FULL-DISAGREEMENT": (*_ALWAYS, "profile"),
}
# A sender's weight stays positive, so that a mean of senders always exists.
_LEAST_WEIGHT = 1e-290
_SUREST = 1e-12  # Without smoothing an accuracy can be 0 or 1, where the odds of Eq. 5 break down.


class Trust(NamedTuple):
    """What Eq. 5 and 22-27 read from the tables, worked out once for all questions."""

    accuracy: Floats
    calibration: Floats
    domain: Floats
    relational: Floats
    domain_relational: Floats  # (acc(j, d) R_ji^(d))^gamma
    dissent_boost: Floats  # 1 + acc_j + acc(j, r)
    evidence: Floats  # E_i of Eq. 5, by domain


class Graph(NamedTuple):
    """The fixed part of some questions' factor graphs. Questions come last, so loops vectorise."""

    weights: Floats  # (nodes, receivers, senders, questions), summing to 1 over senders, or to 0
    idle: Floats  # (nodes, receivers, questions): 1 where a node has nothing to say, else 0
    profile_keeps: Floats  # (senders, options, questions): 1 for what the profile node passes on


def active_nodes(settings: Settings) -> Bools:
    """Return which nodes speak in which regime, of shape (regimes, nodes)."""
    gates = [set(_GATES.get(regime, ())) & set(settings.check_nodes) for regime in REGIMES]
    return np.array([[node in gate for node in NODES] for gate in gates])


def trust_from(tables: Tables, gamma: float) -> Trust:
    """Raise the tables to gamma. A node's scale cancels in Eq. 21, so each is scaled to 1 first."""

    def raised(table: Floats) -> Floats:
        return np.asarray(np.maximum((table / (table.max() or 1)) ** gamma, _LEAST_WEIGHT))

    return Trust(
        accuracy=raised(tables.accuracy),
        calibration=raised(tables.calibration),
        domain=raised(tables.domain),
        relational=raised(tables.relational),
        domain_relational=raised(tables.domain[:, :, None, None] * tables.domain_relational),
        dissent_boost=1 + tables.accuracy + tables.regime,
        evidence=np.maximum(tables.domain, _SUREST) / np.maximum(1 - tables.domain, _SUREST),
    )


def build_graph(seen: Diagnosis, rows: Ints, trust: Trust, active: Bools) -> Graph:
    """Weigh every edge of the questions in ``rows``."""
    sign = seen.signature
    profile = _profile_factors(
        rows, sign.shape == PEAKED, sign.shape == BIMODAL, sign.confidence, sign.runner_up,
        sign.relative_entropy,
    )  # fmt: skip
    weights = _sender_weights(
        rows, sign.vote, sign.confidence - sign.runner_up, profile, seen.confidence_bin,
        seen.domain, seen.regime, seen.majority, active, *trust[:-1],
    )  # fmt: skip
    keeps = _profile_keeps(rows, seen.beliefs.p, sign.shape == BIMODAL, sign.runner_up)
    return Graph(weights, _normalise_senders(weights), keeps)


@compiled
def _profile_factors(
    rows: Ints, peaked: Bools, bimodal: Bools, first: Floats, second: Floats, entropy: Floats
) -> Floats:
    """Eq. 27 without its accuracy term."""
    factors = np.empty(first.shape)
    for q in rows:
        for j in range(first.shape[1]):
            if peaked[q, j]:
                factors[q, j] = first[q, j] - second[q, j] + 0.1
            else:
                factors[q, j] = 0.5 if bimodal[q, j] else 1 - entropy[q, j] + 1e-9
    return factors


@compiled
def _sender_weights(
    rows: Ints,
    vote: Ints,
    margin: Floats,
    profile: Floats,
    confidence_bin: Ints,
    domain: Ints,
    regime: Ints,
    majority: Ints,
    active: Bools,
    accuracy: Floats,
    calibration: Floats,
    by_domain: Floats,
    relational: Floats,
    domain_relational: Floats,
    dissent_boost: Floats,
) -> Floats:
    """Eq. 22-27: the weight of sender j in each node's message to receiver i."""
    N = vote.shape[1]
    n_nodes = len(NODES) if active[:, AGREEMENT:].any() else AGREEMENT  # Optional nodes come last.
    w = np.zeros((n_nodes, N, N, len(rows)))
    for i in range(N):
        for j in range(N):
            for s in range(len(rows) if j != i else 0):
                q = rows[s]
                if vote[q, i] < 0 or vote[q, j] < 0:
                    continue
                d, r, agree = domain[q], regime[q], int(vote[q, i] == vote[q, j])
                j_dissents, i_dissents = vote[q, j] != majority[q], vote[q, i] != majority[q]
                dissent = relational[j, i, agree] * (dissent_boost[r, j] if j_dissents else 1.0)
                w[MARGIN, i, j, s] = active[r, MARGIN] * (margin[q, j] + 1e-6) * accuracy[j]
                w[CONFIDENCE, i, j, s] = (
                    active[r, CONFIDENCE] * calibration[confidence_bin[q, j], j]
                )
                w[DOMAIN, i, j, s] = active[r, DOMAIN] * by_domain[d, j]
                w[DOMAIN_RELATIONAL, i, j, s] = (
                    active[r, DOMAIN_RELATIONAL] * domain_relational[d, j, i, agree]
                )
                w[DISSENT, i, j, s] = active[r, DISSENT] * (j_dissents != i_dissents) * dissent
                w[PROFILE, i, j, s] = active[r, PROFILE] * profile[q, j] * accuracy[j]
                if active[r, AGREEMENT]:
                    w[AGREEMENT, i, j, s] = relational[j, i, agree]
    return w


@compiled
def _normalise_senders(weights: Floats) -> Floats:
    """Apply the denominator of Eq. 21 in place, and return where there is no sender."""
    n_nodes, N, _, m = weights.shape
    idle, total = np.empty((n_nodes, N, m)), np.empty(m)
    for f in range(n_nodes):
        for i in range(N):
            total[:] = 0.0
            for j in range(N):
                for s in range(m):
                    total[s] += weights[f, i, j, s]
            for s in range(m):
                idle[f, i, s] = total[s] == 0
                total[s] = 1 / (total[s] + idle[f, i, s])
            for j in range(N):
                for s in range(m):
                    weights[f, i, j, s] *= total[s]
    return idle


@compiled
def _profile_keeps(rows: Ints, p: Floats, bimodal: Bools, runner_up: Floats) -> Floats:
    """Cut a BIMODAL sender to the top two options of its initial belief, ties kept."""
    _, N, K = p.shape
    keeps = np.empty((N, K, len(rows)))
    for s, q in enumerate(rows):
        for j in range(N):
            least = runner_up[q, j] if bimodal[q, j] else 0.0
            for k in range(K):
                keeps[j, k, s] = p[q, j, k] >= least
    return keeps
