"""Forward passes that compute no token twice, for the model families that are tested with them.

Requests lie end to end in one row, without padding. Each leaves out the start that it shares with
the request before it, which may be the last of the pass before. Its labels form a tree.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from .attention import KeysAndValues, Row, Span, attending
from .padded import PaddedPass
from .readout import Readout, logits_at
from .resumed import STORED_PER_FED
from .tensors import on
from .tokens import Encoded, Tokens, shared_start
from .tree import tree_of

# Only attention mixes their tokens. It is plainly causal, but for a window, a cap and sinks.
FAMILIES = (
    *("cohere2", "gemma", "gemma2", "gemma3_text", "gpt2", "gpt_oss", "granite", "llama"),
    *("mistral", "mixtral", "olmo2", "olmo3", "phi3", "qwen2", "qwen3", "qwen3_moe", "smollm3"),
)
MULTIMODAL_FAMILIES = ("gemma3", "llava", "mistral3")  # They hand text on to one of those.

_LABEL_TOKENS_AT_ONCE = 256  # Attention within a request grows with the square of this.


def can_pack(model: Any) -> bool:
    text = model.config.get_text_config()
    return (
        type(model).__module__.startswith("transformers.")
        and model.config.model_type in FAMILIES + MULTIMODAL_FAMILIES
        and text.model_type in FAMILIES
        and getattr(text, "is_causal", True)
        and not getattr(text, "use_bidirectional_attention", False)
    )


class PackedPass(PaddedPass):
    """Runs a model for which ``can_pack`` holds."""

    cpu_budget = 2048  # Each batch reads all the weights, and none of it is padding.

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        body = getattr(model.base_model, "language_model", model.base_model)
        self.configs = [body.config]
        self.last_feed_forward = (body.h if hasattr(body, "h") else body.layers)[-1].mlp
        self.latest: Tokens = ()  # The context whose keys and values are stored
        self.stored: KeysAndValues = {}

    def rank(self, item: Encoded) -> Any:
        """On a CPU, where nothing is padded, put together the requests that share the most."""
        return (super().rank(item) if self.accelerated else 0, item.context)

    def labels_at_once(self, item: Encoded, budget: int) -> int:
        nodes = len(tree_of(item.branches).tokens)
        return len(item.labels) * min(budget, _LABEL_TOKENS_AT_ONCE) // max(nodes, 1)

    def take(self, queue: Sequence[Encoded], budget: int) -> tuple[int, int]:
        previous, total, most_fed, most_read = self.latest, 0, 0, 0
        for size, item in enumerate(queue):
            read = len(item.context) + len(tree_of(item.branches).tokens)
            fed = read - _shared(previous, item.context)
            most_fed, most_read = max(most_fed, fed), max(most_read, read)
            padding = (size + 1) * max(most_fed / 2, most_read / STORED_PER_FED)
            if size and max(total + fed, padding if self.accelerated else 0) > budget:
                return size, total
            previous, total = item.context, total + fed
        return len(queue), total

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        tokens, positions, spans = _lay_out(items, self.latest)
        row = Row(spans, self.stored, spans[-1].keys[: len(items[-1].context)], self.accelerated)
        trees = [tree_of(item.branches) for item in items]

        def locate(i: int, branch: int, step: int) -> tuple[int, int]:
            root = spans[i].columns.stop - len(trees[i].tokens)
            return 0, root + (trees[i].paths[branch][step - 1] if step else -1)

        readout = Readout(items, locate, self.device)
        ids, position_ids = on(self.device, [[tokens], [positions]])
        with (
            attending(self.configs, row),
            _only_at(self.last_feed_forward, readout.index[1], len(tokens)),
        ):
            logits = logits_at(self.model, readout.index, ids, position_ids=position_ids)
        scores = readout.label_scores(logits)
        self.latest, self.stored = items[-1].context, row.kept
        return scores


def _shared(previous: Tokens, context: Tokens) -> int:
    """Count the tokens that need not be fed again. The last is fed for its logits."""
    return len(shared_start([previous, context[:-1]]))


def _lay_out(items: Sequence[Encoded], stored: Tokens) -> tuple[list[int], list[int], list[Span]]:
    """Return the row's tokens, their positions, and each request's span."""
    tokens: list[int] = []
    positions: list[int] = []
    spans = []
    previous, keys = stored, list(range(len(stored)))
    for item in items:
        tree, length = tree_of(item.branches), len(item.context)
        shared, first = _shared(previous, item.context), len(tokens)
        own_positions = [*range(length), *(length + depth for depth in tree.depths)]
        tokens += [*item.context[shared:], *tree.tokens]
        positions += own_positions[shared:]
        keys = [*keys[:shared], *range(len(stored) + first, len(stored) + len(tokens))]
        ends = [len(keys)] * length + [length + end for end in tree.ends]
        spans.append(Span(range(first, len(tokens)), keys, own_positions, ends))
        previous = item.context
    return tokens, positions, spans


@contextmanager
def _only_at(layer: torch.nn.Module, columns: torch.Tensor, width: int) -> Iterator[None]:
    """Run a position-wise layer at some columns alone, where no later layer reads the others."""

    def narrow(_: Any, given: tuple[torch.Tensor]) -> tuple[torch.Tensor]:
        return (given[0].index_select(1, columns.to(given[0].device)),)

    def widen(_: Any, __: Any, output: Any) -> Any:
        if isinstance(output, tuple):  # A mixture of experts may add its router's scores.
            return widen(_, __, output[0]), *output[1:]
        wide = output.new_zeros(1, width, output.shape[2])
        return wide.index_copy_(1, columns.to(output.device), output)

    with layer.register_forward_pre_hook(narrow), layer.register_forward_hook(widen):
        yield
