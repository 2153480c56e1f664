"""Forward passes that go on from transformers' own cache of a shared start.

The cache holds whatever state the architecture has, so this serves hybrid and recurrent models too.
"""

import copy
import math
from collections.abc import Sequence
from typing import Any

from .padded import PaddedPass, placed, take_padded
from .readout import run_narrowed
from .tensors import on
from .tokens import Encoded, Tokens, shared_start

STORED_PER_FED = 16  # A stored token takes about this many times less memory than one being fed.
_SHORTEST_PREFIX = 2


class ResumedPass(PaddedPass):
    """Runs a causal model, computing once what the requests share and what their labels share."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.prefix: Tokens = ()
        self.cache: Any = None
        self.latest: list[Tokens] = []

    def prepare(self, items: Sequence[Encoded]) -> None:
        starts = [item.context[:-1] for item in items]
        # A lone request may share its start with the one before, and so with the one after.
        prefix = shared_start(starts + self.latest if len(set(starts)) == 1 else starts)
        self.latest = starts[-1:]
        if prefix == self.prefix or (
            len(items) == 1 and self.prefix and prefix[: len(self.prefix)] == self.prefix
        ):
            return
        self.prefix, self.cache = (), None
        if _SHORTEST_PREFIX <= len(prefix) < max(map(len, starts)):
            self.prefix, self.cache = prefix, self._cache_of(prefix)

    def try_out(self, items: Sequence[Encoded]) -> list[list[float]]:
        """Also spoil the recurrent state, which some layers read only when fed a single token.

        In half precision, the error of ignoring it could pass for rounding.
        """
        self.prepare(items)
        scores = [self([item])[0] for item in items]
        layers = [getattr(layer, "recurrent_states", {}) for layer in self.cache.layers]
        states = [state for layer in layers for state in layer.values() if state is not None]
        for state in states:
            state.fill_(math.nan)
        if states and not math.isnan(self(items[:1])[0][0]):
            raise NotImplementedError("the model does not go on from its recurrent state")
        return scores

    def labels_at_once(self, item: Encoded, budget: int) -> int:
        longest = max(1, item.length - len(item.context))
        return min(STORED_PER_FED * budget // item.length, budget // longest)

    def take(self, queue: Sequence[Encoded], budget: int) -> tuple[int, int]:
        width, shapes = queue[0].length - len(self.prefix), []
        for item in queue:
            # Rather than feed much of a context again for every label, run the request alone.
            repeated = (len(item.branches) - 1) * (len(item.context) - len(self.prefix))
            if repeated > budget // 4:
                break
            shapes.append((len(item.branches), item.length - len(self.prefix)))
        if not shapes:
            return 1, width
        return take_padded(shapes, min(budget, STORED_PER_FED * budget * width // queue[0].length))

    def __call__(self, items: Sequence[Encoded]) -> list[list[float]]:
        rows = sum(len(item.branches) for item in items)
        start = items[0].context[:-1] if len(items) == 1 and rows > 1 else self.prefix
        if not start:
            return super().__call__(items)
        cache = self._cache_of(start)
        cache.reorder_cache(on(self.device, [0] * rows))
        return self._continue(items, len(start), cache=cache)

    def _cache_of(self, start: Tokens) -> Any:
        """Return a cache of one's own for tokens that begin with the stored prefix."""
        cache = copy.deepcopy(self.cache)
        if len(start) == len(self.prefix):
            return cache
        ids = on(self.device, [start[len(self.prefix) :]])
        inputs = placed(self.model, ids.new_ones(1, len(start)), ids)
        return run_narrowed(self.model, (ids.new_zeros(1),) * 2, ids, cache=cache, **inputs)[
            1
        ].cache
