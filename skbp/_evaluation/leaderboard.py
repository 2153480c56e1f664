"""The result of ranking systems, and the questions that it answers."""

import os
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from .._data.arrays import Bools, Floats, Ints
from .._data.text import printable
from . import leaderboard_report, leaderboard_wording
from .ranking_intervals import Estimates, of_differences
from .ranking_ratings import Ratings
from .ranking_schedule import Schedule

_POWER = 0.8  # The chance that the labels asked for will settle a pair.
_FEWEST_TO_SCALE_BY = 4  # With fewer systems, a judge's scale is taken from its rows.


class Leaderboard:
    """Systems ranked by :func:`rank_systems`. Printing it gives the table and the verdict.

    Attributes
    ----------
    table : DataFrame
        A row for each system, the best first.

        - ``score``, ``low``, ``high``: the mean rating, pass rate or win rate that people would
          give, and its interval. A tie is half a win.
        - ``strength``, ``strength_low``, ``strength_high``: for pairs, the Bradley-Terry strength
          in Elo points above the average system. Pairs are ranked by it.
        - ``rank``, ``rank_low``, ``rank_high``: 1 is the best. These intervals hold all at once.
        - ``judges_score``, ``judges_rank``: what the judges' mean alone says.
        - ``rows``, ``checked``: the system's rows, and those that were checked at random.

        With no checked row, every interval is NaN.
    judges : DataFrame
        Each judge's own mean for each system.
    confidence : float
        The level of every interval.
    n_rows, n_checked : int
        How many rows were ranked on, and how many of them were checked at random.
    """

    def __init__(
        self,
        ratings: Ratings,
        schedule: Schedule,
        prompts: Ints,
        confidence: float,
        scores: Estimates | None = None,
        filled: Floats | None = None,
    ) -> None:
        checked, alone = ratings.labelled & ratings.X.at_random, ratings.judges_mean()
        self.confidence, self.n_rows, self.n_checked = confidence, len(alone), int(checked.sum())
        self._n_taught = int(ratings.labelled.sum()) - self.n_checked
        self._names, self._scale = schedule.names, ratings.scale
        self._prompts_differ = schedule.prompts_differ(prompts)
        self._ranked_by = "strength" if schedule.pairs else "score"
        self._measure = (
            "win rate" if schedule.pairs else "pass rate" if ratings.scale == (0, 1) else "score"
        )

        judged = {"score": schedule.scores(alone)}
        if schedule.pairs:
            judged["strength"] = schedule.strengths(alone)[0]
        self._estimates = {} if scores is None else {"score": scores}
        if schedule.pairs and scores is not None and filled is not None:
            self._estimates["strength"] = scores.mapped(*schedule.strengths(filled))
        self._values = judged | {name: found.value for name, found in self._estimates.items()}
        if scores is not None and ratings.scale:
            self._values["score"] = scores.value.clip(*ratings.scale)

        table = self._scores_and_ranks().assign(
            judges_score=judged["score"],
            judges_rank=_ranks(judged[self._ranked_by]),
            rows=schedule.sizes,
            checked=np.bincount(schedule.sides[checked].ravel(), minlength=len(self._names)),
        )
        if filled is not None and ratings.scale is None:  # The scale is as wide as it was seen.
            table.loc[table["checked"] == 0, ["low", "high"]] = filled.min(), filled.max()
        self.table = table.sort_values("rank", kind="stable")
        self.judges = ratings.judges.apply(schedule.scores_of_known).loc[self.table.index]
        people = alone if scores is None else ratings.human[checked]
        self._spreads = people.std() / ratings.judges.std(ddof=0).replace(0, np.nan)

    def _scores_and_ranks(self) -> pd.DataFrame:
        table = pd.DataFrame(index=self._names)
        for name, prefix in self._prefixes.items():
            ends = np.full((2, len(table)), np.nan)
            if self._estimates:
                ends = np.array(self._estimates[name].intervals(1 - self.confidence))
            if name == "score" and self._scale:
                ends = ends.clip(*self._scale)
            table[name], (table[f"{prefix}low"], table[f"{prefix}high"]) = self._values[name], ends
        table["rank"] = _ranks(self._values[self._ranked_by])
        table["rank_low"] = 1 + self._beats.sum(axis=0) if self._estimates else np.nan
        table["rank_high"] = len(table) - self._beats.sum(axis=1) if self._estimates else np.nan
        return table

    @property
    def _prefixes(self) -> dict[str, str]:
        return {name: "" if name == "score" else f"{name}_" for name in self._values}

    @property
    def _alpha_of_a_pair(self) -> float:
        """Bonferroni's level, at which the chance of any false difference is 1 - confidence."""
        return (1 - self.confidence) / (len(self._names) * (len(self._names) - 1) / 2)

    @cached_property
    def _beats(self) -> Bools:
        """Whether each row's system is shown to be better than each column's."""
        if not self._estimates:
            return np.zeros((len(self._names),) * 2, bool)
        low, _ = self._estimates[self._ranked_by].differences(self._alpha_of_a_pair)
        return np.asarray(low > 0)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each system minus each other one, indexed by ``first`` and ``second``.

        - ``difference``, ``low``, ``high``: of the scores. Prompts that both answered are paired.
          Each interval holds for a pair that was chosen beforehand.
        - ``strength_difference``, ``strength_low``, ``strength_high``: for pairs, in Elo points.
        - ``apart``: whether one is shown to be better, allowing for every pair being looked at.
        - ``more_labels``: about how many more random labels would tell them apart, if they differ
          as estimated. If it is more than the unchecked rows, new prompts are needed too.
        """
        unknown = np.full((len(self._names),) * 2, np.nan)
        columns: dict[str, Any] = {}
        for name, prefix in self._prefixes.items():
            ends = np.array([unknown, unknown])
            if self._estimates:
                ends = np.array(self._estimates[name].differences(1 - self.confidence))
            if name == "score" and self._scale:
                ends = ends.clip(-np.ptp(self._scale), np.ptp(self._scale))
            columns[f"{prefix}difference"] = self._values[name][:, None] - self._values[name]
            columns[f"{prefix}low"], columns[f"{prefix}high"] = ends
        columns["apart"] = apart = self._beats | self._beats.T
        columns["more_labels"] = np.where(apart, 0, self._more()) if self._estimates else unknown
        order = self._names.get_indexer(self.table.index)
        first, second = (order[side] for side in np.nonzero(~np.eye(len(order), dtype=bool)))
        return pd.DataFrame(
            {name: cells[first, second] for name, cells in columns.items()},
            index=pd.MultiIndex.from_arrays(
                [self._names[first], self._names[second]], names=["first", "second"]
            ),
        )

    def difference(self, first: Any, second: Any) -> "pd.Series[Any]":
        """Return one row of :attr:`differences`: the first system minus the second."""
        if (first, second) not in self.differences.index:
            raise ValueError(
                f"There is no pair of systems {first!r} and {second!r}. Name two of "
                f"{self._names.tolist()!r:.400}."
            )
        return self.differences.loc[[(first, second)]].iloc[0]

    def _more(self) -> Floats:
        """Solve for the number of labels at which each difference is enough standard errors."""
        found = self._estimates[self._ranked_by]
        errors = stats.norm.isf(self._alpha_of_a_pair / 2) + stats.norm.ppf(_POWER)
        allowed = ((found.value[:, None] - found.value) / errors) ** 2
        judged, labels = map(of_differences, (found.judged_covariance, found.label_covariance))
        all_checked = judged + labels / self.n_rows  # Beyond that, each label needs a new row.
        with np.errstate(divide="ignore", invalid="ignore"):
            needed = np.where(
                allowed > all_checked,
                labels / (allowed - judged),
                np.where(allowed > 0, self.n_rows * all_checked / allowed, np.inf),
            )
        # A pair that is still open, against expectation, needs more than a label or two.
        return np.asarray(np.ceil(np.maximum(needed - self.n_checked, self.n_checked / 2)))

    @cached_property
    def favour(self) -> pd.DataFrame:
        """How far each judge puts each system above its ``score``, in the score's units.

        A judge's general leniency and scale are taken out. With few labels, ``score`` follows the
        panel, so this mostly shows where a judge departs from the other judges.
        """
        score, spreads = self.table["score"], self._spreads
        if len(score) >= _FEWEST_TO_SCALE_BY:
            spreads = score.std() / self.judges.std().replace(0, np.nan)
        excess = (self.judges * spreads).sub(score, axis=0)
        return pd.DataFrame(excess - excess.median())

    @property
    def verdict(self) -> str:
        """Which system leads, and which can be told apart, in plain words."""
        return " ".join(" ".join(part) for part in leaderboard_wording.findings(self).values())

    def plot(self, ax: Axes | None = None) -> Axes:
        """Plot each system's interval: of its strength for pairs, and otherwise of its score."""
        return leaderboard_report.plot_intervals(self, ax=ax)

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """Write an HTML page with the verdict, the plot and the tables. It needs no network."""
        leaderboard_report.write_page(self, path)

    def __repr__(self) -> str:
        shown = leaderboard_wording.readable(self).rename(index=printable).to_string()
        findings = leaderboard_wording.findings(self).values()
        return "\n".join([shown, "", *(printable(" ".join(part)) for part in findings)])


def _ranks(values: Floats) -> Ints:
    """Return 1 for the largest value. Equal ones share their best rank."""
    rounded = np.round(values / (np.abs(values).max() or 1), 12)
    return np.asarray(stats.rankdata(-rounded, method="min"))
