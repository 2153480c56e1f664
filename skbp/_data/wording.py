"""What the texts of free-form candidates tell: whether they are long, and how alike they are."""

from collections.abc import Callable
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from .._answers.likeness import MEASURES, likeness, own_words
from .._answers.matching import WORDED
from .arrays import Floats
from .logits import Logits

Similarity = Callable[[list[str]], ArrayLike]

_LONG = 30  # Bytes of UTF-8: about six English words, or ten Chinese characters
_SHARE_OF_LONG, _SHARE_THAT_OVERLAP = 0.25, 0.05
_ROWS_LOOKED_AT = 500


def written_shares(X: Logits) -> Floats:
    """Return each model's share for each candidate; 0 if it is silent or only scores them."""
    writes = X.answered & np.isfinite(X.values).any(axis=2)
    if X.n_samples is not None and X.n_samples.any():
        writes &= X.n_samples > 0
    return np.asarray(softmax(np.where(writes[:, :, None], X.values, 0), 2) * writes[:, :, None])


def sizes(X: Logits) -> Floats:
    """Return the candidates' lengths in bytes, which say about as much in every script."""
    assert X.options is not None
    found = np.zeros((len(X), X.shape[2]))
    for row, texts in zip(found, X.options, strict=True):
        row[: len(texts)] = [len(text.encode(errors="replace")) for text in texts]
    return found


def are_long(X: Logits) -> bool:
    """Tell whether many answers are so long that no second model gave the same one."""
    if X.match not in (*WORDED, "exact"):
        return False
    X = _some_rows(X)
    shares = written_shares(X)
    alone = ((shares > 0).sum(axis=1) == 1) & (sizes(X) >= _LONG)
    return bool((shares.sum(axis=1) * alone).sum() > _SHARE_OF_LONG * shares.sum())


def overlap(X: Logits) -> bool:
    """Tell whether short answers often hold each other, as a full name holds a surname."""
    if X.match not in WORDED:
        return False
    X, count = _some_rows(X), 0
    assert X.options is not None
    for texts in X.options:
        named = [{x for x in own_words(text, set()) if x.isalpha()} for text in texts]
        count += any(a and a < b for a, b in permutations(named, 2))
    return count > _SHARE_THAT_OVERLAP * len(X)


def support(X: Logits, similarity: Similarity | None = None) -> Floats:
    """Return how like each model's answers each candidate is, as (n, measures, models, options)."""
    assert X.options is not None
    shares = written_shares(X)
    n, N, K = shares.shape
    found = np.zeros((n, len(MEASURES) + (similarity is not None), N, K), np.float32)
    for row, texts in enumerate(X.options):
        if k := len(texts):
            tables = likeness(tuple(texts), None if X.texts is None else X.texts[row])
            if similarity is not None:
                tables = np.concatenate([tables, [_checked(similarity(list(texts)), k)]])
            found[row, :, :, :k] = shares[row, :, :k] @ tables.swapaxes(1, 2)
    return found


def _checked(given: ArrayLike, n_texts: int) -> Floats:
    table = np.asarray(given, float)
    if table.shape != (n_texts, n_texts) or not np.isfinite(table).all():
        raise ValueError(
            f"Given {n_texts} answers, similarity returned {table!r:.80}. Return a finite number "
            f"for each pair, in the shape {(n_texts, n_texts)}."
        )
    return table


def _some_rows(X: Logits) -> Logits:
    some: Logits = X[:: max(len(X) // _ROWS_LOOKED_AT, 1)]
    return some
