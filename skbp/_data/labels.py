"""Gold answers in every form that users write them, and back from positions to those forms."""

import warnings
from itertools import compress
from numbers import Real
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from .._warnings import LabelWarning
from .arrays import AnyArray, Bools, Floats, Ints
from .fields import object_column
from .logits import Logits
from .named_labels import class_positions, find_name, option_positions, ratings_between
from .outcomes import UNLABELLED as UNLABELLED
from .outcomes import accepted_candidates, votes_for

TEXT = "text"  # In place of an alphabet: the labels are options' texts, or class names.


def gold_positions(y: Any) -> tuple[Ints, str]:
    """Return each answer's position, and the alphabet that ``y`` uses ("" for positions)."""
    codes, distinct = pd.factorize(_column(y))
    labels = [label.item() if isinstance(label, np.generic) else label for label in distinct]
    alphabet = ""
    if labels and isinstance(labels[0], str):
        alphabet = ascii_lowercase if labels[0].islower() else ascii_uppercase
    positions = []
    for code, label in enumerate(labels):
        position = _position(label, alphabet)
        if position is None:
            raise ValueError(
                f"Unknown label type: y is {label!r} at row {np.argmax(codes == code)}. Use "
                "0-based positions throughout or letters throughout, and NA for an unlabelled row."
            )
        positions.append(position)
    return np.array([*positions, UNLABELLED], dtype=np.int64)[codes], alphabet


def _position(label: Any, alphabet: str) -> int | None:
    if alphabet:
        is_letter = isinstance(label, str) and len(label) == 1 and label in alphabet
        return alphabet.index(label) if is_letter else None
    whole = isinstance(label, Real) and not isinstance(label, bool) and float(label).is_integer()
    return int(label) if whole and 0 <= label < 2**31 else None


def _column(y: Any) -> Any:
    typed = isinstance(y, pd.Series | pd.Categorical | np.ndarray)
    column = y if typed else np.asarray(y, dtype=object)
    if column.ndim == 2 and column.shape[1] == 1:
        column = np.ravel(column)
    if column.ndim != 1:
        raise ValueError(f"y has shape {column.shape}. Give one answer per question.")
    return column


def check_answers(X: Logits, y: Any) -> tuple[Ints, str]:
    """Return the column of each gold answer, and the alphabet that ``y`` uses.

    On a free-form question whose gold no model gave, that is the column after the last candidate.
    """
    return _positions(X, aligned(X, y))


def fractional_ratings(X: Logits, y: Any) -> Floats | None:
    """Return what ``check_answers`` rounds: gold such as 3.4, with NaN on other rows; or None."""
    return ratings_between(X, _column(aligned(X, y))) if X.ordered else None


def aligned(X: Logits, y: Any) -> Any:
    """Return ``y`` in the order of ``X``, where it is a Series indexed by the same ids."""
    if not isinstance(y, pd.Series) or X.ids is None or np.array_equal(y.index, X.ids):
        return y
    if not y.index.is_unique:
        rows = np.where(pd.Index(X.ids).isin(y.index), 0, -1)
    else:
        rows = y.index.get_indexer(pd.Index(X.ids))
    complete = y.index.is_unique and (rows >= 0).all()
    if pd.api.types.is_integer_dtype(y.index):
        # Such an index usually just counts rows, so it is believed only if the models bear it out.
        if not complete or len(y) != len(X) or _support(X, y.iloc[rows]) <= _support(X, y):
            return y
    elif complete:
        return y.iloc[rows]
    elif (rows < 0).all():
        return y
    raise ValueError(
        "The index of y disagrees with the ids of X. Pass y.reindex(X.ids) to match them by id, "
        "or y.to_numpy() if they are already in the same order."
    )


def _support(X: Logits, y: Any) -> float:
    try:
        with warnings.catch_warnings(action="ignore", category=LabelWarning):
            return votes_for(X, _positions(X, y)[0])
    except ValueError:
        return -1.0


def likeliest(X: Logits, accepted: Bools) -> Ints:
    """Return, of each free-form question's accepted outcomes, the one with most belief."""
    mass = np.pad(np.nansum(np.exp(X.values), axis=1), [(0, 0), (0, 1)])
    best = np.where(accepted, mass, -1).argmax(axis=1)
    return np.where(accepted.any(axis=1), best, UNLABELLED)


