"""What every classifier of logits shares: its checks, its labels and its arg-max."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from .._data.arrays import AnyArray, Floats, Ints
from .._data.labels import UNLABELLED, check_answers, check_weights, labelled_rows, option_labels
from .._data.logits import Logits, as_logits
from .._data.stored import Stored
from .._data.values import pad_options, warn_if_probabilities
from .parameters import check_number


class Training(NamedTuple):
    """The rows that a fit can use."""

    X: Logits
    gold: Ints  # UNLABELLED throughout if there are no labels
    weight: Floats

    @property
    def labelled(self) -> bool:
        return bool(self.gold[0] != UNLABELLED)

    def rows(self, rows: Ints) -> "Training":
        return Training(self.X[rows], self.gold[rows], self.weight[rows])


class OptionClassifier(Stored, ClassifierMixin, BaseEstimator):
    """Base of the classifiers whose classes are a question's options."""

    classes_: AnyArray
    _alphabet: str

    def predict_proba(self, X: Any) -> Floats:
        raise NotImplementedError

    def predict(self, X: Any) -> AnyArray:
        """Return each question's most probable option, as a label of the type that ``y`` had."""
        probabilities = self.predict_proba(X)
        labels = option_labels(probabilities.shape[1], self._alphabet)
        return np.asarray(labels[probabilities.argmax(axis=1)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labelled questions."""
        probabilities, gold, weight = labelled_rows(self.predict_proba(X), y, sample_weight)
        return float(np.average(probabilities.argmax(axis=1) == gold, weights=weight))

    def _start_fit(self, X: Any, y: Any, sample_weight: Any, *, needs_labels: bool) -> Training:
        """Check the data, set ``classes_`` and ``models_``, and return the usable rows."""
        data, alphabet = usable_rows(X, y, sample_weight, needs_labels=needs_labels)
        fixed = getattr(self, "n_options", None)
        if fixed is not None:
            check_number("n_options", fixed, lowest=1, whole=True)
        X = self._with_width(data.X, fixed or data.X.shape[2])
        self._alphabet, self.classes_ = alphabet, option_labels(X.shape[2], alphabet)
        self.models_, self.n_models_ = X.models and list(X.models), X.shape[1]
        return data._replace(X=X)

    def _check_fitted(self) -> None:
        if "classes_" not in vars(self):  # check_is_fitted costs a tenth of a small prediction.
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_predict(self, X: Any) -> Logits:
        """Check that the models are those of the fit, and pad narrower input."""
        self._check_fitted()
        X = as_logits(X)
        check_same_models(X, self.models_, self.n_models_)
        warn_if_probabilities(X.values)
        return self._with_width(X, len(self.classes_))

    def _with_width(self, X: Logits, width: int) -> Logits:
        if X.shape[2] > width:
            beyond = X.has_option[:, width:].any(axis=1)
            if not beyond.any():
                trimmed: Logits = X[:, :, :width]
                return trimmed
            if getattr(self, "n_options", None) is not None:
                raise ValueError(
                    f"Row {beyond.argmax()} has more than n_options={width} options. Set n_options "
                    f"to {X.shape[2]} or None."
                )
        elif X.shape[2] < width:
            X = X[:]
            X.values = pad_options(X.values, width)
        return X

    def __sklearn_tags__(self) -> Any:
        return takes_logits(super().__sklearn_tags__())


def usable_rows(X: Any, y: Any, sample_weight: Any, *, needs_labels: bool) -> tuple[Training, str]:
    """Return the rows that have an answer, a weight and (if any do) a label, and y's alphabet."""
    if y is None and needs_labels:
        raise ValueError(
            "This requires y to be passed, but the target y is None. Give the answers."
        )
    X = as_logits(X)
    warn_if_probabilities(X.values)
    weight = check_weights(sample_weight, len(X))
    gold, alphabet = (np.full(len(X), UNLABELLED), "") if y is None else check_answers(X, y)
    usable = X.answered.any(axis=1) & (weight > 0) & ((gold != UNLABELLED) | (y is None))
    if not usable.any():
        raise ValueError(
            f"None of the {len(X)} questions has both a label and a model's answer. Give some; "
            "only BPEnsembleClassifier learns without labels, by fit(X)."
        )
    return Training(X if usable.all() else X[usable], gold[usable], weight[usable]), alphabet


def takes_logits(tags: Any) -> Any:
    """Mark an estimator's input as 3-D, with gaps."""
    tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
    tags.input_tags.allow_nan = True
    return tags


def check_same_models(X: Logits, models: list[str] | None, n_models: int) -> None:
    """Refuse other models, or another order, than at fit."""
    if models and X.models and X.models != models:
        raise ValueError(
            f"X has the models {X.models}, but fit saw {models}. Select and order them with "
            "X[:, names], giving NaN logits for a model that is missing, or fit again."
        )
    if X.shape[1] != n_models:
        raise ValueError(
            f"X has {X.shape[1]} models, but fit saw {n_models}. Give NaN logits for a model that "
            "is missing, or fit again."
        )


def warn_unanswered(count: int, total: int) -> None:
    if count:
        warnings.warn(
            f"No model answered {count} of {total} questions; their probabilities are uniform.",
            stacklevel=3,
        )
