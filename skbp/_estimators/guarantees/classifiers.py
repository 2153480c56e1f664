"""Answer sets and abstention. MAPIE finds each threshold; only the threshold is kept."""

import math
import warnings
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

from ..._data.arrays import AnyArray, Bools, Floats, Ints
from ..._data.folds import grouped_split
from ..._data.labels import option_labels
from ..._data.logits import Logits, as_logits
from ..._data.questions import as_questions, is_question_table, text_hash
from ..._data.values import pad_options, present_options
from ..._extras import import_extra
from ..base import OptionClassifier
from ..parameters import check_number
from ..refitting import fit_copy
from ..training import Training


class _Guaranteed(OptionClassifier):
    estimator: Any
    prefit: bool
    calibration_size: float
    random_state: int | None

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the estimator on some rows, unless ``prefit``, and set the threshold on the rest.

        ``X`` is logits or, for an estimator that takes them, raw questions.
        """
        self._check_levels()
        table = as_questions(X) if is_question_table(X) else None
        data = self._start_fit(X if table is None else _outline(table), y, None, needs_labels=True)

        def part(rows: Ints) -> Training:
            chosen = data.rows(rows)
            if table is None:
                return chosen
            return chosen._replace(X=cast(Any, table).iloc[np.asarray(chosen.X.domain, int)])

        rows: Ints
        if self.prefit:
            if self.estimator is None:
                raise ValueError("prefit=True needs a fitted estimator; pass one.")
            self.estimator_, rows = self.estimator, np.arange(len(data.X))
        else:
            check_number("calibration_size", self.calibration_size, highest=1, exclusive=True)
            fit_rows, rows = grouped_split(data.X, self.calibration_size, self.random_state)
            self.estimator_ = fit_copy(self.estimator, part(fit_rows))
        self.threshold_ = self._threshold(
            self.estimator_.predict_proba(part(rows).X), data.gold[rows]
        )
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the estimator's probabilities."""
        self._check_fitted()
        return np.asarray(self.estimator_.predict_proba(X))

    def _check_levels(self) -> None:
        raise NotImplementedError

    def _threshold(self, probabilities: Floats, gold: Ints) -> float:
        raise NotImplementedError


