"""The cascade and pool selection. Every choice uses the fit half only.

Name some of the functions on the command line to run only those.
"""

import sys
import time
import warnings

import numpy as np
from sklearn.pipeline import make_pipeline

import skbp
from skbp import BestSingleClassifier, BPEnsembleClassifier, Logits

from . import written
from .common import known, load, show, splits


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
            report = cascade.explain(X[test])
            share = report.cost.mean() / cascade.costs_.sum()
            results.append(
                [report.calls.mean(), share, 100 * (cascade.score(X[test], y[test]) - whole)]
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


def written_cascades():
    """The default cascade on votes, free-form answers and classes."""
    tasks = {"gsm8k, all 16": written.load_answers("gsm8k/small5", every_model=True)}
    tasks |= {name: written.load_answers(name) for name in ("mmlu_pro/all13", "gpqa/all6x8")}
    for name in ("babe/all13", "llmbar/all12"):
        X, y = written.load_labels(name)
        tasks[name] = X, y, np.array([{label} for label in y])
    rows = []
    for name, (X, y, right) in tasks.items():
        results = []
        for fit, test in written.pools(X):
            whole = BPEnsembleClassifier().fit(X[fit], y[fit])
            cascade = skbp.CascadeClassifier().fit(X[fit], y[fit])
            hits = [
                np.mean(
                    [x in ok for x, ok in zip(model.predict(X[test]), right[test], strict=True)]
                )
                for model in (whole, cascade)
            ]
            results.append([*np.multiply(hits, 100), cascade.explain(X[test]).calls.mean()])
        whole, cascade, calls = np.mean(results, axis=0)
        each = ", ".join(f"{after - before:+.2f}" for before, after, _ in results)
        spent = f"{calls:.2f} ({calls / X.shape[1]:.0%})"
        rows.append([name, spent, f"{whole:.2f}", f"{cascade - whole:+.2f} ({each})"])
    show(["Case", "Calls", "Whole pool", "Accuracy change (by seed)"], rows)


def few_labels():
    """The default tolerance with 100 labels, alone or among up to 2,000 rows, in ten fits each."""
    tasks = {name: load(name) for name in ("mmlu/large3", "mmlu/anchor3", "dialogue/all16")}
    tasks["mmbench/three"] = load("mmbench/three")
    tasks["mmlu_pro/all13"] = written.load_answers("mmlu_pro/all13")[:2]
    tasks["babe/all13"] = written.load_labels("babe/all13")
    rows = []
    for name, (X, y) in tasks.items():
        row = [name]
        for size in (100, 2000):
            losses, calls = [], []
            for fit, test in splits(len(y), seeds=range(10)):
                given = X[fit[:size]], known(y[fit[:size]], "mixed")
                whole, cascade = BPEnsembleClassifier(), skbp.CascadeClassifier()
                scores = [model.fit(*given).score(X[test], y[test]) for model in (whole, cascade)]
                losses.append(100 * (scores[0] - scores[1]))
                calls.append(cascade.models_used(X[test]).mean())
            held = sum(loss <= 0.2 for loss in losses)
            row += [held, f"{max(losses):z.2f}", f"{np.mean(calls):.0%}"]
        rows.append(row)
    figures = ["held, of 10", "worst loss", "calls"]
    show(
        ["Case", *(f"{rest}: {x}" for rest in ("Alone", "Among unlabelled") for x in figures)], rows
    )


def large_pool():
    """A cascade on 1,000 questions, 60 models, 4 options and 57 domains."""
    random = np.random.RandomState(0)
    y, skill = random.randint(4, size=6000), np.linspace(0.3, 1.0, 60)[:, None]
    shared_noise, noise = random.normal(size=(6000, 1, 4)), random.normal(size=(6000, 60, 4))
    values = 2 * skill * np.eye(4)[y][:, None] + shared_noise + noise
    X = Logits(values, random.randint(57, size=6000))
    skbp.CascadeClassifier().fit(X[:100, :6], y[:100])  # Compiles.
    seconds, scores = [], []
    for model in (BPEnsembleClassifier(), skbp.CascadeClassifier()):
        started = time.process_time()
        model.fit(X[:1000], y[:1000])
        seconds.append(time.process_time() - started)
        scores.append(100 * model.score(X[1000:], y[1000:]))
    figures = seconds[1], seconds[1] / seconds[0], model.explain(X[1000:]).calls.mean()
    row = [*map("{:.1f}".format, figures), f"{scores[1] - scores[0]:+.2f}"]
    show(["CPU seconds", "In ensemble fits", "Calls", "Accuracy change"], [row])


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
                started = time.process_time()
                chosen = make_pipeline(skbp.PoolSelector(3), BPEnsembleClassifier()).fit(
                    pool[fit], y[fit]
                )
                took = time.process_time() - started
                scores = (
                    accurate.score(pool[test][:, top], y[test]),
                    chosen.score(pool[test], y[test]),
                )
                results.append([100 * scores[0], 100 * scores[1], took])
            name = f"{case} and two copies of its best" if copies else case
            rows.append([name, *"{:.2f} {:.2f} {:.1f}".format(*np.mean(results, axis=0)).split()])
    show(["Pool", "The 3 most accurate", "The chosen 3", "Seconds to choose"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", skbp.SkbpWarning)
    for part in (cascades, written_cascades, few_labels, pools, large_pool):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
