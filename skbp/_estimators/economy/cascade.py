"""Asking models one at a time."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from ..._data.arrays import AnyArray, Bools, Floats, Ints
from ..._data.logits import Logits
from ..._data.questions import as_questions, is_question_table
from ..base import OptionClassifier, warn_unanswered
from ..parameters import check_number
from ..refitting import expected_gaps, fit_copy
from ..training import usable_rows
from .stopping import Outcome, confidence_rules, curve, gain_rules, need
from .subsets import COST_EXPONENTS, Costs, SubsetJudge, check_costs, separable

_SEARCHED_STAGES = 4  # Few questions get further, so later models are ordered by their own merit.
_TOLERANCE_SPENT = 0.5  # The rest is a margin for the error of the estimate.


class _Plan(NamedTuple):
    rank: tuple[float, float]  # Lower is better.
    order: list[int]
    rule: str
    rules: Floats
    curve: dict[str, Floats]
    point: int


class _Stop(NamedTuple):
    """The questions that end at one stage."""

    stage: int
    rows: Ints
    heard: Logits
    probabilities: Floats


class CascadeClassifier(OptionClassifier):
    """Ask models in turn, and pass on only the questions that are still open.

    ``fit`` takes the logits of the whole pool and learns the order and when to stop, on rows held
    out from each ensemble's own fit. The other methods take stored logits or, given an extractor,
    raw questions, in which case a later model never sees a settled question.

    Parameters
    ----------
    extractor : LogitExtractor, optional
        Runs the models on raw questions.
    costs : sequence or mapping of float, optional
        Each model's cost per question, in order or by name. By default each call costs 1.
    tolerance : float, default=0.002
        The accuracy that may be lost against the whole pool, as a fraction. The cascade plans to
        lose half of it; one sample of questions may still lose more.
    budget : float, optional
        The mean cost per question to stay within. If given, it replaces ``tolerance``.
    ensemble : estimator, optional
        What fuses the answers so far. By default ``BPEnsembleClassifier()``.
    cv : int, default=3
        The number of folds.
    random_state : int or None, default=0
        Seeds the folds.

    Attributes
    ----------
    order_ : ndarray of int
        The models' positions, in the order asked.
    rule_ : {"gain", "confidence"}
        Whichever stopping rule did better: the expected gain from more models, or confidence.
    threshold_ : float
        The chosen point of ``curve_``.
    curve_ : dict of ndarray
        The cross-validated trade-off on the fit rows, with the columns of :meth:`curve`.
    ensembles_ : list of estimators
        One for each number of models asked.
    costs_ : ndarray of shape (n_models,)
        The costs, in the order of ``X``.

    Examples
    --------
    >>> from skbp import CascadeClassifier
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> cascade = CascadeClassifier(costs=[0.25, 0.78, 1.7], tolerance=0.01).fit(X[:200], y[:200])
    >>> bool(cascade.models_used(X[200:]).mean() < 1)
    True
    """

    def __init__(
        self,
        extractor: Any = None,
        *,
        costs: Costs = None,
        tolerance: float = 0.002,
        budget: float | None = None,
        ensemble: Any = None,
        cv: int = 3,
        random_state: int | None = 0,
    ) -> None:
        self.extractor = extractor
        self.costs = costs
        self.tolerance = tolerance
        self.budget = budget
        self.ensemble = ensemble
        self.cv = cv
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the order and the stopping rule. Raw questions are put to every model."""
        if self.budget is None:
            check_number("tolerance", self.tolerance, highest=1)
        else:
            check_number("budget", self.budget, exclusive=True)
        data = self._start_fit(self._whole_pool(X), y, sample_weight, needs_labels=True)
        self.costs_ = check_costs(self.costs, data.X)
        judge = SubsetJudge(self.ensemble, data, self.cv, self.random_state)
        plan = min(self._plans(judge), key=lambda plan: plan.rank, default=None)
        if plan is None:
            raise ValueError(
                f"No model that answered fits budget={self.budget}; the cheapest costs "
                f"{self.costs_.min():g}. Raise the budget."
            )
        self.order_, self.rule_, self._rules = np.array(plan.order), plan.rule, plan.rules
        self.curve_, self.threshold_ = plan.curve, float(plan.curve["threshold"][plan.point])
        with expected_gaps():
            self.ensembles_ = [
                fit_copy(self.ensemble, data._replace(X=judge.data.X[:, plan.order[:count]]))
                for count in range(1, len(plan.order) + 1)
            ]
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each question's probabilities from the stage at which it stopped."""
        return np.asarray(self._report(list(self._run(X))).probabilities)

    def models_used(self, X: Any) -> Bools:
        """Return which models each question is put to, of shape (n_questions, n_models)."""
        return np.asarray(self._report(list(self._run(X))).models_used)

    def explain(self, X: Any) -> Bunch:
        """Return, from one run, each question's answer and what it cost.

        The fields are ``probabilities``, ``models_used``, ``calls``, ``cost`` and, if the ensemble
        explains itself, ``regime``, ``vote`` and ``contributions`` as in :ref:`explain`.
        """
        stops = list(self._run(X))
        report = self._report(stops)
        if hasattr(self.ensembles_[0], "explain"):
            n, width = report.probabilities.shape
            report["regime"] = np.empty(n, dtype=object)
            report["vote"] = np.full((n, self.n_models_), -1)
            report["contributions"] = np.zeros((n, self.n_models_, width))
            for stop in stops:
                with expected_gaps():
                    part = self.ensembles_[stop.stage].explain(stop.heard)
                cells = np.ix_(stop.rows, self.order_[: stop.stage + 1])
                report.regime[stop.rows], report.vote[cells] = part.regime, part.vote
                report.contributions[(*cells, slice(part.contributions.shape[2]))] = (
                    part.contributions
                )
        return report

    def curve(self, X: Any, y: Any) -> pd.DataFrame:
        """Return the accuracy for cost on these questions, at every threshold of ``curve_``.

        The columns are ``threshold``, mean ``calls`` and ``cost``, ``accuracy``, and the
        ``expected_loss`` of accuracy against the whole pool. Every model is asked.
        """
        X = separable(self._check_predict(self._whole_pool(X)))
        data, _ = usable_rows(X, y, None, needs_labels=True)
        with expected_gaps():
            stages = [
                ensemble.predict_proba(data.X[:, self.order_[: stage + 1]])
                for stage, ensemble in enumerate(self.ensembles_)
            ]
        outcome = Outcome(stages, self.costs_[self.order_], data.gold, data.weight)
        return pd.DataFrame(curve(outcome, self._rules, self.curve_["threshold"]))

    def _plans(self, judge: SubsetJudge) -> Iterator[_Plan]:
        """Yield each order and rule worth trying, at its best threshold."""
        by_merit = sorted(judge.candidates, key=lambda model: judge.log_loss([model]))
        starts = [judge.greedy(_SEARCHED_STAGES, self.costs_, power) for power in COST_EXPONENTS]
        if by_merit:  # A tight budget may allow no other start than the cheapest model.
            starts.append([min(by_merit, key=self.costs_.__getitem__), *starts[0]])
        orders = {tuple(dict.fromkeys([*start, *by_merit])) for start in starts if start}
        for order in map(list, sorted(orders)):
            stages = [judge.probabilities(order[: count + 1]) for count in range(len(order))]
            outcome = Outcome(stages, self.costs_[order], judge.data.gold, judge.data.weight)
            for name, learn in (("confidence", confidence_rules), ("gain", gain_rules)):
                rules = learn(outcome)
                points = curve(outcome, rules)
                cost, loss = points["cost"], points["expected_loss"]
                if self.budget is None:
                    allowed, goal, tie = loss <= _TOLERANCE_SPENT * self.tolerance, cost, loss
                else:
                    allowed, goal, tie = cost <= self.budget * (1 + 1e-9), loss, cost
                if allowed.any():
                    best = int(np.where(allowed, goal, np.inf).argmin())
                    yield _Plan((goal[best], tie[best]), order, name, rules, points, best)

    def _run(self, X: Any) -> Iterator[_Stop]:
        ask, n = self._source(X)
        if n == 0:
            raise ValueError("X has no questions.")
        rows, unanswered = np.arange(n), 0
        heard: Any = None
        for stage, (model, ensemble) in enumerate(zip(self.order_, self.ensembles_, strict=True)):
            latest = ask(rows, model)
            heard = latest if heard is None else np.concatenate([heard, latest], axis=1)
            with expected_gaps(of_domains=stage > 0):  # The first stage sees every question.
                probabilities = ensemble.predict_proba(heard)
            silent = ~heard.answered.any(axis=1)
            if stage < len(self._rules):
                still_open = silent | (need(probabilities, self._rules[stage]) > self.threshold_)
            else:
                still_open, unanswered = np.zeros(len(rows), bool), int(silent.sum())
            if not still_open.all():
                yield _Stop(
                    stage, rows[~still_open], heard[~still_open], probabilities[~still_open]
                )
            rows, heard = rows[still_open], heard[still_open]
            if not len(rows):
                break
        warn_unanswered(unanswered, n)

    def _source(self, X: Any) -> tuple[Callable[[Ints, int], Logits], int]:
        """Return a function that gives one model's logits for some rows, and the row count."""
        if not is_question_table(X):
            stored = separable(self._check_predict(X))
            return (lambda rows, model: stored[rows][:, [model]]), len(stored)
        self._check_fitted()
        table, offered = as_questions(X), self._extractor().model_names
        names = self.models_ or offered
        if len(names) != self.n_models_ or not set(names) <= set(offered):
            raise ValueError(
                f"The extractor has the models {offered}, but fit saw "
                f"{self.models_ or self.n_models_}. Give its specs the same names."
            )
        return (lambda rows, model: self.extractor.ask(table.iloc[rows], [names[model]])), len(
            table
        )

    def _report(self, stops: list[_Stop]) -> Bunch:
        n = sum(len(stop.rows) for stop in stops)
        probabilities = np.zeros((n, max(stop.probabilities.shape[1] for stop in stops)))
        used: AnyArray = np.zeros((n, self.n_models_), bool)
        for stop in stops:
            probabilities[stop.rows, : stop.probabilities.shape[1]] = stop.probabilities
            used[np.ix_(stop.rows, self.order_[: stop.stage + 1])] = True
        calls, cost = used.sum(axis=1), used @ self.costs_
        return Bunch(probabilities=probabilities, models_used=used, calls=calls, cost=cost)

    def _whole_pool(self, X: Any) -> Any:
        return self._extractor().transform(X) if is_question_table(X) else X

    def _extractor(self) -> Any:
        if self.extractor is None:
            raise ValueError(
                "Raw questions need an extractor. Pass CascadeClassifier(LogitExtractor(models)), "
                "or give logits."
            )
        return self.extractor
