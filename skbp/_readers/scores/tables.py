"""Long and wide tables of scores or probabilities."""

import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

from ..._data.questions import text_hash
from ..._storage import limits
from ..._storage.errors import ReadError, brief
from ..._storage.logits_file import Scores
from ..._warnings import ReadWarning
from ..parsing.bystanders import OtherContent
from ..parsing.grids import HEADER_SEARCH_ROWS, Grid
from ..parsing.odd_rows import are_few, is_summary
from ..parsing.spellings import one_spelling
from ..parsing.tables import Table, is_blank, read_tables, squeezed
from ..questions.columns import NAMES, name_it
from ..questions.fields import label
from ..questions.labels import class_finder
from ..questions.options import LISTS
from .columns import ScoreLayout, recognise_scores
from .facts import About, describing_columns, doubt_own_picks, facts_of, gold_of, with_flagged_gold
from .scale import as_number, to_logits
from .sheet import ScoreSheet

UNNAMED = "(the file's model)"
_ROW = "(the row's number)"
_LOSS = re.compile(r"(?i)(^|[\W_])(nll|loss|ppl|perplexity)([\W_]|$)")
_PRINTED_PAIR = re.compile(r"""[{,]\s*+["']?([^"':,{]++)["']?: *+([^,}]++)""")
_DIGIT = re.compile(r"\d")
_SHORT = re.compile(r"[a-z]|\d+")
_WANTED = (
    "A table of scores has the columns id, model, option and score; or id, model, A, B, ...; or "
    f"one per model and option, such as llama_A. Name others with {name_it('score')}, and classes "
    "with classes= (--classes). For a file of questions, name models (--model)."
)


class TableSettings(NamedTuple):
    """What the user has said about the tables."""

    chosen: dict[str, list[str]]
    allowed: list[str]  # The readings of the gold answers
    scale: str | None
    classes: list[Any] | None


@dataclass(slots=True)
class _Question:
    """What a table's rows say of one question."""

    first_row: int
    facts: dict[str, Any]
    scores: dict[str, dict[str, float]] = field(default_factory=dict)  # By model, then option mark


def score_tables(path: Path, settings: TableSettings, encoding: str | None) -> list[Table]:
    return read_tables(path, partial(_find_header, settings), _WANTED, encoding)


def _find_header(settings: TableSettings, grid: Grid) -> tuple[int, list[str]] | None:
    for start, row in enumerate(grid.rows[:HEADER_SEARCH_ROWS], 1):
        try:
            found = bool(recognise_scores(row, settings.chosen, settings.classes))
        except ValueError:  # A header with a fault, which reading it will name.
            found = len(row) > 2 and not {"model", *NAMES["id"]}.isdisjoint(map(squeezed, row))
        if found:
            # pandas leaves its index unnamed. With a row per model, that only counts the rows.
            known = {"model", "option", *NAMES["id"], *NAMES["question"]}
            unnamed = not row[0] and all(cells[0] for cells in grid.rows[start:])
            is_index = unnamed and known.isdisjoint(map(squeezed, row))
            return start, ["index", *row[1:]] if is_index else row
    return None


def read_scores(table: Table, settings: TableSettings) -> Scores:
    """Return a table's scores. A model that the table does not name is called ``UNNAMED``."""
    try:
        layout = recognise_scores(table.columns, settings.chosen, settings.classes)
        if layout is None:
            raise OtherContent(f"no scores among {brief(table.columns)}. {_WANTED}")
        if loss := next((name for name in layout.scores if _LOSS.search(name)), None):
            raise ValueError(
                f"{brief(loss)} looks like a loss, where lower is better. Negate these scores and "
                "rename their columns."
            )
        if settings.chosen.get("id") == [] and not {layout.model, layout.option} & {*table.columns}:
            table, settings = _numbered(table, settings)
        about = describing_columns(table, layout, settings.chosen)
    except ValueError as error:
        kind = OtherContent if isinstance(error, OtherContent) else ReadError
        raise kind(f"{table.name}: {error}") from None
    table = _without_asides(table, layout, about)
    if layout.option:
        table, about = with_flagged_gold(table, layout, about)
    questions, faults = _gather(table, layout, about)
    marks = {mark for q in questions.values() for scores in q.scores.values() for mark in scores}
    sheet = _fill(table, questions, faults, _Order(marks, settings.classes))
    X, _ = sheet.finish(table.name)
    if X.shape[2] < 2:
        raise ReadError(f"{table.name}: each question has only one score. {_WANTED}")
    if settings.classes is not None:
        if X.shape[2] != len(settings.classes):
            raise ReadError(
                f"{table.name}: {X.shape[2]} scores a row, for {len(settings.classes)} classes. "
                "Declare the classes that were scored."
            )
        X.options, X.classes = None, settings.classes
    to_logits(X, settings.scale or layout.scale, table.name)
    allowed = settings.allowed
    if len(allowed) > 1 and layout.option and "1" in marks:  # Answers are numbered as options are.
        allowed = ["zero-based" if "0" in marks else "one-based"]
    rows = [question.first_row for question in questions.values()]
    answers = [question.facts.get("answer") for question in questions.values()]
    gold = gold_of(X, answers, lambda row: table.place(rows[row]), allowed)
    if "answer" in about and "answer" not in settings.chosen:
        doubt_own_picks(X, gold, table.name, about["answer"][0])
    return Scores(X, gold)


