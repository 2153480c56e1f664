"""Reading log-probabilities out of a server's reply."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from skbp.backends import Refusal, Score

from .errors import NoAnswerError

_SENTINEL_BELOW = -9000.0  # OpenAI and vLLM write -9999 for "no value", llama.cpp -3.4e38.
_ROUNDING = 1e-3
# Half precision can push a sum a little past 1, which does the ranking no harm.
_MOST_LISTED_MASS = 1.5
_LEAST_UNLISTED_MASS = math.exp(-20)  # Rounding can make the listed tokens sum to exactly 1.
# A space as SentencePiece and as byte-level BPE write it, and the latter's line break.
_MARKS = str.maketrans("\u2581\u0120\u010a", "  \n")
MALFORMED = (AttributeError, IndexError, KeyError, TypeError, OverflowError)
REFUSED = ("content_filter", "refusal", "safety", "sensitive", "recitation", "prohibited_content")
NO_COMPLETION = "the reply is no OpenAI completion. Check base_url."


class Position(NamedTuple):
    """One written token, and the likeliest ones in its place."""

    token: str
    listed: list[tuple[str, float]]

    @property
    def floor(self) -> float:
        """An unlisted token is below every listed one, and within the mass that they leave."""
        left = max(1 - sum(math.exp(value) for _, value in self.listed), _LEAST_UNLISTED_MASS)
        return min(math.log(left), *(value for _, value in self.listed)) - math.log(2)


def read_reply(reply: Any, letters: Sequence[str]) -> Score:
    """Return the letters' log-probabilities at the first written token, and the prompt's size."""
    first = positions(reply)[0]
    forms = [[v for token, v in first.listed if token.strip(" ") == x] for x in letters]
    if not any(forms):
        raise no_answer(first, "option letter")
    return [log_sum(values) if values else first.floor for values in forms], usage(reply)[0]


def positions(reply: Any) -> list[Position]:
    """Return the written tokens, of which there is at least one that is no thought."""
    try:
        found = _positions(reply["choices"][0].get("logprobs") or {})
    except MALFORMED:
        raise ValueError(NO_COMPLETION) from None
    if not found or not found[0].listed:
        if (ending := str(reply["choices"][0].get("finish_reason")).lower()) in REFUSED:
            raise Refusal(f"the provider declined the prompt ({ending}).")
        raise ValueError(
            "the server sent no log-probabilities. Use score='generate', or a model and a server "
            "version that offer them, or try the other endpoint by switching chat."
        )
    likeliest = _likeliest(found[0])
    if re.search(r"<.*(?:think|reasoning|channel)|\[THINK", likeliest) or _has_thoughts(
        reply["choices"][0]
    ):
        raise ValueError(
            "the model starts with <think>. Turn thinking off through extra_body or on the server, "
            "or use score='generate'."
        )
    return found


def usage(reply: Any) -> tuple[int, int]:
    """Return the tokens read and written, or 0 where the server does not say."""
    counts = reply.get("usage") if isinstance(reply.get("usage"), Mapping) else {}
    read, written = (counts.get(name) for name in ("prompt_tokens", "completion_tokens"))
    return _count(read), _count(written)


def no_answer(first: Position, label: str) -> NoAnswerError:
    return NoAnswerError(
        f"no {label} is among its {len(first.listed)} likeliest tokens, led by "
        f"{_likeliest(first)!r:.40}. Use a template that asks for that alone, or give examples."
    )


def log_sum(values: Sequence[float]) -> float:
    top = max(values)
    return top + math.log(sum(math.exp(value - top) for value in values))


def _count(value: Any) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 2**31 else 0


def _likeliest(position: Position) -> str:
    return max(position.listed, key=lambda entry: entry[1])[0]


def _has_thoughts(choice: Mapping[str, Any]) -> bool:
    """Tell a first token that the server filed under reasoning, as a template can open that."""
    message = choice.get("message")
    if not isinstance(message, Mapping):
        return False
    return bool(str(message.get("reasoning_content") or message.get("reasoning") or "").strip())


def _positions(logprobs: Mapping[str, Any]) -> list[Position]:
    if logprobs.get("content"):  # The chat shape, which llama.cpp also uses for completions.
        tokens = [entry.get("token") for entry in logprobs["content"]]
        tops = [
            [(other["token"], other["logprob"]) for other in entry.get("top_logprobs") or []]
            for entry in logprobs["content"]
        ]
    else:
        tops = [list((top or {}).items()) for top in logprobs.get("top_logprobs") or []]
        tokens = logprobs.get("tokens") or [None] * len(tops)
    found = []
    for token, top in zip(tokens, tops, strict=False):
        position = Position(str(token).translate(_MARKS), _measured(top))
        if token is None and position.listed:
            position = position._replace(token=_likeliest(position))
        found.append(position)
    return found


def _measured(pairs: list[tuple[Any, Any]]) -> list[tuple[str, float]]:
    kept = [(t, v) for t, v in pairs if v is not None and not v <= _SENTINEL_BELOW]
    values = [value for _, value in kept]
    if not all(v <= _ROUNDING for v in values) or sum(map(math.exp, values)) > _MOST_LISTED_MASS:
        raise ValueError(
            f"the server sent impossible log-probabilities, {values!r:.120}, which cannot add up "
            "to 1. Check that it is not set to return raw logits, or use score='generate'."
        )
    return [(str(token).translate(_MARKS), min(value, 0.0)) for token, value in kept]
