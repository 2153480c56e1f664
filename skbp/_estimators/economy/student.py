"""A small classifier of texts, taught by an ensemble."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.validation import check_is_fitted

from ..._data.arrays import AnyArray, Floats
from ..._data.fields import check_texts
from ..._data.folds import question_groups
from ..._data.labels import check_weights
from ..._data.logits import Logits
from ..._data.questions import as_questions
from ..._data.stored import Stored
from ..base import all_or_nothing
from ..fusing.embedder import TextEmbedder
from ..pipelines import embedder_of, last_input
from ..refitting import expected_gaps, fold_fits, predictions
from ..training import Folds, Training, all_rows
from ..validation import cross_validation
from .soft_logistic import probabilities, soft_logistic

_LABEL_WEIGHT = 3.0  # Against 1 for a row that only the ensemble labelled
_FOLDS, _FEWEST_TO_SCORE = 5, 20


class StudentClassifier(Stored, ClassifierMixin, BaseEstimator):
    """Logistic regression on the vectors of texts. :func:`distill` teaches one.

    Parameters
    ----------
    embedder : TextEmbedder, optional
        What turns texts into vectors. By default ``TextEmbedder()``, which runs no model.

    Attributes
    ----------
    classes_ : ndarray
        The classes, sorted.
    embedder_ : TextEmbedder
        The fitted embedder.
    weights_ : ndarray of shape (n_features + 1, n_classes)
        The linear map from a vector to the scores, with intercepts in the last row.
    accuracy_, ensemble_accuracy_ : float
        Set by :func:`distill`: its accuracy and its teacher's, both cross-validated on the rows
        that were labelled at random. NaN if there are fewer than 20.
    n_scored_ : int
        Set by :func:`distill`: the number of those rows.

    See Also
    --------
    distill : Teaches it all that an ensemble knows.
    CascadeClassifier : Can ask it first, for free.

    Examples
    --------
    >>> from skbp import StudentClassifier
    >>> texts = ["my card is lost", "lost card", "what is this fee", "a fee again"]
    >>> student = StudentClassifier().fit(texts, ["card", "card", "fee", "fee"])
    >>> student.predict(["Where is my card?"]).tolist()
    ['card']
    """

    def __init__(self, embedder: TextEmbedder | None = None) -> None:
        self.embedder = embedder

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from texts and their labels alone. A row whose label is NA is left out."""
        texts, (gold, classes) = texts_of(X), pd.factorize(pd.Series(y), sort=True)
        if len(gold) != len(texts) or not len(classes):
            raise ValueError(
                f"y has {(gold >= 0).sum()} labels for {len(texts)} texts. Give each one."
            )
        embedder = TextEmbedder() if self.embedder is None else clone(self.embedder)
        self.embedder_, self.classes_ = embedder._learn(texts), np.array(classes.tolist())
        weight = check_weights(sample_weight, len(texts)) * (gold >= 0)
        vectors, targets = _vectors(embedder, texts), np.eye(len(classes))[gold]
        self.weights_, _ = soft_logistic(vectors, targets, weight, pd.factorize(texts)[0])
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability, for texts, a table of questions or ``Logits``."""
        check_is_fitted(self)
        return probabilities(self.weights_, self._vectors(X))

    def predict(self, X: Any) -> AnyArray:
        """Return each text's likeliest class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the texts whose class is predicted."""
        return float(super().score(X, y, sample_weight))

    def _vectors(self, X: Any) -> Floats:
        vectors = self.embedder_._vectors(texts_of(X))
        return np.full((len(X), len(self.weights_) - 1), np.nan) if vectors is None else vectors

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.string = False, True
        return tags


