"""Vectors for the rows' texts."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..._data.arrays import AnyArray, Floats
from ..._data.logits import Logits, as_logits, replaced
from ..._data.stored import Stored
from ..._extraction.embedding import embed
from ..base import all_or_nothing, takes_logits
from .topics import learn_topics, shortened, topic_vectors


class TextEmbedder(Stored, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Fill the ``features`` of :class:`Logits` from their ``texts``, so that rows help each other.

    Parameters
    ----------
    model : str or dict, optional
        A hub name or folder, such as ``"sentence-transformers/all-MiniLM-L6-v2"``, or a server's
        spec, such as ``{"model": ..., "base_url": ...}``. The default needs no torch and no
        download: TF-IDF of hashed words, pairs of words and parts of words, reduced by SVD.
    cache : path, "auto" or None, default="auto"
        The folder that keeps a model's vectors, as for :class:`LogitExtractor`.

    Attributes
    ----------
    topics_ : dict of ndarray or None
        What the default learned: hash ``buckets``, their ``idf`` and the ``components``. It holds
        no word. None for a model, and where the fit had no texts.

    See Also
    --------
    BPEnsembleClassifier : Uses the features, where they tell something.
    choose_rows, distill

    Examples
    --------
    >>> from skbp import Logits, TextEmbedder
    >>> texts = ["Where is my card?", "My card is lost"]
    >>> X = Logits.from_answers([["card"], ["card"]], classes=["card", "fee"], texts=texts)
    >>> TextEmbedder().fit_transform(X).features.shape
    (2, 2)
    """

    def __init__(self, model: Any = None, *, cache: Any = "auto") -> None:
        self.model = model
        self.cache = cache

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the default's topics from the texts. A model learns nothing; ``y`` is not used."""
        return self._learn(row_texts(as_logits(X)))

    def transform(self, X: Any) -> Logits:
        """Return ``X`` with a unit vector for each text, and NaN on a row that has none.

        If no row has a text, ``X`` comes back as it is.
        """
        check_is_fitted(self)
        scores = as_logits(X)
        features = self._vectors(row_texts(scores))
        return scores if features is None else replaced(scores, features=features)

    def _learn(self, texts: Sequence[str | None] | AnyArray) -> Self:
        distinct = distinct_texts(texts)[1]
        self.topics_ = learn_topics(distinct) if self.model is None and distinct else None
        return self

    def _vectors(self, texts: Sequence[str | None] | AnyArray) -> Floats | None:
        codes, distinct = distinct_texts(texts)
        if not distinct or (self.model is None and self.topics_ is None):
            return None
        if self.topics_ is None:
            vectors = embed(self.model, [shortened(text) for text in distinct], self.cache)
        else:
            vectors = topic_vectors(self.topics_, distinct)
        length = np.linalg.norm(vectors, axis=1, keepdims=True)
        vectors = vectors / np.where(length > 0, length, np.nan)  # No word of it is known.
        return np.vstack([vectors, np.full_like(vectors[:1], np.nan)])[codes]

    def __sklearn_tags__(self) -> Any:
        return takes_logits(super().__sklearn_tags__())


def row_texts(X: Logits) -> list[str | None]:
    """Return each row's text, followed on multiple choice by its options."""
    if X.texts is None:
        return [None] * len(X)
    if X.options is None or X.free_form:
        return list(X.texts)
    rows = zip(X.texts, X.options, strict=True)
    return [text and "\n".join([text, *options]) for text, options in rows]


def distinct_texts(texts: Sequence[str | None] | AnyArray) -> tuple[AnyArray, list[str]]:
    """Return each row's place among the distinct texts, or -1 if it is blank; and those texts."""
    codes, distinct = pd.factorize(
        np.array([t if t and t.strip() else None for t in texts], object)
    )
    return codes, list(distinct)
