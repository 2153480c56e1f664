"""Long and wide tables of scores or probabilities."""

import math
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np

from ..._data.labels import UNLABELLED
from ..._data.logits import Logits
from ..._data.questions import text_hash
from ..._storage import limits
from ..._storage.errors import ReadError, brief
from ..._storage.logits_file import Scores
from ..parsing.grids import HEADER_SEARCH_ROWS, Grid
from ..parsing.tables import Table, is_blank, read_tables, squeezed
from ..questions.columns import NAMES, option_columns
from ..questions.fields import label
from ..questions.gold import resolve_answers
from ..questions.options import Options, parse_options
from .columns import ScoreLayout, recognise_scores, stated_scale
from .sheet import ScoreSheet

_LOSS = re.compile(r"(?i)(^|[\W_])(nll|loss|ppl|perplexity)([\W_]|$)")
_WANTED = (
    "A table of scores has the columns id, model, option and score; or id, model, A, B, ...; or "
    "one per model and option, such as llama_A. For a file of questions, name models (--model)."
)


def read_score_table(
    path: Path,
    model: str | None,
    scale: str | None,
    chosen: dict[str, list[str]],
    allowed: list[str],
    encoding: str | None,
) -> Iterator[Scores]:
    """Yield the scores of each table. ``model`` serves if it names none."""
    tables = read_tables(path, _find_header, _WANTED, encoding)
    for table in tables:
        layout = recognise_scores(table.columns)
        if layout is None:
            raise ReadError(f"{table.name}: no scores among {brief(table.columns)}. {_WANTED}")
        if layout.model and layout.model not in table.columns:
            if model is None or len(tables) > 1:
                raise ReadError(f"{table.name}: whose scores are these? Add a column named model.")
            for record in table.records:
                record[layout.model] = model
        if loss := next((name for name in layout.scores if _LOSS.search(name)), None):
            raise ReadError(
                f"{table.name}: {brief(loss)} looks like a loss, where lower is better. Negate "
                "these scores and rename their columns."
            )
        scores = _read(table, layout, _describing(table, layout, chosen), allowed)
        _to_logits(scores.X, scale or stated_scale(layout), table.name)
        yield scores


def _find_header(grid: Grid) -> tuple[int, list[str]] | None:
    head = enumerate(grid.rows[:HEADER_SEARCH_ROWS], 1)
    return next(((start, row) for start, row in head if recognise_scores(row)), None)


@dataclass
class _Question:
    """What a table's rows say of one question."""

    first_row: int
    facts: dict[str, str] = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # By model, then option mark

    def add(self, facts: dict[str, str | None], cells: Iterator[tuple[str, str, float]]) -> None:
        for meaning, value in facts.items():
            if value is not None and self.facts.setdefault(meaning, value) != value:
                raise ValueError(
                    f"this row and an earlier one of its question differ in the {meaning}."
                )
        for model, mark, score in cells:
            if mark in self.scores.setdefault(model, {}):
                raise ValueError(f"a second score from {brief(model)} for this option. Remove one.")
            self.scores[model][mark] = score


def _describing(
    table: Table, layout: ScoreLayout, chosen: dict[str, list[str]]
) -> dict[str, list[str]]:
    """Return the columns of each question's id, text, domain, gold answer and options."""
    spare = {squeezed(name): name for name in table.columns if name not in layout.scores}
    about = {}
    for meaning in ("id", "question", "domain", "answer"):
        # Beside scores, "correct" says whether the model was right.
        names = chosen.get(meaning, [n for n in NAMES[meaning] if n in spare and n != "correct"])
        if absent := [name for name in names if squeezed(name) not in spare]:
            raise ReadError(
                f"{table.name}: no column {brief(absent[0])} in {brief(table.columns)}."
            )
        about[meaning] = [spare[squeezed(name)] for name in names]
    about["options"] = [spare[name] for name in NAMES["options"] if name in spare][:1]
    with suppress(ValueError):
        about["options"] = about["options"] or [spare[name] for name in option_columns(spare)]
    if len(about["answer"]) > 1:
        raise ReadError(
            f"{table.name}: any of {about['answer']} could be the gold answer. Choose with "
            "columns={'answer': ...} (--column answer=...)."
        )
    if layout.model and not (about["id"] or about["question"]):
        raise ReadError(f"{table.name}: no column tells the questions apart. Add one named id.")
    return about


def _gather(table: Table, layout: ScoreLayout, about: dict[str, list[str]]) -> dict[Any, _Question]:
    questions: dict[Any, _Question] = {}
    for index, record in enumerate(table.records):
        try:
            facts = {meaning: _fact(record, meaning, names) for meaning, names in about.items()}
            key = (facts["id"] or facts["question"]) if layout.model else index
            if key is None:
                raise ValueError("the id is empty. Fill it in.")
            questions.setdefault(key, _Question(index)).add(facts, _cells(record, layout))
        except ValueError as error:
            raise table.error(index, error) from None
    return questions


def _fact(record: dict[str, Any], meaning: str, names: list[str]) -> str | None:
    if meaning != "options" or not names:
        return label(record, names[:1])
    cells = [record.get(name) for name in names]
    with suppress(ValueError):  # The options serve only to check that all models saw one order.
        return "\n".join(parse_options(cells if len(cells) > 1 else cells[0]).texts)
    return None


