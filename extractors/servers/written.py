"""Reading a written reply, whole or as a stream."""

import json
import re
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any, NamedTuple

from skbp.backends import Reply

from .errors import ServerError
from .replies import MALFORMED, NO_COMPLETION, REFUSED, usage

# Any other reason for the end is a fault, such as DeepSeek's "insufficient_system_resource".
_WHOLE = ("stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed")
_CUT_OFF = ("length", "model_length", "max_tokens", "model_context_window_exceeded")
_CLOSING_MARK = re.compile(r"[<\[◁]/[a-zA-Z]|<\||\|>")


class Written(NamedTuple):
    """A reply, and the last part of it as the server sent it."""

    reply: Reply
    last_part: Any


def answer_schema(labels: Sequence[str], *, reasons: bool) -> dict[str, Any]:
    """Return the ``response_format`` under which a model can only answer with a label."""
    fields: dict[str, Any] = {"reasoning": {"type": "string"}} if reasons else {}
    fields["answer"] = {"type": "string", "enum": list(labels)}
    shape = {"properties": fields, "required": list(fields), "additionalProperties": False}
    schema = {"name": "answer", "strict": True, "schema": {"type": "object", **shape}}
    return {"type": "json_schema", "json_schema": schema}


def belief_in(reply: Reply, labels: Sequence[str]) -> dict[str, float] | None:
    """Return the label that a reply gives, if it keeps to the schema."""
    try:
        answer = json.loads(reply.text.rpartition("</think>")[2], strict=False)["answer"]
    except (ValueError, RecursionError, *MALFORMED):
        return None
    return {answer: 0.0} if answer in labels and not reply.refused else None


def closes_thoughts(reply: Reply) -> bool:
    """Tell whether a reply has anything like a mark that ends thoughts."""
    return _CLOSING_MARK.search(reply.text) is not None


async def read_written(
    parts: AsyncIterator[Any], stop: Callable[[str], bool] | None, *, may_be_thinking: bool
) -> Written:
    """Read until the reply ends or ``stop`` says so. Leaving a stream makes the server stop."""
    thoughts = text = ""
    ending, refused, counts, n_parts, part = None, False, (0, 0), 0, None
    async for part in parts:
        thought, piece, refusal, finish, is_whole = _fields(part)
        thoughts += thought
        refused |= bool(refusal)
        n_parts += bool(thought or piece)
        counts = max(counts, usage(part))
        ending = finish or ending or ("stop" if is_whole else None)
        opened = "<think>" if may_be_thinking and not thoughts else ""
        # A line at a time, so that where it stops does not depend on how the text was parted.
        for line in (piece + refusal).splitlines(keepends=True):
            text += line
            if stop and line.endswith("\n") and stop(opened + text):
                ending = "answered"
                break
        if ending == "answered":
            break
    if ending is None:
        raise ConnectionError
    if ending not in ("answered", *_WHOLE, *_CUT_OFF, *REFUSED):
        raise ServerError(502, f"it gave up partway through the reply, for the reason {ending!r}")
    if thoughts:
        text = f"<think>{thoughts}</think>{text}"
    refused |= ending in REFUSED
    return Written(Reply(text, ending in _CUT_OFF, counts[1] or n_parts, counts[0], refused), part)


def _fields(part: Any) -> tuple[str, str, str, str, bool]:
    """Return a part's thoughts, text, refusal and finish reason, and whether it is the only one."""
    try:
        # A stream ends with a part that holds only the token counts.
        choice = (part["choices"] or [{"delta": {}}])[0]
        message = choice.get("message") or choice.get("delta") or {}
        if not choice.keys() & {"message", "delta", "text", "finish_reason"}:
            raise KeyError
        content = message.get("content") or choice.get("text") or ""
        thought = message.get("reasoning_content") or message.get("reasoning") or ""
        if isinstance(content, list):  # Mistral's
            thought += "".join(_joined(chunk.get("thinking") or "") for chunk in content)
        finish = (choice.get("finish_reason") or "").lower()
        refusal = _joined(message.get("refusal") or "")
        return _joined(thought), _joined(content), refusal, finish, "message" in choice
    except MALFORMED:
        raise ValueError(NO_COMPLETION) from None


def _joined(content: Any) -> str:
    return content if isinstance(content, str) else "".join(x.get("text", "") for x in content)
