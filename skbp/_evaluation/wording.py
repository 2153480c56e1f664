"""A comparison in words, and its table as rounded text."""

from collections.abc import Sequence
from string import ascii_uppercase

import numpy as np
import pandas as pd

from .._data.logits import Logits
from .intervals import FEWEST_TO_TELL, Interval
from .marks import Marks, RareClassLoss
from .rivals import BEST_SINGLE, ENSEMBLE, MAJORITY, MOST_TYPICAL, WITHOUT_TEXT

ALWAYS_COMMONEST = "always giving the commonest class"
_MEASURES = {
    "macro_f1": "macro-F1",
    "kappa": "kappa",
    "log_loss": "log loss",
    "brier": "Brier",
    "calibration_error": "calibration error",
}


def verdict(marks: Marks, label_warnings: Sequence[str]) -> str:
    """Say whether the ensemble beats the best model and the commonest class, and at what cost."""
    accuracy, best, yardstick = marks.table[marks.measure], marks.best_model, marks.yardstick
    gain = marks.gains[yardstick]
    ours, theirs = accuracy[ENSEMBLE], accuracy[ENSEMBLE] - gain.estimate
    shown, graded = marks.figure, marks.data.graded
    figures = f"{'a mean quality of ' * graded}{shown(ours)} against {shown(theirs)} "
    figures += f"on {marks.key.weight.sum():,.0f} questions"
    if not marks.can_tell:
        sentences = [
            f"There are too few rows to tell whether the ensemble helps: {figures}. A verdict "
            f"needs {FEWEST_TO_TELL} independent, answered questions, and these are worth "
            f"{marks.n_independent}."
        ]
    else:
        rival = f"the best model, {best}" if yardstick == best else ALWAYS_COMMONEST
        sentences = [
            f"The ensemble {_claim(gain)} {rival}: {figures}, a difference of "
            f"{marks.difference(gain)}."
        ]
        if yardstick != best:
            sentences.append(f"The best model, {best}, has {accuracy[best]:.1%}.")
        elif shown(theirs) != shown(accuracy[best]):
            sentences.append(
                f"That model scored {shown(accuracy[best])} here; the {shown(theirs)} allows for "
                "its luck in coming first among close rivals."
            )
        if MOST_TYPICAL in accuracy:
            sentences.append(f"The {MOST_TYPICAL} answer has {shown(accuracy[MOST_TYPICAL])}.")
        sentences += text_earned(marks)
        if loss := marks.rare_class_loss:
            f1 = marks.table["macro_f1"]
            sentences.append(
                f"The ensemble's accuracy has a cost: {rare_recall(loss)}. Macro-F1 is "
                f"{f1[ENSEMBLE]:.3f} against {f1[loss.rival]:.3f}. If every class matters "
                "equally, fit with class_weight='balanced'."
            )
    if (marks.key_for(best).answered < marks.key.answered).any():
        sentences.append(
            f"Missing answers count as {'the worst given' if graded else 'wrong'}; always taking "
            f"the best model that did answer gives {shown(accuracy[BEST_SINGLE])}."
        )
    if silent := int((~marks.key.answered).sum()):
        sentences.append(f"No model answered {silent:,} of the rows, which count as wrong for all.")
    if label_warnings:
        sentences += ["These figures may mislead.", *label_warnings]
    return " ".join(sentences)


def text_earned(marks: Marks) -> list[str]:
    """Return a sentence on what the features added, if there were any."""
    if WITHOUT_TEXT not in marks.probabilities:
        return []
    if np.allclose(marks.probabilities[ENSEMBLE], marks.probabilities[WITHOUT_TEXT]):
        return ["The text earned nothing, so the ensemble does not use it."]
    ours, plain = marks.credit[[ENSEMBLE, WITHOUT_TEXT]].to_numpy().T
    return [
        f"Without the text the ensemble has {marks.table['accuracy'][WITHOUT_TEXT]:.1%}, so the "
        f"text earned {marks.sample.accuracy_gain(ours, plain).in_points()}."
    ]


def _claim(gain: Interval) -> str:
    if gain.low > 0:
        return "beats"
    return "loses to" if gain.high < 0 else "cannot be told apart from"


def rare_recall(loss: RareClassLoss) -> str:
    rival = f"a {MAJORITY}" if loss.rival == MAJORITY else "the best model"
    rare = "the rare class" if loss.n_classes == 1 else f"the {loss.n_classes} rare classes"
    return f"recall of {rare} is {loss.ours:.0%}, where {rival} has {loss.theirs:.0%}"


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Return the comparison's table as rounded text."""
    gains = table[["gain", "gain_low", "gain_high"]].to_numpy()
    shares = ["answered", "accuracy"] if table["answered"].min() < 1 else ["accuracy"]
    columns, form = {name: table[name].map("{:.1%}".format) for name in shares}, "{:+z.1f}"
    if "quality" in table:
        columns["quality"], form = table["quality"].map("{:z.3f}".format), "{:+z.3f}"
    else:
        gains = 100 * gains
    return pd.DataFrame(
        {
            **columns,
            "vs best model (95%)": [f"{form} ({form}, {form})".format(*g) for g in gains],
            **{
                title: table[name].map("{:z.3f}".format)
                for name, title in _MEASURES.items()
                if name in table
            },
        }
    )


def outcome_name(X: Logits, row: int, column: int) -> str:
    """Return what a column of the probabilities stands for on one row."""
    if X.classes is not None:
        return str(X.classes[column])
    if X.options is not None:
        texts = X.options[row]
        return str(texts[column]) if column < len(texts) else "none of the answers given"
    return f"option {ascii_uppercase[column] if X.shape[2] <= len(ascii_uppercase) else column}"
