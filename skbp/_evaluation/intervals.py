"""95% intervals for paired differences, in which linked rows are one observation."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.sparse import csr_array

from .._data.arrays import Floats, Ints
from .._estimators.fusing.baselines import leading_shares

FEWEST_TO_TELL = 20  # Independent observations, below which no verdict is given.
_TAIL = 0.025
_PICKS, _SHARE_THAT_PICKS = 200, 0.8


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    def in_points(self) -> str:
        estimate, low, high = (100 * value for value in self)
        return f"{estimate:+z.1f} points (95% interval {low:+z.1f} to {high:+z.1f})"


class Sample:
    """Weighted rows in independent groups.

    Errors come from leaving out one group at a time, which stays valid when their sizes differ.
    """

    def __init__(self, groups: Ints, weight: Floats) -> None:
        groups = np.unique(groups, return_inverse=True)[1]
        self._sums = csr_array((weight / weight.sum(), (groups, np.arange(len(groups)))))
        self._groups, self._shares = groups, self._sums.sum(axis=1)
        #: How many equal, independent observations the rows are worth.
        self.size = float(np.round(1 / (self._shares @ self._shares), 6))

    def picks(self, credit: Floats) -> Floats:
        """Return, for each row, each column's share in standing for the best one.

        That is how often it does best on a fold that leaves the row out. Picking needs no fit, so
        many folds are drawn. One unlucky fold would sway a handful.
        """
        sums = self._sums @ credit
        picking = np.random.RandomState(0).rand(_PICKS, len(sums)) < _SHARE_THAT_PICKS
        wins = ~picking.T @ leading_shares(1 + picking @ sums)
        picks = wins / wins.sum(axis=1, keepdims=True)
        # Of columns that tie, whichever leads on one part trails on the rest, so the pick can score
        # below them all. But the best column is no worse than the mean of those near the top.
        behind, moves = self._jackknife(credit[:, [sums.sum(axis=0).argmax()]] - credit)
        near = behind <= self._quantile(_TAIL / len(behind)) * np.linalg.norm(moves, axis=0)
        if (sums * picks).sum() < sums.sum(axis=0)[near].mean():
            picks[:] = near / near.sum()
        return np.asarray(picks[self._groups])

    def accuracy_gain(self, credit: Floats, other: Floats) -> Interval:
        """Return the difference between two accuracies."""
        return self.gains_over_the_best(credit[:, None], other[:, None], other)[0]

    def gains_over_the_best(self, credit: Floats, rivals: Floats, chosen: Floats) -> list[Interval]:
        """Return the gain of each column of ``credit`` over the truly best column of ``rivals``.

        The estimate is against ``chosen``, the credit of the rivals that ``picks`` names.
        Nobody knows which rival is best, so the interval allows for that. Beating the best is
        beating each, which needs no correction for their number. One of many may look better than
        it is by luck, so the upper end takes Bonferroni's, for those that are near the best.
        """
        (means, moves), (rival_means, rival_moves) = (
            self._jackknife(credit),
            self._jackknife(rivals),
        )
        variance = (
            (moves**2).sum(axis=0)[:, None]
            + (rival_moves**2).sum(axis=0)
            - 2 * moves.T @ rival_moves
        )
        # One imagined win and one loss (Bonett and Price, 2012) keep the width above zero.
        n, difference = self.size, means[:, None] - rival_means
        centre = difference * n / (n + 2)
        error = np.sqrt(np.maximum(variance, 0) * n**2 + 2 + 2 * centre * difference) / (n + 2)
        low = (centre - self._quantile(_TAIL) * error).min(axis=1)
        plain_high = (centre + self._quantile(_TAIL) * error).min(axis=1, keepdims=True)
        near = centre - self._quantile(_TAIL / rivals.shape[1]) * error <= plain_high
        high = (centre + self._quantile(_TAIL / near.sum(axis=1, keepdims=True)) * error).min(
            axis=1
        )
        estimates = (self._sums @ (credit - chosen[:, None])).sum(axis=0)
        ends = np.clip([np.minimum(low, estimates), np.maximum(high, estimates)], -1, 1)
        return [Interval(*row) for row in np.column_stack([estimates, *ends]).tolist()]

    def mean(self, values: Floats) -> Interval:
        """Return the mean of values that have no bounds, of which a handful says nothing."""
        (mean,), moves = self._jackknife(values[:, None])
        enough = self.size >= FEWEST_TO_TELL
        reach = self._quantile(_TAIL) * float(np.linalg.norm(moves)) if enough else np.inf
        return Interval(float(mean), float(mean - reach), float(mean + reach))

    def _jackknife(self, columns: Floats) -> tuple[Floats, Floats]:
        """Return the means, and terms whose squares sum to their variances."""
        sums = self._sums @ columns
        means, count = sums.sum(axis=0), len(sums)
        rest = np.maximum(1 - self._shares, 1e-12)[:, None]
        return means, (sums - np.outer(self._shares, means)) / rest * np.sqrt(1 - 1 / count)

    def _quantile(self, tail: float | Floats) -> Floats:
        return np.asarray(stats.t.isf(tail, max(self.size - 1, 1)))
