"""The (questions, models, options) container."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from .arrays import AnyArray, Bools, Floats
from .stored import Stored
from .values import check_values, pad_options, present_options

_PER_QUESTION = ("domain", "ids", "text_hashes")


class Logits(Stored, NDArrayOperatorsMixin):
    """Option scores of several models, with the domains and names that belong to them.

    It acts as its (questions, models, options) array. Selecting rows or models, and
    ``np.concatenate``, keep the names, which is how the domain survives scikit-learn's splitters.
    ``np.asarray`` and arithmetic give a bare array.

    Parameters
    ----------
    values : array-like of shape (n_questions, n_models, n_options)
        Logits or log-probabilities. ``-inf`` for every model marks an option that the question
        lacks; ``-inf`` for some is those models' zero. All-NaN marks a model that did not answer.
    domain : array-like of shape (n_questions,), optional
        Each question's subject. A null is an unseen domain.
    models : sequence of str, optional
        The models' distinct names.
    ids : array-like of shape (n_questions,), optional
        Each question's identifier.
    text_hashes : array-like of shape (n_questions,), optional
        An integer per question, equal where the question text is. :class:`LogitExtractor` sets
        it, so that cross-validation can keep repeats of a question in one fold.

    Examples
    --------
    >>> import numpy as np
    >>> from skbp import Logits
    >>> X = Logits(np.zeros((3, 2, 4)), domain=["law", "law", "maths"], models=["small", "large"])
    >>> X[1:].domain.tolist()
    ['law', 'maths']
    >>> X[:, ["large"]]
    Logits(3 questions, 1 models, 4 options, 2 domains)
    """

    def __init__(
        self,
        values: ArrayLike,
        domain: ArrayLike | None = None,
        models: Sequence[str] | AnyArray | None = None,
        ids: ArrayLike | None = None,
        *,
        text_hashes: ArrayLike | None = None,
    ) -> None:
        self.values: Floats = check_values(values)
        n_questions, n_models, _ = self.values.shape
        self.domain = None if domain is None else as_labels(domain, "domain", n_questions)
        self.ids = None if ids is None else as_labels(ids, "ids", n_questions)
        self.models = None if models is None else _model_names(models, n_models)
        self.text_hashes = (
            None if text_hashes is None else as_labels(text_hashes, "text_hashes", n_questions)
        )

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of questions, models and options."""
        return self.values.shape

    @property
    def ndim(self) -> int:
        """Always 3."""
        return self.values.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the values: float32 if given so, otherwise float64."""
        return self.values.dtype

    @property
    def answered(self) -> Bools:
        """Whether each model answered each question, of shape (n_questions, n_models)."""
        return np.asarray(~np.isnan(self.values).any(axis=2))

    @property
    def has_option(self) -> Bools:
        """Whether each question has each option, of shape (n_questions, n_options)."""
        return present_options(self.values)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Floats]:
        return iter(self.values)

    def __repr__(self) -> str:
        domains = "" if self.domain is None else f", {len(set(self.domain) - {None})} domains"
        return "Logits({} questions, {} models, {} options{})".format(*self.shape, domains)

    def __getitem__(self, key: Any) -> Any:
        parts = list(key) if isinstance(key, tuple) else [key]
        if parts and parts[-1] is Ellipsis:
            parts.pop()
        if len(parts) > 1:
            parts[1] = self._model_positions(parts[1])
        selections = [part for part in parts if not isinstance(part, slice)]
        if len(selections) > 1 or any(np.ndim(part) != 1 for part in selections):
            return self.values[tuple(parts)]
        rows, models = [*parts, slice(None), slice(None)][:2]
        if not isinstance(rows, slice):
            rows = np.asarray(rows, dtype=None if len(rows) else np.intp)
        selected = object.__new__(Logits)  # A part of valid data needs no second check.
        selected.values = self.values[(rows, *parts[1:])]
        selected.models = self.models and np.array(self.models, dtype=object)[models].tolist()
        for name in _PER_QUESTION:
            column = getattr(self, name)
            setattr(selected, name, None if column is None else column[rows])
        return selected

    def _model_positions(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in (self.models or ()):
                raise KeyError(f"There is no model {key!r}; choose from {self.models}.")
            return (self.models or []).index(key)
        if isinstance(key, list | tuple | np.ndarray) and np.ndim(key) == 1:
            return [self._model_positions(item) for item in key]
        return key

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> AnyArray:
        return np.array(self.values, dtype=dtype) if copy else np.asarray(self.values, dtype=dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return getattr(ufunc, method)(*_bare(inputs), **_bare(kwargs))

    def __array_function__(
        self, function: Callable[..., Any], types: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        if function is np.concatenate:
            return _concatenate(*args, **kwargs)
        return function(*_bare(args), **_bare(kwargs))


def as_logits(X: Any) -> Logits:
    """Return ``X`` as validated ``Logits``, without a copy."""
    if not isinstance(X, Logits):
        return Logits(X)
    check_values(X.values)  # The array is the user's, who may have written to it since.
    return X


def model_names(X: Logits) -> list[str]:
    """Return the models' names, or stand-ins that give their positions."""
    return X.models or [f"model {position}" for position in range(X.shape[1])]


