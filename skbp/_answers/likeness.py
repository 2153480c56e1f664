"""How far the answers to one question say the same, in time linear in their length."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .parsing import parse_answer
from .texts import text_key
from .words import words

MEASURES = ("characters", "holds", "held", "conclusion", "concludes")
Table = NDArray[np.float32]

_ORDERS = (3, 6)  # In bytes of UTF-8, so one Chinese character and two
_RECALL_WEIGHT = 4.0  # chrF's beta, squared
_BUCKETS_PER_BYTE, _MOST_BITS = 4, 20
_FULL_WORD = 6  # Shorter words are commoner, and say less.
_CONCLUDING = 1000  # The characters at an answer's end in which a final answer is looked for
_STATES_ONE = re.compile(r"answer|\\boxed|####|答案")


@lru_cache(2**14)  # Cross-validation asks about each question many times.
def likeness(answers: tuple[str, ...], question: str | None) -> Table:
    """Return, as (measures, answers, answers), the support that answer k has from answer j.

    The measures run from 0 to 1: chrF with j as the reference (Popović, 2015); the share of j's
    words that k holds; the share of k's that j holds; whether they state the same final
    answer; and whether k states any.
    """
    holds = _words_held(answers, question or "")
    table = np.array([_chrf(answers), holds, holds.T, *_conclusions(answers)], np.float32)
    table[:3, np.arange(len(answers)), np.arange(len(answers))] = 1.0
    return table


def own_words(answer: str, asked: set[str]) -> set[str]:
    """Return the words of an answer that do not merely repeat the question."""
    return set(words(" ".join(set(answer.split())))) - asked


def _chrf(answers: Sequence[str]) -> Table:
    """Count hashed n-grams. The geometric mean of two counts stands for the smaller one."""
    texts = [" ".join(text.lower().split()).encode(errors="replace") for text in answers]
    bits = min((_BUCKETS_PER_BYTE * max(*map(len, texts), 256)).bit_length(), _MOST_BITS)
    roots = np.empty((len(_ORDERS), len(texts), 1 << bits), np.float32)
    for k, text in enumerate(texts):
        hashes = codes = np.frombuffer(text, np.uint8).astype(np.uint32)
        for order in range(2, max(_ORDERS) + 1):
            hashes = (hashes[:-1] * np.uint32(257) + codes[order - 1 :]) * np.uint32(2654435761)
            if order in _ORDERS:
                counts = np.bincount(hashes >> (32 - bits), minlength=1 << bits)
                roots[_ORDERS.index(order), k] = counts
    np.sqrt(roots, out=roots)
    shared = np.array([own @ own.T for own in roots])
    recall = (shared / np.maximum(shared.diagonal(0, 1, 2), 1)[:, None]).mean(axis=0)
    mean = (_RECALL_WEIGHT * recall.T + recall) / (1 + _RECALL_WEIGHT)
    return np.asarray(recall * recall.T / np.maximum(mean, 1e-9))


def _words_held(answers: Sequence[str], question: str) -> Table:
    asked, places = set(words(question)), dict[str, int]()
    columns = [
        [places.setdefault(word, len(places)) for word in own_words(answer, asked)]
        for answer in answers
    ]
    has = np.zeros((len(answers), len(places)), np.float32)
    for row, own in zip(has, columns, strict=True):
        row[own] = 1.0
    sizes = [_FULL_WORD if word[0].isdigit() else len(word.encode()) for word in places]
    shared = (has * np.minimum(sizes, _FULL_WORD, dtype=np.float32) ** 2) @ has.T
    return np.asarray(shared / np.maximum(shared.diagonal(), 1))


def _conclusions(answers: Sequence[str]) -> Table:
    finals = np.array([*map(_conclusion, answers)], object)
    states = np.repeat(finals[:, None] != "", len(finals), axis=1)
    return np.array([states & (finals[:, None] == finals), states], np.float32)


def _conclusion(answer: str) -> str:
    end = answer[-_CONCLUDING:]
    final = parse_answer(end, match="math") if _STATES_ONE.search(end.lower()) else None
    return "" if final is None else text_key(final)
