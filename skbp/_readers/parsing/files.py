"""Finding data files, and decoding their text."""

import os
import re
import warnings
from pathlib import Path

from charset_normalizer import from_bytes

from ..._storage.contents import FilePath, load_bytes
from ..._storage.errors import ReadError
from ..._warnings import ReadWarning

# Other code pages are too easily mistaken for each other, so users name them.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_DATA_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".json", ".jsonl", ".ndjson"} | {
    ".parquet", ".arrow", ".feather", ".npz",
}  # fmt: skip
_METADATA_FILES = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}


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
    if root.is_dir() and not (files := list(filter(_holds_data, files))):
        raise ReadError(f"{root}: holds no file ending in {', '.join(sorted(_DATA_SUFFIXES))}.")
    return files


def _holds_data(file: Path) -> bool:
    if suffix(file) == ".txt":  # Mostly notes, but some data sets keep JSON under this name.
        return file.stat().st_size > 0 and load_bytes(file, first=64).lstrip().startswith(b'{"')
    return has_data_suffix(file)


def has_data_suffix(file: Path) -> bool:
    return suffix(file) in _DATA_SUFFIXES and file.name not in _METADATA_FILES


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def decode(path: Path, data: bytes, encoding: str | None) -> str:
    """Return the text, with plain line ends."""
    remedy = "Save it as UTF-8, or name its encoding with encoding= (--encoding)."
    if encoding is None:
        # A longer sample would take UTF-8 with many formulas for a mess.
        found = from_bytes(
            data, steps=1, chunk_size=16, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        ).best()
        if found is None:
            raise ReadError(f"{path}: binary data, or text in an unknown encoding. {remedy}")
        if (encoding := found.encoding) == "cp1252":
            message = f"{path}: read as Windows-1252, which is a guess. {remedy}"
            warnings.warn(message, ReadWarning, stacklevel=2)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ReadError(f"There is no encoding {encoding!r}. Try 'utf-8' or 'cp1252'.") from None
    except UnicodeError as error:
        raise ReadError(
            f"{path}, byte {getattr(error, 'start', 0)}: this is not {encoding} text; it may be "
            f"binary or cut short. {remedy}"
        ) from None
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise ReadError(f"{path}, line {line}: holds a NUL, as binary data does. {remedy}")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
