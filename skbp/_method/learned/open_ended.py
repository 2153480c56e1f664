"""Fitting the correction to long answers, of which several can be right, or partly so.

A softmax learns little from a question whose answers are nearly all right. So the terms are
regressed on what tells one question's answers apart, and two small logistic fits then turn that
estimate of quality into probabilities and into each answer's chance of being right.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit

from ..._data.arrays import Bools, Floats, Ints
from ..paper.settings import Settings
from ..rows import Rows
from .candidates import accord, centred, vote_share
from .correction import Correction, Fitted
from .fitting import folds_of, held_out_problem
from .problem import Problem
from .sample import Sample, positive
from .solver import mackay
from .term import Prior, Term
from .terms import Discord
from .unlabelled import unlabelled_profile

_WIDEST_GRADE = 2.5  # In standard deviations. One dreadful answer should not set the weights.
_ADAPTING_STEPS = 5
_SHARPNESS = Prior(2.0, 3.0, adapts=False)  # Nats for a standard deviation of quality
_LEAST_SLOPE = 0.05  # Keeps the answers in the order of their estimated quality
# A bias, the candidate's lead, and the question's accord by each measure
_CHANCE = Prior(
    np.array([4.0, 0.3, 3.0, 3.0, 3.0, 3.0]), np.array([0.5, 0.7, 0.0, 5.0, 4.0, -2.5]), None, False
)


def fit_open_ended(
    sample: Sample, quality: Floats, terms: Sequence[Term], settings: Settings, groups: Ints
) -> Correction:
    """Fit the terms to the candidates' qualities, which are NaN where they are not known."""
    task, profile = sample.task, unlabelled_profile(sample)
    # No term reads a stand-in for a silent model, so none is a reason for caution.
    profile = profile._replace(influence=0 * profile.influence)
    priors = [term.prior(task, profile) for term in terms]
    if tabled := [t.name for t, p in zip(terms, priors, strict=True) if np.ndim(p.variance) > 1]:
        raise ValueError(f"The term {tabled[0]!r} is a Lookup, but a candidate has no position.")
    slopes = [np.broadcast_to(p.mean, np.size(p.variance))[None] * 1.0 for p in priors]
    last, sharpness = [isinstance(term, Discord) for term in terms].index(True), _SHARPNESS.mean
    ranking = [k for k in range(len(terms)) if k != last]
    (rows,) = sample.labelled.nonzero()
    if len(rows):
        laid_out = held_out_problem(
            sample, rows, folds_of(sample, groups), terms, profile, settings
        )
        values = np.split(laid_out.columns.swapaxes(1, 2), laid_out.starts[1:-1], axis=1)
        part, weight = sample.rows.take(rows), sample.weight[rows]
        found = _regress(
            part, [values[k] for k in ranking], [priors[k] for k in ranking], quality[rows], weight,
            task.n_domains,
        )  # fmt: skip
        scores = np.zeros((len(rows), 1, sample.present.shape[1]))
        for k, own in zip(ranking, found, strict=True):
            slopes[k] = own
            scores += own[np.minimum(part.domain, len(own) - 1)][:, None] @ values[k]
        (steep,), slopes[last] = _logit(
            [scores, values[last]], [_SHARPNESS, priors[last]], sample.present[rows],
            sample.right[rows], weight,
        )  # fmt: skip
        sharpness = max(steep[0], _LEAST_SLOPE)
    fitted = [
        Fitted(term, term.learn(sample), own * (1 if k == last else sharpness))
        for k, (term, own) in enumerate(zip(terms, slopes, strict=True))
    ]
    return Correction(task, profile, fitted)


