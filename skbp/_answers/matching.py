"""When two free-form answers are equal."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from .formulas import Formula, equivalent, math_key, require_math_verify
from .numbers import number_key
from .texts import text_key

Match = str | Callable[[str], Hashable]

_KEYS: dict[str, Callable[[str], Hashable]] = {
    "exact": str,
    "text": text_key,
    "number": number_key,
    "math": math_key,
}


class Matcher:
    """Compares answers by a key. Only formulas can be equal although their keys differ."""

    def __init__(self, key: Callable[[str], Hashable]) -> None:
        self.key = key

    def equal(self, gold: str, answer: str) -> bool:
        return _same(self.key(gold), self.key(answer))


def check_match(match: Match) -> None:
    if not callable(match) and not (isinstance(match, str) and match in _KEYS):
        raise ValueError(
            f"match is {match!r:.80}. Use one of {list(_KEYS)}, or a function from text to a key."
        )


def matcher(match: Match) -> Matcher:
    check_match(match)
    if match == "math":
        require_math_verify()
    return Matcher(match if callable(match) else _KEYS[match])


def first_equals(keys: Sequence[Hashable]) -> list[int]:
    """Return, for each key, the position of the first one that stands for the same answer.

    Equality of formulas is not transitive, so each is compared with the heads of groups only.
    """
    heads: list[int] = []
    found: dict[Hashable, int] = {}
    for position, key in enumerate(keys):
        if key not in found:
            found[key] = next((head for head in heads if _same(keys[head], key)), position)
            if found[key] == position:
                heads.append(position)
    return [found[key] for key in keys]


def _same(gold: Any, answer: Any) -> bool:
    if gold == answer:
        return True
    return (isinstance(gold, Formula) or isinstance(answer, Formula)) and equivalent(gold, answer)
