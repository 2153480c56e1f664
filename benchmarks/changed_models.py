"""How often ``check_models`` notices a swapped model on 500 rows, and how often it cries wolf."""

import warnings

import numpy as np

import skbp

from .common import load, show
from .written import load_answers, load_labels

SETS = {
    "mmlu": lambda: load("mmlu/all16")[0],
    "dialogue": lambda: load("dialogue/all16")[0],
    "mmbench": lambda: load("mmbench/all26")[0],
    "sciq": lambda: load("sciq/all11")[0],
    "mmlu_pro": lambda: load_answers("mmlu_pro/all13")[0],
    "medmcqa": lambda: load_answers("medmcqa/all10")[0],
    "math_l5": lambda: load_answers("math_l5/all16")[0],
    "banking77": lambda: load_labels("banking77/all6")[0],
    "babe": lambda: load_labels("babe/all13")[0],
}
DRAWS, ROWS, MOST_FIT_ROWS = 200, 500, 2000


def draw(X, random):
    """Return what one random pool's checks found: on the same models, one replaced, two mixed."""
    size = random.randint(3, min(X.shape[1], 9))
    *pool, outsider = random.permutation(X.shape[1])[: size + 1]
    rows = random.permutation(len(X))
    new, fit = X[rows[:ROWS]], X[rows[ROWS : ROWS + MOST_FIT_ROWS]][:, pool]
    ensemble = skbp.BPEnsembleClassifier().fit(fit)

    def changed(columns):
        swapped = new[:, columns]
        swapped.models = fit.models
        return ensemble.check_models(swapped)["changed"].to_numpy()

    replaced, mixed = changed([outsider, *pool[1:]]), changed([pool[1], pool[0], *pool[2:]])
    named = replaced[0] and not replaced[1:].any()
    return changed(pool).any(), replaced.any(), named, mixed.any()


def main():
    results = {}
    for name, make in SETS.items():
        X, random = make(), np.random.RandomState(0)
        results[name] = np.mean([draw(X, random) for _ in range(DRAWS)], axis=0)
    results["all"] = np.mean(list(results.values()), axis=0)
    header = ["False alarm", "One replaced: noticed", "and it alone named", "Two mixed up: noticed"]
    show(["Set", *header], [[n, *map("{:.1%}".format, r)] for n, r in results.items()])


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=skbp.SkbpWarning):
        main()
