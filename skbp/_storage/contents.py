"""The bytes of a file, within the limits."""

import gzip
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import limits
from .errors import ReadError

FilePath = str | os.PathLike[str]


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


def load_bytes(path: Path, first: int | None = None) -> bytes:
    """Return a file's contents, or its first bytes, gunzipped if need be."""
    with reading(path, "a file"), path.open("rb") as raw:
        limits.check_size(path, os.fstat(raw.fileno()).st_size)
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        if first:
            return stream.read(first)
        if stream is not raw and raw.seekable():  # Measured first, so that a bomb is never held.
            limits.check_size(path, stream.seek(limits.MAX_BYTES + 1))
            stream.seek(0)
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
