"""The final answer in a written reply."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, Protocol, TypeVar

from .choices import Choices
from .classes import Classes
from .free_form import Formulas, Numbers, Verbatim
from .matching import WHOLE, Match, check_match
from .pairs import Pairs, sides_of
from .phrases import Phrases
from .prose import NoAnswer, is_failed_call
from .ratings import Ratings, are_numbers
from .refusals import is_no_answer
from .statements import Statement, after_retraction, after_thoughts, final_part, statements
from .verdicts import find_verdict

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
    words such as "Answer:". Of several, the last holds. With classes, a judge's own verdict
    outranks an answer that it quotes, a part score and a confidence. Failing that, the reply must
    give its answer in a way that leaves no doubt.

    Parameters
    ----------
    reply : str or None
        What the model wrote.
    options : sequence of str, optional
        The question's options, which the reply may name by letter or by text.
    classes : sequence of str or of numbers, optional
        The labels or ratings, which the reply must name. For "A", "B" and "tie", the usual
        notations for pairs are read too, such as ``[[A>B]]`` and ``model_b``.
    match : {"text", "whole", "contains", "exact", "number", "math"} or callable, default="text"
        The kind of answer to look for when there are neither options nor classes: a short text,
        text in which every character counts (also for a function), a number, or a formula. With
        "whole" or "contains", the answer is all that follows any thinking.

    Returns
    -------
    str, number or None
        The option's text, the class, or the answer's own text. None for a refusal, an error
        message, a rating on another scale, or a reply that was cut off or does not decide.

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
    if names is None and match in WHOLE and isinstance(reply, str):
        text = (after_thoughts(reply) or "").rstrip().lstrip("\r\n")
        # The body of a function needs its first line's indent.
        text = text if text.startswith(("  ", "\t")) and "\n" in text else text.lstrip()
        return text if text and not is_no_answer(text) else None
    if names is None:
        kind = _FREE_FORM.get(str(match), _FREE_FORM["exact"])
        return _read(reply, partial(_find, kind))
    if isinstance(names, str) or not len(names):
        raise ValueError(f"The options or classes are {names!r:.80}. Give a list of them.")
    position = find_choice(reply, names) if classes is None else find_class(reply, names)
    return None if position is None else list(names)[position]


def find_choice(reply: str | None, options: Sequence[Any]) -> int | None:
    """Return the position of the chosen option, which its text does not tell if texts repeat."""
    texts = tuple(map(str, options))
    return _read(reply, partial(_find, _choices(texts)), texts)


def find_class(reply: str | None, classes: Sequence[Any]) -> int | None:
    """Return the position of the chosen class."""
    names = tuple(map(str, classes))
    if isinstance(reply, str) and reply.strip() in names:
        return names.index(reply.strip())
    return _read(reply, partial(find_verdict, _classes(names)), names)


_choices = lru_cache(64)(Choices)


@lru_cache(64)
def _classes(names: tuple[str, ...]) -> Classes:
    if are_numbers(names):
        return Ratings(names)
    return Pairs(names) if sides_of(names) else Classes(names)


def _read(
    reply: str | None, find: Callable[[str], _Answer | None], names: Sequence[str] = ()
) -> _Answer | None:
    if not isinstance(reply, str):
        if reply is None or str(reply) in ("nan", "<NA>"):
            return None
        raise TypeError(f"A reply must be one text, or None, but got {reply!r:.80}.")
    try:
        text = final_part(reply)
        # An option or a class may itself be the name of an error.
        if is_failed_call(text) and not any(map(is_failed_call, names)):
            return None
        return find(text)
    except NoAnswer:
        return None


def _find(kind: _Kind[_Answer], text: str) -> _Answer | None:
    text = after_retraction(text)
    for statement in statements(text):
        if (answer := kind.stated(statement)) is not None:
            return answer
    return kind.unstated(text)