def distill(estimator: Any, X: Any, y: Any = None) -> StudentClassifier:
    """Teach a small classifier of texts what an ensemble knows, so that new rows need no model.

    It learns from the labels and, on every other row, from the ensemble's probabilities.

    Parameters
    ----------
    estimator : estimator
        A fitted ensemble on fixed classes, or a Pipeline that ends in one. The student uses the
        Pipeline's :class:`TextEmbedder` if there is one, and otherwise the default.
    X : Logits
        Rows with ``texts``. The more there are, the better the student.
    y : array-like of shape (n_rows,), optional
        The labels, with NA elsewhere.

    Returns
    -------
    StudentClassifier
        Fitted. Its ``accuracy_`` stands beside ``ensemble_accuracy_``. :func:`save_ensemble` saves
        it without code, and without any row's text.

    See Also
    --------
    choose_rows : Chooses the labels that teach most.

    References
    ----------
    Hinton, Vinyals and Dean (2015). Distilling the knowledge in a neural network.

    Examples
    --------
    >>> from skbp import BPEnsembleClassifier, Logits, distill
    >>> texts = ["my card is lost", "lost card", "what is this fee", "a fee again"]
    >>> votes = [["card"] * 3, ["card", "card", "fee"], ["fee"] * 3, ["fee"] * 3]
    >>> X = Logits.from_answers(votes, classes=["card", "fee"], texts=texts)
    >>> distill(BPEnsembleClassifier().fit(X), X).predict(["Where is my card?"]).tolist()
    ['card']
    """
    ensemble, scores = last_input(estimator, X)
    data, _ = all_rows(scores, y)
    student, vectors = untaught(embedder_of(estimator), data.X)
    student.weights_, penalty = taught_weights(ensemble, data, vectors)
    scored = data.measuring
    student.n_scored_, student.accuracy_, student.ensemble_accuracy_ = 0, np.nan, np.nan
    if len(set(question_groups(data.X)[scored])) >= _FEWEST_TO_SCORE:
        both = held_out(ensemble, data, vectors, cross_validation(data, _FOLDS, 0).folds, penalty)
        right = both[:, scored].argmax(axis=2) == data.gold[scored]
        student.accuracy_, student.ensemble_accuracy_ = right.mean(axis=1).tolist()
        student.n_scored_ = int(scored.sum())
    return student


def untaught(embedder: TextEmbedder | None, X: Logits) -> tuple[StudentClassifier, Floats]:
    """Return a student that lacks only its weights, and its vectors of these rows."""
    if X.classes is None:
        raise ValueError("A student needs the same classes on every row. Declare them by classes=.")
    student, texts = StudentClassifier(embedder and clone(embedder)), texts_of(X)
    if getattr(embedder, "topics_", None) is None:
        embedder = clone(embedder or TextEmbedder())._learn(texts)
    assert embedder is not None
    student.embedder_, student.classes_ = embedder, np.array(X.classes)
    return student, _vectors(embedder, texts)


def taught_weights(
    ensemble: Any, data: Training, vectors: Floats, penalty: float | None = None
) -> tuple[Floats, float]:
    """Fit to the labels and, on the other rows that some model answered, to the ensemble."""
    with expected_gaps():
        targets = np.where(data.labelled[:, None], data.shares, predictions(ensemble, data.X))
    weight = data.weight * np.where(data.labelled, _LABEL_WEIGHT, data.X.answered.any(axis=1))
    return soft_logistic(vectors, targets, weight, question_groups(data.X), penalty)


def held_out(
    ensemble: Any, data: Training, vectors: Floats, folds: Folds, penalty: float
) -> Floats:
    """Return the student's and its teacher's probabilities, each on rows that neither has seen."""
    both, teachers = np.zeros((2, *data.right.shape)), fold_fits(ensemble, data, folds)
    for (fit_rows, _), (teacher, rows) in zip(folds, teachers, strict=True):
        with expected_gaps():
            weights, _ = taught_weights(teacher, data.rows(fit_rows), vectors[fit_rows], penalty)
            both[:, rows] = (
                probabilities(weights, vectors[rows]),
                predictions(teacher, data.X[rows]),
            )
    return both


def texts_of(X: Any) -> AnyArray:
    if isinstance(X, Logits):
        if X.texts is None:
            raise ValueError("X has no texts, and a student reads nothing else. Give texts=.")
        return X.texts
    if isinstance(X, pd.DataFrame) or (len(X) and isinstance(next(iter(X)), dict)):
        X = as_questions(X)["question"]
    return check_texts(X, len(X))


def _vectors(embedder: TextEmbedder, texts: AnyArray) -> Floats:
    if (vectors := embedder._vectors(texts)) is None:
        raise ValueError("Every text is blank, so a student has nothing to learn from. Give texts.")
    return vectors
