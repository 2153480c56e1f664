"""What similar rows believe, as a term."""

import numpy as np
from scipy.sparse import csr_array

from ...._data.arrays import Bools, Floats, Ints
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..sample import Sample, positive
from ..term import Arrays, Prior, Term

_ROUNDS = 8
_LABEL_STRENGTH = 10.0  # A label is heard as loudly as this many rows' beliefs.
_OWN_SHARE = 0.2  # Of what an unlabelled row sends, the rest being what it received
_FLOOR = 0.1  # In guesses: a class that no neighbour holds is unlikely, and not impossible.


class Neighbours(Term):
    """Labels and beliefs, spread over a graph of similar rows (Zhou et al., 2004).

    The fit rows pass messages among themselves, and a new row only receives.
    """

    name = "neighbours"

    def applies(self, task: TaskSummary) -> bool:
        return task.features

    def learn(self, sample: Sample) -> Arrays:
        return {"messages": messages(sample)[sample.landmarks]}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        rows, sent = evidence.rows, learned["messages"]
        assert rows.neighbours is not None
        assert rows.closeness is not None
        received = _graph(rows.neighbours, rows.closeness, len(sent)) @ sent
        received /= positive(received.sum(axis=1, keepdims=True))
        return np.asarray(np.log(received * sent.shape[1] + _FLOOR)[:, None])

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        return Prior(0.3, adapts=False)

    def credit(self, evidence: Evidence, parts: Floats) -> None:
        return None


def messages(sample: Sample) -> Floats:
    """Return what each row sends in the end. A held-out row sends nothing, like a new one."""
    rows, kept = sample.landmarks, ~sample.held_out
    labelled, beliefs = sample.labelled[:, None], sample.beliefs * kept[:, None]
    sent = np.where(labelled, _LABEL_STRENGTH * sample.shares, beliefs)
    assert sample.rows.neighbours is not None
    assert sample.rows.closeness is not None
    graph = _graph(sample.rows.neighbours[rows], sample.rows.closeness[rows], len(rows))
    graph, state = graph + graph.T, sent[rows]
    passes_on: Bools = (kept & ~sample.labelled)[rows, None]
    own = _OWN_SHARE * beliefs[rows]
    for _ in range(_ROUNDS):
        received = graph @ state
        total = received.sum(axis=1, keepdims=True)
        passed = own + (1 - _OWN_SHARE) * received / positive(total)
        state = np.where(passes_on & (total > 0), passed, state)
    sent[rows] = state
    return sent


def _graph(neighbours: Ints, closeness: Floats, n_landmarks: int) -> csr_array:
    n, k = neighbours.shape
    rows = np.repeat(np.arange(n), k)
    return csr_array((closeness.ravel(), (rows, neighbours.ravel())), shape=(n, n_landmarks))
