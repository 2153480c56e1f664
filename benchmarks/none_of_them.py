"""On `math_l5`: is "none of them" an honest probability, and does any order matter?"""

import warnings

import numpy as np

import skbp

from .common import known, show
from .written import load_answers, pools

CASES = ("math_l5/all16", "math_l5/mid4")


def calibration_error(chance, happened):
    excess = (chance - happened)[chance.argsort()]
    return sum(abs(part.sum()) for part in np.array_split(excess, 15)) / len(excess)


def calibration(X, y, right, labels):
    """Return the error of the five splits' scored rows together, and of each split alone.

    The last figure is what perfect probabilities would score on one split, by chance alone.
    """
    splits = []
    for pool, rows in pools(X):
        ensemble = skbp.BPEnsembleClassifier().fit(X[pool], known(y[pool], labels))
        missed = [not set(X.options[row]) & right[row] for row in rows]
        splits.append(np.array([ensemble.predict_proba(X[rows])[:, -1], missed]))
    apart = np.mean([calibration_error(*split) for split in splits])
    random = np.random.RandomState(0)
    noise = np.mean([calibration_error(p, random.rand(len(p)) < p) for p, _ in splits * 100])
    return calibration_error(*np.hstack(splits)), apart, noise


def changed_by_shuffling(X, y, labels):
    """Count the predictions that change with the models in another order, exact ties aside."""
    changed, random = 0, np.random.RandomState(0)
    for pool, rows in pools(X):
        answers = []
        for order in (np.arange(X.shape[1]), random.permutation(X.shape[1])):
            Z = skbp.Logits.from_answers(X.answers[:, order], match="math", domain=X.domain)
            ensemble = skbp.BPEnsembleClassifier().fit(Z[pool], known(y[pool], labels))
            answers.append(ensemble.predict(Z[rows]))
        best, second = -np.sort(-ensemble.predict_proba(Z[rows])[:, :-1], axis=1)[:, :2].T
        changed += ((answers[0] != answers[1]) & (best - second > 1e-12)).sum()
    return changed


def main():
    rows = []
    for name in CASES:
        X, y, right = load_answers(name)
        for labels in ("few", "half", "none"):
            errors = map("{:.3f}".format, calibration(X, y, right, labels))
            rows.append([name, labels, *errors, changed_by_shuffling(X, y, labels)])
    header = ["Calibration error", "Per split", "Per split, if perfect", "Changed by order"]
    show(["Case", "Labels", *header], rows)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=skbp.SkbpWarning):
        main()
