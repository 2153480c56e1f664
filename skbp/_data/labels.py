"""Gold answers: positions or letters, possibly missing."""

from numbers import Real
from string import ascii_lowercase, ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from .arrays import AnyArray, Floats, Ints
from .logits import Logits

UNLABELLED = -1  # Internal only; users write NA.


def gold_positions(y: Any) -> tuple[Ints, str]:
    """Return each answer's position, and the alphabet that ``y`` uses ("" for positions)."""
    column = y if isinstance(y, pd.Series | np.ndarray) else np.asarray(y, dtype=object)
    if column.ndim == 2 and column.shape[1] == 1:
        column = np.ravel(column)
    if column.ndim != 1:
        raise ValueError(f"y has shape {column.shape}. Give one answer per question.")
    codes, distinct = pd.factorize(column)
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


def check_answers(X: Logits, y: Any) -> tuple[Ints, str]:
    """Do as ``gold_positions``, and check that each question has its gold option."""
    gold, alphabet = gold_positions(y)
    if len(gold) != len(X):
        raise ValueError(
            f"y has {len(gold)} answers for {len(X)} questions. Use NA for an unlabelled row."
        )
    width = X.shape[2]
    has_gold = (gold < width) & X.has_option[np.arange(len(X)), gold.clip(0, width - 1)]
    if (lacking := (gold != UNLABELLED) & ~has_gold).any():
        row = int(lacking.argmax())
        raise ValueError(
            f"Row {row}: the gold answer is position {gold[row]}, an option that the question "
            "lacks. Positions start at 0; check that y and X are in the same order."
        )
    return gold, alphabet


def option_labels(n_options: int, alphabet: str) -> AnyArray:
    """Return the label of every option, in the type that ``y`` had."""
    if not alphabet:
        return np.arange(n_options)
    if n_options > len(alphabet):
        raise ValueError(f"{n_options} options are too many for letters. Give y as positions.")
    return np.array(list(alphabet[:n_options]))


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


def labelled_rows(probabilities: Floats, y: Any, sample_weight: Any) -> tuple[Floats, Ints, Floats]:
    """Return the probabilities, gold positions and weights of the rows that can be scored."""
    gold, _ = gold_positions(y)
    if len(gold) != len(probabilities):
        raise ValueError(f"y has {len(gold)} answers for {len(probabilities)} questions.")
    if (beyond := gold >= probabilities.shape[1]).any():
        raise ValueError(
            f"Row {beyond.argmax()}: the gold answer is position {gold[beyond][0]}, an option that "
            "the question lacks. Positions start at 0."
        )
    if not (labelled := gold != UNLABELLED).any():
        raise ValueError("No question has a label, so there is nothing to score.")
    return (
        probabilities[labelled],
        gold[labelled],
        check_weights(sample_weight, len(gold))[labelled],
    )
