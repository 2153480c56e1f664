"""Forward passes over padded batches, which any model can run."""

import inspect
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch

from .readout import Readout, logits_at
from .tensors import device_of, is_accelerator, mask_of, on, padded
from .tokens import Encoded

_MOST_PADDING = 0.1  # The share of a batch's width by which its shortest prompt may be padded.


class PaddedPass:
    """Runs a causal model.

    Batches are padded on the right. A causal model never looks ahead, so this needs no pad token,
    mask or position ids.
    """

    cpu_budget = 1024  # Larger batches fall out of the processor's cache.

    def __init__(self, model: Any) -> None:
        self.model, self.device = model, device_of(model)
        self.accelerated = is_accelerator(device_of(model))

    def prepare(self, items: Sequence[Encoded]) -> None:
        """Do the work that all of these requests share."""

    def try_out(self, items: Sequence[Encoded]) -> list[list[float]]:
        """Score a few requests in a way that uses all that this pass asks of a model."""
        self.prepare(items)
        return self(items)

    def rank(self, item: Encoded) -> Any:
        """Order the queue: longest first, so that a lack of memory shows at once."""
        return -item.length

    def labels_at_once(self, item: Encoded, budget: int) -> int:
        """Return how many of a request's labels one batch may take."""
        return budget // item.length

    def take(self, queue: Sequence[Encoded], budget: int) -> tuple[int, int]:
        """Return how many of the ordered requests go in one batch, and its tokens."""
        return take_padded([(len(item.branches), item.length) for item in queue], budget)

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        return self._continue(items, 0)

    def _continue(self, items: Sequence[Encoded], skipped: int, **inputs: Any) -> list[list[float]]:
        """Feed a row for each branch, without the first ``skipped`` tokens."""
        rows = [item.context[skipped:] + branch for item in items for branch in item.branches]
        first = _first_rows(items)
        readout = Readout(
            items,
            lambda i, branch, step: (
                first[i] + (branch if step else 0),
                len(items[i].context) - skipped - 1 + step,
            ),
            self.device,
        )
        ids = padded(rows, self.device)
        if skipped:
            inputs |= placed(self.model, ids.new_ones(len(rows), skipped + ids.shape[1]), ids)
        return readout.label_scores(logits_at(self.model, readout.index, ids, **inputs))


class EncoderDecoderPass(PaddedPass):
    """Runs an encoder-decoder model, encoding each prompt once for all of its labels."""

    cpu_budget = 4096  # The decoder sees one token per prompt, so it gains from many prompts.

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        contexts = [item.context for item in items]
        ids, mask = padded(contexts, self.device), mask_of(contexts, self.device)
        start = (decoder_start(self.model),)
        rows = padded([start + b for item in items for b in item.branches], self.device)
        owners = on(self.device, [i for i, item in enumerate(items) for _ in item.branches])
        first = _first_rows(items)
        readout = Readout(items, lambda i, branch, step: (first[i] + branch, step), self.device)
        states = self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        logits = self.model(
            encoder_outputs=(states.to(self.device)[owners],),
            attention_mask=mask[owners],
            decoder_input_ids=rows,
            use_cache=False,
        ).logits
        return readout.label_scores(logits.to(self.device)[readout.index])


def placed(model: Any, mask: torch.Tensor, ids: torch.Tensor) -> dict[str, Any]:
    """Return the inputs that put ``ids`` after cached tokens. ``mask`` covers both."""
    inputs = {"attention_mask": mask, "use_cache": True}
    if "position_ids" in inspect.signature(model.forward).parameters:
        inputs["position_ids"] = (mask.cumsum(1) - 1).clamp(min=0)[:, -ids.shape[1] :]
    return inputs


def decoder_start(model: Any) -> int:
    """Return the token that an encoder-decoder model's reply starts from."""
    config = model.generation_config
    start = config.decoder_start_token_id
    return int(config.bos_token_id if start is None else start)


def take_padded(shapes: Sequence[tuple[int, int]], budget: int) -> tuple[int, int]:
    """Do as ``PaddedPass.take``, given each request's rows and width, the widest first."""
    (rows, width), size = shapes[0], 1
    for more, length in shapes[1:]:
        if length < width * (1 - _MOST_PADDING) or (rows + more) * width > budget:
            break
        size, rows = size + 1, rows + more
    return size, rows * width


def _first_rows(items: Sequence[Encoded]) -> list[int]:
    return list(accumulate((len(item.branches) for item in items), initial=0))
