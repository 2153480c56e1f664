"""A forward pass for T5 that is shaped for scoring a few tokens, not for generating many.

It runs the model's own layers. The encoder takes prompts end to end. The decoder has only a token
or two per prompt, so it moves its queries into the encoder's space, where the usual way would
project every encoder state into keys and values in every layer.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

from .padded import PaddedPass, first_rows, padded, take_packed
from .readout import Readout
from .tokens import Encoded

_TOKENS_AT_ONCE_ON_A_CPU = 1024  # Keeps the encoder's intermediate values in the cache.


def can_pack_t5(model: Any) -> bool:
    """Exclude float16, which needs T5's own clamping, and weights spread over devices."""
    places = set(getattr(model, "hf_device_map", {}).values())
    in_one_place = len(places) <= 1 and model.device.type != "meta" and "disk" not in places
    is_t5 = type(model).__module__ == "transformers.models.t5.modeling_t5"
    return is_t5 and in_one_place and model.dtype != torch.float16


class PackedT5Pass(PaddedPass):
    """Runs a model for which ``can_pack_t5`` holds."""

    cpu_budget = 8192  # The decoder reads all its weights for few tokens, so give it many prompts.

    def take(self, queue: Sequence[Encoded], budget: int) -> tuple[int, int]:
        return take_packed([item.packed_length for item in queue], budget)

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        states: list[torch.Tensor] = []
        while rest := items[len(states) :]:
            on_cpu = self.model.device.type == "cpu"
            count = self.take(rest, _TOKENS_AT_ONCE_ON_A_CPU)[0] if on_cpu else len(rest)
            states += self._encode(rest[:count])
        first = first_rows(items)
        readout = Readout(items, lambda i, branch, step: (first[i] + branch, step))
        hidden = self._decode(items, states)[readout.index]
        config = self.model.config
        if getattr(config, "scale_decoder_outputs", config.tie_word_embeddings):
            hidden = hidden * config.d_model**-0.5
        return readout.label_scores(self.model.lm_head(hidden))

    def _encode(self, items: Sequence[Encoded]) -> list[torch.Tensor]:
        encoder, lengths = self.model.encoder, [len(item.context) for item in items]
        ids = torch.tensor([[t for item in items for t in item.context]], device=self.model.device)
        hidden, bias = encoder.embed_tokens(ids), _position_bias(encoder, max(lengths))
        spans = [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
        for attention, feed_forward in (block.layer for block in encoder.block):
            hidden = feed_forward(hidden + _self_attention(attention, hidden, bias, spans))
        return list(encoder.final_layer_norm(hidden)[0].split(lengths))

    def _decode(self, items: Sequence[Encoded], states: list[torch.Tensor]) -> torch.Tensor:
        decoder, start = self.model.decoder, (self.model.generation_config.decoder_start_token_id,)
        ids, _ = padded([start + b for item in items for b in item.branches], self.model.device)
        hidden, bias = decoder.embed_tokens(ids), _position_bias(decoder, ids.shape[1])
        bias = bias + torch.full_like(bias, -torch.inf).triu(1)
        counts = [len(item.branches) for item in items]
        for attention, cross, feed_forward in (block.layer for block in decoder.block):
            hidden = hidden + _self_attention(attention, hidden, bias, [slice(0, ids.shape[1])])
            hidden = feed_forward(hidden + _cross_attention(cross, hidden, states, counts))
        output: torch.Tensor = decoder.final_layer_norm(hidden)
        return output


def _position_bias(stack: Any, length: int) -> torch.Tensor:
    bias: torch.Tensor = stack.block[0].layer[0].SelfAttention.compute_bias(length, length)
    return bias.contiguous()


def _self_attention(
    layer: Any, hidden: torch.Tensor, bias: torch.Tensor, spans: list[slice]
) -> Any:
    attention, normed = layer.SelfAttention, layer.layer_norm(hidden)
    heads = [
        project(normed).unflatten(2, (attention.n_heads, -1)).transpose(1, 2)
        for project in (attention.q, attention.k, attention.v)
    ]
    parts = []
    for span in spans:
        query, key, value = (x[:, :, span] for x in heads)
        mask = bias[:, :, : query.shape[2], : query.shape[2]]
        parts.append(
            scaled_dot_product_attention(query, key, value, mask, scale=1.0).transpose(1, 2)
        )
    return attention.o(torch.cat(parts, dim=1).flatten(2))


def _cross_attention(
    layer: Any, hidden: torch.Tensor, states: list[torch.Tensor], counts: list[int]
) -> Any:
    """Use q.(K s) = (K'q).s, and likewise for the values."""
    attention = layer.EncDecAttention
    to_keys, to_values = (
        x.weight.unflatten(0, (attention.n_heads, -1)) for x in (attention.k, attention.v)
    )
    queries = attention.q(layer.layer_norm(hidden)).unflatten(2, (attention.n_heads, -1))
    probes = torch.split(torch.einsum("bthd,hdm->bthm", queries, to_keys).contiguous(), counts)
    read = [
        (probe @ state.T).softmax(-1, dtype=torch.float32).to(state.dtype) @ state
        for probe, state in zip(probes, states, strict=True)
    ]
    return attention.o(torch.einsum("bthm,hdm->bthd", torch.cat(read), to_values).flatten(2))
