"""Large pools, many options and many domains.

Each case runs in a process of its own, so that its peak memory is its own.
"""

import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import skbp

from .common import show

# Questions, models, options and domains.
CASES = [(10_000, 6, 15, 57), (10_000, 6, 150, 57), (10_000, 115, 4, 57), (5_000, 60, 4, 5_000)]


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
    X, y = simulated(300, 3, 4, 3)
    skbp.BPEnsembleClassifier().fit(X, y).predict_proba(X)  # Loads the compiled code.
    (X, y), ensemble = simulated(*shape), skbp.BPEnsembleClassifier()
    fit = processor_seconds(lambda: ensemble.fit(X, y))
    predict = processor_seconds(lambda: ensemble.predict_proba(X))
    return [fit, predict, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]


def main():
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
    main()
