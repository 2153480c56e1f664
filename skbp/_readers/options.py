"""A question's options, however they are written. Problems are raised as ValueError."""

import ast
import hashlib
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from .._storage import limits
from .._storage.errors import brief
from .cells import LISTS, as_text, is_blank, squeezed
from .inline import lettered

_QUOTED = re.compile(r"""\s*('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\s*,?""", re.DOTALL)
_LETTER_PREFIX = re.compile(r"\s*(?:\(([A-Za-z])\)|([A-Za-z])(?:\)|[.:](?=\s)))\s*(?=\S)")
_TEXT_FIELD = re.compile(r"text$|^(?:content|value|option|choice|answer)$")
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


class Options(NamedTuple):
    texts: tuple[str, ...]
    labels: tuple[str, ...] | None = None  # The record's own, such as ARC's "1" to "4"
    right: int | None = None  # Where the options themselves mark the gold one


def parse_options(value: Any, marked: bool = False, fewest: int = 2) -> Options:
    """Read a list, a mapping, or either one printed as text.

    With ``marked``, a mapping goes from each option's text to whether it is right.
    """
    value = _from_text(value) if isinstance(value, str) else value
    if fewest == 1 and isinstance(value, str):
        value = [value]
    if type(value) is list and value and type(value[0]) is str:  # The usual case, decided cheaply.
        return Options(checked_texts(list(value), fewest))
    labels: Any = None
    flags: Any = []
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
    if not isinstance(value, LISTS) or np.isscalar(labels):
        raise ValueError(f"the options are {brief(value)}. Give a list, or one column per option.")
    if len(value) and all(isinstance(item, Mapping) for item in value):
        items = [{squeezed(str(key)): part for key, part in item.items()} for item in value]
        value = list(map(_own_text, items))
        flags = [item.get("iscorrect", item.get("correct")) or False for item in items]
        labels = [item["label"] for item in items if "label" in item] or None
        if labels and _FLAGS.keys() >= {str(label).lower() for label in labels} and labels[2:]:
            labels, flags = None, labels  # Three or more of 0 and 1 say which option is right.
    texts = checked_texts(list(value), fewest)
    labels = None if labels is None else tuple(map(as_text, labels))[: len(texts)]
    return Options(texts, labels, flagged(flags, len(texts)))


def _own_text(option: dict[str, Any]) -> Any:
    """Return the text of an option that has several fields, or the option if that is in doubt."""
    texts = [value for name, value in option.items() if _TEXT_FIELD.search(name)]
    return option.get("text", texts[0] if len(texts) == 1 else option)


def flagged(flags: Any, n_options: int) -> int | None:
    """Return the position of the one true flag, or None if there is none."""
    if not isinstance(flags, LISTS):
        flags = [flags]
    truth = [_FLAGS.get(str(flag).lower()) for flag in flags]
    if truth and (None in truth or len(truth) != n_options or truth.count(True) > 1):
        raise ValueError(
            f"the right option is marked as {brief(list(flags))}. Give each of the {n_options} "
            "options a 0 or 1, with 1 for a single one."
        )
    return truth.index(True) if True in truth else None


def shuffled(question: str, right: Any, wrong: Sequence[Any]) -> Options:
    """Mix the right option among the wrong ones, in an order that the question alone decides."""
    texts = checked_texts([right, *wrong])
    order = sorted(
        range(len(texts)),
        key=lambda i: hashlib.sha256(f"{i}:{question}".encode(errors="surrogatepass")).digest(),
    )
    return Options(tuple(texts[i] for i in order), right=order.index(0))


def checked_texts(values: list[Any], fewest: int = 2) -> tuple[str, ...]:
    """Return the options as texts, less empty ones at the end and letters at their starts."""
    while values and is_blank(values[-1]):
        values.pop()
    if len(values) > limits.MAX_OPTIONS:
        raise ValueError(f"{len(values)} options, over the limit of {limits.MAX_OPTIONS}.")
    plain = all(type(value) is str and value.isascii() and value.strip() for value in values)
    texts = tuple(values if plain else (as_text(x) for x in values if not is_blank(x)))
    if len(texts) < len(values):
        gap = 1 + [*map(is_blank, values)].index(True)
        raise ValueError(f"option {gap} is empty, but a later one is not. Fill it in.")
    if len(texts) < fewest:
        raise ValueError("a question needs two options. Add them, or remove the row.")
    bare = []
    for letter, text in zip(ascii_uppercase, texts, strict=False):
        prefix = _LETTER_PREFIX.match(text)
        if not prefix or (prefix[1] or prefix[2]).upper() != letter:
            return texts
        bare.append(text[prefix.end() :])
    return tuple(bare) if len(bare) == len(texts) else texts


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


def are_letters(texts: Sequence[str]) -> bool:
    """Tell options that are only A, B, C and so on."""
    return [text.strip("(). ").upper() for text in texts] == list(ascii_uppercase[: len(texts)])


def letters(count: int) -> Options:
    """Return options that are known only by their number."""
    return Options(tuple(ascii_uppercase[:count]) + tuple(map(str, range(26, count))))
