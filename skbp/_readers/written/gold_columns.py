"""Which of several columns in a table of answers is the gold. Their order never decides."""

from contextlib import suppress
from typing import Any

from ..._answers.numbers import number_key
from ..._storage.errors import ReadError, brief
from ..parsing.tables import Table, is_null, spread
from ..questions.columns import name_it
from ..questions.options import options_in
from .entries import letter_position
from .kinds import bare_gold

_LONGEST = 100


def gold_column(table: Table, columns: list[str], options: list[str]) -> str:
    """Return one of the columns that are named as the gold, if they all say the same."""

    def cells(column: str) -> list[Any]:
        return [cell for x in spread(table.records) if not is_null(cell := x.get(column))]

    filled = [column for column in columns if cells(column)] or columns
    # A worked solution may stand beside the answer.
    filled = [x for x in filled if not any(len(str(c)) > _LONGEST for c in cells(x))] or filled
    # Letters lead, since they alone cannot be misread.
    first, *others = sorted(filled, key=lambda column: None in map(letter_position, cells(column)))
    for other in others:
        pairs = [
            (_keys(x[first], x, options), {*map(number_key, bare_gold(x[other]))})
            for x in table.records
            if not (is_null(x.get(first)) or is_null(x.get(other)))
        ]
        if 100 * sum(own.isdisjoint(theirs) for own, theirs in pairs) > len(pairs):
            raise ReadError(
                f"{table.name}: the columns {brief([first, other])} give different gold answers. "
                f"Choose with {name_it('gold')}."
            )
    return first


def _keys(gold: Any, record: dict[str, Any], options: list[str]) -> set[str]:
    """Return the ways in which another column could say the same."""
    texts = bare_gold(gold)
    if len(texts) == 1 and (position := letter_position(texts[0])) is not None:
        texts += [str(position), str(position + 1)]
        with suppress(ValueError, IndexError):
            texts.append(options_in(record, options).texts[position])
    return {number_key(text) for text in texts}
