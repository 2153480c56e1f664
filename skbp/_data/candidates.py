"""The candidates of free-form questions: each question's groups of equal answers."""

from collections.abc import Hashable, Sequence
from itertools import pairwise

import numpy as np

from .._answers.formulas import Formula
from .._answers.matching import Match, first_equals, matcher
from .arrays import AnyArray, Floats, Ints
from .fields import object_column


def group_answers(
    rows: Ints, codes: Ints, texts: Sequence[str], votes: Floats | None, match: Match, n_rows: int
) -> tuple[Ints, AnyArray]:
    """Return the column of each answer ``texts[code]``, and each row's candidates.

    A candidate is spelled as it most often was. Ties, and the order of candidates, go by length and
    then by alphabet, so that a position tells nothing about who voted or how many did.
    """
    order = np.array(sorted(range(len(texts)), key=texts.__getitem__), int)
    order = order[np.fromiter(map(len, texts), int, len(texts))[order].argsort(kind="stable")]
    base = max(len(texts), 1)
    pairs, pair_of = np.unique(rows * base + np.argsort(order)[codes], return_inverse=True)
    pair_rows, spellings = np.divmod(pairs, base)
    groups = pair_rows * base + _group_labels(pair_rows, order[spellings], texts, match)

    by_votes = np.lexsort((-np.bincount(pair_of, votes, len(pairs)).round(6), groups))
    starts = np.diff(groups[by_votes], prepend=-1) != 0
    commonest = np.empty(len(pairs), np.int64)
    commonest[by_votes] = by_votes[starts][np.cumsum(starts) - 1]

    chosen = commonest == np.arange(len(pairs))
    bounds = np.searchsorted(pair_rows[chosen], np.arange(n_rows + 1))
    columns = (np.cumsum(chosen) - 1)[commonest] - bounds[pair_rows]
    names = object_column(texts)[order[spellings[chosen]]].tolist()
    return columns[pair_of], object_column([names[a:b] for a, b in pairwise(bounds.tolist())])


def _group_labels(rows: Ints, spellings: Ints, texts: Sequence[str], match: Match) -> Ints:
    """Return labels below ``len(texts)`` that are equal, within a row, for equal answers."""
    keys = list(map(matcher(match).key, texts))
    numbers: dict[Hashable, int] = {}
    try:
        labels = np.array([numbers.setdefault(key, len(numbers)) for key in keys], int)[spellings]
    except TypeError as error:
        raise TypeError(f"match must return a key such as a text or a tuple: {error}.") from None
    is_formula = np.array([isinstance(key, Formula) for key in keys], bool)
    open_rows = np.unique(rows[is_formula[spellings]])
    starts, stops = np.searchsorted(rows, [open_rows, open_rows + 1]).tolist()
    for start, stop in zip(starts, stops, strict=True):
        heads = first_equals([keys[k] for k in spellings[start:stop].tolist()])
        labels[start:stop] = labels[start:stop][heads]
    return labels
