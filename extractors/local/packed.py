"""Forward passes that compute no token twice, for the model families that are tested with them.

Requests lie end to end in one row, without padding and without the start that they share. Each
attends to that start's stored keys and values and to itself; its labels share its context.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from transformers import AttentionInterface

from .padded import PaddedPass, depends_on_batch, take_packed
from .readout import Readout, logits_at
from .tokens import Encoded, Tokens, shared_start

# Their attention is plainly causal, but for a sliding window and a cap on its logits.
FAMILIES = ("gemma", "gemma2", "gemma3_text", "gpt2", "llama", "mistral", "phi3", "qwen2", "qwen3")

_KeysAndValues = dict[torch.nn.Module, tuple[torch.Tensor, torch.Tensor]]


def can_pack(model: Any) -> bool:
    native = type(model).__module__.startswith("transformers.")
    causal = not getattr(model.config, "use_bidirectional_attention", False)
    return native and causal and model.config.model_type in FAMILIES and not depends_on_batch(model)


class _Row:
    """The layout of one pass. With ``keep``, it is the prefix, and fills ``stored``."""

    def __init__(
        self, items: Sequence[Encoded], skipped: int, stored: _KeysAndValues, keep: bool
    ) -> None:
        self.skipped, self.stored, self.keep = skipped, stored, keep
        self.tokens: list[int] = []
        self.positions: list[int] = []
        self.branches: list[int] = []  # 0 in a context, otherwise the branch's number from 1
        self.spans: list[slice] = []
        self.starts: list[list[int]] = []  # Where each request's branches begin
        self._masks: dict[Any, list[torch.Tensor]] = {}
        for item in items:
            first, starts = len(self.tokens), []
            self._append(item.context[skipped:], skipped, 0)
            for number, branch in enumerate(item.branches, 1):
                starts.append(len(self.tokens))
                self._append(branch, len(item.context), number)
            self.spans.append(slice(first, len(self.tokens)))
            self.starts.append(starts)

    def _append(self, tokens: Tokens, position: int, branch: int) -> None:
        self.tokens += tokens
        self.positions += range(position, position + len(tokens))
        self.branches += [branch] * len(tokens)

    def locate(self, item: int, branch: int, step: int) -> tuple[int, int]:
        return 0, self.starts[item][branch if step else 0] + step - 1

    def masks(self, window: int | None, like: torch.Tensor) -> list[torch.Tensor]:
        """Return each request's additive mask over the prefix and itself."""
        key = (window, like.device, like.dtype)
        if key not in self._masks:
            self._masks[key] = [self._mask(span, window).to(like) for span in self.spans]
        return self._masks[key]

    def _mask(self, span: slice, window: int | None) -> torch.Tensor:
        positions = torch.tensor([*range(self.skipped), *self.positions[span]])
        branches = torch.tensor([0] * self.skipped + self.branches[span])
        distance = positions[self.skipped :, None] - positions
        visible = (distance >= 0) & ((branches == 0) | (branches == branches[self.skipped :, None]))
        return torch.where(visible & (distance < (window or len(positions))), 0.0, -torch.inf)


_ROW: ContextVar[_Row] = ContextVar("row")


def _attention(
    module: torch.nn.Module,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: Any,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Attend within each request. Tensors are (1, heads, tokens, width)."""
    row = _ROW.get()
    if row.keep:
        row.stored[module] = key, value
    output = query.new_empty(1, query.shape[2], query.shape[1], value.shape[3])
    for span, mask in zip(row.spans, row.masks(sliding_window, query), strict=True):
        keys, values = key[:, :, span], value[:, :, span]
        if row.skipped:
            earlier_keys, earlier_values = row.stored[module]
            keys, values = (
                torch.cat([earlier_keys, keys], 2),
                torch.cat([earlier_values, values], 2),
            )
        attended = _attend(query[:, :, span], keys, values, mask, scaling, softcap)
        output[:, span] = attended.transpose(1, 2)
    return output, None


def _attend(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: torch.Tensor,
    scaling: float | None, softcap: float | None,
) -> torch.Tensor:  # fmt: skip
    # Only the CPU's fused kernel takes a mask together with fewer key heads than query heads.
    grouped = query.device.type == "cpu" and softcap is None
    if not grouped:
        key, value = (x.repeat_interleave(query.shape[1] // x.shape[1], 1) for x in (key, value))
    if softcap is None:
        return torch.nn.functional.scaled_dot_product_attention(
            query, key, value, attn_mask=mask, scale=scaling, enable_gqa=grouped
        )
    scores = query @ key.mT * (scaling or query.shape[3] ** -0.5)
    weights = (torch.tanh(scores / softcap) * softcap + mask).softmax(-1, dtype=torch.float32)
    return weights.to(value.dtype) @ value


AttentionInterface.register("skbp_packed", _attention)


@contextmanager
def _only_at(layer: torch.nn.Module, columns: list[int], width: int) -> Iterator[None]:
    """Run a position-wise layer at some columns alone, where no later layer reads the others."""

    def widen(_: Any, __: Any, narrow: torch.Tensor) -> torch.Tensor:
        wide = narrow.new_zeros(1, width, narrow.shape[2])
        wide[:, columns] = narrow
        return wide

    with (
        layer.register_forward_pre_hook(lambda _, given: (given[0][:, columns],)),
        layer.register_forward_hook(widen),
    ):
        yield


class PackedPass(PaddedPass):
    """Runs a model for which ``can_pack`` holds."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        model.set_attn_implementation("skbp_packed")
        if model.config._attn_implementation != "skbp_packed":  # A refusal is only logged.
            raise NotImplementedError("this model keeps its own attention")
        body = model.base_model
        self.last_feed_forward = (body.h if hasattr(body, "h") else body.layers)[-1].mlp
        self.prefix: Tokens = ()
        self.stored: _KeysAndValues = {}

    def prepare(self, items: Sequence[Encoded]) -> None:
        """Compute the start that the requests share, unless the stored one serves."""
        prefix = shared_start([item.context[:-1] for item in items])
        if prefix == self.prefix or (len(items) == 1 and prefix[: len(self.prefix)] == self.prefix):
            return
        self.prefix, self.stored = (), {}
        if prefix and len(items) > 1:
            self._run([Encoded(prefix, [(0,)], [()])], keep=True)
            self.prefix = prefix

    def take(self, queue: Sequence[Encoded], budget: int) -> tuple[int, int]:
        return take_packed([item.packed_length - len(self.prefix) for item in queue], budget)

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        return self._run(items, keep=False)

    def _run(self, items: Sequence[Encoded], keep: bool) -> list[list[float]]:
        row = _Row(items, len(self.prefix), self.stored, keep)
        readout = Readout(items, row.locate)
        ids, positions = torch.tensor([[row.tokens], [row.positions]], device=self.model.device)
        token = _ROW.set(row)
        try:
            with _only_at(self.last_feed_forward, readout.index[1], len(row.tokens)):
                logits = logits_at(self.model, readout.index, ids, position_ids=positions)
        finally:
            _ROW.reset(token)
        return readout.label_scores(logits)