def _numbered(table: Table, settings: TableSettings) -> tuple[Table, TableSettings]:
    """Give the rows their numbers as ids."""
    records = [{**record, _ROW: str(row)} for row, record in enumerate(table.records)]
    chosen = {**settings.chosen, "id": [_ROW]}
    return table._replace(records=records), settings._replace(chosen=chosen)


def _without_asides(table: Table, layout: ScoreLayout, about: About) -> Table:
    """Leave out a first row of units and a last row of totals, as spreadsheets have them."""
    ids, last = about.get("id", about.get("question", []))[:1], len(table.records) - 1

    def is_aside(row: int) -> bool:
        record = table.records[row]
        if row and is_summary(record):
            return True
        cells = (str(record.get(name)) for name in (*ids, *layout.scores))
        return bool(ids) and is_blank(record.get(ids[0])) and not any(map(_DIGIT.search, cells))

    asides = {row for row in (0, last) if last > 1 and is_aside(row)}
    for row in sorted(asides):
        message = f"{table.place(row)}: skipped, as it holds totals or units and is no question."
        warnings.warn(message, ReadWarning, stacklevel=2)
    kept = slice(int(0 in asides), last + (last not in asides))
    return table._replace(numbers=table.numbers[kept], records=table.records[kept])


def _gather(
    table: Table, layout: ScoreLayout, about: About
) -> tuple[dict[Any, _Question], dict[tuple[Any, str], str]]:
    """Return the questions by key, and what is wrong with any model's scores of one."""
    rows, owners, marks = [], list[Any](), []
    owner = [layout.model] if layout.model in table.columns else []
    try:
        for record in table.records:
            facts = facts_of(record, about)
            owners.append(label(record, owner) if owner else UNNAMED)
            if layout.option:
                marks.append(label(record, [layout.option]))
            rows.append(facts)
    except ValueError as error:
        raise table.error(len(rows), error) from None
    owners = one_spelling(owners, "models' names", table.name)
    if "domain" in about:
        domains = one_spelling((facts.get("domain") for facts in rows), "domains", table.name)
        for facts, domain in zip(rows, domains, strict=True):
            facts.update({"domain": domain} if domain else {})
    keys = _keys(rows, owners, marks) if layout.model else range(len(rows))
    questions: dict[Any, _Question] = {}
    faults: dict[tuple[Any, str], str] = {}
    for index, (record, facts, key) in enumerate(zip(table.records, rows, keys, strict=True)):
        if key is None or owners[index] is None or (marks and marks[index] is None):
            raise table.error(index, "the id, the model or the option is empty. Fill it in.")
        if (question := questions.get(key)) is None:
            question = questions[key] = _Question(index, facts)
        elif facts != question.facts:
            for meaning, value in facts.items():
                if question.facts.setdefault(meaning, value) != value and not _alike(
                    value, question.facts[meaning]
                ):
                    problem = (
                        f"this row and an earlier one of its question differ in the {meaning}."
                    )
                    raise table.error(index, f"{problem} Check {name_it(meaning)}.")
        for model, mark, cell in _cells(record, layout, owners[index], marks and marks[index]):
            scores = question.scores.setdefault(model, {})
            if mark in scores:
                problem = f"a second score from {brief(model)} for this option. Remove one, "
                problem += f"or check {name_it('model')}."
                raise table.error(index, problem)
            try:
                scores[mark] = as_number(cell)
            except ValueError as error:
                scores[mark] = float("nan")
                faults.setdefault((key, model), f"{table.place(index)}: {error}")
    return questions, faults


def _alike(value: Any, other: Any) -> bool:
    return isinstance(value, str) and value.casefold().split() == other.casefold().split()


def _keys(rows: list[dict[str, Any]], owners: list[Any], marks: list[Any]) -> list[Any]:
    """Tell the questions apart by id, or else by all their text."""
    keys = [
        facts.get("id")
        or (
            facts.get("question")
            and (facts["question"], facts.get("context"), facts.get("options"))
        )
        for facts in rows
    ]
    cells = [owners, marks] if marks else [owners]
    if all("id" in x and "domain" in x for x in rows) and len(
        {*zip(keys, *cells, strict=True)}
    ) < len(keys):
        qualified = [f"{facts['domain']}/{facts['id']}" for facts in rows]
        if len({*zip(qualified, *cells, strict=True)}) == len(keys):  # Ids restart in each domain.
            for facts, key in zip(rows, qualified, strict=True):
                facts["id"] = key
            return qualified
    return keys


