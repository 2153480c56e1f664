"""When two free-form answers are equal."""

from collections.abc import Callable, Hashable

Match = str | Callable[[str], Hashable]


class Matcher:
    """Compares answers by a key."""

    def __init__(self, key: Callable[[str], Hashable]) -> None:
        self.key = key

    def equal(self, gold: str, answer: str) -> bool:
        return self.key(gold) == self.key(answer)


def matcher(match: Match) -> Matcher:
    if callable(match):
        return Matcher(match)
    if match != "exact":
        raise ValueError(f"match is {match!r}; use 'exact' or a function from text to a key.")
    return Matcher(str)
