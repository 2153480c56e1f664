"""Pool files."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from .._readers.files import read_text
from .._storage.contents import FilePath
from .._storage.errors import ReadError

AUTO = "auto"  # In place of the classes: take them from the files.
# These describe the task. Every other key above the first model is a default for each model.
TASK_KEYS = ("classes", "ordered", "instruction", "pairwise", "match", "cross_score")


class Pool(NamedTuple):
    specs: list[dict[str, Any]]
    task: dict[str, Any]


def read_pool(file: FilePath) -> Pool:
    """Return the ``[[models]]`` of a pool file, and what it says of the task."""
    path = Path(file).expanduser()
    try:
        defaults = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ReadError(f"{path}: not valid TOML ({error}). Mend that line.") from None
    models = defaults.pop("models", None)
    if not isinstance(models, list) or not models:
        raise ReadError(f'{path}: lists no models. Start each with [[models]] and model = "name".')
    task = {key: defaults.pop(key) for key in TASK_KEYS if key in defaults}
    specs = [{**defaults, **(m if isinstance(m, dict) else {"model": m})} for m in models]
    for settings, key in [(task, "classes"), *((spec, "examples") for spec in specs)]:
        if isinstance(settings.get(key), str) and settings[key] != AUTO:
            settings[key] = path.parent / settings[key]
    return Pool(specs, task)
