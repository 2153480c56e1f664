"""Options that are written into a question's own text."""

import re
from collections.abc import Sequence
from functools import cache
from string import ascii_lowercase, ascii_uppercase

_INTRODUCTION = " The options are: "
_HEADING = r"(?:(?:answer )?(?:options|choices)|possible answers):"
_LIST_HEADING = re.compile(rf"(?i)(?<=\s){_HEADING}$")
_HEADED_LIST = re.compile(rf"(?i)(?<=\s){_HEADING} *+\n")
_BULLET = re.compile(r"\s*+(?:[-*\u2022]|\(?(\d{1,3})[.)]) *+(.+)")
_ANSWER_CUE = re.compile(r"(?i)\n(A: .{0,40}answer is|(the )?answer( is)?:?) *+\n?\Z")
_LINE_START, _SPACE = r"\n[ \t]*+", r"\s"
_Style = tuple[list[str], tuple[str, ...]]  # The markers, and what may stand before one


def _styles(forms: Sequence[str], alphabets: Sequence[str], *before: str) -> list[_Style]:
    return [([*map(form.format, letters)], before) for form in forms for letters in alphabets]


# One that starts a line beats one within a line, as in "Assertion (A) : ...".
_SPACED = _styles(
    ("({}) ", "{}) ", "{}. ", "{}: ", "{} ) "),
    (ascii_uppercase, ascii_lowercase),
    _LINE_START,
    _SPACE,
)
# With no space after them, markers are more easily something else.
_TIGHT = _styles(
    ("({})", "[{}]", "\uff08{}\uff09", "{})", "{}.", "{}\u3001", "{}\uff0e"),
    [ascii_uppercase],
    _LINE_START,
    _SPACE,
) + _styles(["{}:"], [ascii_uppercase], _LINE_START)
_NUMBERED = _styles(["({}) "], ["123456789"], _LINE_START, _SPACE)


def split_inline(
    question: str, numbered: bool = False
) -> tuple[str, list[str], tuple[str, ...] | None] | None:
    """Return a question, the options written after it, and their numbers if they have any.

    (1) and (2) more often mark a question's parts, so they count only with ``numbered``.
    """
    stem, introduced, tail = question.rpartition(_INTRODUCTION)
    tail = _ANSWER_CUE.sub("", tail)
    if not introduced and (listed := _bulleted(tail)):
        return listed
    labels, found = None, lettered(tail)
    if found is None and numbered and (found := lettered(tail, _NUMBERED)):
        labels = tuple("123456789"[: len(found[1])])
    if found is None:
        return None
    return (
        stem if introduced else _LIST_HEADING.sub("", found[0].rstrip()).rstrip(),
        found[1],
        labels,
    )


def _bulleted(text: str) -> tuple[str, list[str], tuple[str, ...] | None] | None:
    """Read dashes or numbers, which mark options only under a heading that says so."""
    if not (headings := list(_HEADED_LIST.finditer(text))):
        return None
    lines = [line for line in text[headings[-1].end() :].split("\n") if line.strip()]
    items = list(filter(None, map(_BULLET.fullmatch, lines)))
    if len(items) < max(len(lines), 2):
        return None
    numbers, texts = tuple(item[1] for item in items), [item[2].strip() for item in items]
    return text[: headings[-1].start()].rstrip(), texts, numbers if all(numbers) else None


def lettered(text: str, styles: list[_Style] = _SPACED) -> tuple[str, list[str]] | None:
    """Return the text before a run of lettered options, and the options."""
    padded = f" {text}"
    if not (best := _best_run(padded, styles) or _best_run(padded, _TIGHT)):
        return None
    ends = [start for start, _ in best[1:]] + [len(padded)]
    texts = [padded[a:b].strip() for (_, a), b in zip(best, ends, strict=True)]
    return padded[1 : best[0][0]], texts


def _best_run(text: str, styles: list[_Style]) -> list[tuple[int, int]]:
    best: list[tuple[int, int]] = []
    for markers, before in styles:
        if markers[1] in text:
            spans = _spans(text, markers, before)
            if len(spans) > 1 and (not best or _outranks(spans, best, text)):
                best = spans
    return best


def _outranks(run: list[tuple[int, int]], other: list[tuple[int, int]], text: str) -> bool:
    """Tell whether a run starts on a line of its own, and the other is part of the question."""
    start, other_start = run[0][0], other[0][0]
    other_is_a_list = other_start == 0 or text[other_start] == "\n"
    return text[start] == "\n" and start > (other[-1][0] if other_is_a_list else other_start)


def _spans(text: str, markers: list[str], before: tuple[str, ...]) -> list[tuple[int, int]]:
    """Find the markers in order, since an option may itself contain a later or earlier one."""
    spans: list[tuple[int, int]] = []
    for marker in markers:
        position = spans[-1][1] - 1 if spans else 0
        for lead in before:
            if match := _pattern(lead, marker).search(text, position):
                spans.append(match.span())
                break
        else:
            break
    return spans


@cache
def _pattern(before: str, marker: str) -> re.Pattern[str]:
    return re.compile(before + re.escape(marker))
