"""A leaderboard as a plot, and as one self-contained HTML page."""

import os
from importlib.resources import files
from typing import TYPE_CHECKING

import jinja2
import numpy as np
from matplotlib.axes import Axes

from .._storage.atomic import atomic_write
from . import leaderboard_wording as wording
from .exhibits import text_columns
from .plots import BLUE, GREY, as_percent, axes_of, plain_labels
from .report import svg_address

if TYPE_CHECKING:
    from .leaderboard import Leaderboard

_WIDTH = 7.0  # Inches.


def plot_intervals(board: "Leaderboard", *, ax: Axes | None = None) -> Axes:
    table, ax = board.table, axes_of(ax, (_WIDTH, _height(board)))
    name, prefix = board._ranked_by, board._prefixes[board._ranked_by]
    places, checked = np.arange(len(table)), table["checked"].to_numpy() > 0
    value, low, high = table[[name, f"{prefix}low", f"{prefix}high"]].to_numpy().T
    ax.plot(value, places, "o", color=BLUE, markersize=4.5, zorder=3)
    ax.hlines(places[checked], low[checked], high[checked], color=BLUE, linewidth=1.4)
    ax.set_xlim(ax.get_xlim())  # The intervals of unchecked systems may run off the plot.
    if board.n_checked and not checked.all():
        unchecked = places[~checked], low[~checked], high[~checked]
        ax.hlines(*unchecked, color=GREY, linestyle=":", linewidth=1.2, label="no checked row")
        ax.legend(
            frameon=False, fontsize=8, loc="upper right", bbox_to_anchor=(1, 0), borderaxespad=2
        )
    ax.set_yticks(places, plain_labels(table.index), size=8)
    ax.set_ylim(len(table) - 0.4, -0.6)
    ax.grid(axis="x", color="#e6e6e6")
    ax.tick_params(labelsize=8, length=0, labeltop=len(table) > 25)
    measure = "Strength in Elo points" if name == "strength" else board._measure.capitalize()
    whose = f"with {100 * board.confidence:g}% intervals" if board.n_checked else "by the judges"
    ax.set_title(f"{measure}, {whose}", size=9)
    if board._measure == "pass rate":
        as_percent(ax.xaxis)
    return ax


def write_page(board: "Leaderboard", path: str | os.PathLike[str]) -> None:
    comparison, body = (
        files(__package__).joinpath(name).read_text(encoding="utf-8")
        for name in ("report.html", "leaderboard.html")
    )
    # The two reports share their macros and their style.
    head = comparison.partition("<body>")[0].replace("skbp comparison", "skbp leaderboard")
    page = jinja2.Template(head + body, autoescape=True).render(
        board=board,
        wording=wording,
        text_columns=text_columns,
        picture=svg_address(_plot_wide, board, height=_height(board)),
    )
    with atomic_write(path) as file:
        file.write(page.encode(errors="replace"))


def _plot_wide(board: "Leaderboard", *, ax: Axes) -> None:
    if figure := plot_intervals(board, ax=ax).get_figure(root=True):
        figure.set_figwidth(_WIDTH)


def _height(board: "Leaderboard") -> float:
    return 1 + min(0.3 * len(board.table), 1.5 + 0.14 * len(board.table))
