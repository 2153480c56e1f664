"""What a table says of its items: their ids, texts, options and gold answers."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from .._answers.numbers import number_key
from .._data.arrays import AnyArray
from .._storage.errors import ReadError, brief
from .cells import (
    LISTS,
    Columns,
    OddRows,
    as_name,
    as_text,
    each,
    is_blank,
    or_else,
    sample,
    squeezed,
)
from .gold import AmbiguousAnswers, accepted_texts, class_finder, class_labels, option_positions
from .options import Options, parse_options
from .source import Settings
from .table import Table, refuse_many, warn, warn_of_odd_rows
from .vocabulary import MARKED, Header, Layout, headings, is_tentative, name_it

# From a column's cells to gold answers, noting the odd rows.
Resolver = Callable[[AnyArray, OddRows], AnyArray]

_LESSER = ("solution", "key", "correct", "y", "reference")  # Beside another, these hold no gold.
_VERDICTS = ("correct", "iscorrect", "wascorrect", "isgold")
_WINNERS = {"winnermodela": "model_a", "winnermodelb": "model_b", "winnertie": "tie"}
_TOTALS = re.compile(r"(?i)(?:(?:grand )?totals?|sum|mean|average|accuracy):?")
TRUE = {"1", "1.0", "true", "yes"}
FLAGS = TRUE | {"0", "0.0", "false", "no", "none", "n/a", "nan"}


@contextmanager
def header_of(table: Table, declared: Layout) -> Iterator[Header]:
    """Give the table's names, and report any trouble with them beside the whole list."""
    try:
        yield Header(table.columns, declared)
    except ReadError:
        raise
    except ValueError as error:
        raise ReadError(
            f"{table.name}: {error} It has {brief(list(table.columns))}. Name columns as in "
            f"{name_it('question')}."
        ) from None


def tidied(table: Table, classes: list[Any] | None) -> Table:
    """Spell out gold answers that the file marks in a column each, or stores as numbers."""
    columns = dict(table.columns)
    sides = {name: _WINNERS[squeezed(name)] for name in columns if squeezed(name) in _WINNERS}
    if len(sides) > 1:

        def winner(*flags: Any) -> str | None:
            marked = (x for x, flag in zip(sides.values(), flags, strict=True) if is_true(flag))
            return "; ".join(marked) or None

        columns.setdefault("winner", each(winner, *map(columns.pop, sides)))
    for name, names in table.label_names.items():
        if name in columns and (classes is None or None not in map(class_finder(classes), names)):
            columns[name] = each(dict(enumerate(names)).get, columns[name])
    return replace(table, columns=columns)


def is_predictions(table: Table) -> bool:
    """Tell a table that ``predict`` wrote."""
    names = table.columns.keys()
    has_chances = any(name.startswith(("p_", "probabilit", "candidates")) for name in names)
    is_ours = has_chances and not names.isdisjoint({"regime", "probability"})
    return is_ours and "answer" in names and "reason" not in names


def is_true(cell: Any) -> bool:
    return str(cell).strip().lower() in TRUE


def drop_verdicts(table: Table, header: Header) -> list[str]:
    """Set aside columns such as "correct" that say whether a model was right."""
    return [
        header.free.pop(key)
        for key in _VERDICTS
        if key in header.free and are_flags(sample(table.columns[header.free[key]]))
    ]


def are_flags(cells: Iterable[Any]) -> bool:
    return all(str(cell).strip().lower() in FLAGS for cell in cells)


def holding_classes(table: Table, names: Iterable[str], settings: Settings) -> list[str]:
    """Return those of some columns whose cells are mostly classes."""
    find = cache(class_finder(settings.classes or (), settings.ordered))

    def holds(name: str) -> bool:
        cells = sample(table.columns[name], 100)
        texts = (str(cell[0] if isinstance(cell, LISTS) and len(cell) else cell) for cell in cells)
        return 2 * sum(find(text) is not None for text in texts) > len(cells)

    return list(filter(holds, names)) if settings.classes else []


