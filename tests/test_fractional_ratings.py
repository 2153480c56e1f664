"""A rating between two ordered classes is shared between them, gold too."""

import numpy as np
import pytest

import skbp
from skbp._estimators.training import all_rows

CLASSES = [1, 2, 3, 4, 5]


def ratings(n=200):
    random = np.random.RandomState(0)
    y = random.uniform(1, 5, n).round(1)
    votes = (y[:, None] + random.normal(0, 0.5, (n, 3))).clip(1, 5).round(1)
    return skbp.Logits.from_answers(votes, classes=CLASSES, ordered=True), y


def test_the_fit_counts_both_classes():
    X = skbp.Logits.from_answers([[3, 4]] * 400, classes=CLASSES, ordered=True)
    ensemble = skbp.BPEnsembleClassifier().fit(X, np.full(400, 3.4))
    assert ensemble.predict_proba(X[:1])[0] == pytest.approx([0, 0, 0.6, 0.4, 0], abs=0.02)


@pytest.mark.parametrize(
    "make",
    [
        skbp.BPEnsembleClassifier,
        skbp.BestSingleClassifier,
        skbp.LogPoolClassifier,
        skbp.CascadeClassifier,
    ],
)
def test_accuracy_goes_by_the_nearest_class(make):
    X, y = ratings()
    model = make().fit(X, y)
    assert model.score(X, y) == np.mean(model.predict(X) == np.floor(y + 0.5)) > 0.4


def test_the_other_tools_take_such_gold():
    X, y = ratings()
    assert len(skbp.AnswerSetClassifier().fit(X, y).predict(X)) == len(X)
    assert skbp.PoolSelector().fit(X, y).transform(X).shape[1] >= 1
    assert skbp.compare(X, y, cv=2).table["accuracy"].max() > 0.5


def test_refits_keep_the_fraction():
    X, y = ratings()
    y[:20] = np.nan
    data, _ = all_rows(X[:, :, [4, 3, 2, 1, 0]], y)
    np.testing.assert_array_equal(data.rows(np.arange(10, 200)).y, y[10:])


def test_classes_without_an_order_refuse_it():
    X = skbp.Logits.from_answers([[3, 4]] * 2, classes=CLASSES)
    with pytest.raises(ValueError, match=r"3\.4 is not one of the classes"):
        skbp.BPEnsembleClassifier().fit(X, [3.4, 5])


def test_the_confusion_term_reads_both_parts_of_a_vote():
    ensemble = skbp.BPEnsembleClassifier().fit(*ratings())
    X = skbp.Logits.from_answers([[3] * 3, [4] * 3, [3.4] * 3], classes=CLASSES, ordered=True)
    three, four, shared = ensemble.explain(X).terms["confusion"]
    np.testing.assert_allclose(shared, 0.6 * three + 0.4 * four, atol=1e-6)


@pytest.mark.parametrize("joined", [False, True])
def test_a_logits_file_keeps_gold_that_lies_between_the_classes(tmp_path, joined):
    votes = [[3, 4], [1, 2], [5, 5], [2, 2]]
    X = skbp.Logits.from_answers(
        votes, classes=CLASSES, ordered=True, models=["a", "b"], ids=list("wxyz")
    )
    y = [3.4, 1, None, 2.5]
    parts = {"a.npz": X[:, :1], "b.npz": X[:, 1:]} if joined else {"both.npz": X}
    for name, part in parts.items():
        skbp.write_logits(tmp_path / name, part, y)
    read, gold = skbp.read_logits(*(tmp_path / name for name in parts))
    assert read.ordered
    np.testing.assert_array_equal(gold, [3.4, 1, np.nan, 2.5])
