"""Reading every column that could hold the gold answers. None may contradict another."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._storage.errors import ReadError, brief
from ..parsing.odd_rows import OddRows
from ..parsing.tables import is_blank, is_null
from .columns import is_tentative, name_it
from .gold import AmbiguousAnswers, folded
from .labels import answer_texts
from .sheet import Sheet

# From a column's cells to positions, noting the odd rows.
Resolver = Callable[[list[Any], OddRows], list[int | None]]
_POINT_ZERO = re.compile(r"-?\d+\.0")
# Beside another, these hold something else.
_LESSER = ("solution", "key", "correct", "y", "reference")


def agreed_positions(
    sheet: Sheet, resolve: Resolver, marked: list[int | None] | None = None
) -> list[int | None]:
    """Return the gold positions. One column may settle what another leaves open."""
    readable = {"options": marked} if marked else {}
    problems: list[ReadError] = []
    odd: OddRows = {}
    used, passed_over = [], []
    for name in sheet.layout.answer:
        values, own = sheet.column(name), OddRows()
        for row in sheet.odd:
            values[row] = None
        if not all(map(is_blank, values)):
            try:
                readable[sheet.spelling[name]] = resolve(values, own)
            except ReadError as error:
                if (
                    is_tentative(name)
                    and not isinstance(error, AmbiguousAnswers)
                    and "answer" not in sheet.chosen
                ):
                    passed_over.append(f"{brief(sheet.spelling[name])} is not used ({error})")
                    continue
                if not (readable or problems or isinstance(error, AmbiguousAnswers)):
                    raise  # A lesser column, such as "label", may hold anything; the best may not.
                problems.append(error)
                continue
        odd = {**own, **odd}
        used.append(name)
    if problems and not readable:
        raise problems[0]
    if not readable:
        sheet.doubts += passed_over
    sheet.layout = sheet.layout._replace(answer=used)
    gold = _merged(sheet, readable, lambda given: given[0] if len(set(given)) == 1 else None)
    sheet.odd.update({row: problem for row, problem in odd.items() if gold[row] is None})
    return gold


def agreed_texts(sheet: Sheet) -> list[Any]:
    """Return each free-form question's gold text, or its list of accepted ones."""
    names = [name for name in sheet.layout.answer if not all(map(is_blank, sheet.column(name)))]
    names = [name for name in names if name not in _LESSER] or names
    sheet.layout = sheet.layout._replace(answer=names or sheet.layout.answer)
    columns: dict[str, list[Any]] = {sheet.spelling[name]: [] for name in names}
    for name, texts in zip(names, columns.values(), strict=True):
        try:
            for value in sheet.column(name):
                texts.append(None if is_null(value) else answer_texts(value) or None)
        except ValueError as error:
            raise sheet.table.error(len(texts), error) from None
        # pandas writes whole numbers as 1.0 once their column has held a null.
        if all(_POINT_ZERO.fullmatch(text) for cell in texts for text in cell or ()):
            texts[:] = [cell and [text[:-2] for text in cell] for cell in texts]

    def union(given: list[list[str]]) -> list[str] | None:
        shared = set.intersection(*({folded(text) for text in texts} for texts in given))
        return list(dict.fromkeys(text for texts in given for text in texts)) if shared else None

    return [x[0] if x and len(x) == 1 else x for x in _merged(sheet, columns, union)]


def _merged(
    sheet: Sheet, columns: Mapping[str, Sequence[Any]], merge: Callable[[list[Any]], Any]
) -> list[Any]:
    if len(columns) < 2:
        return list(next(iter(columns.values()), [None] * len(sheet.records)))
    gold, conflicts = [], {}
    for row, cells in enumerate(zip(*columns.values(), strict=True)):
        given = {name: cell for name, cell in zip(columns, cells, strict=True) if cell is not None}
        gold.append(merge(list(given.values())) if given else None)
        if given and gold[-1] is None:
            conflicts[row] = (
                f"the columns {brief(list(given))} give different answers. Choose with "
                f"{name_it('answer')}."
            )
    # A slip in a large file is rarer than the errors of any model whose answers a column holds.
    if 100 * len(conflicts) > len(gold):
        raise sheet.table.error(min(conflicts), conflicts[min(conflicts)])
    sheet.odd.update(conflicts)
    return gold
