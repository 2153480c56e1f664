"""Softening, asymmetric damping, messages, the update and sharpening (Eq. 4-7 and 21)."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from .beliefs import power_shares
from .check_nodes import CheckNodes
from .diagnosis import Diagnosis
from .settings import Settings
from .signature import BIMODAL
from .trust import Trust

_MESSAGE_FLOOR = 1e-12  # Bounds what one node can subtract from a log-belief.
_LEAST_BELIEF = 1e-290  # A cut belief can be renormalised even if its options have underflowed.
# A small pool's loops vectorise over a batch of questions, and a large pool's over its models.
_LARGE_POOL = 12
_BATCH = 32


class Propagation(NamedTuple):
    """The outcome of message passing."""

    refined: Floats  # b_out: (questions, models, options)
    damping: Floats  # alpha: (questions, models)
    rounds: Ints
    settled: Bools


def damping(questions: Diagnosis, trust: Trust, gamma: float) -> Floats:
    """Eq. 5-6: a model with strong evidence and high confidence listens least."""
    strength = trust.evidence.take(questions.domain, axis=0) * questions.signature.confidence
    return 1 - power_shares(strength, gamma)


def propagate(
    questions: Diagnosis, trust: Trust, nodes: CheckNodes, settings: Settings
) -> Propagation:
    """Eq. 4-7: refine the beliefs of the questions that have an active node, and no others."""
    beliefs, sign = questions.beliefs, questions.signature
    alpha = damping(questions, trust, settings.gamma)
    result = Propagation(
        beliefs.p.copy(), alpha, np.zeros(len(alpha), np.int64), np.ones(len(alpha), np.bool_)
    )
    (rows,) = nodes.propagates.take(questions.regime).nonzero()
    if len(rows):
        _iterate(
            rows, questions.regime, beliefs.log_p, beliefs.answered, sign.shape, BIMODAL,
            sign.runner_up, *nodes.graph(questions, trust), *result, settings.t_soft,
            settings.t_sharp, settings.message_gain, settings.max_iter, settings.tol,
        )  # fmt: skip
    return result


@compiled
def _iterate(
    rows: Ints, regime: Ints, log_p: Floats, answered: Bools, shape: Ints, bimodal: int,
    runner_up: Floats, senders: Floats, pairs: Floats, speaks: Bools, top_two: Bools,
    refined: Floats, alpha: Floats, rounds: Ints, settled: Bools,
    t_soft: float, t_sharp: float, gain: float, max_iter: int, tol: float,
) -> None:  # fmt: skip
    """Update all models at once until each question is still, filling in the results.

    Working arrays have a row per option, and a column for each model on each question of a batch.
    An unsigned index spares numba the check for a negative one.
    """
    _, N, K = log_p.shape
    size = _BATCH if N < _LARGE_POOL else 1
    for first in range(0, len(rows), size):
        batch = rows[first : first + size]
        m, q, cuts = len(batch), batch[0], False
        work, moving = np.zeros((7, K, N * m)), np.ones(m, np.bool_)
        softened, keeps, log_b, belief = work[0], work[1], work[2], work[3]
        cut, product, scratch = work[4], work[5], work[6]
        for s, row in enumerate(batch):
            for i in range(N):
                least = runner_up[row, i] if shape[row, i] == bimodal else 0.0
                cuts |= least > 0
                for k in range(K):
                    at = i * m + s
                    log_b[k, at] = softened[k, at] = log_p[row, i, k] / t_soft  # Eq. 4
                    keeps[k, at] = answered[row, i] and refined[row, i, k] >= least
        if size > 1:
            shares = _shares(batch, regime, answered, senders, pairs, speaks)
        else:
            gate = speaks[regime[q]]
            scales = _scales(q, answered, senders, pairs, gate)
        _set_beliefs(belief, log_b, 1.0, moving, -1.0, scratch)
        for _ in range(max_iter):
            if cuts:
                _cut_to_top_two(belief, keeps, cut, scratch)
            sent = belief, cut if cuts else belief
            product[:] = 1.0
            if size > 1:
                _messages_of_batch(shares, top_two, sent, product, scratch)
            else:
                _messages_of_one(q, senders, pairs, scales, gate, top_two, sent, product, scratch)
            for s, row in enumerate(batch):
                rounds[row] += moving[s]
                for i in range(N if moving[s] else 0):
                    step, column = gain * alpha[row, i], np.uint64(i * m + s)
                    for k in range(K):
                        shift = step * log(max(product[k, column], _LEAST_BELIEF))
                        log_b[k, column] = softened[k, column] + shift  # Eq. 7
            if not _set_beliefs(belief, log_b, 1.0, moving, tol, scratch):
                break
        for s, row in enumerate(batch):
            settled[row], moving[s] = not moving[s], True
        _set_beliefs(belief, log_b, t_sharp, moving, tol, scratch)
        for s, row in enumerate(batch):
            for i in range(N):
                for k in range(K):
                    refined[row, i, k] = belief[k, i * m + s]


@compiled
def _set_beliefs(
    belief: Floats, log_b: Floats, heat: float, moving: Bools, tol: float, terms: Floats
) -> bool:
    """Set the moving questions' beliefs to a softmax, and tell whether any is moving still."""
    K, m, coldness, any_moves = len(log_b), len(moving), 1 / heat, False
    N = log_b.shape[1] // m
    for s in range(m):
        movement = -1.0
        for i in range(N if moving[s] else 0):
            top, total, at = -np.inf, 0.0, np.uint64(i * m + s)
            for k in range(K):
                top = max(top, log_b[k, at])
            if top == -np.inf:  # The model did not answer.
                continue
            for k in range(K):
                terms[k, 0] = exp((log_b[k, at] - top) * coldness)
                total += terms[k, 0]
            for k in range(K):
                updated = terms[k, 0] * (1 / total)
                movement = max(movement, abs(updated - belief[k, at]))
                belief[k, at] = updated
        moving[s] = movement > tol
        any_moves |= movement > tol
    return any_moves


