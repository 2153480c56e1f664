"""Which systems each row belongs to, and Bradley-Terry strengths from who met whom."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from .._data.arrays import Bools, Floats, Ints
from .._data.fields import spelling_key
from .._warnings import SkbpWarning

_ELO = 400 / np.log(10)  # Points in a logit.
_STRENGTH_VARIANCE = 16.0  # A weak prior, in logits, keeps an unbeaten system's strength finite.


class Schedule:
    """The system of each row, or the two that meet in it."""

    def __init__(self, names: "pd.Index[Any]", sides: Ints) -> None:
        self.names, self.sides, self.pairs = names, sides, sides.shape[1] == 2
        #: (rows, systems): 1 for a row's system, and -1 for the second of a pair.
        self.signs = _signs(sides, len(names))
        self.sizes = np.bincount(sides.ravel(), minlength=len(names))
        #: What is subtracted from a score, so that a pair's two systems get opposite amounts.
        self.centre = 0.5 * self.pairs

    def means(self, values: Floats) -> Floats:
        """Return each system's mean of signed values, given for each row."""
        return np.asarray(((self.signs.T @ values).T / self.sizes).T)

    def scores(self, values: Floats) -> Floats:
        """Return each system's mean rating or win rate."""
        return np.asarray(self.centre + self.means(values - self.centre))

    def scores_of_known(self, values: "pd.Series[float]") -> "pd.Series[float]":
        """Return the same over the rows that have a value; NaN for a system with none."""
        sums = self.signs.T @ (values - self.centre).fillna(0).to_numpy()
        counts = abs(self.signs).T @ values.notna().to_numpy(float)
        return pd.Series(self.centre + sums / np.where(counts, counts, np.nan), self.names)

    def prompts_differ(self, prompts: Ints) -> bool:
        """Tell whether systems share prompts, but one of them lacks over a tenth of them."""
        answered = pd.Series(prompts).groupby(self.sides[:, 0]).nunique()
        n_prompts = len(np.unique(prompts))
        return not self.pairs and bool(answered.sum() > n_prompts > answered.min() / 0.9)

    def strengths(self, wins: Floats) -> tuple[Floats, Floats]:
        """Return the strengths in Elo points, and their derivatives by the win rates.

        ``wins`` is the first system's share of each row. The strengths' mean is 0.
        """
        n = len(self.names)
        meetings = pd.Series(wins).groupby(self.sides @ [n, 1]).agg(["mean", "size"])
        signs = _signs(np.column_stack(np.divmod(meetings.index, n)), n)
        rate, size = meetings["mean"].to_numpy().clip(0, 1), meetings["size"].to_numpy()
        model = LogisticRegression(
            C=_STRENGTH_VARIANCE, fit_intercept=False, solver="newton-cholesky", tol=1e-8
        )
        twice = np.tile(np.arange(len(rate)), 2)  # Once for the wins, and once for the losses.
        weight = np.concatenate([size * rate, size * (1 - rate)])
        strength = model.fit(signs[twice], np.repeat([1, 0], len(rate)), weight).coef_[0]
        p = expit(signs @ strength)
        information = (signs.T @ (signs * (size * p * (1 - p))[:, None])).toarray()
        information += np.eye(n) / _STRENGTH_VARIANCE
        # Every win is a loss to another system, so a change common to all win rates is no change.
        wins_by_rate = np.diag(self.sizes) - np.outer(self.sizes, self.sizes) / self.sizes.sum()
        return _ELO * strength, _ELO * np.linalg.solve(information, wins_by_rate)


def as_schedule(systems: Any) -> tuple[Schedule, Bools]:
    """Check the systems' names. Return the schedule, and which of the rows it holds."""
    cells = pd.DataFrame(systems).to_numpy(object)
    if cells.shape[1] not in (1, 2):
        raise ValueError(
            f"systems has shape {cells.shape}. Give one name for each row, or two for a pair."
        )
    codes, distinct = pd.factorize(cells.ravel(), sort=True)
    names, sides = pd.Index(distinct.tolist(), name="system"), codes.reshape(cells.shape)
    blank = [-1, *(k for k, name in enumerate(names) if not str(name).strip())]
    if (unnamed := np.isin(sides, blank).any(axis=1)).any():
        raise ValueError(f"Row {unnamed.argmax()} lacks a system's name. Give it, or drop the row.")
    keys = names.map(lambda name: spelling_key(str(name)))
    if keys.has_duplicates:
        alike = names[keys == keys[keys.duplicated()][0]].tolist()
        raise ValueError(
            f"The systems {alike!r:.200} differ only in case or spacing. Spell them alike if they "
            "are one system, and rename them if they are not."
        )
    if len(names) < 2:
        raise ValueError(
            f"A ranking needs two systems, but there is only {names.tolist()!r:.80}. For one "
            "system's pass rate or ratings, use estimate_shares."
        )
    if sides.shape[1] == 1:
        return Schedule(names, sides), np.ones(len(sides), bool)
    kept = sides[:, 0] != sides[:, 1]
    if not kept.all():
        warnings.warn(
            f"A system meets itself in {(~kept).sum():,} of the rows, first in row "
            f"{kept.argmin()}. They say nothing of its strength, and are left out.",
            SkbpWarning,
            stacklevel=3,
        )
    schedule = Schedule(names, sides[kept])
    _check_connected(schedule)
    return schedule, kept


def _check_connected(schedule: Schedule) -> None:
    count, island = connected_components(schedule.signs.T @ schedule.signs, directed=False)
    if count > 1:
        smallest = island == np.bincount(island).argmin()
        raise ValueError(
            f"No chain of pairs leads from {schedule.names[smallest].tolist()!r:.200} to "
            f"{schedule.names[~smallest].tolist()!r:.200}, so they cannot be ranked together. Add "
            "pairs that join them, or rank each set apart."
        )


def _signs(sides: Ints, n_systems: int) -> csr_array:
    n, width = sides.shape
    values = np.tile([1.0, -1.0][:width], n)
    return csr_array((values, (np.arange(n).repeat(width), sides.ravel())), shape=(n, n_systems))
