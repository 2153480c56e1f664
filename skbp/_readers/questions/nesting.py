"""Several questions under one passage become a record each."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..parsing.tables import Table, is_blank, squeezed
from .columns import NAMES
from .options import LISTS

_ASKS = {"question", "questiontext", "stem", "query", "q"}
_ABOUT_THE_FILE = {"name", "version", "canary", "keywords", "metrics", "preferredscore", "license"}
_PROBED = 20


def unnested(table: Table) -> Table:
    """Return a record per question, holding also what its parents say."""
    shared = {
        key: value
        for key, value in table.shared.items()
        if squeezed(key) not in (*_ABOUT_THE_FILE, *NAMES["id"])
    }
    try:
        nested = any(_children(record) for record in table.records[:_PROBED])
    except ValueError:  # Raised again below, with its place.
        nested = True
    if not nested and not shared:
        return table
    numbers, records = [], []
    for index, record in enumerate(table.records):
        try:
            own = list(_leaves(_inherit(shared, record)))
        except ValueError as error:
            raise table.error(index, error) from None
        records += own
        numbers += [table.numbers[index]] * len(own)
    return table._replace(numbers=numbers, records=records)


def _leaves(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if (found := _children(record)) is None:
        if not any(squeezed(k) == "questions" and _is_empty(x) for k, x in record.items()):
            yield record
        return
    parent, children = found
    ids = [key for key in parent if squeezed(key) in NAMES["id"]]
    prefix = next((parent[key] for key in ids if not is_blank(parent[key])), None)
    parent = {key: value for key, value in parent.items() if key not in ids}
    for number, child in enumerate(children):
        if prefix is not None:
            own = next((child[key] for key in child if squeezed(key) in NAMES["id"]), number)
            # A number may start again under each passage.
            child = {**child, "id": f"{prefix}/{own}" if str(own).isdecimal() else own}
        yield from _leaves(_inherit(parent, child))


def _is_empty(value: Any) -> bool:
    return isinstance(value, LISTS) and len(value) == 0


def _inherit(parent: Mapping[str, Any], child: Mapping[str, Any]) -> dict[str, Any]:
    own = set(map(squeezed, child))
    inherited = {
        # Beside a child's own text, its parent's is the passage.
        "passage text" if squeezed(key) == "text" and "text" in own else key: value
        for key, value in parent.items()
        if squeezed(key) not in own - {"text"}
    }
    return {**inherited, **child}


def _children(record: Mapping[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]] | None:
    """Return what a record's questions share, and their own fields; None if it is one question."""
    for key, value in record.items():
        name = squeezed(str(key))
        if name in _ASKS and isinstance(value, str):
            return None
    for key, value in record.items():
        name = squeezed(str(key))
        if not isinstance(value, (*LISTS, dict)) or not len(value) or name in NAMES["options"]:
            continue
        items = list(value.values() if isinstance(value, dict) else value)
        rest = {other: item for other, item in record.items() if other != key}
        if all(isinstance(item, Mapping) for item in items):
            first = items[0]
            if name == "questions" or _ASKS & {squeezed(str(k)) for k in first} or _children(first):
                return rest, [{str(k): x for k, x in item.items()} for item in items]
        elif isinstance(value, dict):
            if name in NAMES["context"] and (inner := _children(value)):
                return {**rest, key: inner[0]}, inner[1]
        elif name in ("question", "questions"):
            return _side_by_side(record, len(items))
    return None


def _side_by_side(record: Mapping[str, Any], n: int) -> tuple[dict[str, Any], list[dict[str, Any]]]:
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
        elif len(value) and (name in NAMES["options"] or name in NAMES["answer"]):
            raise ValueError(f"{n} questions have {len(value)} {key!r}. Give one for each.")
    shared = {key: value for key, value in record.items() if key not in lists}
    return shared, [{key: value[k] for key, value in lists.items()} for k in range(n)]
