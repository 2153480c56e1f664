"""What a table of scores says of each question: its id, text, options and gold answer."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..._data.arrays import Ints
from ..._data.labels import UNLABELLED
from ..._data.logits import Logits
from ..._storage.errors import brief
from ..._warnings import ReadWarning
from ..parsing.odd_rows import OddRows, warn_unlabelled
from ..parsing.tables import Table, squeezed
from ..questions.columns import NAMES, is_tentative, name_it, option_columns
from ..questions.doubts import GOLD_HINT, NOT_GOLD
from ..questions.fields import as_passage, label
from ..questions.gold import resolve_answers
from ..questions.labels import resolve_classes
from ..questions.options import Options, parse_options
from .columns import ScoreLayout, named_columns

About = dict[str, list[str]]


def describing_columns(table: Table, layout: ScoreLayout, chosen: Mapping[str, list[str]]) -> About:
    """Return the columns that describe the questions. Problems are raised as ValueError."""
    own = {*layout.scores, layout.model, layout.option}
    spare = {squeezed(name): name for name in table.columns if name not in own}
    about = {
        meaning: named_columns(spare, chosen.get(meaning), NAMES[meaning])
        for meaning in ("id", "question", "context", "domain", "group", "options", "answer")
    }
    for meaning in about.keys() - chosen.keys() - {"context", "answer"}:
        del about[meaning][1:]
    about["context"] = [name for name in about["context"] if name not in about["question"]]
    if "options" not in chosen:
        with suppress(ValueError):
            about["options"] = about["options"] or [spare[name] for name in option_columns(spare)]
    if "answer" not in chosen:
        others = {key: name for key, name in spare.items() if name not in about["options"]}
        about["answer"] = _gold_column(table, others)
    if layout.model and not (about["id"] or about["question"]):
        raise ValueError(f"no column tells the questions apart. Name one with {name_it('id')}.")
    return {meaning: names for meaning, names in about.items() if names}


def _gold_column(table: Table, spare: dict[str, str]) -> list[str]:
    # Beside scores, "correct" says whether the model was right.
    spare = {k: x for k, x in spare.items() if k not in ("correct", "iscorrect", "wascorrect")}
    likely = [name for key, name in spare.items() if key in NAMES["answer"] or is_tentative(key)]
    hinted = [
        name
        for key, name in spare.items()
        if GOLD_HINT.search(key) and not NOT_GOLD.search(key) and name not in likely
    ]
    cells = {n: [str(x.get(n)).strip().lower() for x in table.records] for n in likely + hinted}
    if any(cells[name] != cells[likely[0]] for name in likely):
        raise ValueError(
            f"any of {brief(likely)} could be the gold answer. Choose with {name_it('answer')}."
        )
    for name in hinted:
        if not likely or cells[name] != cells[likely[0]]:
            message = f"{brief(name)} is not used. If it holds the gold answer, name it with"
            warnings.warn(
                f"{table.name}: {message} {name_it('answer')}.", ReadWarning, stacklevel=2
            )
    return likely[:1]


def facts_of(record: Mapping[str, Any], about: About) -> dict[str, Any]:
    """Return what one row says of its question, leaving out what it does not."""
    facts: dict[str, Any] = {}
    for meaning, names in about.items():
        if meaning == "options":
            cells = [record.get(name) for name in names]
            with suppress(ValueError):  # Scores can be fused without the options' texts.
                facts[meaning] = tuple(parse_options(cells if len(cells) > 1 else cells[0]).texts)
        elif meaning == "context":
            if text := "\n".join(filter(None, (as_passage(record.get(name)) for name in names))):
                facts[meaning] = text
        elif (value := label(record, names)) is not None:
            facts[meaning] = value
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
    warn_unlabelled(odd, place)
    return np.array([UNLABELLED if k is None else k for k in found], dtype=np.int64)
