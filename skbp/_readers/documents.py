"""JSON, JSON Lines and other nested records as flat tables."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from .._storage import limits
from .._storage.errors import ReadError, brief
from .cells import LISTS, Columns, squeezed
from .table import Table, nulled
from .vocabulary import KNOWN, MEASURE, NAMES, name_it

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


def json_tables(
    name: str, lines: Iterator[str], named: Collection[str], size: int
) -> Iterator[Table]:
    """Yield JSON Lines ``size`` at a time, or a whole document."""
    chunk, done = list(islice(lines, size)), 0
    if len(chunk) < size or not re.fullmatch(r"\{.*\}\s*", chunk[0]):
        chunk += lines
    while chunk:
        values, numbers = json_values(name, "".join(chunk), done + 1)
        is_document = not done and len(values) == 1
        if is_document and (records := _records_in(name, values[0], named)) is not None:
            yield nested_table(name, "record", range(1, len(records) + 1), records)
        else:
            yield nested_table(name, "line", numbers, values)
        done, chunk = done + len(chunk), list(islice(lines, size))


def _records_in(name: str, document: Any, named: Collection[str]) -> list[Any] | None:
    """Return the records of a whole-file document, or None if it is itself one record."""
    if not isinstance(document, dict) or not document:
        return document if isinstance(document, list) else None
    names, keys = KNOWN | set(map(squeezed, named)), set(map(squeezed, document))
    kinds = set(map(type, document.values()))
    if document.keys() == {"schema", "data"}:
        return _records_in(name, document["data"], named)
    with suppress(TypeError, ValueError):
        if document.keys() - {"index"} == {"columns", "data"}:
            rows = [dict(zip(document["columns"], row, strict=True)) for row in document["data"]]
            return _with_ids(document.get("index", range(len(rows))), rows)
        if kinds == {list} and not any(map(_holds_records, document.values())):
            cells = zip(*document.values(), strict=True)
            return [dict(zip(document, row, strict=True)) for row in cells]
    if kinds == {dict} and _is_by_column(name, document, names):
        ids = list(dict.fromkeys(key for column in document.values() for key in column))
        return _with_ids(ids, [{x: column.get(k) for x, column in document.items()} for k in ids])
    if kinds == {dict} and "question" not in keys:
        return [{"id": key, **record} for key, record in document.items()]
    if not kinds & {list, dict} and not keys & names:
        return [{"id": key, "value": value} for key, value in document.items()]
    return None if keys & {"question", "options", "choices"} else _listed_records(document)


def _with_ids(index: Any, rows: list[Record]) -> list[Record]:
    """Make pandas' index the id, unless a column is."""
    if any(squeezed(str(key)) in NAMES["id"] for row in rows[:1] for key in row):
        return rows
    return [{"id": key, **row} for key, row in zip(index, rows, strict=True)]


def _is_by_column(name: str, document: dict[str, Record], names: set[str]) -> bool:
    """Tell {column: {id: cell}}, which pandas writes, from {id: {column: cell}}."""
    outer, inner = list(document), list(next(iter(document.values())))

    def signs_of_columns(keys: list[str], others: list[str]) -> list[bool]:
        """Return them from the surest down. Ids differ only in their digits, and are many."""
        is_named = any(squeezed(key) in names for key in keys)
        are_words = len({re.sub(r"\d+", "", key) for key in keys}) > 1
        return [is_named, not "".join(keys).isdecimal(), are_words, 3 * len(keys) < len(others)]

    if signs_of_columns(outer, inner) != signs_of_columns(inner, outer):
        return signs_of_columns(outer, inner) > signs_of_columns(inner, outer)
    if len(outer) < 2 or not all(record.keys() & inner for record in document.values()):
        return False
    raise ReadError(
        f"{name}: either {brief(outer)} or {brief(inner)} could be the columns. Name some of "
        f"them, as with {name_it('models')}."
    )


def _listed_records(document: Record) -> list[Any] | None:
    """Return the records in a document's lists, each with what the document says of all."""
    lists = {key: part for key, part in document.items() if _holds_records(part)}
    fields = [part[0].keys() for part in lists.values()]
    if not lists or any(2 * len(own & fields[0]) <= len(fields[0]) for own in fields[1:]):
        return None
    left_out = (*map(squeezed, lists), *_ABOUT_THE_FILE, *NAMES["id"])
    shared = {key: part for key, part in document.items() if squeezed(key) not in left_out}
    records = []
    for key, part in lists.items():
        if len(lists) > 1:  # Their names, such as subjects, are a last choice for the domain.
            shared["list name"] = key
        records += [_inherit(shared, x) if isinstance(x, dict) else x for x in part]
    return records


