"""The JSON objects in a reply."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

_MOST_OBJECTS = 50
_START = re.compile(r"""(?:\[\s*+)?\{\s*+["']""")
_DECODER = json.JSONDecoder(strict=False, parse_float=Decimal)
# \frac and \times were meant as LaTeX, although JSON reads a form feed and a tab in them.
_ESCAPE = re.compile(r'(\\[\\"/]|\\u[\da-fA-F]{4}|\\n|\\t(?![a-z]))|\\')
_BACKSLASH = "\ue000"  # Stands in for those, and keeps the length.
_LOOSE_MEMBER = re.compile(
    r"""(["'])(\w[\w ]{0,40}+)\1\s*+:\s*+"""
    r"""(?:"((?:[^"\\]|\\.)*+)"|'([^']*+)'|([^"'\[{\s][^,}\n]*+)|\Z|["'])""",
    re.DOTALL,
)


class Member(NamedTuple):
    """A value, under its keys from the outermost in."""

    path: tuple[str, ...]
    text: str | None  # None for null, and for a value that was cut off.
    is_python: bool = False  # With single quotes, it may be a dictionary that a program printed.


def split_objects(reply: str) -> tuple[list[Member], str]:
    """Return the members of a reply's objects, and the text around the objects."""
    members: list[Member] = []
    around, end = [], 0
    for start in islice(_START.finditer(reply), _MOST_OBJECTS):
        if start.start() >= end:
            found, length = _object(reply[start.start() :], is_python=start[0].endswith("'"))
            if found:
                members += found
                around.append(reply[end : start.start()])
                end = start.start() + length
    prose = "\n".join([*around, reply[end:]])
    return [*members, *_loose_members(prose)], prose


def _object(text: str, is_python: bool) -> tuple[list[Member], int]:
    """Read the object that a text starts with, and return its length too."""
    closed = text[: text.rfind("]" if text[0] == "[" else "}") + 1] or text
    try:
        if is_python:
            with warnings.catch_warnings(action="ignore"):  # Of LaTeX's backslashes.
                return list(_members(ast.literal_eval(closed), (), True)), len(closed)
        value, end = _DECODER.raw_decode(_ESCAPE.sub(lambda found: found[1] or _BACKSLASH, text))
        return list(_members(value, (), False)), end
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return _loose_members(closed), len(closed)


def _loose_members(text: str) -> list[Member]:
    """Read what is left of broken JSON, which models often write."""
    found = _LOOSE_MEMBER.finditer(text)
    return [Member((member[2],), _loose_value(member), member[1] == "'") for member in found]


def _members(value: Any, path: tuple[str, ...], is_python: bool) -> Iterator[Member]:
    if path and path[-1]:
        text = None if value is None else _written(value).replace(_BACKSLASH, "\\")
        yield Member(path, text, is_python)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _members(inner, (*path, str(key)), is_python)
    elif isinstance(value, list):
        for inner in value:
            yield from _members(inner, (*path, ""), is_python)


def _written(value: Any) -> str:
    if isinstance(value, str | Decimal):
        return str(value)
    return json.dumps(value, default=float, ensure_ascii=False)


def _loose_value(member: re.Match[str]) -> str | None:
    if member[3] is not None:
        return re.sub(r'\\([\\"])', r"\1", member[3])
    value = member[4] or (member[5] or "null").strip()
    return None if value in ("null", "None") else value
