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
from matplotlib.figure import Figure

from .._data.folds import question_groups
from .._estimators.economy.subsets import Costs
from .._storage.atomic import atomic_write
from .comparison import ENSEMBLE, Comparison, readable
from .plots import domains_size, plot_cost, plot_domains, plot_regimes, plot_reliability

_FEWEST_FOR_A_CASCADE = 12


def write_report(
    comparison: Comparison, path: str | os.PathLike[str], *, costs: Costs = None
) -> None:
    """Write the verdict, the table and the plots of a comparison to an HTML file.

    ``costs`` gives each model's cost per question for the cascade's curve; by default 1.
    """
    pictures = {
        "reliability": _picture(plot_reliability, comparison),
        "regimes": _picture(plot_regimes, comparison),
        "domains": _picture(plot_domains, comparison, domains_size(comparison)),
    }
    if comparison.X.shape[1] > 1 and question_groups(comparison.X).max() >= _FEWEST_FOR_A_CASCADE:
        pictures["cost"] = _picture(plot_cost, comparison.cost_curve(costs))
    template = files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True).render(
        comparison=comparison,
        table=readable(comparison.table),
        best_model=comparison.best_model,
        ensemble=ENSEMBLE,
        pictures=pictures,
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _picture(plot: Callable[..., Any], data: Any, size: tuple[float, float] = (5.4, 4.0)) -> str:
    """Return an SVG as a data address. Its text stays text, drawn in the browser's fonts."""
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=size, layout="constrained")
        plot(data, ax=figure.subplots())
        figure.savefig(svg, format="svg", bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