def fit_chances(sample: Sample, quality: Floats, probabilities: Floats) -> Floats:
    """Return the coefficients of :func:`chances`. A row's chosen answer counts for half."""
    chosen = np.arange(quality.shape[1]) == probabilities[:, :-1].argmax(axis=1)[:, None]
    # Rows that were picked for being hard would make every answer seem doubtful.
    weight = (chosen + vote_share(sample.rows)) / 2 * (sample.weight * sample.at_random)[:, None]
    known = ~np.isnan(quality) & (weight > 0)
    if not known.any():
        return np.asarray(_CHANCE.mean)
    signs, right = _signs(sample.rows, probabilities)[known], sample.right[known]
    values = np.stack([signs, 0 * signs], axis=2)
    outcomes = np.column_stack([right, ~right])
    ((found,),) = _logit([values], [_CHANCE], np.ones_like(outcomes), outcomes, weight[known])
    found[1] = max(found[1], _LEAST_SLOPE)
    return np.asarray(found)


def chances(rows: Rows, probabilities: Floats, coefficients: Floats) -> Floats:
    """Return each candidate's own chance of being right, and last the chance that none is."""
    found = np.maximum(expit(_signs(rows, probabilities) @ coefficients), probabilities)
    found *= probabilities > 0
    found[:, -1] = probabilities[:, -1]
    return np.asarray(found)


def _signs(rows: Rows, probabilities: Floats) -> Floats:
    n, K = probabilities.shape
    lead = centred(rows, np.log(probabilities + 1e-300)[:, None])[:, 0]
    return np.dstack([np.ones((n, K)), lead, np.repeat(accord(rows)[:, None], K, axis=1)])


def _logit(
    values: Sequence[Floats], priors: Sequence[Prior], present: Bools, right: Bools, weight: Floats
) -> list[Floats]:
    problem = Problem(priors, present, np.zeros(len(right), np.int64), 0)
    problem.add(np.arange(len(right)), values, None)
    return problem.solve(right, weight)[0]


def _regress(
    rows: Rows,
    values: Sequence[Floats],
    priors: Sequence[Prior],
    quality: Floats,
    weight: Floats,
    n_domains: int,
) -> list[Floats]:
    """Return each term's coefficients by Bayesian ridge regression within the questions."""
    assert rows.written is not None
    count = rows.written.sum(axis=1) * ~np.isnan(quality)
    share = (count / positive(count.sum(axis=1, keepdims=True)))[:, :, None]
    table = np.concatenate([*values, np.nan_to_num(quality)[:, None]], axis=1)
    table = table - table @ share
    count = count * weight[:, None]
    x, y = table[:, :-1], table[:, -1].round(12)
    if not (count * y).any():  # No question has a better and a worse answer.
        count = 0 * count
    for limit in (_WIDEST_GRADE, np.inf):
        y = (y / positive(np.sqrt((count * y**2).sum() / positive(count.sum())))).clip(
            -limit, limit
        )

    def moments(some: Bools) -> tuple[Floats, Floats]:
        weighted = x[some] * count[some, None]
        products = np.tensordot(weighted, x[some], ([0, 2], [0, 2]))
        return products, np.einsum("qfk,qk->f", weighted, y[some])

    widths = [np.size(prior.variance) for prior in priors]

    def joined(parts: Sequence[float | Floats]) -> Floats:
        return np.concatenate([*map(np.broadcast_to, parts, widths)])

    mean, start = joined([p.mean for p in priors]), joined([p.variance for p in priors])
    term = np.arange(len(priors)).repeat(widths)
    adapts = np.array([prior.adapts for prior in priors])[term]
    (products, moment), variance = moments(np.ones(len(y), bool)), start
    for _ in range(_ADAPTING_STEPS):
        covariance = np.linalg.inv(products + np.diag(1 / variance))
        change = covariance @ (moment - products @ mean)
        scale = mackay(term, change**2 / start, 1 - covariance.diagonal() / variance, 1.0)
        variance = start * np.where(adapts, scale[term], 1.0)
    shared, by_domain = mean + change, []
    local = joined([0.0 if p.domain_variance is None else p.domain_variance for p in priors])
    for domain in range(n_domains if n_domains > 1 else 0):
        products, moment = moments(rows.domain == domain)
        system = np.eye(len(local)) + local[:, None] * products
        by_domain.append(shared + np.linalg.solve(system, local * (moment - products @ shared)))
    return np.split(np.array([*by_domain, shared]), np.cumsum(widths)[:-1], axis=1)
