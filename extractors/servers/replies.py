"""Reading the option letters' log-probabilities out of a server's reply."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from skbp._extraction.backends import Score

_SENTINEL_BELOW = -9000.0  # OpenAI and vLLM write -9999 for "no value", llama.cpp -3.4e38.
_LEAST_UNLISTED_MASS = math.exp(-20)  # Rounding can make the listed tokens sum to exactly 1.
_SPACE_MARKS = " \u2581\u0120"  # A space as text, as SentencePiece and as byte-level BPE write it.


def read_reply(reply: Any, letters: Sequence[str]) -> Score:
    """Return the letters' log-probabilities at the first generated token, and the prompt's size."""
    try:
        listed = _first_position(reply["choices"][0].get("logprobs"))
        tokens = int((reply.get("usage") or {}).get("prompt_tokens") or 0)
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        raise ValueError("the reply is no OpenAI completion. Check base_url.") from None
    if not listed:
        raise ValueError(
            "the server sent no log-probabilities. Use a model and a server version that offer "
            "them, or try the other endpoint by switching chat."
        )
    likeliest = max(listed, key=lambda entry: entry[1])[0]
    if "think" in likeliest and "<" in likeliest:
        raise ValueError("the model starts with <think>. Turn thinking off on the server.")
    forms = [[v for token, v in listed if token.strip(_SPACE_MARKS) == x] for x in letters]
    if not any(forms):
        raise ValueError(
            f"no option letter is among its {len(listed)} likeliest tokens, led by {likeliest!r}. "
            "Use a template that asks for the letter alone, or give examples."
        )
    # An unlisted letter is below every listed token, and within the mass that they leave.
    left = max(1 - sum(math.exp(value) for _, value in listed), _LEAST_UNLISTED_MASS)
    floor = min(math.log(left), *(value for _, value in listed)) - math.log(2)
    return [_log_sum(values) if values else floor for values in forms], tokens


def _first_position(logprobs: Mapping[str, Any] | None) -> list[tuple[str, float]]:
    if not logprobs:
        return []
    if logprobs.get("content"):  # The chat shape, which llama.cpp also uses for completions.
        entries = logprobs["content"][0].get("top_logprobs") or []
        pairs = [(entry["token"], entry["logprob"]) for entry in entries]
    else:
        pairs = list(((logprobs.get("top_logprobs") or [None])[0] or {}).items())
    return [(str(t), min(v, 0.0)) for t, v in pairs if v is not None and v > _SENTINEL_BELOW]


def _log_sum(values: Sequence[float]) -> float:
    top = max(values)
    return top + math.log(sum(math.exp(value - top) for value in values))
