"""Cutting a queue into batches under a budget, which shrinks when memory runs out."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

from .tensors import is_accelerator

Item = TypeVar("Item")
Result = TypeVar("Result")

_GPU_BATCH_TOKENS = 8192
# Only CUDA's own allocator has an exception class for this; the others have messages.
_NO_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "_alloc_failed")
_SWITCHING = threading.Lock()
_cudnn_was_on: list[bool] = []  # For each batch under way, the setting that it found


class Budget:
    """The most tokens in a batch."""

    def __init__(self, tokens: int | None, device: torch.device, on_a_cpu: int) -> None:
        self.tokens = int(tokens or (_GPU_BATCH_TOKENS if is_accelerator(device) else on_a_cpu))

    def run(
        self,
        queue: Sequence[Item],
        take: Callable[[Sequence[Item], int], tuple[int, int]],
        compute: Callable[[Sequence[Item]], Sequence[Result]],
    ) -> Iterator[dict[int, Result | Exception]]:
        """Yield each batch's results by position. ``take`` gives its size and its tokens."""
        done = 0
        while done < len(queue):
            size, tokens = take(queue[done:], self.tokens)
            results = unless_out_of_memory(compute, queue[done : done + size])
            if results is None and size > 1:
                self.tokens = min(tokens, self.tokens) // 2
                continue
            if results is None:
                yield {done: MemoryError("out of memory. Use device_map or a smaller dtype.")}
            else:
                yield dict(enumerate(results, done))
            done += size


def unless_out_of_memory(compute: Callable[[Sequence[Item]], Any], items: Sequence[Item]) -> Any:
    """Return the result of a pass, or None if memory ran out."""
    try:
        with torch.inference_mode(), _without_cudnn_attention():
            return compute(items)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
    torch.cuda.empty_cache()
    return None


def is_out_of_memory(error: Exception) -> bool:
    is_typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
    return is_typed or any(sign in str(error).lower() for sign in _NO_MEMORY)


@contextmanager
def _without_cudnn_attention() -> Iterator[None]:
    """cuDNN builds a plan for every new shape, and ours differ in every batch and step.

    The switch is the whole process's, so the last thread to leave puts it back.
    """
    with _SWITCHING:
        _cudnn_was_on.append(torch.backends.cuda.cudnn_sdp_enabled())  # type: ignore[no-untyped-call]
        torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        with _SWITCHING:
            torch.backends.cuda.enable_cudnn_sdp(_cudnn_was_on.pop())
