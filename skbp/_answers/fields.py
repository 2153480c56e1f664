"""The labelled values in a judge's reply, and how much each label says of the whole."""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from .objects import Member
from .statements import block_at

_MOST_FIELDS = 200
JUDGING_WORDS = "score|rating|grade|verdict|winner"
VERDICT_WORDS = (
    f"{JUDGING_WORDS}|label|class|classification|category|sentiment|intent|choice|prediction"
    "|decision|judge?ment|preference|preferred|correct"
)
_FINAL = "final|overall|total|revised|corrected|updated"
_PLAIN = f"my|our|the|an?|is|so|thus|therefore|here|predicted|assigned|{VERDICT_WORDS}"
_PLACE = re.compile(
    r"\[\[(?P<brackets>[^\[\],\n]{1,40}+)\]\]|(?P<result>\[RESULT\])"
    r"|<(?P<tag>\w[\w ]{0,30}+)>(?P<inner>[^<]{0,2000}+)(?:</(?P=tag)>|\Z)"
    rf"|^[ #*]{{0,8}}(?P<heading>(?i:(?:(?:{_FINAL}) )?(?:{JUDGING_WORDS}|label|answer)))[ *]*+$"
    rf"|\b(?P<dashed>(?i:(?:(?:{_FINAL}) )?(?:{VERDICT_WORDS}|overall)))\** [-\u2013\u2014] "
    r"|^[ #*]{0,8}(?!(?i:yes|no|true|false)\b)(?P<asked>\w[\w ]{0,30}+)[*?]*+"
    r"(?=\n++\W{0,2}(?i:yes|no|true|false)\W{0,3}$)"
    r"|(?:^|(?<=[.!?;,|\u2014] ))(?P<label>(?:\([^()\n]{0,30}\)|[^.!?;,|:=\n\[<]){1,80}+)"
    r"(?:[:\uff1a]|(?<=\w\w)=|(?<=\w\w )=|\?(?= ?\**(?i:yes|no)\b))",
    re.MULTILINE,
)
_ANNOUNCES = re.compile(rf"\b(?:{_FINAL}|{JUDGING_WORDS}|better|tie)\b", re.IGNORECASE)
_SURE = re.compile(r"confidence[\w ]*\W*$", re.IGNORECASE)


class Rank(IntEnum):
    FINAL = 0  # "Overall score", or a verdict in brackets or tags
    OWN = 1  # "Score"
    ANSWER = 2  # "Answer", which a judge may have worked out or quoted
    PART = 3  # "Fluency score", or any other label
    ASIDE = 4  # "Confidence", "Expected label" or a count


_RANKS = [
    (rank, re.compile(pattern))
    for rank, pattern in (
        (
            Rank.ASIDE,
            r".*\b(?:confiden\w+|certainty|probability|likelihood|reference|gold|expected|truth"
            r"|initial|draft|previous|original|max\w*|min\w*|scale|reason\w*|explanation|rationale"
            r"|justification|feedback|number|count|step|id|index|code|attempt|error|loser|worse"
            r"|status|time\w*|seconds|retry|line|page|length)\b.*"
            r"|.*(?:error|exception)"
            r"|(?:.* )?(?:errors|issues|flaws|mistakes|words|tokens|retries|attempts)",
        ),
        (Rank.ANSWER, rf"(?:(?:{_FINAL}|my|our|the|so) )*answer(?: is)?"),
        (Rank.OWN, rf"(?:(?:{_PLAIN}) )*(?:{VERDICT_WORDS})(?: is)?"),
        (
            Rank.FINAL,
            rf"(?:.* )?(?:{_FINAL}) (?:\w+ )?(?:{VERDICT_WORDS}|result)(?: is)?"
            r"|overall(?: \w+)?|final|total",
        ),
        (Rank.ASIDE, r".*\banswer(?: is)?"),
    )
]


class Field(NamedTuple):
    """A value and its label, which is in lower case with one space between words."""

    label: str
    value: str
    rank: Rank

    @property
    def head(self) -> str:
        return self.label.removesuffix(" is").rpartition(" ")[2]


def written_fields(text: str) -> list[Field]:
    """Return the fields of a text that is not JSON, in their order."""
    return list(_written(text))[-_MOST_FIELDS:]


def json_fields(members: list[Member]) -> list[Field]:
    """Return the fields of objects. The keys that lead to a value are all part of its label."""
    return [
        _field(" ".join(key or "item" for key in path), "null" if text is None else text)
        for path, text, _ in members[-_MOST_FIELDS:]
        if not (text or "").startswith(("{", "[{"))
    ]


def _written(text: str) -> Iterator[Field]:
    rank = Rank.OWN  # Of brackets, which may only be code until a verdict is announced in them
    for place in _PLACE.finditer(text):
        if place["brackets"]:
            lead = re.split(r"\n|[.!?] ", text[max(place.start() - 80, 0) : place.start()])[-1]
            rank = Rank.FINAL if _ANNOUNCES.search(lead) else rank
            yield Field("verdict", place["brackets"], Rank.ASIDE if _SURE.search(lead) else rank)
        elif place["tag"]:
            field = _field(place["tag"], place["inner"].strip())
            yield field._replace(rank=Rank.FINAL) if field.rank is Rank.OWN else field
        else:
            label_text = "final score" if place["result"] else place[place.lastindex or 0]
            rest = text[place.end() : place.end() + 400].lstrip("*_").replace("```", "")
            yield _field(label_text, block_at(rest, 0).text)


def _field(label: str, value: str) -> Field:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\([^()]{2,}\)|^\W*\d+\)", "", label))
    label = " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
    rank = next((rank for rank, labels in _RANKS if labels.fullmatch(label)), Rank.PART)
    return Field(label, value, rank)
