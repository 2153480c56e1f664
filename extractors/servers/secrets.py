"""Keys: read from the environment, sent to their own server, and kept out of messages."""

import os
import re
from collections.abc import Mapping
from typing import Any

_HEADER_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_SECRET_HEADER = re.compile(r"auth|key|token|secret|password|cookie", re.IGNORECASE)
_SHORTEST_PIECE = 4  # Servers echo a wrong key as its first and last few characters.
_LONGEST_MESSAGE = 400


def check_headers(name: str, given: Any) -> dict[str, str]:
    """Check ``headers`` or ``headers_env``, never echoing a value."""
    headers = {} if given is None else given
    if not isinstance(headers, Mapping) or not all(
        _HEADER_NAME.fullmatch(str(header)) and isinstance(value, str) and _is_plain(value)
        for header, value in headers.items()
    ):
        raise ValueError(f"{name} must be a dict from a header's name to one line of ASCII text.")
    if name == "headers" and (secret := next(filter(_SECRET_HEADER.search, headers), None)):
        raise ValueError(
            f"the header {secret!r} looks like a secret, and a spec is printed and saved. Put it "
            "in an environment variable, and name that in headers_env or api_key_env."
        )
    return {header: value.strip() for header, value in headers.items()}


def read_secret(variable: str, setting: str) -> str:
    if not (secret := os.environ.get(variable, "").strip()):
        # The setting is not echoed, in case it holds the key and not a variable's name.
        named = variable if variable == "OPENAI_API_KEY" else f"in {setting}"
        raise OSError(f"the environment variable {named} is not set. Export the key there.")
    if not _is_plain(secret):
        raise OSError("its key holds a line break or another odd character. Export it again.")
    return secret


def redacted(message: object, secrets: list[str]) -> str:
    """Return the start of a server's words, without any piece of a secret."""
    text = str(message)[: 2 * _LONGEST_MESSAGE].replace("\0", " ")
    kept = list(text)
    for secret in secrets:
        size = min(_SHORTEST_PIECE, len(secret))
        for start in range(len(text) - size + 1):
            if text[start : start + size] in secret:
                kept[start : start + size] = "\0" * size
    return re.sub("\0+", "[key]", "".join(kept[:_LONGEST_MESSAGE]))


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable()
