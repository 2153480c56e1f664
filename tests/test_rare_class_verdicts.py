"""What a comparison claims where one class is far commoner than the others."""

import numpy as np
import pytest

import skbp
from skbp import Logits
from skbp._evaluation import advice

pytestmark = pytest.mark.filterwarnings("ignore::skbp.LabelWarning")
NAMES = np.array(["fine", "spam", "abuse"])


def judged(shares, accuracies, *, says=None, n=800, **task):
    """Each model is right with its accuracy, and otherwise guesses by ``says`` or evenly."""
    random, shape = np.random.RandomState(0), (n, len(accuracies))
    gold = random.choice(len(shares), n, p=shares)
    guesses = random.choice(len(shares), shape, p=says)
    votes = NAMES[np.where(random.rand(*shape) < accuracies, gold[:, None], guesses)]
    return Logits.from_answers(votes, **task), NAMES[gold]


@pytest.mark.parametrize(
    "task",
    [{"classes": NAMES}, {"options": NAMES.tolist()}, {}],
    ids=["classes", "options", "free"],
)
def test_random_voters_earn_no_gain_and_no_unchecked_row(task):
    result = skbp.compare(*judged([0.97, 0.02, 0.01], [0] * 4, says=[0.8, 0.1, 0.1], **task), cv=2)
    assert result.table["gain_low"]["ensemble"] > 0.05
    assert "beats" not in result.verdict
    assert "rare" not in result.verdict
    assert "always giving the commonest class" in result.verdict
    marks = result._marks
    assert advice.on_fusing(marks, suspect_labels=False).answer.startswith("No")
    accepting = advice.on_accepting(marks, advice.acceptance(marks, 0.95), 0.95)
    assert accepting.answer.startswith("None")


def test_good_voters_beat_the_commonest_class_and_may_go_unchecked():
    result = skbp.compare(*judged([0.96, 0.04], [0.8] * 7, classes=NAMES[:2]), cv=2)
    assert result.verdict.startswith("The ensemble beats always giving the commonest class")
    assert "rare" not in result.verdict
    assert advice.acceptance(result._marks, 0.95)["share"][0.95] > 0.9


def test_a_gain_that_costs_the_rare_classes_is_told():
    X, y = judged([0.8, 0.12, 0.08], [0.5] * 3, classes=NAMES, n=2000)
    result = skbp.compare(X, y, cv=2)
    recalls = [
        (np.diag(counts) / counts.sum(axis=1))[["spam", "abuse"]].mean()
        for counts in map(result.confusion_matrix, ["ensemble", "majority vote"])
    ]
    told = "recall of the 2 rare classes is {:.0%}, where a majority vote has {:.0%}"
    assert result.verdict.startswith("The ensemble beats")
    assert told.format(*recalls) in result.verdict
    assert "not for rare" in advice.on_fusing(result._marks, suspect_labels=False).answer
    balanced = {"ensemble": skbp.BPEnsembleClassifier(class_weight="balanced")}
    assert "rare" not in skbp.compare(X, y, cv=2, estimators=balanced).verdict


def test_stacking_reads_a_contrary_judge_and_survives_classes_that_a_fold_lacks():
    gold = np.array([*[0, 1] * 30, 2])
    X = Logits.from_answers(NAMES[[(gold + 1) % 2]].T, classes=NAMES)
    table = skbp.compare(X, NAMES[gold], cv=2).table
    assert table["accuracy"]["stacking"] == pytest.approx(60 / 61)
    assert table["log_loss"]["stacking"] < 0.3
