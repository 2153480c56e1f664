"""JSON and JSON Lines as records."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..._storage import limits
from ..._storage.errors import ReadError, brief

# Decimals stay as written: the option 1.50 must not become 1.5.
_DECODER = json.JSONDecoder(parse_float=str)
_SPACE = re.compile(r"\s*")


def json_table(
    name: str, text: str
) -> tuple[str, Sequence[int], list[dict[str, Any]], dict[str, Any]]:
    """Return the unit of places, each record's number, the records, and the fields beside them."""
    values, lines = [], []
    position, counted, line = 0, 0, 1
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except RecursionError:
            raise _too_deep(f"{name}, line {line}") from None
        except ValueError as error:
            rest = text[getattr(error, "pos", position) :][:20].partition("\n")[0]
            raise ReadError(
                f"{name}, line {getattr(error, 'lineno', line)}: not valid JSON at {rest!r} "
                f"({getattr(error, 'msg', 'a number is too long')}). Mend that line; if it is the "
                "last, the file may be cut short."
            ) from None
        if (
            text.count("[", counted, position) + text.count("{", counted, position)
            > limits.MAX_NESTING
        ):
            _check_nesting(value, name, line)
        values.append(value)
        lines.append(line)
    unit, numbers, shared = "line", lines, {}
    if len(values) == 1 and (inner := _unwrapped(values[0])) is not None:
        if isinstance(values[0], dict) and any(part is inner for part in values[0].values()):
            shared = {key: part for key, part in values[0].items() if part is not inner}
        unit, numbers, values = "record", list(range(1, len(inner) + 1)), inner
    values = [value if type(value) is dict else _named(value) for value in values]
    for number, value in zip(numbers, values, strict=True):
        if not isinstance(value, dict):
            raise ReadError(
                f"{name}, {unit} {number}: {brief(value)} is not a record. Write each as an "
                "object with named fields."
            )
    return unit, numbers, values, shared


def _named(value: Any) -> Any:
    """Name the parts of a bare text, or of a list such as [turns, questions, id]."""
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, list) or sum(map(_holds_records, value)) != 1:
        return value
    record: dict[str, Any] = {}
    for number, part in enumerate(value, 1):
        is_text = isinstance(part, list) or " " in str(part)
        name = "questions" if _holds_records(part) else "context" if is_text else "id"
        record[f"item {number}" if name in record else name] = part
    return record


def _holds_records(part: Any) -> bool:
    return isinstance(part, list) and bool(part) and isinstance(part[0], dict)


def _unwrapped(document: Any) -> list[Any] | None:
    """Return the records of a whole-file document, or None if it is itself one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    keys = {key.lower() for key in document}
    parts = list(document.values())
    if parts and all(isinstance(part, dict) for part in parts):
        # pandas writes a table column by column.
        by_column = keys & {"question", "model"} and all(p.keys() == parts[0].keys() for p in parts)
        if by_column or all(key.isdecimal() for part in parts for key in part):
            return [{name: part.get(row) for name, part in document.items()} for row in parts[0]]
        if "question" not in keys:
            return [{"id": key, **part} for key, part in document.items()]
    if document.keys() - {"index"} == {"columns", "data"}:  # Or its names apart from its rows.
        with suppress(TypeError, ValueError):
            names = list(map(str, document["columns"]))
            return [dict(zip(names, row, strict=True)) for row in document["data"]]
    lists = {key: part for key, part in document.items() if _holds_records(part)}
    if not lists or keys & {"question", "options", "choices", "doc_id"}:
        return None
    first, *others = lists.values()
    if not others:
        return first  # type: ignore[no-any-return]
    if any(2 * len(x[0].keys() & first[0].keys()) <= len(first[0]) for x in others):
        return None
    # Like records under several names, such as subjects. "field" is a last choice for the domain.
    return [
        {"field": key, **record} if isinstance(record, dict) else record
        for key, part in lists.items()
        for record in part
    ]


def _check_nesting(value: Any, name: str, line: int) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.MAX_NESTING):
        level = [
            child
            for item in level
            for child in (item.values() if type(item) is dict else item)
            if type(child) in (dict, list)
        ]
        if not level:
            return
    raise _too_deep(f"{name}, line {line}")


def _too_deep(place: str) -> ReadError:
    return ReadError(
        f"{place}: nested deeper than {limits.MAX_NESTING} levels. Flatten the records."
    )
