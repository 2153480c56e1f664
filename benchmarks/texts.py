"""What the rows' texts earn, and the labelling loop.

python -m benchmarks.texts [terms|safety|clusters|loop|peer|coverage|cascade|speed ...]
"""

import gzip
import json
import sys
import time
import tracemalloc
import warnings
from functools import cache
from unittest import mock

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import skbp
from skbp._data.logits import replaced
from skbp._method.learned.terms import Neighbours, Student

from .common import load, mmlu_questions, show, splits
from .written import LABELS, SEEDS, label_cases, load_labels, pools, score_labels

BANKING = "banking77/all6"
CASES = (BANKING, "babe/all13", "babe/open4", "llmbar/all12")
EMBEDDERS = {"default": None, "MiniLM": "sentence-transformers/all-MiniLM-L6-v2"}
AMOUNTS = {"few": 100, "300": 300, "half": None}


@cache
def load_texts(case):
    X, y = load_labels(case)
    with gzip.open(LABELS / label_cases()[case]["file"].replace(".npz", ".texts.json.gz")) as file:
        return replaced(X, texts=np.array(json.load(file), object)), y


def embedded(embedder, X, y, pool, rows):
    """Return the pool, its labels, the scored rows and theirs. The embedder sees only the pool."""
    fitted = skbp.TextEmbedder(EMBEDDERS[embedder]).fit(X[pool])
    return fitted.transform(X[pool]), y[pool], fitted.transform(X[rows]), y[rows]


def split(case, embedder, seed, size=None):
    X, y = load_texts(case)
    ((pool, rows),) = pools(X, [seed])
    return embedded(embedder, X, y, pool[:size], rows)


def fitted(X, y, n=None):
    """Fit on the first n labels, or on all."""
    labels = np.where(np.arange(len(y)) < (len(y) if n is None else n), y, None)
    return skbp.BPEnsembleClassifier().fit(X, labels)


def with_and_without(X, y, new, truth, n):
    """Return accuracy and log loss with the text, and then without it."""
    ensemble = fitted(X, y, n)
    bare = replaced(new, features=None, texts=None)  # These get the fit without text.
    return np.r_[score_labels(ensemble, new, truth), score_labels(ensemble, bare, truth)]


def board():
    recorded = json.loads((LABELS / "text_cases.json").read_text())
    results = {}
    for case in CASES:
        for embedder in EMBEDDERS:
            parts = (split(case, embedder, seed) for seed in SEEDS)
            found = [[with_and_without(*part, n) for n in AMOUNTS.values()] for part in parts]
            results[case, "no text"] = np.mean(found, axis=0)[:, 2:]
            results[case, embedder] = np.mean(found, axis=0)[:, :2]
        peer = [recorded[f"{case} {amount}"]["logistic_votes_text (minilm)"] for amount in AMOUNTS]
        results[case, "peer"] = np.array(peer)
    methods = ("peer", "no text", *EMBEDDERS)
    results |= {("Mean", m): np.mean([results[c, m] for c in CASES], axis=0) for m in methods}
    rows = [
        [case, method, *("{:.1f}, {:.3f}".format(*cell) for cell in results[case, method])]
        for case in (*CASES, "Mean")
        for method in methods
    ]
    show(["Case", "Method", "100 labels", "300 labels", "Half"], rows)


def edited_copies(X, y, rows, random):
    """Give each row three copies that share its votes and label, with a sixth of the words lost."""
    rows = np.repeat(rows, 4)
    texts = [" ".join(w for w in text.split() if random.rand() > 1 / 6) for text in X.texts[rows]]
    order = random.permutation(len(rows))
    return replaced(X[rows], texts=np.array(texts, object), groups=None)[order], y[rows][order]


def spoiled(case, how, seed):
    X, y = load_texts(case)
    ((pool, rows),) = pools(X, [seed])
    random, pool, rows = np.random.RandomState(seed), pool[:1200], rows[:2000]
    if "shuffled" in how:
        X = replaced(X, texts=random.permutation(X.texts))
    if "copies" in how:
        copies, labels = edited_copies(X, y, pool[:300], random)
        X, y = np.concatenate([copies, X[rows]]), np.concatenate([labels, y[rows]])
        pool, rows = np.split(np.arange(len(y)), [len(copies)])
    return embedded("default", X, y, pool[:300] if "300" in how else pool, rows)


