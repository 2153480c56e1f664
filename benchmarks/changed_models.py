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
DRAWS, ROWS, MOST_FIT_ROWS = 50, 500, 2000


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


def draw_shifted(X, y, random):
    """Return what the checks found once a third of the classes are 25 times as common as before."""
    size = random.randint(3, min(X.shape[1], 9))
    *pool, outsider = random.permutation(X.shape[1])[: size + 1]
    fit, rest = np.array_split(random.permutation(len(X)), 2)
    common = random.permutation(X.classes)[: max(len(X.classes) // 3, 1)]
    new = X[rest[np.isin(y[rest], common) | (random.rand(len(rest)) < 1 / 25)][:ROWS]]
    ensemble = skbp.BPEnsembleClassifier().fit(X[fit[:MOST_FIT_ROWS]][:, pool])
    replaced = new[:, [outsider, *pool[1:]]]
    replaced.models = ensemble.models_
    same, other = ensemble.check_models(new[:, pool]), ensemble.check_models(replaced)
    return same["changed"].any(), same["rows_changed"].any(), other["changed"].iloc[0]


def class_shares():
    rows = []
    for name in ("banking77/all6", "babe/all13", "hanna/all5"):
        (X, y), random = load_labels(name), np.random.RandomState(0)
        results = np.mean([draw_shifted(X, y, random) for _ in range(DRAWS)], axis=0)
        rows.append([name.partition("/")[0], *map("{:.0%}".format, results)])
    show(["Set", "False alarm", "Rows changed", "One replaced too: named"], rows)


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
        class_shares()
