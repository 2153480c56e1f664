"""A batch of replies under way, which grows by a token a step."""

from collections.abc import Sequence
from typing import Any

import torch

from .padded import decoder_start, placed
from .readout import run_narrowed
from .tensors import mask_of, on, padded
from .tokens import Tokens


class CausalDecoding:
    """Reads prompts, padded on the left. ``logits`` are those of each row's next token."""

    def __init__(self, model: Any, contexts: Sequence[Tokens]) -> None:
        self.model, self.device = model, model.device
        self.cache: Any = None
        self._read(contexts)

    def _read(self, contexts: Sequence[Tokens]) -> None:
        self.mask = mask_of(contexts, self.device, left=True)
        self._feed(padded(contexts, self.device, left=True))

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

    def _read(self, contexts: Sequence[Tokens]) -> None:
        self.mask = mask_of(contexts, self.device)
        encoded = self.model.get_encoder()(padded(contexts, self.device), attention_mask=self.mask)
        self.states = encoded.last_hidden_state.to(self.device)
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


def start_decoding(model: Any, contexts: Sequence[Tokens]) -> CausalDecoding:
    kind = EncoderDecoderDecoding if model.config.is_encoder_decoder else CausalDecoding
    return kind(model, contexts)
