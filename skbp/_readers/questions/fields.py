"""The fields of one record. Problems are raised as ValueError."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from ..._storage.errors import brief
from ..parsing.tables import is_blank, squeezed
from .columns import MARKED, NAMES, Layout, is_part
from .inline import split_inline, with_texts_for_letters
from .options import LISTS, Options, as_text, options_in, parse_options, shuffled

_KNOWN = {name for names in NAMES.values() for name in names}


def flattened(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a record under squeezed names, with nested fields as parent and child together."""
    if dict not in map(type, record.values()):
        flat = dict(zip(map(squeezed, record), record.values(), strict=True))
        if len(flat) == len(record):
            return flat
    flat = {}
    for key, value in record.items():
        name = squeezed(key)
        if isinstance(value, dict) and name not in NAMES["options"]:
            flat.update({name + squeezed(str(child)): item for child, item in value.items()})
            if name in NAMES["question"]:  # ARC keeps the stem and the choices inside "question".
                inner = {squeezed(str(child)): item for child, item in value.items()}
                flat.update({k: v for k, v in inner.items() if k not in NAMES["id"]})
            if name in NAMES["question"] or name in NAMES["answer"]:
                continue
            if any(name + squeezed(str(child)) in _KNOWN for child in value):
                continue
        if name in flat and not is_blank(value) and name in _KNOWN:
            if not is_blank(flat[name]) and str(flat[name]) != str(value):
                raise ValueError(f"two columns are named like {brief(key)}. Rename one.")
        elif name in flat:
            continue
        flat[name] = value
    return flat


def parse_question(record: Mapping[str, Any], layout: Layout) -> tuple[str, Options, int | None]:
    """Return the text, the options and, if they had to be shuffled, the gold position."""
    question, gold = own_text(record, layout), None
    if layout.options:
        options = options_in(record, layout.options, layout.options[0] in MARKED)
        if len(options.texts[0]) <= 3:
            question, options = with_texts_for_letters(question, options)
    elif layout.distractors:
        wrong: list[Any] = [record.get(name) for name in layout.distractors]
        if layout.distractors[0] in NAMES["distractors"] or isinstance(wrong[0], LISTS):
            wrong = parse_options(wrong[0], fewest=1).texts
        options, gold = shuffled(question, _right_option(record, layout.answer), wrong)
    else:
        question, options = split_inline(question, numbered=True)
    return with_context(question, record, layout), options, gold


def own_text(record: Mapping[str, Any], layout: Layout) -> str:
    """Return the question without its context."""
    if len(layout.question) == 1:
        text = as_passage(record.get(layout.question[0]))
    else:
        text = "\n".join(filter(None, (as_passage(record.get(n)) for n in layout.question)))
    if not text:
        raise ValueError("the question is empty. Fill it in, or remove the row.")
    return text


def with_context(question: str, record: Mapping[str, Any], layout: Layout) -> str:
    """Put before a question every text that it may need, and that it does not hold already."""
    if not layout.context:
        return question
    *headings, own = _headings((*layout.context, layout.question[0]))
    parts: list[str] = []
    for name, heading in zip(layout.context, headings, strict=True):
        text = as_passage(record.get(name))
        if text and (heading or not (text in parts or (" " in text and text in question))):
            parts.append(heading + text.rstrip("\n"))
    return "\n".join([*parts, own + question])


@lru_cache(maxsize=64)
def _headings(names: tuple[str, ...]) -> list[str]:
    """Return "Premise: " and the like, for texts that could not be told apart without."""
    paired = any(map(is_part, names))
    return [
        re.sub(r"(?<=\D)(?=\d)|(?<=^Text)(?=.$)|(?<=^Sentence)(?=.$)|(?<=^Input)", " ", n.title())
        + ": "
        if paired and (is_part(n) or n == "premise")
        else ""
        for n in names
    ]


def as_passage(value: Any) -> str:
    """Return a text, or a list of paragraphs, turns or a table's rows as lines; "" if blank."""
    if is_blank(value):
        return ""
    if isinstance(value, str) or not isinstance(value, (*LISTS, Mapping)):
        return as_text(value)
    return "\n".join(filter(None, _lines(value)))


def _lines(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        yield from (f"{key}: {as_passage(item)}" for key, item in value.items())
        return
    for item in value:
        if isinstance(item, Mapping) and "content" in item:  # A chat's message
            speaker = f"{item['role']}: " if len(value) > 1 and "role" in item else ""
            yield speaker + as_passage(item["content"])
        else:
            yield " | ".join(map(as_passage, item)) if isinstance(item, LISTS) else as_passage(item)


def _right_option(record: Mapping[str, Any], names: list[str]) -> Any:
    marked = [name for name in names if re.search("correct|right|gold|true|best|chosen", name)]
    given = {name: record[name] for name in marked or names if not is_blank(record.get(name))}
    if len({str(value) for value in given.values()}) > 1:
        raise ValueError(
            f"any of {list(given)} could hold the right option. Choose with "
            "columns={'answer': ...} (--column answer=...)."
        )
    return next(iter(given.values()), None)


def label(record: Mapping[str, Any], names: Sequence[str]) -> str | None:
    """Return a domain or an id as text, in one Unicode form so that equal names match."""
    for name in names:
        value = record.get(name)
        if type(value) is str and value.isascii():
            if value := value.strip():
                return value
        elif not is_blank(value):
            if isinstance(value, float) and value.is_integer():
                value = int(value)
            return unicodedata.normalize("NFC", as_text(value).strip())
    return None
