"""Cross-validation that scores the rows labelled at random, and lends all others to the fits."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Bools, Floats, Ints
from .._data.folds import question_groups
from .._data.logits import Logits
from .._warnings import SkbpWarning
from .refitting import fold_fits, out_of_fold
from .training import Folds, Training, make_folds


class CrossValidation(NamedTuple):
    """All rows, and the folds as positions among them. Only scorable rows are held out."""

    data: Training
    folds: Folds

    @property
    def scored(self) -> Ints:
        """The rows that some fold holds out, in order."""
        return np.sort(np.concatenate([rows for _, rows in self.folds]))

    def parts(self) -> Iterator[tuple[Training, Logits, Ints]]:
        """Yield each fold's fit rows, its held-out scores, and their places among those scored."""
        scored, answered = self.scored, np.asarray(self.data.X.answered.any(axis=1))
        for fit_rows, rows in self.folds:
            fitted = self.data.rows(fit_rows[answered[fit_rows]])
            yield fitted, self.data.X[rows], np.searchsorted(scored, rows)

    def probabilities(self, estimator: Any) -> Floats:
        """Return each scored row's probabilities, from a fit that never saw it."""
        return self.assessed(estimator)[0]

    def assessed(self, estimator: Any) -> tuple[Floats, Floats]:
        """Return those, and each outcome's own chance of being right."""
        return self.of_fits(self.fits(estimator))

    def fits(self, estimator: Any) -> Iterator[tuple[Any, Ints]]:
        return fold_fits(estimator, self.data, self.folds)

    def of_fits(self, fits: Iterable[tuple[Any, Ints]]) -> tuple[Floats, Floats]:
        probabilities, chances = out_of_fold(fits, self.data)
        return probabilities[self.scored], chances[self.scored]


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


def scorable(data: Training) -> Bools:
    """Mark the rows that can be scored. If there are labels, there must be some."""
    mask = data.measuring
    if mask.any() or not data.labelled.any():
        return mask
    if (data.labelled & data.X.at_random).any():
        raise ValueError(
            "Every labelled question has an answer without a verdict. Such rows can teach a fit, "
            "but not measure it. Judge all the answers to some questions, drawn at random."
        )
    raise ValueError(
        f"All {data.labelled.sum():,} labelled rows were picked for a reason, such as by a "
        "review sheet. They can teach a fit, but not measure it. Label some rows at random too."
    )


def cross_validation(
    data: Training, cv: Any, random_state: int | None, among: Bools | None = None
) -> CrossValidation:
    """Split the scorable rows. If ``among`` marks some rows, no other is used at all."""
    among = np.ones(len(data.X), bool) if among is None else among
    held_out = among & scorable(data)
    scored, spare = np.flatnonzero(held_out), np.flatnonzero(among & ~held_out)
    linked = question_groups(data.X)
    folds: Folds = []
    for fit_rows, rows in make_folds(data, held_out, cv, random_state):
        unrelated = spare[~np.isin(linked[spare], linked[scored[rows]])]
        folds.append((np.union1d(scored[fit_rows], unrelated), scored[rows]))
    return CrossValidation(data, folds)
