"""Finding the header of a CSV file or a sheet of questions, or standing in for a missing one."""

import re
from collections import Counter
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np

from ..._data.named_labels import find_name
from ..parsing.grids import HEADER_SEARCH_ROWS, Grid
from ..parsing.tables import squeezed
from .columns import NAMES, recognise

NO_HEADER = "(question without a header)"
_LONGEST_NAME = 100
# A note on how to fill a column in. "Answer (GPT-4)" says something else.
_NOTE = re.compile(
    r"(?i)(?<=\w)(?:\(s\))?(?: ?\(| - )(?=\w ?[-\u2013/,] ?\w\b|(?:letter|number|index|text"
    r"|required|optional|max|choose|e\.g)\b).*"
)
_Header = tuple[int, list[str]]


def find_header(
    chosen: dict[str, list[str]], classes: Sequence[Any] | None, grid: Grid
) -> _Header | None:
    """Return the index of the first row of data, and the columns' names."""
    head = [_without_notes(row, chosen) for row in grid.rows[:HEADER_SEARCH_ROWS]]
    texts_only = None
    for index, row in enumerate(head):
        try:
            layout = recognise(row, chosen)
        except ValueError:
            if not chosen and {squeezed(cell) for cell in row} & set(NAMES["question"]):
                return _named(head, index)  # A header with a fault, which reading it will name.
            continue
        if layout.question and (layout.options or layout.answer or layout.distractors):
            return _named(head, index)
        if layout.question and texts_only is None and _heads_the_rest(head, index):
            texts_only = _named(head, index)
    if chosen.keys() & {"question", "answer"} or chosen.get("options"):
        return texts_only
    if classes is not None:
        return texts_only or _text_and_label(head, classes)
    if texts_only and texts_only[0] == 1:
        return texts_only
    return _question_options_letter(head) or texts_only


def _without_notes(row: list[str], chosen: dict[str, list[str]]) -> list[str]:
    """Return "Answer (A-D)" as "Answer", where that is no other column's name."""
    bare = [_NOTE.sub("", cell) if len(cell) < _LONGEST_NAME else cell for cell in row]
    kept = {squeezed(name) for names in chosen.values() for name in names}
    counts = Counter(bare)
    return [
        short if short != cell and counts[short] == 1 and squeezed(cell) not in kept else cell
        for cell, short in zip(row, bare, strict=True)
    ]


def _named(head: list[list[str]], index: int) -> _Header:
    """Name the columns that hold something under an empty cell, so that they are not overlooked."""
    below = head[index + 1 :]
    return index + 1, [
        name or (f"column {k + 1}" if any(any(row[k : k + 1]) for row in below) else "")
        for k, name in enumerate(head[index])
    ]


def _heads_the_rest(head: list[list[str]], index: int) -> bool:
    """Tell a header from a title, or from a row that happens to hold a column's name."""
    filled = [sum(map(bool, row)) for row in head]
    usual, _ = Counter(filled[index + 1 :] or [1]).most_common(1)[0]
    unnamed = not head[index][0] and any(row[0] for row in head[index + 1 :])  # As pandas' index
    return filled[index] + unnamed >= usual and max(filled[:index], default=0) <= max(usual - 1, 1)


def _question_options_letter(head: list[list[str]]) -> _Header | None:
    """Recognise MMLU's layout."""
    start = next((i for i, row in enumerate(head) if sum(map(bool, row)) > 2), len(head))
    width = max((np.flatnonzero(row)[-1] + 1 for row in head[start:]), default=0)
    letters = list(ascii_uppercase[: width - 2])
    ends = [row[width - 1].strip("().").upper() for row in head[start:] if len(row) >= width]
    fitting = sum(end in letters for end in ends)
    if 4 <= width <= 28 and ends[0] in letters and fitting > len(ends) / 2:
        return start, [NO_HEADER, *letters, "answer"]
    return None


def _text_and_label(head: list[list[str]], classes: Sequence[Any]) -> _Header | None:
    pairs = [row for row in head if len(row) == 2]
    if 2 * len(pairs) > len(head) and pairs[0] is head[0]:
        for k, header in enumerate((["label", "text"], ["text", "label"])):
            fits = [find_name(row[k], classes) is not None for row in pairs]
            if fits[0] and 2 * sum(fits) > len(fits):
                return 0, header
    return None
