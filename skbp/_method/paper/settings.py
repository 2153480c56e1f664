"""The hyperparameters of the method."""

from typing import NamedTuple


class Settings(NamedTuple):
    """The parameters of ``BPEnsembleClassifier`` that the method reads."""

    gamma: float
    t_soft: float
    t_sharp: float
    theta_confidence: float
    theta_margin: float
    theta_entropy: float
    theta_bimodal: float
    max_iter: int
    tol: float
    message_gain: float
    check_nodes: tuple[str, ...]
    smoothing: float
    n_bins: int
