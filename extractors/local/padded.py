"""Forward passes over padded batches, which any model can run."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch

from .readout import Readout, logits_at
from .tokens import Encoded, Tokens

_MOST_PADDING = 0.1  # The share of a batch's width by which its shortest prompt may be padded.
_LENGTH_DEPENDENT_ROPE = ("dynamic", "longrope")


def depends_on_batch(model: Any) -> bool:
    """Tell whether the position encoding changes with the longest sequence in a pass."""
    rope = str(getattr(model.config.get_text_config(), "rope_parameters", ""))
    return any(kind in rope for kind in _LENGTH_DEPENDENT_ROPE)


class PaddedPass:
    """Runs a causal model.

    Batches are padded on the right. A causal model never looks ahead, so this needs no pad token,
    mask or position ids.
    """

    cpu_budget = 1024  # Larger batches fall out of the processor's cache.

    def __init__(self, model: Any) -> None:
        self.model = model
        self.one_at_a_time = depends_on_batch(model)

    def prepare(self, items: Sequence[Encoded]) -> None:
        """Do the work that all of these requests share."""

    def take(self, queue: Sequence[Encoded], budget: int) -> tuple[int, int]:
        """Return how many of the longest-first requests go in one batch, and its tokens."""
        width, size, rows = queue[0].length, 1, len(queue[0].branches)
        for item in () if self.one_at_a_time else queue[1:]:
            too_short = item.length < width * (1 - _MOST_PADDING)
            if too_short or (rows + len(item.branches)) * width > budget:
                break
            size, rows = size + 1, rows + len(item.branches)
        return size, rows * width

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        rows = [item.context + branch for item in items for branch in item.branches]
        first = first_rows(items)
        readout = Readout(
            items, lambda i, b, step: (first[i] + b, len(items[i].context) - 1 + step)
        )
        ids, _ = padded(rows, self.model.device)
        return readout.label_scores(logits_at(self.model, readout.index, ids))


class EncoderDecoderPass(PaddedPass):
    """Runs an encoder-decoder model, encoding each prompt once for all of its labels."""

    cpu_budget = 4096  # The decoder sees one token per prompt, so it gains from many prompts.

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        device = self.model.device
        ids, mask = padded([item.context for item in items], device)
        states = self.model.get_encoder()(input_ids=ids, attention_mask=mask).last_hidden_state
        start = (self.model.generation_config.decoder_start_token_id,)
        rows = [start + branch for item in items for branch in item.branches]
        owners = [number for number, item in enumerate(items) for _ in item.branches]
        logits = self.model(
            encoder_outputs=(states[owners],),
            attention_mask=mask[owners],
            decoder_input_ids=padded(rows, device)[0],
            use_cache=False,
        ).logits
        first = first_rows(items)
        readout = Readout(items, lambda i, branch, step: (first[i] + branch, step))
        return readout.label_scores(logits[readout.index])


def take_packed(sizes: Sequence[int], budget: int) -> tuple[int, int]:
    """Do as ``PaddedPass.take`` for requests that lie end to end."""
    totals = list(accumulate(sizes))
    count = max(bisect_right(totals, budget), 1)
    return count, totals[count - 1]


def first_rows(items: Sequence[Encoded]) -> list[int]:
    return list(accumulate((len(item.branches) for item in items), initial=0))


def padded(rows: Sequence[Tokens], device: Any) -> tuple[torch.Tensor, torch.Tensor]:
    width = max(map(len, rows))
    ids = torch.tensor([row + (0,) * (width - len(row)) for row in rows], device=device)
    lengths = torch.tensor([len(row) for row in rows], device=device)
    return ids, (torch.arange(width, device=device) < lengths[:, None]).long()
