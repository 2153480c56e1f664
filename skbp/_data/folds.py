"""Cross-validation folds that keep repeats of a question together.

scikit-learn's splitters refuse NA in y, and know nothing of ids inside X.
"""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .arrays import Ints
from .logits import Logits


def question_groups(X: Logits) -> Ints:
    """Number the rows so that those linked by an id or by their text get the same number."""
    n = len(X)
    rows, firsts = [np.arange(n)], [np.arange(n)]
    for column in (X.ids, X.text_hashes):
        if column is not None:
            codes, _ = pd.factorize(column)
            known = np.flatnonzero(codes >= 0)
            rows.append(known)
            firsts.append(known[np.unique(codes[known], return_index=True)[1]][codes[known]])
    links = np.concatenate(rows), np.concatenate(firsts)
    graph = coo_array((np.ones(len(links[0])), links), shape=(n, n))
    return np.asarray(connected_components(graph, directed=False)[1])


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
            "Give more questions or lower cv; rows with the same id or text count as one."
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
