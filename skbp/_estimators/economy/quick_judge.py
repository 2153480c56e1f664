"""A cheap stand-in for the ensemble, with which to search a large pool.

It is a log pool that grows by one model at a time. Adding a model refits only that model's few
weights and one factor on the scores so far, so the work on a subset serves all that extend it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..._data.arrays import Bools, Floats, Ints
from ..._data.folds import shuffled_ranks
from ..._data.outcomes import has_outcome
from ..._method.paper.beliefs import beliefs_of
from .pool import proposals
from .subsets import Judge

_MOST_SCORES, _FEWEST_ROWS = 4_000_000, 500  # A sample of the rows bounds time and memory.
_FOLDS = 5
_PRIOR_ROWS = 10.0
_LOGIT_FLOOR = 1e-4
_RIDGE = 2.0


class _Fit(NamedTuple):
    """Arrays are (outcomes, questions), so that sums over the few outcomes are fast."""

    scores: Floats
    present: Bools
    loss: float


class QuickJudge(Judge):
    """Judges the same models as another judge, in about a millisecond each."""

    def __init__(self, judge: Judge, random_state: int | None) -> None:
        self.pool, self.candidates, self.starters = judge.pool, judge.candidates, judge.starters
        ranks, n_questions = shuffled_ranks(judge.data.X, random_state)
        n, N, K = judge.data.X.shape
        sample = ranks < max(_MOST_SCORES / (N * K), _FEWEST_ROWS) * n_questions / n
        self.data, self._fold = judge.data.rows(sample), ranks[sample] % _FOLDS
        X = self.data.X
        self._beliefs = beliefs_of(X)
        self._domain = None if X.domain is None else pd.factorize(X.domain)[0] + 1
        self._is_gold = self.data.right
        self._prior = (self.data.weight @ self._is_gold + 1) / (self.data.weight.sum() + K)
        self._proposals = proposals(X) if X.free_form else None
        self._evidence = [self._read(column) for column in range(N)]
        self._fits: dict[tuple[int, ...], _Fit] = {(): self._start()}
        self._losses: dict[tuple[int, ...], float] = {}

    def probabilities(self, models: Sequence[int]) -> Floats:
        scores, present, _ = self._fit(tuple(models))
        return _softmax(np.where(present, scores, -np.inf)).T

    def log_loss(self, models: Sequence[int]) -> float:
        if (key := tuple(models)) not in self._losses:  # Few of those tried are extended.
            fit = self._extended(self._fit(key[:-1]), key[-1]) if key else self._fits[()]
            self._losses[key] = fit.loss
        return self._losses[key]

    def _fit(self, models: tuple[int, ...]) -> _Fit:
        for count in range(1, len(models) + 1):
            if models[:count] not in self._fits:
                before = self._fits[models[: count - 1]]
                self._fits[models[:count]] = self._extended(before, models[count - 1])
        return self._fits[models]

    def _start(self) -> _Fit:
        X = self.data.X
        present = has_outcome(X).T.copy()
        present[:-1] &= not X.free_form
        scores = np.zeros(present.shape) + (np.log(self._prior)[:, None] if X.classes else 0)
        return self._judged(scores, present)

    def _extended(self, fit: _Fit, model: int) -> _Fit:
        columns, present = self.pool.columns([model]), fit.present.copy()
        terms = [fit.scores, *(term for column in columns for term in self._evidence[column])]
        if self._proposals is not None:
            present[:-1] |= self._proposals[:, columns].any(axis=1).T
            terms.append(np.zeros(present.shape))
            terms[-1][-1] = 1.0
        scores = _pooled(np.array(terms), present, self._right(present), self.data.weight)
        return self._judged(scores, present)

    def _right(self, present: Bools) -> Bools:
        """Return the right outcomes; if these models gave none, "none of them" is right."""
        right = self._is_gold.T & present
        right[-1] |= ~right.any(axis=0)
        return np.asarray(right)

    def _judged(self, scores: Floats, present: Bools) -> _Fit:
        right = self._right(present)
        at_gold = (_softmax(np.where(present, scores, -np.inf)) * right).sum(axis=0)
        return _Fit(scores, present, self._loss(at_gold, right.argmax(axis=0)))

    def _read(self, column: int) -> Floats:
        """Return what a column says: its belief, that by domain, and its confusions."""
        X, p = self.data.X, self._beliefs.p[:, column]
        answered, vote = self._beliefs.answered[:, [column]], p.argmax(axis=1)
        samples = 0 if X.n_samples is None else X.n_samples[:, [column]]
        belief = np.log1p(p * np.where(samples, 2 * samples, 1 / _LOGIT_FLOOR))
        if not X.free_form:  # Take out the position bias.
            belief -= answered * belief.sum(axis=0) / max(answered.sum(), 1)
        belief -= belief.mean(axis=1, keepdims=True)
        terms = [belief / (belief.std() + 1e-9)]
        if self._domain is not None:
            right = np.take_along_axis(self._is_gold, vote[:, None], axis=1) & answered
            merit = self._held_out_means(self._domain, right, right.mean()) - right.mean()
            terms.append(terms[0] * merit * 4)
        if X.classes:
            said = np.where(answered[:, 0], vote + 1, 0)
            meant = self._held_out_means(said, self._is_gold, self._prior)
            terms.append(np.log(meant / self._prior))
        return np.array([term.T for term in terms], np.float32)

    def _held_out_means(self, keys: Ints, values: Bools, prior: Floats) -> Floats:
        """Return, for each row, the shrunken mean over the other folds' rows with its key."""
        weighted = np.column_stack([values, np.ones(len(keys))]) * self.data.weight[:, None]
        sums = np.zeros((_FOLDS, keys.max() + 1, weighted.shape[1]))
        np.add.at(sums, (self._fold, keys), weighted)
        others = (sums.sum(axis=0) - sums)[self._fold, keys]
        return np.asarray((others[:, :-1] + _PRIOR_ROWS * prior) / (others[:, -1:] + _PRIOR_ROWS))


def _softmax(scores: Floats) -> Floats:
    p = np.exp(scores - scores.max(axis=0))
    return np.asarray(p / p.sum(axis=0))


def _pooled(terms: Floats, present: Bools, right: Bools, weight: Floats) -> Floats:
    """Return the weighted sum of the terms that fits best, by Newton steps from the first alone."""
    flat = terms.reshape(len(terms), -1)
    absent, identity = np.where(present, 0.0, -np.inf), np.eye(len(terms))
    best, step, lowest = identity[0], np.zeros(len(terms)), np.inf
    for _ in range(30):
        trial = best - step
        p, change = _softmax((trial @ flat).reshape(present.shape) + absent), trial - identity[0]
        at_gold = (p + 1e-300) * right
        loss = _RIDGE / 2 * change @ change - weight @ np.log(at_gold.sum(axis=0))
        if loss > lowest:
            step /= 2
            continue
        best, lowest, weighted = trial, loss, terms * (p * weight)
        expected = weighted.sum(axis=1)
        observed = flat @ (at_gold / at_gold.sum(axis=0) * weight).ravel()
        slope = expected.sum(axis=1) - observed + _RIDGE * change
        curvature = weighted.reshape(flat.shape) @ flat.T - expected / weight @ expected.T
        step = np.linalg.solve(curvature + _RIDGE * identity, slope)
        if slope @ step < 1e-4 * weight.sum():
            best = best - step
            break
    return np.asarray((best @ flat).reshape(present.shape))