def terms(seeds=SEEDS[:2]):
    """Show the accuracy with either term alone, with the default embedder."""
    rows = []
    for case in CASES[:3]:
        parts = [split(case, "default", seed) for seed in seeds]
        for n in AMOUNTS.values():
            both, _, neither, _ = np.mean([with_and_without(*part, n) for part in parts], axis=0)
            alone = []
            for other in (Student, Neighbours):
                with mock.patch.object(other, "applies", return_value=False):
                    alone.append(np.mean([with_and_without(*part, n)[0] for part in parts]))
            rows.append([case, n or "half", *map("{:.1f}".format, [neither, *alone, both])])
    show(["Case", "Labels", "No text", "Label spreading alone", "Regression alone", "Both"], rows)


def safety(seeds=SEEDS[:3]):
    rows = []
    for how in ("300 rows", "shuffled", "copies", "shuffled copies"):
        for case in CASES:
            parts = (spoiled(case, how, seed) for seed in seeds)
            found = [[with_and_without(*part, n) for n in (20, 100, None)] for part in parts]
            gains = np.mean(found, axis=0) @ [1, 0, -1, 0]
            rows.append([how, case, *map("{:+z.1f}".format, gains)])
    show(["Pool", "Case", "20 labels", "100 labels", "All"], rows)


def clusters():
    X, y = load("mmlu/large3")
    questions, y = mmlu_questions(), np.asarray(y)
    X = skbp.Logits(X.values, texts=questions["question"], options=questions["options"])
    found = []
    for pool, rows in splits(len(y)):
        part = embedded("default", X, y, pool, rows)
        found.append([with_and_without(*part, n) for n in AMOUNTS.values()])
    found = np.mean(found, axis=0)
    rows = [[name, *map("{:.1f}".format, found[:, k])] for name, k in [("none", 2), ("text", 0)]]
    show(["Domains", "100 labels", "300 labels", "Half"], rows)


def rounds(X, truth, n_rounds, size=50, random_share=0.0, seed=0):
    """Start from no labels, and yield the ensemble, the rows and the labels after each round."""
    y, picked = np.full((2, len(X)), None)
    ensemble = skbp.BPEnsembleClassifier().fit(X)
    for _ in range(n_rounds):
        rows, picked_for = skbp.draw_sheet(
            ensemble, X, y, size, random_share=random_share, random_state=seed
        )
        y[rows], picked[rows] = truth[rows], picked_for
        X = replaced(X, picked=picked.copy())
        ensemble = skbp.BPEnsembleClassifier().fit(X, y)
        yield ensemble, X, y.copy()


def peer_accuracy(X, y, new, truth, n):
    """Score logistic regression on votes and vectors, at the best of three penalties."""
    train, test = (
        hstack([csr_array(np.nan_to_num(np.exp(x.values)).reshape(len(x), -1)), 3 * x.features])
        for x in (X[:n], new)
    )
    models = (LogisticRegression(C=C, max_iter=300).fit(train, y[:n]) for C in (0.1, 1, 10))
    return 100 * max(model.score(test, truth) for model in models)


def loop(seeds=SEEDS[:2]):
    rows = []
    for case in CASES:
        n_rounds, found = 3 if case.startswith("llmbar") else 6, []  # Its pool has 210 rows.
        for seed in seeds:
            X, y, new, truth = split(case, "MiniLM", seed)
            steps = list(rounds(X, y, n_rounds))
            chosen = [100 * ensemble.score(new, truth) for ensemble, *_ in steps]
            random = [100 * fitted(X, y, 50 * k).score(new, truth) for k in range(1, n_rounds + 1)]
            found.append([chosen, random])
            if case == BANKING:
                ensemble, *known = steps[-1]
                embedder = skbp.TextEmbedder(EMBEDDERS["MiniLM"]).fit(X)
                student = skbp.distill(make_pipeline(embedder, ensemble), *known)
                print(f"Student alone: {100 * student.score(new.texts, truth):.1f}")
        for name, curve in zip(("chosen", "random"), np.mean(found, axis=0), strict=True):
            rows.append([case, name, *map("{:.1f}".format, curve), *[""] * (6 - n_rounds)])
    show(["Case", "Rows", *range(50, 301, 50)], rows)


