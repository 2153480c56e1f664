"""From a path to bytes and text."""

import codecs
import gzip
import os
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .._storage import limits
from .._storage.errors import ReadError

FilePath = str | os.PathLike[str]

_DATA_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".json", ".jsonl", ".ndjson"} | {
    ".parquet", ".arrow", ".feather", ".npz",
}  # fmt: skip
_METADATA_FILES = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
_MARKS = (  # UTF-32's mark starts with UTF-16's.
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8_CHARACTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|[\xe2-\xef][\x80-\xbf]{2}")
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}")  # Western text never has such runs of accents.


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Report whatever a third-party parser raises on a bad file as our own error."""
    try:
        yield
    except ReadError:
        raise
    except Exception as error:
        detail = " ".join(str(error).split())[:200] or type(error).__name__
        raise ReadError(
            f"{name}: cannot be read as {kind} ({detail}). If it is cut short or damaged, copy or "
            "export it again."
        ) from error


def data_files(path: FilePath) -> list[Path]:
    """Return the file itself, or the data files under a folder, in a fixed order."""
    root = Path(path).expanduser()
    if not os.path.exists(root):
        raise ReadError(f"{root}: there is no such file or folder. Check the path.")
    if not root.is_dir():
        return [root]
    found = [
        file
        for file in sorted(root.rglob("*"))
        if file.is_file()
        and Path(file.name.lower().removesuffix(".gz")).suffix in _DATA_SUFFIXES
        and file.name not in _METADATA_FILES
        and not any(
            part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(root).parts
        )
    ]
    if not found:
        raise ReadError(f"{root}: holds no file ending in {', '.join(sorted(_DATA_SUFFIXES))}.")
    return found


def stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def load_bytes(path: Path, first: int | None = None) -> bytes:
    """Return a file's contents, or its first bytes, gunzipped if need be."""
    with reading(path, "a file"), path.open("rb") as raw:
        limits.check_size(path, os.fstat(raw.fileno()).st_size)
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        if first:
            return stream.read(first)
        chunks, size = [], 0
        while chunk := stream.read(1 << 24):
            size += len(chunk)
            limits.check_size(path, size)
            chunks.append(chunk)
    if not size:
        raise ReadError(f"{path}: the file is empty. Check that it was saved in full.")
    return b"".join(chunks)


def check_archive(name: object, archive: zipfile.ZipFile) -> None:
    """Refuse a zip that would unpack past the limit; zipfile holds members to these sizes."""
    limits.check_size(name, sum(member.file_size for member in archive.infolist()))


def decode(path: Path, data: bytes, encoding: str | None) -> str:
    """Return the text, with plain line ends."""
    encoding = encoding or _encoding(data)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ReadError(f"There is no encoding {encoding!r}. Try 'utf-8' or 'cp1252'.") from None
    except UnicodeError as error:
        raise ReadError(
            f"{path}, byte {getattr(error, 'start', 0)}: this is not {encoding} text; it may be "
            "binary or cut short. Save it as UTF-8, or name its encoding (--encoding)."
        ) from None
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise ReadError(
            f"{path}, line {line}: binary data. Save it as CSV, JSON, Excel or Parquet."
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    head = data[:200]
    for start, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if head[start::2].count(0) > len(head) / 4 and 0 not in head[1 - start :: 2]:
            return encoding
    try:
        data.decode()
    except UnicodeDecodeError:
        if not _UTF8_CHARACTER.search(data) and not _NOT_WESTERN.search(data):
            return "cp1252"
    return "utf-8"
