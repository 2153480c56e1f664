"""A term that lets the correction learn the strength of each check node. The ablation tries it."""

import numpy as np

import skbp
from skbp._method.paper.check_nodes import CheckNodes
from skbp._method.paper.settings import PAPER_NODES, Settings
from skbp._method.paper.tables import Tables, learn_tables
from skbp._method.paper.trust import trust_from


class NodeMessages(skbp.Term):
    """A column for each node: its first log-messages, weighted as Eq. 7 and 9 take them in."""

    name = "node_messages"

    def learn(self, sample):
        weight, n_domains = sample.weight * sample.labelled, sample.task.n_domains
        return learn_tables(sample.votes, sample.hit, weight, n_domains, Settings())._asdict()

    def values(self, evidence, learned):
        questions, nodes = evidence.questions, CheckNodes(PAPER_NODES)
        graph = nodes.graph(questions, trust_from(Tables(**learned), Settings().gamma))
        answered, N = questions.beliefs.answered, evidence.task.n_models
        alike = np.repeat(graph.senders[..., None], N, axis=3)
        weights = np.concatenate([alike, graph.pairs]) * (answered[:, :, None] * (1 - np.eye(N)))
        weights /= weights.sum(axis=2, keepdims=True) + 1e-300
        messages = np.log(weights.swapaxes(2, 3) @ evidence.calibrated + 0.01)  # Eq. 21
        heard = evidence.answer.weights * evidence.answer.propagation.damping
        return np.einsum("fqik,qi->qfk", messages, heard)  # Gating them by regime did no better.

    def prior(self, task, profile):
        return skbp.Prior(np.full(len(PAPER_NODES), 0.02))
