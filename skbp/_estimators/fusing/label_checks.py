"""Signs that the gold answers are not what the user thinks they are."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from ..._data.arrays import AnyArray, Bools, Ints
from ..._warnings import LabelWarning
from ..training import Training

_SHARE_OF_A_FIXED_LAYOUT = 0.88
_TOO_UNLIKELY = 1e-5  # For a run of answers in one position to be chance
_FEWEST_TO_JUDGE = 30
_FEWEST_GOLDS_GIVEN = 0.08  # Unrelated numbers match by chance a few times in a hundred.


def fixed_layout(data: Training, domain: Ints, n_domains: int) -> Bools | None:
    """Mark the domains whose gold answers nearly all share a position, and warn of them.

    That position is how the file was written. Learning it would answer every question for free.
    """
    X, known = data.X, data.labelled
    if X.classes or X.free_form or not known.any():
        return None
    lists = set() if X.options is None else {tuple(texts) for texts in X.options}
    if len(lists) == 1 and any(len(text.strip("().")) > 1 for text in lists.pop()):
        return None  # The same words on every row are classes in all but name; letters are not.
    present = X.has_option[known]
    last = present.shape[1] - 1 - present[:, ::-1].argmax(axis=1)
    chance = np.average(1 / present.sum(axis=1), weights=data.weight[known])
    fixed = np.zeros(n_domains + 2, bool)
    # Where questions differ in length, "always last" is a layout too.
    for position in (data.gold[known], last - data.gold[known]):
        counts = np.zeros((n_domains + 2, present.shape[1]))
        np.add.at(counts, (domain[known], position), data.weight[known])
        counts[-1] = counts.sum(axis=0)  # Small domains are also judged together.
        most, total = counts.max(axis=1).round(), counts.sum(axis=1).round()
        unlikely = stats.binom.sf(most - 1, total, chance) < _TOO_UNLIKELY
        fixed |= unlikely & (most >= _SHARE_OF_A_FIXED_LAYOUT * total)
    if not fixed.any():
        return None
    where = "" if fixed[-1] else f" in {fixed.sum()} of the domains"
    warnings.warn(
        f"Nearly all gold answers{where} are in one position, so position is not learned there, "
        "and a model that favours it looks better than it is. Shuffle the options or, if they are "
        "the same classes on every row, declare them with classes=.",
        LabelWarning,
        stacklevel=5,
    )
    return np.asarray(fixed[:-1] | fixed[-1])


def warn_if_unrelated(data: Training, vote: Ints) -> None:
    """Warn if the votes fit the labels no better than they would fit them in another order."""
    known = data.labelled
    if known.sum() < _FEWEST_TO_JUDGE:
        return
    vote, gold, width = vote[known], data.gold[known], data.X.shape[2]
    if data.X.free_form:
        given = (gold < width).mean() >= _FEWEST_GOLDS_GIVEN
        related = given and _above_chance(data.X[known].answers, vote == gold[:, None])
    else:
        share = np.bincount(gold, minlength=width) / len(gold)
        if share.max() >= _SHARE_OF_A_FIXED_LAYOUT:  # Any order of such labels is much the same.
            return
        excess = ((vote == gold[:, None]) - share[vote]) * (vote >= 0)
        excess = np.column_stack([excess, excess.sum(axis=1)])
        # The size alone counts, since a model that is reliably wrong is informative too.
        z = np.abs(excess.sum(axis=0)) / np.sqrt(np.maximum((excess**2).sum(axis=0), 1))
        related = z[-1] > stats.norm.isf(0.005) or z.max() > stats.norm.isf(0.005 / len(z))
    if not related:
        warnings.warn(
            f"On {len(gold)} labelled questions, the models together do no better than chance. "
            "Check that y is in the order of X, and that it names the options in the same way.",
            LabelWarning,
            stacklevel=5,
        )


def _above_chance(answers: AnyArray, right: Bools) -> bool:
    """Say whether free-form answers are right more often than common ones are by luck.

    If the labels are unrelated, a hit divided by how common its answer is averages 1 at most.
    """
    texts = pd.factorize(answers.ravel())[0].reshape(answers.shape)
    given = texts >= 0
    share = np.bincount(texts[given]) / given.sum()
    if share.max() >= _SHARE_OF_A_FIXED_LAYOUT:
        return True
    excess = ((right / share[texts] - 1) * given).sum(axis=1)
    z = excess.sum() / np.sqrt(max(excess @ excess, 1))
    return bool(z > stats.norm.isf(0.005) or excess.sum() > given.sum())
