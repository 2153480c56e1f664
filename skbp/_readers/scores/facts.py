"""What a table of scores says of each question: its id, text, options and gold answer."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from string import ascii_lowercase
from typing import Any

import numpy as np

from ..._data.arrays import Ints
from ..._data.labels import UNLABELLED
from ..._data.logits import Logits
from ..._storage.errors import brief
from ..._warnings import ReadWarning
from ..parsing.odd_rows import OddRows, warn_of_odd_rows
from ..parsing.spellings import plain_id
from ..parsing.tables import Table, is_null, squeezed
from ..questions.columns import ID_NAMES, NAMES, is_tentative, name_it, option_columns
from ..questions.doubts import GOLD_HINT, NOT_GOLD, holds_letters
from ..questions.fields import as_passage, label
from ..questions.gold import resolve_answers
from ..questions.labels import resolve_classes
from ..questions.options import Options, options_in
from .columns import ScoreLayout, named_columns

About = dict[str, list[str]]
_VERDICTS = ("correct", "iscorrect", "wascorrect", "isgold")
_TRUE = {"1", "1.0", "true", "yes"}
_FLAGS = _TRUE | {"0", "0.0", "false", "no", "", "none", "nan"}
_POSITION = re.compile(r"\(?(?:[a-z]|-?\d+(?:\.0)?|none|nan|)\)?")
_TOO_MANY_FOR_LUCK = 30
_FLAGGED = "(the flagged option)"


def describing_columns(table: Table, layout: ScoreLayout, chosen: Mapping[str, list[str]]) -> About:
    """Return the columns that describe the questions. Problems are raised as ValueError."""
    own = {*layout.scores, layout.model, layout.option}
    spare = {squeezed(name): name for name in table.columns if name not in own}
    about = {
        meaning: named_columns(spare, chosen.get(meaning), NAMES[meaning])
        for meaning in ("id", "question", "context", "domain", "group", "options", "answer")
    }
    if "id" not in chosen and not about["question"]:
        about["id"] = named_columns(spare, None, ID_NAMES)
    for meaning in about.keys() - chosen.keys() - {"context", "answer"}:
        del about[meaning][1:]
    about["context"] = [name for name in about["context"] if name not in about["question"]]
    if "options" not in chosen:
        with suppress(ValueError):
            about["options"] = about["options"] or [spare[name] for name in option_columns(spare)]
    if "answer" not in chosen:
        used = {name for meaning, names in about.items() if meaning != "answer" for name in names}
        others = {key: name for key, name in spare.items() if name not in used}
        about["answer"] = _gold_column(table, others)
    if layout.model and not (about["id"] or about["question"]):
        raise ValueError(
            f"no column tells the questions apart. Name one with {name_it('id')}; an empty list "
            "there joins each model's file by the order of its rows."
        )
    return {meaning: names for meaning, names in about.items() if names}


def is_verdict(table: Table, column: str) -> bool:
    """Tell a column such as "correct" that says whether a model was right."""
    cells = (record.get(column) for record in table.records)
    return squeezed(column) in _VERDICTS and all(
        is_null(cell) or str(cell).strip().lower() in _FLAGS for cell in cells
    )


def _gold_column(table: Table, spare: dict[str, str]) -> list[str]:
    def cells(name: str) -> list[str]:
        return [str(record.get(name)).strip().lower() for record in table.records]

    spare = {key: name for key, name in spare.items() if not is_verdict(table, name)}
    likely = [name for key, name in spare.items() if key in NAMES["answer"] or is_tentative(key)]
    hinted = [
        name
        for key, name in spare.items()
        if (GOLD_HINT.search(key) or holds_letters(table.records, name))
        and not NOT_GOLD.search(key)
        and name not in likely
    ]
    if len(likely) > 1:  # A text cannot be compared with a letter here, so it gives way.
        short = [name for name in likely if all(map(_POSITION.fullmatch, set(cells(name))))]
        hinted += [name for name in likely if short and name not in short]
        likely = sorted(short or likely, key=lambda name: not cells(name)[0].isalpha())
    gold = cells(likely[0]) if likely and len(likely + hinted) > 1 else []
    if not all(_say_the_same(gold, cells(name)) for name in likely[1:]):
        raise ValueError(
            f"any of {brief(likely)} could be the gold answer. Choose with {name_it('answer')}."
        )
    for name in hinted:
        if not likely or not _say_the_same(gold, cells(name)):
            message = f"{brief(name)} is not used. If it holds the gold answer, name it with"
            warnings.warn(
                f"{table.name}: {message} {name_it('answer')}.", ReadWarning, stacklevel=2
            )
    return likely[:1]


def _say_the_same(letters: list[str], other: list[str]) -> bool:
    """Tell whether two columns are equal, or the second numbers the first one's letters."""
    return letters == other or any(
        all(a == b or b == numbers.get(a) for a, b in zip(letters, other, strict=True))
        for numbers in ({x: str(k) for k, x in enumerate(ascii_lowercase, n)} for n in (0, 1))
    )


