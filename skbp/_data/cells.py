"""A table of written answers, in the forms that users hold it, as one flat list of samples."""

from itertools import chain
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .arrays import AnyArray, Ints
from .fields import object_column

_LISTS = (list, tuple, np.ndarray, pd.Series)
_SCALARS = (str, Real, np.bool_, type(None), type(pd.NA))


class Samples(NamedTuple):
    """Every answer, and its cell: the row times the number of models, plus the model."""

    answers: AnyArray
    cells: Ints
    shape: tuple[int, int]

    @property
    def rows(self) -> Ints:
        return self.cells // self.shape[1]

    def place(self, sample: int) -> str:
        return "row {}, model {}".format(*divmod(int(self.cells[sample]), self.shape[1]))


def flat_samples(table: Any) -> Samples:
    if isinstance(table, Samples):
        return table
    cells, shape = _cells(table)
    samples = Samples(cells, np.arange(len(cells)), shape)
    kinds = set(map(type, cells))
    if any(issubclass(kind, _LISTS) for kind in kinds):
        lists = [cell if isinstance(cell, _LISTS) else (cell,) for cell in cells]
        sizes = np.fromiter(map(len, lists), np.int64, len(lists))
        answers = np.fromiter(chain.from_iterable(lists), object, sizes.sum())
        samples = Samples(answers, np.repeat(samples.cells, sizes), shape)
        kinds = set(map(type, answers))
    if strange := {kind for kind in kinds if not issubclass(kind, _SCALARS)}:
        at = next(k for k, answer in enumerate(samples.answers) if type(answer) in strange)
        raise ValueError(
            f"The answer at {samples.place(at)} is {samples.answers[at]!r:.80}. A cell holds a "
            "text, a number, None, or a list of those; write any other answer as text."
        )
    return samples


def _cells(table: Any) -> tuple[AnyArray, tuple[int, int]]:
    if isinstance(table, pd.DataFrame):
        table = table.to_numpy(object)
    if isinstance(table, np.ndarray) and table.ndim == 2 and table.shape[1]:
        return np.asarray(table, object).ravel(), (table.shape[0], table.shape[1])
    rows = list(table) if isinstance(table, _LISTS) else []
    if not rows or not all(isinstance(row, _LISTS) for row in rows) or not len(rows[0]):
        raise ValueError(
            f"answers is {table!r:.80}. Give a row for each question and a column for each model: "
            "nested lists, an array or a DataFrame."
        )
    width = len(rows[0])
    if set(map(len, rows)) != {width}:
        row = next(k for k, cells in enumerate(rows) if len(cells) != width)
        raise ValueError(
            f"Row {row} has {len(rows[row])} answers, but row 0 has {width}. Give one cell per "
            "model, with None where a model did not answer."
        )
    return np.fromiter(chain.from_iterable(rows), object, len(rows) * width), (len(rows), width)


def as_text(answer: Any) -> str:
    # pandas turns whole numbers into floats as soon as one is missing.
    whole = isinstance(answer, float | np.floating) and float(answer).is_integer()
    return str(int(answer) if whole else answer)


def distinct_answers(answers: AnyArray) -> tuple[Ints, AnyArray]:
    """Return a code for each answer, -1 for a null or a blank, and the answer for each code."""
    # Given only texts, some versions of pandas compare them up to the first NUL.
    codes, distinct = pd.factorize(np.append(answers, np.array(None)))
    blank = np.array([isinstance(a, str) and (not a or a.isspace()) for a in distinct], bool)
    renumbered = np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)
    return renumbered[codes[:-1]], object_column(distinct[~blank])


def only_counts(labels: "pd.Index[Any]") -> bool:
    """Tell whether a table's rows or columns have only the labels that pandas gives by default."""
    return labels.name is None and labels.equals(pd.RangeIndex(len(labels)))


def like_table(table: pd.DataFrame, answers: pd.DataFrame) -> pd.DataFrame:
    """Put a table's rows and columns in the order of the answers', where the labels are theirs."""
    for axis, (own, wanted) in enumerate(zip(table.axes, answers.axes, strict=True)):
        if own.is_unique and not own.equals(wanted) and wanted.isin(own).all():
            table = table.take(own.get_indexer(wanted), axis=1 if axis else 0)
    return table
