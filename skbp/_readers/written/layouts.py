"""Which column of a table of answers holds what."""

import re
import warnings
from collections.abc import Iterable
from itertools import chain
from typing import Any

from ..._answers.numbers import number_key
from ..._answers.prose import NoAnswer
from ..._answers.statements import statements
from ..._answers.texts import text_key
from ..._storage import limits
from ..._storage.errors import ReadError, brief
from ..._warnings import ReadWarning
from ..parsing.bystanders import OtherContent
from ..parsing.grids import HEADER_SEARCH_ROWS, Grid
from ..parsing.tables import Table, is_blank, spread, squeezed
from ..questions.columns import ID_NAMES, PAIRED_OUTPUT, is_gold_name, name_it, option_columns
from ..questions.columns import NAMES as QUESTION_NAMES
from ..scores.facts import is_verdict
from .gold_columns import gold_column

# The names of the columns that hold each meaning. "models" are the columns of a wide table.
Layout = dict[str, list[str]]

# Names are matched without case, spaces or punctuation. An earlier name wins.
NAMES = {
    "id": ID_NAMES,
    "question": [*QUESTION_NAMES["question"], "content", "review", "comment", "message"],
    "context": [x for x in QUESTION_NAMES["context"] if x not in QUESTION_NAMES["question"]],
    "options": QUESTION_NAMES["options"][:-1],
    "domain": QUESTION_NAMES["domain"],
    **{
        meaning: names.split()
        for meaning, names in {
            "model": "model modelname modelid llm judge annotator worker rater",
            "answer": "modelanswer predictedanswer extractedanswer parsedanswer finalanswer "
            "generatedanswer predictedlabel prediction predicted pred vote verdict",
            "reply": "reply response completion modeloutput modelresponse generation "
            "generatedtext rawoutput output replies responses completions",
            "gold": "gold humanlabel",
            "sample": "sample sampleindex epoch repeat run seed trial",
            "confidence": "confidence statedconfidence",
            "group": "group groupid groups",
            "n_options": "noptions numoptions nchoices numchoices",
            "finish_reason": "finishreason stopreason",
        }.items()
    },
}
# These hold the gold in a table of questions, and a model's answer beside the model's name.
EITHER = ("answer", "label", "answers", "rating")
# Beside one of these, which only say it another way, "answer" is still the gold.
_BESIDE_ANSWER = ("answerindex", "answeridx", "answerletter", "answernumber", "solution")
_PREFERENCES = ("winner", "preference", "preferred")  # The gold, beside a column per judge
_ABOUT = {
    *QUESTION_NAMES["context"],
    *("", "split", "source", "notes", "note", "date", "url"),
}
_KNOWN = {*chain(*NAMES.values(), EITHER, _ABOUT, QUESTION_NAMES["answer"])}
MEANINGS = (*NAMES, "models")
_ABOUT_A_MODEL = re.compile("(?:correct|tokens|latency|seconds|cost|explanation|rationale)$")
_ROWS_LOOKED_AT = 500
_REMEDY = "Name the columns, as in columns={'models': ['a', 'b'], 'gold': 'label'}."


def find_header(chosen: Layout, grid: Grid) -> tuple[int, list[str]] | None:
    """Return the first row with two known names or, as all may be models', the first full one."""
    head = grid.rows[:HEADER_SEARCH_ROWS]
    sizes = [sum(map(bool, row)) for row in head]
    full = [k for k, size in enumerate(sizes) if 2 * size > max(sizes)]
    known = (_KNOWN - {""}) | {squeezed(name) for names in chosen.values() for name in names}
    named = [k for k in full[:3] if len(known & set(map(squeezed, head[k]))) > 1]
    return next(((k + 1, head[k]) for k in named or full), None)


def is_long(names: Iterable[str]) -> bool:
    present = set(map(squeezed, names))
    written = present & {*NAMES["answer"], *NAMES["reply"], *EITHER}
    return bool(written and present & set(NAMES["model"]))


def layout_of(table: Table, chosen: Layout, classes: list[Any] | None, alone: bool) -> Layout:
    """Return the columns of each meaning that the table has. Among others, it may be a model's."""
    columns = table.columns
    named = {squeezed(name): name for name in reversed(columns)}
    layout: Layout = {}
    for meaning, names in chosen.items():
        if absent := [name for name in names if squeezed(name) not in named]:
            raise ReadError(
                f"{table.name}: there is no column {brief(absent[0])}, only {brief(columns)}."
            )
        layout[meaning] = [name if name in columns else named[squeezed(name)] for name in names]
    taken = {name for names in layout.values() for name in names}
    free = {key: name for key, name in named.items() if name not in taken}
    for meaning, known in NAMES.items():
        if meaning not in {*layout, "gold"} and (found := [free[k] for k in known if k in free]):
            layout[meaning] = found if meaning == "context" else found[:1]
    if "model" in layout and layout.get("domain") == [free.get("task")] and _is_unkeyed(layout):
        layout["id"] = layout.pop("domain")  # As crowdsourcing tools name an item.
    if "options" not in layout and "question" in layout and "models" not in layout:
        lettered = [free[key] for key in _option_columns(free)]
        if lettered and not _agree(table, lettered[0], lettered[1:]):
            layout["options"] = lettered
    either = [free[key] for key in EITHER if key in free]
    golds = [x for key, x in free.items() if key in NAMES["gold"] or is_gold_name(key)]
    golds = [name for name in golds if name not in either and not is_verdict(table, name)]
    if not (golds or either or layout.keys() & {"model", "gold"}):
        golds = [free[key] for key in _PREFERENCES if key in free]
    used = {*chain(*layout.values(), golds)}
    others = [name for name in columns if name not in used and squeezed(name) not in _KNOWN]
    pair = [name for name in others if PAIRED_OUTPUT.fullmatch(squeezed(name))]
    if classes and len(pair) == 2 <= len(others) - 2 and not _names_classes(table, pair, classes):
        layout["context"] = [*layout.get("context", ()), *pair]  # What the others have judged
        others = [name for name in others if name not in pair]
    has_gold = bool(layout.get("gold")) or any(squeezed(x) not in _BESIDE_ANSWER for x in golds)
    if either and not layout.keys() & {"models", "answer"}:
        # A model's own file has no other answers, and a file of questions lies alone or has texts.
        is_own = not (others or "reply" in layout) and (
            has_gold or not (alone or "question" in layout)
        )
        if _is_a_models(table, either[0], layout, has_gold) if "model" in layout else is_own:
            layout["answer"] = [either.pop(0)]
    if "gold" not in layout and golds + either:
        layout["gold"] = [gold_column(table, golds + either, layout.get("options", []))]
    if "reply" in chosen and "answer" not in chosen:
        layout.pop("answer", None)
    written = [*layout.get("answer", ()), *layout.get("reply", ())]
    if not written and "models" not in layout:
        if "model" in layout:
            raise OtherContent(
                f"{table.name}: none of {brief(columns)} holds the models' answers. Name it with "
                f"{name_it('answer')}, or a column of whole replies as 'reply'."
            )
        layout["models"] = _model_columns(table, others, layout.get("gold", []), classes)
    elif not {"model", "models"} & layout.keys() and not {"answer", "reply"} & chosen.keys():
        _doubt_one_model(table, written[0], others)
    return layout


