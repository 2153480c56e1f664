"""A column of gold answers, as positions among options, as classes, or as texts.

Every way of naming an option is tried on the whole column. One must fit, or several must agree.
"""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._answers.parsing import parse_answer
from .._data.arrays import AnyArray, Ints
from .._data.fields import object_column
from .._data.named_labels import find_name
from .._data.votes import is_between
from .._storage.errors import ReadError, brief
from .cells import LISTS, OddRows, as_text, each, folded, is_blank, is_null, number_or_nan, where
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

Finder = Callable[[Any], Any]


class AmbiguousAnswers(ReadError):
    """Two readings fit, and give different answers."""


def _by_letter(answer: str, options: Options) -> int:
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


_READERS = _by_letter, partial(_by_number, 0), partial(_by_number, 1), _by_text
_READINGS: dict[str, Any] = dict(zip(FORMATS, _READERS, strict=True))


def option_positions(
    options: AnyArray, formats: Sequence[str], place: Place, cells: AnyArray, odd: OddRows
) -> AnyArray:
    """Return the position that each cell names, or None. A few that name none go to ``odd``."""
    cells, gold = each(_unlisted, cells), np.full(len(cells), None)
    rows = np.flatnonzero(pd.notna(cells) & pd.notna(options))
    if 2 * where(lambda cell: isinstance(cell, tuple), cells[rows]).sum() > len(rows):
        gold = each(
            lambda x, own: x and own and flagged(x, len(own.texts)), cells, options, odd=odd
        )
        refuse_many(odd, len(cells), place)
        return gold
    texts, shown = each(str, cells[rows]), options[rows]
    given = ~where(lambda text: folded(text) in NO_ANSWER, texts)
    # In a column of options' texts, "None" or "-1" may be an option, and not a missing answer.
    if not given.all() and (each(_by_text, texts[given], shown[given]) >= 0).all():
        written = texts if formats == ("text",) else cells[rows]
        given |= where(lambda cell, own: cell in own.texts, written, shown)
    rows, texts, shown = rows[given], texts[given], shown[given]
    own_labels = (x in (own.labels or ()) for x, own in zip(cells[rows], shown, strict=True))
    if "letter" in formats and all(own_labels):
        formats = ["letter"]
    positions = _best_reading(texts, shown, formats, lambda k: place(rows[k]))
    odd |= {rows[k]: _names_none(texts[k], shown[k]) for k in np.flatnonzero(positions < 0)}
    gold[rows[positions >= 0]] = positions[positions >= 0].tolist()
    return gold


def _unlisted(cell: Any) -> Any:
    """Return a list of one answer as that answer, and a longer one, of flags, as a tuple."""
    if type(cell) is str and _PRINTED_LIST.fullmatch(cell):
        cell = re.findall(r"\d+", cell)
    if isinstance(cell, LISTS):
        cell = tuple(map(str, cell)) if len(cell) > 1 else next(iter(cell), None)
    return None if is_blank(cell) else cell


def _best_reading(texts: AnyArray, options: AnyArray, formats: Sequence[str], place: Place) -> Ints:
    """Return the positions under the reading that fits all the answers, or all but a few slips."""

    def read(name: str, rows: slice = slice(None)) -> Ints:
        return each(_READINGS[name], texts[rows], options[rows]).astype(int)

    likely = {name: read(name) for name in formats if (read(name, slice(20)) >= 0).all()}
    fits = {name: found for name, found in likely.items() if (found >= 0).all()}
    is_clean = bool(fits)
    if not is_clean:  # People mix letters and texts with whatever else they write.
        words = np.where(read("letter") >= 0, read("letter"), read("text"))
        is_number = where(lambda text: _NUMBER.fullmatch(folded(text)), texts)
        mixed = {name: np.where(is_number, read(name), words) for name in formats}
        readable = np.max(list(mixed.values()), axis=0) >= 0
        slips = {name: (found[readable] < 0).sum() for name, found in mixed.items()}
        ranked = sorted(slips, key=slips.__getitem__)
        fits = {name: mixed[name] for name in ranked if slips[name] <= 4 * slips[ranked[0]]}
    (name, best), *rivals = fits.items()
    if not are_few((best < 0).sum(), len(best)):
        at = int(best.argmin())
        raise ReadError(f"{place(at)}: {_names_none(texts[at], options[at])}")
    for rival, found in rivals:
        differs = (found != best) & (found >= 0)
        if differs.any() and (is_clean or not are_few(differs.sum(), len(best))):
            at = int(differs.argmax())
            raise AmbiguousAnswers(
                f"{place(at)}: the answer {brief(texts[at])} is ambiguous, since the answers read "
                f"both as {name} and as {rival}. Choose with answer_format={name!r} or {rival!r} "
                "(--answer-format)."
            )
        best = np.where(differs, _MISFIT, best)
    return best


def _names_none(answer: str, options: Options) -> str:
    return (
        f"the answer {brief(answer)} is none of the {len(options.texts)} options, read as the "
        "other rows are. Give a letter, a position or the option's text, or leave it empty."
    )


