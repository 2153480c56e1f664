"""Batching requests for a loaded model."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import torch

from skbp._extraction.backends import Batch, Request

from .packed import PackedPass, can_pack
from .packed_t5 import PackedT5Pass, can_pack_t5
from .padded import EncoderDecoderPass, PaddedPass
from .tokens import Encoded, encode

_GPU_BATCH_TOKENS = 8192
_UNSET_LENGTH = 10**9  # Tokenizers give a huge number when they know no limit.


class LocalScorer:
    """Scores requests in length-sorted batches under a token budget."""

    def __init__(
        self, model: Any, tokenizer: Any, chat: bool, budget: int | None, max_length: int | None
    ) -> None:
        if chat and not tokenizer.chat_template:
            raise ValueError("its tokenizer has no chat template. Set chat to False.")
        self.tokenizer, self.chat = tokenizer, chat
        self.encoder_decoder = bool(model.config.is_encoder_decoder)
        self.forward = _fastest_pass(model)
        on_cpu = model.device.type == "cpu"
        self.budget = budget or (self.forward.cpu_budget if on_cpu else _GPU_BATCH_TOKENS)
        self.max_length = max_length or _context_length(model.config, tokenizer)

    def score(self, requests: Sequence[Request]) -> Iterator[Batch]:
        items: dict[int, Encoded] = {}
        refused: dict[int, Exception] = {}
        for index, request in enumerate(requests):
            try:
                items[index] = self._encode(request)
            except ValueError as error:
                refused[index] = error
        if refused:
            yield refused
        if not items:
            return
        _unless_out_of_memory(self.forward.prepare, list(items.values()))
        # Longest first, so that a lack of memory shows at once.
        queue = sorted(items, key=lambda index: -items[index].length)
        while queue:
            size, tokens = self.forward.take([items[index] for index in queue], self.budget)
            batch = [items[index] for index in queue[:size]]
            scores = _unless_out_of_memory(self.forward, batch)
            if scores is None and size > 1:
                self.budget = tokens // 2
                continue
            if scores is None:
                yield {queue[0]: MemoryError("out of memory. Use device_map or a smaller dtype.")}
            else:
                yield {i: (s, items[i].length) for i, s in zip(queue, scores, strict=False)}
            del queue[:size]

    def _encode(self, request: Request) -> Encoded:
        item = encode(self.tokenizer, request, chat=self.chat, encoder_decoder=self.encoder_decoder)
        length = len(item.context) if self.encoder_decoder else item.length
        if length > self.max_length:
            raise ValueError(
                f"the prompt has {length} tokens, but the model's context is {self.max_length}. "
                "Shorten the question or the examples, or raise max_length if the model allows it."
            )
        return item


def _fastest_pass(model: Any) -> PaddedPass:
    if model.config.is_encoder_decoder:
        return PackedT5Pass(model) if can_pack_t5(model) else EncoderDecoderPass(model)
    if can_pack(model):
        with suppress(NotImplementedError):
            return PackedPass(model)
    return PaddedPass(model)


def _unless_out_of_memory(run: Callable[[list[Encoded]], Any], items: list[Encoded]) -> Any:
    """Return the result of a pass, or None if memory ran out."""
    try:
        with torch.inference_mode():
            return run(items)
    except (MemoryError, RuntimeError) as error:
        # Only CUDA has an exception class for this; the CPU and MPS allocators have messages.
        signs = ("out of memory", "can't allocate memory", "not enough memory")
        typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
        if not typed and not any(sign in str(error).lower() for sign in signs):
            raise
    torch.cuda.empty_cache()
    return None


def _context_length(config: Any, tokenizer: Any) -> int:
    for name in ("max_position_embeddings", "n_positions", "max_seq_len"):
        if length := getattr(config.get_text_config(), name, None):
            return int(length)
    return int(min(tokenizer.model_max_length, _UNSET_LENGTH))
