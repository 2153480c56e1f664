"""The rows that a person should look at next."""

from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import Floats, Ints
from .._data.folds import question_groups
from .._data.logits import Logits
from .._data.outcomes import leading, n_outcomes
from .._estimators.parameters import check_number
from .._estimators.refitting import out_of_fold
from .._estimators.training import Training, all_rows, make_folds
from .corrections import DOUBTS, copies
from .names import named, option_names, outcome_names, row_ids, text_columns, written_labels
from .saved import take_apart
from .task import Task

_FOLDS, _FEWEST_LABELS = 5, 20  # With fewer labels, those left out of a fit cannot be judged.


def review_sheet(estimator: Any, task: Task, *, size: int = 100) -> pd.DataFrame:
    """List the rows most worth checking: unlabelled ones, and labels that are likely wrong.

    Write it with :func:`write_table`, fill in ``answer`` in a spreadsheet, and give the file to
    :class:`Task` as ``labels``. **Its rows are not a random sample**, so they serve for fitting
    and for correcting labels, but not for measuring accuracy or for :func:`estimate_shares`.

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
        its ``probability``, and the ``reason``: "unsure", or "doubts" and the given label. A
        given label is judged by a fit that has not seen it.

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
    data, _ = all_rows(parts.arranged(X), y)
    X = data.X
    probabilities = parts.fuser.predict_proba(X)[:, : n_outcomes(X)]
    doubted = doubted_labels(parts.ensemble, data, probabilities)
    if task.gold.reviewed is not None:  # A person has just looked at these.
        doubted = doubted[~task.gold.reviewed[doubted]]
    same = copies(X, task.texts)
    unsure = worth_checking(
        same, probabilities, np.flatnonzero(~np.isin(same, same[data.labelled]))
    )
    doubted = doubted[~pd.Series(same[doubted]).duplicated().to_numpy()]
    doubted = doubted[: max(size // 2, size - len(unsure))]
    rows = np.concatenate([doubted, unsure[: size - len(doubted)]])

    given = written_labels(X, y, data.gold)[rows]
    texts = None if task.texts is None else task.texts.iloc[rows]
    ids, X, probabilities = row_ids(X)[rows], X[rows], probabilities[rows]
    names, best = outcome_names(X, probabilities.shape[1]), leading(X, probabilities)
    answered = X.answered.any(axis=1)
    return pd.DataFrame(
        {
            "id": ids,
            **text_columns(X, texts),
            **_option_columns(X, texts),
            "answer": given,
            "suggested": np.where(answered, named(names, best), None),
            "probability": np.where(answered, probabilities[np.arange(len(X)), best], np.nan),
            "reason": ["unsure" if label is None else f"{DOUBTS}{label}" for label in given],
        }
    ).round({"probability": 3})


def doubted_labels(ensemble: Any, data: Training, probabilities: Floats) -> Ints:
    """Return the rows whose label a fit without them rejects, the least probable label first.

    The labelled rows of ``probabilities`` are replaced by those held-out ones.
    """
    judged = data.labelled & data.X.answered.any(axis=1)
    rows = np.flatnonzero(judged)
    if len(set(question_groups(data.X[rows]))) < _FEWEST_LABELS:
        return rows[:0]
    folds = make_folds(data, judged, _FOLDS, 0)
    probabilities[rows] = out_of_fold(ensemble, data.rows(judged), folds)
    rows = rows[probabilities[rows].argmax(axis=1) != data.gold[rows]]
    order: Ints = np.argsort(probabilities[rows, data.gold[rows]], kind="stable")
    return np.asarray(rows[order])


def worth_checking(same: Ints, probabilities: Floats, rows: Ints) -> Ints:
    """Order unlabelled rows by what a label for them would be worth; repeats come once."""
    top = np.sort(probabilities[rows], axis=1)[:, -2:]
    rows = rows[np.argsort(top[:, -1] - top[:, 0], kind="stable")]
    return rows[~pd.Series(same[rows]).duplicated().to_numpy()]


def _option_columns(X: Logits, texts: pd.DataFrame | None) -> dict[str, list[Any]]:
    if X.free_form or X.classes is not None:
        return {}
    options = X.options if texts is None or "options" not in texts else texts["options"]
    if options is None:
        return {}
    return {
        name: [row[k] if k < len(row) else None for row in options]
        for k, name in enumerate(option_names(X.shape[2]))
    }
