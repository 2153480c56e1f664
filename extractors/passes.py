"""Forward passes: from a batch of encoded requests to their labels' log-probabilities."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from .tokens import Encoded, Tokens, shared_start

_SHORTEST_PREFIX = 4  # Copying a cache costs more than recomputing fewer tokens.


class CausalPass:
    """Runs a decoder-only model.

    Batches are padded on the right. A causal model never looks ahead, so this needs no pad token,
    mask or position ids, and sliding windows stay where they belong.
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.prefix: Tokens = ()
        self.prefix_cache: Any = None
        # transformers renamed this argument within version 5.
        renamed = "cache" in inspect.signature(model.forward).parameters
        self.cache_name = "cache" if renamed else "past_key_values"
        config = model.config.get_text_config()
        rope = getattr(config, "rope_parameters", None) or {}
        # These position encodings depend on the longest sequence in the pass.
        self.batchable = rope.get("rope_type") not in ("dynamic", "longrope")

    def share_prefix(self, items: Sequence[Encoded]) -> None:
        """Compute once the start that all the requests share, if the model's cache allows it."""
        prefix = shared_start([item.context[:-1] for item in items])
        if prefix == self.prefix or (len(items) == 1 and prefix[: len(self.prefix)] == self.prefix):
            return
        self.prefix, self.prefix_cache = (), None
        if len(items) > 1 and len(prefix) >= _SHORTEST_PREFIX and self.batchable:
            output, _ = self._forward([prefix], [(0, len(prefix) - 1)], use_cache=True)
            cache = getattr(output, self.cache_name, None)
            plain = (DynamicLayer, DynamicSlidingWindowLayer)
            if type(cache) is DynamicCache and all(type(x) in plain for x in cache.layers):
                self.prefix, self.prefix_cache = prefix, cache

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        skipped = len(self.prefix)
        rows = [item.context[skipped:] + branch for item in items for branch in item.branches]
        reading = _Reading(items, [len(item.context) - skipped - 1 for item in items])
        inputs: dict[str, Any] = {"use_cache": False}
        if self.prefix:
            cache = copy.deepcopy(self.prefix_cache)
            cache.batch_repeat_interleave(len(rows))
            inputs = {"use_cache": True, self.cache_name: cache}
        return reading.label_scores(self._forward(rows, reading.positions, **inputs)[1])

    def _forward(
        self, rows: Sequence[Tokens], positions: Sequence[tuple[int, int]], **inputs: Any
    ) -> tuple[Any, torch.Tensor]:
        """Return the output, and the logits at the wanted (row, column) positions alone.

        A hook narrows the head's input, which keeps whatever the model does after its head, such
        as a logit cap. Where the head is not called in that way, the full logits are indexed.
        """
        ids, _ = _padded(rows, self.model.device)
        index = tuple(map(list, zip(*positions, strict=True)))
        narrowed = False

        def narrow(_: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
            nonlocal narrowed
            narrowed = len(arguments) == 1 and arguments[0].shape[:-1] == ids.shape
            return (arguments[0][index][None],) if narrowed else None

        head = self.model.get_output_embeddings()
        hook = None if head is None else head.register_forward_pre_hook(narrow)
        try:
            output = self.model(
                input_ids=ids, attention_mask=self._all_visible(ids, inputs), **inputs
            )
        finally:
            if hook is not None:
                hook.remove()
        return output, output.logits[0] if narrowed else output.logits[index]

    def _all_visible(self, ids: torch.Tensor, inputs: dict[str, Any]) -> torch.Tensor:
        """Return a mask of ones, without which transformers warns about padding."""
        past = len(self.prefix) if self.cache_name in inputs else 0
        return ids.new_ones((len(ids), past + ids.shape[1]))


class EncoderDecoderPass:
    """Runs an encoder-decoder model, encoding each prompt once for all of its labels."""

    prefix: Tokens = ()
    batchable = True

    def __init__(self, model: Any) -> None:
        self.model = model

    def share_prefix(self, items: Sequence[Encoded]) -> None:
        """Do nothing: an encoder reads both ways, so no start is independent of the rest."""

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        device = self.model.device
        ids, mask = _padded([item.context for item in items], device)
        states = self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        start = (self.model.generation_config.decoder_start_token_id,)
        rows = [start + branch for item in items for branch in item.branches]
        owners = [number for number, item in enumerate(items) for _ in item.branches]
        logits = self.model(
            encoder_outputs=(states[owners],),
            attention_mask=mask[owners],
            decoder_input_ids=_padded(rows, device)[0],
            use_cache=False,
        ).logits
        reading = _Reading(items, [0] * len(items))
        return reading.label_scores(logits[tuple(map(list, zip(*reading.positions, strict=True)))])


class _Reading:
    """Where in a batch's output each token of each label is predicted."""

    def __init__(self, items: Sequence[Encoded], first_columns: Sequence[int]) -> None:
        self.items = items
        slots: dict[tuple[int, int], int] = {}
        self.slots: list[int] = []
        self.tokens: list[int] = []
        first_row = 0
        for item, first_column in zip(items, first_columns, strict=True):
            for label in item.labels:
                row = first_row + item.branch_of(label)
                for column, token in enumerate(label, first_column):
                    self.slots.append(slots.setdefault((row, column), len(slots)))
                    self.tokens.append(token)
            first_row += len(item.branches)
        self.positions = list(slots)

    def label_scores(self, logits: torch.Tensor) -> list[list[float]]:
        """Sum each label's log-probabilities, given the logits at ``positions``."""
        values = iter(logits.float().log_softmax(-1)[self.slots, self.tokens].tolist())
        return [[sum(next(values) for _ in label) for label in item.labels] for item in self.items]


def _padded(rows: Sequence[Tokens], device: Any) -> tuple[torch.Tensor, torch.Tensor]:
    width = max(map(len, rows))
    ids = torch.tensor([row + (0,) * (width - len(row)) for row in rows], device=device)
    lengths = torch.tensor([len(row) for row in rows], device=device)
    return ids, (torch.arange(width, device=device) < lengths[:, None]).long()
