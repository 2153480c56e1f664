"""Each system's score: the mean prediction, corrected by its errors on the checked rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from .._data.arrays import Bools, Floats, Ints
from .ranking_intervals import Estimates
from .ranking_ratings import Ratings
from .ranking_schedule import Schedule

# Priors of the errors' model, as deviations in units of the noise on one label.
_CONSTANT, _SLOPE, _JUDGE_SLOPE = 10.0, 0.2, 0.5
_OFFSETS = 0.07  # The scale of a half-Cauchy prior on the spread of the systems' offsets.
_SPREADS = np.geomspace(0.005, 50, 33)  # Where that prior is evaluated.
_POOLED_PROMPTS = 10  # A system's variance counts that of all systems as this many prompts.


class _Fit(NamedTuple):
    predicted: Floats  # For every row.
    design: sparse.csr_array  # (checked rows, terms)
    response: Floats  # (terms, systems): errors move the scores by errors @ design @ response.
    n_parameters: float


def estimate_scores(
    ratings: Ratings, predicted: Floats, checked: Bools, schedule: Schedule, prompts: Ints
) -> tuple[Estimates, Floats]:
    """Return the systems' scores, and the best guess of what people say of each row."""
    fit = _share_errors(ratings, predicted, checked, schedule, prompts)
    errors = (ratings.human - fit.predicted)[checked]
    filled = np.where(checked, ratings.human, fit.predicted)
    signs = schedule.signs[checked]
    n_checked = abs(signs).sum(axis=0)
    mean = signs * (1 / np.maximum(n_checked, 1))  # Its transpose takes each system's mean.
    modelled = schedule.scores(fit.predicted)
    own = modelled + mean.T @ errors

    def by_prompt(cells: sparse.csr_array) -> sparse.csr_array:
        return _by_prompt(cells, prompts[checked], prompts.max() + 1)

    # Fitted errors are smaller than new ones would be, on a row and on a whole prompt.
    all_prompts = _effective(by_prompt(sparse.csr_array(np.ones((len(errors), 1)))))
    shrinkage = max(len(errors) - fit.n_parameters, 0.5) / len(errors)
    errors = errors[:, None] * np.sqrt(_bessel(all_prompts) / shrinkage)
    noise = (by_prompt(signs * errors) ** 2).sum() / n_checked.sum()
    # A few prompts give a poor variance, so it is moderated by that of all systems (Smyth, 2004).
    n_prompts = _effective(by_prompt(abs(signs)))
    own_share = n_prompts / (n_prompts + _POOLED_PROMPTS)
    pooled = noise * np.sqrt(np.outer(1 - own_share, 1 - own_share))
    judged = _influence(fit.predicted, schedule, prompts)
    influence = judged + by_prompt(mean * errors) * np.sqrt(own_share)
    covariance = _product(influence, influence) + pooled * _product(mean, mean)
    shared = (
        _product(judged, influence)
        + (fit.response * np.sqrt(own_share)).T
        @ _product(by_prompt(fit.design * errors), influence)
        + pooled * (fit.response.T @ _product(fit.design, mean))
    )
    # A system with no checked row may be anywhere on the scale.
    span = np.ptp(filled if ratings.scale is None else ratings.scale)
    covariance += np.diag((n_checked == 0) * span**2)

    deviation = np.sqrt(np.diag(covariance) * np.maximum(n_prompts, 1))
    # The allowance for unseen errors fades as the errors seen grow to their size.
    unseen = (_unseen_errors(ratings, fit.predicted, schedule) - 2 * deviation).clip(min=0)
    every_row = schedule.signs * (1 / schedule.sizes)
    estimates = Estimates(
        value=schedule.scores(filled),
        own=own,
        modelled=modelled,
        covariance=covariance,
        shared_covariance=shared,
        freedom=np.minimum(n_prompts + _POOLED_PROMPTS, all_prompts).clip(min=2) - 1,
        skew=_skew(unseen, (signs * errors).data) / np.maximum(n_prompts, 1),
        judged_covariance=_product(judged, judged),
        label_covariance=noise * len(checked) * _product(every_row, every_row),
    )
    return estimates, filled


