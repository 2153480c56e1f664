"""A conditional logit with per-domain deviations, and Gaussian priors whose widths it learns.

Newton's method finds the coefficients. The Hessian is an arrow, one small block per domain, so
each step is linear in questions and domains. Between steps, MacKay's evidence rule rescales each
group's prior, which takes the place of a cross-validated grid.
"""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from ..paper.beliefs import softmax

_ADAPTING_STEPS = range(1, 7)
_MOST_STEPS = 30
_SMALL_DECREMENT = 1e-2  # In nats over all questions.
# How many well-determined coefficients the starting width of a group, and of a domain, is worth.
_GROUP_HYPERPRIOR = 1.0
_DOMAIN_HYPERPRIOR = 2.0


class Prior(NamedTuple):
    """Starting priors. Coefficients in one group widen or narrow together."""

    mean: Floats
    variance: Floats
    group: Ints
    local: Ints  # The columns that may differ by domain
    local_variance: Floats
    local_group: Ints


class _Step(NamedTuple):
    shared: Floats
    local: Floats
    decrement: float
    shared_variance: Floats  # Of the posterior, by Laplace's approximation
    local_variance: Floats


@compiled
def option_scores(terms: Floats, coefficients: Floats, domain: Ints, present: Bools) -> Floats:
    """Return each option's score under its question's row of coefficients."""
    n, K, F = terms.shape
    scores = np.empty((n, K))
    for q in range(n):
        for k in range(K):
            total = 0.0
            for f in range(F):
                total += terms[q, k, f] * coefficients[domain[q], f]
            scores[q, k] = total if present[q, k] else -np.inf
    return scores


class ChoiceModel:
    """One fitting problem. ``fit`` returns coefficients of shape (domains + 1, columns)."""

    def __init__(
        self,
        terms: Floats,
        present: Bools,
        gold: Ints,
        weight: Floats,
        domain: Ints,
        n_domains: int,
    ) -> None:
        self.terms, self.present, self.gold = terms, present, gold
        self.weight, self.domain, self.n_rows = weight, domain, n_domains + 1
        order = np.argsort(domain, kind="stable")
        self.members = np.split(order, np.cumsum(np.bincount(domain, minlength=self.n_rows))[:-1])

    def fit(self, prior: Prior) -> Floats:
        shared, local = prior.mean, np.zeros((self.n_rows, len(prior.local)))
        variance, local_variance = prior.variance, prior.local_variance + np.zeros_like(local)
        domain_scale = np.ones((self.n_rows, 1))
        for number in range(_MOST_STEPS):
            widths = (prior, variance, local_variance)
            loss, p = self._loss(shared, local, *widths)
            step = self._newton_step(p, shared, local, *widths)
            for length in 0.5 ** np.arange(20):
                tried = shared + length * step.shared, local + length * step.local
                if self._loss(tried[0], tried[1], *widths)[0] <= loss:
                    shared, local = tried
                    break
            if number in _ADAPTING_STEPS:
                squares, determined = (
                    (shared - prior.mean) ** 2,
                    1 - step.shared_variance / variance,
                )
                variance = prior.variance * _scale(
                    prior.group, squares / prior.variance, determined
                )
                squares = local**2 / prior.local_variance
                determined = 1 - step.local_variance / local_variance
                scale = _scale(
                    prior.local_group, (squares / domain_scale).sum(0), determined.sum(0)
                )
                # A scale per domain gives heavy tails: one odd domain does not loosen the rest.
                domain_scale = ((squares / scale).sum(1, keepdims=True) + _DOMAIN_HYPERPRIOR) / (
                    determined.sum(1, keepdims=True) + _DOMAIN_HYPERPRIOR
                )
                local_variance = prior.local_variance * scale * domain_scale
            elif number > _ADAPTING_STEPS[-1] and step.decrement < _SMALL_DECREMENT:
                break
        return _by_domain(shared, local, prior.local)

    def _loss(
        self, shared: Floats, local: Floats, prior: Prior, variance: Floats, local_variance: Floats
    ) -> tuple[float, Floats]:
        coefficients = _by_domain(shared, local, prior.local)
        p = softmax(option_scores(self.terms, coefficients, self.domain, self.present))
        misfit = -self.weight @ np.log(np.maximum(p[np.arange(len(p)), self.gold], 1e-300))
        penalty = ((shared - prior.mean) ** 2 / variance).sum() + (local**2 / local_variance).sum()
        return float(misfit + penalty / 2), p

    def _newton_step(
        self,
        p: Floats,
        shared: Floats,
        local: Floats,
        prior: Prior,
        variance: Floats,
        local_variance: Floats,
    ) -> _Step:
        F, E = len(shared), len(prior.local)
        gradient, hessian = (shared - prior.mean) / variance, np.diag(1 / variance)
        local_gradient, cross = local / local_variance, np.zeros((self.n_rows, E, F))
        for d, members in enumerate(self.members):
            for start in range(0, len(members), 256):  # Small enough to stay in the cache.
                rows = members[start : start + 256]
                slope, root = _derivatives(self.terms, p, self.gold, self.weight, rows)
                curvature = root.T @ root
                gradient += slope
                hessian += curvature
                if d < self.n_rows - 1:  # Null and unseen domains keep the shared coefficients.
                    local_gradient[d] += slope[prior.local]
                    cross[d] += curvature[prior.local]
        # Eliminate the domains' blocks, leaving their Schur complement.
        inverse = np.linalg.inv(cross[:, :, prior.local] + np.eye(E) / local_variance[:, None])
        coupling = inverse @ cross
        covariance = np.linalg.inv(hessian - cross.reshape(-1, F).T @ coupling.reshape(-1, F))
        change = covariance @ (np.einsum("def,de->f", coupling, local_gradient) - gradient)
        local_change = -np.einsum("def,df->de", inverse, local_gradient) - coupling @ change
        return _Step(
            change,
            local_change,
            float(-gradient @ change - (local_gradient * local_change).sum()),
            np.diag(covariance),
            np.einsum("dee->de", inverse) + ((coupling @ covariance) * coupling).sum(axis=2),
        )


def _by_domain(shared: Floats, local: Floats, columns: Ints) -> Floats:
    coefficients = np.tile(shared, (len(local), 1))
    coefficients[:, columns] += local
    return coefficients


def _scale(group: Ints, squares: Floats, determined: Floats) -> Floats:
    """MacKay's rule: a group's squared size over its number of well-determined coefficients."""
    size = np.bincount(group, squares) + _GROUP_HYPERPRIOR
    return np.asarray((size / (np.bincount(group, determined.clip(0)) + _GROUP_HYPERPRIOR))[group])


@compiled
def _derivatives(
    terms: Floats, p: Floats, gold: Ints, weight: Floats, rows: Ints
) -> tuple[Floats, Floats]:
    """Return the log loss's gradient over some rows, and a matrix R with Hessian R'R."""
    _, K, F = terms.shape
    slope, root, mean = np.zeros(F), np.empty((len(rows) * K, F)), np.empty(F)
    for s, q in enumerate(rows):
        mean[:] = 0.0
        for k in range(K):
            for f in range(F):
                mean[f] += p[q, k] * terms[q, k, f]
        for f in range(F):
            slope[f] += weight[q] * (mean[f] - terms[q, gold[q], f])
        for k in range(K):
            scale = np.sqrt(weight[q] * p[q, k])
            for f in range(F):
                root[s * K + k, f] = scale * (terms[q, k, f] - mean[f])
    return slope, root
