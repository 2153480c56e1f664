"""The report's tables, as text. Each stays short however large the pool or the task."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import Ints
from .._data.logits import replaced
from .._estimators.economy.savings import Savings
from .advice import shown_threshold
from .comparison import Comparison
from .rivals import ENSEMBLE, MAJORITY
from .wording import outcome_name

_MOST_ROWS = 10
_MOST_CLASSES_IN_A_GRID = 12
_MOST_DOMAINS = 1000
_LONGEST_TEXT = 240
_PERCENT = "{:.1%}".format


def pools(savings: Savings) -> pd.DataFrame:
    """Return the nested pools, each named by the first model that it adds."""
    table = savings.pools
    sizes = table["models"].map(len)
    added = [models[before:] for models, before in zip(table["models"], [0, *sizes], strict=False)]
    shown = {
        "models": sizes,
        "saves": (1 - table["cost"] / table["cost"].iloc[-1]).map("{:.0%}".format),
        "expected loss": (100 * table["expected_loss"]).map("{:z.1f}".format),
        "accuracy": table["accuracy"].map(_PERCENT),
    }
    names = [f"{first} and {len(rest)} more" if rest else first for first, *rest in added]
    return pd.DataFrame(shown).set_axis(pd.Index(names, name="adding"))


def thresholds(acceptance: pd.DataFrame) -> pd.DataFrame:
    return (
        pd.DataFrame(
            {
                "least probability": acceptance["threshold"].map(shown_threshold),
                "accepted": acceptance["share"].map(_PERCENT),
                "right": acceptance["accuracy"].map(_PERCENT),
            }
        )
        .rename(index=lambda target: f"{100 * target:g}%")
        .rename_axis("target")
    )


def domains(comparison: Comparison) -> pd.DataFrame:
    """Return the largest domains first, with the ensemble beside the best model."""
    table = comparison.by_domain
    table = table.iloc[np.argsort(-table.iloc[:, 0].to_numpy(), kind="stable")[:_MOST_DOMAINS]]
    accuracy, marks = table.iloc[:, 1:], comparison._marks
    ours, best = accuracy[ENSEMBLE], accuracy[comparison.best_model]
    lead = (ours - best).map("{:+z.3f}".format)
    if not marks.data.graded:
        lead = (100 * (ours - best)).map("{:+z.1f}".format)
    return pd.DataFrame(
        {
            "questions": table.iloc[:, 0].map("{:,}".format),
            "ensemble": ours.map(marks.figure),
            "best model": best.map(marks.figure),
            "difference": lead,
            "plain vote": accuracy[MAJORITY].map(marks.figure),
            "best model here": accuracy[comparison.models].idxmax(axis=1),
        }
    ).rename_axis("domain")


def confusions(comparison: Comparison) -> pd.DataFrame:
    """Return the confusion matrix or, if it is too wide to read, its largest mistakes."""
    counts = comparison.confusion_matrix()
    if len(counts) <= _MOST_CLASSES_IN_A_GRID:
        return counts.map("{:,.0f}".format).rename_axis(index="gold ↓ answer →")
    wrong = counts.to_numpy() * (1 - np.eye(*counts.shape))
    worst = np.argsort(-wrong, axis=None, kind="stable")[: min(50, np.count_nonzero(wrong))]
    gold, answer = np.unravel_index(worst, wrong.shape)
    shares = wrong[gold, answer] / counts.to_numpy().sum(axis=1)[gold]
    return pd.DataFrame(
        {
            "mistaken for": counts.columns[answer].map(str),
            "rows": map("{:,.0f}".format, wrong[gold, answer]),
            "share of the class": map(_PERCENT, shares),
        },
        counts.index[gold],
    )


def rows_to_look_at(comparison: Comparison, questions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the answers most surely at odds with their label, and the least sure ones."""
    marks, unmatched = comparison._marks, comparison._unmatched
    X, key, probabilities = marks.data.X, marks.key_for(ENSEMBLE), marks.probabilities[ENSEMBLE]
    confidence, chosen = key.confidence(probabilities), key.choices(probabilities).argmax(axis=1)
    places = marks.validation.scored
    questions = questions.iloc[places]
    if "options" in questions and X.options is None:
        X = replaced(X, options=questions["options"].to_numpy())
    texts = questions["question"].to_numpy() if "question" in questions else None

    def gold(row: int) -> str:
        return unmatched.get(places[row]) or outcome_name(X, row, marks.data.gold[row])

    def listed(rows: Ints) -> pd.DataFrame:
        rows = rows[:_MOST_ROWS]
        agreeing = X.answered[rows] & (X.values[rows].argmax(axis=2) == chosen[rows, None])
        columns = {
            **({} if texts is None else {"question": [_short(texts[r]) for r in rows]}),
            "gold": [_short(gold(r)) for r in rows],
            "answer": [_short(outcome_name(X, r, chosen[r])) for r in rows],
            "probability": [_PERCENT(confidence[r]) for r in rows],
            "models for it": [f"{count} of {X.shape[1]}" for count in agreeing.sum(axis=1)],
        }
        if X.ids is None:
            return pd.DataFrame(columns, pd.Index(places[rows], name="row, from 0"))
        return pd.DataFrame(columns, pd.Index([_short(x) for x in X.ids[rows]], name="id"))

    order = np.argsort(-confidence, kind="stable")
    order = order[key.answered[order]]
    wrong = marks.credit[ENSEMBLE].to_numpy()[order] == 0
    return {"disputed": listed(order[wrong]), "doubtful": listed(order[::-1])}


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """Return any table of numbers, names and lists of names as short text."""

    def cell(value: Any) -> str:
        if isinstance(value, list | tuple):
            return _short(", ".join(map(str, value)))
        if pd.isna(value):
            return ""
        if isinstance(value, bool | np.bool_):
            return "yes" if value else "no"
        return f"{value:z.3f}" if isinstance(value, float) else _short(value)

    return table.map(cell).rename(columns=lambda name: str(name).replace("_", " "))


def text_columns(table: pd.DataFrame) -> list[bool]:
    """Say which columns hold words, which wrap and stand to the left, and not figures."""
    return [bool(re.search(r"[^\W\d]{2}", " ".join(map(str, cells)))) for cells in table.T.values]


def _short(value: Any) -> str:
    text = str(value)
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