def peer(seeds=SEEDS[:2], amounts=(50, 100, 150, 200, 250, 300, 500, 750, 1000, 1500)):
    parts = (split(BANKING, "MiniLM", seed) for seed in seeds)
    curve = np.mean([[peer_accuracy(*part, n) for n in amounts] for part in parts], axis=0)
    show(["Labels", *amounts], [["Peer", *map("{:.1f}".format, curve)]])


def coverage(runs=20, cases=CASES[2:]):
    rows, sizes = [], dict(zip(CASES, (600, 1500, 400, 400), strict=True))
    for case in cases:
        size = sizes[case]
        X, y = load_texts(case)
        X, found = skbp.TextEmbedder().fit_transform(X), []
        for seed in range(100, 100 + runs):
            file = np.random.RandomState(seed).permutation(len(X))[:size]
            *_, last = steps = list(rounds(X[file], y[file], 4, random_share=0.4, seed=seed))
            for ensemble, scores, labels in (steps[0], last):
                finished = np.where(pd.isna(labels), ensemble.predict(scores), labels)
                true = np.mean(finished == y[file])
                estimate, low, high, *_ = skbp.estimate_accuracy(ensemble, scores, labels)
                found.append([low - 1e-9 <= true <= high + 1e-9, estimate - true, high - low])
        for name, part in (("1", found[::2]), ("4", found[1::2])):
            rows.append([case, size, name, *map("{:z.1f}".format, 100 * np.mean(part, axis=0))])
    show(["Case", "Rows", "Round", "Covered, %", "Bias, points", "Width, points"], rows)


def cascade(seeds=SEEDS[:1]):
    rows = []
    banking = [(BANKING, n) for n in (300, 1000, 6000)]
    for case, n in [*banking, ("babe/all13", 300), ("llmbar/all12", 300)]:
        found = []
        for seed in seeds:
            X, y, new, truth = split(case, "MiniLM", seed)
            student = skbp.StudentClassifier(skbp.TextEmbedder(EMBEDDERS["MiniLM"]))
            model = skbp.CascadeClassifier(student=student, tolerance=0.005)
            model.fit(X, np.where(np.arange(len(y)) < n, y, None))
            used = model.models_used(new)
            scores = model.score(new, truth), fitted(X, y, n).score(new, truth)
            found.append(
                [100 * used.any(axis=1).mean(), used.sum(axis=1).mean(), *100 * np.array(scores)]
            )
        rows.append([case, n, *map("{:.1f}".format, np.mean(found, axis=0))])
    show(["Case", "Labels", "Rows that need a model, %", "Calls", "Accuracy", "Whole pool"], rows)


def speed():
    X, y = load_texts(BANKING)
    random = np.random.RandomState(0)
    rows = np.concatenate([random.permutation(len(X)) for _ in range(8)])[:100_000]
    words = [word for text in X.texts for word in text.split()]
    # Beyond the set's size rows repeat, so each gets two random words and no text does.
    texts = [
        " ".join([text, *(words[k] for k in random.randint(len(words), size=2))])
        for text in X.texts[rows]
    ]
    X, y, table = replaced(X[rows], texts=np.array(texts, object)), y[rows], []
    fitted(X[:500], y[:500])  # Compiles.
    for n in (1000, 10_000, 100_000):
        labels, cells = np.where(np.arange(n) < 300, y[:n], None), []
        for steps in ([], [skbp.TextEmbedder()]):
            start = time.process_time()
            model = make_pipeline(*steps, skbp.BPEnsembleClassifier()).fit(X[:n], labels)
            cells.append(f"{time.process_time() - start:.2f}")
        tracemalloc.start()
        model.fit(X[:n], labels)
        table.append([n, *cells, round(tracemalloc.get_traced_memory()[1] / 1e6)])
        tracemalloc.stop()
    show(["Rows", "CPU seconds without text", "With", "Peak MB with"], table)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    PARTS = [terms, safety, clusters, loop, peer, coverage, cascade, speed]
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
