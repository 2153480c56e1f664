"""What the judges and people said of each row, as numbers on which more is better."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_predict

from .._data.arrays import Bools, Floats, Ints
from .._data.cells import only_counts
from .._data.fields import as_labels
from .._data.folds import grouped_folds
from .._data.labels import UNLABELLED, as_y
from .._data.logits import Logits, as_logits, model_names, replaced
from .._data.named_labels import find_name
from .._estimators.training import all_rows
from .shares import FEWEST_TO_LEARN_FROM, cross_predict

_FOLDS = 5
# A verdict is worth the share of the win that it gives to the first system.
_VERDICTS = {
    r"((model|system|output|response|answer|assistant)[ _-]?)?a|first|left": 1.0,
    r"((model|system|output|response|answer|assistant)[ _-]?)?b|second|right": 0.0,
    r"tie\b.*|draw|equal|same|both\b.*|neither": 0.5,
}
_GRADES = {
    r"pass(ed)?|correct|right|yes|true|success": 1.0,
    r"fail(ed|ure)?|incorrect|wrong|no|false": 0.0,
}


class Ratings(NamedTuple):
    judges: pd.DataFrame  # A column for each judge; NaN where it gave nothing.
    human: Floats  # NaN where there is no label.
    scale: tuple[float, float] | None  # The lowest and highest score, if they are known.
    X: Logits  # For a table of numbers it holds no beliefs, only what travels with the rows.
    worth: Floats | None  # What each of X's columns is worth; None for a table of numbers.

    @property
    def labelled(self) -> Bools:
        return np.asarray(~np.isnan(self.human))

    def rows(self, rows: Bools) -> "Ratings":
        return self._replace(judges=self.judges[rows], human=self.human[rows], X=self.X[rows])

    def standardised(self) -> Floats:
        """Return each judge's z-scores. A gap takes the other judges' mean."""
        z = (self.judges - self.judges.mean()) / self.judges.std(ddof=0)
        return np.asarray(np.where(z.isna(), z.mean(axis=1).fillna(0).to_numpy()[:, None], z))

    def judges_mean(self) -> Floats:
        """Return the judges' mean on each row; of their z-scores, if their scales differ."""
        judges, z = self.judges, self.standardised()
        low, high = judges.min().to_numpy(), judges.max().to_numpy()
        on_scale = self.scale is not None and np.allclose(
            judges.clip(*self.scale), judges, equal_nan=True
        )
        # Judges who share a scale each use at least half of what they use together.
        if on_scale or (2 * (high - low) >= high.max() - low.min()).all():
            z = judges.mean().to_numpy() + z * judges.std(ddof=0).to_numpy()
        return np.asarray(z.mean(axis=1))


def as_ratings(X: Any, y: Any, groups: Any, *, pairs: bool) -> Ratings:
    """Check what the user gave, and put it on one numeric scale."""
    is_beliefs = isinstance(X, Logits) or np.ndim(X) == 3
    ratings = _from_beliefs(as_logits(X), y, pairs) if is_beliefs else _from_table(X, y, pairs)
    judges = ratings.judges.dropna(axis=1, how="all")
    if judges.empty:
        raise ValueError("No judge scored any row. Give X a column of scores for each judge.")
    X = ratings.X
    if groups is not None:
        X = replaced(X, groups=as_labels(groups, "groups", len(X)))
    return ratings._replace(judges=judges, X=X)


def _from_beliefs(X: Logits, y: Any, pairs: bool) -> Ratings:
    if X.free_form or (X.classes is None and not pairs):
        raise ValueError(
            "X has no classes, so its answers cannot be scored. Declare the verdicts or ratings "
            "with classes=, or give a table of numbers with a column for each judge."
        )
    names = X.classes or list(range(X.shape[2]))
    worth = _verdicts_worth(names) if pairs else _ratings_worth(names, X.ranks)
    scale = float(worth.min()), float(worth.max())
    pass_or_fail = not pairs and scale == (0, 1)
    # A number means something only where the classes are the scores, or are pass and fail.
    numeric = pass_or_fail or np.array_equal(worth, [_number(name) for name in names])
    words = _VERDICTS if pairs else _GRADES if pass_or_fail else {}

    def read(label: Any) -> float:
        if (position := find_name(label, names)) is not None:
            return float(worth[position])
        if numeric and scale[0] <= _number(label) <= scale[1]:
            return _number(label)
        return _word(label, words)

    expected = f"one of the classes {names!r:.200}" + f", or a number in {scale}" * numeric
    human = _column(_labels(y, len(X)), read, "y", expected)
    judges = pd.DataFrame(softmax(X.values, axis=2) @ worth, columns=model_names(X))
    return Ratings(judges, human, scale, X, worth)


