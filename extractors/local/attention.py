"""Attention over requests that lie end to end in one row.

Each request gathers the keys that it may see: those of its own tokens, and those of the start that
it shares with the request before it. A CPU attends request by request, which wastes no arithmetic.
An accelerator attends to all of them in one padded call.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import torch
from transformers import AttentionInterface

from .tensors import additive, on, padded
from .tree import ancestry

# By attention layer, as (tokens, heads, width)
KeysAndValues = dict[torch.nn.Module, tuple[torch.Tensor, torch.Tensor]]

_NAME = "skbp_packed"
_MASK_ALIGNMENT = 16  # CUDA's fused kernel would otherwise pad the mask in every layer.


class Span(NamedTuple):
    """One request's place in the row. Its nodes are its context and then its tree of labels."""

    columns: range  # Where its last nodes are fed; the others are shared.
    keys: list[int]  # Each node's place among the stored keys followed by the row's
    positions: list[int]
    ends: list[int]  # As in Tree


class _Group:
    """Spans that attend in one call. A short one repeats its last query."""

    def __init__(self, spans: Sequence[Span], device: torch.device, step: int) -> None:
        width = max(len(span.columns) for span in spans)
        steps = [[min(i, len(span.columns) - 1) for i in range(width)] for span in spans]
        pairs = list(zip(spans, steps, strict=True))
        self.queries = on(device, [[span.columns[i] for i in row] for span, row in pairs])
        self.nodes = on(
            device, [[len(span.keys) - len(span.columns) + i for i in row] for span, row in pairs]
        )
        self.keys = padded([span.keys for span in spans], device, step=step)
        self.positions = padded([span.positions for span in spans], device, step=step)
        self.ends = padded([span.ends for span in spans], device, step=step)
        self.real = on(
            device, [(row, i) for row, span in enumerate(spans) for i in range(len(span.columns))]
        ).unbind(1)
        self._masks: dict[int | None, torch.Tensor] = {}

    def mask(self, window: int | None, dtype: torch.dtype) -> torch.Tensor:
        if window not in self._masks:
            visible = ancestry(self.nodes, self.ends)
            if window:
                oldest = self.positions.gather(1, self.nodes) - window
                visible &= self.positions[:, None] > oldest[:, :, None]
            self._masks[window] = additive(visible, dtype)[:, None]
        return self._masks[window]


class Row:
    """The attention of one pass. It reads ``stored``, and keeps the keys listed in ``to_keep``."""

    def __init__(
        self, spans: Sequence[Span], stored: KeysAndValues, to_keep: list[int], batched: bool
    ) -> None:
        self.spans, self.stored, self.to_keep, self.batched = spans, stored, to_keep, batched
        self.kept: KeysAndValues = {}
        self._indices: dict[torch.device, tuple[list[_Group], torch.Tensor]] = {}

    def indices(self, device: torch.device) -> tuple[list[_Group], torch.Tensor]:
        """Return the groups and ``to_keep`` on a layer's device, of which there may be several."""
        if device not in self._indices:
            groups = (
                [_Group(self.spans, device, _MASK_ALIGNMENT)]
                if self.batched
                else [_Group([span], device, 1) for span in self.spans]
            )
            self._indices[device] = groups, on(device, self.to_keep)
        return self._indices[device]


_ROW: ContextVar[Row] = ContextVar("row")


@contextmanager
def attending(configs: Sequence[Any], row: Row) -> Iterator[None]:
    """Make the models with these configurations attend as ``row`` says, for one pass."""
    usual, token = [config._attn_implementation for config in configs], _ROW.set(row)
    try:
        # What set_attn_implementation does, without its walk over every module.
        for config in configs:
            config._attn_implementation = _NAME
        yield
    finally:
        _ROW.reset(token)
        for config, name in zip(configs, usual, strict=True):
            config._attn_implementation = name


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: Any,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    s_aux: torch.Tensor | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Take (1, heads, tokens, width) and return (1, tokens, heads, width)."""
    row = _ROW.get()
    groups, to_keep = row.indices(query.device)
    query, key, value = (x[0].transpose(0, 1) for x in (query, key, value))
    if row.stored:
        earlier_keys, earlier_values = row.stored[module]
        key, value = torch.cat([earlier_keys, key]), torch.cat([earlier_values, value])
    row.kept[module] = _rows(key, to_keep), _rows(value, to_keep)
    plain = softcap is None and s_aux is None
    # Only the CPU's fused kernel takes a mask together with fewer key heads than query heads.
    grouped = plain and not row.batched
    if not grouped:
        key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], 1) for x in (key, value))
    parts = []
    for group in groups:
        q, k, v = (
            _rows(x, index).transpose(1, 2)
            for x, index in ((query, group.queries), (key, group.keys), (value, group.keys))
        )
        mask = group.mask(sliding_window, q.dtype)
        if plain:
            attended = torch.nn.functional.scaled_dot_product_attention(
                q, k, v, attn_mask=mask, scale=scaling, enable_gqa=grouped
            )
        else:
            attended = _weights(q, k, mask, scaling, softcap, s_aux).to(v.dtype) @ v
        attended = attended.transpose(1, 2)
        parts.append(attended[group.real] if row.batched else attended[0])
    return torch.cat(parts)[None], None


def _rows(values: torch.Tensor, index: torch.Tensor) -> torch.Tensor:
    return torch.unflatten(values.index_select(0, index.flatten()), 0, index.shape)


def _weights(
    query: torch.Tensor, key: torch.Tensor, mask: torch.Tensor,
    scaling: float | None, softcap: float | None, sinks: torch.Tensor | None,
) -> torch.Tensor:  # fmt: skip
    """Spell out what no fused kernel does: a cap on the logits, or a sink that takes weight."""
    scores = query @ key.mT * (scaling or query.shape[3] ** -0.5)
    scores = (torch.tanh(scores / softcap) * softcap if softcap else scores) + mask
    if sinks is not None:
        scores = torch.cat([scores, sinks.view(-1, 1, 1).expand(*scores.shape[:3], 1)], -1)
    return scores.softmax(-1, dtype=torch.float32)[..., : key.shape[2]]


AttentionInterface.register(_NAME, _attention)
