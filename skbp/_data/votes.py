"""Written answers as beliefs: the log of each option's share of a model's samples."""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .._answers.matching import WORDED, Match, check_match
from .._answers.refusals import LONGEST_ANSWER, is_no_answer
from .._answers.texts import text_key
from .._warnings import MissingAnswerWarning
from .arrays import AnyArray, Floats, Ints
from .candidates import group_answers
from .cells import Samples, as_text, distinct_answers, flat_samples
from .fields import check_classes, object_column, option_counts
from .judges import judged_values

_LETTER = re.compile(r"[\s(\[*]*([A-Za-z])[\s)\].:*]*")


def vote_fields(
    answers: Any, options: Any, classes: Any, ordered: bool, match: Match, scores: Any = None
) -> tuple[dict[str, Any], AnyArray | None]:
    """Return arguments for ``Logits`` and, if the task is free-form, the candidates."""
    check_match(match)
    if options is not None and classes is not None:
        raise ValueError("Give options, which differ by question, or classes, but not both.")
    samples = flat_samples(answers)
    if options is None and classes is None:
        return _free_form(answers, samples, match, scores)
    if scores is not None:
        raise ValueError("scores are for free-form answers. Drop options and classes.")
    codes, distinct = distinct_answers(samples.answers)
    if not (given := codes >= 0).all():
        samples, codes = (
            Samples(samples.answers[given], samples.cells[given], samples.shape),
            codes[given],
        )
    numbers = np.full(len(codes), np.nan)
    if classes is not None:
        task: dict[str, Any] = {"classes": check_classes(classes)}
        columns, width = class_columns(distinct, task["classes"])[codes], len(task["classes"])
        if ordered:
            numbers = np.array([_rating(answer, task["classes"]) for answer in distinct])[codes]
    else:
        task = {"options": _option_lists(options, samples.shape[0])}
        columns = _option_columns(samples.rows, codes, distinct, task["options"])
        width = option_counts(task["options"]).max(initial=1)
    if (stray := np.flatnonzero((columns < 0) & np.isnan(numbers))).size:
        warnings.warn(
            f"{len(stray)} of {len(columns)} answers are none of the {next(iter(task))}, and count "
            f"as missing. The first is {samples.answers[stray[0]]!r:.80}, at "
            f"{samples.place(stray[0])}. If they are whole replies, use parse_answer first.",
            MissingAnswerWarning,
            stacklevel=3,
        )
    between = ~np.isnan(numbers)
    valid = (columns >= 0) & ~between
    cells, columns, weights = samples.cells[valid], columns[valid], np.ones(valid.sum())
    if between.any():
        lower, upper, share = neighbouring_classes(numbers[between], task["classes"])
        cells = np.concatenate([cells, *[samples.cells[between]] * 2])
        columns = np.concatenate([columns, lower, upper])
        weights = np.concatenate([weights, 1 - share, share])
    return {**task, **_shares(cells, columns, weights, (*samples.shape, width))}, None


def is_between(number: float, classes: Sequence[Any]) -> bool:
    """Tell whether a number lies between two classes that are numbers, and is neither."""
    are_numbers = all(isinstance(name, Real) for name in classes) and len(classes) > 1
    return are_numbers and min(classes) < number < max(classes) and number not in classes


def neighbouring_classes(numbers: Floats, classes: Sequence[Any]) -> tuple[Ints, Ints, Floats]:
    """Return the columns of the classes below and above each number, and the upper one's share."""
    order = np.argsort(classes)
    steps = np.asarray(classes, float)[order]
    above = np.searchsorted(steps, numbers).clip(1, len(steps) - 1)
    share = (numbers - steps[above - 1]) / (steps[above] - steps[above - 1])
    return order[above - 1], order[above], share


def _rating(answer: Any, classes: list[Any]) -> float:
    with suppress(ValueError):
        return float(answer) if is_between(float(answer), classes) else np.nan
    return np.nan


def _free_form(
    table: Any, samples: Samples, match: Match, scores: Any
) -> tuple[dict[str, Any], AnyArray]:
    answers = samples.answers
    if pd.api.types.infer_dtype(answers) != "string":  # As keys, True and 1 would be one answer.
        answers = np.where(
            pd.isna(answers), np.array(None), object_column([*map(as_text, answers)])
        )
    codes, texts = distinct_answers(answers)
    unusable = [len(text) > LONGEST_ANSWER for text in map(str, texts)]
    if match in WORDED:
        unusable = [is_no_answer(str(text)) for text in texts]
    if (lost := np.flatnonzero(np.array([*unusable, False])[codes])).size:
        warnings.warn(
            f"{len(lost)} of {(codes >= 0).sum()} answers are refusals, or have over "
            f"{LONGEST_ANSWER:,} characters, and count as missing. The first is "
            f"{answers[lost[0]][:80]!r}, at {samples.place(lost[0])}. "
            "match='exact' keeps refusals.",
            MissingAnswerWarning,
            stacklevel=4,
        )
    codes[lost] = -1
    valid = codes >= 0
    kept = ["" if drop else str(text) for text, drop in zip(texts, unusable, strict=True)]
    columns, options = group_answers(
        samples.rows[valid], codes[valid], kept, None, match, samples.shape[0]
    )
    shape = (*samples.shape, int(columns.max(initial=0)) + 1)
    fields = _shares(samples.cells[valid], columns, np.ones(len(columns)), shape)
    if scores is not None:
        codes[valid] = columns
        judged = judged_values(scores, table, samples, codes, shape[2])
        fields["values"] = np.concatenate([fields["values"], judged], axis=1)
        fields["n_samples"] = np.pad(fields["n_samples"], [(0, 0), (0, len(scores))])
    return fields, options


