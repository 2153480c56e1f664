"""The back end for servers that speak the OpenAI API."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from skbp.backends import Batch, Draw, Reply, Request, Score

from .servers import ollama, vllm
from .servers.connection import Connection
from .servers.names import most_tokens, read_names
from .servers.replies import NoAnswerError, read_reply
from .servers.secrets import check_headers, read_secret
from .servers.traffic import ask_all
from .servers.written import read_written
from .settings import check_flag, check_positive

_T = TypeVar("_T")
_OPENAI_URL = "https://api.openai.com/v1"
_TOP_LOGPROBS = 20  # The most that OpenAI, Ollama and a default vLLM allow.
# Takes the likeliest token and leaves the temperature, which may scale the log-probabilities.
_GREEDY = {"top_p": 1e-6}
_OWN_FIELDS = ("model", "messages", "prompt", "stream", "n", "max_tokens", "max_completion_tokens")
_BYTES_PER_TOKEN = 4


class OpenAIBackend:
    """OpenAI, vLLM, llama.cpp, Ollama and the like."""

    letters_only = True  # These servers do not all return the prompt's log-probabilities.
    remote = True

    def __init__(
        self,
        model: str,
        *,
        base_url: str = _OPENAI_URL,
        api_key_env: str | None = None,
        chat: bool = True,
        system: str | None = None,
        revision: str | None = None,
        extra_body: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        headers_env: Mapping[str, str] | None = None,
        named_tokens: bool = False,
        concurrency: int = 8,
        timeout: float = 60.0,
        max_retries: int = 4,
    ) -> None:
        url = urlsplit(base_url)
        if (
            url.scheme not in ("http", "https")
            or not url.hostname
            or "@" in url.netloc
            or url.query
        ):
            raise ValueError(
                "base_url must look like http://host:port/v1, with no password or query. Put a "
                "key in an environment variable and name that in api_key_env."
            )
        check_positive("concurrency", concurrency)
        check_positive("timeout", timeout)
        if not isinstance(max_retries, int) or max_retries < 0:
            raise ValueError(f"max_retries is {max_retries!r}; use a whole number from 0.")
        if system is not None and not (isinstance(system, str) and chat):
            raise ValueError("system must be text, and needs chat. Without chat, use instruction.")
        self.model, self.base_url, self.revision = model, base_url.rstrip("/"), revision
        self.is_openai = (url.scheme, url.netloc) == ("https", "api.openai.com")
        self.api_key_env = api_key_env or ("OPENAI_API_KEY" if self.is_openai else None)
        self.chat, self.system = check_flag("chat", chat), system
        self.extra_body = _check_extra_body(extra_body)
        self.headers = check_headers("headers", headers)
        self.headers_env = check_headers("headers_env", headers_env)
        self.named_tokens = check_flag("named_tokens", named_tokens)
        self.concurrency = max(int(concurrency), 1)
        self.timeout, self.max_retries = timeout, max_retries
        self.length_field = "max_tokens"

    def identity(self) -> str:
        names = ("system", "extra_body", "headers", "named_tokens")
        extras = {name: getattr(self, name) for name in names if getattr(self, name)}
        basics = ["openai", self.base_url, self.model, self.revision, self.chat]
        return json.dumps([*basics, extras] if extras else basics, sort_keys=True)

    def score(self, requests: Sequence[Request]) -> Iterator[Batch]:
        return self._ask_all(self._score, requests)

    def score_names(self, requests: Sequence[Request]) -> Iterator[Batch]:
        return self._ask_all(self._score_names, requests)

    def generate(self, requests: Sequence[Draw]) -> Iterator[Mapping[int, Reply | Exception]]:
        return self._ask_all(self._write, requests)

    def _ask_all(
        self, ask: Callable[[Connection, Any], Awaitable[_T]], requests: Sequence[Any]
    ) -> Iterator[dict[int, Any]]:
        connection = Connection(
            self.base_url,
            is_openai=self.is_openai,
            key=read_secret(self.api_key_env, "api_key_env") if self.api_key_env else "",
            headers=self.headers,
            secret_headers={h: read_secret(v, "headers_env") for h, v in self.headers_env.items()},
            timeout=self.timeout,
            max_retries=self.max_retries,
        )
        return ask_all(connection, partial(self._attempt, ask), requests, self.concurrency)

    async def _attempt(
        self, ask: Callable[[Connection, Any], Awaitable[_T]], connection: Connection, request: Any
    ) -> _T | Exception:
        field = self.length_field
        try:
            return await ask(connection, request)
        except NoAnswerError as error:
            return NoAnswerError(connection.quoted(error))
        except (connection.openai.APIError, OSError, ValueError) as error:
            if not (self.chat and field == "max_tokens" and "max_completion_tokens" in str(error)):
                return connection.explained(error)
        self.length_field = "max_completion_tokens"
        return await self._attempt(ask, connection, request)

    async def _score(self, connection: Connection, request: Request) -> Score:
        prompt, letters = request
        if not self.named_tokens:
            return read_reply(await self._listing(connection, prompt, 1, {}), letters)
        ids = await vllm.letter_ids(connection, self.model, letters)
        reply = await self._listing(connection, prompt, 1, {"logprob_token_ids": ids, **_GREEDY})
        vllm.check_listed(reply, letters)
        return read_reply(reply, letters)

    async def _score_names(self, connection: Connection, request: Request) -> Score:
        prompt, names = request
        return read_names(
            await self._listing(connection, prompt, most_tokens(names), _GREEDY), names
        )

    async def _listing(
        self, connection: Connection, prompt: str, length: int, fields: dict[str, Any]
    ) -> Any:
        """Return a reply that lists the likeliest tokens at each place."""
        # OpenAI's legacy endpoint lists five.
        wanted: dict[str, Any] = {"logprobs": 5 if self.is_openai else _TOP_LOGPROBS}
        if self.chat:
            wanted = {"logprobs": True, "top_logprobs": _TOP_LOGPROBS}
        # Temperature 1, since some servers scale the log-probabilities by it.
        body = self._body(prompt, length, {"temperature": 1, **wanted, **fields})
        reply = await connection.complete(body, _whole)
        await ollama.refuse_if_cut(connection, body, reply)
        return reply

    async def _write(self, connection: Connection, draw: Draw) -> Reply:
        fields: dict[str, Any] = {"temperature": draw.temperature, "seed": draw.seed}
        if draw.stop:
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        body = self._body(draw.prompt, draw.max_tokens, fields)
        reply, last_part = await connection.complete(body, partial(read_written, stop=draw.stop))
        await ollama.refuse_if_cut(connection, body, last_part)
        # A stream that was left early brings no count.
        read = reply.prompt_tokens or len(draw.prompt.encode(errors="replace")) // _BYTES_PER_TOKEN
        return reply._replace(prompt_tokens=read)

    def _body(self, prompt: str, length: int, fields: dict[str, Any]) -> dict[str, Any]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        messages = [*system, {"role": "user", "content": prompt}]
        asked = {"messages": messages} if self.chat else {"prompt": prompt}
        body = {
            "model": self.model,
            **asked,
            self.length_field: length,
            **fields,
            **self.extra_body,
        }
        return {name: value for name, value in body.items() if value is not None}


async def _whole(parts: AsyncIterator[Any]) -> Any:
    found = [part async for part in parts]
    return found[0] if found else None


def _check_extra_body(given: Any) -> dict[str, Any]:
    try:
        fields: dict[str, Any] = json.loads(json.dumps({**(given or {})}, allow_nan=False))
    except (TypeError, ValueError):
        raise ValueError("extra_body must be a dict of JSON values.") from None
    if own := [name for name in fields if name in _OWN_FIELDS]:
        raise ValueError(f"extra_body sets {own[0]!r}, which comes from the spec. Drop it there.")
    return fields
