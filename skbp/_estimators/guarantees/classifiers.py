"""Answer sets and abstention."""

import math
import warnings
from typing import Any

import numpy as np

from ..._data.arrays import AnyArray, Bools, Floats
from ..._data.labels import answer_labels
from ..._data.logits import Logits, as_logits
from ..._data.outcomes import has_outcome, leading
from ..._data.questions import is_question_table
from ..._warnings import GuaranteeWarning
from ..base import chosen_chance
from ..parameters import check_number
from .calibration import Calibration, Guaranteed
from .thresholds import (
    abstention_threshold,
    questions_for_coverage,
    questions_for_error_rate,
    set_threshold,
)


class AnswerSetClassifier(Guaranteed):
    """Give each question a set of options that holds the right one with a chosen probability.

    This is split conformal prediction. The guarantee is an average over questions that are
    exchangeable with the calibration questions; see :doc:`/guarantees`.

    Parameters
    ----------
    estimator : estimator, optional
        A classifier of logits. By default ``BPEnsembleClassifier()``.
    coverage : float, default=0.9
        The probability that a set holds the right option.
    prefit : bool, default=False
        Use the estimator as it is, and every row to calibrate. It must not have seen these rows.
    calibration_size : float, default=0.5
        The share of labelled questions held out to calibrate.
    random_state : int or None, default=0
        Seeds that split.

    Attributes
    ----------
    estimator_ : estimator
        The fitted classifier.
    threshold_ : float
        The probability that an option needs to be in a set. With too few rows it is 0, with a
        warning.

    See Also
    --------
    AbstainingClassifier : Gives one answer or none, at a chosen error rate.

    References
    ----------
    Sadinle, Lei and Wasserman (2019). Least ambiguous set-valued classifiers with bounded error
    levels.

    Lee, Barber and Willett (2023). Distribution-free inference with hierarchical data.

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

    def predict_set(self, X: Any, *, as_labels: bool = False) -> Any:
        """Return which columns of ``predict_proba`` are in each question's set.

        An option that the question lacks never is, and a question that no model answered gets all
        its options. An empty set means that no option is probable enough: treat it as "do not
        know". It counts as a miss within the guarantee.

        With ``as_labels``, each set is a list of answers, the likeliest first. On free-form
        questions, None in a list stands for any answer that no model gave.
        """
        logits, probabilities = self._answered(X)
        sets = answer_sets(probabilities, self.threshold_, logits)
        if logits.free_form and not is_question_table(X):
            # A cascade's "none of them" includes what the models that it did not ask had written.
            sets[:, :-1] |= sets[:, -1:] & as_logits(X).has_option & ~logits.has_option
        if not as_labels:
            return sets
        order = np.argsort(-probabilities, axis=1, kind="stable")
        rows, places = np.nonzero(np.take_along_axis(sets, order, axis=1))
        labels = answer_labels(logits[:, :1][rows], order[rows, places], self._alphabet)
        return [part.tolist() for part in np.split(labels, sets.sum(axis=1).cumsum())[:-1]]

    def _check_levels(self) -> None:
        check_number("coverage", self.coverage, highest=1, exclusive=True)

    def _threshold(self, calibration: Calibration) -> float:
        # Unanswered rows get every option, so the guarantee holds however many of them come.
        answered = calibration.X.answered.any(axis=1)
        questions = calibration.questions[answered]
        count, needed = len(np.unique(questions)), questions_for_coverage(self.coverage)
        if count < needed:
            _warn(
                f"{count} calibration rows are too few for coverage={self.coverage}, so every set "
                f"holds all options. Calibrate on at least {needed} distinct, answered questions."
            )
        at_gold = (calibration.probabilities * calibration.accepted).max(axis=1)
        return set_threshold(at_gold[answered], questions, self.coverage)


class AbstainingClassifier(Guaranteed):
    """Answer only where the error rate among the answered stays under a chosen level.

    Exact binomial tests set a threshold on the answer's probability. The guarantee assumes that
    new questions are drawn like the calibration questions; see :doc:`/guarantees`.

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
        The confidence needed to answer. If none gives the guarantee it is infinite, with a
        warning.

    See Also
    --------
    AnswerSetClassifier : Gives every question a set of answers.

    References
    ----------
    Angelopoulos, Bates, Candès, Jordan and Lei (2021). Learn then test: calibrating predictive
    algorithms to achieve risk control.

    Wiens (2003). A fixed sequence Bonferroni procedure for testing multiple endpoints.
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
        """Return an object array of answers, with None where it abstains.

        It always abstains from a question that no model answered.
        """
        logits, probabilities, chances = self._assessed(X)
        answers = answer_labels(logits, leading(logits, probabilities), self._alphabet).astype(
            object
        )
        answers[answer_probability(logits, probabilities, chances) < self.threshold_] = None
        return answers

    def _check_levels(self) -> None:
        check_number("error_rate", self.error_rate, highest=1, exclusive=True)
        check_number("confidence", self.confidence, highest=1, exclusive=True)

    def _threshold(self, calibration: Calibration) -> float:
        X, probabilities, chances, accepted, questions = calibration
        top = answer_probability(X, probabilities, chances)
        right = accepted[np.arange(len(X)), leading(X, probabilities)]
        levels = self.error_rate, self.confidence
        threshold = abstention_threshold(top, right, questions, *levels, self.random_state)
        if threshold == math.inf:
            _warn(
                f"{len(np.unique(questions))} calibration rows are too few to guarantee "
                f"error_rate={self.error_rate} with these models, so every question is abstained "
                f"from. Even flawless models need {questions_for_error_rate(*levels)} distinct "
                "questions. Give more labelled ones, or allow a higher error_rate."
            )
        return threshold


def answer_sets(probabilities: Floats, threshold: float, X: Logits) -> Bools:
    """Return the outcomes that reach the threshold, or all of them where no model answered."""
    width = probabilities.shape[1]
    possible = np.pad(has_outcome(X), [(0, 0), (0, width)])[:, :width]
    unanswered = ~X.answered.any(axis=1, keepdims=True)
    return np.asarray(((probabilities >= threshold) | unanswered) & possible)


def answer_probability(X: Logits, probabilities: Floats, chances: Floats) -> Floats:
    """Return the chance of each given answer; where no model answered, under any threshold."""
    top = chosen_chance(X, probabilities, chances)
    return np.where(X.answered.any(axis=1), top, -1.0)


def _warn(message: str) -> None:
    warnings.warn(message, GuaranteeWarning, stacklevel=5)