def checked_layout(table: Table, header: Header, settings: Settings) -> Layout:
    """Drop the meanings that a column's cells cannot have, unless the user has declared them."""

    def holds(name: str, kinds: Any) -> list[bool]:
        return [isinstance(cell, kinds) for cell in sample(table.columns[name])]

    def keep(meaning: str, test: Callable[[str], Any]) -> None:
        if meaning in layout and meaning not in settings.columns:
            layout[meaning] = list(filter(test, layout[meaning]))

    layout = dict(header.layout)
    keep("context", lambda name: not all(holds(name, int)))
    for meaning in ("id", "domain", "group", "key", "system"):  # A list of tags names nothing.
        keep(meaning, lambda name: not any(holds(name, (*LISTS, dict))))
    golds = holding_classes(table, layout.get("gold", ()), settings)
    domains = holding_classes(table, layout.get("domain", ()), settings)
    if golds:  # Beside the labels, an "answer" is what was labelled.
        keep("gold", lambda name: name in golds or re.search("(?i)gold|truth", name))
    if domains and "domain" not in settings.columns:  # As a domain, it would give the answer away.
        keep("domain", lambda name: name not in domains)
        layout.setdefault("gold", domains)
    return {meaning: names for meaning, names in layout.items() if names}


def item_names(table: Table, layout: Layout) -> Columns:
    """Return the items' ids, domains and groups, and what tells apart those that share an id."""

    def first(*cells: Any) -> str | None:
        return next(filter(None, map(as_name, cells)), None)

    def several(*cells: Any) -> tuple[str | None, ...]:
        return tuple(map(as_name, cells))

    parsers = {"id": as_key, "key": as_key, "system": several, "group": as_key, "domain": first}
    parsers |= {x: as_name for x in parsers if x != "system" and len(layout.get(x, ())) == 1}
    return {x: table.parsed(parse, layout[x]) for x, parse in parsers.items() if x in layout}


def as_key(*cells: Any) -> str | None:
    """Return the cells of one column, or of several, as one name."""
    return "/".join(filter(None, map(as_name, cells))) or None


def stored_items(table: Table, layout: Layout, odd: OddRows) -> Columns:
    """Return all but the gold of items that stand beside their responses."""
    items = item_names(table, layout)
    if "id" in items and (empty := pd.isna(items["id"])).any():
        problem = f"{brief(layout['id'][0])} is empty. Fill it in, or remove the row."
        raise table.error(empty.argmax(), problem)
    if "key" in items and not table.is_log:  # A blank turn is not the same as turn 2.
        items["key"] = or_else(items["key"], "")
    if "question" in layout or "judged" in layout:
        asked = {**layout, "question": [*layout.get("question", ()), *layout.get("judged", ())]}
        items["question"] = with_context(own_texts(table, asked, odd), table, asked, odd)
    if "options" in layout:
        items["options"] = listed_options(table, layout, odd)
    return items


def whole_rows(table: Table) -> Table:
    """Leave out a few rows whose cells do not stand under their columns, and a row of totals."""
    odd = dict(table.ragged)
    refuse_many(odd, len(table), table.place)
    last = next((column[-1] for column in table.columns.values()), None)
    if len(table) > 2 and _TOTALS.fullmatch(str(last)):
        odd[len(table) - 1] = "it holds totals, and is no question."
    warn_of_odd_rows(odd, table.place, "skipped")
    return table.rows(~np.isin(np.arange(len(table)), list(odd))) if odd else table


def own_texts(table: Table, layout: Layout, odd: OddRows) -> AnyArray:
    """Return the questions without their context."""

    def joined(*cells: Any) -> str:
        return "\n".join(filter(None, map(as_passage, cells)))

    columns = table.cells(layout["question"])
    return each(joined if len(columns) > 1 else as_passage, *columns, odd=odd)


def with_context(questions: AnyArray, table: Table, layout: Layout, odd: OddRows) -> AnyArray:
    """Put before each question every text that it may need, and that it does not hold already."""
    if not (names := layout.get("context")):
        return questions
    *titles, own = headings([*names, layout["question"][0]])

    def whole(question: str | None, *cells: Any) -> str:
        parts, question = list[str](), question or ""
        for title, text in zip(titles, map(as_passage, cells), strict=True):
            if text and (title or not (text in parts or (" " in text and text in question))):
                parts.append(title + text.rstrip("\n"))
        return "\n".join([*parts, own + question])

    return each(whole, questions, *table.cells(names), odd=odd)


def as_passage(cell: Any) -> str:
    """Return a text, or a list of paragraphs, turns or a table's rows as lines; "" if blank."""
    if type(cell) is str and cell.isascii():
        return "" if cell.isspace() else cell
    if isinstance(cell, Mapping):
        return "\n".join(f"{key}: {as_passage(item)}" for key, item in cell.items())
    if not isinstance(cell, LISTS):
        return "" if is_blank(cell) else as_text(cell)
    lines = []
    for item in cell:
        if isinstance(item, Mapping) and "content" in item:  # A chat's message
            speaker = f"{item['role']}: " if len(cell) > 1 and "role" in item else ""
            lines.append(speaker + as_passage(item["content"]))
        else:
            lines.append(" | ".join(map(as_passage, item if isinstance(item, LISTS) else [item])))
    return "\n".join(filter(None, lines))


