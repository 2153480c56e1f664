"""Entries from any source, joined by question and model into ``Logits`` and gold answers."""

import warnings
from collections import Counter
from collections.abc import Callable
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd

from ..._answers.matching import Match
from ..._data.fields import object_column
from ..._data.logits import Logits, replaced
from ..._data.questions import text_hash
from ..._storage import limits
from ..._storage.errors import ReadError, brief
from ..._warnings import MissingAnswerWarning
from ..parsing.spellings import one_spelling
from ..parsing.tables import is_blank
from ..scores.joining import warn_if_unjoined
from .entries import ANSWERED, NO_ANSWER, Entry, Question, letter_position
from .kinds import bare_gold, likely_match, option_letters
from .tasks import Classes, FreeForm, MultipleChoice, Task


def assemble(
    source: str,
    entries: list[Entry],
    classes: list[Any] | None,
    ordered: bool,
    match: Match | None,
    readings: list[str],
    parser: Callable[[str], Any] | None,
) -> tuple[Logits, Any, pd.DataFrame]:
    """Return the beliefs, the gold answers, and what became of each entry."""
    questions, places = _questions(entries)
    row_of = {question.id: row for row, question in enumerate(questions)}
    # A failed request whose model is not known adds its question, and nothing else.
    if not (entries := [entry for entry in entries if entry.model]):
        raise ReadError(f"{source}: every request failed. Run them again.")
    names = one_spelling((entry.model for entry in entries), "models", source)
    column_of = {name: k for k, name in enumerate(dict.fromkeys(names))}
    limits.check_shape(source, len(questions), len(column_of), 1)
    task = _task(questions, places, entries, classes, match, readings)

    cells: list[list[list[Any]]] = [[[] for _ in column_of] for _ in questions]
    stated = np.zeros((2, len(questions), len(column_of)))
    outcomes = []
    for entry, name in zip(entries, names, strict=True):
        row, column = row_of[entry.question.id], column_of[name]
        answer = task.answer(entry, row, parser)
        status = ANSWERED if answer is not None else entry.problem or NO_ANSWER
        cell = cells[row][column]
        outcomes.append((entry.question.id, name, len(cell), entry.written, answer, status))
        cell.append(answer)
        if entry.confidence is not None and answer is not None:
            stated[:, row, column] += entry.confidence, 1
    replies = pd.DataFrame(
        outcomes, columns=["id", "model", "sample", "reply", "answer", "status"], dtype=object
    )
    _warn_of_missing(source, entries, replies)

    def known(values: list[Any]) -> list[Any] | None:
        return values if any(value is not None for value in values) else None

    with np.errstate(invalid="ignore"):
        confidence = stated[0] / stated[1] if stated.any() else None
    X = Logits.from_answers(
        cells,
        **task.arguments,
        ordered=ordered,
        confidence=confidence,
        models=list(column_of),
        ids=list(row_of),
        domain=known(one_spelling((q.domain for q in questions), "domains", source)),
        groups=known([question.group for question in questions]),
    )
    if all(question.text for question in questions):
        hashes = [text_hash(q.text or "", q.options or ()) for q in questions]
        X = replaced(X, text_hashes=object_column(hashes))
    warn_if_unjoined(source, X)
    has_gold = any(bare_gold(question.gold) for question in questions)
    return X, task.gold(questions, places) if has_gold else None, replies.astype({"sample": int})


def _questions(entries: list[Entry]) -> tuple[list[Question], list[str]]:
    """Return each question, with all that any record says of it, and where it is first met."""
    found: dict[str, tuple[Question, str]] = {}
    for entry in entries:
        question = entry.question
        first, place = found.setdefault(question.id, (question, entry.place))
        if question is first or question == first:
            continue
        for what, fact in _FACTS.items():
            if (own := fact(question)) and (other := fact(first)) and own != other:
                raise ReadError(
                    f"{entry.place}: question {brief(question.id)} has the {what} {brief(own)}, "
                    f"but {brief(other)} in {place}. Give each question its own id, and run every "
                    "model on the same version of the task."
                )
        if first.options and question.options not in (None, first.options):
            question = question._replace(gold=None)  # Its letter is for another order.
        merged = (a if a is not None else b for a, b in zip(first, question, strict=True))
        found[question.id] = Question._make(merged), place
    return [question for question, _ in found.values()], [place for _, place in found.values()]


def _gold_text(question: Question) -> list[str]:
    golds, options = bare_gold(question.gold), question.options or []
    positions = map(letter_position, golds)
    return [
        (gold if k is None or k >= len(options) else options[k])
        .strip()
        .casefold()
        .removesuffix(".0")
        for gold, k in zip(golds, positions, strict=True)
    ]


_FACTS: dict[str, Callable[[Question], Any]] = {
    "text": lambda question: " ".join((question.text or "").casefold().split()),
    "options": lambda question: sorted(question.options or ()),
    "gold answer": _gold_text,
}


def _task(
    questions: list[Question],
    places: list[str],
    entries: list[Entry],
    classes: list[Any] | None,
    match: Match | None,
    readings: list[str],
) -> Task:
    if classes is not None:
        return Classes(classes)
    unlisted = [question for question in questions if not question.options]
    letters = None
    if unlisted and match is None:
        ids = {question.id for question in unlisted}
        letters = option_letters(unlisted, [e for e in entries if e.question.id in ids])
    if not unlisted or letters:
        options = {question.id: question.options or letters or [] for question in questions}
        if (most := max(map(len, options.values()))) > len(ascii_uppercase):
            raise ReadError(f"{places[0]}: {most} options are too many for letters. Pass classes=.")
        return MultipleChoice(options, entries, readings)
    if match is None and len(unlisted) < len(questions):
        raise ReadError(
            f"{places[questions.index(unlisted[0])]}: this question has no options, but others "
            "have. Read multiple-choice and free-form tasks one at a time."
        )
    return FreeForm(match or likely_match(questions, entries))


def _warn_of_missing(source: str, entries: list[Entry], replies: pd.DataFrame) -> None:
    # An empty cell in a table of answers is no news.
    lost = [
        k
        for k in np.flatnonzero(replies["status"] != ANSWERED).tolist()
        if entries[k].is_reply or not is_blank(entries[k].written)
    ]
    if lost:
        counts = Counter(replies["model"].iloc[lost]).most_common()
        listed = ", ".join(f"{count} from {brief(model)}" for model, count in counts[:8])
        warnings.warn(
            f"{source}: {len(lost)} of {len(entries)} replies give no answer, and count as "
            f"missing: {listed}{' and more' * (len(counts) > 8)}. The first is "
            f"{brief(entries[lost[0]].written)} ({entries[lost[0]].place}). See them all with "
            "return_replies=True, or pass your own parser.",
            MissingAnswerWarning,
            stacklevel=4,
        )
