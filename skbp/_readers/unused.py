"""Warnings of columns that were not used, but that the questions or their answers may need."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

import pandas as pd

from .._storage.errors import ReadError, brief
from .cells import LISTS, distinct, each, folded, sample, squeezed
from .gold import NO_ANSWER, accepted_texts
from .items import Resolver
from .options import are_letters
from .source import Settings, Source
from .table import warn
from .vocabulary import NAMES, is_tentative, name_it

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
_GOLD_HINT = re.compile(r"answer|correct|gold|label|truth|decision|verdict|^output$|^class$")
_NOT_GOLD = re.compile(r"pred|type$|start$|^long|^incorrect|annotator|explan|activity")
_LETTER = re.compile(r"\(?[a-j][.)]?")
_POSITIONAL = re.compile(r"index|idx|key|letter|cop|option|choice|num|label|id$")
_WAYS_OUT = (
    f"Name the options with {name_it('options')}, or declare labels with classes= (--classes). If "
    "the questions have no options, say so with columns={'options': []} (--column options=)."
)


def warn_of_unused(source: Source, settings: Settings, resolve: Resolver | None) -> None:
    table, options = source.table, source.items.get("options")
    if "context" not in settings.columns:
        for name in islice((x for x in source.ignored if _may_be_needed(source, x)), 5):
            warn(
                f"{table.name}: {brief(name)} is not used. If the questions need it, name it and "
                f"any passage with {name_it('context')}; an empty list there says that they do not."
            )
        for name in source.layout.get("context", ()):  # Merged cells are saved as one and blanks.
            empty = pd.isna(table.columns[name])
            is_passage = table.unit != "record" and _PASSAGE.search(squeezed(name))
            if is_passage and empty.any() and not empty[0]:
                warn(
                    f"{table.name}: {brief(name)} is empty in {table.unit} "
                    f"{table.numbers[empty.argmax()]}. If that question shares the text above it, "
                    f"fill it in; if not, name the column with {name_it('context')}."
                )
    listed = [] if options is None or "options" in settings.columns else sample(options)
    if listed and all(are_letters(own.texts) for own in listed):
        warn(f"{table.name}: the options are only letters. Name them with {name_it('options')}.")
    warn_of_rival_gold(source, settings, resolve)


def _may_be_needed(source: Source, name: str) -> bool:
    """Tell a column of text that is neither in the question nor mere commentary."""
    key, layout, questions = squeezed(name), source.layout, source.items["question"]
    in_use = " ".join(map(squeezed, [*layout.get("context", ()), *layout["question"]]))
    hint = _NEEDED.search(key)
    if hint and hint[0] in in_use and (hint[0] == "table" or _COMMENTARY.search(key)):
        hint = None  # The same table in another form, or a note on the passage
    if _COMMENTARY.search(key) and (not hint or key.endswith("id")):
        return False
    column = source.table.columns[name]
    cells = ((text, row) for row, cell in enumerate(column) for text in _texts(cell))
    texts = islice((cell for cell in cells if hint or _is_prose(cell[0])), 50)
    # A word in the question may be the one that it asks about.
    if any(text.strip() not in questions[row] or not _is_prose(text) for text, row in texts):
        return True
    # Rows that ask the very same thing may mostly differ in this column.
    asked = [questions, source.items.get("options", questions)]
    are_words = all(isinstance(cell, str) and not cell.isdecimal() for cell in sample(column))
    return are_words and len(distinct(*asked, column)[1]) >= 2 * len(distinct(*asked)[1])


def _texts(cell: Any) -> list[str]:
    if isinstance(cell, (*LISTS, dict)):
        return [
            x for item in (cell.values() if isinstance(cell, dict) else cell) for x in _texts(item)
        ]
    return [str(cell)] if isinstance(cell, str | bytes) and cell.strip() else []


def _is_prose(text: str) -> bool:
    text = text.strip()
    unspaced = len(text) >= 8 and text[0] >= "\u0e00"  # Some scripts put no spaces between words.
    is_prose = text.count(" ") >= 3 or "\n" in text or text.endswith("?") or unspaced
    return is_prose and not text.startswith("http")


def warn_of_rival_gold(source: Source, settings: Settings, resolve: Resolver | None) -> None:
    """Name the columns that could hold the gold answers as well as, or in place of, those read."""
    gold, table = source.items["gold"], source.table
    labelled = pd.notna(gold)
    for name in source.ignored if "gold" not in settings.columns else ():
        key, cells = squeezed(name), sample(table.columns[name])
        lettered = all(_LETTER.fullmatch(folded(str(x))) for x in cells)
        is_likely = _GOLD_HINT.search(key) or (resolve and lettered and not _COMMENTARY.search(key))
        was_tried = key in NAMES["gold"] or (is_tentative(name) and not labelled.any())
        if not cells or not is_likely or was_tried or _NOT_GOLD.search(key):
            continue
        differs = not labelled.any()
        with suppress(ValueError):
            if labelled.any() and "distractors" not in source.layout:
                column = table.columns[name]
                other = resolve(column, {}) if resolve else each(accepted_texts, column)
                differs = bool((labelled & pd.notna(other) & (other != gold)).any())
        if differs:
            warn(
                f"{table.name}: {brief(name)} is not used. If it holds the gold answer, name it "
                f"with {name_it('answer')}."
            )


def check_free_form(source: Source) -> None:
    """Refuse, or warn of, questions that seem to have options which were not recognised."""
    table, layout = source.table, source.layout
    answers = [folded(x[0]) for x in sample(source.items["gold"]) if folded(x[0]) not in NO_ANSWER]
    letters = 2 * sum(bool(_LETTER.fullmatch(text)) for text in answers) > len(answers)
    digits = bool(answers) and all(map(str.isdecimal, answers))
    if letters or (digits and any(_POSITIONAL.search(squeezed(x)) for x in layout["gold"])):
        raise ReadError(
            f"{table.name}: no options were found, though answers such as {brief(answers[0])} seem "
            f"to point to some. It has {brief(list(table.columns))}. {_WAYS_OUT}"
        )
    spare = {
        name: cells
        for name in source.ignored
        for key in [squeezed(name)]
        if re.search("option|choice", key) or not (_COMMENTARY.search(key) or _ORIGIN.search(key))
        if (cells := sample(table.columns[name]))
    }
    cells = [cell for column in spare.values() for cell in column]
    if len(spare) > 1 or any(re.search(r"[|;,/\n\[{]", str(cell)) for cell in cells):
        doubt = f"{brief(list(spare))} might hold them"
    elif digits and all(len(text) == 1 for text in answers):
        doubt = "every answer is a single digit, as positions are"
    elif not answers and layout.get("domain", ["domain"]) != ["domain"]:
        doubt = f"{brief(layout['domain'])} is read as the domain, not as labels"
    else:
        return
    warn(f"{table.name}: read as having no options, but {doubt}. {_WAYS_OUT}")
