"""Running a back end over many requests, here or on joblib's workers."""

import copy
import gc
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import ClassVar

from joblib import Parallel, delayed, effective_n_jobs

from .backends import Backend, Batch, Request

# Enough requests to sort into tight batches, few enough that their tokens take little memory.
_REQUESTS_PER_BLOCK = 1024
# A worker's results reach the cache when its shard ends, so this bounds what a crash loses.
_REQUESTS_PER_SHARD = 128


def score_all(
    backend: Backend, request_at: Callable[[int], Request], count: int, n_jobs: int | None
) -> Iterator[Batch]:
    """Yield the outcomes of requests ``0 .. count - 1``, which are built only when due."""
    n_workers = effective_n_jobs(n_jobs)
    size = (
        _REQUESTS_PER_BLOCK if n_workers == 1 else min(_REQUESTS_PER_SHARD, -(-count // n_workers))
    )
    blocks = (
        (start, [request_at(index) for index in range(start, min(start + size, count))])
        for start in range(0, count, size)
    )
    if n_workers == 1:
        for start, requests in blocks:
            yield from _numbered(backend, start, requests)
        return
    run = uuid.uuid4().hex
    parallel = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    yield from parallel(delayed(_Worker.score)(run, backend, *block) for block in blocks)


def _numbered(backend: Backend, start: int, requests: list[Request]) -> Iterator[Batch]:
    for batch in backend.score(requests):
        yield {start + position: outcome for position, outcome in batch.items()}


class _Worker:
    """Keeps a worker's model loaded from one shard to the next, and frees it when they stop."""

    patience_seconds = 10.0
    idle: ClassVar[dict[tuple[str, int], Backend]] = {}  # By run and last shard.

    @classmethod
    def score(cls, run: str, backend: Backend, start: int, requests: list[Request]) -> Batch:
        for key in list(cls.idle):
            if key[0] == run and (loaded := cls.idle.pop(key, None)):
                backend = loaded
                break
            cls.release(key)
        else:  # Threads are handed the caller's own object, and must not share its model.
            backend = copy.deepcopy(backend)
        outcomes = {
            i: out for batch in _numbered(backend, start, requests) for i, out in batch.items()
        }
        cls.idle[run, start] = backend
        timer = threading.Timer(cls.patience_seconds, cls.release, [(run, start)])
        timer.daemon = True
        timer.start()
        return outcomes

    @classmethod
    def release(cls, key: tuple[str, int]) -> None:
        if cls.idle.pop(key, None) is not None:
            gc.collect()
