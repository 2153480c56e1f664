"""Softening, asymmetric damping, messages, the update and sharpening (Eq. 4-7 and 21)."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled, inlined
from .beliefs import power_shares
from .check_nodes import CheckNodes
from .diagnosis import Diagnosis
from .settings import Settings
from .signature import BIMODAL
from .trust import Trust

_MESSAGE_FLOOR = 1e-12  # Bounds what one node can subtract from a log-belief.
_LEAST_BELIEF = 1e-290  # A cut belief can be renormalised even if its options have underflowed.
_MODELS_FOR_BLAS = 12  # Below this, calling it costs more than the product.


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

    Working arrays are (options, models), so that the loops over a large pool vectorise.
    """
    _, N, K = log_p.shape
    n_simple, n_nodes = len(senders), len(top_two)
    softened, log_b, product = np.empty((K, N)), np.empty((K, N)), np.empty((K, N))
    keeps, message, terms = np.empty((K, N)), np.empty((K, N)), np.empty(K)
    sent = np.zeros((2, K, N))  # The beliefs, and the same cut to a BIMODAL sender's top two.
    scale, idle = np.empty((n_nodes, N)), np.empty((n_nodes, N))
    for q in rows:
        cuts = False
        for i in range(N):
            least = runner_up[q, i] if shape[q, i] == bimodal else 0.0
            cuts |= least > 0
            for k in range(K):
                log_b[k, i] = softened[k, i] = log_p[q, i, k] / t_soft  # Eq. 4
                keeps[k, i], sent[0, k, i] = answered[q, i] and refined[q, i, k] >= least, 0.0
        for f in range(n_nodes):
            if speaks[regime[q], f]:
                if f < n_simple:
                    _sender_totals(senders, f, q, answered, scale)
                else:
                    _pair_totals(pairs, f - n_simple, f, q, answered, scale)
                for i in range(N):  # Eq. 21's denominator. With no sender, the message is 1.
                    idle[f, i] = scale[f, i] == 0
                    scale[f, i] = 1 / (scale[f, i] + idle[f, i])
        _set_beliefs(sent, log_b, 1.0, terms)
        settled[q] = False
        while rounds[q] < max_iter and not settled[q]:
            if cuts:
                _cut(sent, keeps)
            product[:] = 1.0
            for f in range(n_nodes):
                if not speaks[regime[q], f]:
                    continue
                which = int(top_two[f] and cuts)
                if f < n_simple:
                    _sender_sums(senders, f, q, sent, which, message)
                else:
                    _pair_sums(pairs, f - n_simple, q, sent, which, message)
                for k in range(K):
                    for i in range(N):  # Multiplied, so that one log serves all the nodes.
                        mean = message[k, i] * scale[f, i] + idle[f, i]
                        product[k, i] *= max(mean, _MESSAGE_FLOOR)
            for k in range(K):
                for i in range(N):  # Eq. 7
                    log_b[k, i] = softened[k, i] + gain * alpha[q, i] * np.log(product[k, i])
            rounds[q] += 1
            settled[q] = not _set_beliefs(sent, log_b, 1.0, terms) > tol
        _set_beliefs(sent, log_b, t_sharp, terms)
        for i in range(N):
            for k in range(K):
                refined[q, i, k] = sent[0, k, i]


@inlined
def _set_beliefs(sent: Floats, log_b: Floats, temperature: float, terms: Floats) -> float:
    """Set the beliefs to a softmax, and return the largest change."""
    K, N = log_b.shape
    movement, coldness = 0.0, 1 / temperature
    for i in range(N):
        top, total = -np.inf, 0.0
        for k in range(K):
            top = max(top, log_b[k, i])
        if top == -np.inf:  # The model did not answer.
            continue
        for k in range(K):
            terms[k] = np.exp((log_b[k, i] - top) * coldness)
            total += terms[k]
        for k in range(K):
            updated = terms[k] * (1 / total)
            movement = max(movement, abs(updated - sent[0, k, i]))
            sent[0, k, i] = updated
    return movement


@inlined
def _cut(sent: Floats, keeps: Floats) -> None:
    K, N = keeps.shape
    for j in range(N):
        total = 0.0
        for k in range(K):
            sent[1, k, j] = (sent[0, k, j] + _LEAST_BELIEF) * keeps[k, j]
            total += sent[1, k, j]
        for k in range(K if total > 0 else 0):
            sent[1, k, j] /= total


@inlined
def _sender_totals(senders: Floats, f: int, q: int, answered: Bools, total: Floats) -> None:
    N, before, after = answered.shape[1], 0.0, 0.0
    for i in range(N):
        total[f, i] = before
        before += senders[f, q, i] * answered[q, i]
    for i in range(N - 1, -1, -1):
        total[f, i] += after
        after += senders[f, q, i] * answered[q, i]


@inlined
def _sender_sums(senders: Floats, f: int, q: int, sent: Floats, which: int, sums: Floats) -> None:
    """Eq. 21's numerator in linear time: the senders before each model, then those after it.

    Subtracting a model's own part from the total would lose the others where it dominates.
    """
    K, N = sums.shape
    for k in range(K):
        before, after = 0.0, 0.0
        for i in range(N):
            sums[k, i] = before
            before += senders[f, q, i] * sent[which, k, i]
        for i in range(N - 1, -1, -1):
            sums[k, i] += after
            after += senders[f, q, i] * sent[which, k, i]


@inlined
def _pair_totals(pairs: Floats, node: int, f: int, q: int, answered: Bools, total: Floats) -> None:
    N = answered.shape[1]
    for i in range(N):
        total[f, i] = pairs[node, q, i, i] = 0.0  # No model sends to itself.
    for j in range(N):
        for i in range(N if answered[q, j] else 0):
            total[f, i] += pairs[node, q, j, i]


@inlined
def _pair_sums(pairs: Floats, node: int, q: int, sent: Floats, which: int, sums: Floats) -> None:
    """Eq. 21's numerator, where a sender's weight depends on the receiver."""
    K, N = sums.shape
    if N >= _MODELS_FOR_BLAS:
        np.dot(sent[which], pairs[node, q], sums)
        return
    for k in range(K):
        for i in range(N):
            total = 0.0
            for j in range(N):
                total += pairs[node, q, j, i] * sent[which, k, j]
            sums[k, i] = total
