"""Tables of answers or replies: long, with a row per answer, or wide, with a column per model."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from ..._data.cells import as_text
from ..._data.fields import spelling_key
from ..._storage.errors import brief
from ..parsing.files import stem
from ..parsing.grids import RAGGED
from ..parsing.odd_rows import OddRows, is_summary, refuse_many, warn_of_odd_rows
from ..parsing.spellings import plain_id
from ..parsing.tables import Table, is_blank, is_null, squeezed
from ..questions.fields import as_passage
from ..questions.options import options_in
from ..scores.scale import as_number
from .entries import Entry, Question, stop_problem
from .layouts import Layout, holds_replies


def read(files: dict[Path, list[tuple[Table, Layout]]], parse_all: bool) -> Iterator[Entry]:
    stems = Counter(map(stem, files))
    is_shared = max(stems.values(), default=0) > 1
    by_domain = _ids_restart([pair for pairs in files.values() for pair in pairs])
    for path, tables in files.items():
        for table, layout in tables:
            # Files with no model column are <model>.csv, or <model>/<task>.csv.
            model, task = stem(path), None
            if is_shared and not layout.keys() & {"model", "models"}:
                model, task = path.absolute().parent.name, stem(path)
            if len(stems) == 1:
                task = None
            if by_domain:
                layout = {**layout, "task": layout["domain"]}
            if "models" in layout:
                yield from _wide(table, layout, parse_all)
            else:
                yield from _long(table, layout, model, task, parse_all)


def _ids_restart(tables: list[tuple[Table, Layout]]) -> bool:
    """Tell whether one id stands for a question in each of several domains."""
    if not all(layout.get("id") and layout.get("domain") for _, layout in tables):
        return False
    pairs = {
        (str(record.get(layout["id"][0])), spelling_key(str(domain)))
        for table, layout in tables
        for record in table.records
        if not is_blank(domain := record.get(layout["domain"][0]))
    }
    return len(pairs) > len(dict(pairs))


def whole_rows(table: Table) -> Table:
    """Leave out a few rows whose cells do not stand under their columns, and a row of totals."""
    odd = {row: x[RAGGED] for row, x in enumerate(table.records) if RAGGED in x}
    refuse_many(odd, len(table.records), table.place)
    if len(table.records) > 2 and is_summary(table.records[-1]):
        odd[len(table.records) - 1] = "it holds totals, and is no question."
    warn_of_odd_rows(odd, table.place, "skipped")
    if not odd:
        return table
    kept = [row for row in range(len(table.records)) if row not in odd]
    return table._replace(
        numbers=[table.numbers[row] for row in kept], records=[table.records[row] for row in kept]
    )


def _cell(record: dict[str, Any], layout: Layout, meaning: str) -> Any:
    value = record.get(layout[meaning][0]) if layout.get(meaning) else None
    return None if value is None or is_blank(value) else value


def _name(record: dict[str, Any], layout: Layout, meaning: str) -> str | None:
    value = _cell(record, layout, meaning)
    return None if value is None else as_text(value).strip()


def _question(table: Table, row: int, layout: Layout, task: str | None, counted: str) -> Question:
    record, options = table.records[row], None
    try:
        if not all(is_blank(record.get(name)) for name in layout.get("options", ())):
            options = options_in(record, layout["options"]).texts
        elif count := _name(record, layout, "n_options"):
            options = list(ascii_uppercase[: int(float(count))])
    except (ValueError, OverflowError) as error:
        raise table.error(row, f"the options cannot be read: {error}") from None
    text, id_ = _name(record, layout, "question"), _name(record, layout, "id")
    if id_ is None and layout.get("id"):
        raise table.error(
            row, f"the column {brief(layout['id'][0])} is empty. Give every row an id."
        )
    if text is not None and squeezed(layout["question"][0]) != "prompt":
        passages = (as_passage(record.get(name)) for name in layout.get("context", ()))
        text = "\n".join([*filter(None, passages), text])
    if "task" in layout:
        task = spelling_key(_name(record, layout, "task") or "")
    # Different questions may share a stem.
    id_ = plain_id(id_ or counted) or (text and " | ".join([text, *sorted(options or ())]))
    if not id_:
        raise table.error(row, "nothing says which question this is. Add a column named id.")
    return Question(
        f"{task}/{id_}" if task else id_,
        # Prompts differ from model to model.
        None if text is None or squeezed(layout["question"][0]) == "prompt" else text,
        options,
        _cell(record, layout, "gold"),
        _name(record, layout, "domain") or task,
        _name(record, layout, "group"),
    )


def _confidences(table: Table, column: str | None) -> list[float | None]:
    stated: list[float | None] = [None] * len(table.records)
    odd = OddRows()
    for row, record in enumerate(table.records if column else ()):
        if not is_null(value := record.get(column or "")):
            with suppress(ValueError):
                stated[row] = number if (number := as_number(value)) >= 0 else None
            if stated[row] is None:
                odd[row] = f"the confidence {brief(value)} is no number from 0 up. Correct it."
    refuse_many(odd, len(stated), table.place)
    warn_of_odd_rows(odd, table.place, "read without a confidence")
    return stated


def _samples(table: Table, row: int, column: str) -> list[Any]:
    cell = table.records[row].get(column)
    samples = (cell or [None]) if isinstance(cell, list) else [cell]
    if any(isinstance(sample, list | dict) for sample in samples):
        raise table.error(row, f"{brief(column)} is {brief(cell)}. Write each answer as text.")
    return samples


def _wide(table: Table, layout: Layout, parse_all: bool) -> Iterator[Entry]:
    named = {squeezed(name): name for name in table.columns}
    models = layout["models"]
    are_replies = [parse_all or holds_replies(table, name) for name in models]
    stated = [_confidences(table, named.get(f"{squeezed(name)}confidence")) for name in models]
    rows: dict[tuple[str, str | None], int] = {}
    for row, record in enumerate(table.records):
        place, question = table.place(row), _question(table, row, layout, None, str(row))
        if rows.setdefault((question.id, _name(record, layout, "sample")), row) != row:
            raise table.error(
                row,
                f"the id {brief(question.id)} is repeated. Give each row its own, or number the "
                "repeats of a question in a column named sample.",
            )
        for model, is_reply, own in zip(models, are_replies, stated, strict=True):
            for written in _samples(table, row, model):
                yield Entry(place, question, model.strip(), written, is_reply, None, own[row])


def _long(
    table: Table, layout: Layout, file_model: str, task: str | None, parse_all: bool
) -> Iterator[Entry]:
    meaning = "reply" if "answer" not in layout or (parse_all and "reply" in layout) else "answer"
    column = layout[meaning][0]
    is_reply = meaning == "reply" or parse_all or holds_replies(table, column)
    stated = _confidences(table, next(iter(layout.get("confidence", ())), None))
    # One model's rows are in the order of the questions, if nothing else tells them apart.
    by_order = not layout.keys() & {"model", "question"}
    rows: dict[tuple[str, str, str], int] = {}
    for row, record in enumerate(table.records):
        question = _question(table, row, layout, task, str(row) if by_order else "")
        if (model := _name(record, layout, "model") if "model" in layout else file_model) is None:
            raise table.error(row, "the model's name is empty. Fill it in, or remove the row.")
        sample = _name(record, layout, "sample")
        if sample is not None and rows.setdefault((question.id, model, sample), row) != row:
            raise table.error(
                row,
                f"sample {brief(sample)} of {brief(model)} on {brief(question.id)} is repeated. "
                "Remove one, or give each question its own id.",
            )
        problem = stop_problem(_cell(record, layout, "finish_reason"))
        for written in _samples(table, row, column):
            yield Entry(table.place(row), question, model, written, is_reply, problem, stated[row])
