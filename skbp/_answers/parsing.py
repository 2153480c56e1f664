"""The final answer in a written reply."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

from .choices import Choices
from .free_form import Formulas, Numbers, Verbatim
from .matching import Match, check_match
from .phrases import Phrases
from .prose import NoAnswer
from .statements import Statement, after_retraction, final_part, statements

_Answer = TypeVar("_Answer", covariant=True)


class _Kind(Protocol[_Answer]):
    """A kind of answer. Either method returns None, or raises NoAnswer to end the search."""

    def stated(self, statement: Statement) -> _Answer | None: ...

    def unstated(self, reply: str) -> _Answer | None: ...


_FREE_FORM: dict[str, _Kind[str]] = {
    "exact": Verbatim(),
    "text": Phrases(),
    "number": Numbers(),
    "math": Formulas(),
}


def parse_answer(
    reply: str | None,
    *,
    options: Sequence[Any] | None = None,
    classes: Sequence[Any] | None = None,
    match: Match = "text",
) -> Any:
    """Find the final answer in a written reply, and return None rather than guess.

    Thinking is ignored. A stated answer comes first: in a tag, a JSON field or a box, or after
    words such as "Answer:". Of several, the last holds. Failing that, the reply must give its
    answer in a way that leaves no doubt.

    Parameters
    ----------
    reply : str or None
        What the model wrote.
    options : sequence of str, optional
        The question's options, which the reply may name by letter or by text.
    classes : sequence of str or of numbers, optional
        The labels or ratings, which the reply must name.
    match : {"text", "exact", "number", "math"} or callable, default="text"
        The kind of answer to look for when there are neither options nor classes: a short text,
        text in which every character counts (also for a function), a number, or a formula.

    Returns
    -------
    str, number or None
        The option's text, the class, or the answer's own text. None for a refusal, a reply that
        was cut off, or one that does not decide.

    See Also
    --------
    Logits.from_answers : Turns the answers into beliefs.
    read_answers : Reads replies from files, and parses them.

    Examples
    --------
    >>> from skbp import parse_answer
    >>> parse_answer("Not (A). The answer is B, as it rusts.", options=["gold", "iron"])
    'iron'
    >>> parse_answer("She earns $12,500 in all.", match="number")
    '12500'
    >>> parse_answer("It is either spam or ham.", classes=["spam", "ham"]) is None
    True
    """
    check_match(match)
    if options is not None and classes is not None:
        raise ValueError("Give options, which differ by question, or classes, but not both.")
    names = options if classes is None else classes
    if names is None:
        return _find(reply, _FREE_FORM[match if isinstance(match, str) else "exact"])
    if isinstance(names, str) or not len(names):
        raise ValueError(f"The options or classes are {names!r:.80}. Give a list of them.")
    position = _find(reply, Choices([str(name) for name in names], lettered=classes is None))
    return None if position is None else list(names)[position]


def find_choice(reply: str | None, options: Sequence[Any]) -> int | None:
    """Return the position of the chosen option, which its text does not tell if texts repeat."""
    return _find(reply, Choices([str(text) for text in options], lettered=True))


def _find(reply: str | None, kind: _Kind[_Answer]) -> _Answer | None:
    if not isinstance(reply, str):
        if reply is None or str(reply) in ("nan", "<NA>"):
            return None
        raise TypeError(f"A reply must be one text, or None, but got {reply!r:.80}.")
    try:
        text = after_retraction(final_part(reply))
        for statement in statements(text):
            if (answer := kind.stated(statement)) is not None:
                return answer
        return kind.unstated(text)
    except NoAnswer:
        return None
