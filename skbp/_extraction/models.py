"""One model during a call: its back end, what identifies it, and the lock on it."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .cache import ScoreCache
from .specs import Loader

# Back ends that stay loaded, each with its lock, by their settings.
Kept = dict[str, tuple[Any, threading.Lock]]


class Model:
    """Shared by all the columns that come from one load."""

    def __init__(self, loader: Loader, kept: Kept | None) -> None:
        self.loader = loader
        self.backend, self.lock = loader.build(), threading.Lock()
        self.is_kept = kept is not None and not loader.remote
        if kept is not None and self.is_kept:
            self.backend, self.lock = kept.setdefault(loader.settings, (self.backend, self.lock))
        self.identity: str | None = None
        self.error: Exception | None = None  # Why it cannot run. Its cache may still serve.
        self.is_classifier = self.offers("classify") and not self.offers("score")
        self.has_run = False
        self._needs_identity = False

    def offers(self, method: str) -> bool:
        return hasattr(self.backend, method)

    def identify(self, cache: ScoreCache) -> None:
        """Find out which model this is, from the back end or else from the last time."""
        with self.lock:
            self.identity = self._ask("identity")
        if self.identity is not None:
            cache.remember(self.loader.settings, self.identity)
        elif isinstance(self.error, ConnectionError):
            self.identity = cache.recall(self.loader.settings)
        if self.identity is not None and self.offers("is_classifier"):
            subject = f"is a classifier: {self.identity}"
            known = cache.recall(subject)
            if known is None and self.error is None:
                with self.lock:
                    answer = self._ask("is_classifier")
                if answer is not None:
                    cache.remember(subject, known := str(bool(answer)))
            self.is_classifier = known == "True"

    @contextmanager
    def running(self) -> Iterator[Any]:
        """Lend the back end to this thread alone."""
        with self.lock:
            if self._needs_identity and self.backend.identity() != self.identity:
                raise OSError("it changed during the run. Run again.")
            self.has_run, self._needs_identity = True, False
            yield self.backend

    def release(self) -> None:
        """Free the weights, before the next model loads."""
        if self.has_run and not self.is_kept and not self.loader.remote:
            self.backend = self.loader.build()
            self.has_run, self._needs_identity = False, True
            if self.loader.takes_device:  # Weights hang in cycles. For others it is not worth it.
                gc.collect()

    def _ask(self, method: str) -> Any:
        try:
            return getattr(self.backend, method)()
        except ImportError:
            raise
        except Exception as error:
            self.error = error
            return None
