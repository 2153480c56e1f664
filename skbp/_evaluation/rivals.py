"""The methods that ``compare`` always includes, and those that exist only for it."""

import warnings
from typing import Any, Self, SupportsIndex

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder

from .._data.arrays import Floats, Ints
from .._data.folds import shuffled_ranks
from .._data.labels import TEXT, answer_labels
from .._data.logits import Logits
from .._data.outcomes import has_outcome, n_outcomes
from .._data.questions import plain_text
from .._data.wording import are_long, support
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
from .._estimators.fusing.label_checks import fixed_layout
from .._estimators.refitting import expected_gaps
from .._estimators.training import Training
from .._method.paper.beliefs import LOG_BELIEF_FLOOR, Beliefs, beliefs_of, softmax
from .._method.paper.settings import PUBLISHED

ENSEMBLE = "ensemble"
WITHOUT_TEXT = "ensemble without text"
PAPER = "paper's method"
BEST_SINGLE = "best single"
MAJORITY = "majority vote"
MOST_TYPICAL = "most typical"
COMMONEST = "commonest class"
_SHARE_OF_A_CLASS = 0.25  # A free-form gold this common is a class in all but name.
_STACKING_CS = (0.01, 0.1, 1.0, 10.0)
_MOST_WEIGHTS_TO_SEARCH = 10_000  # With more, a search would outlast all the other methods.
_LEAST_WEIGHT = 1e-3  # A model that is no better than chance still breaks ties.
_EM_ROUNDS, _EM_TOLERANCE = 100, 1e-3


def default_methods(data: Training) -> dict[str, Any]:
    """Return the methods that suit this kind of task, by their names in the table."""
    X, methods = data.X, dict[str, Any]()
    learns_columns = not X.free_form and not _gives_the_answer_away(data)
    if learns_columns or (X.free_form and _gold_shares(data).max() >= _SHARE_OF_A_CLASS):
        methods[COMMONEST] = CommonestClass()
    methods[BEST_SINGLE] = BestSingleClassifier()
    if X.n_samples is not None and (X.n_samples > 1).any():
        methods["self-consistency"] = SelfConsistency()
    if X.free_form and (data.graded or are_long(X)):
        methods[MOST_TYPICAL] = MostTypical()
    methods[MAJORITY] = MajorityVoteClassifier()
    if X.classes is not None or X.n_samples is not None:
        methods["weighted vote"] = WeightedVote()
    if X.classes is not None:
        methods["Dawid-Skene"] = DawidSkene()
    methods["mean probability"] = MeanProbabilityClassifier()
    methods["log pool"] = LogPoolClassifier()
    if learns_columns:
        methods["stacking"] = Stacking()
    return methods | {PAPER: BPEnsembleClassifier(**PUBLISHED), ENSEMBLE: BPEnsembleClassifier()}


def _gives_the_answer_away(data: Training) -> bool:
    """Say whether the gold's position is how the file was written, which no method may learn."""
    domain, names = pd.factorize(_domains(data.X).ravel())
    with expected_gaps():
        return fixed_layout(data, domain, len(names)) is not None


def _domains(X: Logits) -> Any:
    return np.zeros((len(X), 1)) if X.domain is None else X.domain.astype(str)[:, None]


def _gold_shares(data: Training) -> "pd.Series[float]":
    """Return each gold's share of the rows labelled at random, by column or, if free-form, text."""
    data = data.rows(data.labelled & data.X.at_random)
    golds: Any = data.gold
    if data.X.free_form:
        golds = [text and plain_text(text) for text in answer_labels(data.X, data.gold, TEXT)]
    return pd.Series(data.weight / data.weight.sum()).groupby(np.array(golds)).sum()


class _Rival(Baseline):
    _needs_labels = True

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # These have no public name to be stored under, and are pickled only for worker processes.
        return object.__reduce_ex__(self, protocol)


class CommonestClass(_Rival):
    """Always the commonest gold. On a free-form question, the commonest that some model gave."""

    def _learn(self, beliefs: Beliefs, data: Training) -> None:
        self.shares_ = _gold_shares(data)
        self.unseen_ = 1 / (len(data.X) + 1) / n_outcomes(data.X)

    def predict_proba(self, X: Any) -> Floats:
        X = self._check_predict(X)
        mass = np.zeros((len(X), n_outcomes(X)))
        if X.free_form:
            assert X.options is not None
            for row, texts in enumerate(X.options):
                mass[row, : len(texts)] = [self.shares_.get(plain_text(text), 0) for text in texts]
            mass[:, -1] = 1 - mass.sum(axis=1)
        else:
            mass[:, self.shares_.index] = self.shares_
        return _normalised(mass + self.unseen_, X)


