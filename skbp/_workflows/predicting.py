"""From a fitted estimator and a task to a table of answers."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from .._data.arrays import Floats, Ints
from .._data.logits import Logits
from .._data.outcomes import leading
from .._estimators.economy.cascade import CascadeClassifier
from .._estimators.guarantees.classifiers import (
    AbstainingClassifier,
    AnswerSetClassifier,
    answer_sets,
)
from .names import named, outcome_names, row_ids, text_columns
from .saved import Parts, take_apart
from .task import Task

_DIGITS = 8


def predict_table(
    estimator: Any,
    task: Task,
    *,
    sets: bool = False,
    explain: bool = False,
    text: bool | None = None,
) -> pd.DataFrame:
    """Answer a task's rows, and return a table with one row for each.

    This is what ``skbp predict`` does; :ref:`predictions` lists the columns. The task need name
    only its files: the models, the classes and the rest are taken from the estimator.

    Parameters
    ----------
    estimator : estimator
        A fitted ensemble or cascade, alone, inside a guarantee, or at the end of a pipeline.
    task : Task
        New questions or texts, or the models' scores or answers for them.
    sets : bool, default=False
        Add ``answer_set``. The estimator must be an :class:`AnswerSetClassifier`.
    explain : bool, default=False
        Add ``explanation``: each model's vote, and its contribution to the answer.
    text : bool, optional
        Add each row's own text, where the files have it. By default it is added on every kind of
        task but multiple choice.

    See Also
    --------
    fit_ensemble : Fits the estimator.
    write_table : Writes the table as CSV or JSON Lines.
    review_sheet : Picks the rows that a person should check.

    Examples
    --------
    >>> from skbp import Task, fit_ensemble, predict_table
    >>> from skbp.datasets import write_example
    >>> _ = write_example("labelling")
    >>> fitted = fit_ensemble(Task("checked.csv", classes="auto"))
    >>> predict_table(fitted.estimator, Task("new.csv")).columns[:4].tolist()
    ['id', 'text', 'answer', 'probability']
    """
    parts = take_apart(estimator)
    check_sets(parts, sets)
    task = task.like(estimator)
    if task.extractor and isinstance(parts.fuser, CascadeClassifier):
        X, account = explained(parts, task.questions, task.extractor)
    else:
        X, account = explained(parts, task.scores()[0], None)
    if text is None:
        text = X.free_form or X.classes is not None
    return answer_table(parts, X, account, task.texts if text else None, sets, explain)


def check_sets(parts: Parts, sets: bool) -> None:
    if sets and not isinstance(parts.last, AnswerSetClassifier):
        raise ValueError(
            "sets=True (--sets) needs an ensemble that was fitted with coverage (--coverage)."
        )


def explained(parts: Parts, rows: Any, extractor: Any) -> tuple[Logits, Bunch]:
    """Return the scores and the fuser's account. With an extractor, ``rows`` are questions."""
    if extractor and isinstance(parts.fuser, CascadeClassifier):
        cascade = copy.copy(parts.fuser)  # It runs the models itself, and only those it needs.
        cascade.extractor = extractor
        account = cascade.explain(rows)
        return account.logits, account
    X = parts.arranged(extractor.transform(rows) if extractor else rows)
    account = parts.fuser.explain(X)
    return account.get("logits", X), account


def answer_table(
    parts: Parts, X: Logits, account: Bunch, texts: pd.DataFrame | None, sets: bool, explain: bool
) -> pd.DataFrame:
    """Lay out what ``explain`` said of the scores ``X``."""
    probabilities = account.probabilities
    names = outcome_names(X, probabilities.shape[1])
    best = leading(X, probabilities)
    top = probabilities[np.arange(len(X)), best]
    silent = account.regime == "UNANSWERED"
    if isinstance(parts.last, AbstainingClassifier):
        silent = silent | (top < parts.last.threshold_)
    columns: dict[str, Any] = {"id": row_ids(X), **text_columns(X, texts)}
    columns["answer"] = np.where(silent, None, named(names, best))
    if X.free_form or X.classes is not None:
        columns["probability"] = np.where(silent, np.nan, top.round(_DIGITS))
    elif texts is not None and "options" in texts:
        columns["answer_text"] = np.where(silent, None, named(list(texts["options"]), best))
    if X.ordered:
        columns["rating"] = np.where(silent, np.nan, _ratings(X, probabilities).round(4))
    columns |= _probability_columns(X, names, probabilities.round(_DIGITS))
    columns["regime"] = account.regime.astype(str)
    if "calls" in account:
        columns |= {"calls": account.calls, "cost": account.cost}
    if sets:
        chosen = answer_sets(probabilities, parts.last.threshold_, X)
        columns["answer_set"] = [
            [row[k] for k in np.flatnonzero(mask)] for row, mask in zip(names, chosen, strict=True)
        ]
    if explain:
        models = parts.fuser.models_ or [f"model {i}" for i in range(parts.fuser.n_models_)]
        columns["explanation"] = _explanations(account, models, names, best)
    return pd.DataFrame(columns)


def _ratings(X: Logits, probabilities: Floats) -> Floats:
    numeric = not any(isinstance(name, str) for name in X.classes or ())
    return np.asarray(probabilities @ np.asarray(X.classes if numeric else X.ranks, float))


def _probability_columns(X: Logits, names: list[list[Any]], rounded: Floats) -> dict[str, Any]:
    if not X.free_form:
        order = np.arange(rounded.shape[1]) if X.ranks is None else X.ranks.argsort()
        return {f"p_{names[0][k]}": rounded[:, k] for k in order}
    candidates = [
        {texts[k]: float(row[k]) for k in np.argsort(-row, kind="stable") if present[k]}
        for texts, row, present in zip(names, rounded[:, :-1], X.has_option, strict=True)
    ]
    return {"none_of_them": rounded[:, -1], "candidates": candidates}


def _explanations(
    account: Bunch, models: list[str], names: list[list[Any]], best: Ints
) -> list[list[dict[str, Any]]]:
    towards_answer = account.contributions[np.arange(len(best)), :, best].round(4).tolist()
    return [
        [
            {"model": model, "vote": labels[vote], "contribution": part}
            for model, vote, part in zip(models, votes, row, strict=True)
            if vote >= 0
        ]
        for labels, votes, row in zip(names, account.vote.tolist(), towards_answer, strict=True)
    ]


def changed_models(estimator: Any, task: Task) -> pd.DataFrame:
    """Return ``check_models`` of the ensemble inside a saved estimator, on a task's scores."""
    parts = take_apart(estimator)
    X = parts.arranged(task.like(estimator).scores()[0])
    if isinstance(parts.fuser, CascadeClassifier):
        X = X[:, parts.fuser.order_]
    return pd.DataFrame(parts.ensemble.check_models(X))
