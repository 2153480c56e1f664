"""Which weights a model name stands for, found without loading them."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path

from skbp._extras import import_extra

_BLOCK_BYTES = 1 << 16
_BLOCKS_PER_FILE = 64
_HUB_TIMEOUT_SECONDS = 3
_HUB_ANSWER_LIFE_SECONDS = 600  # A search calls transform often; the hub need not hear of each.


def folder_fingerprint(folder: Path) -> tuple[str, str]:
    """Return hashes of the files' contents and of their modification times.

    Reading a large checkpoint whole would take longer than a cached run, so files over 4 MiB are
    sampled. The times catch a change that falls between the samples.
    """
    contents, times = hashlib.sha256(), hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if not path.is_file() or path.name.startswith((".", "scores.sqlite")):
            continue
        status = path.stat()
        contents.update(f"{path.name}:{status.st_size}:".encode())
        times.update(f"{status.st_mtime_ns}:".encode())
        stride = max(_BLOCK_BYTES, status.st_size // _BLOCKS_PER_FILE)
        with path.open("rb") as file:
            for offset in range(0, status.st_size, stride):
                file.seek(offset)
                contents.update(file.read(_BLOCK_BYTES))
    return contents.hexdigest(), times.hexdigest()


def hub_commit(model: str, revision: str | None) -> str:
    """Return the commit that a revision names: the hub's word, or else the downloaded copy's."""
    return _hub_commit(model, revision, int(time.monotonic() // _HUB_ANSWER_LIFE_SECONDS))


@lru_cache(maxsize=256)
def _hub_commit(model: str, revision: str | None, _period: int) -> str:
    hub = import_extra("huggingface_hub", extra="torch", purpose="Running a local model")
    errors = import_extra("huggingface_hub.errors", extra="torch", purpose="Running a local model")
    try:
        config = hub.hf_hub_download(
            model, "config.json", revision=revision, etag_timeout=_HUB_TIMEOUT_SECONDS
        )
    except Exception as error:
        unreachable = isinstance(error, errors.LocalEntryNotFoundError)
        raise (ConnectionError if unreachable else OSError)(
            f"it is not a folder, and the hub did not provide it ({type(error).__name__}). Check "
            "the name, the revision and the connection; for a gated model run `hf auth login`."
        ) from error
    return Path(config).parent.name
