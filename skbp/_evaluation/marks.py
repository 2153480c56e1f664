"""Held-out answers marked row by row: what every table, plot and piece of advice is made of."""

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray, Floats
from .._data.folds import question_groups
from .._data.logits import Logits
from .._estimators.training import Folds, Training
from .._estimators.validation import CrossValidation
from .._method.paper.diagnosis import regimes_of
from .._method.paper.regimes import REGIMES
from .intervals import FEWEST_TO_TELL, Interval, Sample
from .metrics import AnswerKey, answer_key, kappa, macro_f1
from .rivals import COMMONEST, ENSEMBLE, MAJORITY

UNANSWERED = "UNANSWERED"
_RARE = 0.5  # A rare class has at most this share of the commonest one's rows.
_KAPPA_OF_GUESSING = 0.05  # A rival under this finds rare rows only by luck.
_LARGE_FALL, _FEWEST_LOST = 0.05, 3  # A fall in recall, and in rows, worth telling though unproven


class RareClassLoss(NamedTuple):
    """The mean recall of the rare classes, where a less accurate rival has more."""

    n_classes: int
    rival: str
    ours: float
    theirs: float


class Marks:
    """The probabilities of each model, then of each method, against the answer key."""

    def __init__(
        self,
        validation: CrossValidation,
        probabilities: Mapping[str, Floats],
        scored: Training,
        chances: Mapping[str, Floats] | None = None,
    ) -> None:
        self.chances = chances or {}
        self.validation, self.probabilities = validation, probabilities
        self.data, self.key = scored, answer_key(scored)
        self.groups = question_groups(self.data.X)
        self.sample = Sample(self.groups, self.key.weight)
        self.models = list(probabilities)[: self.data.X.shape[1]]
        self._answered = dict(zip(self.models, self.data.X.answered.T, strict=True))
        self.credit = pd.DataFrame({n: self.key_for(n).credit(p) for n, p in probabilities.items()})
        #: The table's column by which methods are judged, and each row's part in it.
        self.measure, self.earned = "accuracy", self.credit
        if scored.graded:
            self.measure = "quality"
            self.earned = pd.DataFrame({name: self._qualities(name) for name in probabilities})
        self.best_model = max(self.models, key=lambda n: self.key.mean(self.earned[n].to_numpy()))

    def _qualities(self, name: str) -> Floats:
        """Return the quality of each answer given. No answer earns the row's lowest."""
        choices, credit = self.key_for(name).choices(self.probabilities[name]), self.data.credit
        return np.asarray(credit[:, -1] + (choices * (credit - credit[:, -1:])[:, :-1]).sum(axis=1))

    def figure(self, value: float) -> str:
        return f"{value:z.3f}" if self.data.graded else f"{value:.1%}"

    def difference(self, gain: Interval) -> str:
        if self.data.graded:
            return "{:+z.3f} (95% interval {:+z.3f} to {:+z.3f})".format(*gain)
        return gain.in_points()

    @property
    def n_independent(self) -> int:
        """How many independent, answered questions the rows are worth."""
        return min(int(self.sample.size), len(np.unique(self.groups[self.key.answered])))

    @property
    def can_tell(self) -> bool:
        return self.n_independent >= FEWEST_TO_TELL

    def key_for(self, name: str) -> AnswerKey:
        """Return the key by which a model or method is marked."""
        if name not in self.probabilities:
            raise ValueError(f"There is no {name!r}; choose from {list(self.probabilities)}.")
        answered = self._answered.get(name, self.key.answered)
        return self.key._replace(answered=answered, chances=self.chances.get(name))

    @cached_property
    def folds(self) -> Folds:
        """The folds, as positions among the scored rows."""
        scored = self.validation.scored
        return [
            (np.flatnonzero(np.isin(scored, fit_rows)), scored.searchsorted(rows))
            for fit_rows, rows in self.validation.folds
        ]

    @cached_property
    def gains(self) -> dict[str, Interval]:
        """The ensemble's gain over the best model and, if it was tried, the commonest class."""
        row = self.table.loc[ENSEMBLE][["gain", "gain_low", "gain_high"]]
        gains = {self.best_model: Interval(*row)}
        if COMMONEST in self.credit and COMMONEST not in self.models and not self.data.graded:
            ours, theirs = self.credit[[ENSEMBLE, COMMONEST]].to_numpy().T
            gains[COMMONEST] = self.sample.accuracy_gain(ours, theirs)
        return gains

    @property
    def yardstick(self) -> str:
        """Whichever of those two the ensemble does not clearly beat, or else beats by less."""
        return min(self.gains, key=lambda name: (self.gains[name].low > 0, self.gains[name]))

    @cached_property
    def rare_weight(self) -> Floats:
        """Weights that sum to 1 within each rare class, and are 0 on all other rows."""
        totals = np.bincount(self.data.gold, self.key.weight)[self.data.gold]
        rare = (totals <= _RARE * totals.max()) & (self.data.X.classes is not None)
        return np.asarray(rare * self.key.weight / totals)

    @cached_property
    def rare_class_loss(self) -> RareClassLoss | None:
        """What the ensemble's lead over the best model or a vote costs the rare classes."""
        rare, table = self.rare_weight > 0, self.table
        if not rare.any():
            return None
        rivals = table.filter([self.best_model, MAJORITY], axis=0)
        less_accurate = rivals["accuracy"] < table["accuracy"][ENSEMBLE]
        beaten = rivals[less_accurate & (rivals["kappa"] > _KAPPA_OF_GUESSING)]
        if beaten.empty:
            return None
        credit, weight = self.credit[rare], self.rare_weight[rare]
        recall = credit.mul(weight, axis=0).sum() / weight.sum()
        rival = str(recall[beaten.index].idxmax())
        ours, theirs = credit[[ENSEMBLE, rival]].to_numpy().T
        change = Sample(self.groups[rare], weight).accuracy_gain(ours, theirs)
        large = change.estimate <= -_LARGE_FALL and (theirs - ours).sum() >= _FEWEST_LOST
        if not (large or change.high < 0):
            return None
        return RareClassLoss(round(weight.sum()), rival, recall[ENSEMBLE], recall[rival])

    @cached_property
    def table(self) -> pd.DataFrame:
        X, n_models = self.data.X, len(self.models)
        # The intervals are for values from 0 to 1, so qualities count in their usual range.
        unit = (self.key.mean(np.ptp(self.data.credit, axis=1)) or 1) if self.data.graded else 1
        credit = self.earned.to_numpy() / unit
        if self.data.graded:
            credit -= self.data.credit[:, -1:] / unit
        losses = np.column_stack([self.key.log_losses(p) for p in self.probabilities.values()])
        picks = self.sample.picks(credit[:, :n_models])
        chosen, chosen_losses = ((x[:, :n_models] * picks).sum(1) for x in (credit, losses))
        gains = self.sample.gains_over_the_best(credit, credit[:, :n_models], chosen)
        best_losses, rows = losses[:, self.models.index(self.best_model)], {}
        for (name, p), gain, loss in zip(self.probabilities.items(), gains, losses.T, strict=True):
            key = self.key_for(name)
            row = rows[name] = key.summary(p)
            if self.data.graded:
                row["quality"] = key.mean(self.earned[name].to_numpy())
                gain = Interval(*(unit * end for end in gain))
            # Which model is picked is itself uncertain, so the interval spans both yardsticks.
            fall, other = (self.sample.mean(x - loss) for x in (chosen_losses, best_losses))
            fall = Interval(fall.estimate, min(fall.low, other.low), max(fall.high, other.high))
            for column, interval in (("gain", gain), ("log_loss_gain", fall)):
                row.update(zip((column, f"{column}_low", f"{column}_high"), interval, strict=True))
            row["answered"] = key.mean(key.answered.astype(float))
            if X.classes is not None:
                confusions = key.confusions(p)
                row.update(macro_f1=macro_f1(confusions), kappa=kappa(confusions, X.ranks))
        return pd.DataFrame.from_dict(rows, orient="index")

    @cached_property
    def regimes(self) -> AnyArray:
        """Each row's regime, under the default thresholds."""
        return np.where(self.key.answered, regimes_of(self.data.X), UNANSWERED)


def domain_names(X: Logits) -> AnyArray:
    labels = [None] * len(X) if X.domain is None else X.domain
    return np.array(["(none)" if label is None else str(label) for label in labels], object)


def breakdown(credit: pd.DataFrame, weight: Floats, labels: AnyArray) -> pd.DataFrame:
    """Return the number of ``questions`` with each label, and each column's accuracy on them."""
    totals = pd.Series(weight).groupby(labels)
    table = credit.mul(weight, axis=0).groupby(labels).sum().div(totals.sum(), axis=0)
    table.insert(0, "questions", totals.size(), allow_duplicates=True)
    return table


def in_regime_order(table: pd.DataFrame) -> pd.DataFrame:
    return table.loc[[name for name in (*REGIMES, UNANSWERED) if name in table.index]]
