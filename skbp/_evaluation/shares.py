"""How common each class is, from predictions on every row and a few checked ones."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from .._data.arrays import Bools, Floats, Ints
from .._data.folds import question_groups
from .._data.labels import option_labels
from .._data.logits import as_logits
from .._estimators.parameters import check_number
from .._estimators.refitting import expected_gaps, fold_fits, predictions
from .._estimators.training import Folds, Training, all_rows, make_folds
from .._warnings import GuaranteeWarning

FEWEST_TO_LEARN_FROM = 20
# Each end of an interval imagines this much of a checked row that is as bad for it as can be.
# On checked rows alone, 1 would be Clopper and Pearson's interval and 1/2 about Jeffreys's.
_WORST_ROW = 0.75
_ENOUGH_ERRORS = 4  # Once the real errors vary more than this many such rows, it fades.
_SUSPICIOUS_ERRORS = 4.0


def estimate_shares(
    X: Any,
    y: Any,
    *,
    estimator: Any = None,
    confidence: float = 0.95,
    groups: Any = None,
    cv: Any = 5,
    random_state: int | None = 0,
) -> pd.DataFrame:
    """Estimate each class's share of the rows, with an interval that holds if the models err.

    The mean prediction on all rows is corrected by its error on the checked ones. Good models
    narrow the interval, and useless ones leave it as the checked rows alone would give it.

    **The checked rows must be a random sample.** Mark any others, such as the doubtful rows of a
    review sheet, in ``X.picked``. They then teach the estimator, and are never counted.

    Parameters
    ----------
    X : Logits or array-like of shape (n_questions, n_models, n_options)
        The models' scores on every row, checked or not. Without classes, the shares are those of
        the options' positions.
    y : array-like of shape (n_questions,)
        The labels of the checked rows, and NA for the others.
    estimator : estimator, optional
        What predicts the class. It is cloned, and by default is ``BPEnsembleClassifier()``. With
        fewer than 20 labelled questions it is not used.
    confidence : float, default=0.95
        The probability that a class's interval holds its share in the population of such rows.
    groups : array-like of shape (n_questions,), optional
        Rows with the same value count as one in the interval, as repeats of a question do.
    cv : int or splitter, default=5
        The folds that keep each checked row from the fit that predicts it.
    random_state : int or None, default=0
        Seeds the folds.

    Returns
    -------
    DataFrame
        ``share``, ``low`` and ``high``, indexed by class. The shares sum to 1.

    See Also
    --------
    compare : Says how accurate the predictions themselves are.
    rank_systems : Gives each system's win rate, pass rate or mean rating.

    References
    ----------
    Angelopoulos, Duchi and Zrnic (2023). PPI++: efficient prediction-powered inference.

    Zrnic and Candès (2024). Cross-prediction-powered inference.

    Examples
    --------
    >>> from skbp import estimate_shares
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> checked = [label if row % 3 == 0 else None for row, label in enumerate(y)]
    >>> estimate_shares(X, checked).columns.tolist()
    ['share', 'low', 'high']
    """
    check_number("confidence", confidence, highest=1, exclusive=True)
    X = as_logits(X)
    if X.free_form:
        raise ValueError("Free-form answers have no classes to count. Declare some with classes=.")
    data, alphabet = all_rows(X, y, None, groups)
    checked, questions = data.measuring, question_groups(data.X)
    if not checked.any():
        raise ValueError(
            f"No row {'picked at random ' if data.labelled.any() else ''}has a label. Check a "
            "random sample of the rows, and give the unchecked ones NA in y."
        )
    truth = (data.gold[checked, None] == np.arange(X.shape[2])) * 1.0
    predicted = np.zeros((len(X), X.shape[2]))
    if len(np.unique(questions[data.labelled])) >= FEWEST_TO_LEARN_FROM and not checked.all():
        predicted, sureness = cross_predict(estimator, data, questions, cv, random_state)
        warn_unless_random(np.column_stack([predicted, sureness]), checked, X.at_random, questions)
        predicted *= _power(predicted[checked], truth)
    table = pd.DataFrame(
        _corrected_means(predicted, truth, checked, questions, confidence),
        index=pd.Index(data.X.classes or option_labels(X.shape[2], alphabet), name="class"),
    )
    return table if X.classes is None else table.reindex(pd.Index(X.classes, name="class"))


def cross_predict(
    estimator: Any, data: Training, questions: Ints, cv: Any, random_state: int | None
) -> tuple[Floats, Floats]:
    """Return each row's probabilities and their largest, from fits that never saw its question.

    The fits get no unchecked rows, so that their predictions on those are independent.
    """
    checked = np.flatnonzero(data.labelled)
    sums, totals = np.zeros((len(data.X), data.X.shape[2] + 1)), np.zeros((len(data.X), 1))
    parts = make_folds(data, data.labelled, cv, random_state)
    folds: Folds = [
        (checked[fit_rows], np.flatnonzero(~np.isin(questions, questions[checked[fit_rows]])))
        for fit_rows, _ in parts
    ]
    for (_, rows), (model, unseen) in zip(parts, fold_fits(estimator, data, folds), strict=True):
        with expected_gaps():
            p = predictions(model, data.X[unseen])
        sums[unseen] += len(rows) * np.column_stack([p, p.max(axis=1)])
        totals[unseen] += len(rows)
    means = sums / totals
    return means[:, :-1], means[:, -1]


def _power(predicted: Floats, truth: Floats) -> float:
    """Return the weight of the predictions that makes the estimates vary least."""
    centred = predicted - predicted.mean(axis=0)
    return float(np.clip((centred * truth).sum() / ((centred**2).sum() + 1e-12), 0, 1))


def _corrected_means(
    predicted: Floats, truth: Floats, checked: Bools, questions: Ints, confidence: float
) -> dict[str, Floats]:
    errors = truth - predicted[checked]
    estimate = predicted.mean(axis=0) + errors.mean(axis=0)
    influence = (predicted - predicted.mean(axis=0)) / len(predicted)
    influence[checked] += (errors - errors.mean(axis=0)) / len(errors)
    influence = _by_question(influence, questions)
    n_checked = len(errors) ** 2 / (np.bincount(questions[checked]) ** 2).sum()

    def reach(influence: Floats, worst: Floats) -> Floats:
        """Return how far up the Bayesian bootstrap goes, by its first three cumulants."""
        step, variance = worst / (n_checked + _WORST_ROW), (influence**2).sum(axis=0)
        weight = _WORST_ROW * np.minimum(np.sqrt(_ENOUGH_ERRORS * step**2 / (variance + 1e-30)), 1)
        spread = np.sqrt(variance + weight * step**2) + 1e-15
        skew = 2 * ((influence**3).sum(axis=0) + weight * step**3) / spread**3
        return np.asarray(weight * step + spread * stats.pearson3.ppf((1 + confidence) / 2, skew))

    low = estimate - reach(-influence, errors.mean(axis=0) + predicted.max(axis=0))
    high = estimate + reach(influence, 1 - predicted.min(axis=0) - errors.mean(axis=0))
    share = estimate.clip(min=0) / estimate.clip(min=0).sum()
    return {"share": share, "low": low.clip(0, share), "high": high.clip(share, 1)}


def warn_unless_random(values: Floats, checked: Bools, at_random: Bools, questions: Ints) -> None:
    """Warn if the checked rows' mean of some column is too far from that of the other rows.

    The sample may have been drawn before or after the rows that were picked for a reason.
    """
    values = values[:, values.mean(axis=0) * checked.sum() >= 10]  # Else chance is too skewed.
    if _stands_out(values, checked, questions) and _stands_out(
        values[at_random], checked[at_random], questions[at_random]
    ):
        warnings.warn(
            "The checked rows do not look like a random sample: the models answer them unlike the "
            "others, so the intervals may be wrong. Rows picked for being doubtful, or from the "
            "top of a sorted file, are not random. Mark those in X.picked, and check rows drawn "
            "at random.",
            GuaranteeWarning,
            stacklevel=3,
        )


def _stands_out(values: Floats, checked: Bools, questions: Ints) -> bool:
    centred = values - values.mean(axis=0)
    contrast = centred * (checked / checked.sum() - 1 / len(checked))[:, None]
    variance = np.maximum(
        (_by_question(contrast, questions) ** 2).sum(axis=0), values.var(axis=0) / checked.sum()
    )
    return bool((abs(contrast.sum(axis=0)) > _SUSPICIOUS_ERRORS * np.sqrt(variance) + 1e-9).any())


def _by_question(values: Floats, questions: Ints) -> Floats:
    return pd.DataFrame(values).groupby(questions).sum().to_numpy()
