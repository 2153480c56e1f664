"""The fields of one record. Problems are raised as ValueError."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from ..._storage.errors import brief
from ..parsing.tables import is_blank, squeezed
from .columns import MARKED, NAMES, Layout
from .options import Options, as_text, parse_options, shuffled, split_inline


def flattened(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a record under squeezed names, with nested fields as parent and child together."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        name = squeezed(key)
        if isinstance(value, dict) and name not in NAMES["options"]:
            flat.update({name + squeezed(str(child)): item for child, item in value.items()})
            if name in NAMES["question"]:  # ARC keeps the stem and the choices inside "question".
                inner = {squeezed(str(child)): item for child, item in value.items()}
                flat.update({k: v for k, v in inner.items() if k not in NAMES["id"]})
                continue
        if name in flat and not is_blank(value) and any(name in known for known in NAMES.values()):
            if not is_blank(flat[name]) and str(flat[name]) != str(value):
                raise ValueError(f"two columns are named like {brief(key)}. Rename one.")
        elif name in flat:
            continue
        flat[name] = value
    return flat


def parse_question(record: Mapping[str, Any], layout: Layout) -> tuple[str, Options, int | None]:
    """Return the text, the options and, if they had to be shuffled, the gold position."""
    text = _first(record, layout.question[:1])
    if text is None:
        raise ValueError("the question is empty. Fill it in, or remove the row.")
    question, gold = as_text(text), None
    if layout.distractors and not layout.options:
        cells = [record.get(name) for name in layout.distractors]
        wrong = (
            parse_options(cells[0]).texts
            if layout.distractors[0] in NAMES["distractors"]
            else cells
        )
        options, gold = shuffled(question, _first(record, layout.answer[:1]), wrong)
    elif layout.options:
        cells = [record.get(name) for name in layout.options]
        options = parse_options(cells if len(cells) > 1 else cells[0], layout.options[0] in MARKED)
    else:
        question, options = split_inline(question)
    if (context := _first(record, layout.context)) is not None:
        question = f"{as_text(context)}\n{question}"
    return question, options, gold


def _first(record: Mapping[str, Any], names: list[str]) -> Any:
    return next((record[name] for name in names if not is_blank(record.get(name))), None)


def label(record: Mapping[str, Any], names: list[str]) -> str | None:
    """Return a domain or an id as text, in one Unicode form so that equal names match."""
    value = _first(record, names)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None else unicodedata.normalize("NFC", as_text(value).strip())
