"""A column of gold answers: letters, positions, the options' text, or a flag for each option.

Every reading is tried on the whole column. One must fit all rows, or several must agree.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from ..._storage.errors import ReadError, brief
from ..parsing.odd_rows import OddRows, are_few
from ..parsing.tables import is_blank
from .options import LISTS, Options, flagged

_NUMBER = re.compile(r"(?:(?:option|choice|answer)[ _]?)?\(?([0-9]{1,6})(?:[.,]0*|\))?")
_LETTER = re.compile(
    r"(?:(?:option|choice|answer)[ _:]*)?[(\[]?([a-z])(?:[)\].:]+\s*(.*))?", re.DOTALL
)
_PRINTED_LIST = re.compile(r"\[\s*(\d+(?:[,\s]\s*\d+)*)?\s*\]")
_YES_OR_NO = ({"y", "yes", "t", "true"}, {"n", "no", "f", "false"})
NO_ANSWER = {"-1", "-1.0", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "-", "?"}


class AmbiguousAnswers(ReadError):
    """Two readings fit, and give different answers."""


@lru_cache(maxsize=1024)
def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _by_letter(value: str, options: Options) -> int | None:
    value = folded(value)
    own = [folded(label) for label in options.labels or ()]
    if value in own:
        return own.index(value)
    if not (match := _LETTER.fullmatch(value)):
        return None
    if own and all(label.isalpha() for label in own):
        position = own.index(match[1]) if match[1] in own else len(options.texts)
    else:
        position = ord(match[1]) - ord("a")
    if position >= len(options.texts):
        return None
    return position if not match[2] or match[2] == folded(options.texts[position]) else None


def _by_text(value: str, options: Options) -> int | None:
    if value in options.texts:
        return options.texts.index(value)
    for clean in (str.strip, folded, lambda text: folded(text).rstrip(".")):
        texts = [clean(text) for text in options.texts]
        if clean(value) in texts:
            return texts.index(clean(value))
    same = next((words for words in _YES_OR_NO if folded(value) in words), ())
    found = [k for k, text in enumerate(texts) if text in same]
    return found[0] if len(found) == 1 else None


def _counting_from(first: int) -> Callable[[str, Options], int | None]:
    def read(value: str, options: Options) -> int | None:
        match = _NUMBER.fullmatch(folded(value))
        position = int(match[1]) - first if match else -1
        return position if 0 <= position < len(options.texts) else None

    return read


READINGS = {
    "letter": _by_letter,
    "zero-based": _counting_from(0),
    "one-based": _counting_from(1),
    "text": _by_text,
}


def check_answer_format(answer_format: str | None) -> list[str]:
    """Return the readings that the user allows."""
    if answer_format not in (None, *READINGS):
        raise ReadError(f"answer_format is {answer_format!r}; choose from {', '.join(READINGS)}.")
    return [answer_format] if answer_format else list(READINGS)


def resolve_answers(
    values: Sequence[Any],
    options: Sequence[Options],
    place: Callable[[int], str],
    allowed: Sequence[str],
    odd: OddRows | None = None,
) -> list[int | None]:
    """Return each row's gold position, or None where it has none.

    Given ``odd``, a few answers that cannot be read are noted there, and are not an error.
    """
    values = [_unprinted(value, given) for value, given in zip(values, options, strict=True)]
    several = [isinstance(value, LISTS) and len(value) > 1 for value in values]
    if 2 * sum(several) > sum(not is_blank(value) for value in values):
        return _by_flags(values, options, place, odd)
    values = [
        next(iter(value), None) if isinstance(value, LISTS) and not many else value
        for value, many in zip(values, several, strict=True)
    ]
    given = {row: str(value) for row, value in enumerate(values) if not is_blank(value)}
    written = {row: text for row, text in given.items() if folded(text) not in NO_ANSWER}
    # In a column of option texts, "None" or "-1" may be an option, and not a missing answer.
    if len(written) < len(given) and len(_fitting("text", written, options)) == len(written):
        stated = list(allowed) == ["text"]
        spelled = {r: text for r, text in given.items() if stated or isinstance(values[r], str)}
        written |= {r: text for r, text in spelled.items() if text in options[r].texts}
    own_labels = (
        values[row] in (options[row].labels or ())
        for row in written
        if isinstance(values[row], str)
    )
    if "letter" in allowed and sum(own_labels) == len(written):
        allowed = ["letter"]
    try:
        found = _read(written, options, place, allowed)
        if found is None:
            found = _read_mixed(written, options, place, allowed)
    except ReadError:
        if odd is None or not (rows := _odd_ones(written, options, allowed)):
            raise
        odd.update({row: _fits_no_option(written[row], options[row]) for row in rows})
        rest = [None if row in rows else value for row, value in enumerate(values)]
        return resolve_answers(rest, options, place, allowed)
    return [found.get(row) for row in range(len(values))]


def _unprinted(value: Any, options: Options) -> Any:
    """Return a list of numbers that was saved as text, such as "[3]", as that list."""
    is_list = type(value) is str and value[:1] == "[" and _PRINTED_LIST.fullmatch(value)
    return re.findall(r"\d+", value) if is_list and value not in options.texts else value


def _by_flags(
    values: list[Any], options: Sequence[Options], place: Callable[[int], str], odd: OddRows | None
) -> list[int | None]:
    gold: list[int | None] = [None] * len(values)
    faults = {}
    for row, value in enumerate(values):
        try:
            gold[row] = None if is_blank(value) else flagged(value, len(options[row].texts))
        except ValueError as error:
            faults[row] = str(error)
    if odd is not None and are_few(len(faults), len(values)):
        odd.update(faults)
    elif faults:
        raise ReadError(f"{place(min(faults))}: {faults[min(faults)]}")
    return gold


def _odd_ones(
    written: dict[int, str], options: Sequence[Options], allowed: Sequence[str]
) -> set[int]:
    """Return the few rows that keep the others from being read, if it is clear which they are."""
    misfits = {
        name: {row for row, text in written.items() if read(text, options[row]) is None}
        for name, read in READINGS.items()
    }
    if hopeless := set.intersection(*misfits.values()):
        return hopeless if are_few(len(hopeless), len(written)) else set()
    fewest, *others = sorted((misfits[name] for name in allowed), key=len)
    # Where another reading fits nearly as well, a slip cannot be told from the rule.
    clear = all(
        len(other) > 4 * len(fewest) or len(other | fewest) == len(written) for other in others
    )
    return fewest if clear and are_few(len(fewest), len(written)) else set()


def _read_mixed(
    written: dict[int, str],
    options: Sequence[Options],
    place: Callable[[int], str],
    allowed: Sequence[str],
) -> dict[int, int]:
    """People mix forms, so read the numbers, the letters and the rest each on their own."""
    numbers: dict[int, str] = {}
    letters: dict[int, str] = {}
    rest: dict[int, str] = {}
    for row, text in written.items():
        if _NUMBER.fullmatch(folded(text)):
            numbers[row] = text
        else:
            (rest if _by_letter(text, options[row]) is None else letters)[row] = text
    # Saying where numbers start says nothing of the other forms.
    for_words = [name for name in ("letter", "text") if name in allowed] or ["letter", "text"]
    found = {}
    for group, readings in ((numbers, allowed), (letters, for_words), (rest, for_words)):
        if (part := _read(group, options, place, readings)) is None:
            raise _no_reading(group, options, place, readings)
        found.update(part)
    return found


def _fitting(reading: str, written: dict[int, str], options: Sequence[Options]) -> dict[int, int]:
    """Return the positions up to the first row that the reading does not fit."""
    positions = {}
    for row, text in written.items():
        if (position := READINGS[reading](text, options[row])) is None:
            break
        positions[row] = position
    return positions


def _read(
    written: dict[int, str],
    options: Sequence[Options],
    place: Callable[[int], str],
    allowed: Sequence[str],
) -> dict[int, int] | None:
    tried = {reading: _fitting(reading, written, options) for reading in allowed}
    fits = [(reading, found) for reading, found in tried.items() if len(found) == len(written)]
    for reading, found in fits[1:]:
        first, chosen = fits[0]
        if found != chosen:
            row = next(row for row in found if found[row] != chosen[row])
            raise AmbiguousAnswers(
                f"{place(row)}: the answer {brief(written[row])} is ambiguous, since every answer "
                f"reads both as {first} and as {reading}. Choose with answer_format={first!r} or "
                f"{reading!r} (--answer-format)."
            )
    return fits[0][1] if fits else None


def _no_reading(
    written: dict[int, str],
    options: Sequence[Options],
    place: Callable[[int], str],
    allowed: Sequence[str],
) -> ReadError:
    row = list(written)[max(len(_fitting(reading, written, options)) for reading in allowed)]
    return ReadError(f"{place(row)}: {_fits_no_option(written[row], options[row])}")


def _fits_no_option(answer: str, options: Options) -> str:
    return (
        f"the answer {brief(answer)} is none of the {len(options.texts)} options, read as the "
        "other rows are. Give a letter, a position or the option's text, or leave it empty."
    )
