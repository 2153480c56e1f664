"""A forward pass for T5 that is shaped for scoring a few tokens, not for generating many.

It runs the model's own layers. On a CPU the encoder takes prompts end to end, and on an accelerator
as one padded batch. The decoder takes each prompt's labels as a tree. Where that has only a few
nodes, it moves their queries into the encoder's space, where the usual way would project every
encoder state into keys and values in every layer.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence

from .kernels import OneDNNLinear
from .padded import PaddedPass, decoder_start
from .readout import Readout
from .tensors import additive, mask_of, on, padded
from .tokens import Encoded, Tokens
from .tree import ancestry, tree_of

_TOKENS_AT_ONCE_ON_A_CPU = 1024  # Keeps the encoder's intermediate values in the cache.
_NODE_COST = 8  # In encoder tokens; a node's logits take far more memory than a token's state.
_LABEL_TOKENS_AT_ONCE = 1024


def can_pack_t5(model: Any) -> bool:
    """Exclude float16, which needs T5's own clamping, and weights spread over devices."""
    places = set(getattr(model, "hf_device_map", {}).values())
    in_one_place = len(places) <= 1 and model.device.type != "meta" and "disk" not in places
    is_t5 = type(model).__module__ == "transformers.models.t5.modeling_t5"
    return is_t5 and in_one_place and model.dtype != torch.float16


class PackedT5Pass(PaddedPass):
    """Runs a model for which ``can_pack_t5`` holds."""

    cpu_budget = 8192  # The decoder reads all its weights for few tokens, so give it many prompts.

    def labels_at_once(self, item: Encoded, budget: int) -> int:
        nodes = len(tree_of(item.branches).tokens)
        return len(item.labels) * _LABEL_TOKENS_AT_ONCE // max(nodes, 1)

    def take(self, queue: Sequence[Encoded], budget: int) -> tuple[int, int]:
        longest, most_nodes, tokens = 0, 0, 0
        for size, item in enumerate(queue):
            longest = max(longest, len(item.context))
            most_nodes = max(most_nodes, len(tree_of(item.branches).tokens))
            with_it = (size + 1) * (longest + _NODE_COST * most_nodes)
            if size and with_it > budget:
                return size, tokens
            tokens = with_it
        return len(queue), tokens

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        contexts, trees = [x.context for x in items], [tree_of(x.branches) for x in items]
        readout = Readout(
            items, lambda i, b, step: (i, step and 1 + trees[i].paths[b][step - 1]), self.device
        )
        unpadded = additive(mask_of(contexts, self.device).bool(), self.model.dtype)[:, None, None]
        if self.accelerated:
            ids = padded(contexts, self.device)
            bias = _position_bias(self.model.encoder, ids.shape[1]) + unpadded
            states = self._encode(ids, bias, [ids.shape[1]])
        else:
            states = pad_sequence(self._encode_unpadded(contexts), batch_first=True)
        hidden = self._decode(items, states, unpadded)[readout.index]
        config = self.model.config
        if getattr(config, "scale_decoder_outputs", config.tie_word_embeddings):
            hidden = hidden * config.d_model**-0.5
        return readout.label_scores(self.model.lm_head(hidden))

    def _encode_unpadded(self, contexts: Sequence[Tokens]) -> list[torch.Tensor]:
        states: list[torch.Tensor] = []
        while rest := contexts[len(states) :]:
            count = bisect_right(list(accumulate(map(len, rest))), _TOKENS_AT_ONCE_ON_A_CPU) or 1
            lengths = [len(context) for context in rest[:count]]
            ids = on(self.device, [[token for context in rest[:count] for token in context]])
            bias = _position_bias(self.model.encoder, max(lengths))
            states += self._encode(ids, bias, lengths)[0].split(lengths)
        return states

    def _encode(self, ids: torch.Tensor, bias: torch.Tensor, lengths: list[int]) -> Any:
        encoder = self.model.encoder
        hidden = encoder.embed_tokens(ids)
        for attention, feed_forward in (block.layer for block in encoder.block):
            hidden = feed_forward(hidden + _self_attention(attention, hidden, bias, lengths))
        return encoder.final_layer_norm(hidden)

    def _decode(self, items: Sequence[Encoded], states: torch.Tensor, mask: torch.Tensor) -> Any:
        """Run each tree under a root, the start token, which its padding also sees."""
        decoder, trees = self.model.decoder, [tree_of(item.branches) for item in items]
        ids = padded([[decoder_start(self.model), *tree.tokens] for tree in trees], self.device)
        width = ids.shape[1]
        depths = padded([[0, *(1 + d for d in tree.depths)] for tree in trees], self.device)
        ends = padded([[width, *(1 + end for end in tree.ends)] for tree in trees], self.device)
        visible = ancestry(torch.arange(width, device=self.device)[None], ends)
        deepest = max(len(branch) for item in items for branch in item.branches)
        bias = _position_bias(decoder, deepest + 1)[0][:, depths[:, :, None], depths[:, None]]
        bias = (bias + additive(visible, bias.dtype)).transpose(0, 1).contiguous()
        hidden = decoder.embed_tokens(ids)
        for attention, cross, feed_forward in (block.layer for block in decoder.block):
            hidden = hidden + _self_attention(attention, hidden, bias, [width])
            hidden = feed_forward(hidden + _cross_attention(cross, hidden, states, mask))
        return decoder.final_layer_norm(hidden)


