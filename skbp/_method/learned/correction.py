"""The learned correction to the paper's answer: a sum of terms, and a softmax."""

from collections.abc import Sequence
from math import exp
from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..compiled import compiled
from ..paper.diagnosis import Diagnosis
from ..paper.method import Answer
from ..rows import Rows, TaskSummary
from .evidence import Evidence
from .profile import Profile
from .term import Arrays, Lookup, Term

_MISMATCH = "A term's values do not fit its coefficients. Check its prior's shape, or fit again."
_PROFILE_KEYS = ["room" if name == "prior_share" else name for name in Profile._fields]  # As stored


class Fitted(NamedTuple):
    """A term, and all that the fit stored for it."""

    term: Term
    learned: Arrays
    coefficients: Floats  # By domain, with unseen ones last; or one row for all


class Correction:
    """A profile of the models, and the fitted terms."""

    def __init__(self, task: TaskSummary, profile: Profile, terms: Sequence[Fitted]) -> None:
        self.task, self.profile, self.terms = task, profile, terms
        self.precision = np.linalg.inv(profile.covariance)

    def evidence(self, rows: Rows, questions: Diagnosis, answer: Answer) -> Evidence:
        return Evidence(rows, questions, answer, self.task, self.profile, self.precision)

    def probabilities(self, evidence: Evidence) -> Floats:
        present, domain = evidence.questions.beliefs.present, evidence.questions.domain
        scores = np.zeros(present.shape)
        for term, learned, coefficients in self.terms:
            values = term.values(evidence, learned)
            if isinstance(values, Lookup):
                _add_rows(scores, *values, coefficients, domain)
            else:
                _add_columns(scores, values, coefficients, domain)
        if evidence.caution is not None:
            scores *= evidence.caution[:, None]
        return _softmax(scores, present)

    def parts(self, evidence: Evidence) -> dict[str, tuple[Floats, Floats | None]]:
        """Return by name each term's scores, and the same shared out among the models."""
        n, K = evidence.mixture.shape
        caution = np.ones(n) if evidence.caution is None else evidence.caution
        found = {}
        for term, learned, coefficients in self.terms:
            values = term.values(evidence, learned)
            domain = np.minimum(evidence.questions.domain, len(coefficients) - 1)
            if isinstance(values, Lookup):
                parts = np.zeros((*values.rows.shape, K))
                read = coefficients[domain[:, None], values.rows, :K]
                parts[:, :, : read.shape[2]] = values.weights[:, :, None] * read
            else:
                parts = values * coefficients[domain][:, :, None]
            parts *= caution[:, None, None]
            found[term.name] = parts.sum(axis=1), term.credit(evidence, parts)
        return found

    def arrays(self) -> Arrays:
        """Return all that was learned, under the names that ``from_arrays`` reads."""
        arrays: Arrays = dict(zip(_PROFILE_KEYS, self.profile, strict=True))
        for term, learned, coefficients in self.terms:
            arrays[term.name] = coefficients
            arrays.update({f"{term.name}.{key}": array for key, array in learned.items()})
        return arrays

    @classmethod
    def from_arrays(cls, task: TaskSummary, arrays: Arrays, terms: Sequence[Term]) -> "Correction":
        """Rebuild a correction from those of the terms that ``arrays`` has coefficients for."""
        arrays = {name: np.require(array, float, ["C", "W"]) for name, array in arrays.items()}
        profile, N = Profile(*(arrays[name] for name in _PROFILE_KEYS)), task.n_models
        shapes = [profile.offset.shape[1:2], *(array.shape for array in profile[1:])]
        if shapes != [(N,)] * 6 + [(N, N), (N,)] or not len(profile.offset):
            raise ValueError("This ensemble's learned arrays are damaged. Fit it again.")
        fitted = []
        for term in terms:
            prefix = f"{term.name}."
            learned = {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}
            if term.name in arrays:
                fitted.append(Fitted(term, learned, arrays[term.name]))
        return cls(task, profile, fitted)


@compiled
def _add_columns(scores: Floats, values: Floats, coefficients: Floats, domain: Ints) -> None:
    n, K = scores.shape
    if values.shape != (n, coefficients.shape[1], K) or len(coefficients) == 0:
        raise ValueError(_MISMATCH)
    for q in range(n):
        d = min(domain[q], len(coefficients) - 1)
        for c in range(values.shape[1]):
            for k in range(K):
                scores[q, k] += coefficients[d, c] * values[q, c, k]


@compiled
def _add_rows(scores: Floats, rows: Ints, weights: Floats, table: Floats, domain: Ints) -> None:
    if rows.shape != weights.shape or len(rows) != len(scores) or len(table) == 0:
        raise ValueError(_MISMATCH)
    for q in range(len(scores)):
        d = min(domain[q], len(table) - 1)
        for s in range(rows.shape[1]):
            if not 0 <= rows[q, s] < table.shape[1]:
                raise ValueError(_MISMATCH)
            for k in range(min(scores.shape[1], table.shape[2])):  # A new position has no entry.
                scores[q, k] += weights[q, s] * table[d, rows[q, s], k]


@compiled
def _softmax(scores: Floats, present: Bools) -> Floats:
    """Work in place and in one call, since calls are most of the time that one question takes."""
    for q in range(len(scores)):
        top, total = -np.inf, 0.0
        for k in range(scores.shape[1]):
            top = max(top, scores[q, k]) if present[q, k] else top
        for k in range(scores.shape[1]):
            scores[q, k] = exp(scores[q, k] - top) if present[q, k] else 0.0
            total += scores[q, k]
        for k in range(scores.shape[1]):
            scores[q, k] /= total
    return scores
