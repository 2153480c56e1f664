"""A comparison as one self-contained HTML page."""

import base64
import io
import os
import warnings
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure
from tqdm.auto import tqdm

from .._data.questions import as_questions
from .._estimators.economy.pool import Costs, priced_pool
from .._estimators.parameters import check_number
from .._storage.atomic import atomic_write
from . import advice, exhibits
from .comparison import Comparison
from .plots import plot_cost, plot_learning, plot_regimes, plot_reliability
from .rivals import ENSEMBLE
from .wording import readable

Parts = dict[str, Any]


def write_report(
    comparison: Comparison,
    path: str | os.PathLike[str],
    *,
    costs: Costs = None,
    target_accuracy: float = 0.95,
    questions: Any = None,
    progress: bool = True,
) -> None:
    """Write an HTML page that says what to do with this pool, and why.

    Its first screen answers four questions, each from held-out rows: whether fusing is worth it,
    which models can be dropped, how many rows can be accepted unchecked, and whether more labels
    would help. The page needs no network and runs no script.

    Parameters
    ----------
    comparison : Comparison
        From :func:`compare`.
    path : str or path-like
        The file to write.
    costs : sequence or mapping of float, optional
        Each model's cost per question, in order or by name. By default each call costs 1.
    target_accuracy : float, default=0.95
        How often the rows that are accepted unchecked must be right.
    questions : sequence of str or DataFrame, optional
        Every row that ``compare`` was given, as :class:`LogitExtractor` takes them. Their texts
        are shown beside the rows to look at.
    progress : bool, default=True
        Show a progress bar.

    See Also
    --------
    PoolSelector, CascadeClassifier, AbstainingClassifier : Act on the advice.
    """
    check_number("target_accuracy", target_accuracy, highest=1, exclusive=True)
    priced_pool(comparison.X, costs)  # Wrong costs are refused before any work is done.
    marks = comparison._marks
    table = _question_table(questions, len(marks.validation.data.X))
    steps: dict[str, Callable[[], Parts]] = {
        "tables and plots": lambda: _reasons(comparison, table)
    }
    if marks.can_tell:
        steps |= {
            "smaller pools": lambda: _dropping(comparison, costs),
            "thresholds": lambda: _accepting(comparison, target_accuracy),
            "fewer labels": lambda: _labelling(comparison),
        }
    parts: Parts = dict.fromkeys(["fusing", "dropping", "accepting", "labelling"], advice.TOO_FEW)
    with tqdm(steps.items(), "Report", unit="step", leave=False, disable=not progress) as bar:
        for name, step in bar:
            bar.set_postfix_str(name)
            parts |= step()
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        comparison=comparison, text_columns=exhibits.text_columns, **parts
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _question_table(questions: Any, n_rows: int) -> pd.DataFrame:
    table = pd.DataFrame(index=range(n_rows)) if questions is None else as_questions(questions)
    if len(table) != n_rows:
        raise ValueError(
            f"questions has {len(table)} rows, but compare was given {n_rows}. Give one for each."
        )
    return table


def _reasons(comparison: Comparison, questions: pd.DataFrame) -> Parts:
    marks, table = comparison._marks, comparison.table
    shown, best = readable(table), comparison.best_model
    ranked = (
        table[marks.measure][comparison.models].sort_values(ascending=False, kind="stable").index
    )
    parts: Parts = {
        "methods": shown.iloc[len(ranked) :].iloc[::-1].rename_axis("method"),
        "models": shown.loc[ranked].rename_axis("model"),
        "best_model": best,
        "ensemble": ENSEMBLE,
        "reliability": svg_address(plot_reliability, comparison),
        "regimes": svg_address(plot_regimes, comparison),
        **exhibits.rows_to_look_at(comparison, questions),
    }
    difference = marks.earned[ENSEMBLE] - marks.earned[best]
    parts["rescued"], parts["lost"] = int((difference > 0).sum()), int((difference < 0).sum())
    if marks.can_tell:
        parts["fusing"] = advice.on_fusing(marks, suspect_labels=bool(comparison._doubts))
    if comparison.X.domain is not None:
        parts["domains"] = exhibits.domains(comparison)
    if comparison.X.classes is not None:
        parts["confusions"] = exhibits.confusions(comparison)
    if hasattr(fitted := comparison._fitted, "model_table"):
        learned = fitted.model_table().set_axis(comparison.models).loc[ranked]
        parts["learned"] = exhibits.rounded(learned.dropna(axis=1, how="all")).rename_axis("model")
    return parts


def _dropping(comparison: Comparison, costs: Costs) -> Parts:
    marks, unit = comparison._marks, "calls" if costs is None else "cost"
    savings = comparison._savings(costs)
    return {
        "dropping": advice.on_dropping(marks, savings, unit),
        "savings": savings,
        "unit": unit,
        "pools": exhibits.pools(savings),
        "cost": svg_address(plot_cost, savings.curve),
    }


def _accepting(comparison: Comparison, target: float) -> Parts:
    table = advice.acceptance(comparison._marks, target)
    return {
        "accepting": advice.on_accepting(comparison._marks, table, target),
        "thresholds": exhibits.thresholds(table),
    }


def _labelling(comparison: Comparison) -> Parts:
    learned = advice.learning(comparison._marks, comparison._ensemble)
    return {
        "labelling": advice.on_labelling(learned),
        "learning": svg_address(plot_learning, learned.curve, height=2.8),
    }


def svg_address(plot: Callable[..., Any], data: Any, height: float = 3.6) -> str:
    """Return an SVG as a data address. Its text stays text, drawn in the browser's fonts."""
    svg = io.BytesIO()
    # matplotlib warns of glyphs that its own fonts lack, though the browser's will be used.
    ignoring = warnings.catch_warnings(action="ignore", category=UserWarning)
    with matplotlib.rc_context({"svg.fonttype": "none"}), ignoring:
        figure = Figure(figsize=(4.8, height), layout="constrained")
        plot(data, ax=figure.subplots())
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
