"""A ranking of systems from judges' verdicts on every row and people's on a few."""

from typing import Any

import numpy as np

from .._data.folds import question_groups
from .._estimators.parameters import check_number
from .leaderboard import Leaderboard
from .ranking_ratings import as_ratings, predict_human
from .ranking_schedule import as_schedule
from .ranking_scores import estimate_scores
from .shares import warn_unless_random


def rank_systems(
    X: Any, y: Any, systems: Any, *, groups: Any = None, confidence: float = 0.95
) -> Leaderboard:
    """Rank systems as people would, from judges' verdicts and a few rows that people checked.

    The estimates share what the labels show of the judges between all systems. Each interval
    rests on its own system's checked rows, so it holds for a system that games the judges.

    **The checked rows must be a random sample.** Mark any others in ``X.picked``, or in a column
    ``picked`` of a table. They then teach what the judges' verdicts mean, and are never counted.

    Parameters
    ----------
    X : Logits, or DataFrame or array of shape (n_rows, n_judges)
        The judges' verdicts or ratings. A table holds numbers on any scale, higher being better,
        or "pass" and "fail". For pairs it holds "a", "b" and "tie", or the first system's share
        of the win. Classes with other names are read in the order first, second, tie for pairs,
        and otherwise need ``ordered=True``.
    y : array-like of shape (n_rows,), or None
        People's verdicts or scores, and NA for an unchecked row. A rating may lie between two
        classes. With no label, the ranking is the judges' own, and has no intervals.
    systems : array-like of shape (n_rows,) or (n_rows, 2)
        The system behind each row's output, or the first and second of each pair.
    groups : array-like of shape (n_rows,), optional
        Each row's prompt. Rows that share one count once, and pair the systems in a difference.
        Rows with the same id in ``X`` share one too.
    confidence : float, default=0.95
        The probability that an interval holds the truth on the population of such prompts.

    Returns
    -------
    Leaderboard
        Print it, read its ``table``, or write its report.

    See Also
    --------
    estimate_shares : The share of each class, for one system.

    References
    ----------
    Angelopoulos, Duchi and Zrnic (2023). PPI++: efficient prediction-powered inference.

    Pratt (1961). Length of confidence intervals.

    Yu and Hoff (2018). Adaptive multigroup confidence intervals with constant coverage.

    Examples
    --------
    >>> import numpy as np
    >>> from skbp import rank_systems
    >>> random = np.random.RandomState(0)
    >>> human = np.tile([2.0, 4.0, 3.0], 200) + random.randn(600)
    >>> judges = human[:, None] + random.randn(600, 2)
    >>> human[random.permutation(600)[100:]] = np.nan
    >>> board = rank_systems(judges, human, ["small", "large", "medium"] * 200)
    >>> board.table.index.tolist()
    ['large', 'medium', 'small']
    """
    check_number("confidence", confidence, highest=1, exclusive=True)
    schedule, kept = as_schedule(systems)
    if len(kept) != len(X):
        raise ValueError(f"systems has {len(kept)} rows, but X has {len(X)}. Give one for each.")
    ratings = as_ratings(X, y, groups, pairs=schedule.pairs).rows(kept)
    prompts = question_groups(ratings.X)
    checked = ratings.labelled & ratings.X.at_random
    if not checked.any():
        return Leaderboard(ratings, schedule, prompts, confidence)
    predicted = predict_human(ratings, prompts)
    deciles = np.quantile(mean := ratings.judges_mean(), [0.1, 0.3, 0.5, 0.7, 0.9])
    bands = np.searchsorted(deciles, mean)[:, None] == np.arange(6)
    warn_unless_random(bands * 1.0, checked, ratings.X.at_random, prompts)
    scores, filled = estimate_scores(ratings, predicted, checked, schedule, prompts)
    return Leaderboard(ratings, schedule, prompts, confidence, scores, filled)
