"""A conditional logit with Gaussian priors whose widths it learns. It knows no term.

Newton's method finds the coefficients, and conjugate gradients find each step. Between steps,
MacKay's evidence rule rescales each group's prior, which takes the place of a cross-validated grid.
"""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from .curvature import Curvature
from .design import Design

_ADAPTING_STEPS = range(1, 7)
_MOST_STEPS = 30
_MOST_REFINEMENTS = 25
_SMALL_DECREMENT = 1e-2  # In nats over all questions.
_SMALL_RESIDUAL = 1e-3  # The share of a Newton step's gain that may be left for the next step.
# How many well-determined coefficients the starting width of a group, and of a domain, is worth.
_GROUP_HYPERPRIOR = 1.0
_DOMAIN_HYPERPRIOR = 2.0


class Priors(NamedTuple):
    """An entry for each coefficient. Those in one group widen or narrow together."""

    mean: Floats
    variance: Floats
    group: Ints
    domain: Ints  # The domain that has this coefficient to itself, plus 1; 0 if it is shared
    adapts: Bools


def solve(design: Design, priors: Priors) -> tuple[Floats, Floats]:
    """Return the coefficients of most posterior density, and their probabilities."""
    coefficients, variance = priors.mean, priors.variance
    domain_scale = np.ones(priors.domain.max() + 1)
    misfit, p = design.misfit(coefficients)

    def penalty(values: Floats) -> float:
        return float(((values - priors.mean) ** 2 / variance).sum() / 2)

    for number in range(_MOST_STEPS):
        gradient = design.gradient(p) + (coefficients - priors.mean) / variance
        if number <= _ADAPTING_STEPS[-1] + 1:  # Later it only preconditions, and moves little.
            curvature = Curvature(design, p, variance)
        step = _newton_step(design, p, variance, curvature, gradient)
        loss = misfit + penalty(coefficients)
        for length in 0.5 ** np.arange(20):
            tried = coefficients + length * step
            outcome = design.misfit(tried)
            if outcome[0] + penalty(tried) <= loss:
                coefficients, (misfit, p) = tried, outcome
                break
        if number in _ADAPTING_STEPS:
            squares = (coefficients - priors.mean) ** 2 / priors.variance
            determined = (1 - curvature.posterior_variance() / variance).clip(0)
            scale = mackay(
                priors.group, squares / domain_scale[priors.domain], determined, _GROUP_HYPERPRIOR
            )[priors.group]
            scale[~priors.adapts] = 1.0
            # A scale per domain gives heavy tails: one odd domain does not loosen the rest.
            domain_scale = mackay(priors.domain, squares / scale, determined, _DOMAIN_HYPERPRIOR)
            domain_scale[0] = 1.0
            variance = priors.variance * scale * domain_scale[priors.domain]
        elif number > _ADAPTING_STEPS[-1] and -gradient @ step < _SMALL_DECREMENT:
            break
    return coefficients, p


def _newton_step(
    design: Design, p: Floats, variance: Floats, curvature: Curvature, gradient: Floats
) -> Floats:
    """Solve for the step by conjugate gradients, preconditioned by the approximate curvature."""
    step, residual = np.zeros_like(gradient), -gradient
    direction = curvature.solve(residual)
    size = first = float(residual @ direction)
    for _ in range(_MOST_REFINEMENTS):
        if size <= max(_SMALL_RESIDUAL * first, 1e-12):
            break
        bent = design.hessian_times(p, direction) + direction / variance
        length = size / (direction @ bent)
        step, residual = step + length * direction, residual - length * bent
        downhill = curvature.solve(residual)
        size, before = float(residual @ downhill), size
        direction = downhill + size / before * direction
    return step


def mackay(group: Ints, squares: Floats, determined: Floats, hyperprior: float) -> Floats:
    """Return each group's squared size over its number of well-determined coefficients."""
    return np.asarray(
        (np.bincount(group, squares) + hyperprior) / (np.bincount(group, determined) + hyperprior)
    )
