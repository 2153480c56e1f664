"""Cross-validation folds that keep repeats of a question together.

scikit-learn's splitters refuse NA in y, and know nothing of ids inside X.
"""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .arrays import AnyArray, Ints
from .logits import Logits

_FEWEST_DISTINCT_SCORES = 6
_MOST_SCORES_COMPARED = 256


def question_groups(X: Logits) -> Ints:
    """Number the rows so that those linked by an id, a text or a group get the same number."""
    texts = _texts(X)
    return _components(len(X), X.ids, X.groups, _copies(X) if texts is None else texts)


def linked_rows(X: Logits, *, by_group: bool = True) -> Ints:
    """Number the rows as ``question_groups`` does, but never link rows for their scores alone."""
    return _components(len(X), X.ids, X.groups if by_group else None, _texts(X))


def _texts(X: Logits) -> AnyArray | None:
    """Prefer the hashes, which tell apart questions that differ only in their options."""
    return X.texts if X.text_hashes is None else X.text_hashes


def _components(n: int, *columns: AnyArray | None) -> Ints:
    rows, firsts = [np.arange(n)], [np.arange(n)]
    for column in columns:
        if column is not None:
            codes, _ = pd.factorize(column)
            known = np.flatnonzero(codes >= 0)
            rows.append(known)
            firsts.append(known[np.unique(codes[known], return_index=True)[1]][codes[known]])
    links = np.concatenate(rows), np.concatenate(firsts)
    graph = coo_array((np.ones(len(links[0])), links), shape=(n, n))
    return np.asarray(connected_components(graph, directed=False)[1])


def _copies(X: Logits) -> AnyArray | None:
    """Return a key that is equal for rows whose scores are too detailed to agree by chance."""
    flat = X.values.reshape(len(X), -1)[:, :_MOST_SCORES_COMPARED]
    if X.n_samples is not None or not len(X):
        return None
    ordered = np.sort(np.where(np.isfinite(flat), flat, np.nan), axis=1)
    # Votes, and probabilities that models wrote out, take few values and so repeat.
    distinct = (ordered[:, 1:] > ordered[:, :-1]).sum(axis=1) + 1
    detailed = distinct >= np.maximum(_FEWEST_DISTINCT_SCORES, 0.75 * np.isfinite(flat).sum(axis=1))
    keys = pd.util.hash_pandas_object(pd.DataFrame(flat), index=False).to_numpy(object)
    return np.where(detailed, keys, np.array(None))


def shuffled_ranks(X: Logits, random_state: int | None) -> tuple[Ints, int]:
    """Return each row's group as its place in a random order, and the number of groups."""
    groups = question_groups(X)
    n_groups = int(groups.max(initial=-1)) + 1
    return np.random.RandomState(random_state).permutation(n_groups)[groups], n_groups


def grouped_folds(X: Logits, n_folds: int, random_state: int | None) -> list[tuple[Ints, Ints]]:
    """Return (fit rows, held-out rows) for each fold."""
    ranks, n_groups = shuffled_ranks(X, random_state)
    if n_groups < n_folds:
        raise ValueError(
            f"{n_folds} folds need as many distinct labelled questions, but there are {n_groups}. "
            "Give more questions or lower cv; rows with the same id, text or group count as one."
        )
    fold = ranks % n_folds
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(n_folds)]


def grouped_split(X: Logits, share: float, random_state: int | None) -> tuple[Ints, Ints]:
    """Return (fit rows, held-out rows), holding out about ``share`` of the questions."""
    ranks, n_groups = shuffled_ranks(X, random_state)
    if n_groups < 2:
        raise ValueError("Holding rows out needs at least two distinct labelled questions.")
    held_out = ranks < min(max(round(share * n_groups), 1), n_groups - 1)
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)
