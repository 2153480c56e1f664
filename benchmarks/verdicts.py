"""How often compare's verdict is wrong, and its interval misses, where the truth is known.

Usage: python -m benchmarks.verdicts [START OF A CASE'S NAME ...]

Each model is the gold plus noise. True gains are over the truly best model, on fresh questions.
"""

import sys
import warnings
from unittest import mock

import numpy as np
from scipy.special import softmax

import skbp
from skbp import Logits
from skbp._evaluation.rivals import COMMONEST, default_methods

from .common import show

FRESH = 4000


def scores(random, n, skills, shared=0.0, n_options=4):
    """Return logits and gold. ``shared`` is the share of the noise that all models have."""
    y, skill = random.randint(n_options, size=n), np.array(skills)[:, None]
    own, common = (random.normal(size=(n, count, n_options)) for count in (len(skills), 1))
    noise = np.sqrt(1 - shared) * own + np.sqrt(shared) * common
    return skill * np.eye(n_options)[y][:, None] + noise, y


def one_good(random, n):
    """The other models are pure noise, so nothing can beat the first."""
    return scores(random, n, [1.2, 0, 0])


def helpful(random, n):
    return scores(random, n, [1.2, 1.1, 1.0], shared=0.3)


def similar(random, n):
    return scores(random, n, [1.2] * 12, shared=0.7)


def as_is(values, y, random):
    return Logits(values), y


def repeated(values, y, random):
    rows = np.repeat(np.arange(len(y)), np.minimum(random.zipf(2.0, len(y)), 40))
    return Logits(values[rows], ids=rows), y[rows]


def grouped(values, y, random):
    """Each question comes in up to six wordings, whose scores differ a little."""
    rows = np.repeat(np.arange(len(y)), random.randint(1, 7, len(y)))
    return Logits(values[rows] + random.normal(0, 0.05, values[rows].shape), groups=rows), y[rows]


def gaps(values, y, random):
    """The second model never answers, and nobody answers a tenth of the rows."""
    values[:, 1], values[random.rand(len(y)) < 0.1] = np.nan, np.nan
    return Logits(values), y


def gold_first(values, y, random):
    order = np.argsort(np.arange(4) != y[:, None], axis=1, kind="stable")
    order[random.rand(len(y)) < 0.03] = np.arange(4)
    return Logits(np.take_along_axis(values, order[:, None], 2)), (order == y[:, None]).argmax(1)


def votes(values, y, random):
    return Logits.from_answers(values.argmax(axis=2), classes=range(values.shape[2])), y


def free_form(values, y, random):
    return Logits.from_answers(values.argmax(axis=2).astype(str)), y.astype(str)


def large_groups(values, y, random):
    """Thirty groups of unequal size, in each of which some models are better than usual."""
    group = random.choice(30, len(y), p=random.dirichlet(np.full(30, 4)))
    luck = random.normal(0, 0.6, (30, values.shape[1], 1))[group]
    return Logits(values + luck * np.eye(4)[y][:, None], groups=group), y


def reviewed(values, y, random):
    """Half of the rows are random. Of the others, only those that the first model misses stay."""
    picked = np.arange(len(y)) >= len(y) // 2
    rows = ~picked | (values[:, 0].argmax(axis=1) != y)
    return Logits(values[rows], picked=np.where(picked, "unsure", None)[rows]), y[rows]


def rare_positives(random, n):
    """Five models that say "yes" at random, on a fifth of the rows; it is right on 2%."""
    return np.eye(2)[1 * (random.rand(n, 5) < 0.2)], 1 * (random.rand(n) < 0.02)


class Kept(skbp.BPEnsembleClassifier):
    """Keeps its fits, so that their true accuracy can be measured."""

    fits = []  # noqa: RUF012

    def fit(self, X, y=None):
        Kept.fits.append(self)
        return super().fit(X, y)


