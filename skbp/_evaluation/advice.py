"""The four questions that a report answers first, each measured on held-out rows."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .._data.arrays import Floats
from .._data.folds import shuffled_ranks
from .._estimators.economy.savings import Savings
from .._estimators.guarantees.thresholds import abstention_threshold
from .intervals import FEWEST_TO_TELL, Interval, Sample
from .marks import Marks
from .metrics import answer_key
from .rivals import COMMONEST, ENSEMBLE, WITHOUT_TEXT
from .wording import ALWAYS_COMMONEST, rare_recall, text_earned

_SLIGHT, _LARGE = 0.005, 0.02  # Changes of accuracy that nobody, and that anybody, would mind.
_SHARES_OF_LABELS = (1 / 8, 1 / 4, 1 / 2)
_ENOUGH_TO_SCORE = 2500  # More folds would slow the learning curve, and hardly change it.
_MANY_MISLABELLED = 0.2  # As a share of a rare class
_ACCURACIES = (0.8, 0.9, 0.95, 0.99)


class Advice(NamedTuple):
    answer: str
    reason: str


TOO_FEW = Advice(
    "Too few rows to tell", f"This needs at least {FEWEST_TO_TELL} independent, answered questions."
)


def on_fusing(marks: Marks, *, suspect_labels: bool) -> Advice:
    gain, accuracy, shown = marks.gains[marks.yardstick], marks.table[marks.measure], marks.figure
    if suspect_labels:
        word = "Check the labels first"
    elif gain.low > 0:
        word = "Yes, but not for rare classes" if marks.rare_class_loss else "Yes"
    else:
        word = "No" if gain.high < _SLIGHT * (not marks.data.graded) else "Not clearly"
    if loss := marks.rare_class_loss:
        more = f"Its {rare_recall(loss)}."
    else:
        others = accuracy.drop(
            [*marks.models, marks.yardstick, ENSEMBLE, WITHOUT_TEXT], errors="ignore"
        )
        more = f"The best other method, {others.idxmax()}, has {shown(others.max())}."
    more = " ".join([more, *text_earned(marks)])
    yardstick = "the best model" if marks.yardstick == marks.best_model else ALWAYS_COMMONEST
    estimate, low, high = (f"{x:+z.3f}" if marks.data.graded else f"{100 * x:+z.1f}" for x in gain)
    return Advice(
        f"{word}: {estimate} {'in mean quality' if marks.data.graded else 'points'}",
        f"The ensemble has {shown(accuracy[ENSEMBLE])} and {yardstick} "
        f"{shown(accuracy[ENSEMBLE] - gain.estimate)} (95% interval of the gain: "
        f"{low} to {high}). {more}",
    )


def on_dropping(marks: Marks, savings: Savings, unit: str) -> Advice:
    total = len(savings.keep) + len(savings.drop)
    if not savings.drop:
        return Advice(
            f"None: keep all {total}" if total > 1 else "None: there is only one",
            "No smaller pool is expected to come within half a point of the whole.",
        )
    smaller, whole = savings.right[:, [savings.best, -1]].T.astype(float)
    sample = Sample(marks.groups[savings.rows], marks.key.weight[savings.rows])
    change = sample.accuracy_gain(smaller, whole)
    hedge = "Perhaps " if change.low < -_LARGE else ""
    return Advice(
        f"{hedge}{len(savings.drop)} of {total}, to save {savings.saved:.0%} of the {unit}",
        f"On held-out rows, that changed accuracy by {change.in_points()}.",
    )


def acceptance(marks: Marks, target: float) -> pd.DataFrame:
    """Return, by target accuracy, the threshold and what such thresholds did on other folds."""
    key, probabilities = marks.key_for(ENSEMBLE), marks.probabilities[ENSEMBLE]
    top, credit = key.confidence(probabilities), marks.credit[ENSEMBLE].to_numpy()

    def threshold(rows: Any, accuracy: float) -> float:
        rows = rows[key.answered[rows]]
        return abstention_threshold(
            top[rows], credit[rows] == 1, marks.groups[rows], error_rate=1 - accuracy
        )

    table = {}
    for accuracy in sorted({*_ACCURACIES, target}):
        accepted = np.zeros(len(top))
        for fit_rows, rows in marks.folds:
            accepted[rows] = key.answered[rows] & (top[rows] >= threshold(fit_rows, accuracy))
        share = key.mean(accepted)
        table[accuracy] = {
            "threshold": threshold(np.arange(len(top)), accuracy),
            "share": share,
            "accuracy": key.mean(accepted * credit) / share if share else np.nan,
        }
    found: pd.DataFrame = pd.DataFrame.from_dict(table, orient="index")
    met = (found["threshold"] < np.inf) & (found["share"] > 0)
    return found[met & (found.index > _accuracy_for_nothing(marks))]


def _accuracy_for_nothing(marks: Marks) -> float:
    """Return the commonest class's accuracy, if the ensemble is not shown to do better; else 0."""
    if COMMONEST not in marks.gains or marks.gains[COMMONEST].low > 0:
        return 0.0
    return float(marks.table["accuracy"][COMMONEST])