def with_flagged_gold(table: Table, layout: ScoreLayout, about: About) -> tuple[Table, About]:
    """Where a row is one option and a column flags the right one, name that in a new column."""
    names = about.get("answer") or [n for n in table.columns if squeezed(n) in _VERDICTS]
    key = [*about.get("domain", ()), *about.get("id", about.get("question", ()))]
    if not names or not key:
        return table, about
    flags = [str(record.get(names[0])).strip().lower() for record in table.records]
    if not set(flags) <= _FLAGS:
        return table, about
    marked: dict[tuple[str, ...], set[Any]] = {}
    for record, flag in zip(table.records, flags, strict=True):
        right = marked.setdefault(tuple(str(record.get(name)) for name in key), set())
        if flag in _TRUE:
            right.add(record.get(layout.option or ""))
    # Otherwise the column says the same on all of a question's rows, as a position or a verdict.
    if max(map(len, marked.values())) != 1:
        return table, about
    records = [
        {**record, _FLAGGED: record.get(layout.option or "") if flag in _TRUE else None}
        for record, flag in zip(table.records, flags, strict=True)
    ]
    return table._replace(records=records), {**about, "answer": [_FLAGGED]}


def facts_of(record: Mapping[str, Any], about: About) -> dict[str, Any]:
    """Return what one row says of its question, leaving out what it does not."""
    facts: dict[str, Any] = {}
    for meaning, names in about.items():
        if meaning == "options":
            with suppress(ValueError):  # Scores can be fused without the options' texts.
                facts[meaning] = tuple(options_in(record, names).texts)
        elif meaning == "context":
            if text := "\n".join(filter(None, (as_passage(record.get(name)) for name in names))):
                facts[meaning] = text
        elif (value := label(record, names)) is not None:
            facts[meaning] = plain_id(value) if meaning == "id" else value
    return facts


def gold_of(
    X: Logits, answers: Sequence[Any], place: Callable[[int], str], allowed: list[str]
) -> Ints:
    """Return the gold answers as columns of ``X``."""
    odd = OddRows()
    if X.classes is not None:
        found = resolve_classes(answers, X.classes, place, allowed, odd)
    else:
        options = [Options([""] * count) for count in X.has_option.sum(axis=1)]
        positional = [reading for reading in allowed if reading != "text"]
        try:
            found = resolve_answers(answers, options, place, positional or ["letter"], odd)
        except ValueError:
            if X.options is None or "text" not in allowed:
                raise
            found, positional = [], []
        if X.options is not None and "text" in allowed and (odd or not positional):
            odd.clear()
            found = resolve_answers(answers, [*map(Options, X.options)], place, allowed, odd)
    warn_of_odd_rows(odd, place)
    return np.array([UNLABELLED if k is None else k for k in found], dtype=np.int64)


def doubt_own_picks(X: Logits, gold: Ints, source: str, column: str) -> None:
    """Warn of gold answers that are always what the models chose."""
    scored = X.answered & (gold != UNLABELLED)[:, None]
    picks = np.nan_to_num(X.values, nan=-np.inf).argmax(axis=2)
    if scored.sum() >= _TOO_MANY_FOR_LUCK and (picks == gold[:, None])[scored].all():
        warnings.warn(
            f"{source}: {brief(column)} always names the option with the highest score, so it may "
            f"be the model's own answer. Name the gold with {name_it('answer')}; an empty list "
            "there says that there is none.",
            ReadWarning,
            stacklevel=2,
        )
