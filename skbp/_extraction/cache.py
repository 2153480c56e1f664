"""Scores, written replies and vectors on disk, one row per request.

SQLite gives atomic batches and locking between processes. Its default journal is kept because the
write-ahead log does not work on network file systems.
"""

import hashlib
import json
import os
import sqlite3
import struct
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from .._data.arrays import Floats
from ..backends import Reply, Score
from .errors import ExtractionError

Folder = str | os.PathLike[str] | None

_KEYS_PER_QUERY = 900  # Old SQLite builds allow 999 parameters.
_LOCK_PATIENCE_SECONDS = 120


def request_key(parts: Iterable[str]) -> bytes:
    """Return the key of a request. Lengths are hashed too, so no two requests read alike."""
    text = "".join([f"{len(part)}:{part}" for part in parts])
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


class _CacheFile:
    """A database in a folder or, given None, one that lasts for a single run."""

    name: str
    format: int
    schema: str

    def __init__(self, folder: Folder) -> None:
        self.path = None if folder is None else Path(folder).expanduser() / f"{self.name}.sqlite"
        self._lock = threading.Lock()
        with self._in_use():
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(
                self.path or ":memory:", timeout=_LOCK_PATIENCE_SECONDS, check_same_thread=False
            )
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > self.format:
                raise ExtractionError(
                    f"The cache {self.path} was written by a newer skbp (format {version}). "
                    "Upgrade skbp, or choose another cache folder."
                )
            if version == 0:
                self._db.executescript(
                    f"BEGIN IMMEDIATE; {self.schema} PRAGMA user_version = {self.format}; COMMIT;"
                )

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _rows(self, keys: Sequence[bytes]) -> Iterator[Any]:
        """Yield the key, the record and any further columns of the rows with these keys."""
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            wanted = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT * FROM {self.name} WHERE key IN ({','.join('?' * len(wanted))})"
            with self._in_use():
                rows = self._db.execute(query, wanted).fetchall()
            for key, record, checksum, *rest in rows:
                # SQLite notices a broken structure, but not a changed value.
                if not isinstance(record, bytes) or zlib.crc32(key + record) != checksum:
                    raise self._damaged("a record fails its checksum")
                yield key, record, *rest

    def _store(self, records: Mapping[bytes, bytes], *rest: Any) -> None:
        """Store a batch, all of it or none."""
        rows = [(key, record, zlib.crc32(key + record), *rest) for key, record in records.items()]
        query = f"INSERT OR REPLACE INTO {self.name} VALUES (?, ?, ?{', ?' * len(rest)})"
        if rows:
            with self._in_use(), self._db:
                self._db.executemany(query, rows)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (OSError, sqlite3.OperationalError) as error:
            raise ExtractionError(
                f"Cannot use the cache {self.path}: {error}. Check the folder's permissions and "
                "free space, or choose another cache folder."
            ) from error
        except sqlite3.DatabaseError as error:
            raise self._damaged(str(error)) from error

    def _damaged(self, reason: str) -> ExtractionError:
        return ExtractionError(
            f"The cache {self.path} is damaged ({reason}). Move that file away to start afresh, "
            "or choose another cache folder."
        )


class ScoreCache(_CacheFile):
    """Log-probabilities, and what is known of each model for when it cannot be reached."""

    name, format = "scores", 1
    schema = """
        CREATE TABLE IF NOT EXISTS scores
            (key BLOB PRIMARY KEY, score BLOB, checksum INTEGER) WITHOUT ROWID;
        CREATE TABLE IF NOT EXISTS identities (settings TEXT PRIMARY KEY, identity TEXT);
    """

    def read(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, Score]]:
        """Yield the scores that are there."""
        for key, packed in self._rows(keys):
            tokens, *log_probabilities = struct.unpack(f"<q{len(packed) // 8 - 1}d", packed)
            yield key, (log_probabilities, tokens)

    def write(self, scores: Mapping[bytes, Score]) -> None:
        self._store({k: struct.pack(f"<q{len(v)}d", n, *v) for k, (v, n) in scores.items()})

    def recall(self, subject: str) -> str | None:
        """Return what was last remembered of a subject, such as the identity of some settings."""
        with self._in_use():
            query = "SELECT identity FROM identities WHERE settings = ?"
            row = self._db.execute(query, [_digest(subject)]).fetchone()
        return None if row is None else str(row[0])

    def remember(self, subject: str, fact: str) -> None:
        if self.recall(subject) == fact:
            return
        # A read-only cache still serves.
        with self._in_use(), suppress(sqlite3.OperationalError), self._db:
            query = "INSERT OR REPLACE INTO identities VALUES (?, ?)"
            self._db.execute(query, [_digest(subject), fact])


class ReplyCache(_CacheFile):
    """Whole replies, each with the token limit under which it was written."""

    name, format = "replies", 1
    schema = """
        CREATE TABLE IF NOT EXISTS replies
            (key BLOB, reply BLOB, checksum INTEGER, max_tokens INTEGER,
             PRIMARY KEY (key, max_tokens));
    """

    def __init__(self, folder: Folder, max_tokens: int) -> None:
        super().__init__(folder)
        self.max_tokens = int(max_tokens)

    def read(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, Reply]]:
        """Yield the replies that this limit would give: one that ended in time is such a reply."""
        found = {}
        for key, record, limit in self._rows(keys):
            reply = Reply(**json.loads(record))
            in_time = not reply.cut_off and min(reply.tokens or limit, limit) <= self.max_tokens
            if limit == self.max_tokens or (in_time and key not in found):
                found[key] = reply
        yield from found.items()

    def write(self, replies: Mapping[bytes, Reply]) -> None:
        records = {key: json.dumps(reply._asdict()).encode() for key, reply in replies.items()}
        self._store(records, self.max_tokens)


class VectorCache(_CacheFile):
    """Each text's vector, in single precision."""

    name, format = "vectors", 1
    schema = """
        CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB, checksum INTEGER);
    """

    def read(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, Floats]]:
        for key, packed in self._rows(keys):
            yield key, np.frombuffer(packed, "<f4")

    def write(self, vectors: Mapping[bytes, Floats]) -> None:
        self._store({key: vector.astype("<f4").tobytes() for key, vector in vectors.items()})


def _digest(subject: str) -> str:
    """Hash a subject, since a third-party back end might let its settings hold a secret."""
    return hashlib.sha256(subject.encode(errors="surrogatepass")).hexdigest()
