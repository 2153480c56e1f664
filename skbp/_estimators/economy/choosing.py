"""Which rows a person should label next."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from ..._data.arrays import AnyArray, Bools, Floats, Ints
from ..._data.folds import linked_rows
from ..._data.logits import Logits
from ..fusing.ensemble import BPEnsembleClassifier
from ..fusing.similar_rows import Scale, has_features
from ..parameters import check_number
from ..pipelines import last_input
from ..refitting import expected_gaps, predictions
from ..training import all_rows

_MOST_CLUSTERED = 10_000
_MOST_CLUSTERS = 1_000  # Besides those for the rows to choose
# Covering the clusters pays where labels are few for the classes, and reach similar rows.
_FEW_PER_CLASS, _STRONG_NEIGHBOURS = 10, 0.5


def choose_rows(estimator: Any, X: Any, y: Any, n: int) -> Ints:
    """Return the positions of the ``n`` unlabelled rows that would teach the ensemble most.

    Where labels spread to similar rows, as among many classes, they are the typical rows of the
    most doubtful clusters that have no label yet. Otherwise they are the rows whose two likeliest
    answers are closest. After a fit without labels, every row counts as equally doubtful.

    Such rows are no random sample. Mark them in ``X.picked``, so that they teach a fit and are
    never scored. :func:`draw_sheet` adds random rows, with which to measure.

    Parameters
    ----------
    estimator : estimator
        A fitted ensemble, or a Pipeline that ends in one. It may have been fitted without labels.
    X : Logits
        All the rows.
    y : array-like of shape (n_rows,) or None
        The labels so far, with NA elsewhere.
    n : int
        How many rows to choose.

    Returns
    -------
    ndarray of int
        The most useful row first. There are fewer than ``n`` only if fewer are unlabelled.

    See Also
    --------
    draw_sheet, estimate_accuracy

    References
    ----------
    Hacohen, Dekel and Weinshall (2022). Active learning on a budget: opposite strategies suit high
    and low budgets.

    Examples
    --------
    >>> from skbp import BPEnsembleClassifier, choose_rows
    >>> from skbp.datasets import load_demo_logits
    >>> X, _ = load_demo_logits()
    >>> len(choose_rows(BPEnsembleClassifier().fit(X), X, None, 20))
    20
    """
    return draw_sheet(estimator, X, y, n, random_share=0)[0]


def draw_sheet(
    estimator: Any, X: Any, y: Any, n: int, *, random_share: float = 0.4, random_state: Any = 0
) -> tuple[Ints, AnyArray]:
    """Return ``n`` unlabelled rows to label: some drawn at random, and the rest chosen.

    Have every random row labelled, and put the reasons into ``X.picked``. The random rows of all
    rounds are then what :func:`estimate_accuracy` measures with.

    Parameters
    ----------
    estimator, X, y, n
        As in :func:`choose_rows`.
    random_share : float, default=0.4
        The share that is drawn with equal chances from all the unlabelled rows, before any is
        chosen.
    random_state : int, RandomState or None, default=0
        Seeds the draw. It may be the same in every round.

    Returns
    -------
    rows : ndarray of int
        Positions in ``X``, the random ones first.
    reasons : ndarray of str
        ``"random"`` or ``"unsure"`` for each.

    See Also
    --------
    choose_rows, estimate_accuracy

    Examples
    --------
    >>> from skbp import BPEnsembleClassifier, draw_sheet
    >>> from skbp.datasets import load_demo_logits
    >>> X, _ = load_demo_logits()
    >>> draw_sheet(BPEnsembleClassifier().fit(X), X, None, 5)[1].tolist()
    ['random', 'random', 'unsure', 'unsure', 'unsure']
    """
    check_number("n", n, whole=True)
    check_number("random_share", random_share, highest=1)
    ensemble, scores = last_input(estimator, X)
    data, _ = all_rows(scores, y)
    taken = data.labelled
    order = check_random_state(random_state).permutation(len(taken))
    drawn = order[~taken[order]][: round(random_share * n)]
    taken[drawn] = True
    chosen = _most_useful(ensemble, data.X, taken, n - len(drawn))
    reasons = np.repeat(np.array(["random", "unsure"], object), [len(drawn), len(chosen)])
    return np.concatenate([drawn, chosen]), reasons


def _most_useful(ensemble: Any, X: Logits, taken: Bools, n: int) -> Ints:
    if n == 0 or taken.all():
        return np.arange(0)
    doubt: Floats
    # A fit without labels does not know where it errs, and its doubts teach less than chance.
    if isinstance(ensemble, BPEnsembleClassifier) and not ensemble._task["n_labelled"]:
        spreads = X.classes is not None and n < _FEW_PER_CLASS * len(X.classes)
        doubt, rows = np.ones(len(X)), np.random.RandomState(0).permutation(len(X))
    else:
        learned = getattr(ensemble, "correction_", None) or {}
        spreads = "neighbours" in learned and learned["neighbours"].max() > _STRONG_NEIGHBOURS
        with expected_gaps():
            top = np.sort(np.pad(predictions(ensemble, X), [(0, 0), (1, 0)]), axis=1)[:, -2:]
        doubt, rows = 1 - top[:, 1], np.argsort(top[:, 1] - top[:, 0], kind="stable")
    if spreads and has_features(X).any():
        rows = pd.unique(np.concatenate([_typical_rows(X, doubt, taken, n), rows]))
    rows, same = rows[~taken[rows]], linked_rows(X, by_group=False)
    # The label of a repeat, or of a row that no model answered, teaches nothing.
    idle = pd.Series(same[rows]).duplicated().to_numpy() | np.isin(same[rows], same[taken])
    idle |= ~X.answered[rows].any(axis=1)
    return np.asarray(rows[np.argsort(idle, kind="stable")][:n])


def _typical_rows(X: Logits, doubt: Floats, taken: Bools, n: int) -> Ints:
    """Return each cluster's central open row: clusters without a label first, then by doubt."""
    rows = np.random.RandomState(0).permutation(np.flatnonzero(has_features(X)))
    rows, labelled = rows[~taken[rows]][:_MOST_CLUSTERED], rows[taken[rows]][:_MOST_CLUSTERED]
    if not len(rows):
        return np.arange(0)
    scale, weight = Scale.of(X), doubt[rows] + 1e-6
    points, count = scale.points(X[rows]), min(min(len(labelled), _MOST_CLUSTERS) + n, len(rows))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Of equal rows
        kmeans = KMeans(count, max_iter=20, random_state=0).fit(points, sample_weight=weight)
    cluster = kmeans.labels_
    covered = kmeans.predict(scale.points(X[labelled])) if len(labelled) else []
    off_centre = np.linalg.norm(points - kmeans.cluster_centers_[cluster], axis=1)
    heavy = np.bincount(cluster, weight)[cluster]
    order = np.lexsort([off_centre, -heavy, np.isin(cluster, covered)])
    return np.asarray(rows[order[~pd.Series(cluster[order]).duplicated().to_numpy()]])