@compiled
def _cut_to_top_two(belief: Floats, keeps: Floats, cut: Floats, total: Floats) -> None:
    K, width = keeps.shape
    for at in range(width):
        total[0, at] = 0.0
    for k in range(K):
        for at in range(width):
            cut[k, at] = (belief[k, at] + _LEAST_BELIEF) * keeps[k, at]
            total[0, at] += cut[k, at]
    for k in range(K):
        for at in range(width):
            cut[k, at] /= max(total[0, at], _LEAST_BELIEF)


@compiled
def _shares(
    batch: Ints, regime: Ints, answered: Bools, senders: Floats, pairs: Floats, speaks: Bools
) -> Floats:
    """Return Eq. 21's weights over their sums, as (nodes, receivers, senders, questions).

    No model sends to itself, so that place says that nobody sends, and the message is 1.
    """
    N, n_simple = answered.shape[1], len(senders)
    shares = np.empty((speaks.shape[1], N, N, len(batch)))
    for s, q in enumerate(batch):
        for f in range(len(shares)):
            for i in range(N):
                total = 0.0
                for j in range(N):
                    weight = senders[f, q, j] if f < n_simple else pairs[f - n_simple, q, j, i]
                    shares[f, i, j, s] = weight * (speaks[regime[q], f] & answered[q, j] & (j != i))
                    total += shares[f, i, j, s]
                scale = 1 / total if total > 0 else 0.0
                for j in range(N):
                    shares[f, i, j, s] *= scale
                shares[f, i, i, s] = total == 0
    return shares


@compiled
def _messages_of_batch(
    shares: Floats, top_two: Bools, sent: tuple[Floats, Floats], product: Floats, message: Floats
) -> None:
    """Multiply the nodes' messages (Eq. 21) into ``product``, so that one log serves them all."""
    n_nodes, N, _, m = shares.shape
    for f in range(n_nodes):
        beliefs = sent[1] if top_two[f] else sent[0]
        for i in range(N):
            for k in range(len(product)):
                for s in range(m):
                    message[0, s] = shares[f, i, i, s]
                for j in range(N):
                    for s in range(m if j != i else 0):
                        message[0, s] += shares[f, i, j, s] * beliefs[k, np.uint64(j * m + s)]
                for s in range(m):
                    product[k, np.uint64(i * m + s)] *= max(message[0, s], _MESSAGE_FLOOR)


@compiled
def _scales(q: int, answered: Bools, senders: Floats, pairs: Floats, speaks: Bools) -> Floats:
    """Return 1 over Eq. 21's denominator, as (nodes, receivers); 0 where nobody sends."""
    N = answered.shape[1]
    for f in range(len(pairs)):
        for i in range(N):
            pairs[f, q, i, i] = 0.0  # No model sends to itself.
    scales, voters, total = np.zeros((len(speaks), N)), answered[q : q + 1] * 1.0, np.empty((1, N))
    for f in range(len(speaks)):
        if speaks[f]:
            _sums(f, q, senders, pairs, voters, total)
            for i in range(N):
                scales[f, i] = 1 / total[0, i] if total[0, i] > 0 else 0.0
    return scales


@compiled
def _messages_of_one(
    q: int, senders: Floats, pairs: Floats, scales: Floats, speaks: Bools, top_two: Bools,
    sent: tuple[Floats, Floats], product: Floats, sums: Floats,
) -> None:  # fmt: skip
    """Do the same for one question, with no array of pairs where a node needs none."""
    K, N = product.shape
    for f in range(len(scales)):
        if speaks[f]:
            _sums(f, q, senders, pairs, sent[1] if top_two[f] else sent[0], sums)
            for k in range(K):
                for i in range(N):
                    message = sums[k, i] * scales[f, i] + (scales[f, i] == 0)
                    product[k, i] *= max(message, _MESSAGE_FLOOR)


@compiled
def _sums(f: int, q: int, senders: Floats, pairs: Floats, sent: Floats, sums: Floats) -> None:
    """Fill in Eq. 21's numerators, as (options, receivers)."""
    K, N = sums.shape
    if f >= len(senders):
        np.dot(sent, pairs[f - len(senders), q], sums)
        return
    # Add the senders before each model, then those after it. Subtracting a model's own part from
    # the total would lose the others where it dominates.
    for k in range(K):
        before, after = 0.0, 0.0
        for i in range(N):
            sums[k, i] = before
            before += senders[f, q, i] * sent[k, i]
        for i in range(N - 1, -1, -1):
            sums[k, i] += after
            after += senders[f, q, i] * sent[k, i]
