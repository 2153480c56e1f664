"""The cases of written answers and of labels, with their split rule and scores."""

import gzip
import json
from functools import cache

import numpy as np
import pandas as pd

import skbp

from .common import DATA, known

ANSWERS, LABELS = DATA.parent / "answers", DATA.parent / "labels"
SEEDS = range(5)


def answer_cases():
    return json.loads((ANSWERS / "cases.json").read_text())


def label_cases():
    return json.loads((LABELS / "cases.json").read_text())


@cache
def load_answers(name, *, every_model=False):
    """Return X, the gold texts, and for each question the set of answers that count as right."""
    case = answer_cases()[name]
    with gzip.open(ANSWERS / case["file"], "rt") as file:
        table = pd.DataFrame([json.loads(line) for line in file], dtype=object)
    questions = table.drop_duplicates("id").set_index("id")
    verdicts = table.astype({"correct": float}).groupby(["id", "answer"])["correct"].mean()
    right = {key: {gold} for key, gold in questions["gold"].items()}
    for key, answer in verdicts.index[verdicts > 0.5]:
        right[key].add(answer)
    models = case["models"]
    if every_model or not models:
        models = list(table["model"].unique())
    cells = {key: {model: [] for model in models} for key in questions.index}
    used = table[table["model"].isin(models) & (table["sample"] < case["samples"])]
    for key, model, answer in zip(used["id"], used["model"], used["answer"], strict=True):
        cells[key][model].append(answer)
    task = {"match": case["match"]}
    if case["match"] is None:
        task = {"options": [list("ABCDEFGHIJ"[:count]) for count in questions["n_options"]]}
    X = skbp.Logits.from_answers(
        [list(row.values()) for row in cells.values()],
        domain=questions["domain"].to_numpy() if "domain" in questions else None,
        models=models,
        **task,
    )
    return X, questions["gold"].to_numpy(object), np.array(list(right.values()))


@cache
def load_labels(name):
    """Return X, with any groups inside it, and the gold class names."""
    case = label_cases()[name]
    data = dict(np.load(LABELS / case["file"]))
    classes = data["classes"].tolist()
    names = np.array([*classes, None], dtype=object)
    X = skbp.Logits.from_answers(
        names[data["votes"]],
        classes=classes,
        ordered=bool(data["ordinal"]),
        domain=data.get("domain"),
        models=data["models"],
        groups=data.get("group"),
    )
    return (X[:, case["models"]] if case["models"] else X), names[data["y"]]


def pools(X, seeds=SEEDS):
    """Yield (pool, scored rows): half of the groups, in random order, against the other half."""
    code = np.arange(len(X)) if X.groups is None else np.unique(X.groups, return_inverse=True)[1]
    for seed in seeds:
        random, count = np.random.RandomState(seed), code.max() + 1
        in_pool = np.isin(code, random.permutation(count)[: count // 2])
        yield random.permutation(np.flatnonzero(in_pool)), np.flatnonzero(~in_pool)


def score_answers(model, X, right):
    """Return accuracy in percent, and the Brier score of the chosen answer's probability."""
    probabilities = model.predict_proba(X)[:, : X.shape[2]]
    pairs = zip(X.options, probabilities.argmax(axis=1), strict=True)
    chosen = [(texts or [None])[k] for texts, k in pairs]
    hits = np.array([answer in accepted for answer, accepted in zip(chosen, right, strict=True)])
    return np.array([100 * hits.mean(), ((probabilities.max(axis=1) - hits) ** 2).mean()])


def score_labels(model, X, y):
    """Return accuracy in percent, and log loss."""
    probabilities = model.predict_proba(X)
    gold = pd.Index(model.classes_).get_indexer(y)
    loss = -np.log(np.maximum(probabilities[np.arange(len(y)), gold], 1e-15)).mean()
    return np.array([100 * (probabilities.argmax(axis=1) == gold).mean(), loss])


def evaluate_answers(make, name, labels):
    X, y, right = load_answers(name)
    fits = ((make().fit(X[pool], known(y[pool], labels)), rows) for pool, rows in pools(X))
    return np.mean([score_answers(model, X[rows], right[rows]) for model, rows in fits], axis=0)


def evaluate_labels(make, name, labels):
    X, y = load_labels(name)
    fits = ((make().fit(X[pool], known(y[pool], labels)), rows) for pool, rows in pools(X))
    return np.mean([score_labels(model, X[rows], y[rows]) for model, rows in fits], axis=0)
