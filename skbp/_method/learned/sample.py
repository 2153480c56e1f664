"""The questions of a fit, and weighted statistics of their log-beliefs."""

from copy import copy

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..paper.beliefs import LOG_BELIEF_FLOOR
from ..paper.method import blocks
from ..paper.settings import Settings
from ..paper.tables import Tables, Votes, learn_tables
from ..rows import Rows, TaskSummary
from .consensus import find_consensus
from .profile import log_scores, standardised

OFFSET_PRIOR_ROWS = 5.0  # A position that few questions have gets little correction.
_LEAST_SPREAD = 1e-6
_LEAST_EIGENVALUE = 1e-3  # Copies of a model make the covariance singular.


class Sample:
    """What a fit knows before it has learned anything.

    Attributes
    ----------
    gold, weight : ndarray of shape (questions,)
        The gold column, which is negative on an unlabelled row, and the row's weight.
    right : ndarray of shape (questions, options)
        Which columns are right. On a free-form question several may be, and ``gold`` is one.
    shares : ndarray of shape (questions, options)
        The same as numbers, where a rating between two ordered classes is shared between them.
    at_random : ndarray of shape (questions,)
        Whether nothing but chance picked the row for labelling.
    votes : Votes
        Each model's leading option, as ``votes.vote``, with -1 where it is silent.
    confidence : ndarray of shape (questions, models)
        Each model's belief in its leading option.
    answered, present : ndarray of shapes (questions, models) and (questions, options)
        Who answered, and which options there are.
    centred : ndarray of shape (questions, models, options)
        The log-beliefs less their mean; 0 for a silent model or an absent option.
    ballots : ndarray of shape (questions, models, options)
        The initial beliefs, which for a voter are its samples' shares. Votes and classes only.
    held_out : ndarray of shape (questions,)
        The rows that stand for new ones just now. Their labels are hidden.
    beliefs, landmarks : ndarray of shapes (questions, options) and (landmarks,)
        Where ``task.features`` holds: what the models alone say of each row, and the rows that
        can be neighbours.
    """

    beliefs: Floats
    landmarks: Ints

    def __init__(
        self,
        rows: Rows,
        gold: Ints,
        right: Bools,
        at_random: Bools,
        weight: Floats,
        task: TaskSummary,
        settings: Settings,
        shares: Floats | None = None,
    ) -> None:
        self.rows, self.gold, self.weight, self.task = rows, gold, weight, task
        self.right, self.at_random = right, at_random
        self._shares, self._shared = shares, gold >= 0
        n, N, K = rows.values.shape
        self.held_out = np.zeros(n, bool)
        self.centred, self.present = np.empty((n, N, K)), np.empty((n, K), bool)
        self.confidence = np.empty((n, N))
        self.floor, self.no_offset = np.zeros(N), np.zeros((1, N, K))
        self.ballots = np.empty((n, N, K) if task.votes or task.classes else (0, N, K), np.float32)
        votes, floor = [], np.full(N, LOG_BELIEF_FLOOR)
        for block in blocks((n, N, K), pairs=False):
            part = rows.take(block)
            questions = part.diagnosis(settings)
            beliefs = questions.beliefs
            log_p = log_scores(beliefs, part.n_samples, task.free_form)
            self.centred[block] = standardised(
                log_p, beliefs.answered, beliefs.present, part.domain, self.no_offset, floor,
                np.ones(N),
            )  # fmt: skip
            self.present[block] = beliefs.present
            self.confidence[block] = questions.signature.confidence
            if len(self.ballots):
                self.ballots[block] = beliefs.p
            lowest = np.where(log_p > -np.inf, log_p, 0).min(axis=0).min(axis=1)
            self.floor = np.minimum(self.floor, np.maximum(lowest, floor))
            votes.append(Votes.of(questions))
        self.votes = Votes(*map(np.concatenate, zip(*votes, strict=True)))
        self.answered = self.votes.vote >= 0
        self.counted = weight[:, None] * self.answered  # The weight of each model's answer
        if len(self.ballots):
            self.consensus = find_consensus(self.ballots, self.counted)

    @property
    def labelled(self) -> Bools:
        return np.asarray(self.gold >= 0)

    @property
    def shares(self) -> Floats:
        if self._shares is None:
            return self.right.astype(float)
        return np.where((self._shared & self.labelled)[:, None], self._shares, self.right)

    @property
    def writes(self) -> Bools:
        """Which models write their answers, so that their beliefs are votes."""
        if self.rows.n_samples is None:
            return np.zeros(self.task.n_models, bool)
        return np.asarray(self.rows.n_samples.any(axis=0))

    @property
    def hit(self) -> Bools:
        """Whether each model's vote is right, of shape (questions, models)."""
        return np.asarray(np.take_along_axis(self.right, self.votes.vote, axis=1) & self.answered)

    def with_gold(self, gold: Ints) -> "Sample":
        """Return the same questions with other labels."""
        other = copy(self)
        other.gold, other.right = gold, np.arange(self.right.shape[1]) == gold[:, None]
        return other

    def hiding(self, rows: Bools) -> "Sample":
        """Return the same questions, without the labels of some."""
        other = copy(self)
        other.gold, other.right = np.where(rows, -1, self.gold), self.right & ~rows[:, None]
        other.held_out = self.held_out | rows
        return other

    def with_features(self, rows: Rows, beliefs: Floats, landmarks: Ints) -> "Sample":
        """Return the same questions, given as ``rows`` that know their features and neighbours."""
        other = copy(self)
        other.rows, other.beliefs, other.landmarks = rows, beliefs, landmarks
        other.task = self.task._replace(features=True)
        return other

    def tables(self, settings: Settings) -> Tables:
        """Count the paper's tables on the labelled questions."""
        weight = self.weight * self.labelled
        return learn_tables(self.votes, self.hit, weight, self.task.n_domains, settings)

    def less(self, offset: Floats) -> Floats:
        """Return the centred log-beliefs without a position bias."""
        ones = np.ones(offset.shape[1])
        return standardised(
            self.centred,
            self.answered,
            self.present,
            self.rows.domain,
            offset,
            -np.inf * ones,
            ones,
        )

    def row_mean(self, values: Floats) -> Floats:
        """Average (questions, models) values over each model's answers."""
        return np.asarray((self.counted * values).sum(axis=0) / positive(self.counted.sum(axis=0)))

    def mean_square(self, values: Floats) -> Floats:
        """Average over each model's answers and their options."""
        total = np.einsum("qi,qi->i", self.counted, np.einsum("qik,qik->qi", values, values))
        return np.asarray(total / positive(self.present.sum(axis=1) @ self.counted))

    def offset(self, totals: Floats) -> Floats:
        """Turn sums by model and position into shrunken means."""
        return np.asarray(totals / (self.counted.T @ self.present + OFFSET_PRIOR_ROWS))[None]

    def totals(self, values: Floats) -> Floats:
        return np.asarray(np.einsum("qi,qik->ik", self.counted, values))

    def above_chance(self, answers: Floats | Bools) -> Floats:
        """Return probabilities of shape (questions, options) less those of a guess."""
        return np.asarray(self.present * (answers - 1 / self.present.sum(axis=1, keepdims=True)))

    def scaled(self, offset: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the standardised log-beliefs, their former spread and their covariance."""
        z = self.less(offset)
        spread = np.sqrt(self.mean_square(z))
        spread = np.where(spread > _LEAST_SPREAD, spread, 1.0)
        z /= spread[:, None]
        counts = (self.counted * self.present.sum(axis=1)[:, None]).T @ self.answered
        # Each pair is averaged over its own rows, which need not give a valid covariance.
        values, vectors = np.linalg.eigh(products(z, self.weight) / positive(counts))
        return z, spread, (vectors * np.maximum(values, _LEAST_EIGENVALUE)) @ vectors.T


def products(z: Floats, weight: Floats) -> Floats:
    """Sum the products of each two models' values over weighted questions and their options."""
    total = np.zeros((z.shape[1],) * 2)
    for block in blocks(z.shape, pairs=False):
        root = z[block].swapaxes(0, 1) * np.sqrt(weight[block])[:, None]
        root = root.reshape(len(root), -1)
        total += root @ root.T
    return total


def positive(denominator: Floats) -> Floats:
    """Guard a denominator whose numerator is 0 wherever it is."""
    return np.where(denominator > 0, denominator, 1.0)
