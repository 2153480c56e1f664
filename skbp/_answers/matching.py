"""When two free-form answers are equal."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from .formulas import equivalent, math_key, require_math_verify
from .numbers import measure_key
from .texts import answer_key, whole_key
from .units import Formula, units_differ
from .words import contains

Match = str | Callable[[str], Hashable]

WHOLE = ("whole", "contains")  # With these, a reply is the answer, and is not cut down to one.
WORDED = ("text", *WHOLE)

_KEYS: dict[str, Callable[[str], Hashable]] = {
    "exact": str,
    "text": answer_key,
    "number": measure_key,
    "math": math_key,
    "whole": whole_key,
    "contains": answer_key,
}


class Matcher:
    """Compares answers by a key. Only formulas and measures can be equal with other keys."""

    def __init__(self, key: Callable[[str], Hashable]) -> None:
        self.key = key

    def equal(self, gold: str, answer: str) -> bool:
        return _same(self.key(gold), self.key(answer))


class _Contains(Matcher):
    """Groups answers as texts, and accepts each that holds the gold answer as whole words."""

    def equal(self, gold: str, answer: str) -> bool:
        return contains(answer, gold) or super().equal(gold, answer)


def check_match(match: Match) -> None:
    if not callable(match) and not (isinstance(match, str) and match in _KEYS):
        raise ValueError(
            f"match is {match!r:.80}. Use one of {list(_KEYS)}, or a function from text to a key."
        )


def matcher(match: Match) -> Matcher:
    check_match(match)
    if match == "math":
        require_math_verify()
    kind = _Contains if match == "contains" else Matcher
    return kind(match if callable(match) else _KEYS[match])


def first_equals(keys: Sequence[Hashable]) -> list[int]:
    """Return, for each key, the position of the first one that stands for the same answer.

    Equality is not transitive, so each is compared with the heads of groups only, and "5" does not
    join "5 m" to "5 km".
    """
    found: dict[Hashable, int] = {}
    groups: dict[int, list[Hashable]] = {}

    def fits(key: Hashable, group: list[Hashable]) -> bool:
        return not any(units_differ(key, other) for other in group) and _same(group[0], key)

    for position, key in enumerate(keys):
        if key not in found:
            found[key] = next((head for head in groups if fits(key, groups[head])), position)
            groups.setdefault(found[key], []).append(key)
    return [found[key] for key in keys]


def _same(gold: Any, answer: Any) -> bool:
    if gold == answer:
        return True
    may_be = isinstance(gold, Formula) or isinstance(answer, Formula)
    return may_be and not units_differ(gold, answer) and equivalent(gold, answer)
