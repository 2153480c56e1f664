"""Time and memory of fitting and predicting, each beside a peer in the same run."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

import skbp
from skbp import BPEnsembleClassifier

from .common import load, seconds, show
from .peers import Boosting
from .scaling import simulated

_FIRST_FIT = """
import numpy, skbp, skbp.datasets
X, y = skbp.datasets.load_demo_logits()
rows = numpy.arange({n}) % len(y)
skbp.BPEnsembleClassifier().fit(X[rows], y[rows]).predict(X[rows])
"""
_FIRST_REGRESSION = """
import pandas, sklearn.datasets, sklearn.linear_model
X, y = sklearn.datasets.load_iris(return_X_y=True)
sklearn.linear_model.LogisticRegression(max_iter=1000).fit(X, y).predict(X)
"""


def peak_bytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def ratio_row(name, ours, peer_name, theirs):
    return [
        name,
        f"{1000 * ours:.4g} ms",
        peer_name,
        f"{1000 * theirs:.4g} ms",
        f"{ours / theirs:.2f}",
    ]


def fit_seconds(make, X, y):
    """Return the time by the clock and the processors' time, since boosting uses every core."""
    clocks = time.perf_counter, time.process_time
    started = [clock() for clock in clocks]
    make().fit(X, y)
    return np.subtract([clock() for clock in clocks], started)


def pools(n):
    for case in ("mmlu/small3", "mmlu/all16"):
        X, y = load(case)
        chosen = np.random.RandomState(0).permutation(n) % len(y)
        yield case, (X[chosen], y[chosen])
    yield "simulated, 16 models", simulated(n, 16, 4, 57)


def fitting():
    rows = []
    for n in (5000, 50_000):
        for name, pool in pools(n):
            turns = [
                [fit_seconds(make, *pool) for make in (BPEnsembleClassifier, Boosting)]
                for _ in range(5)
            ]
            ours, theirs = np.min(turns, axis=0)
            figures = ours[0], theirs[0], *(ours / theirs)
            rows.append([name, f"{n:,}", *(f"{figure:.2f}" for figure in figures)])
    show(["Pool", "Questions", "skbp, s", "Boosting, s", "Ratio", "Ratio in CPU time"], rows)


def predicting():
    X, y = load("mmlu/small3")
    flat = X.values.reshape(len(X), -1)
    regression = LogisticRegression(max_iter=1000).fit(flat, y)
    batch, rows = np.concatenate([X] * 10), []
    for fusion in ("paper", "learned"):
        model = BPEnsembleClassifier(fusion=fusion).fit(X[:5000], y[:5000])
        slowest = X[[model.explain(X).rounds.argmax()]]
        ours = seconds(partial(model.predict_proba, slowest), 300)
        theirs = seconds(partial(regression.predict_proba, flat[:1]), 300)
        rows.append(
            ratio_row(f"{fusion}: the slowest question", ours, "logistic regression", theirs)
        )
        ours = seconds(partial(model.predict_proba, batch))
        theirs = seconds(lambda: softmax(batch.values, -1).mean(1))
        rows.append(
            ratio_row(f"{fusion}: {len(batch):,} questions", ours, "mean of softmax", theirs)
        )
    show(["Work", "skbp", "Peer", "Peer's time", "Ratio"], rows)

    million = X[np.arange(10**6) % len(X)]
    peak = peak_bytes(partial(model.predict_proba, million))
    print(
        f"A million questions: {million.values.nbytes / 1e6:.0f} MB of input, 32 MB of output and "
        f"{peak / 1e6 - 32:.0f} MB more at the peak.\n"
    )


def process_seconds(code, folder):
    """Return the CPU time of a new Python process, which imports the skbp that is in ``folder``."""
    before, env = os.times(), os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba")}
    subprocess.run([sys.executable, "-c", code], cwd=folder, env=env, check=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def first_calls():
    rows = []
    for n in (300, 3000):
        with tempfile.TemporaryDirectory() as name:
            folder, ignore = Path(name), shutil.ignore_patterns("__pycache__")
            shutil.copytree(Path(skbp.__file__).parent, folder / "skbp", ignore=ignore)
            first, second = (process_seconds(_FIRST_FIT.format(n=n), folder) for _ in range(2))
            peer = np.median([process_seconds(_FIRST_REGRESSION, folder) for _ in range(3)])
        rows.append([f"{n:,}", f"{peer:.1f} s", f"{first / peer:.1f}", f"{second / peer:.1f}"])
    show(["Questions", "The peer", "Ratio, first process", "Ratio, later ones"], rows)


if __name__ == "__main__":
    first_calls()
    predicting()
    fitting()
