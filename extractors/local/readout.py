"""Reading labels' log-probabilities off a forward pass."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .tensors import on
from .tokens import Encoded

Position = tuple[int, int]  # A row and a column of the batch
Index = tuple[torch.Tensor, ...]  # Rows and columns


class Readout:
    """The positions whose logits are needed, and how they add up to each label's score."""

    def __init__(
        self, items: Sequence[Encoded], locate: Callable[[int, int, int], Position], device: Any
    ) -> None:
        """``locate(item, branch, step)`` gives where that token of a label is predicted."""
        self.items = items
        slots: dict[Position, int] = {}
        picks: list[tuple[int, int]] = []  # A slot and a token
        endings: list[int] = []  # The slot after each label that bars tokens
        barred: list[tuple[int, int]] = []  # An ending and a token
        for number, item in enumerate(items):
            for label in item.labels:
                branch = item.branch_of(label)
                path = [
                    slots.setdefault(locate(number, branch, step), len(slots))
                    for step in range(len(label.stem) + 1)
                ]
                picks += zip(path, label.tokens, strict=False)
                if label.barred:
                    barred += [(len(endings), token) for token in label.barred]
                    endings.append(path[-1])
        self.index: Index = on(device, list(slots)).unbind(1)
        self.picks, self.barred, self.endings = (on(device, x) for x in (picks, barred, endings))

    def label_scores(self, logits: torch.Tensor) -> list[list[float]]:
        """Sum each label's log-probabilities, given the logits at ``index``."""
        logs = logits.to(self.picks.device).log_softmax(-1, dtype=torch.float32)
        terms = logs[self.picks.unbind(1)]
        if len(self.endings):
            after = logs[self.endings]
            after.index_put_(self.barred.unbind(1), after.new_full((), -torch.inf))
            terms = torch.cat([terms, after.logsumexp(-1)])
        values = terms.tolist()  # The batch's only wait for the device
        picked, remaining = iter(values), iter(values[len(self.picks) :])
        return [
            [
                sum(next(picked) for _ in label.tokens) + (next(remaining) if label.barred else 0)
                for label in item.labels
            ]
            for item in self.items
        ]


def logits_at(model: Any, index: Index, ids: torch.Tensor, **inputs: Any) -> torch.Tensor:
    """Run a causal model, computing logits at the indexed positions alone."""
    return run_narrowed(model, index, ids, **inputs)[0]


def run_narrowed(
    model: Any, index: Index, ids: torch.Tensor, **inputs: Any
) -> tuple[torch.Tensor, Any]:
    """Return the logits at ``index``, and the model's whole output.

    A hook narrows the head's input, which keeps whatever the model does after its head, such as a
    logit cap. Where the head is not called in that way, the full logits are indexed.
    """
    narrowed = False

    def pick(values: torch.Tensor) -> torch.Tensor:
        return values[tuple(part.to(values.device) for part in index)]

    def narrow(_: Any, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
        nonlocal narrowed
        narrowed = len(arguments) == 1 and arguments[0].shape[:-1] == ids.shape
        return (pick(arguments[0])[None],) if narrowed else None

    head = model.get_output_embeddings()
    hook = None if head is None else head.register_forward_pre_hook(narrow)
    try:
        # Without a mask of ones, transformers guesses at padding and packing.
        defaults = {"attention_mask": torch.ones_like(ids), "use_cache": False}
        output = model(input_ids=ids, **defaults | inputs)
    finally:
        if hook is not None:
            hook.remove()
    return output.logits[0] if narrowed else pick(output.logits), output
