"""The table of what was learned about each model, and the check that it still holds."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.exceptions import NotFittedError

import skbp
from skbp import BPEnsembleClassifier, Logits

from .synthetic import pool
from .tasks import KINDS
from .test_votes import by_letter, voters


@pytest.mark.parametrize("fusion", ["learned", "paper"])
def test_the_table_shows_weight_calibration_and_copies(fusion):
    X, y = pool(2000, (2.0, 1.0, 0.3))
    values = X.values[:, [0, 1, 1, 2]] * np.array([1, 1, 1, 20])[:, None]
    X = Logits(values, models=["good", "fair", "copy", "loud"])
    table = BPEnsembleClassifier(fusion=fusion).fit(X, y).model_table()
    assert table["weight"].idxmax() == "good"
    assert table["accuracy"].tolist() == (values.argmax(axis=2) == y[:, None]).mean(axis=0).tolist()
    assert table["calibration_error"]["good"] < 0.03 < 0.3 < table["calibration_error"]["loud"]
    assert table.loc[table["near_duplicate"], "closest"].to_dict() == {
        "fair": "copy",
        "copy": "fair",
    }


@pytest.mark.parametrize("width", [2, 150])
def test_a_single_vote_states_no_confidence(width):
    votes, y = voters(300, [0.9, 0.7, 0.7], width=width)
    X = Logits.from_answers(votes, classes=range(width))
    table = BPEnsembleClassifier().fit(X, y).model_table()
    assert table[["confidence", "calibration_error"]].isna().all(axis=None)
    assert table["accuracy"].notna().all()


def test_without_labels_the_table_claims_no_accuracy():
    table = (
        BPEnsembleClassifier().fit(by_letter(voters(1000, [0.9, 0.7, 0.7, 0.3])[0])).model_table()
    )
    assert table[["accuracy", "calibration_error"]].isna().all(axis=None)
    assert table["weight"][0] > table["weight"][1] > table["weight"][3]


def test_a_notebook_shows_the_table_with_names_as_text():
    X, y = pool(100)
    ensemble = BPEnsembleClassifier()
    assert "near_duplicate" not in ensemble._repr_html_()
    ensemble.fit(Logits(X.values, models=["<b>a</b>", "b", "c"]), y)
    html = ensemble._repr_mimebundle_()["text/html"]
    assert "near_duplicate" in html
    assert "<b>a</b>" not in html
    with config_context(display="text"):
        assert set(ensemble._repr_mimebundle_()) == {"text/plain"}


@pytest.mark.parametrize("kind", KINDS)
def test_both_survive_saving_and_the_same_models_raise_no_alarm(kind, tmp_path):
    X, y = KINDS[kind]()
    ensemble = BPEnsembleClassifier().fit(X[:100], y[:100])
    skbp.save_ensemble(tmp_path / "e.skbp", ensemble)
    loaded = skbp.load_ensemble(tmp_path / "e.skbp")
    assert loaded.model_table().equals(ensemble.model_table())
    assert not loaded.check_models(X[100:])["changed"].any()


@pytest.mark.parametrize("as_votes", [False, True])
def test_a_replaced_model_is_named_and_mixed_columns_are_noticed(as_votes):
    values = pool(1500, (2.0, 1.5, 1.2, 1.0, 0.5))[0].values
    build = (lambda v: by_letter(v.argmax(axis=2))) if as_votes else Logits
    ensemble = BPEnsembleClassifier().fit(build(values[:1000, :4]))

    def changed(columns):
        return ensemble.check_models(build(values[1000:, columns]))["changed"].tolist()

    assert changed([0, 1, 2, 3]) == [False] * 4
    assert changed([0, 4, 2, 3]) == [False, True, False, False]
    assert any(changed([3, 1, 2, 0]))


def labelled_by(random, n, shares, accuracies):
    gold = random.choice(len(shares), (n, 1), p=shares)
    wrong = (gold + random.randint(1, len(shares), (n, len(accuracies)))) % len(shares)
    votes = np.where(random.rand(*wrong.shape) < accuracies, gold, wrong)
    return Logits.from_answers(votes, classes=range(len(shares)))


@pytest.mark.parametrize(
    ("before", "after"), [([0.5, 0.5], [0.96, 0.04]), ([0.6, 0.3, 0.1], [0.1, 0.1, 0.8])]
)
def test_new_class_shares_are_blamed_on_the_rows_and_hide_no_broken_model(before, after):
    random, accuracies = np.random.RandomState(0), [0.95, 0.8, 0.75, 0.7, 0.7]
    ensemble = BPEnsembleClassifier().fit(labelled_by(random, 1500, before, accuracies))
    for shares in (before, after):
        table = ensemble.check_models(labelled_by(random, 600, shares, accuracies))
        assert not table["changed"].any()
        assert table["rows_changed"].tolist() == [shares is after] * 5
    broken = ensemble.check_models(labelled_by(random, 600, after, [0.5, *accuracies[1:]]))
    assert broken["changed"].tolist() == [True, False, False, False, False]


def test_repeats_of_a_few_questions_raise_no_alarm():
    X = Logits(pool(1020)[0].values, ids=np.arange(1020))
    ensemble = BPEnsembleClassifier().fit(X[:1000])
    assert not ensemble.check_models(X[1000 + np.arange(600) % 20])["changed"].any()


def test_bad_calls_are_named():
    X, y = pool(50)
    with pytest.raises(NotFittedError):
        BPEnsembleClassifier().model_table()
    with pytest.raises(ValueError, match="alpha"):
        BPEnsembleClassifier().fit(X, y).check_models(X, alpha=5)
    with pytest.raises(ValueError, match="no questions"):
        BPEnsembleClassifier().fit(X, y).check_models(X[:0])
