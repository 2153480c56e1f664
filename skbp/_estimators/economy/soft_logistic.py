"""Logistic regression on probabilities, which scikit-learn's takes only as repeated rows."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from ..._data.arrays import Bools, Floats, Ints

_PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03, 0.01)  # For unit vectors
_INTERCEPT = 3.0  # So large a constant input is hardly penalised.


def soft_logistic(
    vectors: Floats, targets: Floats, weight: Floats, groups: Ints, penalty: float | None = None
) -> tuple[Floats, float]:
    """Return the weights, with the intercepts last, and the penalty.

    By default the penalty is lowered for as long as a fifth of the groups gains by that.
    """
    usable = ~np.isnan(vectors).any(axis=1) & (weight > 0)
    inputs = np.column_stack([vectors, np.full(len(vectors), _INTERCEPT)]).astype(np.float32)

    def part(rows: Bools) -> tuple[Floats, ...]:
        return tuple(
            x[rows & usable].astype(np.float32) for x in (inputs, targets, weight[:, None])
        )

    weights: Floats = np.zeros((inputs.shape[1], targets.shape[1]))
    if penalty is None:
        taught, tested, least, penalty = part(groups % 5 > 0), part(groups % 5 == 0), np.inf, 1.0
        for lower in _PENALTIES:
            tried = _minimum(weights, lower, taught)
            if (loss := _loss(tried.ravel(), 0.0, *tested)[0]) >= least:
                break
            weights, penalty, least = tried, lower, loss
    weights = _minimum(weights, penalty, part(usable))
    weights[-1] *= _INTERCEPT
    return weights, penalty


def probabilities(weights: Floats, vectors: Floats) -> Floats:
    return np.asarray(softmax(np.nan_to_num(vectors) @ weights[:-1] + weights[-1], axis=1))


def _minimum(start: Floats, penalty: float, rows: tuple[Floats, ...]) -> Floats:
    found = minimize(_loss, start.ravel(), (penalty, *rows), "L-BFGS-B", jac=True, tol=1e-4)
    return np.asarray(found.x.reshape(start.shape))


def _loss(
    flat: Floats, penalty: float, inputs: Floats, targets: Floats, weight: Floats
) -> tuple[float, Floats]:
    """Return the penalised cross-entropy and its gradient."""
    weights = flat.reshape(inputs.shape[1], -1)
    log_p = log_softmax(inputs @ weights.astype(np.float32), axis=1)
    loss = penalty * flat @ flat / 2 - (weight * targets * log_p).sum(dtype=float)
    gradient = inputs.T @ (weight * (np.exp(log_p) - targets)) + penalty * weights
    return float(loss), gradient.ravel()
