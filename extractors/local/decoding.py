"""A batch of replies under way, which grows by a token a step."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer

from .padded import decoder_start, placed
from .readout import run_narrowed
from .tensors import device_of, mask_of, on, padded
from .tokens import Tokens

_SPARE_TOKENS = 32


class _RoomyLayer(DynamicLayer):  # type: ignore[no-untyped-call]
    """Keeps room for tokens to come, where the usual layer copies all that it holds for each."""

    keys: Any
    values: Any
    room: Sequence[torch.Tensor] = ()

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start, stop = self.keys.shape[2], self.keys.shape[2] + key_states.shape[2]
        if not self.room or self.room[0].shape[2] < stop:
            more = (0, 0, 0, stop - start + _SPARE_TOKENS)
            self.room = [torch.nn.functional.pad(x, more) for x in (self.keys, self.values)]
        for room, states in zip(self.room, (key_states, value_states), strict=True):
            room[:, :, start:stop] = states
        self.keys, self.values = (room[:, :, :stop] for room in self.room)
        return self.keys, self.values

    def reorder_cache(self, beam_idx: Any) -> None:
        length = self.keys.shape[2]
        whole = self.room or (self.keys, self.values)
        self.room = [x.index_select(0, beam_idx.to(x.device)) for x in whole]
        self.keys, self.values = (room[:, :, :length] for room in self.room)


class CausalDecoding:
    """Reads prompts, padded on the left, about ``budget`` tokens at a time.

    ``logits`` are those of each row's next token.
    """

    logits: torch.Tensor

    def __init__(self, model: Any, contexts: Sequence[Tokens], budget: int) -> None:
        self.model, self.device = model, device_of(model)
        self.cache: Any = None
        self._read(contexts, budget)
        growing: Any = getattr(self.cache, "self_attention_cache", self.cache)
        for layer in growing.layers:
            if type(layer) is DynamicLayer and layer.get_seq_length():
                layer.__class__ = _RoomyLayer

    def _read(self, contexts: Sequence[Tokens], budget: int) -> None:
        ids, mask = (lay(contexts, self.device, left=True) for lay in (padded, mask_of))
        width = max(budget // len(ids), 1)
        for start in range(0, ids.shape[1], width):
            self.mask = mask[:, : start + width]
            self._feed(ids[:, start : start + width])

    def keep(self, rows: Sequence[int]) -> None:
        """Go on with these rows alone. One that is named twice becomes two."""
        index = on(self.device, rows)
        self.cache.reorder_cache(index)
        self.mask, self.logits = self.mask[index], self.logits.to(self.device)[index]

    def step(self, tokens: Sequence[int]) -> None:
        self.mask = torch.nn.functional.pad(self.mask, (0, 1), value=1)
        self._feed(on(self.device, tokens)[:, None])

    def _feed(self, ids: torch.Tensor) -> None:
        inputs = placed(self.model, self.mask, ids)
        rows = torch.arange(len(ids), device=self.device)
        last = rows, torch.full_like(rows, ids.shape[1] - 1)
        self.logits, output = run_narrowed(self.model, last, ids, cache=self.cache, **inputs)
        self.cache = output.cache


class EncoderDecoderDecoding(CausalDecoding):
    """Encodes prompts once; the cache then holds their keys and values for every layer."""

    def _read(self, contexts: Sequence[Tokens], budget: int) -> None:
        self.mask = mask_of(contexts, self.device)
        rows, encoder = max(budget // self.mask.shape[1], 1), self.model.get_encoder()
        inputs = padded(contexts, self.device), self.mask
        parts = zip(*(torch.split(tensor, rows) for tensor in inputs), strict=True)
        encoded = [encoder(ids, attention_mask=mask).last_hidden_state for ids, mask in parts]
        self.states = torch.cat(encoded).to(self.device)
        self.step([decoder_start(self.model)] * len(contexts))

    def keep(self, rows: Sequence[int]) -> None:
        super().keep(rows)
        self.states = self.states[on(self.device, rows)]

    def step(self, tokens: Sequence[int]) -> None:
        output = self.model(
            encoder_outputs=(self.states,),
            attention_mask=self.mask,
            decoder_input_ids=on(self.device, tokens)[:, None],
            cache=self.cache,
            use_cache=True,
        )
        self.logits, self.cache = output.logits[:, -1], output.cache


def start_decoding(model: Any, contexts: Sequence[Tokens], budget: int) -> CausalDecoding:
    kind = EncoderDecoderDecoding if model.config.is_encoder_decoder else CausalDecoding
    return kind(model, contexts, budget)