class AnswerSetClassifier(_Guaranteed):
    """Give each question a set of options that holds the right one with a chosen probability.

    This is split conformal prediction with MAPIE's ``lac`` score. The guarantee is an average over
    questions that are exchangeable with the calibration rows. It needs the ``conformal`` extra.

    Parameters
    ----------
    estimator : estimator, optional
        A classifier of logits. By default ``BPEnsembleClassifier()``.
    coverage : float, default=0.9
        The probability that a set holds the right option.
    prefit : bool, default=False
        Use the estimator as it is, and every row to calibrate. It must not have seen these rows.
    calibration_size : float, default=0.5
        The share of rows held out to calibrate.
    random_state : int or None, default=0
        Seeds that split.

    Attributes
    ----------
    estimator_ : estimator
        The fitted classifier.
    threshold_ : float
        The probability that an option needs to be in a set. With too few rows it is 0, with a
        warning.

    Examples
    --------
    >>> from skbp import AnswerSetClassifier
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> AnswerSetClassifier().fit(X[:200], y[:200]).predict_set(X[200:]).shape
    (100, 4)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        coverage: float = 0.9,
        prefit: bool = False,
        calibration_size: float = 0.5,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.prefit = prefit
        self.calibration_size = calibration_size
        self.random_state = random_state

    def predict_set(self, X: Any) -> Bools:
        """Return which options are in each question's set, of shape (n_questions, n_options).

        An option that the question lacks never is. An empty set means that no option is probable
        enough: treat it as "do not know". It counts as a miss within the guarantee.
        """
        return answer_sets(self.predict_proba(X), self.threshold_, X)

    def _check_levels(self) -> None:
        check_number("coverage", self.coverage, highest=1, exclusive=True)

    def _threshold(self, probabilities: Floats, gold: Ints) -> float:
        mapie = import_extra("mapie.classification", extra="conformal", purpose="An answer set")
        needed = math.floor(1 / min(self.coverage, 1 - self.coverage) + 1e-9) + 1
        if len(gold) < needed:
            warnings.warn(
                f"{len(gold)} calibration rows are too few for coverage={self.coverage}, so every "
                f"set holds all options. Calibrate on at least {needed}.",
                stacklevel=3,
            )
            return 0.0
        # The lac score needs only the gold option's probability. Posing that as a two-class
        # problem spares MAPIE options that are never gold and questions of varying width.
        at_gold = probabilities[np.arange(len(gold)), gold]
        side = np.arange(len(gold)) % 2
        rows = np.where(side[:, None] == np.arange(2), at_gold[:, None], 1 - at_gold[:, None])
        conformal = mapie.SplitConformalClassifier(
            _Verbatim().fit(), confidence_level=self.coverage, conformity_score="lac", prefit=True
        )
        _, sets = conformal.conformalize(rows, side).predict_set(rows)
        return float(at_gold[sets[np.arange(len(gold)), side, 0]].min())


class AbstainingClassifier(_Guaranteed):
    """Answer only where the error rate among the answered stays under a chosen level.

    MAPIE's Learn-then-Test controller sets a threshold on the top probability. The guarantee
    assumes that new questions are drawn like the calibration rows, and it takes about a thousand
    of those. It needs the ``conformal`` extra.

    Parameters
    ----------
    estimator : estimator, optional
        A classifier of logits. By default ``BPEnsembleClassifier()``.
    error_rate : float, default=0.1
        The highest share of wrong answers among the answered.
    confidence : float, default=0.9
        The probability, over calibration sets, that the guarantee holds.
    prefit, calibration_size, random_state
        As in :class:`AnswerSetClassifier`.

    Attributes
    ----------
    estimator_ : estimator
        The fitted classifier.
    threshold_ : float
        The top probability needed to answer. If none gives the guarantee it is infinite, with a
        warning.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        error_rate: float = 0.1,
        confidence: float = 0.9,
        prefit: bool = False,
        calibration_size: float = 0.5,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.error_rate = error_rate
        self.confidence = confidence
        self.prefit = prefit
        self.calibration_size = calibration_size
        self.random_state = random_state

    def predict_or_abstain(self, X: Any) -> AnyArray:
        """Return an object array of answers, with None where it abstains."""
        probabilities = self.predict_proba(X)
        labels = option_labels(probabilities.shape[1], self._alphabet).astype(object)
        answers: AnyArray = labels[probabilities.argmax(axis=1)]
        answers[probabilities.max(axis=1) < self.threshold_] = None
        return answers

    def _check_levels(self) -> None:
        check_number("error_rate", self.error_rate, highest=1, exclusive=True)
        check_number("confidence", self.confidence, highest=1, exclusive=True)

    def _threshold(self, probabilities: Floats, gold: Ints) -> float:
        mapie = import_extra("mapie.risk_control", extra="conformal", purpose="Abstention")
        top = probabilities.max(axis=1)
        controller = mapie.BinaryClassificationController(
            np.asarray, "precision", 1 - self.error_rate, confidence_level=self.confidence
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # Ours, below, names the remedy.
            controller.calibrate(
                np.column_stack([1 - top, top]), (probabilities.argmax(axis=1) == gold).astype(int)
            )
        if len(controller.valid_predict_params):
            return float(np.min(controller.valid_predict_params))
        warnings.warn(
            f"{len(gold)} calibration rows are too few to guarantee error_rate={self.error_rate} "
            "with these models, so every question is abstained from. Give more labelled "
            "questions (a thousand or more for 0.1), or allow a higher error_rate.",
            stacklevel=3,
        )
        return math.inf


def _outline(table: pd.DataFrame) -> Logits:
    """Return blank logits by which to check and split questions. The domain is the row's number."""
    counts = table["options"].map(len).to_numpy(int)
    values = np.where(np.arange(counts.max(initial=1)) < counts[:, None, None], 0.0, -np.inf)
    hashes = [text_hash(question) for question in table["question"]]
    return Logits(values, np.arange(len(table)), ids=table.get("id"), text_hashes=hashes)


def answer_sets(probabilities: Floats, threshold: float, X: Any) -> Bools:
    """Return the options that reach the threshold, among those that each question has."""
    width = probabilities.shape[1]
    if is_question_table(X):
        has_option = np.arange(width) < as_questions(X)["options"].map(len).to_numpy()[:, None]
    else:
        has_option = present_options(pad_options(as_logits(X).values, width))[:, :width]
    return np.asarray((probabilities >= threshold) & has_option)


class _Verbatim(ClassifierMixin, BaseEstimator):
    """A two-class classifier whose input is its probabilities."""

    def fit(self, X: Any = None, y: Any = None) -> Self:
        self.classes_ = np.arange(2)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(X)

    def predict(self, X: Any) -> Ints:
        return np.asarray(np.argmax(X, axis=1))
