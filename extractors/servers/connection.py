"""One run's connection to a server: its headers, its retries, and its errors in plain words."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, Self, TypeVar

from skbp.backends import import_extra

from .secrets import redacted

_T = TypeVar("_T")
_PLAIN_HEADERS = ("host", "accept", "content-", "connection", "user-agent", "x-stainless-")
_MOST_REPLY_BYTES = 1 << 26


class Connection:
    """Wraps the ``openai`` client, which retries passing trouble and honours Retry-After."""

    def __init__(
        self,
        base_url: str,
        *,
        is_openai: bool,
        key: str,
        headers: Mapping[str, str],
        secret_headers: Mapping[str, str],
        timeout: float,
        max_retries: int,
    ) -> None:
        self.openai = openai = import_extra("openai", extra="server", purpose="Asking a server")
        self.base_url, self.timeout, self.max_retries = base_url, timeout, max_retries
        self.secrets = [secret for secret in (key, *secret_headers.values()) if secret]
        self._known: dict[str, asyncio.Future[Any]] = {}
        bearer = {"Authorization": f"Bearer {key}"} if key else {}

        async def set_headers(request: Any) -> None:
            # The client adds keys and headers from OPENAI_* variables, whatever the host.
            for name in [] if is_openai else list(request.headers):
                if not name.lower().startswith(_PLAIN_HEADERS):
                    del request.headers[name]
            for own in (bearer, headers, secret_headers):
                request.headers.update(own)

        # Loading the trusted certificates takes as long as ten requests, and plain HTTP needs none.
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if base_url.startswith("http:") else True
        self.client = openai.AsyncOpenAI(
            base_url=base_url,
            api_key=key or "none",
            timeout=timeout,
            max_retries=max_retries,
            http_client=openai.DefaultAsyncHttpxClient(
                verify=trust, follow_redirects=False, event_hooks={"request": [set_headers]}
            ),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.client.close()

    async def complete(
        self, body: dict[str, Any], read: Callable[[AsyncIterator[Any]], Awaitable[_T]]
    ) -> _T:
        """Send a completion request, and return what ``read`` makes of the reply's JSON parts."""
        path = "/chat/completions" if "messages" in body else "/completions"
        unread = {"stream": True, "stream_cls": self.openai.AsyncStream[object]}
        for _ in range(self.max_retries + 1):  # The client retries only until the headers arrive.
            async with await self.client.post(path, body=body, cast_to=object, **unread) as stream:
                try:
                    async with asyncio.timeout(self.timeout) as deadline:
                        return await read(self._parts(stream.response, deadline))
                except (ConnectionError, TimeoutError) as error:
                    last = error
        raise last

    async def beside(self, path: str, body: dict[str, Any] | None = None) -> Any:
        """Call one of the server's own routes, which lie beside ``/v1``."""
        url = self.base_url.removesuffix("/v1") + path
        if body is None:
            return _parsed(await self.client.get(url, cast_to=str))
        return _parsed(await self.client.post(url, body=body, cast_to=str))

    async def once(self, name: str, find: Callable[[], Awaitable[_T]]) -> _T:
        """Find something out once for all requests. A failure is not remembered."""
        if name not in self._known:
            self._known[name] = asyncio.ensure_future(find())
        try:
            found: _T = await self._known[name]
        except Exception:
            self._known.pop(name, None)
            raise
        return found

    def explained(self, error: Exception) -> Exception:
        """Return a new error, since the client's own may quote the key."""
        if isinstance(error, self.openai.APITimeoutError | TimeoutError):
            return TimeoutError(
                f"no reply in {self.timeout} s. Raise timeout or lower concurrency."
            )
        if isinstance(error, self.openai.APIConnectionError | ConnectionError):
            return OSError(
                f"{self.base_url} cannot be reached, or dropped the connection. Check that the "
                "server is running."
            )
        if isinstance(error, self.openai.APIStatusError):
            return OSError(_refusal(error.status_code, error.message, self.quoted(error.message)))
        return ValueError(self.quoted(error))

    def quoted(self, message: object) -> str:
        return redacted(message, self.secrets)

    async def _parts(self, response: Any, deadline: asyncio.Timeout) -> AsyncIterator[Any]:
        """Yield each event of a stream, or the one body of any other reply."""
        is_stream = "event-stream" in response.headers.get("content-type", "")
        pending, size = bytearray(), 0
        async for chunk in _chunks(response):
            if (size := size + len(chunk)) > _MOST_REPLY_BYTES:
                raise ValueError(
                    f"the reply is over {_MOST_REPLY_BYTES >> 20} MiB. Check base_url."
                )
            pending += chunk
            if is_stream and b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                        deadline.reschedule(asyncio.get_running_loop().time() + self.timeout)
                        yield _parsed(line[5:])
        if not is_stream:
            yield _parsed(pending)


async def _chunks(response: Any) -> AsyncIterator[bytes]:
    try:
        async for chunk in response.aiter_bytes():
            yield chunk
    except Exception as error:  # They are those of whichever HTTP library the client uses.
        raise (TimeoutError if "Timeout" in type(error).__name__ else ConnectionError) from None


def _parsed(text: str | bytes | bytearray) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _refusal(status: int, message: str, text: str) -> str:
    if status in (408, 409, 429) or status >= 500:
        return f"the server kept failing ({text}). Rerun, or lower concurrency."
    if "logprob" in message.lower():
        return (
            f"the server refuses log-probabilities ({text}). Use score='generate' or another model."
        )
    if status in (400, 413, 422):
        hint = "Set stop to False." if "stream" in message else "Check its length and the settings."
        return f"the server refused the prompt ({text}). {hint}"
    if status in (401, 403):
        return f"the server refused the key or the request ({text}). Check api_key_env."
    return f"the server answered {text}. Check base_url and the model's name."
