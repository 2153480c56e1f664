"""Cross-validating the ensemble beside every model and baseline."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._data.arrays import Bools, Floats, Ints
from .._data.logits import Logits, model_names, replaced
from .._data.stored import Stored
from .._data.text import printable
from .._estimators.economy.pool import Costs
from .._estimators.economy.savings import Savings, estimate_savings
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .._estimators.fusing.similar_rows import has_features
from .._estimators.pipelines import embedder_of
from .._estimators.refitting import expected_gaps, fit_copy, guesses, last_step, supervised_rows
from .._estimators.training import Folds, Training
from .._estimators.validation import CrossValidation, cross_validation, warned_once
from .._method.paper.beliefs import beliefs_of
from .._warnings import LabelWarning
from .marks import Marks, breakdown, domain_names, in_regime_order
from .metrics import unmatched_golds
from .rivals import ENSEMBLE as ENSEMBLE
from .rivals import WITHOUT_TEXT, default_methods
from .wording import readable, verdict


def compare(
    X: Any,
    y: Any,
    *,
    estimators: Mapping[str, Any] | None = None,
    groups: Any = None,
    cv: Any = 5,
    n_jobs: int | None = None,
    random_state: int | None = 0,
) -> "Comparison":
    """Cross-validate each model, the baselines, the paper's method and the default ensemble.

    A missing answer is wrong, and so is a free-form question whose gold no model gave. Unlabelled
    rows, and those that ``X.picked`` says were labelled for a reason, are only learned from.
    Repeats of a question never straddle a split, and count once. :doc:`/evaluation` explains each
    row and column of the result.

    Parameters
    ----------
    X : Logits or array-like of shape (n_questions, n_models, n_options)
        The models' scores or answers. With ``features``, the table and the verdict also say what
        those earned.
    y : array-like of shape (n_questions,)
        Gold answers, as for :meth:`BPEnsembleClassifier.fit`.
    estimators : mapping of str to estimator, optional
        More classifiers of logits to compare. One named "ensemble" replaces the default.
    groups : array-like of shape (n_questions,), optional
        Rows with the same value stay in one fold, and are one observation in an interval. By
        default ``X.groups``.
    cv : int, splitter or iterable of index pairs, default=5
        The number of folds, or a splitter that holds out each row once.
    n_jobs : int, optional
        How many methods to cross-validate at once.
    random_state : int or None, default=0
        Seeds the folds.

    Returns
    -------
    Comparison

    See Also
    --------
    write_report : Turns the result into a page that says what to do.
    paper_tables : The paper's accuracy, ablation and regime tables.

    References
    ----------
    Dawid and Skene (1979), "Maximum likelihood estimation of observer error-rates using the EM
    algorithm". Bonett and Price (2012), "Adjusted Wald confidence interval for a difference of
    binomial proportions based on paired data".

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
    with warned_once() as caught:
        data, _ = supervised_rows(X, y, None, groups)
        validation = cross_validation(data, cv, random_state)
        methods = {**default_methods(data), **(estimators or {})}
        fitted = fit_copy(_plain(methods[ENSEMBLE]), data)
    scored = data.rows(validation.scored)
    fused = Parallel(n_jobs)(delayed(_table_rows)(validation, *item) for item in methods.items())
    assessed = {name: row for rows in fused for name, row in rows.items()}
    result = Comparison(
        scored.X,
        scored.gold,
        model_probabilities(scored.X, methods) | {name: p for name, (p, _) in assessed.items()},
        cv=len(validation.folds),
        n_skipped=int((~data.labelled).sum()),
    )._with_history(
        validation,
        unmatched_golds(data, y),
        clone(methods[ENSEMBLE]),
        [str(warning.message) for warning in caught if warning.category is LabelWarning],
    )
    result._chances = {k: own for k, (p, own) in assessed.items() if not np.array_equal(p, own)}
    if isinstance(methods[ENSEMBLE], BPEnsembleClassifier):
        result._fitted = fitted
    return result


def _table_rows(
    validation: CrossValidation, name: str, method: Any
) -> dict[str, tuple[Floats, Floats]]:
    """Return a method's held-out answers and, before an ensemble's, those without its features."""
    X, last = validation.data.X, last_step(method)[1]
    embeds = isinstance(method, Pipeline) and len(method) == 2 and embedder_of(method)
    gets_features = embeds or (method is last and has_features(X).any())
    if not (name == ENSEMBLE and isinstance(last, BPEnsembleClassifier) and gets_features):
        return {name: validation.assessed(method)}
    # An ensemble answers a row that has no features as a fit without them would.
    fits, bare = list(validation.fits(method)), replaced(X, features=np.full((len(X), 1), np.nan))
    without = validation._replace(data=validation.data._replace(X=bare))
    return {
        WITHOUT_TEXT: without.of_fits((last_step(model)[1], rows) for model, rows in fits),
        name: validation.of_fits(fits),
    }


def _plain(ensemble: Any) -> BPEnsembleClassifier:
    """Return an ensemble that checks the labels and takes any subset of the models."""
    return ensemble if isinstance(ensemble, BPEnsembleClassifier) else BPEnsembleClassifier()


def model_probabilities(X: Logits, taken: Any) -> dict[str, Floats]:
    """Return each model's beliefs, or its guess where it is silent, under a name not ``taken``."""
    beliefs = beliefs_of(X)
    alone = np.where(beliefs.answered[:, :, None], beliefs.p, guesses(X)[:, None])
    names = [f"{name} (model)" if name in taken else name for name in model_names(X)]
    return dict(zip(names, alone.swapaxes(0, 1), strict=True))


