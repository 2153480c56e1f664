"""Which of the things that a judge or an annotator writes is its verdict."""

import re
from collections.abc import Iterable

from .classes import Classes
from .fields import JUDGING_WORDS, VERDICT_WORDS, Field, Rank, json_fields, written_fields
from .objects import split_objects
from .prose import declines, sentences, without_markup
from .statements import RETRACTION, after_retraction, statements

_NOT_ITS_OWN = re.compile(
    r"~~[^~\n]++~~|```(?!json|text|markdown|yaml)\w++\n[^`]*+```|(?<=\n)>.*+"
    r"|\b(?:say|said|write|wrote|state|claim|read|contain|include|add|with)s?:? "
    r"(?:\"[^\"\n]*+\"|“[^”\n]*+”|'[^'\n]*+'|`[^`\n]*+`)"
)
_RECONSIDERS = re.compile(
    r"\b(?:(?:on|upon|after) (?:further |closer )?(?:reflection|review|inspection|re-?reading)"
    r"|(?:let me|I) (?:reconsider|revise|change|lower|raise)|correction:|wait[,.]|withdrawn"
    r"|actually,? I (?:can't|cannot))",
    re.IGNORECASE,
)
_TURNS = re.compile(
    r"\b(?:at first|initial\w*|glance|actually|however|but|though|hmm|instead|mistake)\b", re.I
)
_ITEM = re.compile(r"(?:^|\. )\W*+(?:[A-Z]\w+ )?#?(\d+|[A-Z])\W{0,2}[.:)\n]", re.MULTILINE)
_SECTION = re.compile(rf"^\W*+(?!{VERDICT_WORDS})\w+(?: \w+){{0,2}}\**(?::|$)", re.I | re.MULTILINE)
_CLOSING_ANSWER = re.compile(r"(?:(?:so|thus|therefore),? )?(?:the|my) (?:final )?answer is", re.I)


def find_verdict(classes: Classes, reply: str) -> int | None:
    """Return the position of the class that a reply gives to the whole of what it judged."""
    members, prose = split_objects(reply)
    if any(path == ("error",) and text not in (None, "", "false") for path, text, _ in members):
        return None
    classes.check_scale(reply)
    prose = _standing(_NOT_ITS_OWN.sub("", prose))
    written = written_fields(prose)
    # Beside a verdict in words, an object is what was judged.
    keyed = [] if any(f.rank <= Rank.OWN for f in written) else json_fields(members)
    parts = sentences(prose.replace("```json", ""))
    last = without_markup(parts[-1]) if parts else ""
    if (closing := _CLOSING_ANSWER.match(last)) and classes.trusts_answers(last):
        written.append(Field("answer", last[closing.end() :], Rank.ANSWER))
    fields = [classes.restated(field) for field in _still_held(classes, [*keyed, *written])]

    for rank in (Rank.FINAL, Rank.OWN):
        if found := _readings(classes, fields, rank):
            is_revised = not keyed and _last_holds(prose, rank, len(found))
            return found[-1] if is_revised or len(set(found)) == 1 else None
    # An answer is the verdict where it closes the reply, or where the judge gives no other.
    answers, spoken = _readings(classes, fields, Rank.ANSWER), classes.spoken(parts)
    if answers and (closing or not spoken):
        return answers[-1]
    is_void = any(_is_void(classes, field) for field in fields)
    found = spoken or ([] if is_void else _readings(classes, fields, Rank.PART, whole=True))
    if found:
        return found[0] if len(set(found)) == 1 else None
    if is_void or not parts:
        return None
    prose = after_retraction(prose)
    for statement in statements(prose) if classes.trusts_answers(prose) else ():
        if (position := classes.value(statement.text)) is not None:
            return position
        if _is_short(statement.text):
            return None
    return classes.unstated(prose)


def _standing(prose: str) -> str:
    """Drop what the judge took back."""
    turns = [turn.end() for words in (RETRACTION, _RECONSIDERS) for turn in words.finditer(prose)]
    end = max(turns, default=0)
    has_judged = any(field.rank <= Rank.ANSWER for field in written_fields(prose[:end]))
    return prose[end:].lstrip(", ") if has_judged else prose


def _still_held(classes: Classes, fields: list[Field]) -> list[Field]:
    """Drop the fields that a later one replaces with something that is no class."""
    held: list[Field] = []
    for field in fields:
        if _is_void(classes, field):
            if field.rank < Rank.ANSWER and classes.is_rival(field.value):
                held = []
            judges = re.fullmatch(JUDGING_WORDS, field.head)
            held = [
                earlier
                for earlier in held
                if earlier.head != field.head and not (judges and earlier.rank is Rank.ANSWER)
            ]
        held.append(field)
    return held


def _is_void(classes: Classes, field: Field) -> bool:
    """Tell whether a field gives a verdict that is no class, as opposed to a remark."""
    if field.rank > Rank.ANSWER or classes.is_measure(field.value):
        return False
    is_verdict = _is_short(field.value) or classes.is_rival(field.value)
    return is_verdict and classes.value(classes.restated(field).value) is None


def _is_short(value: str) -> bool:
    first = sentences(value)[:1] or [""]
    return len(first[0].partition(",")[0].split()) <= 3 or declines(first[0])


def _readings(
    classes: Classes, fields: Iterable[Field], rank: Rank, whole: bool = False
) -> list[int | None]:
    values = [field.value for field in fields if field.rank is rank]
    if whole:  # Under a label that we do not know, a sentence is a remark.
        values = [value for value in values if classes.opens(value)]
    found = [classes.value(value) for value in values]
    return [position for position in found if position is not None or whole]


def _last_holds(prose: str, rank: Rank, count: int) -> bool:
    """Tell a judge that changes its mind from one that gives a verdict on each of several items."""
    if len(set(_ITEM.findall(prose))) > 1:
        return False
    is_list = count > 2 or len(_SECTION.findall(prose)) > 1
    return rank is Rank.FINAL or not is_list or _TURNS.search(prose) is not None
