"""The paper's tables on its four benchmarks, under other models than the paper's."""

import numpy as np
import optuna
import pandas as pd

import skbp
from skbp._data.logits import replaced
from skbp._method.paper.settings import PUBLISHED

from .common import load, show, splits
from .written import load_answers

TRIOS = ("mmlu/small3", "mmlu/anchor3", "mmlu/large3")
VOTES = ("mmlu_pro/mid5", "mmlu_pro/all13", "gpqa/all6x8", "medmcqa/all10")
PAPER = "paper's method"


def pool(name):
    """Return X and y; MMLU gets the four broad domains that the paper uses."""
    if name in VOTES:
        return load_answers(name)[:2]
    X, y = load(name)
    return replaced(X, domain=np.array([skbp.MMLU_DOMAINS[d] for d in X.domain], object)), y


def percent(values):
    return values.map(lambda value: f"{100 * value:.1f}")


def gain(row):
    return "{:+z.1f} ({:+z.1f}, {:+z.1f})".format(*100 * row[["gain", "gain_low", "gain_high"]])


def accuracy_column(table):
    models, methods = table[:-6]["accuracy"], table[-6:]["accuracy"]
    ends = pd.Series({"weakest model": models.min(), "best model, with hindsight": models.max()})
    column = percent(pd.concat([ends, methods]))
    for name in (PAPER, "ensemble"):
        column[f"gain of the {name}"] = gain(table.loc[name])
    return column


def ablation_column(table):
    column = percent(table["accuracy"])
    column["no node, less all nodes"] = gain(table.loc["no node"])
    return column


def tuning_column(X, y):
    """Tune the published method for accuracy on half the rows, and score it on the others."""
    found = skbp.tune(
        X,
        y,
        estimator=skbp.BPEnsembleClassifier(**PUBLISHED),
        space={"message_gain": PUBLISHED["message_gain"], "max_iter": (1, 5)},
        n_trials=30,
        metric="accuracy",
        test_size=0.5,
    )
    return percent(pd.Series({"untuned": found.untuned_score, "tuned": found.score}))


def growth(X, y):
    """Table 6: grow the pool from its most accurate models down, as ranked on the other rows."""
    ranking_rows, rows = next(splits(len(y)))
    ranking = skbp.BestSingleClassifier().fit(X[ranking_rows], y[ranking_rows]).ranking_
    methods = ["best single", "majority vote", PAPER, "ensemble"]
    tables = {n: skbp.compare(X[rows][:, ranking[:n]], y[rows]).table for n in (3, 6, 10, 16)}
    return pd.DataFrame({n: percent(table["accuracy"][methods]) for n, table in tables.items()}).T


def counted(table):
    return percent(table.iloc[:, 1:]).assign(questions=table["questions"])[table.columns]


def show_table(corner, table):
    show([corner, *table.columns], table.itertuples())


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    pools = {name: pool(name) for name in (*TRIOS, *VOTES)}
    found = {name: skbp.paper_tables(*data) for name, data in pools.items()}
    for names in (TRIOS, VOTES):
        show_table("Method", pd.DataFrame({n: accuracy_column(found[n].accuracy) for n in names}))
    show_table("Method", pd.DataFrame({n: tuning_column(*data) for n, data in pools.items()}))
    for names in (TRIOS, VOTES):
        show_table("Nodes", pd.DataFrame({n: ablation_column(found[n].ablation) for n in names}))
    regimes = pd.concat({name: counted(found[name].regimes) for name in (TRIOS[-1], *VOTES[1:])})
    show(["Pool", "Regime", *regimes.columns], ([*key, *row] for key, *row in regimes.itertuples()))
    show_table("Models", growth(*pool("mmlu/all16")))
    show_table("Domain", counted(found[TRIOS[-1]].domains))
