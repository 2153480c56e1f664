"""The benchmark data, its split rule, and how results are timed and printed."""

import json
import timeit
from functools import cache
from pathlib import Path

import numpy as np

import skbp

DATA = Path(__file__).resolve().parents[2] / "shared" / "logits"
SEEDS = (0, 1, 2)


def cases():
    if not DATA.is_dir():
        raise SystemExit(f"The benchmark data is not at {DATA}; see docs/benchmarks.md.")
    return json.loads((DATA / "cases.json").read_text())


@cache
def load(name):
    case = cases()[name]
    X, y = skbp.read_logits(DATA / case["file"])
    return (X if case["models"] == "all" else X[:, case["models"]]), y


def mmlu_questions():
    return skbp.read_questions(DATA / "mmlu_questions.jsonl.gz")


def splits(n, labels="half", seeds=SEEDS):
    """Yield (fit rows, scored rows): 100 rows ("few") or half, against the other half."""
    for seed in seeds:
        order = np.random.RandomState(seed).permutation(n)
        yield order[: 100 if labels == "few" else n // 2], order[n // 2 :]


def measure(probabilities, y):
    """Return accuracy in percent, log loss and calibration error (15 equal-count bins)."""
    confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    bins = np.array_split(np.argsort(confidence, kind="stable"), 15)
    error = sum(abs((confidence[b] - right[b]).sum()) for b in bins) / len(y)
    loss = -np.log(np.maximum(probabilities[np.arange(len(y)), y], 1e-15)).mean()
    return np.array([100 * right.mean(), loss, error])


def evaluate(make, X, y, labels="half"):
    """Return ``measure`` averaged over the seeds. ``labels`` is few, mixed, half or none."""
    results = []
    for fit, test in splits(len(y), labels):
        model = make().fit(X[fit], known(y[fit], labels))
        results.append(measure(model.predict_proba(X[test]), y[test]))
    return np.mean(results, axis=0)


def known(y, labels):
    """Return the labels as the fit gets them: "half" all, "none" none, or else the first 100."""
    if labels == "none":
        return None
    return y if labels == "half" or len(y) <= 100 else np.where(np.arange(len(y)) < 100, y, None)


def seconds(call, number=1, repeat=5):
    """Return the best time of one call, after a warm-up."""
    call()
    return min(timeit.repeat(call, number=number, repeat=repeat)) / number


def show(header, rows):
    """Print a Markdown table."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
