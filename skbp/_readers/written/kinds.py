"""What kind of answers a source holds, where neither it nor the user says."""

import re
from string import ascii_uppercase
from typing import Any

from ..._answers.numbers import NUMBER, sole_number, without_latex
from ..._answers.parsing import find_choice, parse_answer
from ..parsing.odd_rows import are_few
from ..parsing.tables import is_blank, is_null, spread
from .entries import Entry, Question, letter_position

DECIMAL_COMMA = re.compile(r" *-?\d+,(?:\d{1,2}|\d{4,}) *")
_LOOKED_AT = 2000
_USUAL_LETTERS = 10


def bare_gold(gold: Any) -> list[str]:
    """Return the accepted answers; of a whole solution, the answer that it ends in."""
    texts = [str(x) for x in (gold if isinstance(gold, list) else [gold]) if not is_blank(x)]
    return [_solved(text) if re.search(r"#### |\\boxed", text) else text for text in texts]


def _solved(solution: str) -> str:
    return str(
        parse_answer(solution, match="math" if "\\boxed" in solution else "number") or solution
    )


def option_letters(questions: list[Question], entries: list[Entry]) -> list[str] | None:
    """Return the letters of the options, if the questions are multiple choice."""
    golds = [
        letter_position(gold.upper())
        for question in questions
        for gold in bare_gold(question.gold)
        if not is_null(gold)
    ]
    if not are_few(golds.count(None), len(golds)):
        return None
    letters = list(ascii_uppercase[:_USUAL_LETTERS])
    written = [entry for entry in entries if not is_null(entry.written)]
    given = [
        find_choice(str(e.written), letters)
        if e.is_reply
        else letter_position(str(e.written).upper())
        for e in written
    ]
    usual = [k for k in given if k is not None and k < _USUAL_LETTERS]
    used = {*usual, *(k for k in golds if k is not None)}
    # Y and N, or T and F, are answers in their own right.
    if not used & {0, 1, 2, 3} or (not golds and len(usual) <= 0.6 * len(given)):
        return None
    width = max(used) + 1
    while width in given:
        width += 1
    return list(ascii_uppercase[: max(width, 2)])


def likely_match(questions: list[Question], entries: list[Entry]) -> str:
    """Judge from the gold answers or, without them, from the models' own."""
    texts = [
        gold for question in spread(questions, _LOOKED_AT) for gold in bare_gold(question.gold)
    ]
    if not (texts := [text for text in texts if not is_null(text)]):
        written = [e for e in spread(entries, _LOOKED_AT) if not is_null(e.written)]
        found = [parse_answer(str(e.written)) if e.is_reply else e.written for e in written]
        texts = [str(text) for text in found if text is not None]
        numbers = [parse_answer(str(e.written), match="number") for e in written if e.is_reply]
        if 2 * len(texts) < sum(number is not None for number in numbers):
            return "number"

    def share(pattern: str) -> float:
        return sum(re.search(pattern, text[:400]) is not None for text in texts) / max(
            len(texts), 1
        )

    if share(r"""^\s*(?:\[.*\]|\{.*\}|'.*'|".*")\s*$""") > 0.25:
        return "exact"  # Values in a programming language.
    if share(r"\\[a-zA-Z]{2}|[√π^]") > 0.02:
        return "math"
    return "number" if sum(map(_is_number, texts)) > 0.7 * len(texts) else "text"


def _is_number(text: str) -> bool:
    is_sole = sole_number(text) and NUMBER.match(without_latex(text).lstrip("$"))
    return bool(is_sole or DECIMAL_COMMA.fullmatch(text))
