"""Intervals that rest on a system's own checked rows, and lean towards what the rest suggests."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from .._data.arrays import Floats

_LEAST_LEAN = 0.05  # The share of the misses that is always allowed on either side.


class Estimates(NamedTuple):
    """A score for each system, with what its interval needs. Matrices are systems by systems."""

    value: Floats  # The best estimate, which shares what is learned between systems.
    own: Floats  # Noisier, but unbiased whatever the judges think of the system.
    modelled: Floats  # What the shared model says, which is linear in the labels.
    covariance: Floats  # Of ``own``.
    shared_covariance: Floats  # Of ``modelled`` with ``own``.
    freedom: Floats  # The degrees of freedom of each variance.
    skew: Floats  # (2, systems): the variance gained for each unit that the truth is below, above.
    judged_covariance: Floats  # The part of the covariance that no label removes,
    label_covariance: Floats  # and the part that n labels divide by n.

    def mapped(self, value: Floats, derivative: Floats) -> "Estimates":
        """Return the estimates of a smooth function of the scores, by the delta method."""

        def moved(scores: Floats) -> Floats:
            return value + derivative @ (scores - self.value)

        covariances = {
            name: derivative @ getattr(self, name) @ derivative.T
            for name in self._fields
            if name.endswith("covariance")
        }
        return self._replace(
            value=value,
            own=moved(self.own),
            modelled=moved(self.modelled),
            skew=self.skew * np.diag(derivative),
            **covariances,
        )

    def intervals(self, alpha: float) -> tuple[Floats, Floats]:
        """Return each system's interval."""
        means = self.value, self.own, self.modelled
        variances = map(np.diag, (self.covariance, self.shared_covariance))
        return _interval(alpha, *means, *variances, self.freedom, self.skew)

    def differences(self, alpha: float) -> tuple[Floats, Floats]:
        """Return the interval of each row's system minus each column's."""
        means = (x[:, None] - x for x in (self.value, self.own, self.modelled))
        variances = map(of_differences, (self.covariance, self.shared_covariance))
        # The less certain of two systems accounts for more of an error in their difference.
        each = np.diag(self.covariance) + 1e-300
        share = each[:, None] / (each[:, None] + each)
        below = share * self.skew[0][:, None] + share.T * self.skew[1]
        freedom = np.minimum.outer(self.freedom, self.freedom)
        return _interval(alpha, *means, *variances, freedom, np.stack([below, below.T]))


def of_differences(covariance: Floats) -> Floats:
    """Return the variance of the difference between each two systems."""
    own = np.diag(covariance)
    return np.asarray((own[:, None] + own - covariance - covariance.T).clip(min=0))


def _interval(alpha: float, *parts: Floats) -> tuple[Floats, Floats]:
    """Return Pratt's (1961) interval, with a limit on how far it stretches.

    A test of a true value may split ``alpha`` between its two tails in any way that does not
    depend on ``own``. Giving most to the tail that faces away from an independent guess makes the
    interval short if the guess is good, and leaves it valid if it is bad (Yu and Hoff, 2018).
    """
    value, own, modelled, variance, shared, freedom, skew = parts
    # The weight of a system's own rows in the model. Taking them out leaves the guess.
    weight = np.divide(shared, variance, out=np.zeros_like(own), where=variance > 0)
    weight = weight.clip(0, 1 - 1e-6)
    guess = (modelled - weight * own) / (1 - weight)
    lean = np.maximum(weight / 2, _LEAST_LEAN)

    def reach(tail: Floats) -> Floats:
        """Return the distances down and up at which the truth is rejected, as Wilson does."""
        shift = -np.log(tail) * skew / 2  # With no variance seen, this is the rule of three.
        return np.asarray(shift + np.sqrt(shift**2 + stats.t.isf(tail, freedom) ** 2 * variance))

    near, far = reach(alpha * (1 - lean)), reach(alpha * lean)
    low = guess.clip(own - far[0], own - near[0])
    high = guess.clip(own + near[1], own + far[1])
    return np.minimum(low, value), np.maximum(high, value)
