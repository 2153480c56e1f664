"""From a fitted estimator and a task to a table of answers."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from .._data.arrays import Floats, Ints
from .._data.logits import Logits
from .._data.outcomes import leading
from .._data.questions import as_frame
from .._estimators.economy.cascade import CascadeClassifier
from .._estimators.economy.student import StudentClassifier
from .._estimators.guarantees.classifiers import (
    AbstainingClassifier,
    AnswerSetClassifier,
    answer_sets,
)
from .._estimators.training import all_rows
from .._readers.cells import distinct
from .names import named, outcome_names, row_ids, text_columns, written_labels
from .saved import Parts, take_apart
from .students import student_account
from .task import Task

_DIGITS = 8
_SCORES_AT_ONCE = 1 << 20


def predict_table(
    estimator: Any,
    task: Task | pd.DataFrame | Sequence[Any],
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
        A fitted ensemble or cascade, alone, inside a guarantee, or at the end of a pipeline; or a
        student.
    task : Task, DataFrame or list
        New questions or texts, or the models' scores or answers for them. A row that has a human
        label keeps it as its ``answer``.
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
    if not isinstance(task, Task):
        rows = task if isinstance(task, pd.DataFrame) else as_frame(task)
        task = Task(rows)
    tables = [table for _, table in predicted_chunks(estimator, task, sets, explain, text)]
    return pd.concat(tables, ignore_index=True)


def predicted_chunks(
    estimator: Any, task: Task, sets: bool, explain: bool, text: bool | None
) -> Iterator[tuple[Task, pd.DataFrame]]:
    """Yield each part of a task with its answers, so that no large file is ever held whole."""
    if isinstance(estimator, StudentClassifier):
        yield _by_student(estimator, task, sets or explain, text)
        return
    parts = take_apart(estimator)
    check_sets(parts, sets)
    task = task.like(estimator)
    for part in task.in_chunks():
        if part.extractor and isinstance(parts.fuser, CascadeClassifier):
            X, account = explained(parts, part.questions, part.extractor, explain)
        else:
            X, account = explained(parts, part.scores()[0], None, explain)
        shows_text = X.free_form or X.classes is not None if text is None else text
        table = answer_table(parts, X, account, part.texts if shows_text else None, sets, explain)
        if part.gold.y is not None or part.is_labelled_elsewhere:
            table = _with_human_labels(table, X, account.probabilities, part)
        yield part, table


def _by_student(
    student: StudentClassifier, task: Task, wants_more: bool, text: bool | None
) -> tuple[Task, pd.DataFrame]:
    if wants_more:
        raise ValueError("A student has neither answer sets nor votes. Leave out sets and explain.")
    task, X, account = student_account(student, task)
    parts = Parts([], None, [], student, student)
    table = answer_table(parts, X, account, None if text is False else task.texts, False, False)
    if task.gold.y is not None:
        table = _with_human_labels(table, X, account.probabilities, task)
    return task, table


def _with_human_labels(
    table: pd.DataFrame, X: Logits, probabilities: Floats, task: Task
) -> pd.DataFrame:
    """Put each human label in the place of the ensemble's answer, which stays beside it."""
    y, texts = task.gold.y, task.texts
    data, _ = all_rows(X, y)
    given, labelled = written_labels(X, y, data.gold), data.labelled
    if data.quality is not None or X.match == "contains":
        # The labels are on the models' answers. An answer that they call right stays.
        best = leading(X, probabilities)
        cells, none_is_right = (np.arange(len(X)), best), data.gold == X.shape[2]
        stays = data.right[cells] | none_is_right
        # That other answers are wrong says nothing of one that nobody judged.
        labelled &= ~(none_is_right & np.isnan(data.verdicts[cells]) & (best < X.shape[2]))
        given = named(outcome_names(X, probabilities.shape[1]), np.where(stays, best, data.gold))
        table["probability"] = np.where(labelled, ~none_is_right, table["probability"])
    at = list(table.columns).index("answer")
    table.insert(at + 1, "source", np.where(labelled, "human", "ensemble"))
    table.insert(at + 2, "ensemble_answer", table["answer"])
    table["answer"] = pd.Series(np.where(labelled, given, table["answer"]), dtype=object)
    if "probability" in table and data.quality is None and X.match != "contains":
        right = (probabilities[:, : data.right.shape[1]] * data.right).sum(axis=1).round(_DIGITS)
        table["probability"] = np.where(labelled, right, table["probability"])
    if "answer_text" in table and texts is not None:
        chosen = named(list(texts["options"]), data.gold.clip(0))
        table["answer_text"] = np.where(labelled, chosen, table["answer_text"])
    return table


def check_sets(parts: Parts, sets: bool) -> None:
    if sets and not isinstance(parts.last, AnswerSetClassifier):
        raise ValueError(
            "sets=True (--sets) needs an ensemble that was fitted with coverage (--coverage)."
        )


def explained(parts: Parts, rows: Any, extractor: Any, in_full: bool) -> tuple[Logits, Bunch]:
    """Return the scores and the fuser's account. With an extractor, ``rows`` are questions."""
    if extractor and isinstance(parts.fuser, CascadeClassifier):
        cascade = copy.copy(parts.fuser)  # It runs the models itself, and only those it needs.
        cascade.extractor = extractor
        account = cascade.explain(rows)
        return account.logits, account
    X = parts.arranged(extractor.transform(rows) if extractor else rows)
    if isinstance(parts.fuser, CascadeClassifier):
        account = parts.fuser.explain(X)
        return account.logits, account
    # An account is several times the size of the scores, and little of it is shown.
    kept = ("probabilities", "chances", "regime", *(("vote", "contributions") if in_full else ()))
    codes, firsts = _distinct_rows(X)
    size = max(_SCORES_AT_ONCE // X[:1].values.size, 1)
    blocks = (parts.fuser.explain(X[firsts[k : k + size]]) for k in range(0, len(firsts), size))
    columns = zip(*([block[name] for name in kept] for block in blocks), strict=True)
    return X, Bunch(
        **{name: np.concatenate(x)[codes] for name, x in zip(kept, columns, strict=True)}
    )


def _distinct_rows(X: Logits) -> tuple[Ints, Ints]:
    """Number the rows so that each pattern of single votes on classes is fused once."""
    answered = ~np.isnan(X.values[:, :, 0])
    are_votes = X.classes and X.n_samples is not None and (X.n_samples == answered).all()
    if not are_votes or X.confidence is not None or X.features is not None or X.ordered:
        return np.arange(len(X)), np.arange(len(X))
    return distinct(*np.where(answered, X.values.argmax(axis=2), -1).T, np.asarray(X.domain))


def answer_table(
    parts: Parts, X: Logits, account: Bunch, texts: pd.DataFrame | None, sets: bool, explain: bool
) -> pd.DataFrame:
    """Lay out what ``explain`` said of the scores ``X``."""
    probabilities = account.probabilities
    names = outcome_names(X, probabilities.shape[1])
    best = leading(X, probabilities)
    top = account.get("chances", probabilities)[np.arange(len(X)), best]
    if "calls" in account:  # No model was asked where a cascade's student answered.
        account.regime = np.where(account.calls == 0, "STUDENT", account.regime)
    silent = account.get("regime") == np.full(len(X), "UNANSWERED")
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
    if "regime" in account:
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
    X = parts.arranged(task.like(estimator).scores()[0], embed=False)
    if isinstance(parts.fuser, CascadeClassifier):
        X = X[:, parts.fuser.order_]
    return pd.DataFrame(parts.ensemble.check_models(X))
