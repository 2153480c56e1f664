"""Fitting the correction, with labels or without."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..paper.method import Answer, PaperMethod, blocks
from ..paper.settings import Settings
from .class_shares import share_correction, with_rare_classes
from .correction import Correction, Fitted
from .labelled import labelled_profile
from .problem import Problem
from .profile import Profile
from .sample import Sample, products
from .term import Term, check_values
from .terms import TERMS, LogBelief, Mixture, Position
from .terms.crowd import crowd_profile
from .unlabelled import unlabelled_profile

_FOLDS = 5
# Without labels, a mixture is safer against overconfidence, and a log pool lets models add up.
_LOG_POOL_SHARE = 0.3


def learn_correction(
    sample: Sample, terms: Sequence[Term], settings: Settings, groups: Ints
) -> Correction:
    """Fit the terms' coefficients to the labelled questions."""
    # Rows that were picked for being hard would misjudge the models. They teach the coefficients.
    task, fair = sample.task, sample.hiding(~sample.at_random)
    profile = crowd_profile(sample) if task.crowd else labelled_profile(fair)
    taught, weight = with_rare_classes(sample)
    rows, right, weight = _examples(taught, weight)
    problem = held_out_problem(sample, rows, folds_of(sample, groups), terms, profile, settings)
    coefficients, probabilities = problem.solve(right, weight)
    fitted = [Fitted(t, t.learn(sample), c) for t, c in zip(terms, coefficients, strict=True)]
    for term, _, bias in fitted:
        if isinstance(term, Position) and task.classes and groups.max() + 1 < len(groups):
            bias[:, 0] += share_correction(
                right, weight, groups[rows], problem.domain, probabilities, problem.n_domains
            )
    if not task.crowd:
        profile = profile._replace(influence=_influence(problem, fitted, weight))
    return Correction(task, profile, fitted)


def _examples(sample: Sample, weight: Floats) -> tuple[Ints, Bools, Floats]:
    """Return the labelled rows, what is right on them and their weights.

    A rating of 3.4 comes twice: as 0.6 of a 3, and as 0.4 of a 4.
    """
    if sample.task.ranks is None:
        (rows,) = sample.labelled.nonzero()
        return rows, sample.right[rows], weight[rows]
    shares = sample.shares
    rows, gold = shares.nonzero()
    return rows, np.eye(shares.shape[1], dtype=bool)[gold], weight[rows] * shares[rows, gold]


def held_out_problem(
    sample: Sample,
    rows: Ints,
    fold: Ints,
    terms: Sequence[Term],
    profile: Profile,
    settings: Settings,
) -> Problem:
    """Give each row the terms' values from statistics that did not count it, as a new row gets."""
    task, unfitted = sample.task, Correction(sample.task, profile, [])
    priors = [term.prior(task, profile) for term in terms]
    problem = Problem(priors, sample.present[rows], sample.rows.domain[rows], task.n_domains)
    for held_out in np.unique(fold[rows]):
        others = sample.hiding(fold == held_out)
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
    return problem


def guess_correction(sample: Sample, terms: Sequence[Term]) -> Correction:
    """Return the correction that needs no labels: a pool of the debiased beliefs alone."""
    task = sample.task
    profile = crowd_profile(sample) if task.crowd else unlabelled_profile(sample)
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


def beliefs_without_labels(sample: Sample, settings: Settings) -> Floats:
    """Return what the models alone say of each row, so that no held-out label can come back."""
    blind = sample.hiding(sample.labelled)
    blind.task = sample.task._replace(n_labelled=0.0, n_unlabelled=float(sample.weight.sum()))
    terms = [term for term in TERMS if term.applies(blind.task)]
    return guess_beliefs(blind, guess_correction(blind, terms), settings)


def guess_beliefs(sample: Sample, correction: Correction, settings: Settings) -> Floats:
    """Apply a correction that does not use the paper's answer, which has no tables yet."""
    guesses, no_answer = [], cast(Answer, None)
    for block in blocks(sample.centred.shape, pairs=False):
        rows = sample.rows.take(block)
        evidence = correction.evidence(rows, rows.diagnosis(settings), no_answer)
        guesses.append(correction.probabilities(evidence))
    return np.concatenate(guesses)


def folds_of(sample: Sample, groups: Ints) -> Ints:
    """Keep each group in one fold, unless that would leave no label outside it."""
    if sample.task.votes:
        keys = np.arange(len(groups))
    else:  # Folds that follow the beliefs depend on no order of rows or models.
        z = sample.centred
        fingerprint = np.einsum("qik,qik->qk", z, z) @ np.sqrt(np.arange(z.shape[2]) + np.pi)
        keys = (np.log1p(fingerprint) * 101).astype(np.int64)
    least = np.full(groups.max() + 1, keys.max())
    np.minimum.at(least, groups, keys)
    fold = (groups if sample.task.votes else least[groups]) % _FOLDS
    return np.asarray(fold if np.ptp(fold[sample.labelled]) else keys % _FOLDS)


def _influence(problem: Problem, fitted: Sequence[Fitted], weight: Floats) -> Floats:
    """Regress the scores on the log-beliefs, to know what a silent model would have added."""
    shared = [own[-1] for _, _, own in fitted if own.ndim == 2]
    at = [isinstance(term, LogBelief) for term, _, _ in fitted].index(True)
    columns, total = problem.columns, weight @ problem.present.sum(axis=1)
    z = columns[:, :, problem.starts[at] : problem.starts[at + 1]].swapaxes(1, 2)
    scores = np.einsum("qkf,f->qk", columns, np.concatenate(shared)) * weight[:, None]
    moments = products(z, weight) / total + 1e-3 * np.eye(z.shape[1])
    return np.asarray(np.linalg.solve(moments, np.einsum("qik,qk->i", z, scores) / total))
