"""Are 100 rows from the review sheet worth more than 100 random ones?

python -m benchmarks.review [rankings | wrong-labels] [CASE ...]
"""

import sys
import warnings

import numpy as np
from scipy.special import entr

import skbp
from skbp._estimators.training import all_rows
from skbp._workflows.reviewing import doubted_labels

from .common import show
from .written import known, label_cases, load_labels, pools, score_labels

SIZE = 100


def _by(doubt):
    return lambda model, X, labels: (
        SIZE + np.argsort(-doubt(model.predict_proba(X[SIZE:])), kind="stable")
    )


RANKINGS = {
    "random": lambda model, X, labels: np.arange(SIZE, len(X)),  # A pool is in random order.
    "review sheet": lambda *given: skbp.choose_rows(*given, SIZE),
    "least sure": _by(lambda probabilities: -probabilities.max(axis=1)),
    "entropy": _by(lambda probabilities: entr(probabilities).sum(axis=1)),
}


def fitted(X, y):
    return skbp.BPEnsembleClassifier().fit(X, y)


def one_round(X, y, pool, scored, rankings):
    """Return, by ranking: accuracy and log loss after checking its rows, and the errors in them."""
    X_pool, truth = X[pool], y[pool]
    labels = known(truth, "few")
    first = fitted(X_pool, labels)
    wrong = first.predict(X_pool) != truth
    results = {"before": [*score_labels(first, X[scored], y[scored]), np.nan]}
    for name, ranking in rankings.items():
        rows = ranking(first, X_pool, labels)[:SIZE]
        more = labels.copy()
        more[rows] = truth[rows]
        results[name] = [
            *score_labels(fitted(X_pool, more), X[scored], y[scored]),
            wrong[rows].sum(),
        ]
    return results


def compare_rankings(cases, rankings=RANKINGS, seeds=range(20)):
    draws = {}
    for case in cases:
        X, y = load_labels(case)
        rounds = [one_round(X, y, *split, rankings) for split in pools(X, seeds)]
        draws[case] = np.array([list(results.values()) for results in rounds])
    draws["Mean"] = np.mean(list(draws.values()), axis=0)
    for k, (title, digits) in enumerate([("Accuracy", 1), ("Log loss", 3), ("Errors found", 1)]):
        rows = []
        for case, values in draws.items():
            gain = values[:, 2, k] - values[:, 1, k]
            error = gain.std(ddof=1) / np.sqrt(len(gain))
            means = ("" if np.isnan(x) else f"{x:.{digits}f}" for x in values[:, :, k].mean(axis=0))
            rows.append([case, *means, f"{gain.mean():+.{digits}f} ± {error:.{digits}f}"])
        show([title, "before", *rankings, "sheet less random"], rows)


def find_wrong_labels(cases):
    """Spoil 20 of 200 labels, and count those among the 20 that the sheet doubts most."""
    rows = []
    for case in cases:
        X, y = load_labels(case)
        found = []
        for seed, (pool, _) in enumerate(pools(X)):
            random, labels = np.random.RandomState(seed), y[pool[:200]]
            spoiled = random.choice(len(labels), 20, replace=False)
            for row in spoiled:
                labels[row] = random.choice([name for name in X.classes if name != labels[row]])
            data, _ = all_rows(X[pool[:200]], labels)
            scratch = np.empty((len(labels), len(X.classes)))
            doubted = doubted_labels(skbp.BPEnsembleClassifier(), data, scratch)[:20]
            found.append(np.isin(doubted, spoiled).sum())
        rows.append([case, f"{np.mean(found):.1f}"])
    show(["Case", "Spoiled labels among the 20 most doubted (2 by chance)"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", skbp.SkbpWarning)
    what, *names = sys.argv[1:] or ["rankings"]
    {"rankings": compare_rankings, "wrong-labels": find_wrong_labels}[what](names or label_cases())
