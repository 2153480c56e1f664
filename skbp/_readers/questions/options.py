"""A question's options, however they are written. Problems are raised as ValueError."""

import ast
import hashlib
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from numbers import Number
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from ..._storage import limits
from ..._storage.errors import brief
from ..parsing.tables import is_blank, squeezed
from .markers import lettered

LISTS = (list, tuple, np.ndarray)
_SCALARS = (str, Number, np.generic)
_QUOTED = re.compile(r"""\s*('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\s*,?""", re.DOTALL)
_LETTER_PREFIX = re.compile(r"\s*(?:\(([A-Za-z])\)|([A-Za-z])(?:\)|[.:](?=\s)))\s*(?=\S)")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_TEXT_FIELD = re.compile(r"text$|^(?:content|value|option|choice|answer)$")
_RIGHT_FLAGS = ("iscorrect", "correct", "isright")
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


class Options(NamedTuple):
    texts: list[str]
    labels: list[str] | None = None  # The record's own, such as ARC's "1" to "4"
    right: int | None = None  # Where the options themselves mark the gold one


class OddOptions(ValueError):
    """The options are faulty, but ``texts`` can still be shown."""

    def __init__(self, problem: str, texts: list[str]) -> None:
        super().__init__(problem)
        self.texts = texts


def as_text(value: Any) -> str:
    if not isinstance(value, _SCALARS):
        raise ValueError(f"{brief(value)} is not text. Name the right column (--column).")
    text = str(value)
    if not text.isascii() and _HALF_CHARACTER.search(text):
        raise ValueError(
            f"{brief(text)} holds half of a character, as from a cut emoji. Remove it."
        )
    return text


def options_in(record: Mapping[str, Any], columns: Sequence[str], marked: bool = False) -> Options:
    """Read a record's options, from one column or from a column each."""
    cells = [record.get(name) for name in columns]
    return parse_options(cells if len(cells) > 1 else cells[0], marked)


def parse_options(value: Any, marked: bool = False, fewest: int = 2) -> Options:
    """Read a list, a mapping, or either one printed as text.

    With ``marked``, a mapping goes from each option's text to whether it is right.
    """
    value = _from_text(value) if isinstance(value, str) else value
    if fewest == 1 and isinstance(value, str):
        value = [value]
    if type(value) is list and value and type(value[0]) is str:  # The usual case, decided cheaply.
        return Options(checked_texts(list(value), fewest))
    labels, flags = None, []
    if isinstance(value, Mapping):
        fields = {squeezed(str(key)): item for key, item in value.items()}
        if isinstance(fields.get("text"), list | np.ndarray):
            value, labels = fields["text"], fields.get("label")
        elif isinstance(fields.get("choices"), list | np.ndarray):
            value, flags = fields["choices"], fields.get("labels", [])
        elif marked:
            value, flags = list(value), list(value.values())
        else:
            labels = sorted(value, key=lambda key: (len(str(key)), str(key)))
            value = [value[label] for label in labels]
    if not isinstance(value, list | tuple | np.ndarray) or np.isscalar(labels):
        raise ValueError(f"the options are {brief(value)}. Give a list, or one column per option.")
    if len(value) and all(isinstance(item, Mapping) for item in value):
        items = [{squeezed(str(key)): part for key, part in item.items()} for item in value]
        value = list(map(_own_text, items))
        for name in _RIGHT_FLAGS:
            if any(name in item for item in items):
                flags = [item.get(name) or False for item in items]
        labels = (
            [item["label"] for item in items] if all("label" in item for item in items) else None
        )
        marks = [str(mark).lower() for mark in labels or ()]
        if len(set(marks)) < len(marks) and _FLAGS.keys() >= set(marks):
            labels, flags = None, marks  # Labels that repeat say which option is right.
    texts = checked_texts(list(value), fewest)
    labels = None if labels is None else [as_text(x) for x in labels][: len(texts)]
    try:
        return Options(texts, labels, flagged(flags, len(texts)))
    except ValueError as error:
        raise OddOptions(str(error), texts) from None