def _shares(
    cells: Ints, columns: Ints, weights: Floats, shape: tuple[int, int, int]
) -> dict[str, Any]:
    n_samples = np.bincount(cells, weights, shape[0] * shape[1]).round().astype(np.int64)
    places = cells * shape[2] + columns
    voted, counts = places, weights
    if (np.diff(places) <= 0).any():  # Some cell has several samples.
        voted, which = np.unique(places, return_inverse=True)
        counts = np.bincount(which, weights).astype(float)
    values: Floats = np.full((len(n_samples), shape[2]), -np.inf)
    values[n_samples == 0] = np.nan
    values.reshape(-1)[voted] = np.log(counts / n_samples[voted // shape[2]])
    return {"values": values.reshape(shape), "n_samples": n_samples.reshape(shape[:2])}


def class_columns(answers: Sequence[Any] | AnyArray, classes: list[Any]) -> Ints:
    """Return the class that each answer names, as it is or loosely; -1 if none or several."""
    exact = {name: k for k, name in enumerate(classes)}
    keys = [_loose(name) for name in classes]
    counts = Counter(keys)
    loose = {key: k for k, key in enumerate(keys) if counts[key] == 1}
    return np.array([exact[a] if a in exact else loose.get(_loose(a), -1) for a in answers], int)


def _loose(answer: Any) -> str:
    return text_key(as_text(answer)).removesuffix(".0")


def _option_lists(options: Any, n_questions: int) -> AnyArray:
    rows = options.to_numpy().tolist() if isinstance(options, pd.DataFrame) else list(options)
    if not isinstance(options, str) and rows and all(isinstance(text, str) for text in rows):
        rows = [rows] * n_questions
    if len(rows) != n_questions or not all(isinstance(r, list | tuple | np.ndarray) for r in rows):
        raise ValueError(
            f"options is {options!r:.80}. Give a list of texts for each of the {n_questions} "
            "questions, or one list of letters for them all."
        )
    return object_column(rows)


def _option_columns(rows: Ints, codes: Ints, answers: AnyArray, options: AnyArray) -> Ints:
    """Read answers as letters or positions, and as texts; the reading that fits more goes first."""
    counts = option_counts(options)
    by_place = np.array([_place(answer) for answer in answers], int)[codes]
    by_place[by_place >= counts[rows]] = -1
    if (by_place >= 0).all():
        return by_place
    option_codes, texts = pd.factorize(object_column([*map(as_text, chain(*options))]))

    def look_up(key: Callable[[Any], str], may_repeat: bool) -> Ints:
        numbers = pd.factorize(object_column([*map(key, texts), *map(key, answers)]))[0]
        table = np.full((len(options), counts.max()), -1)
        table[np.arange(table.shape[1]) < counts[:, None]] = numbers[option_codes]
        wanted, found = numbers[len(texts) + codes], np.full(len(codes), -1)
        for k in reversed(range(table.shape[1])):
            hit = table[rows, k] == wanted
            found[hit] = np.where(may_repeat | (found[hit] == -1), k, -2)
        return found

    by_text = look_up(as_text, may_repeat=True)
    if ((by_text < 0) & (by_place < 0)).any():
        by_text = np.where(by_text < 0, look_up(_loose, may_repeat=False), by_text)
    first, second = sorted([by_place, by_text], key=lambda found: -int((found >= 0).sum()))
    # A number is a position throughout or a text throughout.
    is_text = np.array([isinstance(answer, str) for answer in answers], bool)[codes]
    undecided = is_text | (first[~is_text] < 0).all()
    return np.where((first < 0) & undecided, second, first)


def _place(answer: Any) -> int:
    if isinstance(answer, str):
        letter = _LETTER.fullmatch(answer)
        return ord(letter[1].upper()) - ord("A") if letter else -1
    is_number = isinstance(answer, Real) and not isinstance(answer, bool)
    return int(answer) if is_number and 0 <= answer < 2**31 and answer == int(answer) else -1