def deciding_methods(data):
    """Return only the methods that a verdict depends on, which is several times as fast."""
    methods = default_methods(data)
    return {name: methods[name] for name in (COMMONEST, "best single") if name in methods}


@mock.patch("skbp._evaluation.comparison.default_methods", deciding_methods)
def fitted(random, n, pool, mess):
    """Return the comparison, and the true gain of the ensembles that its folds fitted."""
    Kept.fits.clear()
    result = skbp.compare(*mess(*pool(random, n), random), estimators={"ensemble": Kept()}, cv=3)
    X, y = (as_is if mess in (repeated, grouped, reviewed) else mess)(*pool(random, FRESH), random)
    answered = X.answered.any(axis=1)
    # The first model is the best, or as good as any. The first fit was on all rows.
    best = (X.values[:, 0].argmax(axis=1) if X.options is None else X.answers[:, 0]) == y
    if pool is rare_positives:  # No model is as good as always saying "no".
        best = y == 0
    return result, np.mean(
        [((fit.predict(X) == y) * 1.0 - best) * answered for fit in Kept.fits[1:]]
    )


def tied(random, n, skills, mess):
    """Stand a model that is just as good as the best in for the ensemble. Nothing is fitted."""
    X, y = mess(*scores(random, n, [*skills, skills[0]], shared=0.3), random)
    *models, twin = softmax(np.nan_to_num(X.values), axis=2).swapaxes(0, 1)
    probabilities = {f"model {i}": p for i, p in enumerate(models)} | {"ensemble": twin}
    return skbp.Comparison(X[:, :-1], y, probabilities, cv=3, n_skipped=0), 0.0


CASES = {  # name: (draws, how to draw, questions, pool, mess)
    "No gain, clean": (100, fitted, 200, one_good, as_is),
    "No gain, repeats": (100, fitted, 100, one_good, repeated),
    "No gain, gaps": (100, fitted, 200, one_good, gaps),
    "No gain, gold first": (100, fitted, 200, one_good, gold_first),
    "No gain, classes": (100, fitted, 200, one_good, votes),
    "No gain, free-form": (100, fitted, 200, one_good, free_form),
    "No gain, 2% positives": (100, fitted, 400, rare_positives, votes),
    "No gain, review sheet": (100, fitted, 400, one_good, reviewed),
    "Tie, clean": (1000, tied, 200, [1.2, 0], as_is),
    "Tie, 25 rows": (1000, tied, 25, [1.2, 0], as_is),
    "Tie, repeats": (1000, tied, 100, [1.2, 0], repeated),
    "Tie, groups": (1000, tied, 100, [1.2, 0], grouped),
    "Tie, 30 large groups": (1000, tied, 1500, [1.2, 0], large_groups),
    "Tie, gaps": (1000, tied, 200, [1.2, 0], gaps),
    "Tie, 12 equal models": (1000, tied, 200, [1.2] * 12, as_is),
    "Gain, clean": (100, fitted, 400, helpful, as_is),
    "Gain, review sheet": (100, fitted, 800, helpful, reviewed),
    "Gain, 12 equal models": (100, fitted, 200, similar, as_is),
}


def row(name, draws, draw, n, *task):
    found = []
    for seed in range(draws):
        result, truth = draw(np.random.RandomState(seed), n, *task)
        gain, low, high = result._marks.gains[result._marks.yardstick]
        beats = result.verdict.startswith("The ensemble beats")
        found.append([truth, gain, high - low, beats, low <= truth <= high])
    return name, n, draws, *(f"{100 * value:z.1f}" for value in np.mean(found, axis=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore", skbp.SkbpWarning)
    show(
        [
            "Case",
            "Questions",
            "Draws",
            "True gain",
            "Estimate",
            "Width",
            "“Beats”, %",
            "Covered, %",
        ],
        [
            row(name, *case)
            for name, case in CASES.items()
            if name.startswith(tuple(sys.argv[1:]) or "")
        ],
    )