def class_finder(classes: Sequence[Any], ordered: bool = False, paired: bool = False) -> Finder:
    """Return a function from a label, as people and spreadsheets write it, to its class or None.

    A number between two ordered classes stays that number. Verdicts on pairs may name a side.
    """

    def loose(name: Any) -> str:
        return re.sub(r"(?<=\w)[-_ ]+", " ", folded(str(name)).rstrip("."))

    spaced = [loose(name) for name in classes]
    truths = {"false": 0.0, "true": 1.0} if set(spaced) == {"0", "1"} else {}
    paired = len(classes) > 1 and (paired or spaced in (["a", "b"], ["a", "b", "tie"]))

    def find(cell: Any) -> Any:
        text = str(cell[0] if isinstance(cell, LISTS) and len(cell) == 1 else cell).strip()
        # A spreadsheet shows the apostrophe that keeps a text from being taken for a formula.
        key = loose(re.sub(r"^'(?=[-+=@])", "", text))
        if (found := find_name(text, classes)) is not None or spaced.count(key) == 1:
            return classes[spaced.index(key) if found is None else found]
        if (number := truths.get(key, number_or_nan(text))) in classes:
            return classes[classes.index(number)]
        if ordered and "%" not in text and is_between(number, classes):
            return number
        if paired and not key.isdecimal() and (side := _SIDE.fullmatch(key)):
            return classes["a1b2".index(side[1]) // 2]
        return find(text.partition(" (")[0]) if paired and key.startswith("tie (") else None

    return lambda cell: None if is_blank(cell) else find(cell)


def class_labels(
    settings: Settings, paired: bool, place: Place, cells: AnyArray, odd: OddRows
) -> AnyArray:
    """Return each cell's class, or None. A few that name none go to ``odd``."""
    classes, formats = settings.classes or [], settings.formats
    gold = each(class_finder(classes, settings.ordered, paired), cells)
    unknown = pd.isna(gold) & ~where(lambda x: is_null(x) or folded(str(x)) in NO_ANSWER, cells)
    numbers = {x for x in each(number_or_nan, cells[unknown]) if x.is_integer()}
    if paired and not settings.answer_format and numbers in ({2}, {1, 2}):
        sides = {1: classes[0], 2: classes[1]}
        gold[unknown] = each(sides.get, each(number_or_nan, cells[unknown]))
    elif numbers and (settings.answer_format or pd.isna(gold).all()):
        if not settings.answer_format and classes != sorted(classes):
            raise AmbiguousAnswers(
                f"{place(int(unknown.argmax()))}: the labels are numbers, which may count the "
                "classes as given or as sorted. List the classes in the order of their numbers, "
                "and say answer_format='zero-based' or 'one-based' (--answer-format)."
            )
        options = object_column([Options(tuple(map(str, classes)))]).repeat(len(cells))
        positions = option_positions(options, formats, place, cells, odd)
        return each(dict(enumerate(classes)).get, positions)
    rows = np.flatnonzero(unknown & pd.isna(gold)).tolist()
    # Hints are slow to find, and only the first rows' are shown.
    faults = {row: _no_class(cells[row], settings) for row in rows[:10]}
    faults |= dict.fromkeys(rows[10:], "its label is not one of the classes.")
    refuse_many(faults, pd.notna(gold).sum() + len(faults), place)
    odd.update(faults)
    return gold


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


def refuse_tags(cells: Sequence[Any], source: str, unless: str) -> None:
    """Refuse cells of which many list several labels, from a small stock of words."""
    sets = [tags_in(cell) for cell in cells]
    tags = [tag for own in sets for tag in own]
    several = [cell for cell, own in zip(cells, sets, strict=True) if len(own) > 1]
    sets_with = Counter(tag for own in set(map(frozenset, sets)) for tag in own)
    # A comma in a class's name joins words that come with no others.
    recombined = sum(sets_with[tag] > 1 for tag in tags)
    are_words = all(re.fullmatch(r"[^\W\d][\w /&-]*", tag) for tag in tags)
    if are_words and 20 * len(several) > len(cells) and 3 * recombined > len(tags):
        raise ReadError(f"{source}: {brief(several[0])} lists several labels. {TAGS} {unless}")


def accepted_texts(cell: Any) -> tuple[str, ...]:
    """Return the accepted answers in a cell; of a worked solution, only its result."""
    cell = cell.get("text") if isinstance(cell, dict) else cell
    if isinstance(cell, LISTS):
        return tuple(dict.fromkeys(text for item in cell for text in accepted_texts(item)))
    if is_blank(cell):
        return ()
    text = str(cell).removesuffix(".0") if isinstance(cell, float) else as_text(cell).strip()
    if re.search(r"(?:^|\s)#### ", text):
        return (text.rpartition("#### ")[2].strip(),)
    return ((parse_answer(text, match="math") or text) if "\\boxed" in text else text,)
