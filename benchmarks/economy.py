"""The cascade, pool selection, answer sets and abstention. Every choice uses the fit half only."""

import time

import numpy as np
from sklearn.pipeline import make_pipeline

import skbp
from skbp import BestSingleClassifier, BPEnsembleClassifier, Logits

from .common import load, show, splits


def cascades():
    rows = []
    for case, costs, tolerance in (
        ("mmlu/large3", [72, 34, 67], 0.002),
        ("mmlu/large3", [72, 34, 67], 0.003),
        ("mmlu/all16", None, 0.003),
        ("dialogue/all16", None, 0.003),
    ):
        X, y = load(case)
        results, rules = [], set()
        for fit, test in splits(len(y)):
            cascade = skbp.CascadeClassifier(costs=costs, tolerance=tolerance).fit(X[fit], y[fit])
            whole = BPEnsembleClassifier().fit(X[fit], y[fit]).score(X[test], y[test])
            told = cascade.explain(X[test])
            share = told.cost.mean() / cascade.costs_.sum()
            results.append(
                [told.calls.mean(), share, 100 * (cascade.score(X[test], y[test]) - whole)]
            )
            rules.add(cascade.rule_)
        calls, share, change = np.mean(results, axis=0)
        each = ", ".join(f"{result[2]:+.2f}" for result in results)
        rows.append(
            [
                case,
                tolerance,
                f"{calls:.2f}",
                f"{share:.1%}",
                f"{change:+.2f} ({each})",
                ", ".join(sorted(rules)),
            ]
        )
    show(
        ["Case", "tolerance", "Calls", "Share of cost", "Accuracy change (by seed)", "Rule chosen"],
        rows,
    )


def pools():
    rows = []
    for copies in (0, 2):
        for case in ("mmlu/all16", "dialogue/all16"):
            X, y = load(case)
            results = []
            for fit, test in splits(len(y)):
                best = BestSingleClassifier().fit(X[fit], y[fit]).ranking_[0]
                pool = Logits(X.values[:, [*range(16), *[best] * copies]], X.domain)
                top = BestSingleClassifier().fit(pool[fit], y[fit]).ranking_[:3]
                accurate = BPEnsembleClassifier().fit(pool[fit][:, top], y[fit])
                started = time.perf_counter()
                chosen = make_pipeline(skbp.PoolSelector(3), BPEnsembleClassifier()).fit(
                    pool[fit], y[fit]
                )
                took = time.perf_counter() - started
                scores = (
                    accurate.score(pool[test][:, top], y[test]),
                    chosen.score(pool[test], y[test]),
                )
                results.append([100 * scores[0], 100 * scores[1], took])
            name = f"{case} and two copies of its best" if copies else case
            rows.append([name, *"{:.2f} {:.2f} {:.0f}".format(*np.mean(results, axis=0)).split()])
    show(["Pool", "The 3 most accurate", "The chosen 3", "Seconds to choose"], rows)


def guarantees():
    rows = []
    for case in ("mmlu/large3", "mmlu/small3"):
        X, y = load(case)
        for name, model in {
            "ensemble": BPEnsembleClassifier(),
            "best single": BestSingleClassifier(),
        }.items():
            results = []
            for fit, test in splits(len(y), seeds=range(20)):
                sets = skbp.AnswerSetClassifier(model).fit(X[fit], y[fit]).predict_set(X[test])
                cautious = skbp.AbstainingClassifier(model).fit(X[fit], y[fit])
                answers = cautious.predict_or_abstain(X[test])
                answered = np.not_equal(answers, None)
                covered, wrong = (
                    sets[np.arange(len(test)), y[test]],
                    answered & (answers != y[test]),
                )
                results.append(np.mean([covered, sets.sum(axis=1), answered, wrong], axis=1))
            coverage, size, share, errors = np.mean(results, axis=0)
            rows.append(
                [
                    case,
                    name,
                    f"{coverage:.1%}",
                    f"{size:.2f}",
                    f"{share:.1%}",
                    f"{errors / share:.1%}",
                ]
            )
    show(["Case", "Classifier", "Coverage", "Set size", "Answered", "Error among them"], rows)


if __name__ == "__main__":
    cascades()
    pools()
    guarantees()
