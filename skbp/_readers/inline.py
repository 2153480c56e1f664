"""Options that are written into a question's own text."""

import re
from string import ascii_lowercase, ascii_uppercase

_INTRODUCTION = " The options are: "
_HEADING = r"(?:(?:answer )?(?:options|choices)|possible answers):"
_LIST_HEADING = re.compile(rf"(?i)(?<=\s){_HEADING}$")
_HEADED_LIST = re.compile(rf"(?i)(?<=\s){_HEADING} *+\n")
_BULLET = re.compile(r"\s*+(?:[-*\u2022]|\(?(\d{1,3})[.)]) *+(.+)")
_ANSWER_CUE = re.compile(r"(?i)\n(A: .{0,40}answer is|(the )?answer( is)?:?) *+\n?\Z")
_LINE_START, _SPACE = r"\n[ \t]*+", r"\s"
_SPACED = [
    [form.format(letter) for letter in alphabet]
    for form in ("({}) ", "{}) ", "{}. ", "{}: ", "{} ) ")
    for alphabet in (ascii_uppercase, ascii_lowercase)
]
# With no space after them, markers are more easily something else, so they are tried second.
_TIGHT = [
    [form.format(letter) for letter in ascii_uppercase]
    for form in ("({})", "[{}]", "\uff08{}\uff09", "{})", "{}.", "{}\u3001", "{}\uff0e")
]

_Run = list[tuple[int, int]]  # Where each marker starts and ends


def split_inline(question: str) -> tuple[str, list[str], tuple[str, ...] | None] | None:
    """Return a question, the options written after it, and their numbers if they have any."""
    stem, introduced, tail = question.rpartition(_INTRODUCTION)
    tail = _ANSWER_CUE.sub("", tail)
    if not introduced and (listed := _bulleted(tail)):
        return listed
    if (found := lettered(tail)) is None:
        return None
    before, options = found
    return stem if introduced else _LIST_HEADING.sub("", before.rstrip()).rstrip(), options, None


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


def lettered(text: str) -> tuple[str, list[str]] | None:
    """Return the text before a run of lettered options, and the options."""
    padded = f" {text}"
    if not (best := _best_run(padded, _SPACED) or _best_run(padded, _TIGHT)):
        return None
    ends = [start for start, _ in best[1:]] + [len(padded)]
    texts = [padded[a:b].strip() for (_, a), b in zip(best, ends, strict=True)]
    return padded[1 : best[0][0]], texts


def _best_run(text: str, styles: list[list[str]]) -> _Run:
    """Prefer a run that starts a line, if the other is part of the question."""
    best: _Run = []
    for run in (_run(text, markers) for markers in styles if markers[1] in text):
        if len(run) < 2:
            continue
        is_a_list = best and (best[0][0] == 0 or text[best[0][0]] == "\n")
        if not best or (text[run[0][0]] == "\n" and run[0] > best[-1 if is_a_list else 0]):
            best = run
    return best


def _run(text: str, markers: list[str]) -> _Run:
    """Find the markers in order, since an option may itself contain a later or earlier one."""
    run: _Run = []
    for marker in map(re.escape, markers):
        start = run[-1][1] - 1 if run else 0
        # One that starts a line beats one within a line, as in "Assertion (A) : ...".
        matches = (re.compile(lead + marker).search(text, start) for lead in (_LINE_START, _SPACE))
        if not (match := next(filter(None, matches), None)):
            break
        run.append(match.span())
    return run
