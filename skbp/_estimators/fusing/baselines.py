"""The simple ways to combine models, with the ensemble's interface."""

from typing import Any, Self

import numpy as np
from scipy.optimize import minimize

from ..._data.arrays import Bools, Floats, Ints
from ..._method.paper.beliefs import LOG_BELIEF_FLOOR, Beliefs, beliefs_of, softmax
from ..base import OptionClassifier, all_or_nothing, warn_unanswered
from ..training import Training

_RIDGE = 5.0  # Pulls towards equal weights, which matters only with few labels.
_TIE = 1 - 1e-9  # Sums of the same numbers in another order differ by less.


def leading_shares(mass: Floats) -> Floats:
    """Return one vote along the last axis, split evenly among ties; none where all is zero."""
    leaders = (mass >= _TIE * mass.max(axis=-1, keepdims=True)) & (mass > 0)
    return np.asarray(leaders / np.maximum(leaders.sum(axis=-1, keepdims=True), 1))


def hits(beliefs: Beliefs, data: Training) -> Floats:
    """Return each model's weighted count of right answers. Silence earns nothing."""
    credit = data.credit
    if data.graded:
        credit = credit - credit[:, -1:]
    return np.asarray(data.weight @ np.einsum("qik,qk->qi", leading_shares(beliefs.p), credit))


class Baseline(OptionClassifier):
    """Base of the classifiers that combine the initial beliefs in one step."""

    _needs_labels = False

    def __init__(self, *, n_options: int | None = None) -> None:
        self.n_options = n_options

    @all_or_nothing
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to logits and gold answers, given as to :meth:`BPEnsembleClassifier.fit`."""
        data = self._start_fit(X, y, sample_weight, needs_labels=self._needs_labels)
        if self._needs_labels:
            self._learn(beliefs_of(data.X), data)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return probabilities of shape (n_questions, n_options); an absent option's is 0.

        On free-form questions there is one more column, for "none of them".
        """
        beliefs = beliefs_of(self._check_predict(X))
        silent = beliefs.answered.sum(axis=1) == 0
        warn_unanswered(int(silent.sum()), len(silent))
        mass = np.where(silent[:, None], beliefs.present, self._combine(beliefs))
        # A nudge too small to undo a tie in scoring lets predict follow the earlier models, where
        # arg-max would favour the earlier position.
        backing = np.einsum("qik,i->qk", beliefs.p, 0.5 ** np.arange(1, self.n_models_ + 1))
        mass = mass * (1 + (1 - _TIE) / 10 * backing)
        return np.asarray(mass / mass.sum(axis=1, keepdims=True))

    def _learn(self, beliefs: Beliefs, data: Training) -> None:
        raise NotImplementedError

    def _combine(self, beliefs: Beliefs) -> Floats:
        """Return each option's probability, up to a factor per question."""
        raise NotImplementedError


class MeanProbabilityClassifier(Baseline):
    """The mean of the answering models' probabilities. It needs no labels.

    ``n_options`` is as in :class:`BPEnsembleClassifier`.

    See Also
    --------
    MajorityVoteClassifier : Counts only each model's leading option.
    compare : Scores this beside the ensemble.
    """

    def _combine(self, beliefs: Beliefs) -> Floats:
        return np.asarray(beliefs.p.sum(axis=1))


class MajorityVoteClassifier(Baseline):
    """The option with most votes. It needs no labels.

    Each model has one vote, which it splits among options that it ties. The mean belief counts as
    one more, which breaks ties and keeps probabilities above 0. ``n_options`` is as in
    :class:`BPEnsembleClassifier`.

    See Also
    --------
    MeanProbabilityClassifier : Averages whole beliefs.
    compare : Scores this beside the ensemble.
    """

    def _combine(self, beliefs: Beliefs) -> Floats:
        voters = np.maximum(beliefs.answered.sum(axis=1, keepdims=True), 1)
        return np.asarray(leading_shares(beliefs.p).sum(axis=1) + beliefs.p.sum(axis=1) / voters)


class LogPoolClassifier(Baseline):
    """A weighted sum of log-probabilities, with one weight per model fitted by log loss.

    ``n_options`` is as in :class:`BPEnsembleClassifier`.

    Attributes
    ----------
    weights_ : ndarray of shape (n_models,)
        Each model's weight.

    See Also
    --------
    BPEnsembleClassifier : Also learns who is reliable when.
    compare : Scores this beside the ensemble.
    """

    _needs_labels = True

    def _learn(self, beliefs: Beliefs, data: Training) -> None:
        self.weights_ = _fit_pool(_floored(beliefs), beliefs.present, data, lowest=None)

    def _combine(self, beliefs: Beliefs) -> Floats:
        return _pool(_floored(beliefs), self.weights_, beliefs.present)


class BestSingleClassifier(Baseline):
    """The model that was most accurate at fit, with a fitted temperature.

    A missing answer counts as wrong. Where the best model did not answer, the next best does.
    ``n_options`` is as in :class:`BPEnsembleClassifier`.

    Attributes
    ----------
    ranking_ : ndarray of shape (n_models,)
        The models' positions, best first.
    temperatures_ : ndarray of shape (n_models,)
        Each model's temperature.

    See Also
    --------
    PoolSelector : Keeps the several models that do best together.
    compare : Scores this beside the ensemble.
    """

    _needs_labels = True

    def _learn(self, beliefs: Beliefs, data: Training) -> None:
        self.ranking_ = np.argsort(-hits(beliefs, data), kind="stable")
        scores = _floored(beliefs)
        alone = [scores[:, [i]] for i in range(self.n_models_)]
        sharpness = [_fit_pool(one, beliefs.present, data, lowest=1e-3) for one in alone]
        self.temperatures_ = 1 / np.concatenate(sharpness)

    def _combine(self, beliefs: Beliefs) -> Floats:
        chosen = first_to_answer(beliefs, self.ranking_)
        scores = _floored(beliefs)[np.arange(len(chosen)), chosen]
        return softmax(
            np.where(beliefs.present, scores / self.temperatures_[chosen, None], -np.inf)
        )


def first_to_answer(beliefs: Beliefs, ranking: Ints) -> Ints:
    """Return, for each question, the highest-ranked model that answered it."""
    return np.asarray(ranking[beliefs.answered[:, ranking].argmax(axis=1)])


def _floored(beliefs: Beliefs) -> Floats:
    """Return finite log-beliefs; a silent model's are all equal, so it has no say."""
    return np.maximum(beliefs.log_p, LOG_BELIEF_FLOOR)


def _pool(scores: Floats, weights: Floats, present: Bools) -> Floats:
    return softmax(np.where(present, np.einsum("qik,i->qk", scores, weights), -np.inf))


def _fit_pool(scores: Floats, present: Bools, data: Training, lowest: float | None) -> Floats:
    right, start = data.right, np.full(scores.shape[1], 1 / scores.shape[1])

    def loss(weights: Floats) -> tuple[float, Floats]:
        p = _pool(scores, weights, present)
        at_gold = (p + 1e-300) * right
        misfit = -data.weight @ np.log(at_gold.sum(axis=1))
        p -= at_gold / at_gold.sum(axis=1, keepdims=True)
        slope = np.einsum("qk,qik->i", p * data.weight[:, None], scores)
        change, total = weights - start, data.weight.sum()
        return (misfit + _RIDGE * change @ change) / total, (slope + 2 * _RIDGE * change) / total

    bounds = [(lowest, None)] * len(start)
    return np.asarray(minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x)
