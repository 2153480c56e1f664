"""The default ensemble beside its peers, on ten pools."""

from functools import partial

import numpy as np

import skbp

from .common import cases, evaluate, load, show
from .peers import Boosting, Greedy, Stacking

PUBLISHED = {"message_gain": 1.0, "gamma": 2.0, "smoothing": 10.0, "max_iter": 5, "tol": 0.0}
METHODS = {
    "best single": skbp.BestSingleClassifier,
    "majority vote": skbp.MajorityVoteClassifier,
    "mean probability": skbp.MeanProbabilityClassifier,
    "log pool": skbp.LogPoolClassifier,
    "greedy selection": Greedy,
    "stacking": Stacking,
    "boosting": Boosting,
    "paper, gain 1": partial(skbp.BPEnsembleClassifier, fusion="paper", **PUBLISHED),
    "paper, gain 0.1": partial(skbp.BPEnsembleClassifier, fusion="paper"),
    "skbp default": skbp.BPEnsembleClassifier,
}
WITHOUT_LABELS = ("majority vote", "mean probability", "skbp default")


def main():
    data = {name: load(name) for name in cases()}
    results = {
        (method, labels): np.array([evaluate(make, *pair, labels) for pair in data.values()])
        for method, make in METHODS.items()
        for labels in ("few", "half", "none")
        if labels != "none" or method in WITHOUT_LABELS
    }
    rows = []
    for method in METHODS:
        few, half = (results[method, labels].mean(axis=0) for labels in ("few", "half"))
        none = f"{results[method, 'none'][:, 0].mean():.1f}" if method in WITHOUT_LABELS else ""
        scores = f"{few[0]:.1f} {few[1]:.3f} {half[0]:.1f} {half[1]:.3f} {half[2]:.3f}"
        rows.append([method, *scores.split(), none])
    header = ["100 labels: accuracy", "log loss", "Half: accuracy", "log loss", "calibration error"]
    show(["Method", *header, "No labels: accuracy"], rows)

    columns = [(m, labels) for labels in ("few", "half") for m in ("best single", "skbp default")]
    columns += [("boosting", "half"), ("skbp default", "none")]
    header = ["100 labels: best single", "skbp", "Half: best single", "skbp", "boosting"]
    show(
        ["Case", *header, "No labels: skbp"],
        [[name, *(f"{results[c][i, 0]:.1f}" for c in columns)] for i, name in enumerate(data)],
    )


if __name__ == "__main__":
    main()
