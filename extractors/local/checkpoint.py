"""What a checkpoint's small files tell, read without torch."""

import json
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from .chat import may_think
from .weights import ADAPTER_CONFIG, CONFIG, folder_fingerprint, hub_file

_TOKENIZER_FILES = (
    *("tokenizer_config.json", "chat_template.jinja", "chat_template.json", "tokenizer.json"),
)


class Checkpoint(NamedTuple):
    """One state of a folder, or one commit on the hub."""

    source: str  # What from_pretrained takes
    folder: Path  # For the hub, the files downloaded so far
    commit: str | None = None
    contents: str | None = None
    times: str | None = None

    @property
    def pin(self) -> dict[str, str | None]:
        """What sets these weights apart in the cache."""
        if self.commit:
            return {"hub": self.source, "commit": self.commit}
        return {"contents": self.contents, "times": self.times}

    @property
    def config(self) -> dict[str, Any]:
        return _read_json(self, CONFIG)

    @property
    def adapter(self) -> dict[str, Any]:
        """Its PEFT settings, if it holds an adapter and no model."""
        return {} if self.config else _read_json(self, ADAPTER_CONFIG)

    def file(self, name: str) -> Path | None:
        if (path := self.folder / name).is_file():
            return path
        return hub_file(self.source, self.commit, name) if self.commit else None

    def check_unchanged(self) -> None:
        if self.contents and folder_fingerprint(self.folder)[0] != self.contents:
            raise OSError("its folder changed, or differs on this worker. Sync it and rerun.")


@lru_cache(maxsize=256)
def _read_json(checkpoint: Checkpoint, name: str) -> dict[str, Any]:
    if not (path := checkpoint.folder / name).is_file():
        return {}
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise OSError(f"its {name} could not be loaded ({error}). Save the model again.") from error


@lru_cache(maxsize=256)
def mentions_thinking(checkpoint: Checkpoint) -> bool:
    """Tell whether its chat template or its vocabulary provides for thoughts."""
    for name in _TOKENIZER_FILES:
        with suppress(ConnectionError):  # A file that is not here has never been used either.
            if (path := checkpoint.file(name)) and may_think(path.read_text("utf-8", "replace")):
                return True
    return False
