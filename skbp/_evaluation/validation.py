"""Cross-validation that scores every labelled row, and lends the unlabelled ones to the fits."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Bools, Floats, Ints
from .._data.folds import question_groups
from .._data.logits import Logits
from .._estimators.refitting import out_of_fold
from .._estimators.training import Folds, Training, all_rows, make_folds, usable
from .._warnings import SkbpWarning


class CrossValidation(NamedTuple):
    """All rows, and the folds as positions among them. Only labelled rows are held out."""

    data: Training
    folds: Folds

    def parts(self) -> Iterator[tuple[Training, Logits, Ints]]:
        """Yield each fold's fit rows, its held-out scores, and their places among those scored."""
        scored = np.sort(np.concatenate([rows for _, rows in self.folds]))
        answered = np.asarray(self.data.X.answered.any(axis=1))
        for fit_rows, rows in self.folds:
            fitted = self.data.rows(fit_rows[answered[fit_rows]])
            yield fitted, self.data.X[rows], np.searchsorted(scored, rows)

    def probabilities(self, estimator: Any) -> Floats:
        """Return each scored row's probabilities, from a fit that never saw it."""
        scored = np.sort(np.concatenate([rows for _, rows in self.folds]))
        return out_of_fold(estimator, self.data, self.folds)[scored]


@contextmanager
def warned_once() -> Iterator[list[warnings.WarningMessage]]:
    """Pass on each distinct warning once, and yield the list that will hold them.

    The folds' warnings are about parts of the data and are hidden, so the whole is fitted in here.
    """
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", SkbpWarning)
        yield caught
    caught[:] = {str(warning.message): warning for warning in caught}.values()
    for warning in caught:
        warnings.warn(warning.message, stacklevel=4)


def labelled_data(X: Any, y: Any, groups: Any) -> Training:
    """Check the data, and that some row of it can be learned from."""
    if y is None:
        raise ValueError(
            "This requires y to be passed, but the target y is None. Give the answers."
        )
    data, _ = all_rows(X, y, None, groups)
    usable(data, needs_labels=True)
    return data


def cross_validation(
    data: Training, cv: Any, random_state: int | None, among: Bools | None = None
) -> CrossValidation:
    """Split the labelled rows, or those of them that ``among`` marks; no other is used."""
    among = np.ones(len(data.X), bool) if among is None else among
    scored, spare = (np.flatnonzero(among & mask) for mask in (data.labelled, ~data.labelled))
    linked = question_groups(data.X)
    folds: Folds = []
    for fit_rows, rows in make_folds(data, among & data.labelled, cv, random_state):
        unrelated = spare[~np.isin(linked[spare], linked[scored[rows]])]
        folds.append((np.union1d(scored[fit_rows], unrelated), scored[rows]))
    return CrossValidation(data, folds)
