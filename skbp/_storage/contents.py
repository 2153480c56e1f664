"""The bytes of a file, within the limits."""

import gzip
import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from . import limits
from .errors import ReadError

FilePath = str | os.PathLike[str]

_GZIP = b"\x1f\x8b"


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


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that is within the limit, gunzipped if need be, as a stream that can rewind."""
    with ExitStack() as opened:
        with reading(path, "a file"):
            stream: Any = opened.enter_context(path.open("rb"))
            if not stream.seekable():  # A pipe
                stream = io.BufferedReader(io.BytesIO(stream.read(limits.MAX_BYTES + 1)))
            size = stream.seek(0, os.SEEK_END)
            limits.check_size(path, size)
            stream.seek(0)
            if stream.peek(2).startswith(_GZIP):  # Measured first, so that a bomb is never held.
                stream = gzip.GzipFile(fileobj=stream)
                limits.check_size(path, size := stream.seek(limits.MAX_BYTES + 1))
                stream.seek(0)
        if not size:
            raise ReadError(f"{path}: the file is empty. Check that it was saved in full.")
        yield stream


def load_bytes(path: Path, first: int | None = None) -> bytes:
    """Return a file's contents, or its first bytes, gunzipped if need be."""
    if first is None:
        with open_bytes(path) as stream:
            return stream.read()
    with reading(path, "a file"), path.open("rb") as raw:
        return (gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw).read(first)


def check_archive(name: object, archive: zipfile.ZipFile) -> None:
    """Refuse a zip that would unpack past the limit; zipfile holds members to these sizes."""
    limits.check_size(name, sum(member.file_size for member in archive.infolist()))
