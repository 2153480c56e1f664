"""Recognising a question table's columns by their meaning."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from string import ascii_lowercase
from typing import NamedTuple

from ..._storage.errors import ReadError, brief
from ..parsing.tables import squeezed

Columns = Mapping[str, str | Sequence[str]]

# Names are matched without case, spaces or punctuation. Every column of context is used, in this
# order, and every column of answers is compared. Otherwise an earlier name wins.
NAMES = {
    meaning: names.split()
    for meaning, names in {
        "question": "question questiontext stem questionstem query prompt ctx problem input inputs "
        "sentence goal startphrase questions q text",
        "context": "taskprefix instruction instructions directions passage passages passagetext "
        "florespassage article context contexts contextcontexts paragraph para document abstract "
        "story narrative dialogue dialog scenario situation background vignette text sentence "
        "knowledge sourcetext dialoguehistory conversation "
        "body input tabletitle table hint premises premise hypothesis claim statement conclusion",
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
        "group": "group groupid",
    }.items()
}
# Where ids join files. Among questions, one of these may stand for a passage with several.
ID_NAMES = [
    *NAMES["id"],
    *("customid", "taskid", "problemid", "exampleid", "instanceid", "sampleid", "item", "unnamed0"),
]
# Of the names for options, those whose mapping goes from each option's text to whether it is right.
MARKED = ("mc1targets", "targetscores")
_GOLD_NAME = re.compile(
    r"(expected|true|truth|gold|golden|groundtruth|gt|ref|reference|correct|right|actual|official)"
    r"(answers?|label|option|choice|class|letter|index|output|response|summary)"
    r"|expected|gt|reference|ideal|ytrue|truth|actual"
)
# These count only where no column has one of the names above.
_FALLBACKS = {
    meaning: names.split()
    for meaning, names in {
        "question": "review reviewtext comment commenttext tweet message sms email utterance post "
        "headline content qtext",
        "options": "choice option optionlist choicelist",
        "answer": "answers answerstext answeraliases answervalue labeltext labelname "
        "finalanswer finaldecision answerrightending bestanswer chosen winner preference preferred "
        "labels",
    }.items()
}
_MARK = r"([a-z]|\d{1,3})"
_OPTION = re.compile(
    r"((?:mc|answer)?(?:option|choice|answer)|opt?|ans|ending|sol|solution|alternative|candidate|)"
    + _MARK
)
PAIRED_OUTPUT = re.compile(r"(response|output|completion|summary|hyp|hypothesis|\w*quiz)" + _MARK)
_PART = re.compile(r"((?:input)?sentence|sent|text|question|obs|observation|statement)([ab]|\d)")
_DISTRACTOR = re.compile(r"(incorrect|wrong|distractor)(answer|option)?\d{1,3}")
_SOLE_DISTRACTOR = re.compile(
    r"(incorrect|wrong|hallucinated)(answer|option|response|summary)?|distractor|rejected"
)


class Layout(NamedTuple):
    """The columns that hold each meaning. Names are squeezed."""

    question: list[str]
    context: list[str]  # What goes before the question
    options: list[str]  # One column of lists, or one column per option
    answer: list[str]
    distractors: list[str]  # Wrong options, where the answer column holds the right one
    domain: list[str]
    id: list[str]
    group: list[str]


def check_columns(
    columns: Columns | None, meanings: Collection[str] = Layout._fields
) -> dict[str, list[str]]:
    """Return the user's choice of columns, as lists."""
    if unknown := [meaning for meaning in columns or {} if meaning not in meanings]:
        raise ReadError(f"columns names {unknown[0]!r}; choose from {', '.join(meanings)}.")
    return {m: [n] if isinstance(n, str) else list(map(str, n)) for m, n in (columns or {}).items()}


def name_it(meaning: str) -> str:
    """Return the argument that names a column, for Python and for the command line."""
    return f"columns={{{meaning!r}: ...}} (--column {meaning}=...)"


def recognise(
    names: Iterable[str], chosen: Mapping[str, list[str]], answers_are_gold: bool = False
) -> Layout:
    """Match names to meanings. Raise ValueError if a chosen one is absent.

    A column named "answers" holds the options if no other does, unless ``answers_are_gold``.
    """
    present = {squeezed(name) for name in names}
    for name in (name for group in chosen.values() for name in group):
        if squeezed(name) not in present:
            raise ValueError(f"there is no column {brief(name)}.")
    given = {meaning: [squeezed(name) for name in group] for meaning, group in chosen.items()}
    free = present - {name for group in given.values() for name in group}
    found = {meaning: [name for name in known if name in free] for meaning, known in NAMES.items()}
    spare = {meaning: [n for n in known if n in free] for meaning, known in _FALLBACKS.items()}
    found["answer"] += sorted(n for n in free - {*found["answer"]} if _GOLD_NAME.fullmatch(n))
    found["options"] = [n for n in found["options"] if n != "answers" or not answers_are_gold][:1]
    if given.keys() & {"options", "distractors"}:
        found["options"], found["distractors"] = [], []
    else:
        found["options"] = found["options"] or option_columns(free)
        found["distractors"] += sorted(name for name in free if _DISTRACTOR.fullmatch(name))
        if not found["options"] and not found["distractors"]:
            found["distractors"] = sorted(filter(_SOLE_DISTRACTOR.fullmatch, free))
            found["options"] = spare["options"][:1] or option_columns(free, PAIRED_OUTPUT)
    if set(found["answer"]) <= {"label", "solution"}:  # Which may be a number, or a long text.
        found["answer"] += [name for name in spare["answer"] if name not in found["options"]]
    if found["distractors"] and not found["answer"] and "right" in free:
        found["answer"] = ["right"]
    if found["distractors"] and "bestanswer" in free:  # Beside a list of other true ones
        found["answer"] = ["bestanswer"]
    found["question"] = given.get("question", found["question"][:1])
    context = [name for name in found["context"] if name not in found["question"]]
    if not found["question"]:
        context += option_columns(free, _PART) or spare["question"][:1]
        found["question"], context = context[-1:], context[:-1]
    found.update(context=context, id=found["id"][:1], group=found["group"][:1])
    return Layout(**{**found, **given})


def is_gold_name(name: str) -> bool:
    return name in NAMES["answer"] or bool(_GOLD_NAME.fullmatch(name))


def is_tentative(name: str) -> bool:
    """Tell a name that often, but not always, heads the gold answers."""
    return name not in NAMES["answer"] and bool(
        name in _FALLBACKS["answer"] or _GOLD_NAME.fullmatch(name)
    )


def is_part(name: str) -> bool:
    """Tell one of several texts, such as a hypothesis or sentence2, that needs its heading."""
    return name in ("hypothesis", "claim", "statement", "conclusion") or bool(_PART.fullmatch(name))


def option_columns(names: Iterable[str], pattern: re.Pattern[str] = _OPTION) -> list[str]:
    """Return the longest run of squeezed names such as a, b, c or option1, option2."""
    families: dict[str, set[str]] = {}
    for match in filter(None, map(pattern.fullmatch, sorted(names))):
        families.setdefault(match[1], set()).add(match[2])
    best: list[str] = []
    for prefix, marks in families.items():
        numbers = [str(n) for n in range(0 if "0" in marks else 1, len(marks) + 3)]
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
