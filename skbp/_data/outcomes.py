"""The columns of ``predict_proba``: the options and, if free-form, "none of them"."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._answers.matching import matcher
from .arrays import Bools, Floats, Ints
from .cells import as_text
from .logits import Logits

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
    assert X.match is not None
    assert X.options is not None
    golds = y.to_numpy().tolist() if isinstance(y, pd.DataFrame) else y
    if isinstance(golds, str) or len(golds) != len(X):
        raise ValueError(
            f"y has {len(golds)} answers for {len(X)} questions. Use NA for an unlabelled row."
        )
    equal, present = matcher(X.match).equal, X.has_option
    accepted = np.zeros((len(X), n_outcomes(X)), bool)
    labelled = np.ones(len(X), bool)
    for row, (given, candidates) in enumerate(zip(golds, X.options, strict=True)):
        several = isinstance(given, Iterable) and not isinstance(given, str)
        texts = [as_text(gold) for gold in (given if several else [given]) if not pd.isna(gold)]
        labelled[row] = bool(texts) or (several and len(given) == 0)
        for gold in texts:
            if gold in candidates:  # Candidates differ from each other, so no other can match.
                accepted[row, candidates.index(gold)] = True
            else:
                accepted[row, : len(candidates)] |= np.array(
                    [equal(gold, text) for text in candidates], bool
                )
    accepted[:, :-1] &= present
    accepted[:, -1] = labelled & ~accepted.any(axis=1)
    return accepted
