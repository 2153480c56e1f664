"""The probabilities of many class names, from the twenty tokens that a server lists at a time.

The model writes its likeliest name. Every listed alternative along the way starts some other names,
which share its probability. So one call covers any number of classes, of any length.
"""

import math
from collections.abc import Sequence
from typing import Any

from skbp.backends import Score

from .replies import log_sum, no_answer, positions, usage

_DECORATION = " \n\t*\"'`-"
_SPARE_TOKENS = 6


def most_tokens(names: Sequence[str]) -> int:
    """Return a token limit that lets any name be written, with quotes or stars around it."""
    return max(len(name.encode(errors="replace")) for name in names) // 2 + _SPARE_TOKENS


def read_names(reply: Any, names: Sequence[str]) -> Score:
    """Return each name's log-probability, and the tokens that the request took."""
    path, spelling = positions(reply), _Spelling(names)
    shares: list[list[float]] = [[] for _ in names]

    def credit(text: str, log_probability: float, ended: bool) -> None:
        for k in (named := spelling.named_by(text, ended)):
            shares[k].append(log_probability - math.log(len(named)))

    text, so_far, floor = "", 0.0, 0.0
    for position in path:
        if not position.listed:
            break
        floor = min(floor, so_far + position.floor)
        own = [value for token, value in position.listed if token == position.token]
        for token, value in position.listed:
            if token != position.token:
                credit(text + token, so_far + value, ended=not token)
        text, so_far = text + position.token, so_far + (log_sum(own) if own else position.floor)
        if not spelling.goes_on(text):
            break
    credit(text, so_far, ended=True)
    if not any(shares):
        raise no_answer(path[0], "class name")
    totals = [log_sum(values) if values else None for values in shares]
    floor = min(floor, *(total - math.log(2) for total in totals if total is not None))
    return [floor if total is None else total for total in totals], sum(usage(reply))


class _Spelling:
    """Matches written text to names, whatever its case, underscores and leading decoration."""

    def __init__(self, names: Sequence[str]) -> None:
        loose = [_loose(name) for name in names]
        self.plain = _loose if len(set(loose)) == len(names) else str
        self.names = [self.plain(name.strip()) for name in names]
        self.decoration = "".join(set(_DECORATION) - {name[0] for name in self.names})

    def goes_on(self, text: str) -> bool:
        """Tell whether more tokens could still change what is named."""
        text = self._bare(text)
        return any(name.startswith(text) and name != text for name in self.names)

    def named_by(self, text: str, ended: bool) -> list[int]:
        if not (text := self._bare(text)):
            return []
        started = [k for k, name in enumerate(self.names) if name.startswith(text)]
        whole = [
            k
            for k, name in enumerate(self.names)
            if text.startswith(name) and not text[len(name) : len(name) + 1].isalnum()
        ]
        if whole and (ended or not started):
            return [max(whole, key=lambda k: len(self.names[k]))]
        return started

    def _bare(self, text: str) -> str:
        return self.plain(text).lstrip(self.decoration)


def _loose(text: str) -> str:
    return text.casefold().replace("_", " ")
