"""Finding data files, and opening them as text."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from charset_normalizer import from_bytes

from .._storage.contents import FilePath, load_bytes, open_bytes
from .._storage.errors import ReadError
from .table import warn

# Other code pages are too easily mistaken for each other, so users name them.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_BYTES_TO_TELL_ENCODING = 1 << 22
_DATA_SUFFIXES = (
    ".arrow .csv .eval .feather .json .jsonl .ndjson .npz .parquet .tsv .xls .xlsm .xlsx"
)
_METADATA_FILES = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
_NAME_ENCODING = "Save it as UTF-8, or name its encoding with encoding= (--encoding)."


def visible_files(path: FilePath) -> list[Path]:
    """Return the file itself, or the files under a folder that are not hidden, in a fixed order."""
    root = Path(path).expanduser()
    if not os.path.exists(root):
        raise ReadError(f"{root}: there is no such file or folder. Check the path.")
    if not root.is_dir():
        return [root]
    hidden = (".", "~$", "__MACOSX")
    return [
        file
        for file in sorted(root.rglob("*"))
        if file.is_file() and not any(x.startswith(hidden) for x in file.relative_to(root).parts)
    ]


def data_files(path: FilePath) -> list[Path]:
    """Return the file itself, or the data files under a folder, in a fixed order."""
    files, root = visible_files(path), Path(path).expanduser()
    if root.is_dir() and not (files := list(filter(holds_data, files))):
        raise ReadError(f"{root}: holds no file with any of the endings {_DATA_SUFFIXES}.")
    return files


def holds_data(file: Path) -> bool:
    if suffix(file) == ".txt":  # Mostly notes, but some data sets keep JSON under this name.
        return file.stat().st_size > 0 and load_bytes(file, first=64).lstrip().startswith(b'{"')
    return suffix(file) in _DATA_SUFFIXES.split() and file.name not in _METADATA_FILES


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def read_text(path: Path, encoding: str | None = None) -> str:
    with open_bytes(path) as stream, as_text_stream(path, stream, encoding) as text:
        return text.read().removeprefix("\ufeff")


@contextmanager
def as_text_stream(path: Path, stream: IO[bytes], encoding: str | None) -> Iterator[IO[str]]:
    """Decode a stream as it is read, with plain line ends."""
    encoding = encoding or _encoding_of(path, stream.read(_BYTES_TO_TELL_ENCODING))
    stream.seek(0)
    try:
        is_utf_8 = codecs.lookup(encoding).name == "utf-8"
    except LookupError:
        raise ReadError(f"There is no encoding {encoding!r}. Try 'utf-8' or 'cp1252'.") from None
    try:
        yield io.TextIOWrapper(stream, "utf-8-sig" if is_utf_8 else encoding)
    except UnicodeError:
        raise ReadError(
            f"{path}: this is not {encoding} text; it may be binary or cut short. {_NAME_ENCODING}"
        ) from None


def _encoding_of(path: Path, head: bytes) -> str:
    is_wide = head.startswith((codecs.BOM_LE, codecs.BOM_BE, codecs.BOM_UTF32_BE))
    if len(head) == _BYTES_TO_TELL_ENCODING and not is_wide:  # It may end inside a character.
        head = head.rstrip(bytes(range(128, 256)))
    # A longer chunk would take UTF-8 with many formulas for a mess.
    found = from_bytes(
        head, steps=1, chunk_size=16, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None or (b"\0" in head and not is_wide):
        raise ReadError(f"{path}: binary data, or text in an unknown encoding. {_NAME_ENCODING}")
    if found.encoding == "cp1252":
        warn(f"{path}: read as Windows-1252, which is a guess. {_NAME_ENCODING}")
    return "utf-8" if found.encoding == "ascii" else found.encoding