def _read(
    table: Table, layout: ScoreLayout, about: dict[str, list[str]], allowed: list[str]
) -> Scores:
    gathered, sheet = _gather(table, layout, about), ScoreSheet()
    questions = list(gathered.values())
    marks = {mark for q in questions for scores in q.scores.values() for mark in scores}
    position = _positions(marks, table.name)
    for key, question in gathered.items():
        place, facts = table.place(question.first_row), question.facts
        for model, scores in question.scores.items():
            given = {position[mark]: x for mark, x in scores.items() if not math.isnan(x)}
            if len(given) <= max(given, default=-1):
                raise ReadError(f"{place}: model {brief(model)} lacks the score of an option.")
            sheet.add(
                place, key, model, [given[k] for k in range(len(given))],
                id=facts.get("id"), domain=facts.get("domain"), options=len(given) or None,
                text=text_hash(facts["question"]) if "question" in facts else None,
            )  # fmt: skip
    X, _ = sheet.finish(table.name)
    if X.shape[2] < 2:
        raise ReadError(f"{table.name}: each question has only one score. {_WANTED}")
    if len(allowed) > 1 and layout.option and "1" in marks:  # Answers are numbered as options are.
        allowed = ["zero-based" if "0" in marks else "one-based"]
    gold = resolve_answers(
        [question.facts.get("answer") for question in questions],
        [Options([""] * count) for count in X.has_option.sum(axis=1)],
        lambda row: table.place(questions[row].first_row),
        [reading for reading in allowed if reading != "text"] or ["letter"],
    )
    positions = np.array([UNLABELLED if k is None else k for k in gold], dtype=np.int64)
    texts = [question.facts.get("options", "").split("\n") for question in questions]
    if list(map(len, texts)) == X.has_option.sum(axis=1).tolist():
        X.options = np.fromiter(texts, object)
    return Scores(X, positions)


def _cells(record: dict[str, Any], layout: ScoreLayout) -> Iterator[tuple[str, str, float]]:
    """Yield (model, option mark, score) for every score in a row."""
    row_model, row_mark = (label(record, [name] if name else []) for name in layout[:2])
    for column, (model, mark) in layout.scores.items():
        value = record.get(column)
        if not (model := model or row_model) or (layout.option and not row_mark):
            raise ValueError("the model or the option is empty. Fill it in.")
        if mark := mark or row_mark:
            yield model, mark.strip("().").lower(), _number(value)
        elif isinstance(value, dict):
            for key, item in value.items():
                yield model, key.strip("(). ").lower(), _number(item)
        else:  # One cell lists the scores of all options.
            items = re.split(r"[\s,]+", value.strip("[] ")) if isinstance(value, str) else value
            for k, item in enumerate((items or [None]) if isinstance(items, list) else [value]):
                yield model, str(k), _number(item)


def _number(value: Any) -> float:
    text = "" if is_blank(value) else str(value).strip().replace("\u2212", "-").replace(",", ".")
    if text.lower() in ("", "na", "n/a", "null", "none"):
        return math.nan
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError(
            f"the score {brief(value)} is not a number. Mend it, or leave it empty. {_WANTED}"
        ) from None


def _positions(marks: set[str], name: str) -> dict[str, int]:
    limits.check_shape(name, 1, 1, len(marks))
    numbers = [str(n) for n in range(0 if "0" in marks else 1, limits.MAX_OPTIONS + 1)]
    for series in (list(ascii_lowercase), numbers):
        if marks == set(series[: len(marks)]):
            return {mark: position for position, mark in enumerate(series)}
    raise ReadError(
        f"{name}: the options are {brief(sorted(marks))}. Use A, B, ... or 0, 1, ... with no gap."
    )


def _to_logits(X: Logits, scale: str | None, name: str) -> None:
    """Take logs in place if the scores are probabilities."""
    finite = np.isfinite(X.values)
    scores = np.where(finite, X.values, 0.0)
    totals = scores.sum(axis=2)[X.answered]
    in_range = scores.min() >= 0 and scores.max() <= 1
    if scale is None and scores.min() >= 0:
        if in_range and np.allclose(totals, 1, atol=0.02):
            scale = "probabilities"
            warnings.warn(
                f"{name}: the scores sum to 1, so they are read as probabilities. "
                "Say so with scale='probabilities' (--scale).",
                stacklevel=2,
            )
        elif in_range or np.allclose(totals, 100, atol=2):
            raise ReadError(
                f"{name}: the scores could be logits or probabilities. "
                "Choose with scale='logits' or 'probabilities' (--scale)."
            )
    if scale == "probabilities":
        if scores.min() < 0:
            raise ReadError(
                f"{name}: question {scores.min(axis=(1, 2)).argmin()} has a negative probability. "
                "For logs use scale='logits' (--scale)."
            )
        # A written 0 is a rounded one: as -inf for every model, it would delete the option.
        X.values[finite] = np.log(
            np.where(scores > 0, scores, min(np.exp(-20), scores[scores > 0].min(initial=1)))
        )[finite]
