"""One table of questions, with what has been learned about it so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._storage.errors import ReadError, brief
from ..parsing.grids import RAGGED
from ..parsing.odd_rows import OddRows
from ..parsing.tables import Table, is_blank, spread, squeezed
from .columns import NAMES, Layout, recognise
from .fields import flattened
from .labels import class_finder
from .nesting import unnested
from .options import LISTS

NAME_THEM = (
    "Name the columns with columns={'question': ..., 'options': ...} (--column question=...)."
)


@dataclass
class Sheet:
    """Flat records under squeezed names, and the meanings of those names."""

    table: Table
    records: list[dict[str, Any]]
    spelling: dict[str, str]  # Each name as the file has it
    layout: Layout
    chosen: dict[str, list[str]]
    odd: OddRows
    doubts: list[str] = field(default_factory=list)
    named: dict[str, list[str]] = field(default_factory=dict)  # The labels that a column may hold

    def column(self, name: str) -> list[Any]:
        return [record.get(name) for record in self.records]

    def shown(self, names: Sequence[str]) -> list[str]:
        return [self.spelling.get(name, name) for name in names]

    @property
    def unused(self) -> list[str]:
        used = {name for names in self.layout for name in names}
        first = self.records[0]
        # A nested field is known by its parts.
        parents = {
            n for n, x in first.items() if type(x) is dict and x and n not in NAMES["options"]
        }
        return [name for name in self.spelling if name not in used and name not in parents]


def open_sheet(table: Table, chosen: dict[str, list[str]], classes: list[Any] | None) -> Sheet:
    """Flatten a table's records, and recognise its columns by their names and what they hold."""
    odd = {row: x.pop(RAGGED) for row, x in enumerate(table.records) if RAGGED in x}
    table, records = unnested(table), []
    try:
        for record in table.records:
            records.append(flattened(record))
    except ValueError as error:
        raise table.error(len(records), error) from None
    written = {squeezed(name): name for name in reversed(table.columns)}
    spelling = {name: written.get(name, name) for name in table._replace(records=records).columns}
    try:
        layout = _layout(list(spelling), records, chosen, classes)
    except ValueError as error:
        raise ReadError(
            f"{table.name}: {error} It has {brief(table.columns)}. {NAME_THEM}"
        ) from None
    sheet = Sheet(table, records, spelling, layout, chosen, odd)
    if "question" not in chosen and _is_numbering(records, layout.question[0]):
        sheet.doubts.append(
            "every question is just a number. If those number the rows, remove that column or "
            "head it id."
        )
    return sheet


def _layout(
    names: list[str],
    records: list[dict[str, Any]],
    chosen: dict[str, list[str]],
    classes: list[Any] | None,
) -> Layout:
    def is_filled(name: str) -> bool:
        return not all(is_blank(record.get(name)) for record in records)

    layout = recognise(names, chosen)
    if "question" not in chosen and layout.question:
        first = layout.question[0]  # It may be "Question #" beside "Question text", or empty.
        if _is_numbering(records, first) or not is_filled(first):
            others = [name for name in names if name != first]
            names = others if recognise(others, chosen).question else names
    if not layout.question:
        raise ValueError("no column is recognised as the question.")
    if classes is not None and "answer" not in chosen:
        spare = set(names) - {*layout.question, *layout.options, *layout.id, *layout.answer}
        spare -= {squeezed(name) for group in chosen.values() for name in group}
        others = [name for name in names if name in spare and not _is_suggestion(name)]
        for candidates in (layout.answer, others):
            if labels := [name for name in candidates if _holds_classes(records, name, classes)]:
                chosen = {**chosen, "answer": labels}
                break
    layout = recognise(names, chosen)
    if layout.options == ["answers"] and not layout.answer and "options" not in chosen:
        cells = [record.get("answers") for record in records]
        layout = recognise(names, chosen, answers_are_gold=_are_accepted_answers(cells))
    if "context" not in chosen:  # Under such a name, a number or a flag is no text.
        texts = [name for name in layout.context if not _holds_no_text(records, name)]
        layout = layout._replace(context=texts)
    for meaning in {"id", "domain", "group"} - chosen.keys():  # A list of tags names nothing.
        plain = [name for name in getattr(layout, meaning) if not _holds_several(records, name)]
        layout = layout._replace(**{meaning: plain})
    return layout


def _is_suggestion(name: str) -> bool:
    return name.startswith(("suggest", "pred", "model")) or name in NAMES["group"]


def _is_numbering(records: list[dict[str, Any]], name: str) -> bool:
    return all(str(record.get(name)).rstrip(".)").isdecimal() for record in records)


def _holds_no_text(records: list[dict[str, Any]], name: str) -> bool:
    return all(isinstance(record.get(name), bool | int) for record in records)


def _holds_several(records: list[dict[str, Any]], name: str) -> bool:
    return any(isinstance(record.get(name), (*LISTS, dict)) for record in spread(records))


def _holds_classes(records: list[dict[str, Any]], name: str, classes: list[Any]) -> bool:
    find = class_finder(classes)
    cells = spread([record[name] for record in records if not is_blank(record.get(name))])
    return 2 * sum(find(cell) is not None for cell in cells) > len(cells)


def _are_accepted_answers(cells: list[Any]) -> bool:
    """Tell lists of right answers from lists of options, which have two different texts each."""

    def is_accepted(cell: Any) -> bool:
        if isinstance(cell, dict):
            return "answer_start" in cell or is_accepted(cell.get("text", list(cell)))
        if not isinstance(cell, LISTS):
            return not (isinstance(cell, str) and set(cell) & set("[|;\n)"))
        spans = any(isinstance(item, dict) and "answer_start" in item for item in cell)
        return spans or len(set(map(str, cell))) < 2

    return 10 * sum(map(is_accepted, spread(cells))) > len(spread(cells))
