"""The columns of ``predict_proba``: the options and, if free-form, "none of them"."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .._answers.matching import matcher
from .arrays import Bools, Floats, Ints
from .cells import as_text
from .logits import Logits
from .verdicts import best_of, gold_rows, qualities

UNLABELLED = -1  # Internal only; users write NA.


def n_outcomes(X: Logits) -> int:
    return X.shape[2] + X.free_form


def has_outcome(X: Logits) -> Bools:
    """Return which columns can be right on each question."""
    return np.pad(X.has_option, [(0, 0), (0, int(X.free_form))], constant_values=True)


def leading(X: Logits, probabilities: Floats) -> Ints:
    """Return the column that is given as the answer: "none of them" only if there is no other."""
    if not X.free_form:
        return np.asarray(probabilities.argmax(axis=1))
    candidates = probabilities[:, :-1]
    chosen: Ints = np.where(candidates.any(axis=1), candidates.argmax(axis=1), candidates.shape[1])
    return chosen


def in_sorted_order(X: Logits) -> Logits:
    """Return ``X`` with its classes, if it has any, in the order of scikit-learn's ``classes_``."""
    return X if X.classes is None else X.with_classes(sorted(X.classes))


def votes_for(X: Logits, gold: Ints) -> float:
    """Count the answers that agree with a reading of the labels."""
    return float(((X.values.argmax(axis=2) == gold[:, None]) & X.answered).sum())


def accepted_candidates(X: Logits, y: Any) -> Bools:
    """Return which outcomes of each free-form question are right; none on an unlabelled row."""
    return marked_candidates(X, y)[0]


def marked_candidates(X: Logits, y: Any) -> tuple[Bools, Floats | None]:
    """Return the same and, if ``y`` gives answers their own verdicts, each candidate's quality."""
    assert X.match is not None
    assert X.options is not None
    golds = gold_rows(X, y)
    equal, present = matcher(X.match).equal, X.has_option
    accepted = np.zeros((len(X), n_outcomes(X)), bool)
    labelled = np.ones(len(X), bool)
    for row, (given, candidates) in enumerate(zip(golds, X.options, strict=True)):
        if isinstance(given, Mapping):
            labelled[row] = False
            continue
        several = isinstance(given, Iterable) and not isinstance(given, str)
        texts = [as_text(gold) for gold in (given if several else [given]) if not pd.isna(gold)]
        labelled[row] = bool(texts) or (several and len(given) == 0)
        for gold in texts:
            if gold in candidates and X.match != "contains":  # No other candidate can equal it.
                accepted[row, candidates.index(gold)] = True
            else:
                accepted[row, : len(candidates)] |= np.array(
                    [equal(gold, text) for text in candidates], bool
                )
    accepted[:, :-1] &= present
    accepted[:, -1] = labelled & ~accepted.any(axis=1)
    if (quality := qualities(X, golds)) is None:
        return accepted, None
    if labelled.any() and ((quality < 0) | (quality > 1)).any():
        raise ValueError(
            f"Row {labelled.argmax()} names a right answer, but other rows grade theirs from "
            f"{np.nanmin(quality):g} to {np.nanmax(quality):g}. Grade its answers on that scale."
        )
    quality[labelled] = np.where(present, accepted[:, :-1], np.nan)[labelled]
    return best_of(quality), quality
