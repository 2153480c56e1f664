"""The hyperparameters of the method."""

from typing import Any, NamedTuple

PAPER_NODES = ("margin", "confidence", "domain", "domain_relational", "dissent", "profile")
# What "the published method" means everywhere: these parameters, and the defaults for the rest.
PUBLISHED: dict[str, Any] = {"fusion": "paper", "message_gain": 1.0}


class Settings(NamedTuple):
    """The parameters of ``BPEnsembleClassifier`` that the method reads, with its defaults."""

    gamma: float = 4.0
    t_soft: float = 2.0
    t_sharp: float = 0.5
    theta_confidence: float = 0.7
    theta_margin: float = 0.3
    theta_entropy: float = 0.7
    theta_bimodal: float = 0.25
    max_iter: int = 50
    tol: float = 1e-3
    message_gain: float = 0.1
    check_nodes: tuple[Any, ...] = PAPER_NODES  # Names of built-in nodes, or users' functions
    smoothing: float = 30.0
    n_bins: int = 10