class Stacking(_Rival):
    """Logistic regression on the domain and every model's votes or log-probabilities.

    A third of the questions choose the penalty, unless there are dozens of classes. scikit-learn's
    own search fails on a class that only some folds have.
    """

    def _learn(self, beliefs: Beliefs, data: Training) -> None:
        self.domains_ = OneHotEncoder(handle_unknown="ignore").fit(_domains(data.X))
        self.unseen_ = 1 / (len(data.X) + 1) / n_outcomes(data.X)
        features, (rank, _) = self._features(data.X), shuffled_ranks(data.X, 0)
        held_out, fit_rows = np.flatnonzero(rank % 3 == 0), np.flatnonzero(rank % 3 > 0)

        def loss(C: float) -> float:
            self._fit_rows(features, data, fit_rows, C)
            mass = self._mass(features[held_out], n_outcomes(data.X))
            return float(-np.log(mass[data.right[held_out]]).sum())

        small = features.shape[1] * n_outcomes(data.X) <= _MOST_WEIGHTS_TO_SEARCH
        default = 0.1 if data.X.n_samples is None else 1.0  # Log-probabilities have a wider range.
        C = min(_STACKING_CS, key=loss) if small and len(fit_rows) else default
        self._fit_rows(features, data, np.arange(len(data.X)), C)

    def predict_proba(self, X: Any) -> Floats:
        X = self._check_predict(X)
        return _normalised(self._mass(self._features(X), n_outcomes(X)), X)

    def _features(self, X: Logits) -> Any:
        beliefs = beliefs_of(X)
        scores = beliefs.p
        if X.n_samples is None:
            scores = np.maximum(beliefs.log_p, LOG_BELIEF_FLOOR)
            scores -= scores.mean(axis=2, keepdims=True)
        parts = [csr_array(scores.reshape(len(X), -1)), self.domains_.transform(_domains(X))]
        features = hstack(parts, format="csr", dtype=np.float32)
        return features.toarray() if X.n_samples is None else features

    def _fit_rows(self, features: Any, data: Training, rows: Ints, C: float) -> None:
        several = len(np.unique(data.gold[rows])) > 1
        model = LogisticRegression(C=C, tol=5e-4) if several else DummyClassifier()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            # It also warns where most classes have one row, which it takes for a regression.
            warnings.filterwarnings("ignore", "The number of unique classes")
            self.model_ = model.fit(features[rows], data.gold[rows], data.weight[rows])

    def _mass(self, features: Any, width: int) -> Floats:
        mass = np.full((features.shape[0], width), self.unseen_)
        mass[:, self.model_.classes_] += self.model_.predict_proba(features)
        return mass


def _normalised(mass: Floats, X: Logits) -> Floats:
    mass = mass * has_outcome(X)
    return np.asarray(mass / mass.sum(axis=1, keepdims=True))


class SelfConsistency(_Rival):
    """The most accurate model, with the shares of its own samples as probabilities."""

    def _learn(self, beliefs: Beliefs, data: Training) -> None:
        self.ranking_ = np.argsort(-hits(beliefs, data), kind="stable")

    def _combine(self, beliefs: Beliefs) -> Floats:
        chosen = first_to_answer(beliefs, self.ranking_)
        return np.asarray(beliefs.p[np.arange(len(chosen)), chosen])


class MostTypical(_Rival):
    """The answer that is most like the others by chrF: minimum Bayes risk decoding."""

    _needs_labels = False

    def predict_proba(self, X: Any) -> Floats:
        X = self._check_predict(X)
        typical = support(X)[:, 0].sum(axis=1, dtype=float)
        return _normalised(np.pad(typical, [(0, 0), (0, 1)]) + 1e-3, X)


class WeightedVote(_Rival):
    """A vote in which each model weighs the log-odds of its accuracy, less those of chance."""

    def _learn(self, beliefs: Beliefs, data: Training) -> None:
        right = hits(beliefs, data._replace(quality=None))
        accuracy = (right + 1) / (data.weight @ beliefs.answered + 2)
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