def _position_bias(stack: Any, length: int) -> torch.Tensor:
    bias: torch.Tensor = stack.block[0].layer[0].SelfAttention.compute_bias(length, length)
    return bias.contiguous()


def _heads(attention: Any, projected: torch.Tensor) -> torch.Tensor:
    return torch.unflatten(projected, 2, (attention.n_heads, -1)).transpose(1, 2)


def _self_attention(
    layer: Any, hidden: torch.Tensor, bias: torch.Tensor, lengths: list[int]
) -> Any:
    """Attend within each of the stretches into which ``lengths`` cuts the rows."""
    attention, normed = layer.SelfAttention, layer.layer_norm(hidden)
    heads = [_heads(attention, to(normed)) for to in (attention.q, attention.k, attention.v)]
    parts = []
    for start, stop in pairwise(accumulate(lengths, initial=0)):
        query, key, value = (x[:, :, start:stop] for x in heads)
        mask = bias[:, :, : stop - start, : stop - start]
        parts.append(
            scaled_dot_product_attention(query, key, value, mask, scale=1.0).transpose(1, 2)
        )
    return attention.o(torch.cat(parts, dim=1).flatten(2))


def _cross_attention(
    layer: Any, hidden: torch.Tensor, states: torch.Tensor, mask: torch.Tensor
) -> Any:
    attention, projections = (
        layer.EncDecAttention,
        (layer.EncDecAttention.k, layer.EncDecAttention.v),
    )
    queries = _heads(attention, attention.q(layer.layer_norm(hidden)))
    # An adapted or quantised layer is more than its weight.
    plain = all(type(x) in (torch.nn.Linear, OneDNNLinear) for x in projections)
    if not plain or hidden.shape[1] > attention.key_value_proj_dim // 2:
        keys, values = (_heads(attention, to(states)) for to in projections)
        read = scaled_dot_product_attention(queries, keys, values, mask, scale=1.0)
        return attention.o(read.transpose(1, 2).flatten(2))
    # q.(K s) = (K'q).s, and likewise for the values.
    to_keys, to_values = (x.weight.unflatten(0, (attention.n_heads, -1)) for x in projections)
    probes = torch.einsum("bhtd,hdm->bhtm", queries, to_keys)
    weights = (probes.flatten(1, 2) @ states.mT + mask[:, 0]).softmax(-1, dtype=torch.float32)
    read = (weights.to(states.dtype) @ states).view(probes.shape)
    return attention.o(torch.einsum("bhtm,hdm->bthd", read, to_values).flatten(2))