def _own_text(option: dict[str, Any]) -> Any:
    """Return the text of an option that has several fields, or the option if that is in doubt."""
    texts = [value for name, value in option.items() if _TEXT_FIELD.search(name)]
    return option.get("text", texts[0] if len(texts) == 1 else option)


def flagged(flags: Any, n_options: int) -> int | None:
    """Return the position of the one true flag, or None if there is none."""
    if not isinstance(flags, list | tuple | np.ndarray):
        flags = [flags]
    truth = [_FLAGS.get(str(flag).lower()) for flag in flags]
    if truth and (None in truth or len(truth) != n_options or truth.count(True) > 1):
        raise ValueError(
            f"the right option is marked as {brief(list(flags))}. Give each of the {n_options} "
            "options a 0 or 1, with 1 for a single one."
        )
    return truth.index(True) if True in truth else None


def shuffled(question: str, right: Any, wrong: Sequence[Any]) -> tuple[Options, int]:
    """Mix the right option among the wrong ones, in an order that the question alone decides."""
    texts = checked_texts([right, *wrong])
    order = sorted(
        range(len(texts)),
        key=lambda i: hashlib.sha256(f"{i}:{question}".encode(errors="surrogatepass")).digest(),
    )
    return Options([texts[i] for i in order]), order.index(0)


def checked_texts(values: list[Any], fewest: int = 2) -> list[str]:
    """Return the options as texts, less empty ones at the end and letters at their starts."""
    while values and is_blank(values[-1]):
        values.pop()
    if len(values) > limits.MAX_OPTIONS:
        raise ValueError(f"{len(values)} options, over the limit of {limits.MAX_OPTIONS}.")
    plain = all(type(value) is str and value.isascii() and value.strip() for value in values)
    texts = values if plain else [as_text(value) for value in values if not is_blank(value)]
    if len(texts) < len(values):
        gap = 1 + [*map(is_blank, values)].index(True)
        raise OddOptions(f"option {gap} is empty, but a later one is not. Fill it in.", texts)
    if len(texts) < fewest:
        raise OddOptions("a question needs two options. Add them, or remove the row.", texts)
    bare = []
    for letter, text in zip(ascii_uppercase, texts, strict=False):
        prefix = _LETTER_PREFIX.match(text)
        if not prefix or (prefix[1] or prefix[2]).upper() != letter:
            return texts
        bare.append(text[prefix.end() :])
    return bare if len(bare) == len(texts) else texts


def _from_text(text: str) -> Any:
    text = text.strip()
    if text.startswith(("[", "{")):
        try:
            return _printed(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            raise ValueError(
                f"the options {brief(text)} are not a whole list. Write JSON."
            ) from None
    if (found := lettered(text)) and not found[0]:
        *earlier, last = found[1]
        if {text[-1:] for text in earlier} in ({","}, {";"}, {"|"}):  # As in "a) 1, b) 2"
            earlier = [text[:-1].rstrip() for text in earlier]
        return [*earlier, last]
    for separator in "\n|;":
        if separator in text:
            return [part.strip() for part in text.split(separator)]
    return text


def _printed(text: str) -> Any:
    """Parse JSON, or what Python or NumPy print."""
    try:
        return json.loads(text, parse_float=str)
    except ValueError:
        pass
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of backslashes that escape nothing.
        if not re.match(r"""\[\s*['"]""", text):
            return ast.literal_eval(re.sub(r"array\(|,\s*dtype=object\)", "", text))
        # NumPy prints no commas, and Python would join such neighbouring strings into one.
        items, position = [], 1
        while match := _QUOTED.match(text, position):
            items.append(ast.literal_eval(match[1].replace("\n", "\\n")))
            position = match.end()
    if text[position:].strip() != "]":
        raise ValueError(text)
    return items
