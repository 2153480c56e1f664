"""The back end for servers that speak the OpenAI API."""

import json
import os
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Iterator,
    Mapping,
    Sequence,
)
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from skbp.backends import Batch, Draw, Refusal, Reply, Request, Score

from .servers import ollama, vllm
from .servers.connection import Connection
from .servers.dialect import Dialect, is_limit_too_low
from .servers.errors import NoAnswerError, ServerError
from .servers.names import most_tokens, read_names
from .servers.replies import read_reply
from .servers.secrets import check_headers, read_secret
from .servers.traffic import ask_all
from .servers.vectors import read_vectors
from .servers.written import answer_schema, belief_in, closes_thoughts, read_written
from .settings import check_flag, check_positive

_T = TypeVar("_T")
_OPENAI_URL = "https://api.openai.com/v1"
_URL_VARIABLES = ("OPENAI_BASE_URL", "OPENAI_API_BASE")  # The second is LangChain's and LiteLLM's.
# Takes the likeliest token and leaves the temperature, which may scale the log-probabilities.
_GREEDY = {"top_p": 1e-6}
_OWN_FIELDS = ("model", "messages", "prompt", "stream", "n", "max_tokens", "max_completion_tokens")
_BYTES_PER_TOKEN = 4
_LAST_CALL = "Stop there, and give your final answer."
_TOKENS_OF_JSON = 32
_TEXTS_PER_REQUEST = 32  # The most that Text Embeddings Inference takes by default

# What this process has learned of each model, by its identity.
_DIALECTS: dict[str, Dialect] = {}
_MAY_BE_THINKING: dict[str, bool] = {}


