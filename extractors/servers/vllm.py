"""vLLM can list the tokens that it is asked for, in place of the twenty likeliest."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .connection import Connection
from .replies import MALFORMED, positions


async def letter_ids(connection: Connection, model: str, letters: Sequence[str]) -> list[int]:
    """Return the token of each letter, with and without a space before it."""
    ids = []
    for letter in letters:
        for text in (letter, f" {letter}"):
            ids.append(await connection.once(text, partial(_tokens, connection, model, text)))
    return sorted({tokens[0] for tokens in ids if len(tokens) == 1})


def check_listed(reply: Any, letters: Sequence[str]) -> None:
    """Refuse the reply of a version that ignores the request's field without a word."""
    listed = {token.strip(" ") for token, _ in positions(reply)[0].listed}
    if not listed >= set(letters):
        raise ValueError(
            "the server did not list the letters that logprob_token_ids named. Upgrade vLLM, or "
            "drop named_tokens."
        )


async def _tokens(connection: Connection, model: str, text: str) -> list[int]:
    body = {"model": model, "prompt": text, "add_special_tokens": False}
    try:
        return [int(token) for token in (await connection.beside("/tokenize", body))["tokens"]]
    except (connection.openai.NotFoundError, *MALFORMED):
        raise ValueError("named_tokens needs vLLM's /tokenize route. Drop that setting.") from None
