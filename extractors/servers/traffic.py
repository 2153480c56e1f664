"""Many requests at once, so that a fault costs only the request that met it."""

import asyncio
import random
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Any

from skbp.backends import Refusal

from .errors import NoAnswerError, OutOfMoneyError

_MOST_FAILURES_IN_A_ROW = 16  # Past this the server is down, and each retry only costs time.
_HEARTBEAT_SECONDS = 0.2  # Only when it is handed a batch can the caller store it, or stop.
_GRACE_SECONDS = 2.0  # After Ctrl-C, requests under way are paid for and may be about to end.


class _Queue:
    """The requests that are due, and the decision to give up on the server."""

    def __init__(self, requests: Sequence[Any]) -> None:
        self.requests = requests
        self.due = deque(range(len(requests)))
        self.failures_in_a_row = 0
        self.has_answered = False
        self.fatal: Exception | None = None

    def record(self, outcome: Any) -> None:
        # A model that has shown that it can answer may well fail to on some prompts.
        excused = self.has_answered and isinstance(outcome, NoAnswerError)
        if isinstance(outcome, OutOfMoneyError):
            self._give_up(outcome)
        elif isinstance(outcome, Refusal):
            self.failures_in_a_row = 0
        elif isinstance(outcome, Exception) and not excused:
            self._record_failure(outcome)
        else:
            self.failures_in_a_row, self.has_answered = 0, True

    def _record_failure(self, error: Exception) -> None:
        self.failures_in_a_row += 1
        if self.failures_in_a_row == _MOST_FAILURES_IN_A_ROW // 4 and self.due:
            # Neighbouring rows are alike, so the fault may be theirs: try the shortest and others.
            size = min(len(self.due), _MOST_FAILURES_IN_A_ROW)
            shortest = min(self.due, key=lambda index: len(self.requests[index][0]))
            trials = dict.fromkeys([shortest, *random.Random(0).sample(self.due, size)])
            self.due = deque([*trials, *(index for index in self.due if index not in trials)])
        if self.failures_in_a_row == _MOST_FAILURES_IN_A_ROW:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        if self.due:
            self.due.clear()
            self.fatal = OSError(f"requests failed, so no more were sent. The last: {error}")


def ask_all(
    connection: AbstractAsyncContextManager[Any],
    ask: Callable[[Any, Any], Awaitable[Any]],
    requests: Sequence[Any],
    concurrency: int,
) -> Iterator[dict[int, Any]]:
    """Yield what ``ask(connection, request)`` returns for each request, as they finish.

    Tasks are used in place of threads because one that hangs can be cancelled.
    """
    queue, exits = _Queue(requests), AsyncExitStack()
    workers: set[asyncio.Task[None]] = set()
    finished: dict[int, Any] = {}

    async def work() -> None:
        while queue.due:
            index = queue.due.popleft()
            finished[index] = outcome = await ask(opened, requests[index])
            queue.record(outcome)
            if isinstance(outcome, Exception):
                return  # So that the caller hears of it at once.

    async def collect(seconds: float, until: str) -> dict[int, Any]:
        done, _ = await asyncio.wait(workers, timeout=seconds, return_when=until)
        for worker in done:
            workers.remove(worker)
            worker.result()
        return {index: finished.pop(index) for index in list(finished)}

    async def close() -> None:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
        await exits.aclose()

    with asyncio.Runner() as runner:
        opened = runner.run(exits.enter_async_context(connection))
        try:
            while queue.due or workers:
                for _ in range(min(concurrency - len(workers), len(queue.due))):
                    workers.add(runner.get_loop().create_task(work()))
                yield runner.run(collect(_HEARTBEAT_SECONDS, asyncio.FIRST_COMPLETED))
        except KeyboardInterrupt:
            queue.due.clear()
            if workers:
                yield runner.run(collect(_GRACE_SECONDS, asyncio.ALL_COMPLETED))
            raise
        finally:
            runner.run(close())
    if queue.fatal:
        raise queue.fatal
