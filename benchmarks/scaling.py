"""Large pools, many options, many domains, and crowds beside crowd-kit.

Each large case runs in a process of its own, so that its peak memory is its own.
"""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

import skbp

from .common import show

# Questions, models, options and domains.
CASES = [(10_000, 6, 15, 57), (10_000, 6, 150, 57), (10_000, 115, 4, 57), (5_000, 60, 4, 5_000)]
# Votes per item, classes and labelled items.
CROWDS = [(3, 2, 0), (5, 4, 0), (10, 3, 0), (5, 4, 300), (5, 4, 1500)]


def simulated(n, n_models, n_options, n_domains):
    """Return a pool whose models differ in skill by domain, and share a part of their errors."""
    random = np.random.RandomState(0)
    y, domain = random.randint(n_options, size=n), random.permutation(n) % n_domains
    skill = random.uniform(0.8, 2.2, n_models) + random.normal(0, 0.3, (n_domains, n_models))
    values = random.normal(size=(n, n_models, n_options)).astype(np.float32)
    values += random.normal(size=(n, 1, n_options))
    values[np.arange(n), :, y] += skill[domain] * np.log(n_options) / np.log(4)
    return skbp.Logits(values, domain), y


def processor_seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def large_case(shape):
    warnings.simplefilter("ignore")
    X, y = simulated(5000, 3, 4, 3)
    skbp.BPEnsembleClassifier().fit(X, y).predict_proba(X)  # Loads the compiled code.
    (X, y), ensemble = simulated(*shape), skbp.BPEnsembleClassifier()
    fit = processor_seconds(lambda: ensemble.fit(X, y))
    predict = processor_seconds(lambda: ensemble.predict_proba(X))
    return [fit, predict, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]


def crowd(n_votes, n_classes, n=3000, n_annotators=500):
    """Return a long table of votes, and the gold. Annotators differ in skill, and err at random."""
    random = np.random.RandomState(1)
    y, skill = random.randint(n_classes, size=n), random.uniform(0.5, 0.9, n_annotators)
    worker = random.rand(n, n_annotators).argsort(axis=1)[:, :n_votes].ravel()
    task = np.repeat(np.arange(n), n_votes)
    error = random.randint(1, n_classes, len(task)) * (random.rand(len(task)) > skill[worker])
    return pd.DataFrame({"task": task, "worker": worker, "label": (y[task] + error) % n_classes}), y


def crowd_case(n_votes, n_classes, n_labelled):
    from crowdkit.aggregation import DawidSkene  # Slow to import, and no other case needs it.

    table, y = crowd(n_votes, n_classes)
    wide = table.pivot(index="task", columns="worker", values="label").astype("Int64")
    X = skbp.Logits.from_answers(wide.add_prefix("annotator "), classes=list(range(n_classes)))
    known = np.where(np.arange(len(y)) < n_labelled, y, None) if n_labelled else None
    gold = pd.Series(y[:n_labelled]) if n_labelled else None
    calls = (
        lambda: skbp.BPEnsembleClassifier().fit(X, known).predict(X),
        lambda: DawidSkene(n_iter=100).fit_predict(table, gold).sort_index().to_numpy(),
    )
    accuracy = [f"{100 * (call() == y)[n_labelled:].mean():.1f}" for call in calls]
    ours, theirs = np.min([[processor_seconds(call) for call in calls] for _ in range(2)], axis=0)
    return [
        n_votes,
        n_classes,
        f"{n_labelled:,}",
        f"{ours:.1f} s",
        f"{ours / theirs:.1f}",
        *accuracy,
    ]


def crowds():
    header = ["Votes per item", "Classes", "Labels", "skbp", "Ratio", "Accuracy", "crowd-kit's"]
    show(header, [crowd_case(*case) for case in CROWDS])


def large_pools():
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        results = list(processes.map(large_case, CASES))
    rows = [
        [
            "{:,} x {} x {}, {:,}".format(*shape),
            f"{fit:.2f} s",
            f"{predict:.2f} s",
            f"{peak:.0f} MB",
        ]
        for shape, (fit, predict, peak) in zip(CASES, results, strict=True)
    ]
    show(["Questions x models x options, domains", "Fit", "Predict", "Peak memory"], rows)


if __name__ == "__main__":
    large_pools()
    crowds()