def _share_errors(
    ratings: Ratings, predicted: Floats, checked: Bools, schedule: Schedule, prompts: Ints
) -> _Fit:
    """Fit the errors as a line in the systems' standing with each judge, plus an offset each.

    It is a linear mixed model, averaged over the offsets' spread. What the systems have in common
    is learned from all the labels, which is why a few labels for each are enough.
    """
    human, signs = ratings.human[checked], schedule.signs[checked]
    spread = human.std() or 1.0
    centred = predicted - (schedule.centre or predicted.mean())
    # A judge's noise weakens its word on one row, but averages out over a system's rows.
    boost = np.clip(spread / (centred.std() or 1), 1, 2) - 1
    predicted = predicted + boost * (schedule.signs @ schedule.means(centred))

    standing = schedule.means(ratings.standardised())
    consensus = standing.mean(axis=1, keepdims=True)
    by_system = np.hstack([_SLOPE * consensus, _JUDGE_SLOPE * (standing - consensus)])
    by_row = np.column_stack([np.full(len(centred), _CONSTANT), _SLOPE * centred / spread])
    features = np.hstack([by_row, schedule.signs @ by_system])
    design = sparse.hstack([sparse.csr_array(features[checked]), signs], format="csr")

    errors = human - predicted[checked]
    errors -= (shift := errors.mean())
    weight = _independent_share(signs * errors[:, None], prompts[checked])
    gram, moments = weight * _product(design, design), weight * (design.T @ errors)
    n_systems, squares = signs.shape[1], weight * errors @ errors
    inverses, evidence = [], []
    for deviation in _SPREADS:
        prior = np.concatenate([np.ones(features.shape[1]), np.full(n_systems, deviation**-2)])
        precision = gram + np.diag(prior)
        inverses.append(inverse := np.linalg.inv(precision))
        left = max(squares - moments @ inverse @ moments, 1e-300)
        log_volume = np.linalg.slogdet(precision)[1] - np.log(prior).sum()
        log_prior = np.log(deviation / (_OFFSETS**2 + deviation**2))  # On a grid of logs.
        evidence.append(log_prior - (log_volume + (weight * len(errors) - 1) * np.log(left)) / 2)
    inverse = np.average(inverses, axis=0, weights=np.exp(evidence - np.max(evidence)))

    slopes, offsets = np.split(inverse @ moments, [features.shape[1]])
    mean_signs = _product(schedule.signs, schedule.signs) / schedule.sizes
    mean_design = np.vstack([schedule.means(features).T, mean_signs])
    return _Fit(
        predicted + shift + features @ slopes + schedule.signs @ offsets,
        design,
        weight * inverse @ mean_design,
        float(np.sum(inverse * gram)) / weight,
    )


def _independent_share(cells: sparse.csr_array, prompts: Ints) -> float:
    """Return what one label is worth, given that those of one prompt and system may err alike."""
    together = (_by_prompt(cells, prompts, prompts.max() + 1) ** 2).sum()
    return min(float((cells**2).sum() / together), 1) if together else 1


def _influence(predicted: Floats, schedule: Schedule, prompts: Ints) -> sparse.csr_array:
    """Return how far each prompt moves each system's mean prediction, were it drawn again."""
    values, n_prompts = predicted - schedule.centre, prompts.max() + 1
    counts = _by_prompt(abs(schedule.signs), prompts, n_prompts)
    sums = _by_prompt(schedule.signs * values[:, None], prompts, n_prompts)
    scale = np.sqrt(_bessel(_effective(counts))) / schedule.sizes
    return (sums - counts * schedule.means(values)) * scale


def _unseen_errors(ratings: Ratings, predicted: Floats, schedule: Schedule) -> Floats:
    """Return how far below, and above, its prediction a row of each system could easily be.

    Where people's scores move in steps, a handful of rows with no error does not show that there
    are none.
    """
    given = np.unique([*ratings.human[ratings.labelled], *(ratings.scale or ())])
    step = np.diff(given).min() if len(given) > 1 else np.ptp(predicted)
    step = 1.0 if schedule.pairs else step  # A verdict is as easily reversed as tied.
    if ratings.scale is None:
        return np.full((2, len(schedule.names)), step)
    signed = (schedule.signs * (predicted - schedule.centre)[:, None]).tocoo()
    each = pd.Series(signed.data + schedule.centre).groupby(signed.col)
    low, high = ratings.scale
    return np.asarray(np.clip([each.max() - low, high - each.min()], 0, step))


def _skew(unseen: Floats, errors: Floats) -> Floats:
    """Return how fast a label's variance grows as the truth lies below, and above, the estimate.

    It grows towards the errors' long tail. Half their third cumulant over their second moves the
    interval's ends about as Johnson's (1978) correction does.
    """
    tail = (errors**3).sum() / ((errors**2).sum() or 1) * np.array([[-0.5], [0.5]])
    return np.asarray(np.where(unseen > 0, np.maximum(unseen, tail), tail))


def _by_prompt(cells: sparse.csr_array, prompts: Ints, n_prompts: int) -> sparse.csr_array:
    rows = np.arange(len(prompts))
    return sparse.csr_array((np.ones(len(rows)), (prompts, rows)), (n_prompts, len(rows))) @ cells


def _product(left: sparse.csr_array, right: sparse.csr_array) -> Floats:
    return np.asarray((left.T @ right).toarray())


def _effective(counts: sparse.csr_array) -> Floats:
    """Return how many prompts of equal size each column's rows are worth (Kish, 1965)."""
    return np.asarray(counts.sum(axis=0) ** 2 / np.maximum((counts**2).sum(axis=0), 1))


def _bessel(n: Floats) -> Floats:
    return np.asarray(1 + 1 / np.maximum(n - 1, 1))
