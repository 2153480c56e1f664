"""How accurate a file is, whose rows people labelled in part and the ensemble for the rest."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import betabinom

from .._data.arrays import Bools, Floats
from .._data.folds import question_groups
from .._data.outcomes import leading
from .._estimators.guarantees.thresholds import abstention_threshold
from .._estimators.parameters import check_number
from .._estimators.pipelines import last_input
from .._estimators.refitting import expected_gaps, outcome_chances, predictions
from .._estimators.training import Training, all_rows
from .._estimators.validation import cross_validation

_FOLDS, _FEWEST_TO_SCORE = 5, 10
_MOST_RATIO = 10.0  # Where the random rows happen to leave no doubt at all


class AccuracyEstimate(NamedTuple):
    """What :func:`estimate_accuracy` returns. Printing it gives one sentence."""

    accuracy: float
    low: float
    high: float
    n_labelled: int
    n_random: int
    accepted: Bools
    confidence: float
    error_rate: float

    @property
    def n_accepted(self) -> int:
        return int(self.accepted.sum())

    def __str__(self) -> str:
        if np.isnan(self.accuracy):
            return (
                f"Only {self.n_random} rows were labelled at random. It takes {_FEWEST_TO_SCORE} "
                "to estimate the accuracy."
            )
        return (
            f"The finished file is {self.accuracy:.1%} right ({self.confidence:.0%} interval "
            f"{self.low:.1%} to {self.high:.1%}), by {self.n_random:,} random rows. Of the "
            f"{len(self.accepted) - self.n_labelled:,} unlabelled rows, {self.n_accepted:,} can be "
            f"accepted unchecked with at most {100 * self.error_rate:g}% errors."
        )


def estimate_accuracy(
    estimator: Any, X: Any, y: Any, *, confidence: float = 0.95, error_rate: float = 0.05
) -> AccuracyEstimate:
    """Estimate the accuracy of the file that keeps the labels and takes the ensemble's elsewhere.

    The labels count as right. The other rows are judged by those labelled at random, each of which
    is predicted by a fit that has not seen it. :doc:`/labelling` explains the interval.

    Parameters
    ----------
    estimator : estimator
        An ensemble, or a Pipeline that ends in one, fitted on these rows and labels.
    X : Logits
        All rows of the file. ``X.picked`` holds the reasons that :func:`draw_sheet` gave. A
        labelled row without a reason counts as random.
    y : array-like of shape (n_rows,) or None
        The labels so far, with NA elsewhere.
    confidence : float, default=0.95
        The level of the interval, and of the claim about the accepted rows.
    error_rate : float, default=0.05
        The share of errors to allow among the rows that are accepted unchecked.

    Returns
    -------
    named tuple
        ``accuracy``, ``low`` and ``high``; ``n_labelled`` and ``n_random``; ``accepted``, a mask of
        the unlabelled rows that need no check, and their number ``n_accepted``. With fewer than
        ten random rows the accuracy is NaN, and the interval says only what the labels settle.

    See Also
    --------
    draw_sheet : Draws the rows in the way that this relies on.
    compare : Measures the accuracy on new rows instead.

    Examples
    --------
    >>> from skbp import BPEnsembleClassifier, estimate_accuracy
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> labels = [label if row % 3 == 0 else None for row, label in enumerate(y)]
    >>> found = estimate_accuracy(BPEnsembleClassifier().fit(X, labels), X, labels)
    >>> found.n_random, found.low < found.accuracy < found.high
    (100, True)
    """
    check_number("confidence", confidence, highest=1, exclusive=True)
    check_number("error_rate", error_rate, highest=1, exclusive=True)
    ensemble, scores = last_input(estimator, X)
    data, _ = all_rows(scores, y)
    random, unchecked = data.measuring, ~data.labelled
    groups, n_open = question_groups(data.X), int(unchecked.sum())
    errors, accepted = np.array([np.nan if n_open else 0, n_open, 0]), np.zeros_like(random)
    if n_open and len(set(groups[random])) >= _FEWEST_TO_SCORE:
        held_out, right = _answers(
            data.rows(random), cross_validation(data, _FOLDS, 0).assessed(ensemble)[1]
        )
        with expected_gaps():
            chances = outcome_chances(ensemble, data.X, predictions(ensemble, data.X))
        sure, _ = _answers(data, chances)
        ratio = (1 - sure[unchecked]).mean() / max((1 - held_out).mean(), 1e-9)
        errors = _errors(int((~right).sum()), len(right), n_open, ratio, confidence)
        least = abstention_threshold(held_out, right, groups[random], error_rate, confidence)
        accepted = unchecked & (sure >= least) & data.X.answered.any(axis=1)
    if data.quality is not None or data.X.match == "contains":
        # Such labels only choose among the answers, so a row that has no right one stays wrong.
        errors = errors + (data.gold == data.X.shape[2]).sum()
    accuracy, low, high = (1 - errors / len(random)).tolist()
    counts = len(random) - n_open, int(random.sum())
    return AccuracyEstimate(accuracy, low, high, *counts, accepted, confidence, error_rate)


def _answers(data: Training, probabilities: Floats) -> tuple[Floats, Bools]:
    """Return the probability of each row's answer, and whether it is right."""
    chosen = leading(data.X, probabilities)
    cells = np.arange(len(chosen)), chosen
    answers = (chosen < data.X.shape[2]) & data.X.answered.any(axis=1)
    return probabilities[cells] * answers, data.right[cells] & answers


def _errors(wrong: int, n_random: int, n_open: int, ratio: float, confidence: float) -> Floats:
    """Return the likely, the most and the fewest errors on the rows without a label.

    The bounds are exact for rows like the random ones. Those left are easier, since hard rows were
    chosen after the draw and the final fit has more labels. ``ratio`` says by how much, if the
    ensemble's doubt can be believed; the bounds hold whether or not it can.
    """
    tail, right = (1 - confidence) / 2, n_random - wrong
    # Easier rows err as would fewer rows like the random ones, and harder rows as would more.
    # Chosen labels leave the probabilities timid, so the rows may be easier than they say.
    fewer = int(n_open * min(ratio, 1) ** 2)
    more = math.ceil(n_open * np.clip(ratio, 1, _MOST_RATIO))
    most = betabinom.isf(tail, more, wrong + 1, right) if right else n_open
    fewest = betabinom.ppf(tail, fewer, wrong, right + 1) if wrong and fewer else 0
    likely = n_open * (wrong + 0.5) / (n_random + 1) * ratio  # Never a claim of no errors at all
    return np.minimum([min(likely, most), most, fewest], n_open)
