"""The rows that a person should look at next."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray, Floats, Ints
from .._data.folds import question_groups
from .._data.logits import Logits
from .._data.outcomes import leading, n_outcomes
from .._estimators.economy.choosing import draw_sheet
from .._estimators.parameters import check_number
from .._estimators.refitting import fold_fits, out_of_fold
from .._estimators.training import Training, all_rows, make_folds
from .._evaluation.finished import AccuracyEstimate, estimate_accuracy
from .corrections import DOUBTS, NO_REPLY, UNKNOWN, copies, how_to_judge
from .names import EITHER, named, option_names, outcome_names, row_ids, text_columns, written_labels
from .saved import take_apart
from .task import Task

_FOLDS, _FEWEST_LABELS = 5, 20  # With fewer labels, those left out of a fit cannot be judged.


def review_sheet(estimator: Any, task: Task, *, size: int = 100) -> pd.DataFrame:
    """List the rows most worth checking: unlabelled ones, and labels that are likely wrong.

    Write it with :func:`write_table`, fill in ``answer`` in a spreadsheet, and give the file to
    :class:`Task` as ``labels``. The unlabelled rows come from :func:`draw_sheet`. Those
    that it drew at random measure accuracy; the others teach the fit, and are never scored.

    Parameters
    ----------
    estimator : estimator
        A fitted ensemble, as in :func:`predict_table`. Every model is asked, even by a cascade.
    task : Task
        The rows, with any gold answers that they have.
    size : int, default=100
        The most rows to list. Doubted labels take up to half, or more if the others do not fill it.

    Returns
    -------
    DataFrame
        ``id``, the row's text, ``answer`` (the given label, or empty), the ``suggested`` answer,
        its ``probability``, and the ``reason``: "random", "unsure", or "doubts" and the given
        label. A given label is judged by a fit that has not seen it. Long answers are listed under
        ``A``, ``B`` and so on, and ``answer`` takes the letters of all the right ones, "none", or
        a grade for each.

    See Also
    --------
    predict_table : Answers every row.

    References
    ----------
    Settles (2009). Active learning literature survey.

    Examples
    --------
    >>> from skbp import Task, fit_ensemble, review_sheet
    >>> from skbp.datasets import write_example
    >>> _ = write_example("labelling")
    >>> fitted = fit_ensemble(Task("checked.csv", classes="auto"))
    >>> review_sheet(fitted.estimator, Task("new.csv"), size=10).columns.tolist()
    ['id', 'text', 'answer', 'suggested', 'probability', 'reason']
    """
    check_number("size", size, lowest=1, whole=True)
    parts, task = take_apart(estimator), task.like(estimator)
    X, y = task.scores()
    # Features show which rows are typical, even before the fit has a label to use them by.
    data, _ = all_rows(task.with_features(parts.arranged(X, embed=True)), y)
    X = data.X
    probabilities = parts.fuser._assessed(X)[2][:, : n_outcomes(X)]
    doubted = doubted_labels(parts.ensemble, data, probabilities)
    if task.gold.reviewed is not None:  # A person has just looked at these.
        doubted = doubted[~task.gold.reviewed[doubted]]
    doubted = doubted[: max(size // 2, size - int((~data.labelled).sum()))]
    same = copies(X, task.texts)
    # Repeats are listed once, so more are drawn until the sheet is full.
    n = size - len(doubted)
    while True:
        drawn, reasons = draw_sheet(parts.fuser, X, data.y, n)
        rows = np.concatenate([doubted, drawn])
        first = ~pd.Series(same[rows]).duplicated().to_numpy()
        if first.sum() >= size or len(drawn) < n:
            break
        n += size - int(first.sum())
    reasons, rows = (
        np.concatenate([np.full(len(doubted), None), reasons])[first][:size],
        rows[first][:size],
    )

    # Nobody can type a long answer as a model wrote it, so the sheet asks for verdicts on them.
    lists_replies = X.match == "whole" or data.graded
    given = (_written_verdicts(data) if lists_replies else written_labels(X, y, data.gold))[rows]
    texts = None if task.texts is None else task.texts.iloc[rows]
    ids, X, probabilities = row_ids(X)[rows], X[rows], probabilities[rows]
    names, best = outcome_names(X, probabilities.shape[1]), leading(X, probabilities)
    if lists_replies:
        names = [[*option_names(X.shape[2]), ""]] * len(X)
    answered = X.answered.any(axis=1)
    sheet = pd.DataFrame(
        {
            "id": ids,
            **text_columns(X, texts),
            **(_option_columns(X, texts) if lists_replies or not X.free_form else {}),
            "answer": given,
            "suggested": np.where(answered, named(names, best), None),
            "probability": np.where(answered, probabilities[np.arange(len(X)), best], np.nan),
            "reason": [
                why or f"{DOUBTS}{label}" for why, label in zip(reasons, given, strict=True)
            ],
        }
    ).round({"probability": 3})
    if lists_replies:
        sheet.attrs["answer"] = how_to_judge(data.graded)
    return sheet


def doubted_labels(ensemble: Any, data: Training, probabilities: Floats) -> Ints:
    """Return the rows whose label a fit without them rejects, the least probable label first.

    The labelled rows of ``probabilities`` are replaced by those held-out ones.
    """
    judged = data.labelled & data.X.answered.any(axis=1)
    rows = np.flatnonzero(judged)
    if len(set(question_groups(data.X[rows]))) < _FEWEST_LABELS:
        return rows[:0]
    folds = make_folds(data, judged, _FOLDS, 0)
    part = data.rows(judged)
    probabilities[rows] = out_of_fold(fold_fits(ensemble, part, folds), part)[1]
    rows = rows[~data.right[rows, probabilities[rows].argmax(axis=1)]]
    order: Ints = np.argsort((probabilities * data.right)[rows].max(axis=1), kind="stable")
    return np.asarray(rows[order])


def finished_accuracy(estimator: Any, task: Task, error_rate: float) -> AccuracyEstimate:
    """Estimate the accuracy of the file that ``predict_table`` gives for the task."""
    parts = take_apart(estimator)
    X, y = task.like(estimator).scores()
    X = parts.arranged(X)
    return estimate_accuracy(parts.fuser, X, y, error_rate=error_rate)


def _written_verdicts(data: Training) -> AnyArray:
    assert data.X.options is not None
    written = [
        EITHER.join(UNKNOWN if np.isnan(q) else f"{q:.15g}" for q in row[: len(texts)]) or NO_REPLY
        for row, texts in zip(data.verdicts, data.X.options, strict=True)
    ]
    return np.where(data.labelled, np.array(written, object), np.array(None))


def _option_columns(X: Logits, texts: pd.DataFrame | None) -> dict[str, list[Any]]:
    if X.classes is not None:
        return {}
    options = X.options if texts is None or "options" not in texts else texts["options"]
    if options is None:
        return {}
    return {
        name: [row[k] if k < len(row) else None for row in options]
        for k, name in enumerate(option_names(X.shape[2]))
    }
