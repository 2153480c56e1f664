"""Reading a written reply, whole or as a stream."""

from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

from skbp.backends import Reply

from .replies import MALFORMED, NO_COMPLETION, usage


class Written(NamedTuple):
    """A reply, and the last part of it as the server sent it."""

    reply: Reply
    last_part: Any


async def read_written(parts: AsyncIterator[Any], stop: Callable[[str], bool] | None) -> Written:
    """Read until the reply ends or ``stop`` says so. Leaving a stream makes the server stop."""
    thoughts: list[str] = []
    text, ending, refused, counts, n_parts, part = "", None, False, (0, 0), 0, None
    async for part in parts:
        thought, piece, refusal, finish, is_whole = _fields(part)
        thoughts.append(thought)
        refused |= bool(refusal)
        n_parts += bool(thought or piece)
        counts = max(counts, usage(part))
        ending = finish or ending or ("stop" if is_whole else None)
        # A line at a time, so that where it stops does not depend on how the text was parted.
        for line in (piece + refusal).splitlines(keepends=True):
            text += line
            if stop and line.endswith("\n") and stop(text):
                ending = "answered"
                break
        if ending == "answered":
            break
    if ending is None:
        raise ConnectionError
    if ending in ("error", "abort"):
        raise ValueError("the server gave up partway through the reply. Rerun.")
    if any(thoughts):
        text = f"<think>{''.join(thoughts)}</think>{text}"
    refused |= ending == "content_filter"
    cut_off = ending in ("length", "model_length", "max_tokens")
    return Written(Reply(text, cut_off, counts[1] or n_parts, counts[0], refused), part)


def _fields(part: Any) -> tuple[str, str, str, Any, bool]:
    """Return a part's thoughts, text, refusal and finish reason, and whether it is the only one."""
    try:
        if part.get("error"):
            raise ValueError(f"the server reported {part['error']}. Rerun.")
        # A stream ends with a part that holds only the token counts.
        choice = (part["choices"] or [{"delta": {}}])[0]
        message = choice.get("message") or choice.get("delta") or {}
        if not choice.keys() & {"message", "delta", "text", "finish_reason"}:
            raise KeyError
        thought = message.get("reasoning_content") or message.get("reasoning") or ""
        piece = message.get("content") or choice.get("text") or ""
        refusal = message.get("refusal") or ""
        if not all(isinstance(text, str) for text in (thought, piece, refusal)):
            raise TypeError
        return thought, piece, refusal, choice.get("finish_reason"), "message" in choice
    except MALFORMED:
        raise ValueError(NO_COMPLETION) from None
