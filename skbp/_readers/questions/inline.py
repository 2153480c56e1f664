"""Options that are written into the question's own text. Problems are raised as ValueError."""

import re
from string import ascii_uppercase

from .markers import NUMBERED, lettered
from .options import Options, checked_texts

_INTRODUCTION = " The options are: "
_HEADING = r"(?:(?:answer )?(?:options|choices)|possible answers):"
_LIST_HEADING = re.compile(rf"(?i)(?<=\s){_HEADING}$")
_HEADED_LIST = re.compile(rf"(?i)(?<=\s){_HEADING} *+\n")
_BULLET = re.compile(r"\s*+(?:[-*\u2022]|\(?(\d{1,3})[.)]) *+(.+)")
_ANSWER_CUE = re.compile(r"(?i)\n(A: .{0,40}answer is|(the )?answer( is)?:?) *+\n?\Z")


def split_inline(question: str, numbered: bool = False) -> tuple[str, Options]:
    """Separate a question from the options written after it.

    (1) and (2) more often mark a question's parts, so they count only with ``numbered``.
    """
    stem, introduced, tail = question.rpartition(_INTRODUCTION)
    tail = _ANSWER_CUE.sub("", tail)
    if (listed := _bulleted(tail)) is not None and not introduced:
        return listed
    found = lettered(tail)
    if found is None and numbered and (found := lettered(tail, NUMBERED)):
        labels = [str(k + 1) for k in range(len(found[1]))]
        return stem or found[0].rstrip(), Options(checked_texts(found[1]), labels)
    if found is None:
        raise ValueError(
            "no options were found, in a column or as (A) ... (B) ... after the question. Name "
            "their columns with columns={'options': ...} (--column options=...)."
        )
    before, texts = found
    if not introduced:
        stem = _LIST_HEADING.sub("", before.rstrip()).rstrip()
    return stem, Options(checked_texts(texts))


def _bulleted(text: str) -> tuple[str, Options] | None:
    """Read dashes or numbers, which mark options only under a heading that says so."""
    *_, heading = None, *_HEADED_LIST.finditer(text)
    if heading is None:
        return None
    lines = [line for line in text[heading.end() :].split("\n") if line.strip()]
    items = list(filter(None, map(_BULLET.fullmatch, lines)))
    if len(items) < max(len(lines), 2):
        return None
    numbers = [item[1] for item in items]
    texts = checked_texts([item[2].strip() for item in items])
    return text[: heading.start()].rstrip(), Options(texts, numbers if all(numbers) else None)


def are_letters(texts: list[str]) -> bool:
    """Tell options that are only A, B, C and so on."""
    return [text.strip("(). ").upper() for text in texts] == list(ascii_uppercase[: len(texts)])


def with_texts_for_letters(question: str, options: Options) -> tuple[str, Options]:
    """Where the options are only letters, take their texts out of the question."""
    if not are_letters(options.texts):
        return question, options
    try:
        stem, inline = split_inline(question)
    except ValueError:
        return question, options
    if len(inline.texts) > len(options.texts):
        return question, options
    return stem, options._replace(texts=inline.texts)


def without_closing_stop(lists: list[list[str]]) -> list[list[str]]:
    """Drop a full stop that ends every inline list, and so belongs to the sentence."""
    if all(x[-1].endswith(".") for x in lists) and not all(x[0].endswith(".") for x in lists):
        return [[*texts[:-1], texts[-1][:-1] or "."] for texts in lists]
    return lists
