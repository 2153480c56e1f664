"""JSON, JSON Lines and other nested records as flat tables."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from .._storage import limits
from .._storage.errors import ReadError, brief
from .cells import LISTS, Columns, is_blank, squeezed
from .table import Table, nulled
from .vocabulary import KNOWN, MEASURE, NAMES

Record = dict[str, Any]

_DECODER = json.JSONDecoder(parse_float=str)  # The option 1.50 must not become 1.5.
_NOT_SPACE = re.compile(r"\S")
_ASKS = {"question", "questiontext", "stem", "query", "q"}
_ABOUT_THE_FILE = {"name", "version", "canary", "keywords", "metrics", "preferredscore", "license"}
_PROBED = 20


def json_values(name: str, text: str, line: int = 1) -> tuple[list[Any], list[int]]:
    """Return the values in a text, and the line on which each starts."""
    values, lines, start, end = [], [], 0, 0
    while found := _NOT_SPACE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
            if text.count("[", start, end) + text.count("{", start, end) > limits.MAX_NESTING:
                _check_nesting(value)
        except RecursionError:
            raise ReadError(
                f"{name}, line {line}: nested deeper than {limits.MAX_NESTING} levels. Flatten it."
            ) from None
        except ValueError as error:
            position = getattr(error, "pos", start)
            line += text.count("\n", start, position)
            raise ReadError(
                f"{name}, line {line}: not valid JSON at {brief(text[position:][:20])} "
                f"({getattr(error, 'msg', 'a number is too long')}). Mend that line; if it is the "
                "last, the file may be cut short."
            ) from None
        values.append(value)
        lines.append(line)
    return values, lines


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(limits.MAX_NESTING + 1):
        inner = (x.values() if type(x) is dict else x for x in level if type(x) in (dict, list))
        if not (level := [child for children in inner for child in children]):
            return
    raise RecursionError


def json_tables(name: str, lines: Iterator[str], size: int) -> Iterator[Table]:
    """Yield JSON Lines ``size`` at a time, or a whole document."""
    chunk, done = list(islice(lines, size)), 0
    if len(chunk) < size or not re.fullmatch(r"\{.*\}\s*", chunk[0]):
        chunk += lines
    while chunk:
        values, numbers = json_values(name, "".join(chunk), done + 1)
        if not done and len(values) == 1 and (records := _unwrapped(values[0])) is not None:
            yield nested_table(name, "record", range(1, len(records) + 1), records)
        else:
            yield nested_table(name, "line", numbers, values)
        done, chunk = done + len(chunk), list(islice(lines, size))


def _unwrapped(document: Any) -> list[Any] | None:
    """Return the records of a whole-file document, or None if it is itself one record."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else None
    keys, parts = set(map(squeezed, document)), list(document.values())
    if parts and all(isinstance(part, dict) for part in parts) and parts[0]:
        if _is_by_column(document):
            rows = dict.fromkeys(row for part in parts for row in part)
            by_row = [{name: part.get(row) for name, part in document.items()} for row in rows]
            has_id = not keys.isdisjoint(NAMES["id"])
            return by_row if has_id else [{"id": k, **x} for k, x in zip(rows, by_row, strict=True)]
        if "question" not in keys:
            return [{"id": key, **part} for key, part in document.items()]
    if document.keys() - {"index"} == {"columns", "data"}:  # As pandas splits a table
        with suppress(TypeError, ValueError):
            return [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
    lists = {key: part for key, part in document.items() if _holds_records(part)}
    if not lists or keys & {"question", "options", "choices"}:
        return None
    first, *others = lists.values()
    if any(2 * len(x[0].keys() & first[0].keys()) <= len(first[0]) for x in others):
        return None
    shared = {
        key: part
        for key, part in document.items()
        if key not in lists and squeezed(key) not in (*_ABOUT_THE_FILE, *NAMES["id"])
    }
    # The names of several lists, such as subjects, serve as a last choice for the domain.
    return [
        _inherit(shared | {"list name": key} if others else shared, x) if isinstance(x, dict) else x
        for key, part in lists.items()
        for x in part
    ]


def _is_by_column(document: dict[str, Record]) -> bool:
    """Tell {column: {id: cell}}, which pandas writes, from {id: {column: cell}}."""
    outer, inner = list(document), list(next(iter(document.values())))
    for is_name in (lambda key: squeezed(key) in KNOWN, lambda key: not key.isdecimal()):
        if any(map(is_name, outer)) != any(map(is_name, inner)):
            return any(map(is_name, outer))
    # Ids differ only in their digits, and the names of models in more.
    shapes = [len({re.sub(r"\d+", "", key) for key in keys}) for keys in (outer, inner)]
    if (shapes[0] == 1) != (shapes[1] == 1) and min(len(outer), len(inner)) > 1:
        return shapes[1] == 1
    return len(inner) > 3 * len(outer) and len(outer) > 1


def _holds_records(part: Any) -> bool:
    return isinstance(part, list) and bool(part) and isinstance(part[0], dict)


def nested_table(name: str, unit: str, numbers: Sequence[int], values: list[Any]) -> Table:
    """Return a row per question, with a column such as ``parent.child`` per nested field."""
    records = [value if type(value) is dict else _as_record(value) for value in values]
    at, places, rows = 0, list[int](), list[Any]()
    try:
        for at, record in enumerate(records):
            if not isinstance(record, Mapping):
                raise ValueError(f"{brief(record)} is not a record. Give it named fields.")
            if at < _PROBED and not rows and _questions_in(record):
                places, rows = list(numbers[:at]), records[:at]
            elif not rows:
                continue
            rows += _leaves(record)
            places += [numbers[at]] * (len(rows) - len(places))
    except ValueError as error:
        raise ReadError(f"{name}, {unit} {numbers[at]}: {error}") from None
    table = Table.of(name, unit, places or numbers, rows or records)
    flat = _flat(table.columns)
    nested = flat.keys() - table.columns.keys()
    lists = [x for x, cells in table.columns.items() if x not in flat and list in map(type, cells)]
    listed = frozenset(name for name in nested if name.partition(".")[0] in lists)
    return replace(table, columns=flat, listed_fields=listed)


def _as_record(value: Any) -> Any:
    """Name the parts of a bare text, or of a list such as [turns, questions, id]."""
    if isinstance(value, str):
        return {"text": value}
    if not isinstance(value, list) or sum(map(_holds_records, value)) != 1:
        return value
    record: Record = {}
    for number, part in enumerate(value, 1):
        is_text = isinstance(part, list) or " " in str(part)
        name = "questions" if _holds_records(part) else "context" if is_text else "id"
        record[f"item {number}" if name in record else name] = part
    return record


def _flat(columns: Columns) -> Columns:
    flat: Columns = {}
    for name, column in columns.items():
        key = squeezed(name)
        is_whole = key in NAMES["options"] or MEASURE.fullmatch(key)
        if is_whole or not {dict, list} & set(map(type, column)):
            flat[name] = column
            continue
        fields = [_fields(cell) for cell in column]
        children = dict.fromkeys(child for own in fields for child in own)
        if len(children) > limits.MAX_MODELS:  # These are no fields, but data.
            children = {}
        inner = {str(child): nulled([own.get(child) for own in fields]) for child in children}
        if key in NAMES["question"] and _ASKS & set(map(squeezed, inner)):  # As ARC nests its stem
            flat |= {k: x for k, x in inner.items() if squeezed(k) not in NAMES["id"]}
            continue
        inner = _flat({f"{name}.{child}": cells for child, cells in inner.items()})
        is_text = key in (*NAMES["question"], *NAMES["context"])
        keeps = not inner or (is_text and KNOWN.isdisjoint(map(squeezed, inner)))
        flat |= {name: column} if keeps else inner
    return flat


def _fields(cell: Any) -> Mapping[Any, Any]:
    """Return a mapping, or a list of mappings as a mapping of lists."""
    if _holds_records(cell) and all(isinstance(item, dict) for item in cell):
        return {key: [item.get(key) for item in cell] for key in cell[0]}
    return cell if isinstance(cell, dict) else {}


def _leaves(record: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield each of the questions under a passage, holding also what its parents say."""
    if (found := _questions_in(record)) is None:
        if record.get("questions") != []:
            yield record
        return
    parent, children = found
    ids = [key for key in parent if squeezed(key) in NAMES["id"]]
    prefix = next((parent[key] for key in ids if not is_blank(parent[key])), None)
    parent = {key: value for key, value in parent.items() if key not in ids}
    for number, child in enumerate(children):
        if prefix is not None:  # A number may start again under each passage.
            own = next((child[key] for key in child if squeezed(key) in NAMES["id"]), number)
            child = {**child, "id": f"{prefix}/{own}" if str(own).isdecimal() else own}
        yield from _leaves(_inherit(parent, child))


def _inherit(parent: Mapping[str, Any], child: Mapping[str, Any]) -> Record:
    own = set(map(squeezed, child))
    inherited = {
        # Beside a child's own text, its parent's is the passage.
        "passage text" if squeezed(key) == "text" and "text" in own else key: value
        for key, value in parent.items()
        if squeezed(key) not in own - {"text"}
    }
    return {**inherited, **child}


def _questions_in(record: Mapping[Any, Any]) -> tuple[Record, list[Record]] | None:
    """Return what a record's questions share, and their own fields; None if it is one question."""
    record = {str(key): value for key, value in record.items()}
    if any(squeezed(key) in _ASKS and isinstance(x, str) for key, x in record.items()):
        return None
    for key, value in record.items():
        name = squeezed(key)
        if not isinstance(value, (*LISTS, dict)) or not len(value) or name in NAMES["options"]:
            continue
        items = list(value.values() if isinstance(value, dict) else value)
        rest = {other: item for other, item in record.items() if other != key}
        if all(isinstance(item, Mapping) for item in items):
            asks = _ASKS & {squeezed(str(field)) for field in items[0]}
            if name == "questions" or asks or _questions_in(items[0]):
                return rest, [{str(k): x for k, x in item.items()} for item in items]
        elif isinstance(value, dict):
            if name in NAMES["context"] and (inner := _questions_in(value)):
                return {**rest, key: inner[0]}, inner[1]
        elif name in ("question", "questions"):
            return _side_by_side(record, len(items))
    return None


def _side_by_side(record: Record, n: int) -> tuple[Record, list[Record]]:
    """Split the lists that run beside a list of ``n`` questions."""
    lists = {}
    for key, value in record.items():
        name = squeezed(key)
        if not isinstance(value, LISTS) or (name in NAMES["context"] and name != "text"):
            continue
        if name in NAMES["options"][:-1] and all(isinstance(item, str) for item in value):
            continue  # The same options for every question
        if len(value) == n:
            lists[key] = value
        elif len(value) and name in (*NAMES["options"], *NAMES["gold"]):
            raise ValueError(f"{n} questions have {len(value)} {key!r}. Give one for each.")
    shared = {key: value for key, value in record.items() if key not in lists}
    return shared, [{key: value[k] for key, value in lists.items()} for k in range(n)]