def _holds_records(part: Any) -> bool:
    return isinstance(part, LISTS) and len(part) > 0 and isinstance(part[0], dict)


def nested_table(name: str, unit: str, numbers: Sequence[int], values: list[Any]) -> Table:
    """Return a row per question, with a column such as ``parent.child`` per nested field."""
    records = [value if type(value) is dict else _as_record(value) for value in values]
    for number, record in zip(numbers, records, strict=True):
        if type(record) is not dict:
            raise ReadError(f"{name}, {unit} {number}: {brief(record)} is not a record with names.")
    if any(map(_has_questions, records[:_PROBED])):
        found = []
        for number, record in zip(numbers, records, strict=True):
            try:
                found += [(number, question) for question in _questions(record)]
            except ValueError as error:
                raise ReadError(f"{name}, {unit} {number}: {error}") from None
        numbers, records = [number for number, _ in found], [record for _, record in found]
    table = Table.of(name, unit, numbers, records)
    flat = _flat(table.columns)
    lists = [x for x, cells in table.columns.items() if x not in flat and list in map(type, cells)]
    listed = frozenset(name for name in flat if name.partition(".")[0] in lists)
    return replace(table, columns=flat, listed_fields=listed)


def _as_record(value: Any) -> Any:
    """Name the parts of a bare text, or of a list such as [turns, questions, id]."""
    if isinstance(value, str):
        return {"text": value}
    if isinstance(value, Mapping):
        return dict(value)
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


def _has_questions(record: Mapping[Any, Any]) -> str | None:
    """Return the field in which a record lists several questions, unless it is itself one."""
    fields = {squeezed(str(key)): key for key in record}
    if any(isinstance(record[fields[name]], str) for name in _ASKS & fields.keys()):
        return None
    for name, key in fields.items():
        value = record[key]
        if name == "questions" and isinstance(value, dict):  # Under their ids
            return str(key)
        if name in ("question", "questions") and isinstance(value, LISTS):
            return None if _holds_records(value) and "role" in value[0] else str(key)  # Or a chat
        if name not in NAMES["options"] and _holds_records(value):
            asks = not _ASKS.isdisjoint(squeezed(str(field)) for field in value[0])
            if asks or _has_questions(value[0]):
                return str(key)
    return None


def _questions(record: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield each of the questions under a passage, holding also what its parents say."""
    if (field := _has_questions(record)) is None:
        yield record
        return
    listed = list(record[field].values() if isinstance(record[field], dict) else record[field])
    n, lists = len(listed), {field: listed}
    if all(isinstance(item, Mapping) for item in listed):
        children = listed
    else:  # As in RACE, where the options and the answers run beside the questions
        for key, value in record.items():
            if squeezed(key) in (*NAMES["options"], *NAMES["gold"]) and isinstance(value, LISTS):
                if len(value) not in (0, n):
                    raise ValueError(f"{n} questions have {len(value)} {key!r}. Give one for each.")
                lists |= {key: list(value)} if len(value) else {}
        children = [{key: value[k] for key, value in lists.items()} for k in range(n)]
    ids = [key for key in record if squeezed(str(key)) in NAMES["id"]]
    parent = {str(key): x for key, x in record.items() if key not in lists and key not in ids}
    for number, child in enumerate(children):
        if ids:  # A number may start again under each passage.
            own = next((child[key] for key in child if squeezed(str(key)) in NAMES["id"]), number)
            child = {**child, "id": f"{record[ids[0]]}/{own}" if str(own).isdecimal() else own}
        yield from _questions(_inherit(parent, child))


def _inherit(parent: Mapping[str, Any], child: Mapping[str, Any]) -> Record:
    own = {squeezed(str(key)) for key in child}
    if "text" in own:  # Beside a child's own text, its parent's is the passage.
        parent = {"passage text" if key == "text" else key: x for key, x in parent.items()}
    return {key: x for key, x in parent.items() if squeezed(key) not in own} | dict(child)