def _cells(
    record: dict[str, Any], layout: ScoreLayout, row_model: str, row_mark: Any
) -> Iterator[tuple[str, str, Any]]:
    """Yield (model, option mark, cell) for every score in a row."""
    for column, (model, mark) in layout.scores.items():
        if mark := mark or row_mark:
            yield model or row_model, _plain(mark), record.get(column)
        else:
            yield from _listed(record.get(column), model or row_model)


def _listed(value: Any, model: str) -> Iterator[tuple[str, str, Any]]:
    """Yield the scores in one cell: a list, a mapping by option, or one of those for each model."""
    if isinstance(value, str) and value.startswith("{"):
        value = dict(_PRINTED_PAIR.findall(value)) or value
    if isinstance(value, dict):
        for key, item in value.items():
            if model == UNNAMED and isinstance(item, (*LISTS, dict)):
                yield from _listed(item, str(key))
            else:
                yield model, _plain(str(key)), item
        return
    if isinstance(value, str):
        if value.startswith(("tensor(", "array(")):
            value = value[value.find("[") : value.rfind("]")]
        value = re.split(r"[\s,]+", value.strip("[] "))
    for k, item in enumerate((list(value) or [None]) if isinstance(value, LISTS) else [value]):
        yield model, f"#{k}", item


def _plain(mark: str) -> str:
    """Return "(B)" as "b", and an option's text as it is."""
    short = mark.strip("(). ").lower()
    return short if len(short) <= 3 and _SHORT.fullmatch(short) else mark.strip()


class _Order:
    """Places options, which may be marked by letter, number, class or text."""

    def __init__(self, marks: set[str], classes: list[Any] | None) -> None:
        find = class_finder(classes or ())
        self.classes, self.places = classes, dict[str, int]()
        if classes and all(find(mark) is not None for mark in marks):
            self.places = {mark: find(mark) or 0 for mark in marks}
            return
        numbers = [str(n) for n in range(0 if "0" in marks else 1, limits.MAX_OPTIONS + 2)]
        for series in (ascii_lowercase, numbers, [f"#{k}" for k in range(len(marks))]):
            self.places |= {mark: k for k, mark in enumerate(series)}
        self.strays = sorted(marks - self.places.keys())
        if self.strays:
            self.places = {}

    def of(self, question: _Question) -> dict[str, int]:
        """Return the place of each mark. Texts stand as listed, or as they first appear."""
        if self.places:
            return self.places
        if self.classes:
            stray = next(x for x in self.strays if class_finder(self.classes)(x) is None)
            raise ValueError(f"{brief(stray)} is not one of the classes. Add it to classes.")
        texts = list({mark: None for scores in question.scores.values() for mark in scores})
        listed = question.facts.setdefault("options", tuple(texts))
        places = {_plain(text): k for k, text in enumerate(listed)}
        if not places.keys() >= set(texts):
            raise ValueError(f"the scores are for {brief(texts)}, but the options {brief(listed)}.")
        return places


def _fill(
    table: Table, questions: dict[Any, _Question], faults: dict[tuple[Any, str], str], order: _Order
) -> ScoreSheet:
    """Enter every whole answer. A few faulty ones become missing; many are an error."""
    sheet, n_answers = ScoreSheet(), 0
    for key, question in questions.items():
        place, facts = table.place(question.first_row), question.facts
        try:
            places = order.of(question)
        except ValueError as error:
            raise ReadError(f"{place}: {error}") from None
        given = {
            model: {places[mark]: x for mark, x in scores.items() if x == x}
            for model, scores in question.scores.items()
        }
        width = len(order.classes or ()) or 1 + max(max(x, default=-1) for x in given.values())
        answers = {}
        for model, scores in given.items():
            if scores and (len(scores) != width or max(scores) >= width):
                problem = (
                    f"model {brief(model)} lacks the score of an option, or differs in its options."
                )
                faults.setdefault((key, model), f"{place}: {problem} Give it {width} scores.")
            whole = scores and (key, model) not in faults
            answers[model] = [scores[k] for k in range(width)] if whole else []
        n_answers += len(answers)
        options = facts.get("options") if width in (0, len(facts.get("options", ()))) else None
        text = "\n".join(facts[name] for name in ("context", "question") if name in facts)
        hashed = (
            text_hash(text, () if order.classes else facts.get("options", ()))
            if "question" in facts
            else None
        )
        sheet.add(
            place, key, answers, id=facts.get("id"), domain=facts.get("domain"),
            group=facts.get("group"), options=options, text=hashed,
        )  # fmt: skip
    first = next(iter(faults.values()), None)
    if 5 * len(faults) > n_answers and not are_few(len(faults), n_answers):
        raise ReadError(f"{first} {_WANTED}" if len(faults) == n_answers else first)
    if first:
        others = f", as are {len(faults) - 1:,} more" * (len(faults) > 1)
        warnings.warn(f"{first} It is read as a missing answer{others}.", ReadWarning, stacklevel=2)
    return sheet
