"""Warnings of columns that were not used, but that the questions or their answers may need."""

import re
from typing import Any

import pandas as pd

from .._storage.errors import ReadError, brief
from .cells import folded, n_distinct, sample, squeezed
from .gold import NO_ANSWER
from .options import are_letters
from .source import Settings, Source
from .table import warn
from .vocabulary import NAMES, is_tentative, name_it

_PASSAGE = re.compile(r"passage|article|context|paragraph|story|scenario|text$")
_NEEDED = re.compile(r"passage|image|figure|^word$|span\d|^code$|snippet|caption")
# What is said about a question, or in reply to it, is no part of it.
_COMMENTARY = re.compile(
    r"^exp$|expla|rational|reason|solution|^cot|answer|correct|target|label|option|choice|^pred"
    r"|generat|feedback|parse$|canary|^meta|url|licen[cs]e|author|writer|validat|annotat|^notes?$"
    r"|^comments?$|subject|topic|categor|skill|domain|type$|name$|id$|split|^date|time|^level"
    r"|^grade|difficulty|^suggested$|^regime$|^table.+"
)
_GOLD = re.compile(r"answer|correct|gold|label|truth|decision|verdict|^output$|^class$")
_NOT_GOLD = re.compile(r"pred|type$|start$|^long|^incorrect|annotator|explan|activity|^context")
_LETTER = re.compile(r"\(?[a-j][.)]?")
_POSITIONAL = re.compile(r"index|idx|key|letter|cop|option|choice|num|label|id$")
_WAYS_OUT = (
    f"Name the options with {name_it('options')}, or declare labels with classes= (--classes). If "
    f"the questions have no options, say so with {name_it('options', [])}."
)


def warn_of_unused(source: Source, settings: Settings) -> None:
    table = source.table
    if "context" not in settings.columns:
        for name in [name for name in source.ignored if _may_be_needed(source, name)][:5]:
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
    is_guess = "options" in source.items and "options" not in settings.columns
    if is_guess and all(are_letters(own.texts) for own in sample(source.items["options"])):
        warn(f"{table.name}: the options are only letters. Name them with {name_it('options')}.")
    warn_of_rival_gold(source, settings)


def _may_be_needed(source: Source, name: str) -> bool:
    """Tell a column of text that is neither in the question nor mere commentary."""
    key, column, questions = squeezed(name), source.table.columns[name], source.items["question"]
    if _COMMENTARY.search(key) or not (cells := sample(column)):
        return False
    rows = zip(column, questions, strict=True)
    if _NEEDED.search(key) or any(_is_prose(x) and str(x).strip() not in own for x, own in rows):
        return True
    # Rows that ask the very same thing may mostly differ in this column.
    asked = [questions, source.items.get("options", questions)]
    are_words = all(isinstance(cell, str) and not cell.isdecimal() for cell in cells)
    return are_words and n_distinct(*asked, column) >= 2 * n_distinct(*asked)


def _is_prose(cell: Any) -> bool:
    if not isinstance(cell, str):
        return isinstance(cell, list) and any(map(_is_prose, cell))
    unspaced = len(cell) >= 8 and cell[0] >= "\u0e00"  # Some scripts put no spaces between words.
    return cell.count(" ") >= 3 or "\n" in cell or cell.endswith("?") or unspaced


def warn_of_rival_gold(source: Source, settings: Settings) -> None:
    """Name the columns that could hold the gold answers as well as, or in place of, those read."""
    table, has_gold = source.table, pd.notna(source.items["gold"]).any()
    if "gold" in settings.columns or "distractors" in source.layout:
        return
    golds = [sample(column) for column in table.cells(source.layout.get("gold", ()))]
    for name in source.ignored:
        key, cells = squeezed(name), sample(table.columns[name])
        are_picks = all(_LETTER.fullmatch(folded(str(cell))) for cell in cells)
        is_likely = _GOLD.search(key) or (are_picks and not _COMMENTARY.search(key))
        was_tried = key in NAMES["gold"] or (is_tentative(name) and not has_gold)
        if cells and is_likely and not (was_tried or cells in golds or _NOT_GOLD.search(key)):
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
    spare = [name for name in source.ignored if not _COMMENTARY.search(squeezed(name))]
    listing = [name for name in source.ignored if re.search("(?i)option|choice", name)]
    if listing or len(spare) > 1:
        doubt = f"{brief(listing or spare)} might hold them"
    elif digits and all(len(text) == 1 for text in answers):
        doubt = "every answer is a single digit, as positions are"
    elif not answers and layout.get("domain", ["domain"]) != ["domain"]:
        doubt = f"{brief(layout['domain'])} is read as the domain, not as labels"
    else:
        return
    warn(f"{table.name}: read as having no options, but {doubt}. {_WAYS_OUT}")
