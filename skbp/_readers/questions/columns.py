"""Recognising a question table's columns by their meaning."""

import re
from collections.abc import Iterable, Mapping, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from ..._storage.errors import ReadError, brief
from ..parsing.tables import squeezed

Columns = Mapping[str, str | Sequence[str]]

# Names are matched without case, spaces or punctuation. An earlier name wins.
NAMES = {
    meaning: names.split()
    for meaning, names in {
        "question": "question questiontext stem questionstem query prompt ctx problem input inputs "
        "sentence goal startphrase questions q text",
        "context": "passage florespassage article context paragraph premise story narrative text",
        "options": "options choices endings answerchoices answeroptions candidates alternatives "
        "possibleanswers multiplechoicetargets mc1targets targetscores answers",
        "answer": "answerindex answeridx answerkey answer correctanswer goldanswer rightanswer cop "
        "correctoption correctchoice correctindex correctletter answerletter goldindex goldlabel "
        "correctans correctanswernum correctanswerid correctanswerindex correctidx answernumber "
        "correctlabel multiplechoicescores gold correct label target groundtruth key solution "
        "ans y",
        "distractors": "incorrectanswers wronganswers distractors",
        "domain": "domain subject subjectname category highleveldomain discipline topic field task",
        "id": "id questionid qid uid itemid recordid docid idx ind realidx index",
    }.items()
}
# Of the names for options, those whose mapping goes from each option's text to whether it is right.
MARKED = ("mc1targets", "targetscores")
_OPTION = re.compile(
    r"((?:mc|answer)?(?:option|choice|answer)|opt?|ans|ending|sol|solution|alternative|candidate|)"
    r"([a-z]|\d{1,3})"
)
_HINTS = {
    "context": re.compile(r"(?i)passage|article|context|paragraph"),
    "answer": re.compile(r"(?i)answer|correct|gold"),
}
_DISTRACTOR = re.compile(r"(incorrect|wrong|distractor)(answer|option)?\d{1,3}")
_NAMEABLE = ("question", "context", "options", "answer", "domain", "id")


class Layout(NamedTuple):
    """The columns that hold each meaning, best first. Names are squeezed."""

    question: list[str]
    context: list[str]
    options: list[str]  # One column of lists, or one column per option
    answer: list[str]
    distractors: list[str]  # Wrong options, where the answer column holds the right one
    domain: list[str]
    id: list[str]


def check_columns(columns: Columns | None) -> dict[str, list[str]]:
    """Return the user's choice of columns, as lists."""
    if unknown := [meaning for meaning in columns or {} if meaning not in _NAMEABLE]:
        raise ReadError(f"columns names {unknown[0]!r}; choose from {', '.join(_NAMEABLE)}.")
    return {m: [n] if isinstance(n, str) else list(map(str, n)) for m, n in (columns or {}).items()}


def recognise(names: Iterable[str], chosen: Mapping[str, list[str]]) -> Layout:
    """Match names to meanings. Raise ValueError if a chosen one is absent."""
    present = {squeezed(name) for name in names}
    for name in (name for group in chosen.values() for name in group):
        if squeezed(name) not in present:
            raise ValueError(f"there is no column {brief(name)}.")
    given = {meaning: [squeezed(name) for name in group] for meaning, group in chosen.items()}
    free = present - {name for group in given.values() for name in group}
    found = {meaning: [name for name in known if name in free] for meaning, known in NAMES.items()}
    found["options"] = found["options"][:1]
    if "options" in given:
        found["distractors"] = []
    else:
        found["options"] = found["options"] or option_columns(free)
        found["distractors"] += sorted(name for name in free if _DISTRACTOR.fullmatch(name))
    found["context"] = [name for name in found["context"] if [name] != found["question"][:1]]
    if not found["question"] and "question" not in given:
        found["question"], found["context"] = found["context"], []
    return Layout(**{**found, **given})


def overlooked(names: Iterable[str], layout: Layout) -> dict[str, str]:
    """Return, for a passage or an answer that the layout lacks, an unused name that suggests it."""
    used = {name for group in layout for name in group}
    return {
        meaning: name
        for name in names
        for meaning, hint in _HINTS.items()
        if not getattr(layout, meaning) and squeezed(name) not in used and hint.search(name)
    }


def option_columns(names: Iterable[str]) -> list[str]:
    """Return the longest run of squeezed names such as a, b, c or option1, option2."""
    families: dict[str, set[str]] = {}
    for match in filter(None, map(_OPTION.fullmatch, sorted(names))):
        families.setdefault(match[1], set()).add(match[2])
    best: list[str] = []
    for prefix, marks in families.items():
        numbers = [str(n) for n in range(0 if "0" in marks else 1, 1000)]
        for series in (list(ascii_lowercase), numbers):
            length = next((n for n, mark in enumerate(series) if mark not in marks), len(series))
            if length >= 2 and marks & set(series[length + 1 : length + 2]):
                raise ValueError(f"the option columns skip {prefix + series[length]!r}.")
            following = set(series[length : length + 1])
            if length >= 2 and following in families.values():
                raise ValueError(f"option column {series[length]!r} is named unlike the others.")
            if length > max(len(best), 1):
                best = [prefix + mark for mark in series[:length]]
    return best
