"""A few odd rows cost their labels. Many mean that the file was not understood."""

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from ..._storage.errors import ReadError
from ..._warnings import ReadWarning

OddRows = dict[int, str]  # What is wrong with each row
_NAMED = 10
_SUMMARY = re.compile(r"(?i)(?:(?:grand )?totals?|sum|mean|average|accuracy):?")


def are_few(n_odd: int, n_rows: int) -> bool:
    return n_odd == 0 or (n_odd <= max(2, n_rows / 10) and 2 * n_odd < n_rows)


def refuse_many(odd: Mapping[int, str], n_rows: int, place: Callable[[int], str]) -> None:
    if not are_few(len(odd), n_rows):
        others = f" {len(odd):,} of {n_rows:,} rows have such a fault." * (len(odd) > 1)
        raise ReadError(f"{place(min(odd))}: {odd[min(odd)]}{others}")


def is_summary(record: Mapping[str, Any]) -> bool:
    """Tell a row of totals, as a spreadsheet may end with."""
    return _SUMMARY.fullmatch(str(next(iter(record.values()), ""))) is not None


def warn_of_odd_rows(
    odd: Mapping[int, str], place: Callable[[int], str], fate: str = "left unlabelled"
) -> None:
    rows = sorted(odd)
    messages = [f"{place(row)}: {fate}, since {odd[row]}" for row in rows[:_NAMED]]
    if rest := rows[_NAMED:]:
        messages.append(f"{place(rest[0])}: {fate} too, as are {len(rest) - 1:,} more.")
    for message in messages:
        warnings.warn(message, ReadWarning, stacklevel=2)