class Comparison(Stored):
    """The result of :func:`compare`. Printing it shows the table and the verdict.

    Attributes
    ----------
    X : Logits
        The questions that were scored. Classes are in sorted order.
    y : ndarray of int
        The column of ``probabilities`` that is right on each of them.
    probabilities : dict of ndarray
        The held-out probabilities of each model, then of each method. They are even where a model
        did not answer.
    cv, n_skipped : int
        The number of folds, and of rows that were not scored for want of a label.

    See Also
    --------
    write_report, plot_reliability, plot_regimes, plot_domains : Show a comparison.
    """

    _transient = ("_marks", "_fitted")
    # One that was built by hand, or stored without these, gets the default folds and ensemble.
    _all_rows: tuple[Any, ...] | None = None  # The fields of Training, if some were not scored
    _folds: Folds | None = None
    _accepted: Bools | None = None
    _quality: Floats | None = None
    _chances: Mapping[str, Floats] = {}  # Of the methods for which several answers can be right
    _unmatched: Mapping[int, str] = {}
    _ensemble: Any = None
    _doubts: Sequence[str] = ()  # The warnings about the labels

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
    def n_picked(self) -> int:
        """The number of labelled rows that were not scored: not random, or only partly judged."""
        n_rows = len(self._all_rows[0]) if self._all_rows else len(self.y) + self.n_skipped
        return n_rows - len(self.y) - self.n_skipped

    @property
    def best_model(self) -> str:
        """The most accurate model on all rows. Gains are not measured from this lucky one."""
        return self._marks.best_model

    @property
    def table(self) -> pd.DataFrame:
        """Accuracy, log loss, Brier score and calibration error, by model and method.

        ``gain`` is the accuracy less that of the best model. It and its 95% interval, ``gain_low``
        to ``gain_high``, allow for the luck of coming first among several. The ``log_loss_gain``
        columns are the fall in log loss from the same model. ``answered`` is the share of
        questions answered. Fixed classes add ``macro_f1`` and Cohen's ``kappa``, which has
        quadratic weights if they are ordered.

        Where ``y`` grades the answers, ``quality`` is the mean grade of those given, and ``gain``
        is in that. ``accuracy`` is then how often no other answer was better.
        """
        return self._marks.table.copy()

    @property
    def by_domain(self) -> pd.DataFrame:
        """Each domain's number of ``questions``, and every model's and method's score on them."""
        return breakdown(self._marks.earned, self._marks.key.weight, domain_names(self.X))

    @property
    def by_regime(self) -> pd.DataFrame:
        """The same by regime, under the default thresholds."""
        marks = self._marks
        return in_regime_order(breakdown(marks.credit, marks.key.weight, marks.regimes))

    @property
    def verdict(self) -> str:
        """Whether the ensemble beats the best model and the commonest class, and how surely."""
        return verdict(self._marks, self._doubts)

    def confusion_matrix(self, name: str = ENSEMBLE) -> pd.DataFrame:
        """Count a model's or method's answers (columns) for each gold class or position (rows).

        Tied answers share a count. Ordered classes run from low to high. If any answer is missing,
        a last column counts those.
        """
        if self.X.free_form:
            raise ValueError("Free-form answers have no classes to confuse. See table instead.")
        counts = self._marks.key_for(name).confusions(self.probabilities[name])
        order = np.arange(len(counts)) if self.X.ranks is None else np.argsort(self.X.ranks)
        labels = [self.X.classes[k] if self.X.classes else k for k in order.tolist()]
        table = pd.DataFrame(counts[np.ix_(order, order)], labels, labels)
        if counts[:, -1].any():
            table.insert(len(order), "(no answer)", counts[order, -1], allow_duplicates=True)
        return table.rename_axis(index="gold", columns="answer")

    def cost_curve(self, costs: Costs = None) -> pd.DataFrame:
        """Fit a cascade on up to half the questions; return its ``curve`` on the others."""
        return self._savings(costs).curve

    def __repr__(self) -> str:
        shown = readable(self.table).rename(index=printable).to_string()
        lines = [shown, "", printable(self.verdict)]
        if self.n_skipped:
            lines.append(f"Not scored, for want of a label: {self.n_skipped:,} questions.")
        if self.n_picked:
            lines.append(f"Only learned from, as {self._why_unscored}: {self.n_picked:,} labels.")
        return "\n".join(lines)

    @property
    def _why_unscored(self) -> str:
        return "not picked at random" + ("" if self._quality is None else " or only partly judged")

    @cached_property
    def _marks(self) -> Marks:
        accepted = self._accepted if self.X.free_form else None
        scored = Training(self.X, self.y, np.ones(len(self.y)), accepted, None, self._quality)
        data = Training(*self._all_rows) if self._all_rows else scored
        folds = self._folds or cross_validation(data, self.cv, 0).folds
        return Marks(CrossValidation(data, folds), self.probabilities, scored, self._chances)

    @cached_property
    def _fitted(self) -> Any:
        """The ensemble, fitted on all rows."""
        with expected_gaps():
            return fit_copy(self._ensemble, self._marks.validation.data)

    def _savings(self, costs: Costs) -> Savings:
        return estimate_savings(self._marks.validation.data, costs, ensemble=_plain(self._ensemble))

    def _with_history(
        self,
        validation: CrossValidation,
        unmatched: dict[int, str],
        ensemble: Any,
        label_warnings: list[str],
    ) -> "Comparison":
        """Keep how the probabilities came about, as plain data."""
        data, scored = validation.data, validation.scored
        self._all_rows = tuple(data) if len(scored) < len(data.X) else None
        self._folds, self._accepted = validation.folds, data.right[scored]
        self._quality = None if data.quality is None else data.quality[scored]
        self._unmatched, self._ensemble, self._doubts = unmatched, ensemble, label_warnings
        return self
