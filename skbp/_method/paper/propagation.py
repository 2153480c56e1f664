"""Softening, asymmetric damping, messages, the update and sharpening (Eq. 4-7 and 21)."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from .beliefs import power_shares
from .check_nodes import PROFILE, Trust, build_graph
from .diagnosis import Diagnosis
from .settings import Settings

_MESSAGE_FLOOR = 1e-12  # Bounds what one node can subtract from a log-belief.
_LEAST_BELIEF = 1e-290  # A cut belief can be renormalised even if its options have underflowed.


class Propagation(NamedTuple):
    """The outcome of message passing."""

    refined: Floats  # b_out: (questions, models, options)
    damping: Floats  # alpha: (questions, models)
    rounds: Ints
    settled: Bools


def damping(seen: Diagnosis, trust: Trust, gamma: float) -> Floats:
    """Eq. 6: a model with strong evidence and high confidence listens least."""
    strength = trust.evidence.take(seen.domain, axis=0) * seen.signature.confidence
    return 1 - power_shares(strength, gamma)


def propagate(seen: Diagnosis, trust: Trust, active: Bools, settings: Settings) -> Propagation:
    """Refine the beliefs of the questions that have an active node, and no others."""
    alpha = damping(seen, trust, settings.gamma)
    result = Propagation(
        seen.beliefs.p.copy(), alpha, np.zeros(len(alpha), np.int64), np.ones(len(alpha), np.bool_)
    )
    (rows,) = active.any(axis=1).take(seen.regime).nonzero()
    if len(rows):
        graph = build_graph(seen, rows, trust, active)
        _iterate(
            rows, seen.beliefs.log_p, graph.weights, graph.idle, graph.profile_keeps, PROFILE,
            *result, settings.t_soft, settings.t_sharp, settings.message_gain, settings.max_iter,
            settings.tol,
        )  # fmt: skip
    return result


@compiled
def _iterate(
    rows: Ints,
    log_p: Floats,
    weights: Floats,
    idle: Floats,
    profile_keeps: Floats,
    profile_node: int,
    refined: Floats,
    alpha: Floats,
    rounds: Ints,
    settled: Bools,
    t_soft: float,
    t_sharp: float,
    gain: float,
    max_iter: int,
    tol: float,
) -> None:
    """Update all models at once until each question is still, filling in the results."""
    _, N, K = log_p.shape
    m = len(rows)
    softened = np.empty((N, K, m))
    for s in range(m):
        for i in range(N):
            for k in range(K):
                softened[i, k, s] = log_p[rows[s], i, k] / t_soft  # Eq. 4
    log_b, belief = softened.copy(), np.zeros((N, K, m))
    moving = np.ones(m, np.bool_)
    _set_beliefs(belief, log_b, 1.0, moving)
    for _ in range(max_iter):
        product = _message_product(belief, weights, idle, profile_keeps, profile_node)
        for s in range(m):
            if not moving[s]:
                continue
            rounds[rows[s]] += 1
            for i in range(N):
                step = gain * alpha[rows[s], i]
                for k in range(K):
                    log_b[i, k, s] = softened[i, k, s] + step * np.log(product[i, k, s])  # Eq. 7
        moving = _set_beliefs(belief, log_b, 1.0, moving) > tol
        if not moving.any():
            break
    _set_beliefs(belief, log_b, t_sharp, np.ones(m, np.bool_))
    for s in range(m):
        settled[rows[s]] = not moving[s]
        for i in range(N):
            for k in range(K):
                refined[rows[s], i, k] = belief[i, k, s]


@compiled
def _set_beliefs(belief: Floats, log_b: Floats, temperature: float, which: Bools) -> Floats:
    """Set some questions' beliefs to a softmax, and return each question's largest change."""
    N, K, m = belief.shape
    movement, terms, coldness = np.zeros(m), np.empty(K), 1 / temperature
    for s in np.flatnonzero(which):
        for i in range(N):
            top, total = -np.inf, 0.0
            for k in range(K):
                top = max(top, log_b[i, k, s])
            if top == -np.inf:  # The model did not answer.
                continue
            for k in range(K):
                terms[k] = np.exp((log_b[i, k, s] - top) * coldness)
                total += terms[k]
            for k in range(K):
                updated = terms[k] * (1 / total)
                movement[s] = max(movement[s], abs(updated - belief[i, k, s]))
                belief[i, k, s] = updated
    return movement


@compiled
def _message_product(
    belief: Floats, weights: Floats, idle: Floats, profile_keeps: Floats, profile_node: int
) -> Floats:
    """Eq. 21: multiply the nodes' messages to each model, so that one log serves them all."""
    N, K, m = belief.shape
    cut, total = np.empty((N, K, m)), np.empty(m)
    for j in range(N):
        total[:] = 0.0
        for k in range(K):
            for s in range(m):
                cut[j, k, s] = (belief[j, k, s] + _LEAST_BELIEF) * profile_keeps[j, k, s]
                total[s] += cut[j, k, s]
        for k in range(K):
            for s in range(m):
                cut[j, k, s] /= total[s]
    product, message = np.ones((N, K, m)), np.empty(m)
    for f in range(len(weights)):
        sent = cut if f == profile_node else belief
        for i in range(N):
            for k in range(K):
                for s in range(m):
                    message[s] = idle[f, i, s]
                for j in range(N):
                    for s in range(m):
                        message[s] += weights[f, i, j, s] * sent[j, k, s]
                for s in range(m):
                    product[i, k, s] *= max(message[s], _MESSAGE_FLOOR)
    return product