def on_accepting(marks: Marks, table: pd.DataFrame, target: float) -> Advice:
    wanted = f"at {100 * target:g}% accuracy"
    if target in table.index:
        threshold, share, accuracy = table.loc[target].to_numpy()
        return Advice(
            f"{share:.0%} of them, {wanted}",
            f"Accept an answer whose probability is at least {shown_threshold(threshold)}. "
            f"Held-out answers accepted in this way were right {accuracy:.1%} of the time."
            f"{_mislabelled(marks, threshold)}",
        )
    if target <= (for_nothing := _accuracy_for_nothing(marks)):
        return Advice(
            f"None: {100 * target:g}% is too low a target",
            f"The commonest class alone is right {for_nothing:.1%} of the time and misses every "
            "other class. The ensemble is not shown to do better.",
        )
    lower = table[table.index < target]
    instead = "".join(
        f" At {100 * accuracy:g}%, you can accept {share:.0%}."
        for accuracy, share in zip(lower.index[-1:], lower["share"].iloc[-1:], strict=True)
    )
    return Advice(f"None, {wanted}", f"These rows cannot show that any threshold is safe.{instead}")


def _mislabelled(marks: Marks, threshold: float) -> str:
    """Return a warning if much of the rare classes would be accepted with a wrong answer."""
    if not marks.rare_weight.any():
        return ""
    accepted = marks.key.confidence(marks.probabilities[ENSEMBLE]) >= threshold
    share = np.average(accepted * (1 - marks.credit[ENSEMBLE]), weights=marks.rare_weight)
    return (
        f" But they mislabel {share:.0%} of the rare classes." if share > _MANY_MISLABELLED else ""
    )


def shown_threshold(threshold: float) -> str:
    """Round up, keeping three digits of the distance from 1, so that no more is accepted."""
    digits = 2 + int(np.ceil(-np.log10(np.clip(1 - threshold, 1e-12, 0.99))))
    return f"{np.ceil(threshold * 10**digits) / 10**digits:.{digits}f}"


class Learning(NamedTuple):
    """What the ensemble does with fewer labels, and what the last doubling of them gained."""

    curve: pd.DataFrame
    accuracy_gain: Interval
    log_loss_gain: Interval


def learning(marks: Marks, ensemble: Any) -> Learning:
    """Cross-validate again, on nested shares of each fold's labelled questions."""
    data, folds = marks.validation
    folds = folds[: np.cumsum([len(rows) for _, rows in folds]).searchsorted(_ENOUGH_TO_SCORE) + 1]
    places = np.sort(np.concatenate([rows for _, rows in marks.folds[: len(folds)]]))
    key = answer_key(marks.data.rows(places))
    rank, taught = shuffled_ranks(data.X, 0)[0], data.labelled & data.X.answered.any(axis=1)
    found: list[Floats] = []
    sizes = []
    for share in (*_SHARES_OF_LABELS, 1):
        smaller = []
        for fit_rows, rows in folds:
            last = np.quantile(rank[fit_rows[taught[fit_rows]]], share)
            smaller.append((fit_rows[~taught[fit_rows] | (rank[fit_rows] <= last)], rows))
        sizes.append(np.mean([taught[fit_rows].sum() for fit_rows, _ in smaller]))
        if share < 1:
            found.append(marks.validation._replace(folds=smaller).probabilities(ensemble))
    half, whole = found[-1], marks.probabilities[ENSEMBLE][places]
    sample = Sample(marks.groups[places], key.weight)
    return Learning(
        pd.DataFrame([key.summary(p) for p in (*found, whole)]).assign(labels=sizes),
        sample.accuracy_gain(key.credit(whole), key.credit(half)),
        sample.mean(key.log_losses(half) - key.log_losses(whole)),
    )


def on_labelling(learned: Learning) -> Advice:
    gain = learned.accuracy_gain
    if gain.low > 0:
        answer = "Probably: accuracy is still rising"
    elif learned.log_loss_gain.low > 0:
        answer = "A little: the probabilities still improve"
    else:
        answer = "Hardly" if gain.high < 2 * _SLIGHT else "No sign of it yet"
    half, whole = learned.curve["labels"].iloc[-2:]
    return Advice(
        answer, f"From {half:,.0f} labels to {whole:,.0f}, accuracy changed by {gain.in_points()}."
    )
