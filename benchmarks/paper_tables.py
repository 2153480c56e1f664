"""The shape of the paper's Tables 2, 4, 6 and 7, on other models than the paper's.

The published method (gain 1) is tuned for accuracy on each fit half alone.
"""

import numpy as np
import optuna
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import skbp
from skbp import BPEnsembleClassifier, Logits, MajorityVoteClassifier

from .common import load, show, splits

NODES = ("margin", "confidence", "domain", "domain_relational", "dissent", "profile", "agreement")
TRIALS = 30


def tuned(X, y):
    space = skbp.search_space()
    del space["message_gain"]
    space["max_iter"] = optuna.distributions.IntDistribution(1, 5)
    published = BPEnsembleClassifier(fusion="paper", message_gain=1.0)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    for _ in range(TRIALS):
        trial = study.ask(space)
        study.tell(trial, cross_val_score(published.set_params(**trial.params), X, y, cv=3).mean())
    return published.set_params(**study.best_params).fit(X, y)


def answers(X, y, fit, test, with_nodes):
    """Return each method's answers to the scored half."""
    paper = tuned(X[fit], y[fit])
    told, rows = paper.explain(X[test]), np.arange(len(test))
    majority = MajorityVoteClassifier().fit(X[fit])
    found = {name: told.vote[:, i] for i, name in enumerate(X.models)}
    found["Anchor, initial"] = told.vote[rows, told.anchor]
    found["Anchor, refined"] = told.refined_beliefs[rows, told.anchor].argmax(axis=1)
    found["Majority, initial"] = majority.predict(X[test])
    found["Majority, refined"] = majority.predict(np.log(told.refined_beliefs + 1e-300))
    for nodes in [(), *zip(NODES)] if with_nodes else []:
        alone = clone(paper).set_params(check_nodes=nodes).fit(X[fit], y[fit])
        found[f"{nodes[0]} only" if nodes else "no node"] = alone.predict(X[test])
    found["Paper's method"] = told.probabilities.argmax(axis=1)
    found["skbp default"] = BPEnsembleClassifier().fit(X[fit], y[fit]).predict(X[test])
    return found


def tables_2_4_7():
    scores, by_domain = {}, {}
    pools = ("mmlu/small3", "mmlu/anchor3", "mmlu/large3")
    for pool in pools:
        X, y = load(pool)
        broad = np.array([skbp.MMLU_DOMAINS[subject] for subject in X.domain])
        X = Logits(X.values, broad, ["First model", "Second model", "Third model"])
        for fit, test in splits(len(y)):
            for name, answer in answers(X, y, fit, test, with_nodes=True).items():
                right = 100 * (answer == y[test])
                scores.setdefault(name, {}).setdefault(pool, []).append(right.mean())
                for domain in sorted(set(broad)) if pool == pools[-1] else ():
                    cell = by_domain.setdefault(name, {}).setdefault(domain, [])
                    cell.append(right[broad[test] == domain].mean())

    def table(source, names):
        rows = [[n, *(f"{np.mean(cell):.1f}" for cell in source[n].values())] for n in names]
        show(["Method", *source[names[0]]], rows)

    ablated = [name for name in scores if name.endswith(("only", "node"))]
    table(scores, [name for name in scores if name not in ablated])
    table(scores, [*ablated, "Paper's method"])
    table(by_domain, [*X.models, "Majority, initial", "Paper's method", "skbp default"])


def table_6():
    """Grow the pool from the most accurate models down, as ranked on the fit half."""
    X, y = load("mmlu/all16")
    X = Logits(X.values, [skbp.MMLU_DOMAINS[subject] for subject in X.domain], X.models)
    names, rows = ["Anchor, initial", "Majority, initial", "Paper's method", "skbp default"], []
    for size in (3, 6, 10, 16):
        scores = []
        for fit, test in splits(len(y)):
            ranking = skbp.BestSingleClassifier().fit(X[fit], y[fit]).ranking_
            found = answers(X[:, ranking[:size]], y, fit, test, with_nodes=False)
            scores.append([100 * (found[name] == y[test]).mean() for name in names])
        rows.append([size, *(f"{score:.1f}" for score in np.mean(scores, axis=0))])
    show(["Models", *names], rows)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    tables_2_4_7()
    table_6()
