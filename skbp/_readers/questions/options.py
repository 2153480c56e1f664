"""A question's options, however they are written. Problems are raised as ValueError."""

import ast
import hashlib
import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from numbers import Number
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from ..._storage import limits
from ..._storage.errors import brief
from ..parsing.tables import is_blank, squeezed

_INLINE = " The options are: "
_QUOTED = re.compile(r"""\s*('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")\s*,?""", re.DOTALL)
_LETTER_PREFIX = re.compile(r"\s*(?:\(([A-Za-z])\)|([A-Za-z])(?:\)|[.:](?=\s)))\s*(?=\S)")
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_MARKER_STYLES = ("({}) ", "{}) ", "{}. ", "{}: ", "{} ) ")
_LIST_HEADING = re.compile(r"(?i)(?<=\s)(answer )?(options|choices):$")
_ANSWER_CUE = re.compile(r"(?i)\n(the )?answer( is)?:? *+\n?\Z")
_RIGHT_FLAGS = ("iscorrect", "correct", "isright")
_FLAGS = {"1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


class Options(NamedTuple):
    texts: list[str]
    labels: list[str] | None = None  # The record's own, such as ARC's "1" to "4"
    right: int | None = None  # Where the options themselves mark the gold one


def as_text(value: Any) -> str:
    if not isinstance(value, str | Number | np.generic):
        raise ValueError(f"{brief(value)} is not text. Name the right column (--column).")
    text = str(value)
    if not text.isascii() and _HALF_CHARACTER.search(text):
        raise ValueError(
            f"{brief(text)} holds half of a character, as from a cut emoji. Remove it."
        )
    return text


def parse_options(value: Any, marked: bool = False) -> Options:
    """Read a list, a mapping, or either one printed as text.

    With ``marked``, a mapping goes from each option's text to whether it is right.
    """
    value = _from_text(value) if isinstance(value, str) else value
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
        value = [item.get("text", item) for item in items]
        for name in _RIGHT_FLAGS:
            if any(name in item for item in items):
                flags = [item.get(name) or False for item in items]
        labels = (
            [item["label"] for item in items] if all("label" in item for item in items) else None
        )
    texts = _texts(list(value))
    labels = None if labels is None else [as_text(x) for x in labels][: len(texts)]
    return Options(texts, labels, flagged(flags, len(texts)))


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


def split_inline(question: str) -> tuple[str, Options]:
    """Separate a question from the lettered options written after it."""
    stem, introduced, tail = question.rpartition(_INLINE)
    found = _marked(_ANSWER_CUE.sub("", tail))
    if found is None:
        raise ValueError(
            "no options were found, in a column or as (A) ... (B) ... after the question. Name "
            "their columns with columns={'options': ...} (--column options=...)."
        )
    before, texts = found
    if not introduced:
        stem = _LIST_HEADING.sub("", before.rstrip()).rstrip()
    return stem, Options(_texts(texts))


def without_closing_stop(lists: list[list[str]]) -> list[list[str]]:
    """Drop a full stop that ends every inline list, and so belongs to the sentence."""
    if all(x[-1].endswith(".") for x in lists) and not all(x[0].endswith(".") for x in lists):
        return [[*texts[:-1], texts[-1][:-1] or "."] for texts in lists]
    return lists


def shuffled(question: str, right: Any, wrong: Sequence[Any]) -> tuple[Options, int]:
    """Mix the right option among the wrong ones, in an order that the question alone decides."""
    texts = _texts([right, *wrong])
    order = sorted(
        range(len(texts)),
        key=lambda i: hashlib.sha256(f"{i}:{question}".encode(errors="surrogatepass")).digest(),
    )
    return Options([texts[i] for i in order]), order.index(0)


def _texts(values: list[Any]) -> list[str]:
    while values and is_blank(values[-1]):
        values.pop()
    if len(values) > limits.MAX_OPTIONS:
        raise ValueError(f"{len(values)} options, over the limit of {limits.MAX_OPTIONS}.")
    if len(values) < 2:
        raise ValueError("a question needs at least two options. Add them, or remove the row.")
    if any(map(is_blank, values)):
        gap = 1 + [*map(is_blank, values)].index(True)
        raise ValueError(f"option {gap} is empty, but a later one is not. Fill it in.")
    texts = [as_text(value) for value in values]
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
    if (found := _marked(text)) and not found[0]:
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


def _marked(text: str) -> tuple[str, list[str]] | None:
    """Return the text before a run of lettered options, and the options."""
    padded = f" {text}"
    best: list[tuple[int, int]] = []
    for style, letters in product(_MARKER_STYLES, (ascii_uppercase, ascii_lowercase)):
        spans = _marker_spans(padded, map(style.format, letters))
        if len(spans) > 1 and (not best or _outranks(spans, best, padded)):
            best = spans
    if not best:
        return None
    ends = [start for start, _ in best[1:]] + [len(padded)]
    texts = [padded[a:b].strip() for (_, a), b in zip(best, ends, strict=True)]
    return padded[1 : best[0][0]], texts


def _outranks(run: list[tuple[int, int]], other: list[tuple[int, int]], text: str) -> bool:
    """Tell whether a run starts on a line of its own, and the other is part of the question."""
    start, other_start = run[0][0], other[0][0]
    other_is_a_list = other_start == 0 or text[other_start] == "\n"
    return text[start] == "\n" and start > (other[-1][0] if other_is_a_list else other_start)


def _marker_spans(text: str, markers: Iterable[str]) -> list[tuple[int, int]]:
    """Find the markers in order, since an option may itself contain a later or earlier one."""
    spans: list[tuple[int, int]] = []
    for marker in markers:
        position = spans[-1][1] - 1 if spans else 0
        # One that starts a line beats one within a line, as in "Assertion (A) : ...".
        for before in (r"\n[ \t]*+", r"\s"):
            if match := re.compile(before + re.escape(marker)).search(text, position):
                spans.append(match.span())
                break
        else:
            break
    return spans
