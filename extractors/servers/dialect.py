"""Which fields of a request a model takes, learned from what its server refuses."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from .errors import ServerError

# What skbp sends unasked and can do without, and the words by which servers refuse it.
_OPTIONAL = {
    "seed": r"(?<![a-z])seed\b",
    "temperature": r"\btemperature\b",
    "top_p": r"\btop_?p\b",
    "stream_options": r"stream_options|include_usage",
    "stream": r"\bstream(?:ing)?\b",
    "response_format": r"response.?format|schema|structured.output|grammar|guided",
}
_FEWER_LOGPROBS = 5
_LEAST_LIMITS = (16, 256)
_LIMIT_TOO_LOW = re.compile(
    r"max\w*tokens.*(?:limit was reached|higher|minimum|at least|too (?:low|small)|>=|greater than)"
)


class Dialect(NamedTuple):
    """How a model's requests differ from the usual ones."""

    dropped: frozenset[str] = frozenset()
    most_logprobs: int = 20  # The most that OpenAI, Ollama and a default vLLM allow
    least_limit: int = 1  # For scoring. A written reply's limit is the user's.
    limit_field: str = "max_tokens"

    def applied(self, body: dict[str, Any], kept: Collection[str]) -> dict[str, Any]:
        """Return a request as the model takes it, with the fields in ``kept`` as they are."""
        dropped = {*self.dropped, *(["stream_options"] if "stream" in self.dropped else [])}
        sent = {name: value for name, value in body.items() if name in kept or name not in dropped}
        if (listing := _listing_field(sent)) and listing not in kept:
            sent[listing] = min(sent[listing], self.most_logprobs)
        limit = sent.pop("max_tokens")
        sent[self.limit_field] = max(limit, self.least_limit) if "logprobs" in sent else limit
        return sent

    def after(self, error: ServerError, sent: dict[str, Any], kept: Collection[str]) -> "Dialect":
        """Return what to try after a refusal: the same, if nothing that skbp chose is to blame."""
        reason = error.reason.lower()
        if error.status in (401, 408, 429) or error.is_out_of_money or error.is_filtered:
            return self
        if "max_completion_tokens" in reason and "max_tokens" in sent and "messages" in sent:
            return self._replace(limit_field="max_completion_tokens")
        if "logprobs" in sent and is_limit_too_low(error):
            higher = [limit for limit in _LEAST_LIMITS if limit > sent[self.limit_field]]
            return self._replace(least_limit=higher[0]) if higher else self
        listing = _listing_field(sent)
        if listing and listing not in kept and (bound := _logprobs_bound(reason, sent[listing])):
            return self._replace(most_logprobs=bound)
        named = [name for name in _OPTIONAL if name in sent and re.search(_OPTIONAL[name], reason)]
        if error.status >= 500:  # Some fail while they compile a schema.
            named = [name for name in named if name == "response_format"]
        # Many servers refuse a schema without saying so.
        if not named and "response_format" in sent and error.status in (400, 404, 415, 422):
            named = ["response_format"]
        droppable = [name for name in named if name not in kept]
        return self._replace(dropped=self.dropped | set(droppable[:1]))

    def joined(self, other: "Dialect") -> "Dialect":
        """Combine what two requests found out at the same time."""
        return Dialect(
            self.dropped | other.dropped,
            min(self.most_logprobs, other.most_logprobs),
            max(self.least_limit, other.least_limit),
            other.limit_field if self.limit_field == "max_tokens" else self.limit_field,
        )


def is_limit_too_low(error: ServerError) -> bool:
    return error.status == 400 and _LIMIT_TOO_LOW.search(error.reason.lower()) is not None


def _listing_field(body: dict[str, Any]) -> str | None:
    """Return the field that says how many tokens to list, which differs by endpoint."""
    return next((x for x in ("top_logprobs", "logprobs") if type(body.get(x)) is int), None)


def _logprobs_bound(reason: str, asked: int) -> int | None:
    if "logprobs" not in reason:
        return None
    bounds = [int(n) for n in re.findall(r"(?<![\w.-])\d{1,2}(?!\w|\.\d)", reason)]
    if lower := [bound for bound in bounds if 1 < bound < asked]:
        return max(lower)
    is_too_many = re.search(r"top_logprobs.*(?:range|large|high|exceed|maximum|invalid)", reason)
    return _FEWER_LOGPROBS if is_too_many and asked > _FEWER_LOGPROBS else None
