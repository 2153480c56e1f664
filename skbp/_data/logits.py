"""The (questions, models, options) container."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import ArrayLike, DTypeLike

from .._answers.matching import Match, matcher
from .arrays import AnyArray, Bools, Floats, Ints
from .cells import like_table, only_counts
from .fields import (
    as_labels,
    check_classes,
    check_features,
    check_model_names,
    check_options,
    check_per_answer,
    check_texts,
    object_column,
    option_counts,
    warn_of_lookalikes,
)
from .joining import joined_fields
from .probabilities import classifier_fields
from .selection import selected_fields
from .stored import Stored
from .values import check_values, present_options
from .votes import vote_fields


class Logits(Stored, NDArrayOperatorsMixin):
    """Option scores of several models, with the domains and names that belong to them.

    It acts as its (questions, models, options) array. Selecting rows or models, and
    ``np.concatenate``, keep the names, which is how the domain survives scikit-learn's splitters.
    ``np.asarray`` and arithmetic give a bare array.

    Parameters
    ----------
    values : array-like of shape (n_questions, n_models, n_options)
        Logits or log-probabilities. ``-inf`` for every model marks an option that the question
        lacks, unless ``options`` or ``classes`` says that it has it; otherwise ``-inf`` is a
        model's zero. All-NaN marks a model that did not answer.
    domain : array-like of shape (n_questions,), optional
        Each question's subject. A null is an unseen domain.
    models : sequence of str, optional
        The models' distinct names.
    ids : array-like of shape (n_questions,), optional
        Each question's identifier.
    text_hashes : array-like of shape (n_questions,), optional
        An integer per question, equal where the question and its options are.
        :class:`LogitExtractor` sets it, so that repeats of a question stay in one fold.
    options : list of list of str, optional
        The texts of each question's options.
    classes : sequence of str or of numbers, optional
        Names the columns, where they mean the same on every row, as labels and ratings do.
    ordered : bool, default=False
        Whether the classes were given from low to high.
    match : str or callable, optional
        Marks the questions as free-form: their options are the answers that the models gave, none
        of which need be right. It says when two answers are equal, as in :meth:`from_answers`.
    groups : array-like of shape (n_questions,), optional
        Rows with the same value stay on one side of every split, and count once in an interval.
    sources : sequence of str, optional
        The model behind each column, where several columns are views of one model.
    n_samples : array-like of shape (n_questions, n_models), optional
        How many written answers each belief is made of; 0 where it comes from logits.
    confidence : array-like of shape (n_questions, n_models), optional
        The confidence that each model stated, or NaN.
    texts : array-like of shape (n_questions,), optional
        Each row's text, as the models saw it, or None. The readers and the extractor fill it.
    features : array-like of shape (n_questions, n_features), optional
        Numbers of any origin that describe each row. A row with NaN has none.
    picked : array-like of shape (n_questions,), optional
        Why each row was picked for labelling: None or ``"random"`` if by chance, or any other
        reason, such as ``"unsure"``. Rows with such a reason teach a fit, and are never scored.

    Attributes
    ----------
    ranks : ndarray of shape (n_options,) or None
        Each column's place from low to high, if the classes are ordered.

    See Also
    --------
    LogitExtractor : Runs models on questions.
    read_logits, read_answers : Read scores and written answers from files.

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

    # What is not known, also for objects that were stored before these attributes existed.
    models: list[str] | None = None
    sources: list[str] | None = None
    domain: AnyArray | None = None
    ids: AnyArray | None = None
    text_hashes: AnyArray | None = None
    groups: AnyArray | None = None
    options: AnyArray | None = None
    classes: list[Any] | None = None
    ranks: Ints | None = None
    match: Match | None = None
    n_samples: Ints | None = None
    confidence: Floats | None = None
    texts: AnyArray | None = None
    features: Floats | None = None
    picked: AnyArray | None = None

    def __init__(
        self,
        values: ArrayLike,
        domain: ArrayLike | None = None,
        models: Sequence[str] | AnyArray | None = None,
        ids: ArrayLike | None = None,
        *,
        text_hashes: ArrayLike | None = None,
        options: Any = None,
        classes: Any = None,
        ordered: bool = False,
        match: Match | None = None,
        groups: ArrayLike | None = None,
        sources: Sequence[str] | None = None,
        n_samples: ArrayLike | None = None,
        confidence: ArrayLike | None = None,
        texts: Any = None,
        features: ArrayLike | None = None,
        picked: ArrayLike | None = None,
    ) -> None:
        self.values: Floats = check_values(values)
        n_questions, n_models, width = self.values.shape
        labels = {"domain": domain, "ids": ids, "text_hashes": text_hashes, "groups": groups}
        for name, given in {**labels, "picked": picked}.items():
            setattr(self, name, None if given is None else as_labels(given, name, n_questions))
        self.models = None if models is None else check_model_names(models, n_models)
        warn_of_lookalikes(self.models, self.domain)
        if sources is not None:
            self.sources = [str(name) for name in sources]
            if len(self.sources) != n_models:
                raise ValueError(f"sources has {len(sources)} names. Give one per model.")
        if options is not None and classes is not None:
            raise ValueError("Give options, which differ by question, or classes, but not both.")
        if options is not None:
            self.options = check_options(options, self.values)
        if classes is not None:
            self.classes = check_classes(classes, width)
        if ordered:
            if classes is None:
                raise ValueError("ordered=True needs classes. List them from low to high.")
            self.ranks = np.arange(width)
        if match is not None:
            if options is None:
                raise ValueError("match needs the candidates' texts as options. Use from_answers.")
            matcher(match)
            self.match = match
        if n_samples is not None:
            counts = check_per_answer(n_samples, "n_samples", (n_questions, n_models))
            self.n_samples = np.nan_to_num(counts).astype(np.int64)
        if confidence is not None:
            self.confidence = check_per_answer(confidence, "confidence", (n_questions, n_models))
        if texts is not None:
            self.texts = check_texts(texts, n_questions)
        if features is not None:
            self.features = check_features(features, n_questions)

    @classmethod
    def from_answers(
        cls,
        answers: Any,
        *,
        options: Any = None,
        classes: Any = None,
        ordered: bool = False,
        match: Match = "text",
        scores: Mapping[str, Any] | None = None,
        confidence: ArrayLike | None = None,
        domain: ArrayLike | None = None,
        models: Sequence[str] | AnyArray | None = None,
        ids: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        texts: Any = None,
        features: ArrayLike | None = None,
        picked: ArrayLike | None = None,
    ) -> "Logits":
        """Turn what models answered into beliefs: the log of each answer's share of the samples.

        With neither ``options`` nor ``classes`` the questions are free-form, and the options of
        each are the distinct answers given to it.

        Parameters
        ----------
        answers : array-like or DataFrame of shape (n_questions, n_models)
            A cell is an answer, None, or a list of samples, which may hold None. A DataFrame's
            columns name the models, and its index, unless it only counts rows, gives the ids.
        options : list of list of str, optional
            The texts, or just the letters, of each question's options; or one list for them all.
            An answer is then a letter, a position from 0, or an option's text.
        classes : sequence of str or of numbers, optional
            The labels or ratings that every row chooses from. An answer is then a class's name.
        ordered : bool, default=False
            Whether the classes were given from low to high. A number between two of them, such as
            3.4, is then shared between the two.
        match : {"text", "whole", "contains", "exact", "number", "math"} or callable, default="text"
            When free-form answers, and gold answers, are equal. ``"text"`` ignores case, spacing,
            punctuation and articles, but not in code. ``"whole"`` is the same, and tells the
            readers not to cut a reply down to its final answer. ``"contains"`` does that too, and
            accepts every answer that holds the gold as whole words. ``"number"`` ignores units and
            separators. ``"math"`` compares formulas by Math-Verify. A function maps a text to a
            key.
        scores : dict, optional
            Each judge's or reward model's name, and its score of every free-form answer in a table
            of their shape. Higher is better, on any scale. Each judge adds a column.
        confidence : array-like of shape (n_questions, n_models), optional
            The confidence that each model stated, or NaN.
        domain, models, ids, groups, texts, features, picked : array-like, optional
            As in :class:`Logits`.

        Returns
        -------
        Logits
            ``-inf`` where a model never gave an answer, and NaN where it gave none at all.

        Warns
        -----
        MissingAnswerWarning
            If some answers are none of the options or classes, or if free-form texts are refusals
            or have over a million characters. They count as missing.

        See Also
        --------
        parse_answer : Finds the answer in a whole reply.
        read_answers : Reads answers from tables and from other tools' logs.

        Examples
        --------
        >>> from skbp import Logits
        >>> X = Logits.from_answers([["1,200", "$1200.00", ["7", "1200", None]]], match="number")
        >>> X.options[0], X.n_samples.tolist()
        (['7', '1200'], [[1, 1, 2]])
        """
        if isinstance(answers, pd.DataFrame):
            if isinstance(confidence, pd.DataFrame):
                confidence = like_table(confidence, answers)
            if models is None and not only_counts(answers.columns):
                models = answers.columns.tolist()
            if ids is None and not only_counts(answers.index):
                ids = answers.index.to_flat_index()
        arguments, candidates = vote_fields(answers, options, classes, ordered, match, scores)
        if scores is not None:
            n_writers = arguments["values"].shape[1] - len(scores)
            writers = [f"model {k}" for k in range(n_writers)] if models is None else models
            models = [*writers, *scores]
            if confidence is not None:
                stated = check_per_answer(
                    confidence, "confidence", (len(arguments["values"]), n_writers)
                )
                confidence = np.pad(stated, [(0, 0), (0, len(scores))], constant_values=np.nan)
        X = cls(
            domain=domain,
            models=models,
            ids=ids,
            groups=groups,
            ordered=ordered,
            confidence=confidence,
            texts=texts,
            features=features,
            picked=picked,
            **arguments,
        )
        if candidates is not None:  # They need no check, which would copy them.
            X.options, X.match = candidates, match
        return X

    @classmethod
    def from_classifiers(
        cls,
        classifiers: Mapping[str, Any],
        X: Any,
        *,
        classes: Any = None,
        ordered: bool = False,
    ) -> "Logits":
        """Turn the probabilities of fitted scikit-learn classifiers into beliefs.

        Join them to a pool with ``np.concatenate([pool, these], axis=1)``. The ensemble must then
        be fitted on other rows than the classifiers were, or it will trust them too much.

        Parameters
        ----------
        classifiers : dict
            Each model's name, and a fitted classifier or pipeline with ``predict_proba``.
        X : array-like
            What the classifiers take: texts or features.
        classes : sequence of str or of numbers, optional
            The pool's classes, to which each classifier's ``classes_`` are matched by name. One
            that it never saw gets a probability of 0. By default, all their classes, sorted.
        ordered : bool, default=False
            Whether the classes are in order from low to high.

        Returns
        -------
        Logits
            The log of the probabilities.

        See Also
        --------
        from_answers : For classifiers that give only a label.
        """
        return cls(ordered=ordered, **classifier_fields(classifiers, X, classes))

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
        if self.classes is not None:
            return np.ones((len(self), self.shape[2]), bool)
        if self.free_form:  # A candidate exists only through the models that are here.
            return np.asarray(np.isfinite(self.values).any(axis=1))
        if self.options is not None:
            return np.asarray(np.arange(self.shape[2]) < option_counts(self.options)[:, None])
        return present_options(self.values)

    @property
    def ordered(self) -> bool:
        """Whether the classes have an order."""
        return self.ranks is not None

    @property
    def free_form(self) -> bool:
        """Whether the options are the models' own answers, so that none may be right."""
        return self.match is not None

    @property
    def at_random(self) -> Bools:
        """Whether each row's label may be scored, because nothing but chance picked the row."""
        if self.picked is None:
            return np.ones(len(self), bool)
        return np.asarray(pd.isna(self.picked) | (self.picked == "random"))

    @property
    def answers(self) -> AnyArray:
        """The text of each model's leading option, of shape (n_questions, n_models).

        An option with no text is its letter, and a model that did not answer has None.
        """
        leading = np.where(self.answered, self.values.argmax(axis=2), -1)
        if self.options is None:
            width = self.shape[2]
            letters = ascii_uppercase[:width] if width <= len(ascii_uppercase) else range(width)
            return np.asarray(object_column([*(self.classes or letters), None])[leading])
        counts = option_counts(self.options)
        texts = object_column([*(text for row in self.options for text in row), None])
        starts = np.cumsum(counts) - counts
        return np.asarray(texts[np.where(leading >= 0, starts[:, None] + leading, -1)])

    def with_classes(self, classes: Sequence[Any]) -> "Logits":
        """Return the same scores with their columns in the order of these class names."""
        if self.classes is None or sorted(map(repr, classes)) != sorted(map(repr, self.classes)):
            raise ValueError(
                f"X has the classes {self.classes!r:.200}, but {list(classes)!r:.200} are needed. "
                "Declare the same ones with classes=."
            )
        position = {name: k for k, name in enumerate(self.classes)}
        return self if self.classes == list(classes) else self[:, :, [position[c] for c in classes]]

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Floats]:
        return iter(self.values)

    def __repr__(self) -> str:
        domains = "" if self.domain is None else f", {len(set(self.domain) - {None})} domains"
        kind = "classes" if self.classes else "candidates" if self.free_form else "options"
        return "Logits({} questions, {} models, {} {}{})".format(*self.shape, kind, domains)

    def __getitem__(self, key: Any) -> Any:
        parts = list(key) if isinstance(key, tuple) else [key]
        if parts and parts[-1] is Ellipsis:
            parts.pop()
        if len(parts) > 1:
            parts[1] = self._model_positions(parts[1])
        selections = [part for part in parts if not isinstance(part, slice)]
        if len(selections) > 1 or any(np.ndim(part) != 1 for part in selections):
            return self.values[tuple(parts)]
        return _unchecked(selected_fields(vars(self), parts))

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


def _unchecked(fields: dict[str, Any]) -> Logits:
    """Return ``Logits`` made of parts of valid ones, which need no second check."""
    X = object.__new__(Logits)
    vars(X).update(fields)
    return X


def _concatenate(arrays: Sequence[Any], axis: int = 0) -> Logits:
    return _unchecked(joined_fields([as_logits(part) for part in arrays], axis))


def replaced(X: Logits, **fields: Any) -> Logits:
    """Return ``X`` with some attributes replaced by valid ones, and all the others kept."""
    return _unchecked({**vars(X), **fields})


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