def _positions(X: Logits, y: Any) -> tuple[Ints, str]:
    if X.free_form:
        return likeliest(X, accepted_candidates(X, y)), TEXT
    column = _column(y)
    if len(column) != len(X):
        raise ValueError(
            f"y has {len(column)} answers for {len(X)} questions. Use NA for an unlabelled row."
        )
    if X.classes is not None:
        return class_positions(X, column), TEXT
    try:
        return _by_position(X, column)
    except ValueError:
        texts = [label for label in pd.unique(column) if not pd.isna(label)]
        if X.options is None or not all(isinstance(text, str) for text in texts):
            raise
        rows = [pair for pair in zip(column, X.options, strict=True) if isinstance(pair[0], str)]
        letters = sum(len(label) == 1 and label.isalpha() for label, _ in rows)
        if letters > sum(find_name(label, row) is not None for label, row in rows):
            raise  # Blame the row that the likelier reading misses.
    return option_positions(X.options, column), TEXT


def _by_position(X: Logits, y: Any) -> tuple[Ints, str]:
    gold, alphabet = gold_positions(y)
    width = X.shape[2]
    has_gold = (gold < width) & X.has_option[np.arange(len(X)), gold.clip(0, width - 1)]
    if (lacking := (gold != UNLABELLED) & ~has_gold).any():
        row = int(lacking.argmax())
        letter = f" ({alphabet[gold[row]]})" if alphabet else ""
        raise ValueError(
            f"Row {row}: the gold answer is position {gold[row]}{letter}, an option that the "
            "question lacks. Positions start at 0; check that y and X are in the same order."
        )
    return gold, alphabet


def option_labels(n_options: int, alphabet: str) -> AnyArray:
    """Return the label of every column: a letter if ``y`` had letters, or else its position."""
    if alphabet in ("", TEXT):
        return np.arange(n_options)
    if n_options > len(alphabet):
        raise ValueError(f"{n_options} options are too many for letters. Give y as positions.")
    return np.array(list(alphabet[:n_options]))


def answer_labels(X: Logits, positions: Ints, alphabet: str) -> AnyArray:
    """Return one column per question as users name it; None where that is "none of them"."""
    if X.classes is not None:
        return np.asarray(np.array(X.classes)[positions])
    if alphabet != TEXT:
        return np.asarray(option_labels(X.shape[2], alphabet)[positions])
    if X.options is None:
        raise ValueError("y was text at fit, so X needs its texts too. Pass Logits(options=...).")
    pairs = zip(X.options, positions.tolist(), strict=True)
    return object_column([texts[k] if 0 <= k < len(texts) else None for texts, k in pairs])


def as_y(X: Logits, gold: Ints, between: Floats | None = None) -> Any:
    """Return a ``y`` that reads back as these columns of ``X``, or of any of its models.

    ``between`` holds the ratings that were rounded to get them.
    """
    if X.classes is not None:
        names = pd.Categorical.from_codes(gold, categories=pd.Index(X.classes))
        if between is None or np.isnan(between).all():
            return names
        return np.where(np.isnan(between) | (gold == UNLABELLED), np.asarray(names, float), between)
    if X.free_form:
        return accepted_texts(X, np.arange(X.shape[2] + 1) == gold[:, None])
    return gold if (gold != UNLABELLED).all() else np.where(gold == UNLABELLED, np.nan, gold)


def accepted_texts(X: Logits, accepted: Bools) -> AnyArray:
    """Return the ``y`` of free-form questions. An empty list says that no candidate is right."""
    assert X.options is not None
    lists = [list(compress(*row)) for row in zip(X.options, accepted.tolist(), strict=True)]
    return np.where(accepted.any(axis=1), object_column(lists), np.array(None))


def check_weights(sample_weight: Any, n_questions: int) -> Floats:
    """Return one weight per question; a weight of 2 counts as two such rows."""
    if sample_weight is None:
        return np.ones(n_questions)
    weight = np.asarray(sample_weight, dtype=np.float64)
    if weight.shape not in ((), (n_questions,)):
        raise ValueError(
            f"sample_weight has shape {weight.shape}. Give one weight for each of the "
            f"{n_questions} questions."
        )
    weight = np.array(np.broadcast_to(weight, n_questions))
    if (bad := ~np.isfinite(weight) | (weight < 0)).any():
        raise ValueError(
            f"sample_weight is {weight[bad][0]} at row {bad.argmax()}. Use finite weights >= 0."
        )
    if not weight.any():
        raise ValueError("sample_weight is zero throughout. Give some row a positive weight.")
    return weight
