"""What every classifier of logits shares: its checks, its labels and its arg-max."""

import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError

from .._data.arrays import AnyArray, Floats
from .._data.labels import TEXT, answer_labels, option_labels
from .._data.logits import Logits, as_logits, replaced
from .._data.outcomes import leading, n_outcomes
from .._data.stored import Stored
from .._data.values import pad_options, warn_if_probabilities
from .._warnings import MissingAnswerWarning
from .parameters import check_number
from .training import Training, all_rows, usable_rows

Fit = TypeVar("Fit", bound=Callable[..., Any])


def all_or_nothing(fit: Fit) -> Fit:
    """Make a ``fit`` that fails leave its estimator unfitted, never half old and half new."""

    @wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            for name in list(vars(self)):
                if name.endswith("_") or name in self._transient:
                    del vars(self)[name]
            raise

    return cast(Fit, guarded)


class OptionClassifier(Stored, ClassifierMixin, BaseEstimator):
    """Base of the classifiers whose classes are a question's options."""

    classes_: AnyArray
    _alphabet: str
    # The kind of task at fit. Estimators stored without these are for multiple choice.
    _classes: list[Any] | None = None
    _free_form = False
    _declared: dict[str, Any] | None = None

    @property
    def task_(self) -> dict[str, Any]:
        """The ``classes``, ``ordered`` and ``match`` of the fit, with which to read new answers."""
        self._check_fitted()
        return dict(self._declared or {"classes": None, "ordered": False, "match": None})

    def predict_proba(self, X: Any) -> Floats:
        raise NotImplementedError

    def predict(self, X: Any) -> AnyArray:
        """Return each question's most probable option, as a label of the type that ``y`` had.

        On free-form questions this is the likeliest candidate's text, or None if there is none.
        """
        X, probabilities = self._answered(X)
        return answer_labels(X, leading(X, probabilities), self._alphabet)

    def predict_confidence(self, X: Any) -> Floats:
        """Return the chance that each answer of :meth:`predict` is right.

        It is that answer's probability, except where several answers can be right and so share
        theirs. Where the labels were graded, it is the chance that no other answer is better. A
        free-form question with no answer has 0.
        """
        return chosen_chance(*self._assessed(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on the labelled questions that nothing but chance picked.

        Where ``y`` grades the answers, it is their mean quality. A question is left out if ``y``
        judges other answers to it, but not the chosen one.
        """
        scored, probabilities = self._answered(X)
        data, _ = all_rows(scored, y, sample_weight)
        if not data.labelled.any():
            raise ValueError("No question has a label, so there is nothing to score.")
        weight = data.weight * data.labelled * scored.at_random
        if not weight.any():
            raise ValueError(
                "Every labelled row was picked for a reason, such as by a review sheet, so its "
                "accuracy would mislead. Label some rows at random."
            )
        chosen = leading(scored, probabilities)
        if data.quality is not None:
            unjudged = np.isnan(data.verdicts[np.arange(len(chosen)), chosen])
            weight *= ~unjudged | (chosen == scored.shape[2])
            if not weight.any():
                raise ValueError("y has a verdict on none of the answers chosen. Judge those too.")
        credit = data.credit[np.arange(len(chosen)), chosen]
        if not data.graded:
            credit *= chosen < scored.shape[2]  # "None of them" is no answer.
        return float(np.average(credit, weights=weight))

    def _assessed(self, X: Any) -> tuple[Logits, Floats, Floats]:
        """Return what ``_answered`` does, and each outcome's own chance of being right."""
        X, probabilities = self._answered(X)
        return X, probabilities, self._chances(X, probabilities)

    def _chances(self, X: Logits, probabilities: Floats) -> Floats:
        """Only a classifier that lets several answers be right overrides this."""
        return probabilities

    def _answered(self, X: Any) -> tuple[Logits, Floats]:
        """Return the probabilities, after the logits whose columns they follow.

        A classifier that also takes raw questions overrides this.
        """
        probabilities = self.predict_proba(X)
        X = self._as_fitted(as_logits(X))
        return _padded(X, probabilities.shape[1] - X.free_form), probabilities

    def _start_fit(self, X: Any, y: Any, sample_weight: Any, *, needs_labels: bool) -> Training:
        """Check the data, set ``classes_`` and ``models_``, and return the usable rows."""
        data, alphabet = usable_rows(X, y, sample_weight, needs_labels=needs_labels)
        return data._replace(X=self._remember(data.X, alphabet))

    def _remember(self, X: Logits, alphabet: str) -> Logits:
        """Note the task and the pool, and return ``X`` at the width of ``classes_``."""
        fixed = getattr(self, "n_options", None)
        if fixed is not None:
            check_number("n_options", fixed, lowest=1, whole=True)
        self._classes, self._free_form = X.classes, X.free_form
        self._declared = {
            "classes": X.classes if X.ranks is None else X[:0, :, X.ranks.argsort()].classes,
            "ordered": X.ordered,
            "match": X.match if isinstance(X.match, str) else None,
        }
        X = self._with_width(X, fixed or X.shape[2])
        self._alphabet = TEXT if X.free_form else alphabet
        self.classes_ = np.array(X.classes) if X.classes else option_labels(n_outcomes(X), alphabet)
        self.models_, self.n_models_ = X.models and list(X.models), X.shape[1]
        return X

    def _check_fitted(self) -> None:
        if "classes_" not in vars(self):  # check_is_fitted costs a tenth of a small prediction.
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _check_predict(self, X: Any) -> Logits:
        """Return ``X`` with the models and classes of the fit, in its order."""
        self._check_fitted()
        scores = self._as_fitted(as_logits(X))
        warn_if_probabilities(scores.values)
        return scores

    def _as_fitted(self, X: Logits) -> Logits:
        X = same_models(X, self.models_, self.n_models_)
        if X.free_form != self._free_form or (X.classes and not self._classes):
            kinds = [
                "free-form answers" if free else "fixed classes" if classes else "multiple choice"
                for free, classes in ((X.free_form, X.classes), (self._free_form, self._classes))
            ]
            raise ValueError(
                "X holds {}, but fit saw {}. Build X in the same way, or fit again.".format(*kinds)
            )
        if self._classes:
            return X.with_classes(self._classes)
        return self._with_width(X, len(self.classes_))

    def _with_width(self, X: Logits, width: int) -> Logits:
        if X.free_form or X.classes:  # Their columns are their own.
            return X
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
        return _padded(X, width)

    def __sklearn_tags__(self) -> Any:
        return takes_logits(super().__sklearn_tags__())


def chosen_chance(X: Logits, probabilities: Floats, chances: Floats) -> Floats:
    """Return the chance that the answer given is right. "None of them" is no answer."""
    chosen = leading(X, probabilities)
    return np.asarray(chances[np.arange(len(X)), chosen] * (chosen < X.shape[2]))


def _padded(X: Logits, width: int) -> Logits:
    return X if X.shape[2] >= width else replaced(X, values=pad_options(X.values, width))


def takes_logits(tags: Any) -> Any:
    """Mark an estimator's input as 3-D, with gaps."""
    tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
    tags.input_tags.allow_nan = True
    return tags


def same_models(X: Logits, models: list[str] | None, n_models: int) -> Logits:
    """Return the models of the fit, in its order: by name if both have names."""
    if models and X.models and X.models != models:
        if not set(models) <= set(X.models):
            raise ValueError(
                f"X has the models {X.models}, but fit saw {models}. Give them the same names, "
                "with NaN logits for a model that is missing, or fit again."
            )
        X = X[:, models]
    if X.shape[1] != n_models:
        raise ValueError(
            f"X has {X.shape[1]} models, but fit saw {n_models}. Give NaN logits for a model that "
            "is missing, or fit again."
        )
    return X


def warn_unanswered(count: int, total: int) -> None:
    if count:
        warnings.warn(
            f"No model answered {count} of {total} questions; their probabilities are a guess.",
            MissingAnswerWarning,
            stacklevel=3,
        )
