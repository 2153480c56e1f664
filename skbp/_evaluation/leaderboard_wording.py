"""A leaderboard in words, and its tables as rounded text."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from .leaderboard import Leaderboard

_MOST_NAMED = 5


def findings(board: "Leaderboard") -> dict[str, tuple[str, str]]:
    """Return a short answer, and its reason, for each question that a reader has."""
    if not board.n_checked:
        leaders = _some(board.table.index[board.table["rank"] == 1])
        taught = f" ({board._n_taught:,} picked for a reason do not count)" * bool(board._n_taught)
        return {
            "Which system is best?": (f"The judges put {leaders} first.", "That is by their mean."),
            "Would people agree?": (
                "Whether people agree is not known.",
                f"No row was checked at random{taught}, so there are no intervals, and no two "
                "systems are shown to differ. Have people check 100 rows drawn at random.",
            ),
        }
    return {
        "Which system is best?": _on_the_best(board),
        "Which systems can be told apart?": _on_pairs(board),
        "Would more labels help?": _on_labels(board),
        "Would the judges alone have said the same?": _on_judges(board),
    }


def _on_the_best(board: "Leaderboard") -> tuple[str, str]:
    table, show = board.table, number_format(board)
    name, top = table.index[0], table.iloc[0]
    figure = (
        f"Its {board._measure} is {show(top['score'])} ({100 * board.confidence:g}% interval "
        f"{show(top['low'])} to {show(top['high'])})."
    )
    rivals = table.index[1:][table["rank_low"].iloc[1:] == 1]
    if top["rank_high"] == 1:
        return f"{name} is the best.", figure
    if not len(rivals):
        return f"{name} leads.", figure
    return f"{name} leads, but may not be the best.", (
        f"{figure} Also in the running: {_some(rivals)}."
    )


def _on_pairs(board: "Leaderboard") -> tuple[str, str]:
    table, apart = board.table, board.differences["apart"]
    count, pairs = int(apart.sum()) // 2, len(apart) // 2
    if count == 0:
        answer, reason = "No two systems can be told apart.", "The order is only a best guess."
    elif count == pairs:
        answer, reason = "Every two systems can be told apart.", "The order is settled."
    else:
        name = table["rank_high"].idxmin()
        answer = f"{count:,} of the {pairs:,} pairs can be told apart."
        reason = f"{name} is better than {_some(beaten_by(board, name))}."
    if len(unchecked := table.index[table["checked"] == 0]):
        reason += f" No row was checked for {_some(unchecked)}, whose scores could be anything."
    if board._prompts_differ:
        reason += " The systems did not all answer the same prompts, and some may have had easier."
    return answer, reason


def _on_labels(board: "Leaderboard") -> tuple[str, str]:
    so_far = f"So far, {board.n_checked:,} of the {board.n_rows:,} rows were checked at random."
    if board._n_taught:
        so_far += f" Another {board._n_taught:,}, picked for a reason, only taught the fit."
    next_ones, every = _neighbours(board)["more_labels"], board.differences["more_labels"]
    if not next_ones.any():
        return "No more labels are needed.", so_far
    left = board.n_rows - board.n_checked
    (first, second), needed = next_ones[next_ones > 0].index[0], next_ones[next_ones > 0].iloc[0]
    if needed <= left:
        return f"About {_about(needed)} more labels would settle {first} against {second}.", so_far
    too_close = f"Settling {first} against {second} would take new prompts."
    if not len(within_reach := every[every.between(1, left)]):
        return "More labels are unlikely to settle more pairs.", f"{too_close} {so_far}"
    needed = within_reach.quantile(0.5, interpolation="lower")
    count = int((within_reach <= needed).sum()) // 2
    return (
        f"About {_about(needed)} more labels would settle {count:,} more pair{'s' * (count > 1)}.",
        f"{too_close} {so_far}",
    )


def _on_judges(board: "Leaderboard") -> tuple[str, str]:
    table = board.table
    moved = (table["judges_rank"] - table["rank"]).abs()
    if not moved.any():
        return "The judges alone give the same order.", "Their scores need not be people's."
    ranks = table["judges_rank"]
    refuted = (ranks < table["rank_low"]) | (ranks > table["rank_high"])
    name: Any = (moved[refuted] if refuted.any() else moved).idxmax()
    return (
        f"The judges alone rank {name} at {ranks[name]}, not {table['rank'][name]}.",
        "The checked rows rule that out." if refuted.any() else "That may still be right.",
    )


def beaten_by(board: "Leaderboard", name: Any) -> "pd.Index[Any]":
    """Return the systems that this one is shown to beat, the best first."""
    beaten = board._names[board._beats[board._names.get_loc(name)]]
    return board.table.index[board.table.index.isin(beaten)]


def readable(board: "Leaderboard") -> pd.DataFrame:
    """Return the table as rounded text."""
    table, show = board.table, number_format(board)
    columns = {
        "rank": _with_interval(table, "rank", "rank_", "{:.0f}".format),
        board._measure: _with_interval(table, "score", "", show),
    }
    if "strength" in table:
        columns["Elo"] = _with_interval(table, "strength", "strength_", "{:+z.0f}".format)
    if board.n_checked:
        columns["judges' rank"] = table["judges_rank"].map(str)
        columns["checked"] = table["checked"].map("{:,}".format)
    return pd.DataFrame({**columns, "rows": table["rows"].map("{:,}".format)})


def neighbours(board: "Leaderboard") -> pd.DataFrame:
    """Return each system's lead over the next, as text."""
    table = _neighbours(board)
    if "strength" in board.table:
        lead = _with_interval(table, "strength_difference", "strength_", "{:+z.0f}".format)
    else:
        lead = _with_interval(table, "difference", "", number_format(board, signed=True))
    left = board.n_rows - board.n_checked
    more = [
        "settled" if n == 0 else f"about {_about(n)}" if n <= left else "needs new prompts"
        for n in table["more_labels"]
    ]
    shown = {"next": table.index.get_level_values(1), "lead": lead.to_numpy(), "more labels": more}
    return pd.DataFrame(shown, board.table.index[:-1])


