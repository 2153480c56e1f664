"""A column of gold answers, as positions among options, as classes, or as texts.

Every way of naming an option is tried on the whole column. One must fit, or several must agree.
"""

import difflib
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from .._answers.parsing import parse_answer
from .._data.arrays import AnyArray, Ints
from .._data.named_labels import find_name
from .._data.votes import is_between
from .._storage.errors import ReadError, brief
from .cells import (
    LISTS,
    OddRows,
    as_name,
    as_text,
    constant,
    each,
    folded,
    is_blank,
    is_null,
    number_or_nan,
    where,
)
from .options import Options, flagged
from .source import FORMATS, Settings
from .table import Place, are_few, refuse_many

NO_ANSWER = {"-1", "-1.0", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "?"}
TAGS = (
    "skbp takes one label for each row. Write a row per item and tag, with the columns id, tag and "
    "label, and yes or no in each cell, as in: 7,joy,yes and 7,anger,no."
)
_NUMBER = re.compile(r"(?:(?:option|choice|answer)[ _]?)?\(?([0-9]{1,6})(?:[.,]0*|\))?")
_LETTER = re.compile(
    r"(?:(?:option|choice|answer)[ _:]*)?[(\[]?([a-z])(?:[)\].:]+\s*(.*))?", re.DOTALL
)
_PRINTED_LIST = re.compile(r"\[\s*(\d+(?:[,\s]\s*\d+)*)?\s*\]")
_YES_OR_NO = ({"y", "yes", "t", "true"}, {"n", "no", "f", "false"})
_SIDE = re.compile(r"(?:model|response|output|answer|assistant)?[ _]?([ab12])")
_MISFIT = -1


class AmbiguousAnswers(ReadError):
    """Two readings fit, and give different answers."""


def by_letter(answer: str, options: Options) -> int:
    answer, own = folded(answer), [folded(label) for label in options.labels or ()]
    if answer in own:
        return own.index(answer)
    if not (match := _LETTER.fullmatch(answer)):
        return _MISFIT
    position = ord(match[1]) - ord("a")
    if own and all(map(str.isalpha, own)):
        position = own.index(match[1]) if match[1] in own else len(options.texts)
    fits = position < len(options.texts)
    return position if fits and (match[2] or "") in ("", folded(options.texts[position])) else -1


def _by_text(answer: str, options: Options) -> int:
    for clean in (str, str.strip, folded, lambda text: folded(text).rstrip(".")):
        if clean(answer) in (texts := [clean(text) for text in options.texts]):
            return texts.index(clean(answer))
    same = next((words for words in _YES_OR_NO if folded(answer) in words), ())
    found = [k for k, text in enumerate(texts) if text in same]
    return found[0] if len(found) == 1 else _MISFIT


def _by_number(first: int, answer: str, options: Options) -> int:
    position = int(match[1]) - first if (match := _NUMBER.fullmatch(folded(answer))) else _MISFIT
    return position if 0 <= position < len(options.texts) else _MISFIT


_READERS = by_letter, partial(_by_number, 0), partial(_by_number, 1), _by_text
_READINGS: dict[str, Any] = dict(zip(FORMATS, _READERS, strict=True))


def option_positions(
    cells: AnyArray, options: AnyArray, formats: Sequence[str], place: Place, odd: OddRows
) -> AnyArray:
    """Return the position that each cell names, or None. A few that name none go to ``odd``."""
    cells = np.where(pd.isna(options), np.array(None), each(_unlisted, cells))
    if 2 * where(lambda cell: isinstance(cell, tuple), cells).sum() > pd.notna(cells).sum():
        faults = OddRows()
        gold = each(lambda x, own: x and flagged(x, len(own.texts)), cells, options, odd=faults)
        refuse_many(faults, len(cells), place)
        odd.update(faults)
        return gold
    rows = np.flatnonzero(pd.notna(cells))
    texts, shown = each(str, cells[rows]), options[rows]
    if not (kept := ~where(lambda text: folded(text) in NO_ANSWER, texts)).all():
        # In a column of options' texts, "None" or "-1" may be an option, and not a missing answer.
        spelled = each(_by_text, texts, shown) >= 0
        is_text = where(lambda cell: isinstance(cell, str) or formats == ("text",), cells[rows])
        kept |= spelled[kept].all() & is_text & where(lambda x, own: x in own.texts, texts, shown)
    rows, texts, shown = rows[kept], texts[kept], shown[kept]
    own_labels = (x in (own.labels or ()) for x, own in zip(cells[rows], shown, strict=True))
    formats = ["letter"] if "letter" in formats and all(own_labels) else formats
    positions = _Column(texts, shown, lambda k: place(rows[k])).positions(formats)
    odd.update({rows[k]: _names_none(texts[k], shown[k]) for k in np.flatnonzero(positions < 0)})
    gold = np.full(len(cells), None)
    gold[rows[positions >= 0]] = positions[positions >= 0].tolist()
    return gold


