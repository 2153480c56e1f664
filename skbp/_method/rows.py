"""Questions as the bare arrays that the method reads, and a summary of them."""

from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Bools, Floats, Ints
from .._data.logits import Logits
from .._data.outcomes import has_outcome, n_outcomes
from .._data.values import pad_options
from .._data.wording import Similarity, sizes, support, written_shares
from .paper.beliefs import initial_beliefs
from .paper.diagnosis import Diagnosis, diagnose
from .paper.settings import Settings

_CROWD_SHARE = 0.1  # Of the rows, for the mean member of a crowd
_PANEL_SHARE = 0.9


class TaskSummary(NamedTuple):
    """The sizes and kinds of evidence that a fit was given. They decide which terms apply."""

    n_models: int
    n_options: int
    n_domains: int
    classes: bool = False  # Whether a column means the same on every row
    ranks: Ints | None = None  # Each class's place from low to high
    free_form: bool = False  # Whether the last column is "none of them"
    votes: bool = False  # Whether some model writes its answers
    samples: bool = False  # Whether some model writes several
    confidence: bool = False  # Whether some model states a confidence
    n_labelled: float = 0.0
    n_unlabelled: float = 0.0
    fixed_layout: Bools | None = None  # The domains in which position gives the answer away
    split_votes: bool = False  # Whether some vote is shared between two ordered classes
    features: bool = False  # Whether the rows' features were found to tell of the class
    crowd: bool = False  # Whether each row has the votes of a small part of the pool
    open_ended: bool = False  # Whether several answers can be right, as long ones often are
    n_measures: int = 0  # Of the likeness of free-form answers, where their words count
    n_judges: int = 0  # The columns that score such answers and write none
    questions: bool = False  # Whether words that repeat the question were left out of likeness

    @classmethod
    def of(cls, X: Logits, n_domains: int) -> "TaskSummary":
        most = 0 if X.n_samples is None else int(X.n_samples.max())
        stated = X.confidence is not None and bool((X.confidence >= 0).any())
        split = X.ordered and most > 0 and bool((np.isfinite(X.values).sum(axis=2) > 1).any())
        crowd = most > 0 and len(X.classes or ()) > 1 and _is_crowd(X.answered)
        return cls(
            X.shape[1], n_outcomes(X), n_domains, X.classes is not None, X.ranks, X.free_form,
            most > 0, most > 1, stated, split_votes=split, crowd=crowd,
        )  # fmt: skip


def _is_crowd(answered: Bools) -> bool:
    """Judges that all see every row are a panel, whose errors in common a fit should learn."""
    seen = answered.mean(axis=0)
    return bool(seen.mean() <= _CROWD_SHARE and (seen > _PANEL_SHARE).sum() < 2)


class Rows(NamedTuple):
    """Arrays with a row per question; all but the first two only where the data has them."""

    values: Floats
    domain: Ints
    present: Bools | None
    n_samples: Ints | None
    confidence: Floats | None
    features: Floats | None = None  # Centred and of about unit length; 0 on a row that has none
    neighbours: Ints | None = None  # Similar rows of the fit, as positions among its landmarks
    closeness: Floats | None = None  # The weight of each of those
    written: Floats | None = None  # Where words count: each writer's share for each candidate
    likeness: Floats | None = None  # Of each candidate to those: (rows, measures, models, options)
    sizes: Floats | None = None  # The candidates' lengths in bytes

    @classmethod
    def of(cls, X: Logits, domain: Any) -> "Rows":
        if X.options is None and X.classes is None:
            return cls(X.values, domain, None, X.n_samples, X.confidence)
        values = pad_options(X.values, n_outcomes(X))
        return cls(values, domain, has_outcome(X), X.n_samples, X.confidence)

    def with_wording(self, X: Logits, similarity: Similarity | None) -> "Rows":
        """Add what the candidates' texts tell. "None of them" has 0."""
        parts = written_shares(X), support(X, similarity), sizes(X)
        written, likeness, lengths = (np.insert(x, x.shape[-1], 0, axis=-1) for x in parts)
        return self._replace(written=written, likeness=likeness, sizes=lengths)

    def take(self, rows: Any, domain: Ints | None = None) -> "Rows":
        """Return some rows, with ``domain`` in place of their own if it is given."""
        rest: list[Any] = [None if array is None else array[rows] for array in self[2:]]
        return Rows(self.values[rows], self.domain[rows] if domain is None else domain, *rest)

    def diagnosis(self, settings: Settings) -> Diagnosis:
        return diagnose(initial_beliefs(self.values, self.present), self.domain, settings)
