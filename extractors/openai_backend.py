"""The back end for servers that speak the OpenAI API."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from skbp._extraction.backends import Batch, Request, Score
from skbp._extras import import_extra

from .servers.replies import read_reply
from .settings import check_flag, check_positive

_OPENAI_URL = "https://api.openai.com/v1"
_TOP_LOGPROBS = 20  # The most that OpenAI, Ollama and a default vLLM allow.
_MOST_FAILURES_IN_A_ROW = 16  # Past this the server is down, and each retry only costs time.
_PLAIN_HEADERS = ("host", "accept", "content-", "connection", "user-agent", "x-stainless-")


class OpenAIBackend:
    """OpenAI, vLLM, llama.cpp, Ollama and the like."""

    letters_only = True  # These servers do not all return the prompt's log-probabilities.

    def __init__(
        self,
        model: str,
        *,
        base_url: str = _OPENAI_URL,
        api_key_env: str | None = None,
        chat: bool = True,
        revision: str | None = None,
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
        self.model, self.base_url, self.revision = model, base_url.rstrip("/"), revision
        self.is_openai = (url.scheme, url.netloc) == ("https", "api.openai.com")
        self.api_key_env = api_key_env or ("OPENAI_API_KEY" if self.is_openai else None)
        self.chat = check_flag("chat", chat)
        self.concurrency, self.timeout, self.max_retries = int(concurrency), timeout, max_retries
        self.length_field = "max_tokens"

    def identity(self) -> str:
        return json.dumps(["openai", self.base_url, self.model, self.revision, self.chat])

    def score(self, requests: Sequence[Request]) -> Iterator[Batch]:
        openai = import_extra("openai", extra="server", purpose="Asking a server")
        due = enumerate(requests)
        running: dict[Future[Score | Exception], int] = {}
        fatal: Exception | None = None
        failures_in_a_row = 0
        with self._client(openai) as client, ThreadPoolExecutor(self.concurrency) as pool:
            while True:
                # After a fatal error nothing new is sent, but what is under way is still kept.
                for index, request in islice(due, 0 if fatal else self.concurrency - len(running)):
                    running[pool.submit(self._ask, openai, client, request)] = index
                if not running:
                    break
                batch: dict[int, Score | Exception] = {}
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    index = running.pop(future)
                    try:
                        batch[index] = outcome = future.result()
                    except OSError as error:
                        fatal = error
                        continue
                    failures_in_a_row = failures_in_a_row + 1 if isinstance(outcome, OSError) else 0
                    if isinstance(outcome, OSError) and failures_in_a_row > _MOST_FAILURES_IN_A_ROW:
                        fatal = outcome
                yield batch
        if fatal:
            raise fatal

    def _key(self) -> str:
        if self.api_key_env is None:
            return ""
        if not (key := os.environ.get(self.api_key_env, "").strip()):
            # The setting is not echoed, in case it holds the key and not a variable's name.
            named = "OPENAI_API_KEY" if self.api_key_env == "OPENAI_API_KEY" else "in api_key_env"
            raise OSError(f"the environment variable {named} is not set. Export the key there.")
        if not (key.isascii() and key.isprintable()):
            raise OSError("its key holds a line break or another odd character. Export it again.")
        return key

    def _client(self, openai: Any) -> Any:
        key = self._key()

        def strip_ambient_headers(request: Any) -> None:
            # The client adds keys and headers from OPENAI_* variables, whatever the host.
            for name in list(request.headers):
                if not name.lower().startswith(_PLAIN_HEADERS):
                    del request.headers[name]
            if key:
                request.headers["Authorization"] = f"Bearer {key}"

        hooks = {} if self.is_openai else {"request": [strip_ambient_headers]}
        return openai.OpenAI(
            base_url=self.base_url,
            api_key=key or "none",
            timeout=self.timeout,
            max_retries=self.max_retries,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, event_hooks=hooks),
        )

    def _ask(self, openai: Any, client: Any, request: Request) -> Score | Exception:
        """Return a score or this request's failure; raise what would fail every request."""
        prompt, letters = request
        field = self.length_field
        try:
            return read_reply(self._send(client, prompt, field), letters)
        except ValueError as error:
            return ValueError(self._redacted(error))
        except openai.APITimeoutError:
            return TimeoutError(
                f"no reply in {self.timeout} s. Raise timeout or lower concurrency."
            )
        except openai.APIConnectionError:
            problem = f"{self.base_url} cannot be reached. Check that the server is running."
        except openai.APIStatusError as error:
            status, text = error.status_code, self._redacted(error.message)
            if self.chat and field == "max_tokens" and "max_completion_tokens" in text:
                self.length_field = "max_completion_tokens"
                return self._ask(openai, client, request)
            if status == 429 or status >= 500:
                return OSError(f"the server kept failing ({text}). Rerun, or lower concurrency.")
            if "logprob" in text.lower():
                problem = f"the server refuses log-probabilities ({text}). Use another model."
            elif status in (400, 413, 422):
                return ValueError(f"the server refused the prompt ({text}). Check its length.")
            elif status in (401, 403):
                problem = f"the server refused the key ({text}). Name its variable in api_key_env."
            else:
                problem = f"the server answered {text}. Check base_url and the model's name."
        # Raised out here so that the client's error, which may quote the key, is not chained.
        raise OSError(problem)

    def _send(self, client: Any, prompt: str, length_field: str) -> Any:
        # Temperature 1, since some servers scale the log-probabilities by it.
        shared = {"model": self.model, "temperature": 1, length_field: 1}
        if self.chat:
            response = client.chat.completions.with_raw_response.create(
                messages=[{"role": "user", "content": prompt}],
                logprobs=True,
                top_logprobs=_TOP_LOGPROBS,
                **shared,
            )
        else:
            most = 5 if self.is_openai else _TOP_LOGPROBS  # OpenAI's legacy endpoint lists five.
            response = client.completions.with_raw_response.create(
                prompt=prompt, logprobs=most, **shared
            )
        try:
            return json.loads(response.text)
        except ValueError:
            return None

    def _redacted(self, error: object) -> str:
        key = self._key()
        return (str(error).replace(key, "[key]") if key else str(error))[:400]