def _unlisted(cell: Any) -> Any:
    """Return a list of one answer as that answer, and a longer one, of flags, as a tuple."""
    if type(cell) is str and _PRINTED_LIST.fullmatch(cell):
        cell = re.findall(r"\d+", cell)
    if isinstance(cell, LISTS):
        cell = tuple(map(str, cell)) if len(cell) > 1 else next(iter(cell), None)
    return None if is_blank(cell) else cell


class _Column:
    """Written answers, under each way of reading them."""

    def __init__(self, texts: AnyArray, options: AnyArray, place: Place) -> None:
        self.texts, self.options, self.place = texts, options, place
        self.read: Callable[[str], Ints] = cache(
            lambda name: each(_READINGS[name], texts, options).astype(int)
        )

    def positions(self, formats: Sequence[str]) -> Ints:
        rows = np.arange(len(self.texts))
        if (found := self._whole(rows, formats)) is not None:
            return found
        hopeless = np.all([self.read(name) < 0 for name in FORMATS], axis=0)
        kept = rows[~hopeless] if are_few(hopeless.sum(), len(rows)) else rows
        found = np.full(len(rows), _MISFIT)
        if (part := self._whole(kept, formats)) is not None:
            found[kept] = part
            return found
        # People mix forms, so the numbers, the letters and the rest are read each on their own.
        is_number = where(lambda text: _NUMBER.fullmatch(folded(text)), self.texts)
        form = np.where(is_number, 0, np.where(self.read("letter") >= 0, 1, 2))[kept]
        for_words = [name for name in ("letter", "text") if name in formats] or ["letter", "text"]
        for k, readings in enumerate((formats, for_words, for_words)):
            group = kept[form == k]
            try:
                part = self._whole(group, readings)
            except AmbiguousAnswers:
                if len(group) == len(kept) or (slipped := self._nearly(kept, formats)) is None:
                    raise
                return slipped
            if part is None:
                if (slipped := self._nearly(kept, formats)) is not None:
                    return slipped
                at = max(group[(self.read(name)[group] < 0).argmax()] for name in readings)
                raise ReadError(
                    f"{self.place(at)}: {_names_none(self.texts[at], self.options[at])}"
                )
            found[group] = part
        return found

    def _whole(self, rows: Ints, formats: Sequence[str]) -> Ints | None:
        """Return the positions under the readings that fit all these rows, which must agree."""
        fits = [
            name
            for name in formats
            if all(_READINGS[name](self.texts[k], self.options[k]) >= 0 for k in rows[:20])
            and (self.read(name)[rows] >= 0).all()
        ]
        for name in fits[1:]:
            if (differing := rows[self.read(name)[rows] != self.read(fits[0])[rows]]).size:
                raise AmbiguousAnswers(
                    f"{self.place(differing[0])}: the answer {brief(self.texts[differing[0]])} is "
                    f"ambiguous, since every answer reads both as {fits[0]} and as {name}. Choose "
                    f"with answer_format={fits[0]!r} or {name!r} (--answer-format)."
                )
        return self.read(fits[0])[rows] if fits else None

    def _nearly(self, rows: Ints, formats: Sequence[str]) -> Ints | None:
        """Return the reading that fits all but a few slips, unless another fits nearly as well."""
        best, *others = sorted(map(self.read, formats), key=lambda found: (found[rows] < 0).sum())
        slips = (best[rows] < 0).sum()
        clear = all(
            (x[rows] < 0).sum() > 4 * slips or not ((x >= 0) & (best >= 0)).any() for x in others
        )
        return best if clear and are_few(slips, len(rows)) else None


def _names_none(answer: str, options: Options) -> str:
    return (
        f"the answer {brief(answer)} is none of the {len(options.texts)} options, read as the "
        "other rows are. Give a letter, a position or the option's text, or leave it empty."
    )


