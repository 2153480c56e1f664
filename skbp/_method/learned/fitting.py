"""Fitting the correction, with labels or without."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ..._data.arrays import Floats, Ints
from ..paper.method import Answer, PaperMethod, blocks
from ..paper.settings import Settings
from .correction import Correction, Fitted
from .labelled import labelled_profile
from .problem import Problem
from .sample import Sample, products
from .term import Term, check_values
from .terms import LogBelief, Mixture
from .unlabelled import unlabelled_profile

_FOLDS = 5
# Without labels, a mixture is safer against overconfidence, and a log pool lets models add up.
_LOG_POOL_SHARE = 0.3


def learn_correction(
    sample: Sample, terms: Sequence[Term], settings: Settings, groups: Ints | None
) -> Correction:
    """Fit the terms' coefficients to the labelled questions."""
    task, profile = sample.task, labelled_profile(sample)
    (rows,) = sample.labelled.nonzero()
    priors = [term.prior(task, profile) for term in terms]
    problem = Problem(priors, sample.present[rows], sample.rows.domain[rows], task.n_domains)
    unfitted, fold = Correction(task, profile, []), _folds(sample, groups)
    # Each question is answered from tables and statistics that did not count it, as new ones are.
    for held_out in np.unique(fold[rows]):
        others = sample.with_gold(np.where(fold == held_out, -1, sample.gold))
        method = PaperMethod(others.tables(settings), settings)
        learned = [term.learn(others) for term in terms]
        (members,) = (fold[rows] == held_out).nonzero()
        for block in blocks((len(members), *sample.centred.shape[1:])):
            part = sample.rows.take(rows[members[block]])
            questions = part.diagnosis(settings)
            evidence = unfitted.evidence(part, questions, method.answer(questions))
            values = [t.values(evidence, own) for t, own in zip(terms, learned, strict=True)]
            for term, given, prior in zip(terms, values, priors, strict=True):
                check_values(term, given, prior, evidence.mixture.shape)
            problem.add(members[block], values, evidence.caution)
        del method  # Its tables can be large.
    coefficients = problem.solve(sample.gold[rows], sample.weight[rows])
    fitted = [Fitted(t, t.learn(sample), c) for t, c in zip(terms, coefficients, strict=True)]
    return Correction(
        task, profile._replace(influence=_influence(problem, fitted, sample.weight[rows])), fitted
    )


def guess_correction(sample: Sample, terms: Sequence[Term]) -> Correction:
    """Return the correction that needs no labels: a pool of the debiased beliefs alone."""
    profile, task = unlabelled_profile(sample), sample.task
    if task.votes:  # Votes carry no confidence to go by, so the priors stand as they are.
        priors = [term.prior(task, profile) for term in terms]
        guessed = [
            Fitted(term, term.learn(sample), np.full((1, np.size(prior.variance)), prior.mean))
            for term, prior in zip(terms, priors, strict=True)
            if np.any(prior.mean)
            and np.ndim(prior.variance) < 2
            and not isinstance(term, LogBelief)
        ]
        return Correction(task, profile, guessed)
    pool = [
        Fitted(Mixture(), {}, np.full((1, 1), 1 - _LOG_POOL_SHARE)),
        Fitted(LogBelief(), {}, _LOG_POOL_SHARE * profile.influence[None]),
    ]
    return Correction(task, profile, pool)


def guess_gold(sample: Sample, correction: Correction, settings: Settings) -> Ints:
    """Return the answers of a correction that does not use the paper's, which has no tables yet."""
    guesses, no_answer = [], cast(Answer, None)
    for block in blocks(sample.centred.shape, pairs=False):
        rows = sample.rows.take(block)
        evidence = correction.evidence(rows, rows.diagnosis(settings), no_answer)
        guesses.append(correction.probabilities(evidence).argmax(axis=1))
    return np.concatenate(guesses)


def _folds(sample: Sample, groups: Ints | None) -> Ints:
    """Keep repeats of a question together."""
    if groups is not None:
        return groups % _FOLDS
    # Folds that follow the beliefs depend on no order of rows or models.
    z = sample.centred
    fingerprint = np.einsum("qik,qik->qk", z, z) @ np.sqrt(np.arange(z.shape[2]) + np.pi)
    return np.asarray((np.log1p(fingerprint) * 101).astype(np.int64) % _FOLDS)


def _influence(problem: Problem, fitted: Sequence[Fitted], weight: Floats) -> Floats:
    """Regress the scores on the log-beliefs, to know what a silent model would have added."""
    shared = [own[-1] for _, _, own in fitted if own.ndim == 2]
    at = [isinstance(term, LogBelief) for term, _, _ in fitted].index(True)
    columns, total = problem.columns, weight @ problem.present.sum(axis=1)
    z = columns[:, :, problem.starts[at] : problem.starts[at + 1]].swapaxes(1, 2)
    scores = np.einsum("qkf,f->qk", columns, np.concatenate(shared)) * weight[:, None]
    moments = products(z, weight) / total + 1e-3 * np.eye(z.shape[1])
    return np.asarray(np.linalg.solve(moments, np.einsum("qik,qk->i", z, scores) / total))
