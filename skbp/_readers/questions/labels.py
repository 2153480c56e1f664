"""Gold answers where there are no options: classes, implied options, and free-form texts."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from string import ascii_uppercase
from typing import Any

from ..._answers.parsing import parse_answer
from ..._data.named_labels import find_name
from ..._storage.errors import ReadError, brief
from ..parsing.odd_rows import OddRows, refuse_many
from ..parsing.tables import is_blank
from .gold import NO_ANSWER, folded, resolve_answers
from .options import LISTS, Options, as_text

# A small file may lack one of these answers, yet its questions have all of them as options.
_CLOSED_SETS = [
    names.split(",")
    for names in (
        "false,true", "no,yes", "n,y", "f,t", "invalid,valid", "maybe,no,yes", "no,unknown,yes",
        "false,true,unknown", "false,true,uncertain", "false,neither,true",
        "contradiction,entailment,neutral", "entailment,not_entailment",
        "not enough info,refutes,supports", "negative,positive", "negative,neutral,positive",
    )
]  # fmt: skip
_WHOLE = re.compile(r"-?\d+(\.0)?")
_SIDE = re.compile(r"(?:model|response|output|answer)?[ _]?([ab12])")


def answer_texts(value: Any) -> list[str]:
    """Return the accepted answers in a cell; of a worked solution, only its result."""
    if isinstance(value, dict):
        value = value.get("text")
    if isinstance(value, LISTS):
        return list(dict.fromkeys(text for item in value for text in answer_texts(item)))
    if is_blank(value):
        return []
    text = as_text(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    if "\n#### " in text:
        return [text.rpartition("\n#### ")[2].strip()]
    return [(parse_answer(text, match="exact") or text) if "\\boxed" in text else text]


def implied_options(values: Sequence[Any]) -> tuple[list[str], bool] | None:
    """Return the few words that all answers are among, and whether they are a well-known set."""
    if any(isinstance(value, (*LISTS, dict)) for value in values):
        return None
    written = Counter(
        str(value).strip().removesuffix(".") for value in values if not is_blank(value)
    )
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for text, count in written.most_common():
        if (key := folded(text)) not in NO_ANSWER - {"none"}:
            counts[key] += count
            spelling.setdefault(key, text)
    n = counts.total()
    for slips in (0, n // 50):
        for names in _CLOSED_SETS:
            if n and n - sum(counts[name] for name in names) <= slips:
                usual = next(iter(spelling.values()))
                style = str.upper if usual.isupper() else str.capitalize if usual.istitle() else str
                return [spelling.get(name) or style(name) for name in names], True
    words = all(len(key) > 1 and not re.match(r"\W*\d|\W*\w\W*$", key) for key in counts)
    if words and 2 <= len(counts) <= min(len(ascii_uppercase), n / 3):
        return sorted(spelling.values()), False
    return None


def class_finder(classes: Sequence[Any]) -> Callable[[Any], int | None]:
    """Return a function from a label, as people and spreadsheets write it, to its class."""

    def loose(name: Any) -> str:
        return re.sub(r"(?<=\w)[-_ ]+", " ", folded(str(name)).rstrip("."))

    spaced, known = [loose(name) for name in classes], dict[str, int | None]()

    def find(value: Any) -> int | None:
        if isinstance(value, LISTS) and len(value) == 1:
            value = value[0]
        if (text := str(value).strip()) not in known:
            found = find_name(text, classes)
            # A spreadsheet shows the apostrophe that keeps a text from being taken for a formula.
            key = loose(re.sub(r"^'(?=[-+=@])", "", text))
            if found is None and spaced.count(key) == 1:
                found = spaced.index(key)
            if found is None and re.fullmatch(r"-?\d+[.,]\d+", text):
                number = float(text.replace(",", "."))
                found = classes.index(number) if number in classes else None
            known[text] = found
        return known[text]

    return find


def resolve_classes(
    values: Sequence[Any],
    classes: Sequence[Any],
    place: Callable[[int], str],
    allowed: Sequence[str],
    odd: OddRows,
    paired: bool = False,
) -> list[int | None]:
    """Return each label's place among the classes. ``paired`` verdicts may name a side."""
    find = class_finder(classes)
    gold = [None if is_blank(value) else find(value) for value in values]
    unknown = {
        row: str(value)
        for row, value in enumerate(values)
        if gold[row] is None and not is_blank(value) and folded(str(value)) not in NO_ANSWER
    }
    numbers = {text for text in unknown.values() if _WHOLE.fullmatch(text)}
    if paired and (not numbers or (len(allowed) > 1 and "2" in numbers and "0" not in numbers)):
        for row, text in unknown.items():
            side = _SIDE.fullmatch(folded(text))
            gold[row] = "a1b2".index(side[1]) // 2 if side else find(text.partition(" (")[0])
    elif numbers and (len(allowed) == 1 or all(k is None for k in gold)):
        if len(allowed) > 1 and list(classes) != sorted(classes):
            raise ReadError(
                f"{place(min(unknown))}: the labels are numbers, which may count the classes as "
                "given or as sorted. List the classes in the order of their numbers, and say "
                "answer_format='zero-based' or 'one-based' (--answer-format)."
            )
        options = [Options([str(name) for name in classes])] * len(values)
        return resolve_answers(values, options, place, allowed, odd)
    faults = {row: text for row, text in unknown.items() if gold[row] is None}
    # Hints are slow to find, and only the first rows' are shown.
    messages = {row: _unknown(faults[row], classes, k < 10) for k, row in enumerate(faults)}
    refuse_many(messages, sum(k is not None for k in gold) + len(faults), place)
    odd.update(messages)
    return gold


def _unknown(label: str, classes: Sequence[Any], hint: bool) -> str:
    close = difflib.get_close_matches(label[:80], list(map(str, classes)), 1) if hint else []
    return (
        f"the label {brief(label)} is not one of the classes {brief(list(classes[:30]))}."
        f"{f' Did you mean {close[0]!r}?' if close else ''} Correct it, or add it to classes."
    )
