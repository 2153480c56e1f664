"""What a file holds that was not used, but that its questions or answers may need."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from ..._storage.errors import ReadError, brief
from ..parsing.tables import is_blank, spread, squeezed
from .agreement import Resolver
from .columns import NAMES, is_tentative, name_it
from .gold import NO_ANSWER, folded
from .options import LISTS, Options
from .sheet import Sheet

_NEEDED = re.compile(
    r"passage|article|context|paragraph|hypothes|instruction|premise|^table|image|figure|^word$"
    r"|span\d|^aspect|^askfor|^code$|snippet|caption|sentence"
)
_PASSAGE = re.compile(r"passage|article|context|paragraph|story|scenario|text$")
# What is said about a question, or in reply to it, is no part of it.
_COMMENTARY = re.compile(
    r"^exp$|expla|rational|reasoning|solution|^cot|answer|correct|target|label|option|choice|^pred"
    r"|generat|feedback|parse$|canary|^meta|url|licen[cs]e|author|writer"
    r"|validat|annotat|^notes?$|^comments?$|subject|topic|categor|skill|domain|type$|name$|id$|split"
    r"|^date|time|^level|^grade|difficulty|^suggested$|^reason$|^regime$"
)
_ORIGIN = re.compile(r"source|^src|prefix$|response")
GOLD_HINT = re.compile(r"answer|correct|gold|label|truth|decision|verdict|^output$|^class$")
NOT_GOLD = re.compile(r"pred|type$|start$|^long|^incorrect|annotator|explan|activity")
_LETTER = re.compile(r"\(?[a-j][.)]?")
_SEPARATOR = re.compile(r"[|;,/\n]")
_POSITIONAL = re.compile(r"index|idx|key|letter|cop|option|choice|num|label|id$")
_WAYS_OUT = (
    f"Name the options with {name_it('options')}, or declare labels with classes= (--classes). If "
    "the questions have no options, say so with columns={'options': []} (--column options=)."
)


def unused_texts(
    sheet: Sheet, questions: Sequence[str], options: Sequence[Options]
) -> Iterator[str]:
    """Name the columns of text that are neither in the question nor mere commentary."""
    if "context" in sheet.chosen:
        return
    in_use = " ".join(sheet.layout.context + sheet.layout.question)
    names, repeats = [], bool(sheet.unused) and 2 * len(set(questions)) <= len(questions)
    for name in sheet.unused:
        hint = _NEEDED.search(name)
        if hint and hint[0] in in_use and (hint[0] == "table" or _COMMENTARY.search(name)):
            hint = None  # The same table in another form, or a note on the passage
        if (hint and not name.endswith("id")) or not _COMMENTARY.search(name):
            cells = ((x, row) for row, r in enumerate(sheet.records) for x in _texts(r.get(name)))
            texts = islice((cell for cell in cells if hint or _is_prose(cell[0])), 50)
            # A word in the question may be the one that it asks about.
            if any(x.strip() not in questions[row] or not _is_prose(x) for x, row in texts) or (
                repeats and _tells_apart(sheet.column(name), questions, options)
            ):
                names.append(name)
    for name in sheet.shown(names[:5]) + ([f"{len(names) - 5} more"] if names[5:] else []):
        yield (
            f"{brief(name)} is not used. If the questions need it, name it and any passage with "
            f"{name_it('context')}; an empty list there says that they do not."
        )


def _is_aside(name: str) -> bool:
    return bool(_COMMENTARY.search(name) or _ORIGIN.search(name))


def _tells_apart(cells: list[Any], questions: Sequence[str], options: Sequence[Options]) -> bool:
    """Tell whether rows that ask the very same thing mostly differ in a column of text."""
    if not all(isinstance(cell, str) and not cell.isdecimal() for cell in spread(cells)):
        return False
    asked = [(text, *x.texts) for text, x in zip(questions, options, strict=False)] or questions
    return len(set(zip(asked, map(str, cells), strict=True))) >= 2 * len(set(asked))


def shared_passages(sheet: Sheet) -> Iterator[str]:
    """Doubt a passage that is written once above its questions, as merged cells are saved."""
    for name in sheet.layout.context if "context" not in sheet.chosen else ():
        if _PASSAGE.search(name) and "" in (cells := sheet.column(name)) and cells[0]:
            yield (
                f"{brief(sheet.spelling[name])} is empty in {sheet.table.unit} "
                f"{sheet.table.numbers[cells.index('')]}. If that question shares the text above "
                f"it, fill it in; if not, name the column with {name_it('context')}."
            )


def _texts(value: Any) -> list[str]:
    if isinstance(value, str):
        return [value] if value.strip() else []
    if isinstance(value, (*LISTS, dict)):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _texts(item)]
    return ["(bytes)"] if isinstance(value, bytes) else []


def _is_prose(text: str) -> bool:
    text = text.strip()
    if text.startswith("http"):
        return False
    # Some scripts put no spaces between words.
    unspaced = len(text) >= 8 and text[0] >= "\u0e00"
    return text.count(" ") >= 3 or "\n" in text or text.endswith("?") or unspaced


def unused_answers(sheet: Sheet, gold: Sequence[Any], resolve: Resolver | None) -> Iterator[str]:
    """Name the columns that could hold the gold answers as well as, or in place of, those read."""
    if "answer" in sheet.chosen:
        return
    labelled = any(answer is not None for answer in gold)
    for name in sheet.unused:
        if (
            not (GOLD_HINT.search(name) or (resolve and holds_letters(sheet.records, name)))
            or NOT_GOLD.search(name)
            or (resolve and is_tentative(name) and not labelled)
        ):
            continue
        if labelled and name in NAMES["answer"]:  # It was tried, and gave way.
            continue
        values = sheet.column(name)
        rivals = not labelled and not all(map(is_blank, values))
        if labelled and resolve:
            with suppress(ReadError):
                pairs = zip(resolve(values, {}), gold, strict=True)
                rivals = any(None not in pair and pair[0] != pair[1] for pair in pairs)
        elif labelled and not sheet.layout.distractors:
            texts = zip(values, gold, strict=True)
            rivals = any(type(a) is type(b) is str and folded(a) != folded(b) for a, b in texts)
        if rivals:
            yield (
                f"{brief(sheet.spelling[name])} is not used. If it holds the gold answer, name it "
                f"with {name_it('answer')}."
            )


def holds_letters(records: Sequence[dict[str, Any]], name: str) -> bool:
    """Tell a column that could hold gold answers, though its name does not say so."""
    cells = [record[name] for record in spread(records) if not is_blank(record.get(name))]
    are_letters = all(isinstance(x, str) and _LETTER.fullmatch(folded(x)) for x in cells)
    return bool(cells) and are_letters and not _COMMENTARY.search(squeezed(name))


def check_free_form(sheet: Sheet, gold: Sequence[Any]) -> None:
    """Refuse, or doubt, questions that seem to have options which were not recognised."""
    rows = spread([row for row, answer in enumerate(gold) if isinstance(answer, str)])
    answers = [folded(gold[row]) for row in rows if folded(gold[row]) not in NO_ANSWER]
    letters = 2 * sum(bool(_LETTER.fullmatch(text)) for text in answers) > len(answers)
    digits = bool(answers) and all(text.isdecimal() for text in answers)
    if letters or (digits and any(map(_POSITIONAL.search, sheet.layout.answer))):
        raise ReadError(
            f"{sheet.table.name}: no options were found, though answers such as "
            f"{brief(gold[rows[0]])} seem to point to some. It has "
            f"{brief(sheet.table.columns)}. {_WAYS_OUT}"
        )
    spare = [
        name
        for name in sheet.unused
        if (re.search("option|choice", name) or not _is_aside(name))
        and any(not is_blank(record.get(name)) for record in spread(sheet.records))
    ]
    cells = [record.get(name) for name in spare for record in spread(sheet.records)]
    if len(spare) > 1 or any(
        isinstance(x, (*LISTS, dict)) or _SEPARATOR.search(str(x)) for x in cells
    ):
        doubt = f"{brief(sheet.shown(spare))} might hold them"
    elif digits and all(len(text) == 1 for text in answers):
        doubt = "every answer is a single digit, as positions are"
    elif not rows and sheet.layout.domain and sheet.layout.domain != ["domain"]:
        doubt = f"{brief(sheet.shown(sheet.layout.domain))} is read as the domain, not as labels"
    else:
        return
    sheet.doubts.append(f"read as having no options, but {doubt}. {_WAYS_OUT}")