def listed_options(table: Table, layout: Layout, odd: OddRows) -> AnyArray:
    """Return the options in one column or in a column each; None where all those are empty."""
    marked = squeezed(layout["options"][0]) in MARKED

    def parse(*cells: Any) -> Options | None:
        if all(map(is_blank, cells)) or isinstance(cells[0], Options):  # As a log gives them
            return cells[0] or None
        return parse_options(list(cells) if len(cells) > 1 else cells[0], marked)

    return each(parse, *table.cells(layout["options"]), odd=odd)


def resolver(table: Table, settings: Settings, options: AnyArray | None) -> Resolver | None:
    """Return what reads gold answers as classes or as positions; None if they are texts."""
    if settings.classes is not None:
        return partial(class_labels, settings, options is not None, table.place)
    if options is not None:
        return partial(option_positions, options, settings.formats, table.place)
    return None


def agreed_gold(
    table: Table,
    layout: Layout,
    resolve: Resolver | None,
    odd: OddRows,
    word: str,
    marked: AnyArray | None = None,
) -> AnyArray:
    """Read every column that could hold the gold. One may settle another, but not contradict it.

    ``word`` is what messages call the meaning, and ``marked`` what the options themselves say.
    """
    names = [name for name in layout.get("gold", ()) if sample(table.columns[name])]
    if resolve is None:
        names = [name for name in names if squeezed(name) not in _LESSER] or names
    readable = {} if marked is None or pd.isna(marked).all() else {"options": marked}
    ambiguity, faults = None, OddRows()
    for name in names:
        cells, own = table.columns[name].copy(), OddRows()
        cells[list(odd)] = None
        try:
            readable[name] = resolve(cells, own) if resolve else _texts(table, name)
            faults = own | faults
        except AmbiguousAnswers as error:
            ambiguity = ambiguity or error
        except ReadError as error:
            if readable or ambiguity:  # A lesser column may hold anything; the best may not.
                continue
            problem = f"{error} If {brief(name)} is not the gold, say {name_it(word, [])}."
            if word == "gold" or not is_tentative(name):
                raise ReadError(problem) from None
            warn(f"{table.name}: {brief(name)} is not used. {problem}")
    if ambiguity and not readable:
        raise ambiguity
    layout["gold"] = [name for name in names if name in readable] or layout.get("gold", [])
    gold, conflicts = next(iter(readable.values()), np.full(len(table), None)), OddRows()
    if len(readable) > 1:
        gold = each(partial(_merged, list(readable), word), *readable.values(), odd=conflicts)
    # A slip in a large file is rarer than the errors of any model whose answers a column holds.
    if 100 * len(conflicts) > len(gold):
        raise table.error(min(conflicts), conflicts[min(conflicts)])
    odd |= {row: problem for row, problem in (faults | conflicts).items() if gold[row] is None}
    gold[list(odd)] = None
    return gold


def _texts(table: Table, name: str) -> AnyArray:
    texts = table.parsed(lambda cell: accepted_texts(cell) or None, [name])
    # pandas writes whole numbers as 1.0 once their column has held a null.
    if all(re.fullmatch(r"-?\d+\.0", text) for cell in texts for text in cell or ()):
        return each(lambda cell: cell and tuple(text[:-2] for text in cell), texts)
    return texts


def _merged(names: list[str], word: str, *cells: Any) -> Any:
    given = {name: cell for name, cell in zip(names, cells, strict=True) if cell is not None}
    if len(set(given.values())) < 2:
        return next(iter(given.values()), None)
    if all(isinstance(cell, tuple) for cell in given.values()):
        if set.intersection(*({*map(number_key, texts)} for texts in given.values())):
            return tuple(dict.fromkeys(text for texts in given.values() for text in texts))
        # A letter may stand beside its position, and alone cannot be misread.
        letter, *others = sorted(given.values(), reverse=True)
        if re.fullmatch("[A-Z]", letter[0]):
            position = ord(letter[0]) - ord("A")
            if set(others) <= {letter, (str(position),), (str(position + 1),)}:
                return letter
    raise ValueError(
        f"the columns {brief(list(given))} give different answers. Choose with {name_it(word)}."
    )