def _bare(item: Any) -> Any:
    if isinstance(item, Logits):
        return item.values
    if isinstance(item, dict):
        return {key: _bare(value) for key, value in item.items()}
    return type(item)(map(_bare, item)) if type(item) in (list, tuple) else item


def as_labels(given: Any, name: str, n_questions: int) -> AnyArray:
    """Return an object array of Python values, with None for every kind of null."""
    column = given if hasattr(given, "dtype") else np.asarray(given, dtype=object)
    if column.shape != (n_questions,):
        raise ValueError(
            f"{name} has shape {column.shape}, but there are {n_questions} questions. "
            "Give one value per question."
        )
    # Equal labels share one object, so a million rows cost a pointer each.
    codes, distinct = pd.factorize(column)
    plain = [label.item() if isinstance(label, np.generic) else label for label in distinct]
    # pandas turns an integer column into floats as soon as it holds a null.
    plain = [int(x) if isinstance(x, float) and x.is_integer() else x for x in plain]
    return np.fromiter([*plain, None], dtype=object)[codes]


def _model_names(given: Sequence[str] | AnyArray, n_models: int) -> list[str]:
    names = [given] if isinstance(given, str) else [str(name) for name in given]
    if len(names) != n_models:
        raise ValueError(
            f"models has {len(names)} names, but the values have {n_models} models. Give one name "
            "per model, and check that the axes are (questions, models, options)."
        )
    if len(set(names)) < n_models:
        repeated = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"models names {repeated!r} twice. Give each model its own name.")
    return names


def _concatenate(arrays: Sequence[Any], axis: int = 0) -> Logits:
    parts = [as_logits(part) for part in arrays]
    width = max(part.shape[2] for part in parts)
    values = [pad_options(part.values, width) for part in parts]
    if axis in (0, -3):
        named = [part.models for part in parts if part.models]
        if any(models != named[0] for models in named):
            raise ValueError(
                f"Cannot join rows of different models: {named}. Select the same models, in the "
                "same order, with X[:, names]."
            )
        columns = {name: _stack_rows(parts, name) for name in _PER_QUESTION}
        return Logits(np.concatenate(values), models=named[0] if named else None, **columns)
    if axis in (1, -2):
        names = [name for part in parts for name in part.models or ()]
        joined = np.concatenate(values, axis=1)
        columns = {name: _shared_column(parts, name) for name in _PER_QUESTION}
        return Logits(joined, models=names if len(names) == joined.shape[1] else None, **columns)
    raise ValueError("Logits join along questions (axis=0) or models (axis=1) only.")


def _stack_rows(parts: list[Logits], name: str) -> AnyArray | None:
    if all(getattr(part, name) is None for part in parts):
        return None
    return np.concatenate(
        [np.full(len(p), None) if getattr(p, name) is None else getattr(p, name) for p in parts]
    )


def _shared_column(parts: list[Logits], name: str) -> AnyArray | None:
    columns = [getattr(part, name) for part in parts if getattr(part, name) is not None]
    for column in columns[1:]:
        if (different := np.flatnonzero(column != columns[0])).size:
            raise ValueError(
                f"Cannot join models of different questions: {name} differs at row "
                f"{different[0]}. Put the rows in the same order first."
            )
    return columns[0] if columns else None
