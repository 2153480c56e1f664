"""Whether the guarantees hold, over many draws from real answers, clean and messy.

The rows that the classifier was not fitted on are the population. Calibration rows are drawn from
them with replacement, so each draw's true coverage and error rate are known exactly.

Name some of the functions on the command line to run only those.
"""

import sys
import warnings
from functools import cache, partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import skbp
from skbp._data.labels import answer_labels, check_answers
from skbp._data.logits import replaced
from skbp._data.outcomes import in_sorted_order, leading
from skbp._data.questions import question_hashes
from skbp._estimators.base import OptionClassifier
from skbp._estimators.guarantees.classifiers import answer_probability, answer_sets

from .common import load, show, splits
from .written import load_answers, load_labels

DRAWS = 200
QUESTIONS = 400
TASKS = {
    "logits": lambda: load("mmlu/large3"),
    "votes": lambda: load_answers("mmlu_pro/all13")[:2],
    "free-form": lambda: load_answers("gsm8k/small5")[:2],
    "classes": lambda: load_labels("babe/all13"),
}


class Remembered(OptionClassifier):
    """A fitted classifier's answers, looked up by the row numbers that serve as domains."""

    def __init__(self, probabilities):
        self.probabilities = probabilities

    def _answered(self, X):
        return X, self.probabilities[X.domain.astype(int)]


