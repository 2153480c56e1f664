"""Scores on disk, one row per prompt.

SQLite gives atomic batches and locking between processes. Its default journal is kept because the
write-ahead log does not work on network file systems.
"""

import hashlib
import os
import sqlite3
import struct
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .backends import Request, Score
from .errors import ExtractionError

CACHE_FORMAT = 1
_KEYS_PER_QUERY = 900  # Old SQLite builds allow 999 parameters.
_LOCK_PATIENCE_SECONDS = 120


def request_key(identity: str, request: Request) -> bytes:
    """Return the key of a score. Lengths are hashed too, so no two requests read alike."""
    prompt, labels = request
    text = "".join([f"{len(part)}:{part}" for part in (identity, prompt, *labels)])
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


class ScoreCache:
    """The cache in a folder or, given None, one that lasts for a single run."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self.path = None if folder is None else Path(folder).expanduser() / "scores.sqlite"
        with self._explained():
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path or ":memory:", timeout=_LOCK_PATIENCE_SECONDS)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version > CACHE_FORMAT:
                raise ExtractionError(
                    f"The cache {self.path} was written by a newer skbp (format {version}). "
                    "Upgrade skbp, or choose another cache folder."
                )
            if version == 0:
                self._db.executescript(f"""
                    BEGIN IMMEDIATE;
                    CREATE TABLE IF NOT EXISTS scores
                        (key BLOB PRIMARY KEY, score BLOB, checksum INTEGER) WITHOUT ROWID;
                    CREATE TABLE IF NOT EXISTS identities
                        (settings TEXT PRIMARY KEY, identity TEXT);
                    PRAGMA user_version = {CACHE_FORMAT};
                    COMMIT;
                """)

    def close(self) -> None:
        self._db.close()

    def read(self, keys: Sequence[bytes]) -> Iterator[tuple[bytes, Score]]:
        """Yield the scores that are there."""
        for start in range(0, len(keys), _KEYS_PER_QUERY):
            wanted = keys[start : start + _KEYS_PER_QUERY]
            query = f"SELECT * FROM scores WHERE key IN ({','.join('?' * len(wanted))})"
            with self._explained():
                rows = self._db.execute(query, wanted).fetchall()
            for key, packed, checksum in rows:
                # SQLite notices a broken structure, but not a changed value.
                if not isinstance(packed, bytes) or zlib.crc32(key + packed) != checksum:
                    raise self._damaged("a score fails its checksum")
                tokens, *log_probabilities = struct.unpack(f"<q{len(packed) // 8 - 1}d", packed)
                yield key, (log_probabilities, tokens)

    def write(self, scores: Mapping[bytes, Score]) -> None:
        """Store a batch, all of it or none."""
        rows = []
        for key, (log_probabilities, tokens) in scores.items():
            packed = struct.pack(f"<q{len(log_probabilities)}d", tokens, *log_probabilities)
            rows.append((key, packed, zlib.crc32(key + packed)))
        with self._explained(), self._db:
            self._db.executemany("INSERT OR REPLACE INTO scores VALUES (?, ?, ?)", rows)

    def recall_identity(self, settings: str) -> str | None:
        """Return the identity that a model with these settings last had."""
        with self._explained():
            query = "SELECT identity FROM identities WHERE settings = ?"
            row = self._db.execute(query, [_digest(settings)]).fetchone()
        return None if row is None else str(row[0])

    def remember_identity(self, settings: str, identity: str) -> None:
        if self.recall_identity(settings) == identity:
            return
        with suppress(sqlite3.OperationalError), self._db:  # A read-only cache still serves.
            query = "INSERT OR REPLACE INTO identities VALUES (?, ?)"
            self._db.execute(query, [_digest(settings), identity])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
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
            f"The cache {self.path} is damaged ({reason}). Move that file away to score afresh, "
            "or choose another cache folder."
        )


def _digest(settings: str) -> str:
    """Hash settings, which a third-party back end might let hold a secret."""
    return hashlib.sha256(settings.encode()).hexdigest()
