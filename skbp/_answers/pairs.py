"""Which of two outputs a judge prefers."""

import re
from collections.abc import Sequence

from .classes import Classes
from .prose import (
    concludes,
    first_sentence,
    is_undecided,
    without_lead_in,
    without_markup,
    without_reason,
)

_FIRST, _SECOND, _TIE = range(3)
NOUN = r"(?:assistant|response|output|answer|model|option|candidate|summary|solution|reply|text)"
_NOTATIONS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        *(
            rf"(?:{NOUN}[ _]?)?\(?{own}\)?|{NOUN}[ _]?{number}|(?:the )?{place}(?: one| {NOUN})?"
            rf"|{own} ?>>? ?{other}|{other} ?<<? ?{own}"
            for own, other, number, place in (("a", "b", 1, "first"), ("b", "a", 2, "second"))
        ),
        r"(?:an? )?(?:tied?|draw)(?:[ _]?\(?both[ _]?(?:bad|good)\)?)?|equal|both[ _]?(?:bad|good)"
        r"|a ?[=~≈]=? ?b|b ?[=~≈]=? ?a",
    )
]
_SIDE = rf"(?i:\b{NOUN}[ _](?:\([ab]\)|[ab12]\b)|\bthe (?:first|second) (?:one|{NOUN}))|\b[AB]\b"
_DEGREE = r"(?:(?:the|an?|much|far|still|overall|bit|little|somewhat|therefore|\w+ly) )*+"
# "Better formatted" and "better on style" judge a part.
_OF_THE_WHOLE = (
    rf"(?: {NOUN}| one| choice)?"
    r"(?= ?(?:$|[.,;:!(\[]|(?:than|to|over|overall|because|as|since|here|due|of the two"
    r"|for (?:the|this) (?:given )?(?:instruction|user|question|prompt|task|request))\b))"
)
_PREFERS = re.compile(
    rf"(?P<subject>{_SIDE})(?:'s {NOUN})? "
    rf"(?:(?:is|was|seems|gives|provides|does|performs) {_DEGREE}"
    r"(?:better|best|superior|stronger|preferred|preferable|winner|(?P<worse>worse|inferior|weaker))"
    rf"{_OF_THE_WHOLE}|wins{_OF_THE_WHOLE}|(?:outperforms|beats)\b)"
    rf"|(?i:\bI(?:'d| would)? (?:prefer|choose|pick|favou?r|go with)"
    rf"|\b(?:winner|verdict|(?:better|best|preferred) (?:one|{NOUN})) is) (?P<object>{_SIDE})"
    r"|(?P<tie>(?i:\b(?:is|it's|call it) a (?:tie|draw)\b|\bneither(?: \w+)? is better"
    rf"|\bare (?:tied|equally (?:good|bad|poor)){_OF_THE_WHOLE}))"
)
_CONCEDED = re.compile(
    r"\b(?:while|(?:al)?though|not|in terms of)\b[^,]*+|n't\b[^,]*+|^.*, but\b", re.I
)


def side_of(text: str) -> int | None:
    """Read a text that is nothing but a verdict on a pair."""
    return next((side for side, form in enumerate(_NOTATIONS) if form.fullmatch(text)), None)


def sides_of(classes: Sequence[str]) -> list[int | None]:
    """Return the verdict that each class stands for, or nothing if they are not a pair's."""
    sides = [side_of(name) for name in classes]
    is_pair = set(sides) in ({_FIRST, _SECOND}, {_FIRST, _SECOND, _TIE})
    return sides if is_pair else []


def preferences(parts: list[str]) -> list[int]:
    """Return the side that a conclusion prefers or, without one, that each sentence does."""
    found = {
        part: [_preferred(said) for said in _PREFERS.finditer(_CONCEDED.sub("", part))]
        for part in parts
        if not is_undecided(without_reason(part))
    }
    concluded = [part for part in found if found[part] and concludes(part)]
    return [side for part in concluded[-1:] or found for side in found[part]]


def _preferred(said: re.Match[str]) -> int:
    if said["tie"]:
        return _TIE
    is_first = side_of(said["subject"] or said["object"]) == _FIRST
    return _FIRST if is_first != bool(said["worse"]) else _SECOND


class Pairs(Classes):
    """Reads the classes of a pair, however they are spelled: A, model_a, A>B and so on."""

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(classes)
        self.sides = sides_of(classes)

    def value(self, text: str) -> int | None:
        if self.opens(text):
            return self._leading(text)
        found = set(self.spoken([first_sentence(without_markup(text))]))
        return found.pop() if len(found) == 1 else None

    def spoken(self, parts: list[str]) -> list[int | None]:
        return list(map(self._position, preferences([without_markup(part) for part in parts])))

    def unstated(self, reply: str) -> int | None:
        lines = [line for line in reply.split("\n") if line.strip()] or [""]
        # "Response A: …" opens a review of that response, and is no verdict.
        ends = [first_sentence(lines[0]), re.split(r"(?<=[.!]) ", lines[-1])[-1]]
        found = {self._leading(end) for end in ends if not re.search(r":|^\W*#", end)} - {None}
        headings = {side_of(without_markup(line)) for line in lines} - {None}
        return found.pop() if len(found) == 1 >= len(headings) else None

    def is_rival(self, value: str) -> bool:
        return _leading_side(value) is not None

    def _leading(self, text: str) -> int | None:
        named = self.names.whole(without_markup(text))
        return self._position(_leading_side(text)) if named is None else named

    def _position(self, side: int | None) -> int | None:
        return self.sides.index(side) if side in self.sides else None


def _leading_side(text: str) -> int | None:
    text = without_lead_in(without_markup(text))
    head, *rest = re.split(r"[,.;:!](?: |$)| [-\u2014] | (?=\(\w\w|because)", text, maxsplit=2)
    head = head.strip("[]' ")
    if rest and side_of(re.sub(r"^(?:or|and) ", "", rest[0])) not in (None, side_of(head)):
        return None
    # MT-Bench and skbp's own prompt letter a tie C.
    return _TIE if head.strip("()") == "C" else side_of(head)
