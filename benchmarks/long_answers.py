"""Long answers with a verdict on each: the scoreboard, confidence, short gold and speed.

python -m benchmarks.long_answers [scoreboard] [confidence] [short_gold] [speed]
"""

import json
import sys
import warnings
from collections import Counter
from functools import cache, partial

import numpy as np
import pandas as pd

from skbp import BestSingleClassifier, BPEnsembleClassifier, Logits, MissingAnswerWarning
from skbp._answers.likeness import likeness
from skbp._evaluation.rivals import MostTypical

from .answers import cpu_seconds
from .common import DATA, known, show
from .written import pools

LONG = DATA.parent / "long"
LABELS = {"none": "No labels", "few": "100 labels", "half": "Half the rows"}


def long_cases():
    return json.loads((LONG / "cases.json").read_text())


@cache
def load_long(name, match="text"):
    """Return X, each question's mapping from answer to quality, and any short gold answers."""
    table = pd.read_json(LONG / f"{name}.jsonl.gz", lines=True, dtype=False)
    questions = table.drop_duplicates("id").set_index("id")
    answers = table.pivot(index="id", columns="model", values="answer").loc[questions.index]
    with warnings.catch_warnings(action="ignore", category=MissingAnswerWarning):
        X = Logits.from_answers(
            answers, texts=questions["question"], groups=questions.get("group"), match=match
        )
    verdicts = {key: {} for key in questions.index}
    for (key, answer), quality in table.groupby(["id", "answer"])["quality"].mean().items():
        verdicts[key][answer] = quality
    gold = questions["gold"].to_numpy() if "gold" in questions else None
    return X, np.array(list(verdicts.values())), gold


def qualities(model, X, verdicts):
    """Return the quality of each pick. No answer earns the question's lowest."""
    pairs = zip(model.predict(X), verdicts, strict=True)
    return np.array([own.get(answer, min(own.values())) for answer, own in pairs])


def mean_quality(make, name, labels):
    X, y, _ = load_long(name)
    fits = ((make().fit(X[pool], known(y[pool], labels)), rows) for pool, rows in pools(X))
    return np.mean([qualities(model, X[rows], y[rows]).mean() for model, rows in fits])


def scoreboard():
    cases, table = long_cases(), []
    for labels, title in LABELS.items():
        rival = ("most typical", MostTypical)
        if labels != "none":
            rival = ("best single", BestSingleClassifier)
        for method, make in (rival, ("**ensemble**", BPEnsembleClassifier)):
            means = {name: mean_quality(make, name, labels) for name in cases}
            shares = [
                (means[k] - x["random"]) / (x["oracle"] - x["random"]) for k, x in cases.items()
            ]
            table.append([title, method, *(f"{x:.3f}" for x in (*means.values(), np.mean(shares)))])
    for name in ("random", "oracle"):
        table.append(["", name, *(f"{x[name]:.3f}" for x in cases.values()), int(name == "oracle")])
    show(["Labels", "Method", *(f"`{name}`" for name in cases), "Share of the way"], table)


def confidence():
    table = []
    for name in ("nq", "math_solutions"):
        X, y, _ = load_long(name)
        for labels, title in LABELS.items():
            found = []
            for pool, rows in pools(X):
                model = BPEnsembleClassifier().fit(X[pool], known(y[pool], labels))
                chance, right = (
                    model.predict_confidence(X[rows]),
                    qualities(model, X[rows], y[rows]),
                )
                bins = np.array_split(chance.argsort(kind="stable"), 15)
                error = sum(abs((chance - right)[b].sum()) for b in bins) / len(rows)
                found.append([((chance - right) ** 2).mean(), right.var(), error])
            table.append([f"`{name}`", title, *(f"{x:.3f}" for x in np.mean(found, axis=0))])
    show(["Set", "Labels", "Brier score", "The best constant's", "Calibration error"], table)


def short_gold():
    X, y, gold = load_long("nq", "contains")
    found = []
    for labels in ("few", "half"):
        fits = [(BPEnsembleClassifier().fit(X[a], known(gold[a], labels)), b) for a, b in pools(X)]
        by_people = np.mean([qualities(model, X[rows], y[rows]).mean() for model, rows in fits])
        by_gold = np.mean([model.score(X[rows], gold[rows]) for model, rows in fits])
        found.append([LABELS[labels], f"{by_people:.1%}", f"{by_gold:.1%}"])
    show(["Short gold answers", "Right, say people", "Holds the gold"], found)


def speed():
    pool = " ".join(text for row in load_long("nq")[0].options for text in row).split()
    table = []
    for n_questions, n_words in ((20, 2000), (80, 2000), (20, 8000)):
        starts = np.random.RandomState(0).randint(len(pool) - n_words, size=(n_questions, 10))
        answers = [[" ".join(pool[k : k + n_words]) for k in row] for row in starts]
        ours, theirs = (cpu_seconds(partial(job, answers)) for job in (_choose, _count_words))
        table.append([n_questions, f"{n_words:,}", f"{ours:.2f} s", f"{ours / theirs:.1f}"])
    show(["Questions", "Words an answer", "Build, fit and predict", "Ratio to counting"], table)


def _choose(answers):
    likeness.cache_clear()
    X = Logits.from_answers(answers)
    BPEnsembleClassifier().fit(X).predict(X)


def _count_words(answers):
    return [Counter(text.split()) for row in answers for text in row]


if __name__ == "__main__":
    parts = {job.__name__: job for job in (scoreboard, confidence, short_gold, speed)}
    for part in sys.argv[1:] or parts:
        parts[part]()
