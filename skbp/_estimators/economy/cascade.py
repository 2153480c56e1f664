"""Asking models one at a time."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from ..._data.arrays import Bools, Floats
from ..._data.folds import grouped_folds
from ..._data.logits import Logits, replaced
from ..._data.questions import is_question_table
from ..base import OptionClassifier, all_or_nothing, warn_unanswered
from ..fusing.embedder import row_texts
from ..parameters import check_number
from ..refitting import expected_gaps, fit_copy, supervised_rows
from ..training import Training, usable_rows
from ..validation import scorable
from .asking import LiveAnswers, Stop, StoredAnswers, all_logits, all_probabilities, outcome_columns
from .planning import Goal, plan_cascade, stage_calls
from .pool import Costs, answers_from, scorers, separable
from .soft_logistic import probabilities as student_probabilities
from .stopping import Stages, curve, features, stage_chances, tabulate
from .student import StudentClassifier, held_out, taught_weights, untaught
from .subsets import EnsembleJudge

_STUDENT = -1  # Its stage
_STUDENT_FOLDS = 5


class CascadeClassifier(OptionClassifier):
    """Ask models in turn, and pass on only the questions that are still open.

    ``fit`` takes the logits of the whole pool and learns the order and when to stop, on rows held
    out from each ensemble's own fit. The other methods take stored logits or, given an extractor,
    raw questions or texts, in which case a later model never sees a settled question. The first
    six models are asked one at a time, and the others in growing batches.

    On free-form questions, a stage knows only the candidates of the models asked so far, and the
    last column of ``predict_proba`` is the chance that none of those is right.

    Parameters
    ----------
    extractor : LogitExtractor, optional
        Runs the models on raw questions.
    costs : sequence or mapping of float, optional
        Each model's cost per question, in order or by name. By default each call costs 1. The
        views of one model are asked together, and have one cost.
    tolerance : float, default=0.002
        The accuracy that may be lost against the whole pool, as a fraction. The fewer the rows,
        the more models are asked to be sure of it. Unlabelled rows count too.
    budget : float, optional
        The mean cost per question to stay within. If given, it replaces ``tolerance``.
    ensemble : estimator, optional
        What fuses the answers so far. By default ``BPEnsembleClassifier()``.
    cv : int or splitter, default=3
        The number of folds, or a splitter that holds out each row once.
    random_state : int or None, default=0
        Seeds the folds.
    student : StudentClassifier, optional
        Adds a free first stage, for fixed classes with texts. A copy is taught as by
        :func:`distill`, and keeps only the rows that held-out ones show it to be safe on. Its
        embedder also gives the ensembles their features.

    Attributes
    ----------
    order_ : ndarray of int
        The positions of the columns of ``X``, in the order asked.
    stages_ : ndarray of int
        How many of ``order_`` have been asked by the end of each stage.
    rule_ : {"gain", "confidence"}
        Whichever stopping rule did better: the expected gain from more models, or confidence.
    threshold_ : float
        The chosen point of ``curve_``.
    curve_ : dict of ndarray
        The cross-validated trade-off on the fit rows, with the columns of :meth:`curve`.
    ensembles_ : list of estimators
        One for each stage that asks models.
    student_ : StudentClassifier or None
        The stage before those.
    costs_ : ndarray of shape (n_models,)
        The costs, in the order of ``X``. A model's views share its cost equally.

    See Also
    --------
    PoolSelector : Drops models for good.
    plot_cost : Draws the result of :meth:`curve`.

    References
    ----------
    Chen, Zaharia and Zou (2023). FrugalGPT: How to use large language models while reducing cost
    and improving performance.

    Examples
    --------
    >>> from skbp import CascadeClassifier
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> cascade = CascadeClassifier(costs=[0.25, 0.78, 1.7], tolerance=0.01).fit(X[:200], y[:200])
    >>> bool(cascade.models_used(X[200:]).mean() < 1)
    True
    """

    _has_scorers = False

    def __init__(
        self,
        extractor: Any = None,
        *,
        costs: Costs = None,
        tolerance: float = 0.002,
        budget: float | None = None,
        ensemble: Any = None,
        cv: Any = 3,
        random_state: int | None = 0,
        student: StudentClassifier | None = None,
    ) -> None:
        self.extractor = extractor
        self.costs = costs
        self.tolerance = tolerance
        self.budget = budget
        self.ensemble = ensemble
        self.cv = cv
        self.random_state = random_state
        self.student = student

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the order and the stopping rule. Raw questions are put to every model.

        Rows with the same ``groups`` stay in one fold. Unlabelled rows, and those that were not
        picked at random, go to the ensembles and show how often a stage agrees with the pool.
        """
        if self.budget is None:
            check_number("tolerance", self.tolerance, highest=1)
        else:
            check_number("budget", self.budget, exclusive=True)
        data, alphabet = supervised_rows(self._whole_pool(X), y, sample_weight, groups)
        self.student_ = None
        if self.student is not None:
            if not isinstance(self.student, StudentClassifier):
                raise ValueError(
                    f"student is {self.student!r:.80}; use StudentClassifier() or None."
                )
            self.student_, vectors = untaught(self.student.embedder, data.X)
            data = data._replace(X=replaced(data.X, features=vectors))
        judge = EnsembleJudge.of(self, data)
        self._remember(data.X, alphabet)
        goal = Goal(self.tolerance, self.budget)
        plan, self.ensembles_ = plan_cascade(judge, goal, self.random_state, self._teach(judge))
        pool, self._calls = judge.pool, stage_calls(len(plan.order))
        self.costs_, self.order_ = pool.column_costs, np.array(pool.columns(plan.order))
        self.stages_ = np.array([len(pool.columns(plan.order[:count])) for count in self._calls])
        self.rule_, self._rules = plan.rule, plan.rules
        self._has_scorers = bool(scorers(data.X).any())
        self.curve_, self.threshold_ = plan.curve, plan.threshold
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each question's probabilities from the stage at which it stopped."""
        return all_probabilities(list(self._run(self._source(X))))

    def models_used(self, X: Any) -> Bools:
        """Return which models each question is put to, of shape (n_questions, n_models)."""
        return np.asarray(self._spending(list(self._run(self._source(X)))).models_used)

    def explain(self, X: Any) -> Bunch:
        """Return, from one run, each question's answer and what it cost.

        The fields are ``probabilities``, ``chances``, ``models_used``, ``calls``, ``cost``, the
        ``logits`` that were asked for and, if the ensemble explains itself, ``regime``, ``vote``
        and ``contributions`` as in :ref:`explain`.
        """
        source = self._source(X)
        stops = list(self._run(source))
        report = self._spending(stops)
        report["probabilities"] = all_probabilities(stops)
        report["chances"] = all_probabilities(stops, chances=True)
        report["logits"] = all_logits(stops, source, self.n_models_)
        if hasattr(self.ensembles_[0], "explain"):
            n, width = report.probabilities.shape
            report["regime"] = np.empty(n, dtype=object)
            report["vote"] = np.full((n, self.n_models_), -1)
            report["contributions"] = np.zeros((n, self.n_models_, width))
            for stop in stops:
                if stop.stage == _STUDENT:
                    report.regime[stop.rows] = "UNANSWERED"
                    continue
                with expected_gaps():
                    part = self.ensembles_[stop.stage].explain(stop.logits)
                report.regime[stop.rows] = part.regime
                report.vote[np.ix_(stop.rows, stop.columns)] = part.vote
                cells = np.ix_(stop.rows, stop.columns, outcome_columns(stop, width))
                report.contributions[cells] = part.contributions
        return report

    def curve(self, X: Any, y: Any) -> pd.DataFrame:
        """Return the accuracy for cost on these questions, at every threshold of ``curve_``.

        The columns are ``threshold``, mean ``calls`` and ``cost``, ``accuracy``, and the
        ``expected_loss`` of accuracy against the whole pool. Every model is asked.
        """
        data, _ = usable_rows(self._check_predict(self._whole_pool(X)), y, None, needs_labels=True)
        return self._curve(self._stages(data.rows(scorable(data))))

    def _teach(self, judge: EnsembleJudge) -> Floats | None:
        """Teach the student, and return what copies of it say of the rows that they never saw."""
        if self.student_ is None:
            return None
        data = judge.validation.data
        assert data.X.features is not None
        with expected_gaps():
            teacher = fit_copy(self.ensemble, data)
        self.student_.weights_, penalty = taught_weights(teacher, data, data.X.features)
        # Each row's student is taught by the very ensemble that it is compared with there: a
        # fold's on the scored rows, and the final one on the others.
        vectors, scored = data.X.features, judge.validation.scored
        found = held_out(teacher, data, vectors, judge.validation.folds, penalty)[0]
        if len(scored) < len(data.X):
            for fit_rows, rows in grouped_folds(data.X, _STUDENT_FOLDS, self.random_state):
                weights, _ = taught_weights(
                    teacher, data.rows(fit_rows), vectors[fit_rows], penalty
                )
                spare = np.setdiff1d(rows, scored)
                found[spare] = student_probabilities(weights, vectors[spare])
        return np.asarray(found)

    def _curve(self, stages: Stages) -> pd.DataFrame:
        return pd.DataFrame(curve(stages, self._rules, self.curve_["threshold"]))

    def _stages(self, data: Training) -> Stages:
        """Take every question through every stage."""
        if self.student_ is not None:
            vectors = self.student_._vectors(row_texts(data.X))
            data = data._replace(X=replaced(data.X, features=vectors))
        X, columns = separable(data.X), [self.order_[:count] for count in self.stages_]
        with expected_gaps():
            probabilities = [
                stage_chances(ensemble, answers_from(X, asked))[1]
                for ensemble, asked in zip(self.ensembles_, columns, strict=True)
            ]
        calls = self._calls
        if self.student_ is not None:
            assert X.features is not None
            probabilities.insert(0, student_probabilities(self.student_.weights_, X.features))
            columns, calls = [self.order_[:0], *columns], np.append(0, calls)
        return tabulate(probabilities, columns, data, calls, self.costs_)

    def _answered(self, X: Any) -> tuple[Logits, Floats]:
        if not (self._free_form or is_question_table(X)):
            return super()._answered(X)
        return self._assessed(X)[:2]

    def _assessed(self, X: Any) -> tuple[Logits, Floats, Floats]:
        if not (self._free_form or is_question_table(X)):
            return super()._assessed(X)
        source = self._source(X)
        stops = list(self._run(source))
        logits = all_logits(stops, source, self.n_models_)
        return logits, all_probabilities(stops), all_probabilities(stops, chances=True)

    def _chances(self, X: Logits, probabilities: Floats) -> Floats:
        with expected_gaps():
            return self._assessed(X)[2] if X.free_form else probabilities

    def _run(self, source: StoredAnswers | LiveAnswers) -> Iterator[Stop]:
        if source.n_questions == 0:
            raise ValueError("X has no questions.")
        rows, logits, unanswered = np.arange(source.n_questions), None, 0
        rules, vectors = self._rules, None
        if self.student_ is not None:
            unasked = source.unasked(self._classes)
            vectors = self.student_._vectors(row_texts(unasked))
            probabilities = student_probabilities(self.student_.weights_, vectors)
            settled = features(probabilities, False) @ rules[0] <= self.threshold_
            settled &= ~np.isnan(vectors[:, 0])
            if settled.any():
                none, own = self.order_[:0], probabilities[settled]
                yield Stop(_STUDENT, rows[settled], none, unasked[settled], own, own)
            rows, rules = rows[~settled], rules[1:]
        for stage, (count, ensemble) in enumerate(zip(self.stages_, self.ensembles_, strict=True)):
            if not len(rows):
                break
            columns = self.order_[:count]
            logits = self._as_task(source.ask(rows, columns, logits))
            if vectors is not None:
                logits = replaced(logits, features=vectors[rows])
            with expected_gaps(of_domains=stage > 0):  # The first stage sees every question.
                probabilities, chances = stage_chances(ensemble, logits)
            silent = ~logits.answered.any(axis=1)
            if stage < len(rules):
                need = features(chances, logits.free_form) @ rules[stage]
                settled = ~silent & (need <= self.threshold_)
            else:
                settled, unanswered = np.ones(len(rows), bool), int(silent.sum())
            if settled.any():
                found = probabilities[settled], chances[settled]
                yield Stop(stage, rows[settled], columns, logits[settled], *found)
            rows, logits = rows[~settled], logits[~settled]
        warn_unanswered(unanswered, source.n_questions)

    def _as_task(self, logits: Logits) -> Logits:
        """Give the answers the columns of the fit, whose ensemble may have fixed more."""
        if self._classes:
            return logits.with_classes(self._classes)
        widths = len(self.classes_), len(getattr(self.ensembles_[0], "classes_", ()))
        return self._with_width(logits, max(widths))

    def _source(self, X: Any) -> StoredAnswers | LiveAnswers:
        self._check_fitted()
        if is_question_table(X):
            return LiveAnswers(
                self._extractor(), X, self.models_, self.n_models_, has_scorers=self._has_scorers
            )
        return StoredAnswers(self._check_predict(X))

    def _spending(self, stops: list[Stop]) -> Bunch:
        n = sum(len(stop.rows) for stop in stops)
        used, calls = np.zeros((n, self.n_models_), bool), np.zeros(n, np.int64)
        for stop in stops:
            used[np.ix_(stop.rows, stop.columns)] = True
            calls[stop.rows] = 0 if stop.stage == _STUDENT else self._calls[stop.stage]
        return Bunch(models_used=used, calls=calls, cost=used @ self.costs_)

    def _whole_pool(self, X: Any) -> Any:
        return self._extractor().transform(X) if is_question_table(X) else X

    def _extractor(self) -> Any:
        if self.extractor is None:
            raise ValueError(
                "Raw questions need an extractor. Pass CascadeClassifier(LogitExtractor(models)), "
                "or give logits."
            )
        return self.extractor

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.__dict__.setdefault("student", None)  # Formats 1 and 2 had none.
        if "order_" in vars(self):
            self.__dict__.setdefault("student_", None)
        if "order_" in vars(self) and "stages_" not in vars(self):  # Format 1: a model a stage.
            self.stages_ = self._calls = np.arange(1, len(self.order_) + 1)