class OpenAIBackend:
    """OpenAI, vLLM, llama.cpp, Ollama and the like."""

    letters_only = True  # These servers do not all return the prompt's log-probabilities.
    remote = True

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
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
        # OPENAI_API_KEY belongs to the host that the environment names, as it does for the client.
        variable = next(filter(os.environ.get, _URL_VARIABLES), None)
        key_url = os.environ[variable].strip() if variable else _OPENAI_URL
        setting, base_url = ("base_url", base_url) if base_url is not None else (variable, key_url)
        url = urlsplit(base_url)
        if (
            url.scheme not in ("http", "https")
            or not url.hostname
            or "@" in url.netloc
            or url.query
        ):
            raise ValueError(
                f"{setting} must look like http://host:port/v1, with no password or query. Put a "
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
        is_key_host = urlsplit(key_url)[:2] == url[:2]
        self.owns_key = is_key_host and (self.is_openai or setting == variable)
        if self.is_openai and not (self.owns_key or api_key_env):
            raise ValueError(
                f"base_url is OpenAI's, but {variable} says that OPENAI_API_KEY is for another "
                "host. Name the variable that holds OpenAI's key in api_key_env."
            )
        self.api_key_env = api_key_env or ("OPENAI_API_KEY" if self.owns_key else None)
        self.chat, self.system = check_flag("chat", chat), system
        self.extra_body = _check_extra_body(extra_body)
        self.headers = check_headers("headers", headers)
        self.headers_env = check_headers("headers_env", headers_env)
        self.named_tokens = check_flag("named_tokens", named_tokens)
        self.concurrency = max(int(concurrency), 1)
        self.timeout, self.max_retries = timeout, max_retries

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

    def embed(self, texts: Sequence[str]) -> Iterator[Mapping[int, Any]]:
        starts = range(0, len(texts), _TEXTS_PER_REQUEST)
        parts = [texts[start : start + _TEXTS_PER_REQUEST] for start in starts]
        for finished in self._ask_all(self._embed, parts):
            yield {
                starts[part] + k: outcome if isinstance(outcome, Exception) else outcome[k]
                for part, outcome in finished.items()
                for k in range(len(parts[part]))
            }

    async def _embed(self, connection: Connection, texts: Sequence[str]) -> list[list[float]]:
        body = {"model": self.model, "input": list(texts), **self.extra_body}
        return read_vectors(await connection.complete(body, _whole), len(texts))

    def _ask_all(
        self, ask: Callable[[Connection, Any], Awaitable[_T]], requests: Sequence[Any]
    ) -> Iterator[dict[int, Any]]:
        connection = Connection(
            self.base_url,
            takes_openai_variables=self.owns_key,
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
        try:
            return await ask(connection, request)
        except (NoAnswerError, Refusal) as error:
            return type(error)(connection.quoted(error))
        except (connection.openai.APIError, OSError, ValueError) as error:
            return connection.explained(error)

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
        most = Dialect().most_logprobs
        wanted = {"logprobs": True, "top_logprobs": most} if self.chat else {"logprobs": most}
        # Temperature 1, since some servers scale the log-probabilities by it.
        body = self._body(prompt, length, {"temperature": 1, **wanted, **fields})
        reply = await self._complete(connection, body, _whole)
        await ollama.refuse_if_cut(connection, body, reply)
        return reply

    async def _write(self, connection: Connection, draw: Draw) -> Reply:
        fields: dict[str, Any] = {"temperature": draw.temperature, "seed": draw.seed}
        if draw.stop:
            fields |= {"stream": True, "stream_options": {"include_usage": True}}
        if draw.labels and self.chat:
            fields["response_format"] = answer_schema(draw.labels, reasons=True)
        body = self._body(draw.prompt, draw.max_tokens, fields)
        reply = await self._written(connection, body, draw)
        reasoning = reply.text.rpartition("</think>")[2]
        is_ours = "response_format" in fields.keys() - self.extra_body.keys()
        is_in_schema = is_ours and '"reasoning"' in reasoning[:32]
        if not (reply.cut_off and is_in_schema) or reply.belief:
            return reply
        # It has reasoned for as long as it may, so ask for the answer alone.
        turns = [("assistant", reasoning), ("user", _LAST_CALL)]
        body |= {
            "messages": body["messages"] + [{"role": x, "content": y} for x, y in turns],
            "max_tokens": most_tokens(draw.labels) + _TOKENS_OF_JSON,
            "response_format": answer_schema(draw.labels, reasons=False),
        }
        try:
            last = await self._written(connection, body, draw)
        except (ServerError, ValueError) as error:
            if isinstance(error, ServerError) and error.status != 400:
                raise
            return reply  # The context has no room for more.
        return reply._replace(
            text=f"{reply.text}\n{last.text}",
            tokens=reply.tokens + last.tokens,
            prompt_tokens=reply.prompt_tokens + last.prompt_tokens,
            belief=last.belief,
        )

    async def _written(self, connection: Connection, body: dict[str, Any], draw: Draw) -> Reply:
        def stop(text: str) -> bool:
            is_json = text.rpartition("think>")[2].lstrip().startswith(("{", "```json"))
            return draw.stop is not None and not is_json and draw.stop(text)

        # A chat template may have opened the thoughts, which shows only when they close.
        may_be_thinking = self.chat and _MAY_BE_THINKING.get(self.identity(), True)
        read = partial(read_written, stop=stop, may_be_thinking=may_be_thinking)
        try:
            reply, last_part = await self._complete(connection, body, read, draw.chosen)
        except ServerError as error:
            if not (error.is_filtered or is_limit_too_low(error)):
                raise
            return Reply("", cut_off=not error.is_filtered, refused=error.is_filtered)
        await ollama.refuse_if_cut(connection, body, last_part)
        belief = belief_in(reply, draw.labels)
        if closes_thoughts(reply):
            _MAY_BE_THINKING[self.identity()] = True
        elif reply.text.strip() and not (belief or reply.cut_off or reply.refused):
            _MAY_BE_THINKING.setdefault(self.identity(), False)
        # A stream that was left early brings no count.
        size = reply.prompt_tokens or len(draw.prompt.encode(errors="replace")) // _BYTES_PER_TOKEN
        return reply._replace(prompt_tokens=size, belief=belief)

    async def _complete(
        self,
        connection: Connection,
        body: dict[str, Any],
        read: Callable[[AsyncIterator[Any]], Awaitable[_T]],
        chosen: Collection[str] = (),
    ) -> _T:
        """Send a request, without what the server refuses and the user did not ask for."""
        model, kept = self.identity(), {*chosen, *self.extra_body}
        dialect = _DIALECTS.setdefault(model, Dialect())
        while True:
            sent = dialect.applied(body, kept)
            try:
                reply = await connection.complete(sent, read)
            except ServerError as error:
                if (changed := dialect.after(error, sent, kept)) == dialect:
                    raise
                dialect = changed.joined(_DIALECTS[model])
            else:  # Only success shows that the change was what the server wanted.
                _DIALECTS[model] = dialect.joined(_DIALECTS[model])
                return reply

    def _body(self, prompt: str, length: int, fields: dict[str, Any]) -> dict[str, Any]:
        system = [{"role": "system", "content": self.system}] if self.system else []
        messages = [*system, {"role": "user", "content": prompt}]
        asked = {"messages": messages} if self.chat else {"prompt": prompt}
        body = {"model": self.model, **asked, "max_tokens": length, **fields, **self.extra_body}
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
