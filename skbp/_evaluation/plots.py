"""Pictures of a comparison, of a cascade and of one question."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._data.logits import as_logits, model_names
from .._data.outcomes import in_sorted_order, leading
from .._data.text import printable
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .comparison import Comparison
from .rivals import ENSEMBLE, PAPER
from .wording import outcome_name

BLUE, _ORANGE, GREY, _GREEN = "#0072b2", "#d55e00", "#8c8c8c", "#009e73"  # Colour-blind safe.
_LONGEST_LABEL = 38
_MOST_DOMAINS, _MOST_MODELS = 60, 20


def plot_reliability(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot accuracy against confidence, for the ensemble, the best model and two rivals.

    See Also
    --------
    compare : Gives the comparison, with each method's calibration error.
    """
    ax = axes_of(ax)
    n_bins = int(np.clip(len(comparison.y) // 50, 3, 15))
    shown = {
        ENSEMBLE: BLUE,
        comparison.best_model: GREY,
        "mean probability": _GREEN,
        PAPER: _ORANGE,
    }
    lines = []
    for name, colour in shown.items():
        key = comparison._marks.key_for(name)
        confidence, accuracy, _ = key.reliability(comparison.probabilities[name], n_bins).T
        on_top = 3 if name == ENSEMBLE else 2
        lines += ax.plot(confidence, accuracy, "o-", color=colour, markersize=4, zorder=on_top)
    ax.axline((0.5, 0.5), slope=1, color="black", linestyle=":", linewidth=1)
    ax.legend(
        lines,
        plain_labels(shown),
        frameon=False,
        ncols=2 if len(comparison.best_model) < 25 else 1,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        fontsize=9,
    )
    ax.set(xlabel="Confidence", ylabel="Accuracy")
    as_percent(ax.xaxis, ax.yaxis)
    return ax


def plot_domains(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot the accuracy of the ensemble and the 20 best models in the 60 largest domains.

    Each domain's best score is in bold.

    See Also
    --------
    Comparison.by_domain : The figures, for every domain and model.
    """
    table = comparison.by_domain
    table = table.iloc[
        np.sort(np.argsort(-table.iloc[:, 0].to_numpy(), kind="stable")[:_MOST_DOMAINS])
    ]
    overall = comparison.table["accuracy"][comparison.models].sort_values(ascending=False)
    values = 100 * table.iloc[:, 1:][[ENSEMBLE, *overall.index[:_MOST_MODELS]]]
    cells = values.to_numpy()
    ax = axes_of(ax, (max(6.4, 3.9 + 0.33 * cells.shape[1]), 1.9 + 0.21 * len(cells)))
    ax.pcolormesh(cells, cmap="Blues", vmin=0, vmax=130, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(cells):
        weight = "bold" if value == cells[row].max() else "normal"
        colour = "white" if value > 80 else "black"
        ax.text(
            column + 0.5, row + 0.5, f"{value:.0f}",
            ha="center", va="center", size=8, weight=weight, color=colour,
        )  # fmt: skip
    rows = [
        f"{name} ({n})" for name, n in zip(plain_labels(table.index), table.iloc[:, 0], strict=True)
    ]
    ax.set_yticks(np.arange(len(rows)) + 0.5, rows, size=8)
    ax.xaxis.tick_top()
    ax.set_xticks(
        np.arange(cells.shape[1]) + 0.5, plain_labels(values.columns),
        size=8, rotation=40, ha="left", rotation_mode="anchor",
    )  # fmt: skip
    ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return ax


def plot_regimes(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Plot the accuracy of the ensemble and the best model in each regime, with its size.

    See Also
    --------
    Comparison.by_regime : The figures, for every model and method.
    """
    ax, table = axes_of(ax), comparison.by_regime
    counts, accuracy, places = table.iloc[:, 0], table.iloc[:, 1:], np.arange(len(table))
    shown = {ENSEMBLE: (-0.2, BLUE), comparison.best_model: (0.2, GREY)}
    bars = [ax.barh(places + dy, accuracy[n], 0.38, color=c) for n, (dy, c) in shown.items()]
    for group in bars:
        ax.bar_label(group, fmt="{:.0%}", padding=2, size=8)
    labels = [f"{name}\n{count:,} questions" for name, count in counts.items()]
    ax.set_yticks(places, labels, size=8)
    ax.invert_yaxis()
    ax.legend(bars, plain_labels(shown), frameon=False, loc="lower left", bbox_to_anchor=(0, 1))
    ax.set(xlabel="Accuracy", xlim=(0, 1.1))
    as_percent(ax.xaxis)
    return ax


def plot_cost(curve: pd.DataFrame | Mapping[str, Any], *, ax: Axes | None = None) -> Axes:
    """Plot a cascade's accuracy against its mean cost per question.

    ``curve`` is from :meth:`CascadeClassifier.curve` or :meth:`Comparison.cost_curve`.

    See Also
    --------
    CascadeClassifier : Asks models in turn.
    """
    ax, cost, accuracy = axes_of(ax), np.asarray(curve["cost"]), np.asarray(curve["accuracy"])
    ax.plot(cost, accuracy, color=BLUE, label="cascade")
    ax.plot(cost[0], accuracy[0], "o", color=GREY, label="its first model alone")
    ax.plot(cost[-1], accuracy[-1], "s", color=_ORANGE, label="whole pool")
    ax.legend(frameon=False, loc="lower right")
    unit = "Model calls" if np.allclose(cost, curve["calls"]) else "Cost"
    ax.set(xlabel=f"{unit} per question")
    _accuracy_axis(ax)
    return ax


def plot_learning(curve: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Plot held-out ``accuracy`` against the number of ``labels`` that were fitted on."""
    ax = axes_of(ax)
    ax.plot(curve["labels"], curve["accuracy"], "o-", color=BLUE)
    ax.set(xscale="log", xlabel="Labelled rows fitted on")
    ax.set_xticks(curve["labels"], curve["labels"].map("{:,.0f}".format))
    ax.minorticks_off()
    _accuracy_axis(ax)
    return ax


def plot_beliefs(
    ensemble: BPEnsembleClassifier, X: Any, row: int = 0, *, option: int | None = None,
    ax: Axes | None = None,
) -> Axes:  # fmt: skip
    """Plot how each model's belief in one option moved, round by round, on one question.

    ``option`` is a column of ``predict_proba``; by default it is the ensemble's answer.

    See Also
    --------
    BPEnsembleClassifier.explain : The figures.
    """
    question = in_sorted_order(as_logits(X)[[row]])
    if ensemble.models_ and set(ensemble.models_) <= set(question.models or ()):
        question = question[:, ensemble.models_]
    explanation = ensemble.explain(question, history=True)
    option = int(leading(question, explanation.probabilities)[0]) if option is None else option
    stages, steps = (
        [explanation.beliefs[0], explanation.refined_beliefs[0]],
        ["initial", "unchanged"],
    )
    if rounds := int(explanation.rounds[0]):
        stages[1:1] = explanation.history[0]
        steps = ["initial", "softened", *map(str, range(1, rounds + 1)), "sharpened"]
    answered = question.answered[0]
    ax = axes_of(ax, (8.0, 4.2))
    lines = ax.plot(np.array(stages)[:, answered, option], "o-", markersize=4)
    for number, line in enumerate(lines):
        line.set_linestyle(("-", "--", ":")[number // 10 % 3])  # The colours repeat after ten.
    lines.append(ax.axhline(explanation.probabilities[0, option], color="black", linestyle=":"))
    names = [*np.array(model_names(question), dtype=object)[answered], "final probability"]
    if len(lines) > _MOST_MODELS + 1:
        lines, names = lines[-1:], names[-1:]
    ax.legend(
        lines,
        plain_labels(names),
        frameon=False,
        fontsize=8,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
    )
    ticks = [t for t in range(len(steps)) if len(steps) < 14 or t % (len(steps) // 5) == 0]
    ax.set_xticks(ticks, [steps[t] for t in ticks], size=8)
    (label,) = plain_labels([outcome_name(question, 0, option)])
    ax.set(xlabel="Round", ylabel=f"Belief in {label}", ylim=(0, 1.02), title=explanation.regime[0])
    as_percent(ax.yaxis)
    return ax


def axes_of(ax: Axes | None, size: tuple[float, float] = (6.4, 4.2)) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt  # Only here, so that a report needs no display.

        _, ax = plt.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _accuracy_axis(ax: Axes) -> None:
    low, high = ax.get_ylim()
    # An axis of under three points would make noise look like a trend.
    high = min(max(high, (low + high + 0.03) / 2), max(high, 1.002))
    ax.set(ylabel="Accuracy", ylim=(min(low, high - 0.03), high))
    as_percent(ax.yaxis)


def as_percent(*axes: Any) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def plain_labels(labels: Iterable[Any]) -> list[str]:
    """Return users' names as short, printable text that matplotlib will not read as a formula."""
    texts = [printable(label) for label in labels]
    half = _LONGEST_LABEL // 2
    short = [t if len(t) <= _LONGEST_LABEL else f"{t[: half - 1]}…{t[-half:]}" for t in texts]
    return [text.replace("$", r"\$") for text in short]
