"""A text encoder, pooled as its sentence-transformers settings say."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from .batches import Budget
from .checkpoint import Checkpoint
from .loading import context_length
from .tensors import device_of, padded

_CPU_BUDGET = 2048


class TextEncoder:
    """Embeds texts in length-sorted batches. What the model cannot read of a text is cut off."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        checkpoint: Checkpoint,
        *,
        budget: int | None,
        max_length: int | None,
    ) -> None:
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        self.tokenizer, self.device = tokenizer, device_of(model)
        self.budget = Budget(budget, self.device, _CPU_BUDGET)
        self.pooling = _settings(checkpoint, "1_Pooling/config.json")
        trained = _settings(checkpoint, "sentence_bert_config.json").get("max_seq_length")
        usual = min(context_length(model.config, tokenizer), tokenizer.model_max_length)
        self.max_length = max_length or trained or usual

    def embed(self, texts: Sequence[str]) -> Iterator[dict[int, Any]]:
        tokens = self.tokenizer(list(texts), truncation=True, max_length=self.max_length).input_ids
        order = sorted(range(len(texts)), key=lambda index: -len(tokens[index]))
        for batch in self.budget.run([tokens[index] for index in order], _take, self._vectors):
            yield {order[position]: vector for position, vector in batch.items()}

    def _vectors(self, batch: Sequence[list[int]]) -> list[Any]:
        mask = padded([[1] * len(tokens) for tokens in batch], self.device, fill=0)
        ids = padded(batch, self.device, fill=self.tokenizer.pad_token_id or 0)
        states = self.model(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        mode = self.pooling.get("pooling_mode")
        if mode == "cls" or self.pooling.get("pooling_mode_cls_token"):
            pooled = states[:, 0]
        elif mode == "lasttoken" or self.pooling.get("pooling_mode_lasttoken"):
            pooled = states[torch.arange(len(batch)), mask.sum(dim=1) - 1]
        else:
            pooled = (states * mask[:, :, None]).sum(dim=1) / mask.sum(dim=1, keepdim=True)
        if not pooled.isfinite().all():
            raise ValueError("its vectors overflowed. Set dtype to 'float32'.")
        return list(pooled.cpu().numpy())


def _take(queue: Sequence[list[int]], budget: int) -> tuple[int, int]:
    size = min(max(budget // len(queue[0]), 1), len(queue))
    return size, size * len(queue[0])


def _settings(checkpoint: Checkpoint, name: str) -> dict[str, Any]:
    path = checkpoint.file(name)
    return dict(json.loads(path.read_bytes())) if path else {}
