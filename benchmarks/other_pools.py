"""The default ensemble away from the ten cases: random pools, uneven answers, image classifiers."""

import warnings

import numpy as np
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import skbp

from .common import evaluate, load, show
from .peers import Boosting, Stacking

FILES = ("mmlu/all16", "dialogue/all16", "mmbench/all26")
SIZES = (2, 2, 3, 3, 3, 4, 5, 8)
KEPT_BY_POSITION = np.array([0.1, 0.3, 0.1, 1.0])
COLUMNS = {
    "100 labels: log pool": (skbp.LogPoolClassifier, "few"),
    "100 labels: skbp": (skbp.BPEnsembleClassifier, "few"),
    "Half: stacking": (Stacking, "half"),
    "Half: boosting": (Boosting, "half"),
    "Half: skbp": (skbp.BPEnsembleClassifier, "half"),
    "No labels: mean": (skbp.MeanProbabilityClassifier, "none"),
    "No labels: skbp": (skbp.BPEnsembleClassifier, "none"),
}


def random_pools(name, random):
    X, y = load(name)
    rows = random.permutation(len(y))[:4000]
    return [(X[rows][:, random.permutation(X.shape[1])[:size]], y[rows]) for size in SIZES]


def uneven(pools, random):
    """Drop questions until about two thirds have their answer last."""
    kept = [random.rand(len(y)) < KEPT_BY_POSITION[y] for _, y in pools]
    return [(X[rows], y[rows]) for (X, y), rows in zip(pools, kept, strict=True)]


def digit_classifiers(random):
    """Four small networks, each shown one part of the image and 300 digits that are not scored."""
    images, y = load_digits(return_X_y=True)
    train, rest = np.split(random.permutation(len(y)), [300])
    scores = []
    for part in (np.s_[:, :4], np.s_[:, 4:], np.s_[:, :, :4], np.s_[:, :, 4:]):
        pixels = images.reshape(-1, 8, 8)[part].reshape(len(y), -1) / 16
        network = MLPClassifier((32,), max_iter=400, random_state=0).fit(pixels[train], y[train])
        scores.append(network.predict_log_proba(pixels[rest]))
    return [(skbp.Logits(np.stack(scores, axis=1), classes=range(10)), y[rest])]


def main():
    random = np.random.RandomState(2024)
    groups = {f"8 pools of {name.split('/')[0]}": random_pools(name, random) for name in FILES}
    groups["The mmlu pools, uneven answers"] = uneven(groups["8 pools of mmlu"], random)
    groups["4 digit classifiers"] = digit_classifiers(random)
    rows = []
    for name, pools in groups.items():
        accuracy = np.array([[evaluate(m, *p, n)[0] for m, n in COLUMNS.values()] for p in pools])
        worst = (accuracy[:, -1] - accuracy[:, -2]).min()
        rows.append([name, *(f"{value:.1f}" for value in accuracy.mean(axis=0)), f"{worst:+.1f}"])
    show(["Data", *COLUMNS, "Its worst, against the mean"], rows)


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        main()
