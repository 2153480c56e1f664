"""The project's own logits file: a NumPy archive that holds no pickle."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._data.arrays import AnyArray, Ints
from .._data.labels import UNLABELLED, check_answers
from .._data.logits import Logits, as_logits
from . import limits
from .atomic import atomic_write
from .contents import FilePath, check_archive, load_bytes, reading
from .errors import ReadError

LOGITS_FORMAT = 1


def write_logits(path: FilePath, X: Any, y: Any = None) -> None:
    """Save logits, their names and optionally the gold answers, for :func:`read_logits`.

    The file is a NumPy ``.npz`` archive, and is replaced only once it is whole. Domains and ids
    are stored as text.
    """
    X = as_logits(X)
    arrays: dict[str, Any] = {"format": np.array(LOGITS_FORMAT), "logits": X.values}
    if y is not None:
        arrays["y"] = check_answers(X, y)[0]
    for key, labels in (("models", X.models), ("domain", X.domain), ("ids", X.ids)):
        if labels is not None:
            arrays[key] = np.array(["" if x is None else str(x) for x in labels], dtype=str)
    if X.text_hashes is not None:
        arrays["text_hashes"] = np.array([-1 if x is None else x for x in X.text_hashes], np.int64)
    with atomic_write(path) as file:
        np.savez_compressed(file, **arrays)


def load_arrays(path: Path, kind: str) -> dict[str, AnyArray]:
    """Return an archive's arrays, refusing pickles and oversized contents."""
    data = load_bytes(path)
    with reading(path, kind):
        check_archive(path, zipfile.ZipFile(io.BytesIO(data)))
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            return {key: np.asarray(archive[key]) for key in archive.files}


def check_format(path: Path, arrays: dict[str, AnyArray], newest: int) -> None:
    version = arrays.get("format", np.array(1))
    if version.shape or version.dtype.kind not in "iu" or version > newest:
        raise ReadError(
            f"{path}: written by a newer skbp (format {version}; this release reads up to "
            f"{newest}). Upgrade skbp."
        )


def read_npz(path: Path) -> tuple[Logits, Ints]:
    """Return the logits and the gold positions."""
    arrays = load_arrays(path, "an .npz archive without pickles")
    check_format(path, arrays, LOGITS_FORMAT)
    if "logits" not in arrays:
        raise ReadError(f"{path}: has no 'logits' array, only {list(arrays)}. Use write_logits.")
    if arrays["logits"].ndim == 3:
        limits.check_shape(path, *arrays["logits"].shape)

    def column(key: str, null: object) -> Any:
        if key not in arrays:
            return None
        values = arrays[key].astype(str) if arrays[key].dtype.kind == "S" else arrays[key]
        return np.where(values.astype(object) == null, np.array(None), values.astype(object))

    try:
        X = Logits(
            arrays["logits"],
            domain=column("domain", ""),
            models=column("models", None),
            ids=column("ids", ""),
            text_hashes=column("text_hashes", -1),
        )
        y = column("y", UNLABELLED)
        return X, np.full(len(X), UNLABELLED) if y is None else check_answers(X, y)[0]
    except (ValueError, TypeError) as error:
        raise ReadError(f"{path}: {error}") from None