def _is_unkeyed(layout: Layout) -> bool:
    return not layout.keys() & {"id", "question"}


def _doubt_one_model(table: Table, column: str, others: list[str]) -> None:
    if like := [name for name in others[:20] if _agree(table, name, [column])]:
        warnings.warn(
            f"{table.name}: {brief(column)} is read as one model's answers, and {brief(like)} are "
            f"left out, though they look like others'. {_REMEDY}",
            ReadWarning,
            stacklevel=2,
        )


def _option_columns(names: Iterable[str]) -> list[str]:
    try:
        return option_columns(names)
    except ValueError:  # Models may be named a, b and d.
        return []


def _is_a_models(table: Table, column: str, layout: Layout, has_gold: bool) -> bool:
    """Tell whether a long table's column such as "answer" holds models' answers, or the gold."""
    if has_gold:
        return True
    key = (layout.get("id") or layout.get("question") or [column])[0]
    pairs = {(str(record.get(key)), str(record.get(column))) for record in table.records}
    return "reply" not in layout or len(pairs) > len({question for question, _ in pairs})


def _cells(table: Table, column: str) -> list[Any]:
    cells = [record.get(column) for record in spread(table.records, _ROWS_LOOKED_AT)]
    return [next(iter(cell), None) if isinstance(cell, list) else cell for cell in cells]


def holds_replies(table: Table, column: str) -> bool:
    """Tell whether most of a column's cells state an answer, and are not just one."""
    texts = [
        cell[-2000:]
        for cell in _cells(table, column)
        if not is_blank(cell) and isinstance(cell, str)
    ]
    return 2 * sum(map(_states_answer, texts)) > len(texts)


def _states_answer(text: str) -> bool:
    try:
        return any(not s.passing or not s.enclosed for s in statements(text))
    except NoAnswer:
        return True


def _agree(table: Table, column: str, others: list[str]) -> bool:
    """Tell whether a column sometimes says what another does, as answers to one question do."""

    def keys(name: str) -> list[str | None]:
        return [None if is_blank(c) else number_key(str(c)[:200]) for c in _cells(table, name)]

    own = keys(column)
    rows = zip(own, *map(keys, others), strict=True)
    return 50 * sum(key is not None and key in rest for key, *rest in rows) > sum(map(bool, own))


def _names_classes(
    table: Table, columns: list[str], classes: list[Any], share: float = 0.5
) -> bool:
    names = {text_key(str(name)) for name in classes}
    cells = [cell for column in columns for cell in _cells(table, column) if not is_blank(cell)]
    return sum(text_key(str(x)).removesuffix(".0") in names for x in cells) > share * len(cells)


def _model_columns(
    table: Table, others: list[str], gold: list[str], classes: list[Any] | None
) -> list[str]:
    others = [name for name in others if not squeezed(name).endswith("confidence")]
    limits.check_shape(table.name, 1, len(others), 1)

    def is_model(column: str) -> bool:
        cells = [cell for cell in _cells(table, column) if not is_blank(cell)]
        if _ABOUT_A_MODEL.search(squeezed(column)) or any(isinstance(c, dict) for c in cells):
            return False
        if holds_replies(table, column):
            return True
        if classes is not None:
            return _names_classes(table, [column], classes, share=0)
        peers = [name for name in [*gold, *others[:20]] if name != column]
        # A few answers may all differ from the others' by chance, unless they are all the same.
        is_constant = len(cells) > 2 and len(set(map(str, cells))) == 1
        is_small = len(table.records) < 10 and 2 * len(cells) >= len(table.records)
        return (is_small and not is_constant) or _agree(table, column, peers)

    models = list(filter(is_model, others))
    if len(models) < 2:
        raise OtherContent(
            f"{table.name}: found no models' answers among the columns {brief(table.columns)}. "
            f"Give a column per model, or the columns model and answer (or reply). {_REMEDY}"
        )
    if left_out := [name for name in others if name not in models]:
        warnings.warn(
            f"{table.name}: the columns {brief(left_out)} do not look like models' answers, and "
            f"are left out. {_REMEDY}",
            ReadWarning,
            stacklevel=2,
        )
    return models
