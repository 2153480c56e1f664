"""Ollama cuts a prompt that is too long for its context, and answers as if it had not.

Some versions cut it to the context's length and others to half of that, so the count of tokens
does not tell. Its own routes can be told to refuse such a prompt instead.
"""

from typing import Any

from .connection import Connection
from .replies import MALFORMED, usage

_TEMPLATE_TOKENS = 64  # Room for what a chat template adds, and for how versions round the cut.


async def refuse_if_cut(connection: Connection, body: dict[str, Any], reply: Any) -> None:
    """Raise if a reply comes from Ollama, and to only a part of its prompt."""
    if not isinstance(reply, dict) or reply.get("system_fingerprint") != "fp_ollama":
        return
    prompt = {name: body[name] for name in ("messages", "prompt") if name in body}
    text = body.get("prompt") or "\n".join(message["content"] for message in body["messages"])
    # A stream that was left early has no count, but no token is shorter than a byte.
    tokens = usage(reply)[0] or len(text.encode(errors="replace"))
    context = await connection.once("context", lambda: _context(connection, body["model"]))
    if tokens + _TEMPLATE_TOKENS < context // 2:
        return
    trial = prompt | {"model": body["model"], "stream": False, "options": {"num_predict": 1}}
    route = "/api/chat" if "messages" in prompt else "/api/generate"
    try:
        await connection.beside(route, trial | {"truncate": False})
        was_cut = 0 < context <= usage(reply)[0]  # Old versions ignore "truncate".
    except connection.openai.BadRequestError:
        was_cut = True
    except connection.openai.APIStatusError as error:
        if error.status_code >= 500 or error.status_code in (408, 429):
            raise
        was_cut = tokens < len(text.split())  # A proxy hides the route. A word takes a token.
    if was_cut:
        size = f" of {context} tokens" if context else ""
        raise ValueError(
            f"Ollama cut the prompt to fit its context{size}. "
            "Shorten the prompt, or raise OLLAMA_CONTEXT_LENGTH or the model's num_ctx."
        )


async def _context(connection: Connection, model: str) -> int:
    """Return the context with which the model is loaded, or 0 if that is not known."""
    try:
        loaded = (await connection.beside("/api/ps"))["models"]
        names = (model, f"{model}:latest")
        return min(int(entry["context_length"]) for entry in loaded if entry["name"] in names)
    except (connection.openai.APIStatusError, ValueError, *MALFORMED):
        return 0
