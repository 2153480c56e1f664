"""Laying the terms' values and priors out for the solver, and handing its result back to them."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from ..._data.arrays import AnyArray, Bools, Floats, Ints
from .design import Design
from .solver import Priors, solve
from .term import Lookup, Prior


class Problem:
    """One fit. Add the values of all its questions, block by block, and then solve."""

    def __init__(self, priors: Sequence[Prior], present: Bools, domain: Ints, n_domains: int):
        self.present, self.domain = present, domain
        self.n_domains = n_domains if n_domains > 1 else 0  # One domain has nothing to depart from.
        self.priors = [_in_full(prior, by_domain=self.n_domains > 0) for prior in priors]
        self.adapts = [prior.adapts for prior in priors]
        widths = [len(mean) if mean.ndim == 1 else 0 for mean, _, _ in self.priors]
        self.starts = np.cumsum([0, *widths])
        self.columns = np.empty((*present.shape, self.starts[-1]), np.float32)
        self.lookups: dict[int, Lookup] = {}

    def add(self, rows: Ints, values: Sequence[Floats | Lookup], caution: Floats | None) -> None:
        factor = np.ones((len(rows), 1)) if caution is None else caution[:, None]
        block = np.empty((len(rows), *self.columns.shape[1:]), np.float32)
        for term, given in enumerate(values):
            if not isinstance(given, Lookup):
                block[:, :, self.starts[term] : self.starts[term + 1]] = given.swapaxes(1, 2)
                continue
            if term not in self.lookups:
                shape = len(self.domain), given.rows.shape[1]
                self.lookups[term] = Lookup(np.empty(shape, np.int64), np.empty(shape))
            self.lookups[term].rows[rows] = given.rows
            self.lookups[term].weights[rows] = given.weights * factor
        self.columns[rows] = block if caution is None else block * factor[:, :, None]

    def solve(self, right: Bools, weight: Floats) -> tuple[list[Floats], Floats]:
        """Return each term's coefficients, and the probabilities that they give the questions.

        The coefficients have a first axis of domains + 1, or of length 1.
        """
        design, (priors, places) = self._design(right, weight), self._flat_priors()
        flat, probabilities = solve(design, priors)
        coefficients = []
        for shared, local in places:
            departures = [] if local is None else [flat[shared] + flat[local]]
            coefficients.append(np.concatenate([*departures, flat[shared][None]]))
        return coefficients, probabilities

    def _design(self, right: Bools, weight: Floats) -> Design:
        n, D = len(right), self.n_domains
        domain = np.minimum(self.domain, D)
        slots: list[Ints] = [np.empty((n, 0), np.int64)]
        local, weights, n_rows = [np.arange(0)], [], 0
        for term, (mean, _, by_domain) in enumerate(self.priors):
            if mean.ndim == 1:
                local.append(self.starts[term] + np.arange(0 if by_domain is None else len(mean)))
                continue
            lookup, R = self.lookups[term], len(mean)
            slots.append(n_rows + lookup.rows)
            weights.append(lookup.weights)
            n_rows += R
            if by_domain is not None:
                slots.append(n_rows + R * np.minimum(domain, D - 1)[:, None] + lookup.rows)
                weights.append(lookup.weights * (domain < D)[:, None])
                n_rows += R * D
        return Design(
            self.columns, np.concatenate(local), np.hstack(slots),
            np.hstack([np.empty((n, 0)), *weights]), n_rows, domain, D, self.present, right, weight,
        )  # fmt: skip

    def _flat_priors(self) -> tuple[Priors, list[tuple[Ints, Ints | None]]]:
        """Return the priors in the design's order, and where each term's coefficients stand."""
        D, F = self.n_domains, self.starts[-1]
        E = sum(len(own) for mean, _, own in self.priors if mean.ndim == 1 and own is not None)
        places: list[tuple[Ints, Ints | None]] = []
        local_start, end = F, F + D * E
        for term, (mean, _, by_domain) in enumerate(self.priors):
            cells = np.arange(mean.size).reshape(mean.shape)
            if mean.ndim == 1:
                shared, local = self.starts[term] + cells, local_start + cells
                stride, local_start = E, local_start + (by_domain is not None) * mean.size
            else:
                shared, local, stride = end + cells, end + mean.size + cells, mean.size
                end += mean.size * (1 if by_domain is None else 1 + D)
            places.append(
                (shared, None if by_domain is None else np.add.outer(stride * np.arange(D), local))
            )
        flat = Priors(
            np.zeros(end), np.empty(end), np.empty(end, int), np.zeros(end, int), np.ones(end, bool)
        )
        groups = count()
        for term, (shared, own) in enumerate(places):
            mean, variance, by_domain = self.priors[term]
            flat.mean[shared], flat.variance[shared] = mean, variance
            flat.group[shared], flat.adapts[shared] = next(groups), self.adapts[term]
            if own is not None:
                flat.variance[own], flat.group[own] = by_domain, next(groups)
                flat.domain[own.reshape(D, -1)] = 1 + np.arange(D)[:, None]
        return flat, places


def _in_full(prior: Prior, by_domain: bool) -> tuple[Floats, Floats, AnyArray | None]:
    """Return the mean, the variance and any variance by domain, in the coefficients' shape."""
    variance = np.atleast_1d(np.asarray(prior.variance, np.float64))
    own = prior.domain_variance if by_domain else None
    return (
        np.broadcast_to(prior.mean, variance.shape),
        variance,
        None if own is None else np.broadcast_to(own, variance.shape),
    )