def _from_table(X: Any, y: Any, pairs: bool) -> Ratings:
    table = pd.DataFrame(X)
    picked = table.pop("picked") if "picked" in table else None
    if table.columns.has_duplicates:
        raise ValueError(f"X has the columns {list(table)!r:.200}. Give each judge its own name.")

    def read(cell: Any) -> float:
        number = _number(cell)
        if np.isnan(number):
            return _word(cell, _VERDICTS if pairs else _GRADES)
        return np.nan if pairs and not 0 <= number <= 1 else number

    expected = (
        "'a', 'b', 'tie', or the first system's share of the win from 0 to 1"
        if pairs
        else "a finite number, 'pass' or 'fail'; declare other words with Logits.from_answers"
    )
    names = [f"judge {k}" for k in table] if only_counts(table.columns) else list(table)
    judges = pd.DataFrame(
        {
            name: _column(cells, read, f"the column {name!r} of X", expected)
            for name, (_, cells) in zip(names, table.items(), strict=True)
        }
    )
    human = _column(_labels(y, len(table)), read, "y", expected)
    given = judges.to_numpy() if np.isnan(human).all() else human
    is_share = pairs or np.isin(given[~np.isnan(given)], (0, 1)).all()
    ids = None if table.index.name is None else table.index
    rows = Logits(np.zeros((len(table), 1, 1)), ids=ids, picked=picked)
    return Ratings(judges, human, (0.0, 1.0) if is_share else None, rows, None)


def _verdicts_worth(names: list[Any]) -> Floats:
    """Read verdicts by name or, failing that, in the order first, second, tie."""
    worth = np.array([_word(name, _VERDICTS) for name in names])
    if {0, 0.5, 1} == set(names):
        return np.array(names, float)
    unnamed = np.isnan(worth)
    left = [value for value in (1, 0, 0.5) if value not in worth]
    if unnamed.sum() <= len(left):
        worth[unnamed] = left[: unnamed.sum()]
    if np.isnan(worth).any() or not {0, 1} <= set(worth):
        raise ValueError(
            f"The classes {names!r:.200} are not verdicts on a pair. Declare two or three: for "
            "the first system, for the second and for a tie."
        )
    return worth


def _ratings_worth(names: list[Any], ranks: Ints | None) -> Floats:
    """Read ratings as numbers, else by their order, else as pass or fail."""
    numbers = np.array([_number(name) for name in names])
    if not np.isnan(numbers).any():
        return numbers
    grades = np.array([_word(name, _GRADES) for name in names])
    if set(grades) == {0, 1}:
        return grades
    if ranks is None:
        raise ValueError(
            f"It is not known which of the classes {names!r:.200} is best. List them from worst "
            "to best, with ordered=True. For verdicts on pairs, give two systems for each row."
        )
    return np.asarray(ranks + (len(names) > 2), float)


def _number(cell: Any) -> float:
    try:
        return float(cell) if np.isfinite(float(cell)) else np.nan
    except (TypeError, ValueError):
        return np.nan


def _word(cell: Any, words: dict[str, float]) -> float:
    text = str(cell).strip().casefold()
    return next((worth for word, worth in words.items() if re.fullmatch(word, text)), np.nan)


def _labels(y: Any, n_rows: int) -> Any:
    return np.full(n_rows, np.nan) if y is None else as_labels(y, "y", n_rows)


def _column(cells: Any, read: Any, place: str, expected: str) -> Floats:
    """Read each distinct cell once. A null or a blank is NaN."""
    codes, distinct = pd.factorize(cells)
    numbers = np.array([*map(read, distinct), np.nan])
    for code in np.flatnonzero(np.isnan(numbers[:-1])):
        if str(distinct[code]).strip():
            raise ValueError(
                f"Row {np.argmax(codes == code)}: {place} is {distinct.tolist()[code]!r:.80}. "
                f"Use {expected}. Use NA where there is none."
            )
    return np.asarray(numbers[codes])


def predict_human(ratings: Ratings, prompts: Ints) -> Floats:
    """Return what people would say of each row, from fits that never saw its own label."""
    labelled, X = ratings.labelled, ratings.X
    human, z = ratings.human[labelled], ratings.standardised()
    if len(np.unique(prompts[labelled])) < FEWEST_TO_LEARN_FROM:
        # Too few to learn from: take the judges and people to correlate by a half.
        mean = z.mean(axis=1)
        spread = human.std() or ratings.judges_mean().std()
        return np.asarray(human.mean() + 0.5 * spread * mean / (mean.std() or 1))
    if ratings.worth is not None:
        gold = np.full(len(X), UNLABELLED)
        gold[labelled] = abs(human[:, None] - ratings.worth).argmin(axis=1)
        data, _ = all_rows(X, as_y(X, gold))
        worth = ratings.worth if X.classes is None else ratings.worth[np.argsort(X.classes)]
        return np.asarray(cross_predict(None, data, prompts, _FOLDS, 0)[0] @ worth)
    # The mean's column is the larger, so the ridge shrinks towards equal weights.
    features = np.column_stack([5 * z.mean(axis=1), z])
    ridge = RidgeCV(alphas=np.logspace(0, 4, 9))
    folds = grouped_folds(replaced(X, groups=prompts)[labelled], _FOLDS, 0)
    predicted: Floats = ridge.fit(features[labelled], human).predict(features)
    predicted[labelled] = cross_val_predict(ridge, features[labelled], human, cv=folds)
    return predicted
