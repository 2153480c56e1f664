"""The container of all our files: a versioned NumPy archive that holds no pickle."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from .._data.arrays import AnyArray
from . import limits
from .atomic import atomic_write
from .contents import FilePath, check_archive, load_bytes, reading
from .errors import ReadError

_OVERHEAD = 1_000  # Bytes of header for each array, at most.


def save_arrays(path: FilePath, arrays: dict[str, Any], version: int) -> None:
    """Write an archive, unless it is too large to be read back."""
    arrays = {"format": np.array(version), **arrays}
    if (size := sum(array.nbytes + _OVERHEAD for array in arrays.values())) > limits.MAX_BYTES:
        raise ValueError(
            f"Cannot write {path}: {size / 2**20:,.0f} MiB is over the limit of "
            f"{limits.MAX_BYTES / 2**20:g} MiB for reading it back. Save it in parts, or use "
            "joblib.dump."
        )
    with atomic_write(path) as file:
        np.savez_compressed(file, **arrays)


def load_arrays(path: Path, kind: str, newest: int, main: str) -> dict[str, AnyArray]:
    """Return an archive's arrays, refusing pickles, oversized contents and newer formats.

    An archive without the ``main`` array is of another kind, whose formats are counted apart.
    """
    data = load_bytes(path)
    with reading(path, kind):
        check_archive(path, zipfile.ZipFile(io.BytesIO(data)))
        with np.load(io.BytesIO(data), allow_pickle=False) as archive:
            arrays = {key: np.asarray(archive[key]) for key in archive.files}
    version = arrays.setdefault("format", np.array(1))
    is_newer = version.shape or version.dtype.kind not in "iu" or version > newest
    if is_newer and (main in arrays or arrays.keys().isdisjoint(("logits", "ensemble"))):
        raise ReadError(
            f"{path}: written by a newer skbp (format {version}; this release reads up to "
            f"{newest}). Upgrade skbp."
        )
    return arrays


def to_json_array(document: Any) -> AnyArray:
    """Return JSON as bytes, which unlike NumPy's text pads nothing to the longest item."""
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return np.frombuffer(text.encode(errors="surrogatepass"), dtype=np.uint8)


def from_json_array(array: AnyArray) -> Any:
    return json.loads(array.tobytes())
