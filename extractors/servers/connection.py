"""One run's connection to a server: its headers, its retries, and its errors in plain words."""

import asyncio
import ipaddress
import json
import random
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

from skbp.backends import Refusal, import_extra

from .errors import OutOfMoneyError, ServerError
from .replies import NO_COMPLETION
from .secrets import redacted

_T = TypeVar("_T")
_PLAIN_HEADERS = ("host", "accept", "content-", "connection", "user-agent", "x-stainless-")
_MOST_REPLY_BYTES = 1 << 26
_MOST_TIMEOUTS = 10  # A server that only says that it is alive gets so many timeouts to reply.
_LONGEST_WAIT_SECONDS = 120


class Connection:
    """Wraps the ``openai`` client."""

    def __init__(
        self,
        base_url: str,
        *,
        takes_openai_variables: bool,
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
            for name in [] if takes_openai_variables else list(request.headers):
                if not name.lower().startswith(_PLAIN_HEADERS):
                    del request.headers[name]
            for own in (bearer, headers, secret_headers):
                request.headers.update(own)

        url = urlsplit(base_url)
        is_local = _is_this_machine(url.hostname or "")
        # Loading the trusted certificates takes as long as ten requests, and plain HTTP needs none.
        trust: Any = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.scheme == "http" else True
        if is_local and url.scheme == "https":
            trust = ssl.create_default_context()  # SSL_CERT_FILE still counts.
        self.client = openai.AsyncOpenAI(
            base_url=base_url,
            api_key=key or "none",
            timeout=timeout,
            max_retries=max_retries,
            http_client=openai.DefaultAsyncHttpxClient(
                verify=trust,
                trust_env=not is_local,  # HTTP_PROXY would take the key and the prompts elsewhere.
                follow_redirects=False,
                event_hooks={"request": [set_headers]},
            ),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.client.close()

    async def complete(
        self, body: dict[str, Any], read: Callable[[AsyncIterator[Any]], Awaitable[_T]]
    ) -> _T:
        """Ask for a completion or for embeddings, and ``read`` the JSON parts of the reply."""
        # The client's own retries miss errors inside a reply, and give up within a rate limit's
        # minute. They also repeat requests that an empty account cannot pay for.
        for attempt in range(self.max_retries):
            try:
                return await self._send(body, read)
            except (ServerError, ConnectionError, TimeoutError) as error:
                if isinstance(error, ServerError) and not error.may_pass:
                    raise
                await asyncio.sleep(seconds_to_wait(error, attempt))
        return await self._send(body, read)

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
            error = ServerError(error.status_code, error.body)
        if not isinstance(error, ServerError):
            return ValueError(self.quoted(error))
        if error.is_filtered:
            return Refusal(f"the provider declined the prompt ({self.quoted(error)}).")
        kind = OutOfMoneyError if error.is_out_of_money else OSError
        return kind(error.advice(self.quoted(error)))

    def quoted(self, message: object) -> str:
        return redacted(message, self.secrets)

    async def _send(
        self, body: dict[str, Any], read: Callable[[AsyncIterator[Any]], Awaitable[_T]]
    ) -> _T:
        try:
            stream = await self.client.post(
                _route(body),
                body=body,
                cast_to=object,
                options={"max_retries": 0},
                stream=True,
                stream_cls=self.openai.AsyncStream[object],
            )
        except self.openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after")
            raise ServerError(error.status_code, error.body, wait) from None
        except self.openai.APIConnectionError as error:
            raise _broken(error) from None
        async with stream, asyncio.timeout(_MOST_TIMEOUTS * self.timeout) as deadline:
            return await read(self._parts(stream, deadline))

    async def _parts(self, stream: Any, deadline: asyncio.Timeout) -> AsyncIterator[Any]:
        """Yield each event of a stream, or the one body of any other reply."""
        is_stream = "event-stream" in stream.response.headers.get("content-type", "")
        try:
            async for part in stream if is_stream else _one_body(stream.response):
                _check_for_error(part)
                now = asyncio.get_running_loop().time()
                deadline.reschedule(now + _MOST_TIMEOUTS * self.timeout)
                yield part
        except ServerError:
            raise
        except (ValueError, RecursionError):
            raise ValueError(NO_COMPLETION) from None
        except Exception as error:  # They are those of whichever HTTP library the client uses.
            body = getattr(error, "body", None)
            raise (ServerError.inside_reply(body) if body else _broken(error)) from None


def _route(body: Mapping[str, Any]) -> str:
    if "messages" in body:
        return "/chat/completions"
    return "/completions" if "prompt" in body else "/embeddings"


def seconds_to_wait(error: Exception, attempt: int) -> float:
    """Wait as the server asks. If it does not say, four waits outlast a limit per minute."""
    wait = 0.5 * 2.0 ** min(attempt, 4)
    if isinstance(error, ServerError):
        wait = 2 * 3.0 ** min(attempt, 3) if error.status == 429 else wait
        with suppress(ValueError):
            if (asked := float(error.retry_after or "")) >= 0:
                wait = min(asked, _LONGEST_WAIT_SECONDS)
    return wait * random.uniform(1, 1.25)  # So that the requests do not all return at once.


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.removeprefix("::ffff:"))
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


async def _one_body(response: Any) -> AsyncIterator[Any]:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > _MOST_REPLY_BYTES:
            raise ValueError
    yield _parsed(body)


def _check_for_error(part: Any) -> None:
    choices = part.get("choices") if isinstance(part, dict) else None
    for holder in [part, *(choices if isinstance(choices, list) else [])]:
        if isinstance(holder, dict) and holder.get("error"):
            raise ServerError.inside_reply(holder["error"])


def _broken(error: Exception) -> OSError:
    return TimeoutError() if "Timeout" in type(error).__name__ else ConnectionError()


def _parsed(text: str | bytes | bytearray) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
