"""The methods that ``compare`` always includes, and the voting rules that exist only for it."""

from typing import Any, Self, SupportsIndex

import numpy as np
from scipy.sparse import csr_array

from .._data.arrays import Floats
from .._data.logits import Logits
from .._estimators.fusing.baselines import (
    Baseline,
    BestSingleClassifier,
    LogPoolClassifier,
    MajorityVoteClassifier,
    MeanProbabilityClassifier,
    first_to_answer,
    hits,
    leading_shares,
)
from .._estimators.fusing.ensemble import BPEnsembleClassifier
from .._estimators.training import Training
from .._method.paper.beliefs import Beliefs, beliefs_of, softmax
from .._method.paper.settings import PUBLISHED

ENSEMBLE, PAPER, BEST_SINGLE, MAJORITY = (
    "ensemble",
    "paper's method",
    "best single",
    "majority vote",
)
_LEAST_WEIGHT = 1e-3  # A model that is no better than chance still breaks ties.
_EM_ROUNDS, _EM_TOLERANCE = 100, 1e-3


def default_methods(X: Logits) -> dict[str, Any]:
    """Return the methods that suit this kind of task, by their names in the table."""
    methods: dict[str, Any] = {BEST_SINGLE: BestSingleClassifier()}
    if X.n_samples is not None and (X.n_samples > 1).any():
        methods["self-consistency"] = SelfConsistency()
    methods[MAJORITY] = MajorityVoteClassifier()
    if X.classes is not None or X.n_samples is not None:
        methods["weighted vote"] = WeightedVote()
    if X.classes is not None:
        methods["Dawid-Skene"] = DawidSkene()
    return methods | {
        "mean probability": MeanProbabilityClassifier(),
        "log pool": LogPoolClassifier(),
        PAPER: BPEnsembleClassifier(**PUBLISHED),
        ENSEMBLE: BPEnsembleClassifier(),
    }


class _Rival(Baseline):
    _needs_labels = True

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # These have no public name to be stored under, and are pickled only for worker processes.
        return object.__reduce_ex__(self, protocol)


class SelfConsistency(_Rival):
    """The most accurate model, with the shares of its own samples as probabilities."""

    def _learn(self, beliefs: Beliefs, data: Training) -> None:
        self.ranking_ = np.argsort(-hits(beliefs, data), kind="stable")

    def _combine(self, beliefs: Beliefs) -> Floats:
        chosen = first_to_answer(beliefs, self.ranking_)
        return np.asarray(beliefs.p[np.arange(len(chosen)), chosen])


class WeightedVote(_Rival):
    """A vote in which each model weighs the log-odds of its accuracy, less those of chance."""

    def _learn(self, beliefs: Beliefs, data: Training) -> None:
        accuracy = (hits(beliefs, data) + 1) / (data.weight @ beliefs.answered + 2)
        n_wrong = max(np.average(beliefs.present.sum(axis=1), weights=data.weight) - 1, 1)
        self.weights_ = np.maximum(np.log(n_wrong * accuracy / (1 - accuracy)), _LEAST_WEIGHT)

    def _combine(self, beliefs: Beliefs) -> Floats:
        # One more vote, spread evenly, keeps the probabilities above 0.
        spread = beliefs.present / beliefs.present.sum(axis=1, keepdims=True)
        votes = np.einsum("qik,i->qk", beliefs.p, self.weights_ / self.weights_.mean())
        return np.asarray(votes + spread)


class DawidSkene(_Rival):
    """A confusion table for each model, learned by EM from labelled and unlabelled rows.

    crowd-kit's version cannot answer rows that it was not fitted on.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        data = self._start_fit(X, y, sample_weight, needs_labels=False)
        beliefs, width = beliefs_of(data.X), data.X.shape[2]
        votes, known = _ballots(beliefs), np.arange(width) == data.gold[:, None]
        truth = beliefs.p.sum(axis=1) / beliefs.answered.sum(axis=1, keepdims=True)
        for _ in range(_EM_ROUNDS):
            before = np.where(data.labelled[:, None], known, truth)
            mass = before * data.weight[:, None]
            counts = (votes.T @ mass).reshape(-1, width, width) + 1 / width  # model, vote, truth
            self.log_tables_ = np.log(counts / counts.sum(axis=1, keepdims=True)).reshape(-1, width)
            self.log_prior_ = np.log(mass.sum(axis=0) + 1)
            truth = softmax(votes @ self.log_tables_ + self.log_prior_)
            if np.abs(truth - before)[~data.labelled].max(initial=0) < _EM_TOLERANCE:
                break
        return self

    def _combine(self, beliefs: Beliefs) -> Floats:
        return softmax(_ballots(beliefs) @ self.log_tables_ + self.log_prior_)


def _ballots(beliefs: Beliefs) -> Any:
    """Return the votes as a sparse table with a column for each model and class."""
    return csr_array(leading_shares(beliefs.p).reshape(len(beliefs.p), -1))
