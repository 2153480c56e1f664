"""What a server's error says, and what is to be done about it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

_NO_MONEY = re.compile(r"insufficient.(?:quota|balance|credit|fund)|credit balance|billing.hard")
_FILTERED = re.compile(r"content.(?:filter|policy|management)|data.inspection.failed|moderation")
_REASON_KEYS = ("message", "msg", "detail", "raw", "param", "loc", "code", "type")


class ServerError(OSError):
    """An error in the server's own words, whether it came as a status or inside a reply."""

    def __init__(self, status: int, body: Any, retry_after: str | None = None) -> None:
        self.status, self.retry_after = status, retry_after
        self.reason = "; ".join(dict.fromkeys(_reasons(body))) or str(body or "no reason given")
        super().__init__(f"HTTP {status}: {self.reason}")

    @classmethod
    def inside_reply(cls, error: Any) -> "ServerError":
        """Read an error that came with HTTP 200, as OpenRouter's do."""
        code = str(error.get("code")) if isinstance(error, Mapping) else ""
        return cls(int(code) if re.fullmatch(r"[45]\d\d", code) else 502, error)

    @property
    def is_out_of_money(self) -> bool:
        return self.status == 402 or _NO_MONEY.search(self.reason.lower()) is not None

    @property
    def is_filtered(self) -> bool:
        return self.status in (400, 403) and _FILTERED.search(self.reason.lower()) is not None

    @property
    def may_pass(self) -> bool:
        is_passing = self.status in (408, 409, 429) or self.status >= 500
        return is_passing and not self.is_out_of_money

    def advice(self, quoted: str) -> str:
        """Return the message for the user, around the server's words with no secret in them."""
        if self.is_out_of_money:
            return f"the account has no credit left ({quoted}). Add some, and rerun."
        if self.may_pass:
            return f"the server kept failing ({quoted}). Rerun, or lower concurrency."
        if "logprob" in self.reason.lower():
            remedy = "Use score='generate' or another model."
            return f"the server refuses log-probabilities ({quoted}). {remedy}"
        if self.status in (400, 413, 422):
            return f"the server refused the prompt ({quoted}). Check its length and the settings."
        if self.status in (401, 403):
            return f"the server refused the key or the request ({quoted}). Check api_key_env."
        return f"the server answered {quoted}. Check base_url and the model's name."


class OutOfMoneyError(OSError):
    """No further request can succeed."""


class NoAnswerError(ValueError):
    """The server works, but the model chose none of the labels."""


def _reasons(body: Any, is_reason: bool = True) -> Iterator[str]:
    """Yield the texts that explain, however they are nested, but no echo of the request."""
    if isinstance(body, Mapping):
        for key, value in body.items():
            if key != "input":
                yield from _reasons(value, key in _REASON_KEYS or key == "error")
    elif isinstance(body, list):
        for value in body:
            yield from _reasons(value, is_reason)
    elif isinstance(body, str) and is_reason:
        yield body
