"""Reading labels' log-probabilities off a forward pass."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .tokens import Encoded

Position = tuple[int, int]  # A row and a column of the batch


class Readout:
    """The positions whose logits are needed, and how they add up to each label's score."""

    def __init__(
        self, items: Sequence[Encoded], locate: Callable[[int, int, int], Position]
    ) -> None:
        """``locate(item, branch, step)`` gives where that token of a label is predicted."""
        self.items = items
        slots: dict[Position, int] = {}
        self.slots: list[int] = []
        self.tokens: list[int] = []
        for number, item in enumerate(items):
            for label in item.labels:
                branch = item.branch_of(label)
                for step, token in enumerate(label):
                    self.slots.append(slots.setdefault(locate(number, branch, step), len(slots)))
                    self.tokens.append(token)
        self.index = ([row for row, _ in slots], [column for _, column in slots])

    def label_scores(self, logits: torch.Tensor) -> list[list[float]]:
        """Sum each label's log-probabilities, given the logits at ``index``."""
        values = iter(logits.float().log_softmax(-1)[self.slots, self.tokens].tolist())
        return [[sum(next(values) for _ in label) for label in item.labels] for item in self.items]


def logits_at(
    model: Any, index: tuple[list[int], list[int]], ids: torch.Tensor, **inputs: Any
) -> torch.Tensor:
    """Run a causal model, computing logits at the indexed positions alone.

    A hook narrows the head's input, which keeps whatever the model does after its head, such as a
    logit cap. Where the head is not called in that way, the full logits are indexed.
    """
    narrowed = False

    def narrow(_: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
        nonlocal narrowed
        narrowed = len(arguments) == 1 and arguments[0].shape[:-1] == ids.shape
        return (arguments[0][index][None],) if narrowed else None

    head = model.get_output_embeddings()
    hook = None if head is None else head.register_forward_pre_hook(narrow)
    try:
        # Without a mask of ones, transformers guesses at padding and packing.
        logits: torch.Tensor = model(
            input_ids=ids, attention_mask=torch.ones_like(ids), use_cache=False, **inputs
        ).logits
    finally:
        if hook is not None:
            hook.remove()
    return logits[0] if narrowed else logits[index]
