"""Gold answers that are class names or options' texts."""

import difflib
import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._warnings import LabelWarning
from .arrays import AnyArray, Floats, Ints
from .logits import Logits
from .outcomes import UNLABELLED, votes_for
from .votes import is_between, neighbouring_classes


def find_name(label: Any, names: Sequence[Any]) -> int | None:
    """Return where a label stands among names: as it is or, if that is unique, loosely."""
    if label in names:
        return names.index(label)
    key = _loose(label)
    found = [k for k, name in enumerate(names) if _loose(name) == key]
    return found[0] if len(found) == 1 else None


def _loose(label: Any) -> str:
    """Ignore case, spacing, and whether a whole number is written as 3, 3.0 or "3"."""
    text = " ".join(str(label).casefold().split())
    return text.removesuffix(".0") if text.removesuffix(".0").lstrip("-").isdigit() else text


def ratings_between(X: Logits, y: Any) -> Floats | None:
    """Return the labels that lie between two ordered classes, and NaN for the others, if any do."""
    if not X.ordered:
        return None
    codes, labels = pd.factorize(y)
    numbers = [x if _is_between(x, X) else np.nan for x in labels]
    return None if np.isnan(numbers).all() else np.array([*numbers, np.nan], float)[codes]


def _is_between(label: Any, X: Logits) -> bool:
    return X.ordered and isinstance(label, Real) and is_between(float(label), X.classes or [])


def _class_of(label: Any, X: Logits) -> int | None:
    """Return the class that a label names or is nearest to. Halves go up."""
    if not _is_between(label, X):
        return find_name(label, X.classes or [])
    lower, upper, share = neighbouring_classes(np.array([label]), X.classes or [])
    return int(np.where(share < 0.5, lower, upper)[0])


def class_positions(X: Logits, y: Any) -> Ints:
    """Read ``y`` as class names or, failing that, as indices into the sorted names."""
    classes = X.classes or []
    codes, distinct = pd.factorize(y)
    labels = [label.item() if isinstance(label, np.generic) else label for label in distinct]

    def gold(positions: Any) -> Ints:
        return np.array([*positions, UNLABELLED], dtype=np.int64)[codes]

    named = [_class_of(label, X) for label in labels]
    indexed = None
    if not isinstance(y.dtype, pd.CategoricalDtype) and all(_is_index(x, classes) for x in labels):
        indices = [int(label) for label in labels]
        indexed = np.argsort(classes, kind="stable")[indices].tolist()
    if None not in named:
        if indexed is not None and indexed != named:
            _warn(
                f"y holds {sorted(labels)}, which could be class names or indices into the sorted "
                f"classes {sorted(classes)}. They are read as names. Pass pd.Categorical(y) to "
                "confirm that."
            )
        return gold(named)
    if indexed is None:
        # A label that could be an index is not the one to blame.
        blame = [k for k, at in enumerate(named) if at is None]
        code = next((k for k in blame if not _is_index(labels[k], classes)), blame[0])
        close = difflib.get_close_matches(str(labels[code]), list(map(str, classes)), 1)
        raise ValueError(
            f"Row {np.argmax(codes == code)}: the label {labels[code]!r:.80} is not one of the "
            f"classes {classes!r:.200}.{f' Did you mean {close[0]!r}?' if close else ''} Correct "
            "it, add it to classes, or use NA for an unlabelled row."
        )
    if indexed != indices and votes_for(X, gold(indices)) > votes_for(X, gold(indexed)):
        _warn(
            f"Integers in y index the sorted classes {sorted(classes)!r:.200}, but the models "
            "agree better with the order in which classes were given. Pass the class names as y."
        )
    return gold(indexed)


def _is_index(label: Any, classes: Sequence[Any]) -> bool:
    whole = isinstance(label, Real) and not isinstance(label, bool) and float(label).is_integer()
    return whole and 0 <= label < len(classes)


def _warn(message: str) -> None:
    warnings.warn(message, LabelWarning, stacklevel=7)


def option_positions(options: AnyArray, y: Any) -> Ints:
    """Look each gold text up among its own question's options."""
    gold = np.full(len(options), UNLABELLED)
    for row, (texts, label) in enumerate(zip(options, y, strict=True)):
        if pd.isna(label):
            continue
        if (position := find_name(label, texts)) is None:
            raise ValueError(
                f"Row {row}: the gold answer {label!r:.80} is none of the options {texts!r:.200}. "
                "Use options' texts, letters or positions throughout, and NA for an unlabelled row."
            )
        gold[row] = position
    return gold
