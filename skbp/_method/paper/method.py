"""The paper's method from end to end: signature, regime, propagation, fusion."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._data.arrays import Floats
from .check_nodes import CheckNodes
from .diagnosis import Diagnosis
from .fusion import fuse, fusion_weights
from .propagation import Propagation, propagate
from .settings import Settings
from .tables import Tables
from .trust import trust_from

_CELLS_PER_BLOCK = 48_000  # Keeps a block's working arrays in the processor's cache.
_CROWD = 64  # From this many models on, it pays to look for those that have nothing to say.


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
        self.nodes = CheckNodes(settings.check_nodes)

    def answer(self, questions: Diagnosis) -> Answer:
        """Sections 4.3 to 4.5."""
        result = self._propagate(questions)
        weights = fusion_weights(questions, self.tables, self.settings.gamma)
        return Answer(fuse(result.refined, weights, questions.beliefs.present), weights, result)

    def _propagate(self, questions: Diagnosis) -> Propagation:
        """In a crowd, leave out those who answered none of the questions, with all their pairs."""
        answered = questions.beliefs.answered
        # A user's node may know the models by their positions.
        crowd = answered.shape[1] >= _CROWD and self.nodes.built_in
        if not (crowd and 0 < answered.any(axis=0).mean() <= 0.5):
            return propagate(questions, self.trust, self.nodes, self.settings)
        models = np.flatnonzero(answered.any(axis=0))
        domains, domain = np.unique(questions.domain, return_inverse=True)
        few = questions.among(models)._replace(domain=domain)
        result = propagate(few, self.trust.among(models, domains), self.nodes, self.settings)
        refined, damping = np.zeros_like(questions.beliefs.p), np.ones(answered.shape)
        refined[:, models], damping[:, models] = result.refined, result.damping
        return result._replace(refined=refined, damping=damping)

    def history(self, questions: Diagnosis) -> Floats:
        """Return the unsharpened beliefs after 0, 1, ... rounds, stacked on a new first axis."""
        rounds = self.answer(questions).propagation.rounds.max(initial=0)
        cut_short = (self.settings._replace(max_iter=t, t_sharp=1.0) for t in range(rounds + 1))
        return np.stack(
            [propagate(questions, self.trust, self.nodes, s).refined for s in cut_short]
        )


def blocks(shape: tuple[int, ...], *, pairs: bool = True) -> Iterator[slice]:
    """Split the questions so that memory does not grow with their number.

    ``pairs`` says that the work holds a number for each pair of models.
    """
    n, N, K = shape
    size = max(_CELLS_PER_BLOCK // (N * max(N * pairs, K)), 12)
    return (slice(start, start + size) for start in range(0, n, size))