@cache
def fitted(task):
    """Return an ensemble fitted on a third of the rows, and the other rows."""
    X, y = TASKS[task]()
    fit, rows = np.split(np.random.RandomState(0).permutation(len(X)), [len(X) // 3])
    return skbp.BPEnsembleClassifier().fit(X[fit], y[fit]), X[rows], np.asarray(y[rows])


def with_gaps(X, share):
    silent = np.random.RandomState(1).rand(len(X), 1, 1) < share
    return replaced(X, values=np.where(silent, np.nan, X.values))


def population(task, *, unanswered=0, power=1, rare=False):
    """Return the rows left after the fit, with the ensemble's probabilities to some power."""
    ensemble, X, y = fitted(task)
    if rare:  # Keep one in twenty of the rows of the commonest gold.
        golds = pd.Series(y)
        kept = (golds != golds.mode()[0]) | (np.arange(len(y)) % 20 == 0)
        X, y = X[kept.to_numpy()], y[kept]
    X = with_gaps(in_sorted_order(X), unanswered)
    probabilities = ensemble.predict_proba(X) ** power
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return replaced(X, domain=np.arange(len(X)), groups=None), y, probabilities


def by_id(questions):
    return {"ids": questions, "text_hashes": np.arange(len(questions))}


def by_text(questions):
    """Five stems serve all the questions, so only their options tell them apart."""
    table = pd.DataFrame([{"question": f"Stem {k % 5}", "options": [str(k)]} for k in questions])
    return {"ids": None, "text_hashes": question_hashes(table)}


def hidden(questions):
    """Nothing shows that rows are repeats. This control should break the promises."""
    return by_id(np.arange(len(questions)))


def draws(X, y, size=QUESTIONS, repeats=1, link=by_id):
    """Yield calibration sets in which each question comes between 1 and ``repeats`` times."""
    for seed in range(DRAWS):
        random = np.random.RandomState(seed)
        questions = np.arange(size).repeat(random.randint(1, repeats + 1, size))
        rows = random.randint(len(X), size=size)[questions]
        yield replaced(X[rows], **link(questions)), y[rows]


def in_large_groups(X, y, top):
    """Yield 60 groups of 40 rows each. A group's rows are about as easy as each other."""
    groups = np.array_split(np.argsort(top, kind="stable"), 25)
    for seed in range(DRAWS):
        random = np.random.RandomState(seed)
        rows = np.concatenate([random.choice(groups[k], 40) for k in random.randint(25, size=60)])
        yield replaced(X[rows], groups=np.arange(60).repeat(40), **hidden(rows)), y[rows]


def with_review_sheet(X, y, top, *, marked=True):
    """Yield random rows, followed by as many from the least sure fifth of the population."""
    unsure = np.argsort(top, kind="stable")[: len(X) // 5]
    picked = np.array([None, "unsure"]).repeat(QUESTIONS) if marked else None
    for seed in range(DRAWS):
        random = np.random.RandomState(seed)
        rows = np.append(random.randint(len(X), size=QUESTIONS), random.choice(unsure, QUESTIONS))
        yield replaced(X[rows], picked=picked, **hidden(rows)), y[rows]


MESSES = {  # name: (the population, its draws)
    "clean": ({}, {}),
    "15% unanswered": ({"unanswered": 0.15}, {}),
    "repeats": ({}, {"repeats": 9}),
    "repeats, shared stems": ({}, {"repeats": 9, "link": by_text}),
    "very confident": ({"power": 8}, {}),
    "30 questions": ({}, {"size": 30}),
    "a rare class": ({"rare": True}, {}),
    "60 large groups": ({}, in_large_groups),
    "review sheet": ({}, with_review_sheet),
    "control: unmarked review sheet": ({}, partial(with_review_sheet, marked=False)),
    "control: hidden repeats": ({}, {"repeats": 9, "link": hidden}),
}
PROMISES = ["80% sets cover", "Set size", "Error over 10% in", "Answered"]


def kept(covered, sizes, given, wrong):
    return covered.mean(), sizes.mean(), wrong[given].sum() > 0.1 * given.sum(), given.mean()


def summary(results):
    covered, size, broken, given = np.mean(results, axis=0)
    error = stats.sem(results)[0]
    return f"{covered:.1%} ± {100 * error:.1f}", f"{size:.2f}", f"{broken:.1%}", f"{given:.1%}"


def sets_and_abstention():
    table = []
    for task, (name, (mess, sampling)) in product(TASKS, MESSES.items()):
        if "rare" in mess and task != "classes":
            continue
        X, y, probabilities = population(task, **mess)
        gold, model = check_answers(X, y)[0], Remembered(probabilities)
        top, wrong = answer_probability(X, probabilities), leading(X, probabilities) != gold
        results = []
        for calibration in sampling(X, y, top) if callable(sampling) else draws(X, y, **sampling):
            sets = skbp.AnswerSetClassifier(model, coverage=0.8, prefit=True).fit(*calibration)
            careful = skbp.AbstainingClassifier(model, prefit=True).fit(*calibration)
            held = answer_sets(probabilities, sets.threshold_, X)
            covered, given = held[np.arange(len(X)), gold], top >= careful.threshold_
            results.append(kept(covered, held.sum(axis=1), given, wrong))
        table.append([task, name, *summary(results)])
    show(["Task", "Calibration rows", *PROMISES], table)


def whole_fits():
    """Each draw also fits the ensemble, on repeated and unanswered rows at once."""
    table = []
    for task in TASKS:
        X, y = TASKS[task]()
        rows = np.random.RandomState(0).permutation(len(X))[:1000]
        X, y = with_gaps(in_sorted_order(X[rows]), 0.15), np.asarray(y[rows])
        X, (gold, alphabet), results = replaced(X, groups=None), check_answers(X, y), []
        truth = answer_labels(X, gold, alphabet)
        for labelled in draws(X, y, 600, repeats=3):
            held = skbp.AnswerSetClassifier(coverage=0.8).fit(*labelled).predict_set(X)
            answers = skbp.AbstainingClassifier().fit(*labelled).predict_or_abstain(X)
            covered, given = held[np.arange(len(X)), gold], np.not_equal(answers, None)
            results.append(kept(covered, held.sum(axis=1), given, answers != truth))
        table.append([task, *summary(results)])
    show(["Task", *PROMISES], table)


def high_targets():
    """Abstention beside MAPIE's controller, which tries the thresholds 0, 0.01, ..., 0.99."""
    from mapie.risk_control import BinaryClassificationController

    X, y, probabilities = population("logits")
    overconfident = population("logits", power=8)[2]
    table = []
    for name, p, rate in (
        ("calibrated", probabilities, 0.1),
        ("calibrated", probabilities, 0.02),
        ("very confident", overconfident, 0.05),
    ):
        top, wrong, results = p.max(axis=1), p.argmax(axis=1) != y, []
        for part, gold in draws(X, y, 2000):
            ours = skbp.AbstainingClassifier(Remembered(p), error_rate=rate, prefit=True)
            peer = BinaryClassificationController(np.asarray, "precision", 1 - rate, 0.9)
            rows = part.domain
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                peer.calibrate(np.column_stack([1 - top[rows], top[rows]]), 1 * ~wrong[rows])
            given = top >= ours.fit(part, gold).threshold_
            theirs = top >= np.min(peer.valid_predict_params, initial=2)
            results.append([wrong[given].sum() > rate * given.sum(), given.mean(), theirs.mean()])
        table.append([name, f"{rate:.0%}", *(f"{x:.1%}" for x in np.mean(results, axis=0))])
    show(["Probabilities", "Error rate", "Broken in", "Answered", "MAPIE answered"], table)


def ensemble_and_best_model():
    """How much the default guarantees leave to the user, with the ensemble and without."""
    table, models = [], (skbp.BPEnsembleClassifier(), skbp.BestSingleClassifier())
    for case in ("mmlu/large3", "mmlu/small3"):
        X, y = load(case)
        for name, model in zip(("ensemble", "best single"), models, strict=True):
            results = []
            for fit, test in splits(len(y), seeds=range(20)):
                sets = skbp.AnswerSetClassifier(model).fit(X[fit], y[fit]).predict_set(X[test])
                careful = skbp.AbstainingClassifier(model).fit(X[fit], y[fit])
                answers = careful.predict_or_abstain(X[test])
                covered, given = sets[np.arange(len(test)), y[test]], np.not_equal(answers, None)
                wrong = given & (answers != y[test])
                results.append(np.mean([covered, sets.sum(axis=1), given, wrong], axis=1))
            coverage, size, share, errors = np.mean(results, axis=0)
            figures = f"{coverage:.1%}", f"{size:.2f}", f"{share:.1%}", f"{errors / share:.1%}"
            table.append([case, name, *figures])
    show(["Case", "Classifier", "Coverage", "Set size", "Answered", "Error among them"], table)


INTERVALS = ["Case", "Covered", "Width", "Over Wilson's", "False warnings"]


def intervals(X, y, *, n_checked=200, repeats=1, **settings):
    """Summarise the intervals for the first class, beside Wilson's on the checked rows alone."""
    first, ids, results = X.classes[0], np.arange(len(y)).repeat(repeats), []
    rows, truth = replaced(X[ids], ids=ids), np.mean(y == first)
    for seed in range(DRAWS):
        checked = np.random.RandomState(seed).choice(len(y), n_checked, replace=False)
        known = np.where(np.isin(ids, checked), y[ids], None)
        with warnings.catch_warnings(record=True, action="always") as caught:
            _, low, high = skbp.estimate_shares(rows, known, **settings).loc[first]
        alone = stats.binomtest(int(np.sum(y[checked] == first)), n_checked)
        width = np.ptp(alone.proportion_ci(method="wilson"))
        warned = any(warning.category is skbp.GuaranteeWarning for warning in caught)
        results.append([low <= truth <= high, high - low, width, warned])
    covered, ours, theirs, warned = np.mean(results, axis=0)
    return f"{covered:.1%}", f"{ours:.3f}", f"{ours / theirs:.2f}", f"{warned:.1%}"


def shares():
    X, y = load_labels("babe/all13")
    ungrouped, shuffled = replaced(X, groups=None), np.random.RandomState(0).permutation(len(X))
    cases = {"13 models": ungrouped, "with groups": X, "useless models": ungrouped[shuffled]}
    show(INTERVALS, [[name, *intervals(scores, y)] for name, scores in cases.items()])


def messy_shares():
    """With the log pool and two folds, for speed."""
    X, y = load_labels("babe/all13")
    X, is_first = replaced(X, groups=None), y == X.classes[0]
    rare = ~is_first
    rare[np.random.RandomState(0).choice(np.flatnonzero(is_first), 30, replace=False)] = True
    quick = partial(intervals, estimator=skbp.LogPoolClassifier(), cv=2)
    table = [
        [f"a class of {is_first[rare].mean():.1%}", *quick(X[rare], y[rare])],
        ["15% unanswered", *quick(with_gaps(X, 0.15), y)],
        ["every row 3 times", *quick(X, y, repeats=3)],
        ["25 checked rows", *quick(X, y, n_checked=25)],
        ["5 checked rows", *quick(X, y, n_checked=5)],
    ]
    show(INTERVALS, table)


PARTS = sets_and_abstention, whole_fits, high_targets, ensemble_and_best_model, shares, messy_shares

if __name__ == "__main__":
    for kind in (skbp.GuaranteeWarning, skbp.MissingAnswerWarning):
        warnings.simplefilter("ignore", kind)
    for part in PARTS:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
