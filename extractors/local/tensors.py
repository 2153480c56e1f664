"""Putting lists of numbers on a model's device."""

from collections.abc import Sequence
from typing import Any

import torch


def is_accelerator(device: torch.device) -> bool:
    """Tell whether launching an operator costs more than some wasted arithmetic."""
    return device.type != "cpu"


def device_of(model: Any) -> torch.device:
    """Return where a model takes its input. Offloaded weights lie on no device until they run."""
    if model.device.type != "meta":
        return torch.device(model.device)
    hooks = (getattr(module, "_hf_hook", None) for module in model.modules())
    places = (getattr(hook, "execution_device", None) for hook in hooks)
    return torch.device(next(place for place in places if place is not None))


def on(device: Any, values: Sequence[Any]) -> torch.Tensor:
    """Copy integers to a device without waiting for the work that is queued there."""
    return torch.tensor(values, dtype=torch.long).to(device, non_blocking=device.type == "cuda")


def padded(
    rows: Sequence[Sequence[int]], device: Any, *, fill: int = 0, left: bool = False, step: int = 1
) -> torch.Tensor:
    """Stack rows, padded to a multiple of ``step``."""
    width = -(-max(map(len, rows)) // step) * step
    gaps = [[fill] * (width - len(row)) for row in rows]
    return on(
        device, [[*g, *row] if left else [*row, *g] for row, g in zip(rows, gaps, strict=True)]
    )


def mask_of(rows: Sequence[Sequence[int]], device: Any, *, left: bool = False) -> torch.Tensor:
    """Return 1 where ``padded`` rows hold a token, and 0 in their padding."""
    return padded([[1] * len(row) for row in rows], device, left=left)


def additive(visible: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Turn a boolean attention mask into one that is added to the logits."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
