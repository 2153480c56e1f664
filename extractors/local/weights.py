"""Which weights a model name stands for, found without loading them."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path

from skbp.backends import import_extra

CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"

_BLOCK_BYTES = 1 << 16
_BLOCKS_PER_FILE = 64
_HUB_TIMEOUT_SECONDS = 3
_HUB_ANSWER_LIFE_SECONDS = 600  # A search calls transform often; the hub need not hear of each.


def folder_fingerprint(folder: Path) -> tuple[str, str]:
    """Return hashes of the files' contents and of their modification times.

    Reading a large checkpoint whole would take longer than a cached run, so files over 4 MiB are
    sampled. The times catch a change that falls between the samples.
    """
    files = [
        (path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for path in sorted(folder.iterdir())
        if path.is_file()
        and not path.name.startswith((".", "scores.sqlite", "replies.sqlite", "vectors.sqlite"))
        for status in [path.stat()]
    ]
    return _fingerprint(tuple(files))


@lru_cache(maxsize=256)  # A loaded model is identified again for every question.
def _fingerprint(files: tuple[tuple[Path, int, int, int], ...]) -> tuple[str, str]:
    contents, times = hashlib.sha256(), hashlib.sha256()
    for path, size, modified, _ in files:
        contents.update(f"{path.name}:{size}:".encode())
        times.update(f"{modified}:".encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(_BLOCK_BYTES, size // _BLOCKS_PER_FILE)):
                file.seek(offset)
                contents.update(file.read(_BLOCK_BYTES))
    return contents.hexdigest(), times.hexdigest()


def hub_commit(model: str, revision: str | None) -> str:
    """Return the commit that a revision names: the hub's word, or else the downloaded copy's."""
    return hub_snapshot(model, revision).name


def hub_snapshot(model: str, revision: str | None) -> Path:
    """Return the folder of a revision's downloaded files, among which is its configuration."""
    return _hub_snapshot(model, revision, int(time.monotonic() // _HUB_ANSWER_LIFE_SECONDS))


@lru_cache(maxsize=256)
def _hub_snapshot(model: str, revision: str | None, _period: int) -> Path:
    found = hub_file(model, revision, CONFIG) or hub_file(model, revision, ADAPTER_CONFIG)
    if found is None:
        raise OSError(
            f"its repository has neither {CONFIG} nor {ADAPTER_CONFIG}. Name a model in "
            "transformers' format; GGUF files run behind a server."
        )
    return found.parent


def hub_file(model: str, revision: str | None, name: str) -> Path | None:
    """Download one file, or return None if the repository has none of that name."""
    hub = import_extra("huggingface_hub", extra="torch", purpose="Running a local model")
    errors = import_extra("huggingface_hub.errors", extra="torch", purpose="Running a local model")
    try:
        return Path(
            hub.hf_hub_download(model, name, revision=revision, etag_timeout=_HUB_TIMEOUT_SECONDS)
        )
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:
        unreachable = isinstance(error, errors.LocalEntryNotFoundError)
        # A copy that was downloaded earlier records the files that it lacks.
        if unreachable and hub.try_to_load_from_cache(model, name, revision=revision) is not None:
            return None
        raise (ConnectionError if unreachable else OSError)(
            f"it is not a folder, and the hub did not provide it ({type(error).__name__}). Check "
            "the name, the revision and the connection; for a gated model run `hf auth login`."
        ) from error
