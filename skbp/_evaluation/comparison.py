"""Cross-validating the ensemble beside every model and baseline."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import stats

from .._data.arrays import Floats, Ints
from .._data.folds import grouped_folds, grouped_split, question_groups
from .._data.logits import Logits, model_names
from .._data.stored import Stored
from .._data.text import printable
from .._estimators.economy.cascade import CascadeClassifier
from .._estimators.economy.subsets import Costs
from .._estimators.fusing.baselines import (
    BestSingleClassifier,
    LogPoolClassifier,
    MajorityVoteClassifier,
    MeanProbabilityClassifier,
)
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .._estimators.parameters import check_number
from .._estimators.refitting import expected_gaps, out_of_fold
from .._estimators.training import usable_rows
from .._method.paper.beliefs import initial_beliefs
from .._method.paper.diagnosis import diagnose
from .._method.paper.regimes import REGIMES
from .metrics import log_losses, summary

ENSEMBLE, PAPER = "ensemble", "paper's method"
_CASCADE_FIT_ROWS = 3000  # More would slow a report and hardly move its curve.


def compare(
    X: Any,
    y: Any,
    *,
    estimators: Mapping[str, Any] | None = None,
    cv: int = 5,
    n_jobs: int | None = None,
    random_state: int | None = 0,
) -> "Comparison":
    """Cross-validate each model, the baselines, the paper's method and the default ensemble.

    Rows with the same id or question text never straddle a split. Unlabelled rows, and those
    that no model answered, are left out and counted.

    Parameters
    ----------
    X : Logits or array-like of shape (n_questions, n_models, n_options)
        The models' scores.
    y : array-like of shape (n_questions,)
        Gold positions or letters.
    estimators : mapping of str to estimator, optional
        More classifiers of logits to compare. One named "ensemble" replaces the default.
    cv : int, default=5
        The number of folds.
    n_jobs : int, optional
        How many methods to cross-validate at once.
    random_state : int or None, default=0
        Seeds the folds.

    Examples
    --------
    >>> from skbp import compare
    >>> from skbp.datasets import load_demo_logits
    >>> result = compare(*load_demo_logits())
    >>> result.best_model
    'HuggingFaceTB/SmolLM2-1.7B-Instruct'
    >>> result.table.columns[:4].tolist()
    ['accuracy', 'log_loss', 'brier', 'calibration_error']
    """
    check_number("cv", cv, lowest=2, whole=True)
    data, _ = usable_rows(X, y, None, needs_labels=True)
    folds = grouped_folds(data.X, cv, random_state)
    methods = {
        "best single": BestSingleClassifier(),
        "majority vote": MajorityVoteClassifier(),
        "mean probability": MeanProbabilityClassifier(),
        "log pool": LogPoolClassifier(),
        PAPER: BPEnsembleClassifier(fusion="paper", message_gain=1.0),
        ENSEMBLE: BPEnsembleClassifier(),
        **(estimators or {}),
    }
    beliefs = initial_beliefs(data.X.values)
    guess = beliefs.present / beliefs.present.sum(axis=1, keepdims=True)
    alone = np.where(beliefs.answered[:, :, None], beliefs.p, guess[:, None])
    names = [f"{name} (model)" if name in methods else name for name in model_names(data.X)]
    fused = Parallel(n_jobs)(delayed(out_of_fold)(m, data, folds) for m in methods.values())
    probabilities = dict(zip([*names, *methods], [*alone.swapaxes(0, 1), *fused], strict=True))
    return Comparison(data.X, data.gold, probabilities, cv=cv, n_skipped=len(X) - len(data.X))


class Comparison(Stored):
    """The result of :func:`compare`. Printing it shows the table and the verdict.

    Attributes
    ----------
    X, y : Logits, ndarray
        The questions that were scored, and their gold positions.
    probabilities : dict of ndarray
        The held-out probabilities of each model, then of each method. Where a model did not
        answer, it guesses.
    cv, n_skipped : int
        The number of folds, and of rows left out.
    """

    def __init__(
        self, X: Logits, y: Ints, probabilities: dict[str, Floats], *, cv: int, n_skipped: int
    ) -> None:
        self.X, self.y, self.probabilities = X, y, probabilities
        self.cv, self.n_skipped = cv, n_skipped

    @property
    def models(self) -> list[str]:
        """The names of the single models among the table's rows."""
        return list(self.probabilities)[: self.X.shape[1]]

    @property
    def best_model(self) -> str:
        """The most accurate model on all rows. Hindsight makes it a hard one to beat."""
        return str(self._right()[self.models].mean().idxmax())

    @property
    def table(self) -> pd.DataFrame:
        """Accuracy, log loss, Brier score and calibration error, by model and method.

        ``gain`` is the accuracy less the best model's, with the paired 95% interval ``gain_low``
        to ``gain_high``. The ``log_loss_gain`` columns are the same for the fall in log loss.
        ``answered`` is the share of questions that a model answered; it guesses at the rest.
        """
        right, groups, best = self._right().astype(float), question_groups(self.X), self.best_model
        best_losses = log_losses(self.probabilities[best], self.y)
        rows = {
            name: {
                **summary(p, self.y),
                **_interval("gain", (right[name] - right[best]).to_numpy(), groups),
                **_interval("log_loss_gain", best_losses - log_losses(p, self.y), groups),
            }
            for name, p in self.probabilities.items()
        }
        table = pd.DataFrame.from_dict(rows, orient="index")
        answered = pd.Series(self.X.answered.mean(axis=0), index=self.models)
        return table.assign(answered=answered.reindex(table.index, fill_value=1.0))

    @property
    def by_domain(self) -> pd.DataFrame:
        """Each domain's number of ``questions``, and the accuracy of every model and method."""
        labels = [None] * len(self.X) if self.X.domain is None else self.X.domain
        return self._breakdown(
            np.array(["(none)" if x is None else str(x) for x in labels], object)
        )

    @property
    def by_regime(self) -> pd.DataFrame:
        """The same by regime, under the default thresholds."""
        settings = BPEnsembleClassifier()._checked_settings()
        regime = diagnose(self.X.values, np.zeros(len(self.X), np.int64), settings).regime
        table = self._breakdown(np.array(REGIMES)[regime])
        return table.loc[[name for name in REGIMES if name in table.index]]

    @property
    def verdict(self) -> str:
        """One sentence: whether the ensemble beats the best model, by how much, how surely."""
        table, best = self.table, self.best_model
        row = (100 * table).loc[ENSEMBLE].to_dict()
        if row["gain_low"] > 0:
            claim = "beats"
        else:
            claim = "loses to" if row["gain_high"] < 0 else "cannot be told apart from"
        gaps = (
            f", though missing answers count as guesses, and always taking the best model that did "
            f"answer gives {table['accuracy']['best single']:.1%}"
        )
        return (
            f"The ensemble {claim} the best model, {best}: {row['accuracy']:.1f}% against "
            f"{row['accuracy'] - row['gain']:.1f}% on {len(self.y):,} questions, a difference of "
            f"{row['gain']:+z.1f} points (95% interval {row['gain_low']:+z.1f} to "
            f"{row['gain_high']:+z.1f}){'' if self.X.answered.all() else gaps}."
        )

    def cost_curve(self, costs: Costs = None) -> pd.DataFrame:
        """Fit a cascade on up to half the questions; return its ``curve`` on the others."""
        held_out = max(0.5, 1 - _CASCADE_FIT_ROWS / len(self.X))
        fit_rows, rows = grouped_split(self.X, held_out, 0)
        with expected_gaps():
            cascade = CascadeClassifier(costs=costs).fit(self.X[fit_rows], self.y[fit_rows])
        return cascade.curve(self.X[rows], self.y[rows])

    def __repr__(self) -> str:
        shown = readable(self.table).rename(index=printable).to_string()
        skipped = f"\nLeft out, for want of a label or any answer: {self.n_skipped:,} questions."
        return f"{shown}\n\n{printable(self.verdict)}{skipped if self.n_skipped else ''}"

    def _right(self) -> pd.DataFrame:
        return pd.DataFrame({n: p.argmax(axis=1) == self.y for n, p in self.probabilities.items()})

    def _breakdown(self, labels: Any) -> pd.DataFrame:
        groups = self._right().groupby(labels)
        table = groups.mean()
        table.insert(0, "questions", groups.size(), allow_duplicates=True)
        return table


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Return the comparison's table as rounded text."""
    gains = 100 * table[["gain", "gain_low", "gain_high"]]
    gaps = (
        {"answered": table["answered"].map("{:.1%}".format)} if table["answered"].min() < 1 else {}
    )
    return pd.DataFrame(
        {
            **gaps,
            "accuracy": table["accuracy"].map("{:.1%}".format),
            "vs best model (95%)": [
                "{:+z.1f} ({:+z.1f}, {:+z.1f})".format(*g) for g in gains.values
            ],
            "log loss": table["log_loss"].map("{:.3f}".format),
            "Brier": table["brier"].map("{:.3f}".format),
            "calibration error": table["calibration_error"].map("{:.3f}".format),
        }
    )


def _interval(name: str, differences: Floats, groups: Ints) -> dict[str, float]:
    """Return a mean and its 95% interval, counting repeats of a question as one observation."""
    mean, count = float(differences.mean()), groups.max() + 1
    spread = np.bincount(groups, differences - mean)
    error = np.sqrt(spread @ spread * count / (count - 1)) / len(differences)
    reach = float(stats.t.ppf(0.975, count - 1) * error)
    return {name: mean, f"{name}_low": mean - reach, f"{name}_high": mean + reach}