def wins(board: "Leaderboard") -> pd.DataFrame:
    """Return whom each system is shown to beat, for those that beat any."""
    beaten = {name: beaten_by(board, name) for name in board.table.index}
    texts = {
        name: _some(others) if len(others) <= _MOST_NAMED else _runs(board.table["rank"][others])
        for name, others in beaten.items()
        if len(others)
    }
    return pd.Series(texts, name="is better than", dtype=object).rename_axis("system").to_frame()


def favourites(board: "Leaderboard") -> pd.DataFrame:
    """Return the system that each judge rates most above its score, and most below."""
    favour, show = board.favour.dropna(axis=1, how="all"), number_format(board, signed=True)
    columns = {
        title: [f"{name} ({show(favour[judge][name])})" for judge, name in names.items()]
        for title, names in (("kindest to", favour.idxmax()), ("harshest on", favour.idxmin()))
    }
    return pd.DataFrame(columns, favour.columns.rename("judge"))


def number_format(board: "Leaderboard", *, signed: bool = False) -> Callable[[float], str]:
    """Return a format for scores that is fine enough to tell the systems apart."""
    sign = "+z" if signed else "z"
    if board._measure != "score":
        return f"{{:{sign}.1%}}".format
    span = np.ptp(board.table["score"].to_numpy()) or 1
    return f"{{:{sign},.{max(2 - int(np.floor(np.log10(span))), 0)}f}}".format


def _neighbours(board: "Leaderboard") -> pd.DataFrame:
    names = board.table.index
    return board.differences.reindex(pd.MultiIndex.from_arrays([names[:-1], names[1:]]))


def _with_interval(
    table: pd.DataFrame, name: str, prefix: str, show: Callable[[float], str]
) -> "pd.Series[str]":
    value, low, high = (table[column] for column in (name, f"{prefix}low", f"{prefix}high"))
    interval = " (" + low.map(show) + " to " + high.map(show) + ")"
    return value.map(show) + interval.where(low < high, "")


def _runs(ranks: "pd.Series[int]") -> str:
    runs = ranks.groupby((ranks.diff() > 1).cumsum()).agg(["min", "max"]).to_numpy()
    return "those ranked " + ", ".join(f"{a}" if a == b else f"{a} to {b}" for a, b in runs)


def _about(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}"


def _some(names: Iterable[Any], joined_by: str = "and") -> str:
    texts = [str(name) for name in names]
    if len(texts) > _MOST_NAMED + 1:
        texts[_MOST_NAMED:] = [f"{len(texts) - _MOST_NAMED} more"]
    return f" {joined_by} ".join(filter(None, [", ".join(texts[:-1]), texts[-1]]))
