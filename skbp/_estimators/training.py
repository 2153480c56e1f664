"""The rows that a fit can use, and their folds."""

import warnings
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import get_routing_for_object

from .._data.arrays import Bools, Floats, Ints
from .._data.fields import as_labels
from .._data.folds import grouped_folds, question_groups
from .._data.labels import (
    TEXT,
    UNLABELLED,
    accepted_texts,
    aligned,
    as_y,
    check_answers,
    check_weights,
    fractional_ratings,
    likeliest,
)
from .._data.logits import Logits, as_logits, replaced
from .._data.outcomes import has_outcome, in_sorted_order, marked_candidates, n_outcomes
from .._data.values import warn_if_probabilities
from .._data.verdicts import are_graded, as_verdicts, best_of
from .._data.votes import neighbouring_classes
from .._warnings import LabelWarning
from .parameters import check_number

Folds = list[tuple[Ints, Ints]]


class Training(NamedTuple):
    """Checked data. Classes are in sorted order, so ``gold`` indexes ``predict_proba``."""

    X: Logits
    gold: Ints  # UNLABELLED where there is no label
    weight: Floats
    accepted: Bools | None = None  # Free-form only: every right outcome, of which gold is one
    between: Floats | None = None  # Ratings such as 3.4, whose gold is the nearest class; else NaN
    quality: Floats | None = None  # Of each candidate, where y maps answers to it; else NaN

    @property
    def labelled(self) -> Bools:
        return np.asarray(self.gold != UNLABELLED)

    @property
    def right(self) -> Bools:
        """Which outcomes of each row are right; none on an unlabelled row."""
        if self.accepted is not None:
            return self.accepted
        return np.asarray(np.arange(n_outcomes(self.X)) == self.gold[:, None])

    @property
    def shares(self) -> Floats:
        """As ``right``, but a rating between two classes is shared between them."""
        shares = self.right.astype(float)
        if self.between is not None:
            (rows,) = (self.labelled & ~np.isnan(self.between)).nonzero()
            lower, upper, share = neighbouring_classes(self.between[rows], self.X.classes or [])
            shares[rows, lower], shares[rows, upper] = 1 - share, share
        return shares

    @property
    def graded(self) -> bool:
        """Whether the answers are better and worse, and not just right and wrong."""
        return are_graded(self.quality)

    @property
    def verdicts(self) -> Floats:
        """Each free-form outcome's quality, which is 1 or 0 unless graded; NaN if not known."""
        if self.quality is not None:
            return np.pad(self.quality, [(0, 0), (0, 1)], constant_values=np.nan)
        known = np.pad(self.X.has_option, [(0, 0), (0, 1)]) & self.labelled[:, None]
        return np.where(known, self.right, np.nan)

    @property
    def credit(self) -> Floats:
        """What each outcome earns. No answer, or one with no grade, earns the row's lowest."""
        if not self.graded:
            return self.right.astype(float)
        verdicts = self.verdicts
        lowest = np.nan_to_num(np.fmin.reduce(verdicts, axis=1, keepdims=True))
        return np.where(np.isnan(verdicts), lowest, verdicts)

    @property
    def y(self) -> Any:
        """The labels as another estimator's ``fit`` should get them."""
        if self.quality is not None:
            return as_verdicts(self.X, np.where(self.labelled[:, None], self.quality, np.nan))
        if self.X.free_form:
            return accepted_texts(self.X, self.right)
        return as_y(self.X, self.gold, self.between)

    @property
    def measuring(self) -> Bools:
        """The rows that stand for new ones: picked by chance, with a label on every answer."""
        whole = self.labelled & self.X.at_random
        if self.quality is not None:
            whole &= ~(np.isnan(self.quality) & self.X.has_option).any(axis=1)
        return np.asarray(whole)

    def rows(self, rows: Ints | Bools) -> "Training":
        fields: list[Any] = [None if field is None else field[rows] for field in self]
        return Training(*fields)

    def models(self, models: Any) -> "Training":
        """Keep some models. A free-form gold that only the others gave becomes "none of them"."""
        X = self.X[:, models]
        if not X.free_form:
            return self._replace(X=X)
        if self.quality is not None:
            quality = np.where(X.has_option, self.quality, np.nan)
            accepted = best_of(quality)
            accepted[:, -1] |= self.labelled & ~X.has_option.any(axis=1)
            return Training(X, likeliest(X, accepted), self.weight, accepted, None, quality)
        accepted = self.right & has_outcome(X)
        accepted[:, -1] |= self.labelled & ~accepted.any(axis=1)
        return Training(X, likeliest(X, accepted), self.weight, accepted)


