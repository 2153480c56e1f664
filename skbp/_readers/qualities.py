"""A long table's numbers about each answer: its quality, which is a label, and judges' scores."""

import re
from typing import Any

import numpy as np

from .._data.arrays import AnyArray, Floats
from .._data.cells import Samples
from .._storage.errors import brief
from .cells import Columns, is_null, n_distinct, number_or_nan, sample, squeezed
from .join import Joined
from .source import Settings
from .table import Table
from .vocabulary import JUDGES, NAMES, Layout

_JUDGE = "judge "  # Before a judge's name, among the columns of responses
# A bare "score" or "reward" may be the verdict itself, which no judge may see.
_JUDGE_SCORE = re.compile(r".*(?:judge.*score|rewardmodel).*|rmscore")
_WORDS = {
    **dict.fromkeys(("true", "yes", "right", "correct", "pass"), 1.0),
    **dict.fromkeys(("false", "no", "wrong", "incorrect", "fail"), 0.0),
}


def graded_columns(table: Table, settings: Settings) -> Layout:
    """Return the columns of qualities and of judges' scores that the user has not named."""
    names = {squeezed(name): name for name in table.columns}
    declared, written = settings.columns, {"answer", *NAMES["answer"], *NAMES["reply"]}
    is_long = ("model" in declared or names.keys() & set(NAMES["model"])) and (
        declared.keys() & {"answer", "reply"} or names.keys() & written
    )
    # Where a row is one judge's view of a system's response, such a number is the judge's answer.
    is_judging = names.keys() & set(JUDGES) and names.keys() & {*NAMES["system"], "model"}
    writers: Layout = {}
    if is_judging and not declared.keys() & {"model", "quality", "judge_score"}:
        keys = {"model", *written, *NAMES["id"], *NAMES["question"]} & names.keys()
        cells = table.cells([names[key] for key in keys])
        if not (names.keys() >= {"model", "quality"} and n_distinct(*cells) == len(table)):
            return {}
        writers = {"model": [names["model"]]}  # One verdict is no panel: it labels the answer.
    if not is_long or settings.classes is not None or "models" in declared:
        return {}

    def holds_numbers(name: str) -> bool:
        cells = [cell for cell in sample(table.columns[name]) if not is_null(cell)]
        n_numbers = np.isfinite([*map(_number, cells)]).sum()
        # Labels must not be dropped for their odd cells, which are refused by their place.
        return bool(n_numbers > 0 if name == names.get("quality") else 2 * n_numbers > len(cells))

    taken = {name for own in declared.values() for name in own}
    judges = [
        x for k, x in names.items() if _JUDGE_SCORE.fullmatch(k) or x in settings.known_models
    ]
    found = {
        "quality": [names[key] for key in NAMES["quality"] if key in names],
        "judge_score": judges,
    }
    found = {m: [x for x in own if x not in taken and holds_numbers(x)] for m, own in found.items()}
    found = {meaning: own for meaning, own in found.items() if own and meaning not in declared}
    return found | writers if found else {}


def graded_responses(table: Table, layout: Layout) -> Columns:
    names = {f"{_JUDGE}{name}": name for name in layout.get("judge_score", ())}
    if layout.get("quality"):
        names["quality"] = layout["quality"][0]
    return {key: table.parsed(_checked, [name]) for key, name in names.items()}


def wide_qualities(table: Table, layout: Layout, settings: Settings) -> Columns:
    """Return the same for a wide table, where small_quality is of small, or of small_reply."""
    names, stems = {squeezed(x): x for x in table.columns}, map(answer_stem, layout["models"])
    found = [names.get(f"{x}quality") or names.get(f"quality{x}") if x else None for x in stems]
    if not any(found) or settings.classes is not None or settings.columns.get("quality") == []:
        return {}
    layout["quality"] = list(filter(None, found))
    columns = [table.parsed(_checked, [x]) if x else np.full(len(table), None) for x in found]
    return {"quality": np.stack(columns, axis=1).ravel()}


def answer_stem(name: str) -> str:
    """Return the model that a wide table's column, such as small_reply, is named after."""
    return re.sub("answer|reply|response|output|completion", "", squeezed(name))


def judges_scores(responses: Columns, given: Any, answers: Samples) -> dict[str, Samples] | None:
    """Return each judge's scores of the responses that are ``given``, laid out as their answers."""
    return {
        key.removeprefix(_JUDGE): answers._replace(answers=column[given])
        for key, column in responses.items()
        if key.startswith(_JUDGE)
    } or None


def verdicts(joined: Joined, answers: AnyArray) -> AnyArray:
    """Return each item's mapping from answer to quality. Repeats get their mean or majority."""
    quality: Floats = joined.responses["quality"].astype(float)
    known = ~np.isnan(quality) & np.not_equal(answers, np.array(None))
    grades: dict[tuple[int, str], list[float]] = {}
    items = joined.item[joined.responses["row"]]
    for item, answer, grade in zip(items[known], answers[known], quality[known], strict=True):
        grades.setdefault((item, answer), []).append(grade)
    found, are_verdicts = np.full(len(joined.ids), None), np.isin(quality[known], (0, 1)).all()
    for (item, answer), own in grades.items():
        mean = sum(own) / len(own)
        found[item] = found[item] or {}
        found[item][answer] = float(mean >= 0.5 if are_verdicts else mean)
    return found


def _checked(cell: Any) -> float | None:
    if not (is_null(cell) or np.isfinite(_number(cell))):
        raise ValueError(f"{brief(cell)} is no quality or score. Write a number, or nothing.")
    return None if is_null(cell) else _number(cell)


def _number(cell: Any) -> float:
    return _WORDS.get(str(cell).strip().lower(), number_or_nan(cell))
