"""Latent semantic analysis (Deerwester et al., 1990) of hashed n-grams, which keeps no word."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from ..._data.arrays import AnyArray, Floats

_BUCKETS = 2**20
_MOST_BUCKETS = 16_000  # Bounds the size of a saved embedder.
_MOST_TEXTS = 10_000  # More change the topics little.
_MOST_CHARACTERS = 4_000
_TOPICS = 256
_WORD = re.compile(r"\w+|[^\w\s]")
_HASHED: dict[str, Any] = {
    "n_features": _BUCKETS, "alternate_sign": False, "norm": None, "dtype": np.float32
}  # fmt: skip


def learn_topics(texts: Sequence[str]) -> dict[str, AnyArray]:
    """Return the commonest buckets, their inverse document frequencies, and their loadings."""
    rows = np.random.RandomState(0).permutation(len(texts))[:_MOST_TEXTS]
    counts = _counts([texts[row] for row in rows])
    frequency = np.bincount(counts.indices, minlength=counts.shape[1])
    # What only one text has links no two rows, and would single that text out.
    (shared,) = (frequency >= min(frequency.max(), 2)).nonzero()
    buckets = np.sort(shared[np.argsort(-frequency[shared], kind="stable")[:_MOST_BUCKETS]])
    idf = np.log((1 + len(rows)) / (1 + frequency[buckets])).astype(np.float32) + 1
    topics: dict[str, AnyArray] = {"buckets": buckets, "idf": idf}
    components = randomized_svd(_tf_idf(topics, counts), _TOPICS, n_iter=1, random_state=0)[2]
    return {**topics, "components": components.T.astype(np.float16)}


def topic_vectors(topics: dict[str, AnyArray], texts: Sequence[str]) -> Floats:
    components = np.ascontiguousarray(topics["components"], np.float32)
    starts = range(0, len(texts), _MOST_TEXTS)
    parts = (_counts(texts[start : start + _MOST_TEXTS]) for start in starts)
    return np.vstack([_tf_idf(topics, counts) @ components for counts in parts])


def shortened(text: str) -> str:
    """Keep the two ends of a long text."""
    half = _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} {text[-half:]}"


def _counts(texts: Sequence[str]) -> Any:
    """Count words and pairs of words in the first buckets, and parts of words in the others."""
    words = [_WORD.findall(shortened(text).lower()) for text in texts]
    pairs = ([*row, *map(" ".join, pairwise(row))] for row in words)
    # Cutting up each distinct word once is several times faster than cutting up every text.
    codes, distinct = pd.factorize(np.fromiter(chain(*words), object))
    starts = np.cumsum([0, *map(len, words)])
    uses = sparse.csr_matrix((np.ones(len(codes), np.float32), codes, starts))
    cutter = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 5), **_HASHED)
    whole = HashingVectorizer(analyzer=iter, **_HASHED).transform(pairs)
    return sparse.hstack([whole, uses @ cutter.transform(distinct)], "csr")


def _tf_idf(topics: dict[str, AnyArray], counts: Any) -> Any:
    """Give the words and their parts equal say."""
    weights = counts[:, topics["buckets"]]
    weights.data = (1 + np.log(weights.data)) * topics["idf"][weights.indices]
    cut = np.searchsorted(topics["buckets"], _BUCKETS)
    halves = [half for half in (weights[:, :cut], weights[:, cut:]) if half.shape[1]]
    return sparse.hstack([normalize(half) for half in halves], "csr")
