"""How a task's files were understood, in words."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from .._data.logits import model_names
from .._data.text import printable
from .._extraction.extractor import LogitExtractor
from .._readers.results import Reading
from .names import option_names

_LONGEST_CELL, _LONGEST_PROMPT = 300, 3000


def describe_questions(table: pd.DataFrame, y: Any, extractor: LogitExtractor | None) -> str:
    """Return the columns chosen and ignored, the first row, and what the models would be asked."""
    counts = table["options"].map(len) if "options" in table else None
    kind = "no options"
    if counts is not None:
        kind = f"{' to '.join(map(str, sorted({counts.min(), counts.max()})))} options"
    lines = [f"{len(table):,} rows with {kind}; {_labelled(y)}.", *_classes(y)]
    lines += _columns(table.attrs["columns"], table.attrs["ignored"])
    lines += ["", "The first row:", *_first_row(table, y)]
    if extractor is not None:
        lines += _run(extractor.estimate(table))
    return "\n".join(map(printable, lines))


def describe_scores(read: Reading, y: Any) -> str:
    """Return the kind of task, the columns, and each model's share of answers and its first one."""
    X, (columns, ignored) = read.X, read.columns
    matched = f", matched as {X.match}" if isinstance(X.match, str) else ""
    models = pd.DataFrame(
        {"answered": X.answered.mean(axis=0), "first answer": X[:1].answers[0]}, model_names(X)
    )
    shown = models.to_string(float_format="{:.1%}".format, max_colwidth=60)
    lines = [f"{X}{matched}; {_labelled(y)}.", *_classes(y)]
    lines += [*_columns(columns, ignored), "", *shown.splitlines()]
    return "\n".join(map(printable, lines))


def _columns(columns: dict[str, list[str]], ignored: list[str]) -> list[str]:
    listed = {**columns, "ignored": ignored or ["(none)"]}.items()
    lines = [
        f"  {meaning:<12}{_shortened(', '.join(names), _LONGEST_CELL)}" for meaning, names in listed
    ]
    return ["", "Columns:", *lines] if columns else []


def _labelled(y: Any) -> str:
    return f"{0 if y is None else int(np.sum(pd.notna(y))):,} have a gold answer"


def _classes(y: Any) -> Iterator[str]:
    if isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        counts = pd.Series(y).value_counts(sort=False)
        listed = ", ".join(f"{name} ({count:,})" for name, count in counts.items())
        yield from textwrap.wrap(f"Classes: {listed}", 100, subsequent_indent="  ")


def _first_row(table: pd.DataFrame, y: Any) -> Iterator[str]:
    row = table.iloc[0].to_dict()
    options = row.pop("options", [])
    answer: Any = None if y is None else next(iter(y))
    row |= dict(zip(option_names(len(options)), options, strict=True))
    del row["answer"]
    if options and y is not None and y.dtype == "Int64" and pd.notna(answer):
        answer = option_names(len(options))[answer]
    for name, value in {**row, "answer": answer}.items():
        if np.all(pd.notna(value)):
            yield f"  {name:<12}{_shortened(str(value), _LONGEST_CELL)}"


def _run(estimate: pd.DataFrame) -> Iterator[str]:
    for prompt, same in estimate.groupby("first_prompt", sort=False):
        yield from ("", f"The first prompt of {', '.join(same.index)}:")
        yield from (f"  | {line}" for line in _shortened(str(prompt), _LONGEST_PROMPT).splitlines())
    counts = estimate.drop(columns="first_prompt").rename(index=printable)
    yield from ("", "A run would take:", *counts.to_string().splitlines())


def _shortened(text: str, longest: int) -> str:
    cut = len(text) - longest
    half = longest // 2
    return text if cut <= 0 else f"{text[:half]} [{cut:,} characters not shown] {text[-half:]}"
