"""Large pools, many options and many domains, beside the first release in the same run.

Each case runs in a process of its own, so that its peak memory is its own.
"""

import json
import resource
import time
import warnings

import numpy as np

import skbp

from .common import load, show
from .released import run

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


def processor_seconds(call, number=1, repeat=1):
    times = []
    for _ in range(repeat):
        start = time.process_time()
        for _ in range(number):
            call()
        times.append((time.process_time() - start) / number)
    return min(times)


def large_case(shape):
    warnings.simplefilter("ignore")
    X, y = simulated(300, 3, 4, 3)
    skbp.BPEnsembleClassifier().fit(X, y).predict_proba(X)  # Loads the compiled code.
    (X, y), ensemble = simulated(*shape), skbp.BPEnsembleClassifier()
    fit = processor_seconds(lambda: ensemble.fit(X, y))
    predict = processor_seconds(lambda: ensemble.predict_proba(X))
    return [fit, predict, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024]


def small_case(fusion):
    X, y = load("mmlu/small3")
    ensemble = skbp.BPEnsembleClassifier(fusion=fusion).fit(X[:5000], y[:5000])
    slowest = X[[ensemble.explain(X).rounds.argmax()]]
    return [
        processor_seconds(lambda: ensemble.predict_proba(slowest), 500, 15),
        processor_seconds(lambda: ensemble.predict_proba(X), 3, 15),
    ]


def paper_answers(name):
    X, y = load(name)
    ensemble = skbp.BPEnsembleClassifier(fusion="paper").fit(X[::2], y[::2])
    return ensemble.predict_proba(X[1::2]).tolist()


def both(function, argument):
    """Return a function's result today, and in the first release."""
    code = f"import json, benchmarks.scaling as s; print(json.dumps(s.{function}({argument!r})))"
    return [np.array(json.loads(run(code, released=released))) for released in (False, True)]


def main():
    rows = []
    for shape in CASES:
        now, then = both("large_case", shape)
        times = [f"{now[i]:.2f} s, {then[i] / now[i]:.1f} times as fast" for i in (0, 1)]
        rows.append(
            [
                "{:,} x {} x {}, {:,}".format(*shape),
                *times,
                *(f"{m:.0f} MB" for m in (now[2], then[2])),
            ]
        )
    header = ["Fit", "Predict", "Peak memory", "The release's"]
    show(["Questions x models x options, domains", *header], rows)

    rows = []
    for fusion in ("paper", "learned"):
        now, then = np.min([both("small_case", fusion) for _ in range(3)], axis=0)
        rows.append([fusion, *(f"{ratio:.2f}" for ratio in now / then)])
    show(["Time over the release's", "One question", "9,995 questions"], rows)

    pools = "mmlu/small3", "mmlu/all16", "mmbench/all26", "sciq/all11"
    gap = max(np.abs(np.subtract(*both("paper_answers", name))).max() for name in pools)
    print(
        f'With fusion="paper", no probability differs from the release\'s by more than {gap:.0e}.'
    )


if __name__ == "__main__":
    main()
