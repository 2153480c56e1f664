"""What every source of written answers is read into, and what the tools' logs have in common."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from ..._storage.contents import load_bytes
from ..parsing.files import decode, suffix

CUT_OFF, REFUSED, FAILED, NO_ANSWER, ANSWERED = "cut_off", "refused", "failed", "no_answer", "ok"
_STOPS = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "max_output_tokens"), CUT_OFF),
    **dict.fromkeys(("content_filter", "refusal"), REFUSED),
}
_OPTION_LINE = re.compile(r"^ *\(?([A-Z])[).:] +(\S.*)", re.MULTILINE)
_LETTER = re.compile(r"\(?([A-Z])\)?")


class Question(NamedTuple):
    """A question as one record describes it. Records of one question have the same ``id``."""

    id: str
    text: str | None = None
    options: list[str] | None = None
    gold: Any = None
    domain: str | None = None
    group: str | None = None


class Entry(NamedTuple):
    """One sample by one model."""

    place: str
    question: Question
    model: str
    written: Any
    is_reply: bool = True  # The answer has yet to be found in it.
    problem: str | None = None  # What the source says went wrong
    confidence: float | None = None


def stop_problem(reason: Any) -> str | None:
    return _STOPS.get(str(reason))


def json_head(path: Path) -> bytes:
    """Return the start of a JSON file, by which tools are told apart; nothing for other files."""
    is_json = suffix(path) in (".json", ".jsonl")
    return load_bytes(path, first=1 << 18).replace(b"\0", b"") if is_json else b""


def json_document(path: Path) -> Any:
    return json.loads(decode(path, load_bytes(path), None))


def message_text(content: Any) -> str:
    """Return the text of a chat message, without its reasoning parts."""
    if isinstance(content, list):
        return "\n".join(p["text"] for p in content if p["type"] in ("text", "output_text"))
    return str(content or "")


def letter_position(answer: Any) -> int | None:
    letter = _LETTER.fullmatch(answer.strip()) if isinstance(answer, str) else None
    return ord(letter[1]) - ord("A") if letter else None


def listed_options(prompt: str, gold: Any) -> list[str] | None:
    """Return the last list of lettered options in a prompt, if the gold is one of its letters."""
    if (position := letter_position(gold)) is None:
        return None
    options: list[str] = []
    for letter, text in _OPTION_LINE.findall(prompt):
        if letter == "A":
            options = []
        if letter == chr(ord("A") + len(options)):
            options.append(text.strip())
    return options if len(options) > max(position, 1) else None
