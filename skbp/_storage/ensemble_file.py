"""Saved ensembles: JSON and arrays in a NumPy archive, which runs no code when loaded."""

import importlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .._data.arrays import AnyArray
from .._data.stored import Stored, is_public
from .atomic import atomic_write
from .contents import FilePath, reading
from .errors import ReadError, brief
from .logits_file import check_format, load_arrays

ENSEMBLE_FORMAT = 1
# With these, predicting could run a stranger's code, or send a key and questions to their server.
_NEED_TRUST = ("trust_remote_code", "base_url", "api_key_env", "backend")


def save_ensemble(path: FilePath, estimator: Any) -> None:
    """Save any skbp estimator, or a Pipeline of them, in a format that holds only data.

    The file is replaced only once it is whole. It never holds model weights or keys.
    """
    arrays: dict[str, Any] = {"format": np.array(ENSEMBLE_FORMAT)}
    document = json.dumps(_encode(estimator, arrays))
    arrays["ensemble"] = np.frombuffer(document.encode(), dtype=np.uint8)
    with atomic_write(path) as file:
        np.savez_compressed(file, **arrays)


def load_ensemble(path: FilePath, *, trust: bool = False) -> Any:
    """Load what :func:`save_ensemble` or ``skbp fit`` saved, running no code from the file.

    A file whose extractor names a server, a back end or remote code is refused unless ``trust``
    is set, since predicting would act on those settings.
    """
    file = Path(path).expanduser()
    kind = "a saved ensemble; for a joblib dump use joblib.load"
    arrays = load_arrays(file, kind)
    check_format(file, arrays, ENSEMBLE_FORMAT)
    if "ensemble" not in arrays:
        raise ReadError(f"{file}: not a saved ensemble. Make one with `skbp fit` or save_ensemble.")
    with reading(file, kind):
        return _decode(json.loads(arrays["ensemble"].tobytes()), arrays, None if trust else file)


def _encode(value: Any, arrays: dict[str, AnyArray]) -> Any:
    from sklearn.pipeline import Pipeline

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, pd.DataFrame):
        value = value.astype(object).where(value.notna(), None).to_dict("records")
    if isinstance(value, list | set | frozenset):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, Mapping):
        return {"dict": [_encode([key, item], arrays) for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": _encode(value.tolist(), arrays)}
        name = f"array_{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if type(value) is Pipeline:
        return {"pipeline": _encode(value.steps, arrays)}
    if isinstance(value, Stored) and is_public(type(value)):
        return {"class": type(value).__name__, "state": _encode(value.__getstate__(), arrays)}
    raise ValueError(f"A {type(value).__name__} cannot be saved as plain data. Use joblib.dump.")


def _decode(node: Any, arrays: dict[str, AnyArray], untrusted: Path | None) -> Any:
    from sklearn.pipeline import Pipeline

    def inner(child: Any) -> Any:
        return _decode(child, arrays, untrusted)

    match node:
        case list():
            return [inner(item) for item in node]
        case {"tuple": items}:
            return tuple(inner(items))
        case {"dict": pairs}:
            mapping = dict(inner(pairs))
            if (
                untrusted
                and "model" in mapping
                and (risky := [k for k in _NEED_TRUST if mapping.get(k)])
            ):
                raise ReadError(
                    f"{untrusted}: model {brief(mapping['model'])} sets {', '.join(risky)}. If you "
                    "trust the file's author, load it with trust=True (--trust)."
                )
            return mapping
        case {"objects": items}:
            return np.fromiter(inner(items), dtype=object)
        case {"array": name}:
            return arrays[name]
        case {"pipeline": steps}:
            return Pipeline(inner(steps))
        case {"class": name, "state": state}:
            return _restore(name, inner(state))
        case dict():
            raise ValueError(f"unknown entry {brief(list(node))}")
    return node


def _restore(name: str, state: dict[str, Any]) -> Stored:
    package = importlib.import_module("skbp")
    cls = getattr(package, name) if name in package.__all__ else None
    if not (isinstance(cls, type) and issubclass(cls, Stored)):
        raise ValueError(
            f"it holds a {brief(name)}, which this skbp lacks; a newer one may have it"
        )
    restored = object.__new__(cls)
    restored.__setstate__(state)
    return restored