def all_rows(X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> tuple[Training, str]:
    """Check the data, and return every row and the alphabet of ``y``."""
    X = as_logits(X)
    warn_if_probabilities(X.values)
    weight = check_weights(sample_weight, len(X))
    gold, alphabet, accepted, quality = np.full(len(X), UNLABELLED), "", None, None
    if y is not None and X.free_form:
        accepted, quality = marked_candidates(X, aligned(X, y))
        gold, alphabet = likeliest(X, accepted), TEXT
    elif y is not None:
        gold, alphabet = check_answers(X, y)
    between = None if y is None else fractional_ratings(X, y)
    if X.classes is not None:
        place = np.argsort(np.argsort(X.classes))
        X, gold = in_sorted_order(X), np.where(gold == UNLABELLED, gold, place[gold])
    if groups is not None:
        X = replaced(X, groups=as_labels(groups, "groups", len(X)))
    return Training(X, gold, weight, accepted, between, quality), alphabet


def usable(data: Training, *, needs_labels: bool) -> Bools:
    """Mark the rows that have an answer, a weight and, if one is needed, a label."""
    mask = data.X.answered.any(axis=1) & (data.weight > 0) & (data.labelled | (not needs_labels))
    if not mask.any():
        raise ValueError(
            f"None of the {len(mask)} questions has both a label and a model's answer. Give some; "
            "only BPEnsembleClassifier learns without labels, by fit(X)."
        )
    return np.asarray(mask)


def usable_rows(
    X: Any, y: Any, sample_weight: Any, *, needs_labels: bool, groups: Any = None
) -> tuple[Training, str]:
    """Return the usable rows and the alphabet; unlabelled rows stay unless labels are needed."""
    if y is None and needs_labels:
        raise ValueError(
            "This requires y to be passed, but the target y is None. Give the answers."
        )
    data, alphabet = all_rows(X, y, sample_weight, groups)
    mask = usable(data, needs_labels=needs_labels)
    if y is not None and not data.labelled.any():
        warnings.warn(
            "y has no label yet, so this is a fit without labels. It cannot see errors that the "
            "models share; label some rows.",
            LabelWarning,
            stacklevel=5,
        )
    elif y is not None:
        usable(data, needs_labels=True)
    return (data if mask.all() else data.rows(mask)), alphabet


def make_folds(data: Training, kept: Bools, cv: Any, random_state: int | None) -> Folds:
    """Return (fit rows, held-out rows) of ``data.rows(kept)``; each row is held out once.

    ``cv`` is a number of folds, a splitter, or index pairs. The last two see all of ``data``, as
    the user numbers it. Whatever they say, no repeat of a held-out question is fitted on.
    """
    if isinstance(cv, Integral | float | str | None):
        check_number("cv", cv, lowest=2, whole=True)
        return grouped_folds(data.X[kept], int(cv or 0), random_state)
    splitter, linked = check_cv(cv), question_groups(data.X)
    groups = None
    if get_routing_for_object(splitter).consumes("split", ["groups"]):
        groups = linked
    place, folds = np.cumsum(kept) - 1, []
    for fit_rows, rows in splitter.split(np.zeros((len(kept), 1)), data.gold, groups):
        fit_rows, rows = (np.arange(len(kept))[part] for part in (fit_rows, rows))
        fit_rows = fit_rows[kept[fit_rows] & ~np.isin(linked[fit_rows], linked[rows])]
        if kept[rows].any():
            folds.append((place[fit_rows], place[rows[kept[rows]]]))
    held_out = np.concatenate([np.arange(0), *(rows for _, rows in folds)])
    if not np.array_equal(np.sort(held_out), np.arange(kept.sum())):
        raise ValueError(f"cv={cv!r:.80} must hold out each row once. Use KFold or GroupKFold.")
    if any(len(fit_rows) == 0 for fit_rows, _ in folds):
        raise ValueError(f"cv={cv!r:.80} leaves a fold no labelled row to fit on. Use fewer folds.")
    return folds
