"""Domains from question text."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC
from sklearn.utils.extmath import randomized_svd
from sklearn.utils.validation import check_is_fitted

from ..._data.arrays import AnyArray, Floats
from ..._data.fields import as_labels
from ..._data.questions import as_questions
from ..._data.stored import Stored
from ..base import all_or_nothing
from ..parameters import check_number
from .domains import cluster_centres, distinct_domains, domain_rows, linear_scores

_MOST_WORDS = 20_000
_TOPICS = 100


class DomainInferrer(Stored, TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Fill the ``domain`` column from the words of each question and its options.

    If the fit rows name at least two domains, a linear classifier learns those. Otherwise the
    questions are clustered, as "cluster 0", "cluster 1" and so on. A given domain is never changed.

    Parameters
    ----------
    n_clusters : int, default=24
        The most clusters to form; there is at most one for every 20 questions.
    random_state : int, RandomState or None, default=0
        Seeds the clustering.

    Attributes
    ----------
    domains_ : ndarray
        The domains that it can assign.
    vocabulary_, idf_, weights_ : list of str, ndarray, ndarray
        The words, their inverse document frequencies, and the linear map from TF-IDF to a score
        per domain, with intercepts in the last row.

    See Also
    --------
    BPEnsembleClassifier : With ``domains="infer"``, guesses domains from the scores instead.

    Examples
    --------
    >>> from skbp import DomainInferrer
    >>> from skbp.datasets import load_demo_questions
    >>> new = [{"question": "What is the capital of Chile?", "options": ["Santiago", "Lima"]}]
    >>> DomainInferrer().fit(load_demo_questions()).transform(new)["domain"].tolist()
    ['geography']
    """

    def __init__(self, *, n_clusters: int = 24, random_state: Any = 0) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn domains from a question table. ``y`` is not used."""
        check_number("n_clusters", self.n_clusters, lowest=1, whole=True)
        table = as_questions(X)
        if len(table) == 0:
            raise ValueError("X has no questions to learn domains from.")
        # The extra text keeps the vocabulary from being empty when questions are all symbols.
        vectorizer = TfidfVectorizer(stop_words="english", max_features=_MOST_WORDS)
        vectorizer.fit([*_texts(table), "question"])
        self.vocabulary_ = [str(word) for word in vectorizer.get_feature_names_out()]
        self.idf_ = np.array(vectorizer.idf_)
        words, given = self._words(table), _given(table)
        names = distinct_domains(given)
        if len(names) > 1:
            rows = domain_rows(given, {name: row for row, name in enumerate(names)})
            known = np.flatnonzero(rows < len(names))
            model = LinearSVC(random_state=self.random_state).fit(words[known], rows[known])
            self.domains_ = given[known[np.unique(rows[known], return_index=True)[1]]]
            self.weights_ = linear_scores(model, 0.0, 1.0)
        else:
            self.weights_ = self._clusters(words)
            labels = [f"cluster {number}" for number in range(self.weights_.shape[1])]
            self.domains_ = np.array(labels, dtype=object)
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Return a copy of the question table with no domain left null."""
        check_is_fitted(self)
        table = as_questions(X)
        domain = _given(table)
        if (null := pd.isna(domain)).any():
            scores = self._words(table[null]) @ self.weights_[:-1] + self.weights_[-1]
            domain[null] = self.domains_[scores.argmax(axis=1)]
        table["domain"] = domain
        return table.set_axis(X.index) if isinstance(X, pd.DataFrame) else table

    def _words(self, table: pd.DataFrame) -> Any:
        counts = CountVectorizer(vocabulary=self.vocabulary_).transform(_texts(table))
        return normalize(counts.log1p().multiply(self.idf_).tocsr())

    def _clusters(self, words: Any) -> Floats:
        """Return weights under which a question scores its cosine with each cluster's centre."""
        _, _, topics = randomized_svd(words, _TOPICS, random_state=self.random_state)
        centres = cluster_centres(words @ topics.T, self.n_clusters, self.random_state)
        return np.vstack([topics.T @ centres.T, np.zeros(len(centres))])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def _texts(table: pd.DataFrame) -> list[str]:
    pairs = zip(table["question"], table.get("options", [None] * len(table)), strict=True)
    return [" ".join([question, *(options or ())]) for question, options in pairs]


def _given(table: pd.DataFrame) -> AnyArray:
    return as_labels(table.get("domain", [None] * len(table)), "domain", len(table))
