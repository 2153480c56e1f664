"""Whether the guarantees hold, over many draws from real answers, clean and messy.

The rows that the classifier was not fitted on are the population. Calibration rows are drawn from
them with replacement, so each draw's true coverage and error rate are known exactly.

Name some of the functions on the command line to run only those.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy import stats

import skbp
from skbp._data.labels import check_answers
from skbp._data.logits import replaced
from skbp._data.outcomes import in_sorted_order, leading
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


def population(task, *, unanswered):
    """Return the rows left after fitting on a third, with the ensemble's probabilities."""
    X, y = TASKS[task]()
    random = np.random.RandomState(0)
    fit, rows = np.split(random.permutation(len(X)), [len(X) // 3])
    ensemble = skbp.BPEnsembleClassifier().fit(X[fit], y[fit])
    X, y = in_sorted_order(X[rows]), np.asarray(y[rows])
    X.values[random.rand(len(X)) < unanswered] = np.nan
    probabilities = ensemble.predict_proba(X)
    return replaced(X, domain=np.arange(len(X)), groups=None), y, probabilities


def draws(X, y, size, repeats):
    """Yield calibration sets in which each question comes between 1 and ``repeats`` times."""
    for seed in range(DRAWS):
        random = np.random.RandomState(seed)
        ids = np.arange(size).repeat(random.randint(1, repeats + 1, size))
        rows = random.randint(len(X), size=size)[ids]
        yield replaced(X[rows], ids=ids, text_hashes=ids), y[rows]


def sets_and_abstention():
    table = []
    for task in TASKS:
        for name, unanswered, size, repeats in (
            ("clean", 0, QUESTIONS, 1),
            ("15% unanswered", 0.15, QUESTIONS, 1),
            ("repeated 1 to 9 times", 0, QUESTIONS, 9),
            ("30 questions", 0, 30, 1),
        ):
            X, y, probabilities = population(task, unanswered=unanswered)
            gold, model = check_answers(X, y)[0], Remembered(probabilities)
            top, wrong = answer_probability(X, probabilities), leading(X, probabilities) != gold
            results = []
            for calibration in draws(X, y, size, repeats):
                sets = skbp.AnswerSetClassifier(model, coverage=0.8, prefit=True).fit(*calibration)
                covered = answer_sets(probabilities, sets.threshold_, X)[np.arange(len(X)), gold]
                careful = skbp.AbstainingClassifier(model, prefit=True).fit(*calibration)
                given = top >= careful.threshold_
                results.append(
                    [covered.mean(), wrong[given].sum() > 0.1 * given.sum(), given.mean()]
                )
            table.append([task, name, *(f"{x:.1%}" for x in np.mean(results, axis=0))])
    show(["Task", "Calibration rows", "80% sets cover", "Error over 10%", "Answered"], table)


def high_targets():
    """Abstention beside MAPIE's controller, which tries the thresholds 0, 0.01, ..., 0.99."""
    from mapie.risk_control import BinaryClassificationController

    X, y, probabilities = population("logits", unanswered=0)
    overconfident = probabilities**6 / (probabilities**6).sum(axis=1, keepdims=True)
    table = []
    for name, p, rate in (
        ("calibrated", probabilities, 0.1),
        ("calibrated", probabilities, 0.02),
        ("overconfident", overconfident, 0.05),
    ):
        top, wrong, results = p.max(axis=1), p.argmax(axis=1) != y, []
        for part, gold in draws(X, y, 2000, 1):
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


def shares():
    X, y = load_labels("babe/all13")
    grouped, X = X, replaced(X, groups=None)
    random = np.random.RandomState(0)
    first, everything = X.classes[0], np.arange(len(X))
    rare = np.concatenate([everything[y != first], random.choice(everything[y == first], 30)])
    gaps = replaced(X, values=np.where(random.rand(len(X), 1, 1) < 0.15, np.nan, X.values))
    quick = skbp.LogPoolClassifier()
    table = []
    for name, scores, labels, n_checked, repeats, estimator in (
        ("the 13 models", X, y, 200, 1, None),
        ("the same, with the set's groups", grouped, y, 200, 1, None),
        ("useless models", X[random.permutation(len(X))], y, 200, 1, None),
        ("a class of 2%", X[rare], y[rare], 200, 1, quick),
        ("15% unanswered", gaps, y, 200, 1, quick),
        ("25 checked rows", X, y, 25, 1, quick),
        ("every row 3 times", X, y, 200, 3, quick),
        ("5 checked rows", X, y, 5, 1, None),
    ):
        truth, results = np.mean(labels == first), []
        ids = np.arange(len(labels)).repeat(repeats)
        rows = replaced(scores[ids], ids=ids)
        for seed in range(DRAWS):
            checked = np.random.RandomState(seed).choice(len(labels), n_checked, replace=False)
            known = np.where(np.isin(ids, checked), labels[ids], None)
            with warnings.catch_warnings(record=True, action="always") as caught:
                result = skbp.estimate_shares(rows, known, estimator=estimator)
            _, low, high = result.loc[first]
            alone = stats.binomtest(int(np.sum(labels[checked] == first)), n_checked)
            width = np.ptp(alone.proportion_ci(method="wilson"))
            warned = any(warning.category is skbp.GuaranteeWarning for warning in caught)
            results.append([low <= truth <= high, high - low, width, warned])
        covered, ours, theirs, warned = pd.DataFrame(results).mean()
        table.append(
            [name, f"{covered:.1%}", f"{ours:.3f}", f"{ours / theirs:.2f}", f"{warned:.1%}"]
        )
    show(["Case", "Covered", "Width", "Over the checked rows' alone", "False warnings"], table)


if __name__ == "__main__":
    for kind in (skbp.GuaranteeWarning, skbp.MissingAnswerWarning):
        warnings.simplefilter("ignore", kind)
    for part in (sets_and_abstention, high_targets, ensemble_and_best_model, shares):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
