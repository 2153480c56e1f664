"""The check nodes (Eq. 22-27). Each is one function that weighs the senders of its messages."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from .diagnosis import Diagnosis
from .regimes import REGIMES
from .signature import BIMODAL, PEAKED
from .trust import Trust, by_model, by_pair

Node = Callable[[Diagnosis, Trust], Floats]
Weigher = TypeVar("Weigher", bound=Node)

CONTESTED = REGIMES[2:]


class Gate(NamedTuple):
    """When a node speaks, and what it passes on."""

    regimes: tuple[str, ...] = CONTESTED
    top_two: bool = False


def check_node(
    regimes: Sequence[str] = CONTESTED, *, top_two: bool = False
) -> Callable[[Weigher], Weigher]:
    """Give a function its gate, for use in ``BPEnsembleClassifier(check_nodes=[...])``.

    The function takes a batch of ``questions`` and the ensemble's ``trust`` in each model. It
    returns each sender's weight, of shape (questions, senders) or (questions, senders, receivers).
    A model's message is the mean of the other models' beliefs under these weights (Eq. 21).

    Parameters
    ----------
    regimes : sequence of str, default=the four in which the models disagree
        The regimes of Table 1 in which the node speaks.
    top_two : bool, default=False
        Cut a BIMODAL sender's belief to its top two options, as Eq. 27 does.

    See Also
    --------
    Term : Extends the learned correction instead.

    Examples
    --------
    >>> from skbp import BPEnsembleClassifier, check_node
    >>> @check_node(["CONFUSED"])
    ... def decisive(questions, trust):
    ...     return (1 - questions.signature.relative_entropy) * trust.accuracy
    >>> ensemble = BPEnsembleClassifier(check_nodes=["margin", decisive])
    """
    if isinstance(regimes, str) or callable(regimes) or not set(regimes) <= set(REGIMES):
        raise ValueError(f"check_node was given {regimes!r}; give it a list of any of {REGIMES}.")

    def gated(function: Weigher) -> Weigher:
        vars(function)["gate"] = Gate(tuple(regimes), top_two)
        return function

    return gated


@check_node()
def margin(questions: Diagnosis, trust: Trust) -> Floats:
    """Eq. 22: listen to accurate models that are decisive."""
    return (questions.signature.margin + 1e-6) * trust.accuracy


@check_node()
def confidence(questions: Diagnosis, trust: Trust) -> Floats:
    """Eq. 23: listen to models that are usually right at this confidence."""
    return by_model(trust.calibration, questions.confidence_bin)


@check_node()
def domain(questions: Diagnosis, trust: Trust) -> Floats:
    """Eq. 24: listen to the experts of this domain."""
    return trust.domain.take(questions.domain, axis=0)


@check_node()
def domain_relational(questions: Diagnosis, trust: Trust) -> Floats:
    """Eq. 25: listen to experts that are right when they stand so to the receiver."""
    return by_pair(trust.domain_relational, questions.domain, questions.signature.vote)


@check_node(["MINORITY-DISSENT", "CONFUSED"])
def dissent(questions: Diagnosis, trust: Trust) -> Floats:
    """Eq. 26: listen across the split only, and most to a minority that has been right."""
    vote = questions.signature.vote
    weights = by_pair(trust.relational, questions.domain, vote)
    return _across(weights, vote, questions.majority, questions.regime, trust.dissent_boost)


@check_node(["SPLIT-CONFIDENT", "CONFUSED", "FULL-DISAGREEMENT"], top_two=True)
def profile(questions: Diagnosis, trust: Trust) -> Floats:
    """Eq. 27: listen to each model as the shape of its belief deserves."""
    sign = questions.signature
    return _by_shape(
        sign.shape, PEAKED, BIMODAL, sign.margin, sign.relative_entropy, trust.accuracy
    )


@check_node()
def agreement(questions: Diagnosis, trust: Trust) -> Floats:
    """Weigh by the relational table alone. The paper names this node but gives no formula."""
    return by_pair(trust.relational, questions.domain, questions.signature.vote)


NODES: dict[str, Node] = {
    node.__name__: node
    for node in (margin, confidence, domain, domain_relational, dissent, profile, agreement)
}


class Graph(NamedTuple):
    """The weights of some questions' factor graphs. Nodes that weigh senders alone come first."""

    senders: Floats  # (nodes, questions, senders)
    pairs: Floats  # (nodes, questions, senders, receivers)
    speaks: Bools  # (regimes, nodes)
    top_two: Bools  # (nodes,)


class CheckNodes:
    """The nodes of one ensemble."""

    def __init__(self, chosen: Sequence[Any]) -> None:
        self.nodes = list(dict.fromkeys(NODES.get(node, node) for node in chosen))
        gates = [getattr(node, "gate", Gate()) for node in self.nodes]
        speaks = [[regime in gate.regimes for gate in gates] for regime in REGIMES]
        self.speaks = np.array(speaks, bool).reshape(len(REGIMES), len(gates))
        self.top_two = np.array([gate.top_two for gate in gates], bool)
        self.propagates = self.speaks.any(axis=1)
        self._foreign = [node not in NODES.values() for node in self.nodes]
        self.built_in = not any(self._foreign)
        self._gates: dict[tuple[int, ...], tuple[Bools, Bools]] = {}

    def graph(self, questions: Diagnosis, trust: Trust) -> Graph:
        n, N = questions.signature.vote.shape
        by_rank: tuple[list[Floats], list[Floats]] = [], []
        ranks = []
        for node, foreign in zip(self.nodes, self._foreign, strict=True):
            weights = node(questions, trust)
            if foreign:
                weights = _checked(node, weights, n, N)
            ranks.append(weights.ndim)
            by_rank[weights.ndim - 2].append(weights)
        if (key := tuple(ranks)) not in self._gates:
            order = np.argsort(ranks, kind="stable")
            self._gates[key] = np.ascontiguousarray(self.speaks[:, order]), self.top_two[order]
        senders = np.array(by_rank[0]) if by_rank[0] else np.empty((0, n, N))
        pairs = np.array(by_rank[1]) if by_rank[1] else np.empty((0, n, N, N))
        return Graph(senders, pairs, *self._gates[key])


def _checked(node: Node, given: Any, n: int, N: int) -> Floats:
    weights = np.asarray(given, dtype=np.float64)
    name = getattr(node, "__name__", node)
    if weights.shape not in ((n, N), (n, N, N)):
        raise ValueError(
            f"The check node {name} returned the shape {weights.shape}. Return (questions, "
            f"senders), here {(n, N)}, or (questions, senders, receivers)."
        )
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"The check node {name} must return finite weights of at least 0.")
    return weights


@compiled
def _across(weights: Floats, vote: Ints, majority: Ints, regime: Ints, boost: Floats) -> Floats:
    n, N = vote.shape
    for q in range(n):
        for j in range(N):
            dissents = vote[q, j] != majority[q]
            factor = boost[regime[q], j] if dissents else 1.0
            for i in range(N):
                weights[q, j, i] *= factor if dissents != (vote[q, i] != majority[q]) else 0.0
    return weights


@compiled
def _by_shape(
    shape: Ints, peaked: int, bimodal: int, margins: Floats, entropy: Floats, accuracy: Floats
) -> Floats:
    weights = np.empty(shape.shape)
    for q in range(len(shape)):
        for j in range(shape.shape[1]):
            spread = 0.5 if shape[q, j] == bimodal else 1 - entropy[q, j] + 1e-9
            weights[q, j] = (margins[q, j] + 0.1 if shape[q, j] == peaked else spread) * accuracy[j]
    return weights
