"""Reading logits more finely than half precision holds them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import align_module_device  # type: ignore[import-untyped]

from .tensors import on

_ROWS_AT_ONCE = 16_384  # A whole head in float32 would take gigabytes.


@contextmanager
def in_float32(head: Any, tokens: Sequence[int] | None = None) -> Iterator[None]:
    """Compute a half-precision head's logits in float32: all, or those of some tokens.

    Near a logit of 20, bfloat16 moves in steps of 0.125, so that options tie.
    """

    def recompute(_: Any, given: tuple[torch.Tensor], rounded: torch.Tensor) -> torch.Tensor:
        with align_module_device(head):  # Its weights may be offloaded.
            states = given[0].to(head.weight.device, torch.float32)
            if tokens is None:
                parts = [states @ rows.float().T for rows in head.weight.split(_ROWS_AT_ONCE)]
                logits = torch.cat(parts, -1) + (0 if head.bias is None else head.bias)
                return logits.to(rounded.device)
            index = on(states.device, tokens)
            bias = 0 if head.bias is None else head.bias[index]
            exact = states @ head.weight[index].float().T + bias
        logits = rounded.float()
        return logits.index_copy_(-1, index.to(logits.device), exact.to(logits.device))

    if type(head) is torch.nn.Linear and head.weight.dtype in (torch.float16, torch.bfloat16):
        with head.register_forward_hook(recompute):
            yield
    else:
        yield
