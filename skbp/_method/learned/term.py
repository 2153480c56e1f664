"""What a term of the correction is. The solver knows these types, and no term."""

from typing import ClassVar, NamedTuple

import numpy as np

from ..._data.arrays import Floats, Ints
from ..rows import TaskSummary
from .evidence import Evidence
from .profile import Profile
from .sample import Sample

Arrays = dict[str, Floats]


class Prior(NamedTuple):
    """The Gaussian from which a term's coefficients start. The fit rescales its width.

    Parameters
    ----------
    variance : float or ndarray
        Its shape is that of the coefficients: (columns,), or (rows, options) for a
        :class:`Lookup`. A number stands for one column.
    mean : float or ndarray, default=0
        What the coefficients are before any label.
    domain_variance : float or ndarray, optional
        If given, each domain may depart from the shared coefficients by about this much.
    adapts : bool, default=True
        Whether the fit may rescale ``variance``.
    """

    variance: float | Floats
    mean: float | Floats = 0.0
    domain_variance: float | Floats | None = None
    adapts: bool = True


class Lookup(NamedTuple):
    """Values of a term with a coefficient per option: each question adds up rows of its table.

    Parameters
    ----------
    rows : ndarray of int of shape (n_questions, n_slots)
        The rows that each question reads.
    weights : ndarray of shape (n_questions, n_slots)
        What it multiplies them by.
    """

    rows: Ints
    weights: Floats


class Term:
    """One kind of evidence in the learned correction.

    An option's score is the sum over all terms of their values times their coefficients. Subclass
    this, and pass an instance in ``BPEnsembleClassifier(extra_terms=[...])``. A term keeps no
    state of its own: the ensemble stores its coefficients, and whatever :meth:`learn` returns.

    Attributes
    ----------
    name : str
        Its key in ``correction_`` and in the ``terms`` of ``explain``.

    See Also
    --------
    check_node : Extends the paper's message passing instead.
    """

    name: ClassVar[str]

    def applies(self, task: TaskSummary) -> bool:
        """Tell whether this kind of task has the term."""
        return True

    def learn(self, sample: Sample) -> Arrays:
        """Return the statistics that :meth:`values` needs.

        While the coefficients are fitted, each row's values come from statistics that were
        learned without its label.
        """
        return {}

    def values(self, evidence: Evidence, learned: Arrays) -> Floats | Lookup:
        """Return an array of shape (questions, columns, options), or a :class:`Lookup`."""
        raise NotImplementedError

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        """Return the penalty on the coefficients."""
        return Prior(variance=0.1)

    def credit(self, evidence: Evidence, parts: Floats) -> Floats | None:
        """Share the term's scores out among the models, as (questions, models, options).

        ``parts`` has the score of each column or slot. None credits no model: it is a bias.
        """
        return shared_out(evidence, parts.sum(axis=1))


class ModelTerm(Term):
    """A term with one column for each model."""

    def credit(self, evidence: Evidence, parts: Floats) -> Floats:
        answered = evidence.questions.beliefs.answered[:, :, None]
        # The stand-in for a silent model is the doing of those that answered.
        return parts * answered + shared_out(evidence, (parts * ~answered).sum(axis=1))


def shared_out(evidence: Evidence, scores: Floats) -> Floats:
    """Credit scores to the models that answered, by their weights in the mixture."""
    share = (evidence.profile.share + 1e-12) * evidence.questions.beliefs.answered
    share /= np.maximum(share.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(share[:, :, None] * scores[:, None])


def check_values(term: Term, values: Floats | Lookup, prior: Prior, shape: tuple[int, ...]) -> None:
    """Refuse values that the compiled solver would read out of bounds, or turn into NaN."""
    (n, K), size = shape, np.atleast_1d(prior.variance).shape
    if isinstance(values, Lookup):
        rows, numbers = values
        fits = size[1:] == (K,) and rows.shape == numbers.shape == (n, rows.shape[-1])
        if not (fits and rows.min() >= 0 and rows.max() < size[0]):
            raise ValueError(
                f"The term {term.name!r} must return rows and weights of shape ({n}, slots), and "
                f"its prior needs a variance of shape (rows, {K}) that has those rows."
            )
    elif (numbers := values).shape != (n, *size, K):
        raise ValueError(
            f"The term {term.name!r} returned the shape {values.shape}. Return (questions, "
            f"columns, options), here {(n, *size, K)}, with a prior variance for each column."
        )
    if not np.isfinite(numbers.sum()):
        raise ValueError(f"The term {term.name!r} must return finite values.")
