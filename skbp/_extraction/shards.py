"""Running a back end over many requests, here or on joblib's workers."""

import copy
import gc
import threading
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, ClassVar

from joblib import Parallel, delayed, effective_n_jobs

from .errors import Halted

Outcomes = Mapping[int, Any]

# Enough requests to sort into tight batches, few enough that their tokens take little memory.
_REQUESTS_PER_BLOCK = 1024
# A server's connections stand idle at the end of each block.
_REQUESTS_PER_REMOTE_BLOCK = 16_384
# A worker's results reach the cache when its shard ends, so this bounds what a crash loses.
_REQUESTS_PER_SHARD = 128


def call_all(
    backend: Any,
    method: str,
    request_at: Callable[[int], Any],
    count: int,
    n_jobs: int | None,
    halt: threading.Event,
) -> Iterator[Outcomes]:
    """Yield the outcomes of requests ``0 .. count - 1``, which are built only when due."""
    n_workers = effective_n_jobs(n_jobs)
    size = _REQUESTS_PER_REMOTE_BLOCK if getattr(backend, "remote", False) else _REQUESTS_PER_BLOCK
    if n_workers > 1:
        size = min(_REQUESTS_PER_SHARD, -(-count // n_workers))
    blocks = (
        (start, [request_at(index) for index in range(start, min(start + size, count))])
        for start in range(0, count, size)
        if not halt.is_set()
    )
    if n_workers == 1:
        for start, requests in blocks:
            yield from _numbered(getattr(backend, method)(requests), start, halt)
        return
    run = uuid.uuid4().hex
    parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    yield from parallel(delayed(_Worker.call)(run, backend, method, *block) for block in blocks)


def _numbered(batches: Iterable[Outcomes], start: int, halt: threading.Event) -> Iterator[Outcomes]:
    for batch in batches:
        yield _moved(batch, start)
        if halt.is_set():
            # Ctrl-C reaches only the main thread. A back end that catches it can yield once more.
            if isinstance(batches, Generator):
                with suppress(StopIteration):
                    yield _moved(batches.throw(Halted()), start)
                batches.close()
            return


def _moved(batch: Outcomes, start: int) -> Outcomes:
    return {start + position: outcome for position, outcome in batch.items()}


class _Worker:
    """Keeps a worker's model loaded from one shard to the next, and frees it when they stop."""

    patience_seconds = 10.0
    idle: ClassVar[dict[tuple[str, int], Any]] = {}  # By run and last shard.

    @classmethod
    def call(cls, run: str, backend: Any, method: str, start: int, requests: list[Any]) -> Outcomes:
        for key in list(cls.idle):
            if key[0] == run and (loaded := cls.idle.pop(key, None)):
                backend = loaded
                break
            cls.release(key)
        else:  # Threads are handed the caller's own object, and must not share its model.
            backend = copy.deepcopy(backend)
        batches = getattr(backend, method)(requests)
        outcomes = {start + i: outcome for batch in batches for i, outcome in batch.items()}
        cls.idle[run, start] = backend
        timer = threading.Timer(cls.patience_seconds, cls.release, [(run, start)])
        timer.daemon = True
        timer.start()
        return outcomes

    @classmethod
    def release(cls, key: tuple[str, int]) -> None:
        if cls.idle.pop(key, None) is not None:
            gc.collect()
