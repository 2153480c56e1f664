"""From a sheet to questions of one kind: with options, with classes, or free-form."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from ..._storage.errors import ReadError, brief
from ..parsing.odd_rows import OddRows, refuse_many, warn_of_odd_rows
from ..parsing.tables import is_blank, spread, squeezed
from .agreement import Resolver, agreed_positions, agreed_texts
from .columns import name_it
from .doubts import check_free_form, shared_passages, unused_answers, unused_texts
from .fields import as_passage, label, own_text, parse_question, with_context
from .gold import resolve_answers
from .inline import are_letters, split_inline, without_closing_stop
from .labels import class_finder, implied_options, resolve_classes
from .options import OddOptions, Options
from .sheet import Sheet


class Rows(NamedTuple):
    """A sheet's columns, as they go into the result."""

    question: list[str]
    options: list[list[str]] | None
    answer: list[Any]  # Positions among the options or the classes, or else texts
    origin: str  # Of the options: "columns", "inline", "implied" or "none"


def read_rows(sheet: Sheet, classes: list[Any] | None, allowed: list[str]) -> Rows:
    """Read the questions, their options and their answers. Doubts are left on the sheet."""
    layout, place = sheet.layout, sheet.table.place
    may_have_options = classes is None and "options" not in sheet.chosen
    origin = "columns" if layout.options or layout.distractors else "none"
    if origin == "none" and may_have_options and _has_inline_options(sheet):
        origin = "inline"
    if origin == "none" and "options" not in sheet.chosen:
        _spell_out_labels(sheet, classes)
    questions, options, known = _parse(sheet, origin != "none")
    refuse_many(sheet.odd, len(questions), place)
    if origin == "none" and may_have_options and (implied := _implied(sheet)):
        origin, options = "implied", [Options(implied)] * len(questions)
    as_classes = _options_as_classes(sheet, options, classes)
    allowed = ["text"] if sheet.named else allowed
    resolve = _resolver(sheet, options, None if as_classes else classes, allowed)
    gold: list[Any]
    if layout.distractors and not layout.options:
        gold, resolve = known, None
    elif resolve:
        gold = agreed_positions(sheet, resolve, known if set(known) != {None} else None)
    else:
        gold = agreed_texts(sheet)
        if may_have_options:
            check_free_form(sheet, gold)
    for row in sheet.odd:
        gold[row] = None
    warn_of_odd_rows(sheet.odd, place)
    sheet.doubts += [*unused_texts(sheet, questions, options), *shared_passages(sheet)]
    sheet.doubts += unused_answers(sheet, gold, resolve)
    if as_classes:
        gold = [k if k is None else row[k] for row, k in zip(as_classes, gold, strict=True)]
    if as_classes or origin == "none":
        return Rows(questions, None, gold, "none")
    texts = [list(option.texts) if origin == "implied" else option.texts for option in options]
    if all(map(are_letters, spread(texts))) and "options" not in sheet.chosen:
        sheet.doubts.append(
            f"the options are only letters. If their texts are elsewhere, use {name_it('options')}."
        )
    return Rows(
        questions, without_closing_stop(texts) if origin == "inline" else texts, gold, origin
    )


def labels(sheet: Sheet, names: list[str]) -> list[str | None]:
    """Return a column of ids, domains or groups."""
    found: list[str | None] = []
    try:
        for record in sheet.records if names else ():
            found.append(label(record, names))
    except ValueError as error:
        raise sheet.table.error(len(found), error) from None
    return found or [None] * len(sheet.records)


def _has_inline_options(sheet: Sheet) -> bool:
    records, found = spread(sheet.records), 0
    for record in records:
        with suppress(ValueError):
            found += bool(split_inline(own_text(record, sheet.layout)))
    return 2 * found > len(records)


