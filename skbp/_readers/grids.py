"""CSV files and Excel sheets: grids of text, whose header must be found."""

from collections.abc import Collection, Iterator
from itertools import chain, islice
from statistics import median_low
from string import ascii_uppercase

import numpy as np

from .._storage.errors import ReadError, brief
from .cells import Columns, OddRows, squeezed
from .table import Table, warn
from .vocabulary import KNOWN

Row = tuple[int, list[str]]  # With its number

HEAD = 50  # Rows in which to look for a header
HEADERLESS = "question (no header)"


def find_header(head: list[list[str]], named: Collection[str]) -> tuple[int, list[str], int]:
    """Return the position of the first row of data, the columns' names, and how many are known.

    The header is the first full row with two known names or, since all may be the names of models,
    the first that is as full as those below it.
    """
    if not head:
        return 0, [], 0
    names = KNOWN | set(map(squeezed, named))
    rows = [[cell.strip() for cell in row] for row in head]
    filled = [sum(map(bool, row[1:])) + 1 for row in rows]  # pandas leaves its index unnamed.
    below = [median_low(filled[k + 1 :] or [0]) for k in range(len(rows))]
    full = [k for k in range(len(rows)) if 2 * filled[k] > below[k]][:8]
    known = {k: len({squeezed(cell[:100]) for cell in rows[k]} & names) for k in full}
    # "Exported:" and a date are as full as a header of two columns.
    widest = (k for k in full if filled[k] >= below[k] and not rows[k][0].endswith(":"))
    first = next(widest, full[0])
    start = next((k for k in full if known[k] > 1 and filled[k] >= filled[first] - 2), first)
    if start > first and filled[start] <= filled[first] and known[first]:
        start = first
    if known[start] < 2 and squeezed(rows[start][0]) not in KNOWN and (mmlu := _mmlu(rows[first:])):
        return first, mmlu, 2
    return start + 1, rows[start], known[start]


def _mmlu(rows: list[list[str]]) -> list[str] | None:
    """Return a header for MMLU's layout, which has none: a question, its options and a letter."""
    width = max(max((k + 1 for k, cell in enumerate(row) if cell), default=0) for row in rows)
    letters = list(ascii_uppercase[: width - 2])
    fits = [len(row) >= width and row[width - 1].strip("().").upper() in letters for row in rows]
    is_mmlu = 4 <= width <= 28 and fits[0] and 2 * sum(fits) > len(rows)
    return [HEADERLESS, *letters, "answer"] if is_mmlu else None


def grid_tables(
    name: str, unit: str, rows: Iterator[Row], named: Collection[str], size: int
) -> Iterator[Table]:
    """Yield the rows below the header, ``size`` at a time."""
    head = list(islice(rows, HEAD))
    start, header, _ = find_header([cells for _, cells in head], named)
    for number, cells in head[: max(start - 1, 0)]:
        if sum(map(bool, cells)) > max(sum(map(bool, header)) - 2, 2):  # Too full for a title
            warn(f"{name}, {unit} {number}: skipped, as it is above the header.")
    # The cells of a chunk go into one list, since a list per row keeps the garbage collector busy.
    numbers, cells, ragged, width = list[int](), list[str](), OddRows(), len(header)
    for number, row in chain(head[start:], rows):
        if row == header and width > 1:  # As where files were put end to end
            continue
        if len(numbers) == size:
            yield Table(name, unit, np.array(numbers), _columns(name, cells, header), ragged=ragged)
            numbers, cells, ragged = [], [], {}
        if len(row) != width:
            if any(map(str.strip, row[width:])) or any(header[len(row) :]):
                ragged[len(numbers)] = (
                    f"{len(row)} cells stand under {width} columns. Quote cells that hold the "
                    "separator, and keep empty ones."
                )
            row = [*row, *[""] * width][:width]
        numbers.append(number)
        cells += row
    if problem := ragged.get(len(numbers) - 1):
        raise ReadError(f"{name}, {unit} {numbers[-1]}: {problem} The file may be cut short.")
    if numbers:
        yield Table(name, unit, np.array(numbers), _columns(name, cells, header), ragged=ragged)


def _columns(name: str, cells: list[str], header: list[str]) -> Columns:
    grid = np.fromiter(map(str.strip, cells), object, len(cells)).reshape(-1, len(header))
    empty = grid == ""
    grid[empty] = None
    columns: Columns = {}
    for k, title in enumerate(header):
        if title or not empty[:, k].all():
            first = columns.setdefault(title or f"column {k + 1}", grid[:, k])
            if header.count(title) > 1 and (first != grid[:, k]).any():
                raise ReadError(f"{name}: two columns are headed {brief(title)}. Rename one.")
    return columns