def class_finder(classes: Sequence[Any], ordered: bool = False, paired: bool = False) -> Any:
    """Return a function from a label, as people and spreadsheets write it, to its class or None.

    A number between two ordered classes stays that number. Verdicts on pairs may name a side.
    """

    def loose(name: Any) -> str:
        return re.sub(r"(?<=\w)[-_ ]+", " ", folded(str(name)).rstrip("."))

    spaced = [loose(name) for name in classes]
    paired = len(classes) > 1 and (paired or spaced in (["a", "b"], ["a", "b", "tie"]))

    def find(cell: Any) -> Any:
        text = str(cell[0] if isinstance(cell, LISTS) and len(cell) == 1 else cell).strip()
        # A spreadsheet shows the apostrophe that keeps a text from being taken for a formula.
        key = loose(re.sub(r"^'(?=[-+=@])", "", text))
        if (found := find_name(text, classes)) is not None or spaced.count(key) == 1:
            return classes[spaced.index(key) if found is None else found]
        if (number := number_or_nan(text)) in classes:
            return classes[classes.index(number)]
        if ordered and "%" not in text and is_between(number, classes):
            return number
        if paired and not key.isdecimal() and (side := _SIDE.fullmatch(key)):
            return classes["a1b2".index(side[1]) // 2]
        return find(text.partition(" (")[0]) if paired and key.startswith("tie (") else None

    return lambda cell: None if is_blank(cell) else find(cell)


def class_labels(
    cells: AnyArray, settings: Settings, paired: bool, place: Place, odd: OddRows
) -> AnyArray:
    """Return each cell's class, or None. A few that name none go to ``odd``."""
    classes, formats = settings.classes or [], settings.formats
    gold = each(class_finder(classes, settings.ordered, paired), cells)
    unknown = pd.isna(gold) & ~where(lambda x: is_null(x) or folded(str(x)) in NO_ANSWER, cells)
    numbers = {x for x in each(_whole_number, cells[unknown]) if x is not None}
    if paired and len(formats) > 1 and 2 in numbers and numbers <= {1, 2}:
        gold[unknown] = each(
            {1: classes[0], 2: classes[1]}.get, each(_whole_number, cells[unknown])
        )
    elif numbers and (len(formats) == 1 or pd.isna(gold).all()):
        if len(formats) > 1 and classes != sorted(classes):
            raise ReadError(
                f"{place(int(unknown.argmax()))}: the labels are numbers, which may count the "
                "classes as given or as sorted. List the classes in the order of their numbers, "
                "and say answer_format='zero-based' or 'one-based' (--answer-format)."
            )
        options = constant(Options(tuple(map(str, classes))), len(cells))
        positions = option_positions(cells, options, formats, place, odd)
        return each(lambda k: None if k is None else classes[k], positions)
    rows = np.flatnonzero(unknown & pd.isna(gold)).tolist()
    # Hints are slow to find, and only the first rows' are shown.
    faults = {row: _no_class(cells[row], settings) for row in rows[:10]}
    faults |= dict.fromkeys(rows[10:], "its label is not one of the classes.")
    refuse_many(faults, pd.notna(gold).sum() + len(faults), place)
    odd.update(faults)
    return gold


def _whole_number(cell: Any) -> int | None:
    return int(number) if (number := number_or_nan(cell)).is_integer() else None


def _no_class(cell: Any, settings: Settings) -> str:
    classes = settings.classes or []
    close = difflib.get_close_matches(str(cell)[:80], list(map(str, classes)), 1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    if sum(class_finder(classes)(part) is not None for part in tags_in(cell)) > 1:
        return f"the label {brief(cell)} names several classes. {TAGS}"
    if is_between(number_or_nan(cell), classes):
        hint = " If they are ratings, say ordered=True (--ordered)."
    return (
        f"the gold answer {brief(cell)} is not one of the classes {brief(classes[:30])}.{hint} "
        "Correct it, or add it to classes."
    )


def tags_in(cell: Any) -> list[str]:
    """Return the labels in a cell that may hold several."""
    parts = cell if isinstance(cell, LISTS) else re.split(r"[;|,\n]", str(cell))
    return [tag for part in parts if (tag := str(part).strip(" []{}'\""))]


def accepted_texts(cell: Any) -> tuple[str, ...]:
    """Return the accepted answers in a cell; of a worked solution, only its result."""
    cell = cell.get("text") if isinstance(cell, dict) else cell
    if isinstance(cell, LISTS):
        return tuple(dict.fromkeys(text for item in cell for text in accepted_texts(item)))
    if is_blank(cell):
        return ()
    text = (as_name(cell) if isinstance(cell, float) else as_text(cell).strip()) or ""
    if re.search(r"(?:^|\s)#### ", text):
        return (text.rpartition("#### ")[2].strip(),)
    return ((parse_answer(text, match="math") or text) if "\\boxed" in text else text,)