def _parse(sheet: Sheet, with_options: bool) -> tuple[list[str], list[Options], list[int | None]]:
    """Return the texts, the options, and the gold positions that the options themselves give."""
    layout, questions, all_options, known = sheet.layout, [], [], []
    for row, record in enumerate(sheet.records):
        try:
            if with_options:
                question, options, gold = parse_question(record, layout)
                all_options.append(options)
                known.append(options.right if gold is None else gold)
            else:
                question = with_context(own_text(record, layout), record, layout)
        except ValueError as error:
            sheet.odd.setdefault(row, str(error))
            question, options = _salvaged(sheet, record, error)
            all_options += [options] * with_options
            known += [None] * with_options
        questions.append(question)
    return questions, all_options, known or [None] * len(questions)


def _salvaged(sheet: Sheet, record: dict[str, Any], error: ValueError) -> tuple[str, Options]:
    """Return what can be kept of an odd row, so that the rows still line up with the file's."""
    question, texts = "", error.texts if isinstance(error, OddOptions) else []
    with suppress(ValueError):
        question = as_passage(record.get(sheet.layout.question[0]))
        question = with_context(question, record, sheet.layout)
    if not texts:
        with suppress(ValueError):
            asked = {**record, sheet.layout.question[0]: "?"}
            texts = parse_question(asked, sheet.layout)[1].texts
    return question, Options(texts or [""])


def _spell_out_labels(sheet: Sheet, classes: list[Any] | None) -> None:
    """Replace numbers by the names that the file gives them, unless the classes are others."""
    for column, names in sheet.table.label_names.items():
        name, by_number = squeezed(column), dict(enumerate(names))
        are_ours = classes is None or None not in map(class_finder(classes), names)
        if name in sheet.layout.answer and are_ours:
            sheet.named[name] = names
            for record in sheet.records:
                if type(record.get(name)) is int:
                    record[name] = by_number.get(record[name])


def _implied(sheet: Sheet) -> list[str] | None:
    for name in sheet.layout.answer:
        if name in sheet.named:
            sheet.layout = sheet.layout._replace(answer=[name])
            return sheet.named[name]
        values = sheet.column(name)
        if found := implied_options(values):
            options, well_known = found
            if not well_known:
                sheet.doubts.append(
                    f"no options are listed, so the {len(options)} answers that occur serve as "
                    f"such: {brief(options)}. Declare labels with classes= (--classes); for "
                    "free-form answers, say columns={'options': []} (--column options=)."
                )
            # Numbers beside the words count them in an order that the file does not give.
            rest = [other for other in sheet.layout.answer if not _holds_numbers(sheet, other)]
            sheet.layout = sheet.layout._replace(answer=rest)
            return options
    return None


def _holds_numbers(sheet: Sheet, name: str) -> bool:
    cells = [cell for cell in sheet.column(name) if not is_blank(cell)]
    return all(str(cell).lstrip("-").isdecimal() for cell in cells)


def _options_as_classes(
    sheet: Sheet, options: list[Options], classes: list[Any] | None
) -> list[list[int | None]]:
    """Return the class of every option, unless the options are a pair to judge."""
    if classes is None or not options:
        return []
    find = class_finder(classes)
    found = [[find(text) for text in row.texts] for row in options]
    whole = [row for k, row in enumerate(found) if k not in sheet.odd]
    if all(None not in row for row in whole):
        return found
    if len(classes) < 2 or any(len(row) != 2 for row in whole):
        raise ReadError(
            f"{sheet.table.name}: its questions have options of their own, which are not the "
            "classes. Leave out classes, or say columns={'options': []} (--column options=)."
        )
    return []


def _resolver(
    sheet: Sheet, options: Sequence[Options], classes: list[Any] | None, allowed: list[str]
) -> Resolver | None:
    place = sheet.table.place
    if classes is not None:
        resolve = partial(resolve_classes, classes=classes, paired=bool(options))
    elif options:
        resolve = partial(resolve_answers, options=options)
    else:
        return None

    def positions(values: list[Any], odd: OddRows) -> list[int | None]:
        return resolve(values, place=place, allowed=allowed, odd=odd)

    return positions
