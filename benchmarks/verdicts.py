"""How often compare's verdict is wrong, and its interval misses, where the truth is known.

Usage: python -m benchmarks.verdicts [DRAWS]

Each model is the gold plus noise. The true gain is that of the ensembles that the folds fitted,
over the truly best model, on 4,000 fresh questions.
"""

import sys
import warnings

import numpy as np

import skbp
from skbp import Logits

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


def with_twin(random, n, n_equal=1):
    """The last model is as good as the first, but hidden: its scores are upside down."""
    values, y = scores(random, n, [1.2, 0, *[1.2] * n_equal], shared=0.3)
    values[:, -1] *= -1
    return values, y


def many_with_twin(random, n):
    return with_twin(random, n, n_equal=12)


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
    return Logits.from_answers(values.argmax(axis=2), classes=range(4)), y


def free_form(values, y, random):
    return Logits.from_answers(values.argmax(axis=2).astype(str)), y.astype(str)


class Kept(skbp.BPEnsembleClassifier):
    """Keeps its fits, so that their true accuracy can be measured."""

    fits = []  # noqa: RUF012

    def fit(self, X, y=None):
        Kept.fits.append(self)
        return super().fit(X, y)


class Twin(Kept):
    """Answers as the hidden model, so that its true gain is zero: the hardest case for a test."""

    def predict_proba(self, X):
        twin = -X.values[:, -1:]
        return skbp.MeanProbabilityClassifier().fit(twin).predict_proba(twin)


CASES = {  # name: (questions, pool, mess, ensemble)
    "No gain, clean": (200, one_good, as_is, Kept),
    "No gain, repeats": (100, one_good, repeated, Kept),
    "No gain, gaps": (200, one_good, gaps, Kept),
    "No gain, gold first": (200, one_good, gold_first, Kept),
    "No gain, classes": (200, one_good, votes, Kept),
    "No gain, free-form": (200, one_good, free_form, Kept),
    "Tie, clean": (200, with_twin, as_is, Twin),
    "Tie, 25 rows": (25, with_twin, as_is, Twin),
    "Tie, repeats": (100, with_twin, repeated, Twin),
    "Tie, groups": (100, with_twin, grouped, Twin),
    "Tie, gaps": (200, with_twin, gaps, Twin),
    "Tie, 12 equal models": (200, many_with_twin, as_is, Twin),
    "Gain, clean": (400, helpful, as_is, Kept),
    "Gain, 12 equal models": (200, similar, as_is, Kept),
}


def draw(seed, n, pool, mess, ensemble):
    random = np.random.RandomState(seed)
    Kept.fits.clear()
    result = skbp.compare(
        *mess(*pool(random, n), random), estimators={"ensemble": ensemble()}, cv=3
    )
    X, y = (as_is if mess in (repeated, grouped) else mess)(*pool(random, FRESH), random)
    answered = X.answered.any(axis=1)
    # The first model is the best, or as good as any. The first fit was on all rows.
    best = (X.values[:, 0].argmax(axis=1) if X.options is None else X.answers[:, 0]) == y
    truth = np.mean([((fit.predict(X) == y) * 1.0 - best) * answered for fit in Kept.fits[1:]])
    gain, low, high = result.table.loc["ensemble", ["gain", "gain_low", "gain_high"]]
    beats = result.verdict.startswith("The ensemble beats")
    return 100 * np.array([truth, gain, high - low, beats, low <= truth <= high])


if __name__ == "__main__":
    warnings.simplefilter("ignore", skbp.SkbpWarning)
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 200)
    means = (np.mean([draw(seed, *case) for seed in seeds], axis=0) for case in CASES.values())
    show(
        ["Case", "Questions", "True gain", "Estimate", "Width", "“Beats”, %", "Covered, %"],
        [
            [name, case[0], *(f"{value:z.1f}" for value in mean)]
            for (name, case), mean in zip(CASES.items(), means, strict=True)
        ],
    )
