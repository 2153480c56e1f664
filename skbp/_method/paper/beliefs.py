"""From logits to beliefs (Eq. 1), and temperature (Eq. 4)."""

from math import exp, log
from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats
from ..._data.logits import Logits
from ..._data.outcomes import has_outcome, n_outcomes
from ..._data.values import pad_options
from ..compiled import compiled

# The log-belief of a model's zero on an option that the question has, so that it cannot veto.
_ZERO = -20.0
LOG_BELIEF_FLOOR = -20.0  # Differences between tinier beliefs are noise, and would set the scale.
# Keeps the widest finite logits from overflowing when subtracted or divided by a temperature.
_LOWEST = -1e30


class Beliefs(NamedTuple):
    """Every model's belief. Absent options and silent models have belief 0 and log-belief -inf."""

    p: Floats  # (questions, models, options)
    log_p: Floats
    answered: Bools  # (questions, models)
    present: Bools  # (questions, options)


def beliefs_of(X: Logits) -> Beliefs:
    """Eq. 1, with a column for each of ``predict_proba``: "none of them" is every model's zero."""
    if X.options is None and X.classes is None:
        return initial_beliefs(X.values)
    return initial_beliefs(pad_options(X.values, n_outcomes(X)), has_outcome(X))


def initial_beliefs(logits: Floats, present: Bools | None = None) -> Beliefs:
    """Eq. 1: the softmax of each model's logits over the options that the question has.

    By default those are the options that some model scored.
    """
    present = np.zeros(logits.shape[::2], np.bool_) if present is None else present.copy()
    log_p, answered = _shifted(np.array(logits, dtype=np.float64, order="C"), present)
    p = np.exp(log_p)  # NumPy's exp and log are vectorised; numba's are not.
    _subtract(log_p, np.log(_normalise(p)))
    return Beliefs(p, log_p, answered, present)


def tempered(log_p: Floats, temperature: float) -> Floats:
    """Eq. 4: soften or sharpen beliefs, given as logs up to a constant."""
    p = _below_maximum(log_p, 1 / temperature)
    np.exp(p, out=p)
    _normalise(p)
    return p


def softmax(scores: Floats) -> Floats:
    """Return probabilities from scores of shape (questions, options)."""
    return tempered(scores.reshape(len(scores), 1, scores.shape[1]), 1.0)[:, 0]


@compiled
def power_shares(scores: Floats, gamma: float) -> Floats:
    """Return ``scores ** gamma`` as shares of each row, without overflow for any gamma."""
    n, N = scores.shape
    shares, whole = np.zeros((n, N)), int(min(gamma, 16))  # A small whole power is much quicker.
    for q in range(n):
        top, total = 0.0, 0.0
        for i in range(N):
            top = max(top, scores[q, i])
        for i in range(N if top > 0 else 0):
            ratio = scores[q, i] / top
            power = 1.0 if whole == gamma else ratio ** float(gamma)
            for _ in range(whole if whole == gamma else 0):
                power *= ratio
            shares[q, i] = power
            total += power
        for i in range(N if top > 0 else 0):
            shares[q, i] /= total
    return shares


@compiled
def _shifted(logits: Floats, present: Bools) -> tuple[Floats, Bools]:
    """Return the logits less each model's largest, with zeros floored. Complete ``present``."""
    n, N, K = logits.shape
    out = np.full((n, N, K), -np.inf)
    answered = np.ones((n, N), np.bool_)
    for q in range(n):
        for i in range(N):
            for k in range(K):
                present[q, k] |= logits[q, i, k] > -np.inf
                answered[q, i] &= not np.isnan(logits[q, i, k])
        for i in range(N):
            if not answered[q, i]:
                continue
            top, zeros = -np.inf, False
            for k in range(K):
                top = max(top, logits[q, i, k])
            for k in range(K):
                if logits[q, i, k] > -np.inf:
                    out[q, i, k] = max(logits[q, i, k] - top, _LOWEST)
                elif present[q, k]:
                    zeros = True
            if zeros:
                _floor_zeros(out[q, i], present[q])
        if not present[q].any():
            for i in range(N):
                for k in range(K):
                    present[q, k] |= np.isnan(logits[q, i, k])
    return out, answered


@compiled
def _floor_zeros(shifted: Floats, present: Bools) -> None:
    total, lowest = 0.0, 0.0
    for value in shifted:
        if value > -np.inf:
            total, lowest = total + exp(value), min(lowest, value)
    floor = min(_ZERO + log(total), lowest) if total > 0 else 0.0
    for k in range(len(shifted)):
        if present[k] and shifted[k] == -np.inf:
            shifted[k] = floor


@compiled
def _below_maximum(log_p: Floats, scale: float) -> Floats:
    n, N, K = log_p.shape
    out = np.empty((n, N, K))
    for q in range(n):
        for i in range(N):
            top = -np.inf
            for k in range(K):
                top = max(top, log_p[q, i, k])
            for k in range(K):
                out[q, i, k] = (log_p[q, i, k] - top) * scale if top > -np.inf else -np.inf
    return out


@compiled
def _normalise(p: Floats) -> Floats:
    """Divide each belief by its sum in place, and return the sums (1 for a silent model)."""
    n, N, K = p.shape
    totals = np.ones((n, N))
    for q in range(n):
        for i in range(N):
            total = 0.0
            for k in range(K):
                total += p[q, i, k]
            if total > 0:
                totals[q, i] = total
                for k in range(K):
                    p[q, i, k] /= total
    return totals


@compiled
def _subtract(log_p: Floats, amounts: Floats) -> None:
    n, N, K = log_p.shape
    for q in range(n):
        for i in range(N):
            for k in range(K):
                log_p[q, i, k] -= amounts[q, i]
