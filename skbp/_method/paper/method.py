"""The paper's method from end to end: signature, regime, propagation, fusion."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..._data.arrays import Floats
from .check_nodes import active_nodes, trust_from
from .diagnosis import Diagnosis
from .fusion import fuse, fusion_weights
from .propagation import Propagation, propagate
from .settings import Settings
from .tables import Tables

_CELLS_PER_BLOCK = 24_000  # Keeps a block's working arrays in the processor's cache.


class Answer(NamedTuple):
    """The paper's answer to a batch of questions, and how it came about."""

    fused: Floats
    weights: Floats
    propagation: Propagation


class PaperMethod:
    """The method with its tables learned."""

    def __init__(self, tables: Tables, settings: Settings) -> None:
        self.tables, self.settings = tables, settings
        self.trust = trust_from(tables, settings.gamma)
        self.active = active_nodes(settings)

    def answer(self, seen: Diagnosis) -> Answer:
        """Sections 4.3 to 4.5."""
        result = propagate(seen, self.trust, self.active, self.settings)
        weights = fusion_weights(seen, self.tables, self.settings.gamma)
        return Answer(fuse(result.refined, weights, seen.beliefs.present), weights, result)

    def history(self, seen: Diagnosis) -> Floats:
        """Return the unsharpened beliefs after 0, 1, ... rounds, stacked on a new first axis."""
        rounds = self.answer(seen).propagation.rounds.max(initial=0)
        cut_short = (self.settings._replace(max_iter=t, t_sharp=1.0) for t in range(rounds + 1))
        return np.stack([propagate(seen, self.trust, self.active, s).refined for s in cut_short])


def blocks(shape: tuple[int, ...]) -> Iterator[slice]:
    """Split the questions so that memory does not grow with their number."""
    n, N, K = shape
    size = max(_CELLS_PER_BLOCK // (N * max(N, K)), 16)
    return (slice(start, start + size) for start in range(0, n, size))


def select_rows(record: Any, rows: Any) -> Any:
    """Return a nested tuple of per-question arrays, such as a Diagnosis, for some questions."""
    if isinstance(record, np.ndarray):
        return record[rows]
    return type(record)(*(select_rows(part, rows) for part in record))
