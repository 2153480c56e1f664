"""From a task to a leaderboard, and to a sheet of rows for people to check blind."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._data.logits import Logits, model_names
from .._evaluation.leaderboard import Leaderboard
from .._evaluation.ranking import rank_systems
from .._readers.cells import each, number_or_nan
from .._readers.table import warn
from .._storage.errors import ReadError
from .names import blind_id, outcome_names, row_ids, text_columns
from .task import Task


def for_ranking(task: Task) -> Task:
    """Return the task so that scores are read as written, unless the user has named a kind."""
    if task.classes is not None or task.pairwise or task.match or task.pool:
        return task
    if task.models:
        raise ValueError(
            "Say what the judges choose from: --pairwise, or as in --classes 1,2,3,4,5 --ordered."
        )
    return replace(task, match="exact")  # Scores on any scale, or verdicts in words


def rank_task(task: Task, confidence: float = 0.95) -> Leaderboard:
    if task.systems is None:  # This is checked first, since running the judges may take hours.
        raise ReadError(
            "No column says which system made each output. Add one named system, or system_a and "
            "system_b for pairs; or name them with columns={'system': ...} (--column system=...)."
        )
    systems = pd.DataFrame(task.systems.tolist()).squeeze("columns")
    X, y = task.scores()
    groups: Any = X.groups
    if groups is None and task.texts is not None and "options" in task.texts:
        groups = task.texts["question"]  # A pair's prompt
    if X.free_form:
        y = None if y is None else each(_as_score, np.asarray(y, object))
    judges = _as_table(X) if X.free_form else X
    return rank_systems(judges, y, systems, groups=groups, confidence=confidence)


def _as_score(cell: Any) -> Any:
    number = number_or_nan(cell)
    return cell if np.isnan(number) else number


def _as_table(X: Logits) -> pd.DataFrame:
    """Return written scores as a column for each judge. Its samples are averaged."""
    written = np.array(outcome_names(X, X.shape[2]), object)
    numbers = each(number_or_nan, written.ravel()).astype(float).reshape(written.shape)
    if 2 * np.isfinite(numbers).sum() < pd.notna(written).sum():  # Words, such as pass and fail
        table = pd.DataFrame(X.answers, columns=model_names(X))
    else:
        others = np.unique(numbers[np.isfinite(numbers) & (numbers != -1)])
        if len(others) > 2 and others.min() >= 0:  # Then -1 marks a failed call.
            numbers[numbers == -1] = np.nan
        shares = np.nan_to_num(np.exp(X.values)) * np.isfinite(numbers)[:, None]
        totals = shares.sum(axis=2)
        if n_lost := int((X.answered & (totals == 0)).sum()):
            warn(f"{n_lost:,} of the judges' cells are no scores, and count as missing.")
        means = (shares * np.nan_to_num(numbers)[:, None]).sum(axis=2) / np.where(
            totals, totals, np.nan
        )
        table = pd.DataFrame(means, columns=model_names(X))
    return table if X.picked is None else table.assign(picked=X.picked)


def _has_outputs(X: Logits, texts: pd.DataFrame) -> bool:
    """Tell texts that hold the systems' outputs from those that hold only their shared prompts."""
    n_prompts = 0 if X.groups is None else len(set(X.groups))
    return "options" in texts or texts["question"].nunique() > n_prompts


def blind_sheet(task: Task, size: int) -> pd.DataFrame:
    """Draw unchecked rows at random, and show neither their systems nor the judges' verdicts."""
    X, y = task.scores()
    unchecked = np.arange(len(X)) if y is None else np.flatnonzero(pd.isna(y))
    rows = np.random.RandomState(len(unchecked)).permutation(unchecked)[:size]
    ids, all_texts = row_ids(X)[rows], task.texts
    texts = all_texts.iloc[rows] if all_texts is not None and _has_outputs(X, all_texts) else None
    if texts is None:
        warn("The files hold no outputs, so the sheet shows ids, which may name the systems.")
    shown = {"id": ids} if texts is None else {"id": each(blind_id, ids), **text_columns(X, texts)}
    return pd.DataFrame({**shown, "answer": None, "reason": "random"})
