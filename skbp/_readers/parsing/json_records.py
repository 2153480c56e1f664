"""JSON and JSON Lines as records."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ..._storage import limits
from ..._storage.errors import ReadError, brief

# Decimals stay as written: the option 1.50 must not become 1.5.
_DECODER = json.JSONDecoder(parse_float=str)
_SPACE = re.compile(r"\s*")


def json_records(name: str, text: str) -> tuple[str, Sequence[int], list[dict[str, Any]]]:
    """Return the unit in which places are counted, each record's number, and the records."""
    values, lines = [], []
    position, counted, line = 0, 0, 1
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, position), position
        try:
            value, position = _DECODER.raw_decode(text, position)
        except RecursionError:
            raise _too_deep(f"{name}, line {line}") from None
        except ValueError as error:
            raise ReadError(
                f"{name}, line {getattr(error, 'lineno', line)}: not valid JSON "
                f"({getattr(error, 'msg', 'a number is too long')}). Mend that line; if it is the "
                "last, the file may be cut short."
            ) from None
        _check_nesting(value, name, line)
        values.append(value)
        lines.append(line)
    unit, numbers = "line", lines
    if len(values) == 1 and (inner := _unwrapped(values[0])) is not None:
        unit, numbers, values = "record", list(range(1, len(inner) + 1)), inner
    for number, value in zip(numbers, values, strict=True):
        if not isinstance(value, dict):
            raise ReadError(
                f"{name}, {unit} {number}: {brief(value)} is not a record. Write each as an "
                "object with named fields."
            )
    return unit, numbers, values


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
    lists = [p for p in parts if isinstance(p, list) and p and isinstance(p[0], dict)]
    is_record = keys & {"question", "options", "choices", "doc_id"}
    return lists[0] if len(lists) == 1 and not is_record else None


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
