"""Written answers and classifiers' probabilities as Logits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from skbp import BPEnsembleClassifier, Logits
from skbp._warnings import DomainWarning, MissingAnswerWarning, SkbpWarning

SPELLINGS = np.array(["1", "1.0", "$1", "2", "2 cm", "3", "4", "four", "50", None], dtype=object)


def samples(seed, shape=(40, 5, 3)):
    return SPELLINGS[np.random.RandomState(seed).randint(len(SPELLINGS), size=shape)]


def shares(X):
    """Each model's share for each number, whatever its spelling and its column."""
    number = {"1.0": "1", "$1": "1", "2 cm": "2", "four": "4"}
    return [
        [
            {number.get(t, t): round(s, 9) for t, s in zip(texts, cell, strict=False) if s > 0}
            for cell in row
        ]
        for texts, row in zip(X.options, np.exp(X.values), strict=True)
    ]


def test_values_are_log_shares_of_the_valid_samples():
    X = Logits.from_answers([[["b", "a", "B", None], "a", None], [" ", [], np.nan]])
    assert X.options.tolist() == [["B", "a"], []]
    assert_allclose(np.exp(X.values[0]), [[2 / 3, 1 / 3], [0, 1], [np.nan, np.nan]])
    assert X.n_samples.tolist() == [[3, 1, 0], [0, 0, 0]]
    assert X.answers.tolist() == [["B", "a", None], [None] * 3]
    assert X.match == "text"
    assert_array_equal(pickle.loads(pickle.dumps(X)).values, X.values)


def test_a_candidate_has_its_commonest_spelling_and_a_place_that_ignores_votes():
    X = Logits.from_answers([["7.0", "7.0", "7", "12"], ["12", "12", "12", "7.0"]], match="number")
    assert X.options.tolist() == [["12", "7.0"]] * 2


def test_values_that_python_finds_equal_are_different_answers():
    X = Logits.from_answers([[True, 1, 1.0, "1", pd.NA]], match="exact")
    assert X.answers.tolist() == [["True", "1", "1", "1", None]]


@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_models_and_of_samples_changes_nothing(seed):
    answers, order = samples(seed), np.random.RandomState(seed).permutation(5)
    X = Logits.from_answers(answers, match="number")
    shuffled = Logits.from_answers(answers[:, order, ::-1], match="number")
    assert shuffled.options.tolist() == X.options.tolist()
    assert_array_equal(shuffled.values, X.values[:, order])


@pytest.mark.parametrize("seed", range(3))
def test_joining_models_one_at_a_time_gives_the_same_beliefs(seed):
    answers = samples(seed)
    answers[0], answers[1, 0] = None, None
    whole = Logits.from_answers(answers, match="number")
    parts = [Logits.from_answers(answers[:, [m]], match="number") for m in range(5)]
    joined = np.concatenate(parts, axis=1)
    assert shares(joined) == shares(whole)
    assert_array_equal(joined.n_samples, whole.n_samples)
    assert_array_equal(joined.answered, whole.answered)


def test_joining_drops_the_candidates_of_models_that_were_left_out():
    kept = Logits.from_answers([["x", "y"]])[:, :1]
    assert np.concatenate([kept, Logits.from_answers([["z"]])], axis=1).options[0] == ["x", "z"]


def test_cross_scores_follow_their_candidates():
    votes = Logits.from_answers([["b", "c"]])
    scored = Logits([[[-2.0, -1.0]]], options=votes.options, match="text")
    X = np.concatenate([votes, scored, Logits.from_answers([["a", "C!"]])], axis=1)
    assert X.options[0] == ["a", "b", "c"]
    assert X.values[0, 2].tolist() == [-np.inf, -2.0, -1.0]
    assert X.n_samples.tolist() == [[1, 1, 0, 1, 1]]


def test_votes_by_letter_join_scores_that_know_the_texts():
    scored = Logits([[[0.0, 1.0]]], options=[["tin", "iron"]])
    X = np.concatenate([Logits.from_answers([["A"]], options=["A", "B"]), scored], axis=1)
    assert X.answers.tolist() == [["tin", "iron"]]


@pytest.mark.parametrize(
    ("options", "answers", "positions"),
    [
        (["tin", "iron", "gold"], ["B", "(c)", 0, "Iron.", 2.0], [1, 2, 0, 1, 2]),
        (["2", "1", "0"], [0, 1], [0, 1]),
        (["2", "1", "30"], [30, 2], [2, 0]),
        (["B", "A", "O"], ["A", "C"], [0, 2]),
        (["B", "A", "O"], ["A", "O"], [1, 2]),
        (["us", "US"], ["US", "us"], [1, 0]),
    ],
)
def test_an_option_is_a_letter_a_position_or_a_text(options, answers, positions):
    X = Logits.from_answers([answers], options=[options])
    assert X.values[0].argmax(axis=1).tolist() == positions
    assert X.has_option.all()
    assert not X.free_form


def test_classes_are_matched_by_name():
    X = Logits.from_answers([["3", 1.0, [3, 3, "2.0"]]], classes=[3, 2, 1], ordered=True)
    assert X.answers.tolist() == [[3, 1, 3]]
    assert X.ordered
    assert Logits.from_answers([["Not spam"]], classes=["spam", "not_spam"]).answers == "not_spam"


@pytest.mark.parametrize(
    "task", [{"options": [["x", "y", "z"], ["x", "y"]]}, {"classes": ["x", "y"]}]
)
def test_an_answer_that_is_no_option_is_counted_once_and_missing(task):
    with pytest.warns(MissingAnswerWarning, match="2 of 4 .*'C', at row 1, model 0") as caught:
        X = Logits.from_answers([["x", "y"], ["C", "w" * 10_000_000]], **task)
    assert len(caught) == 1
    assert X.answered.tolist() == [[True, True], [False, False]]


def test_a_table_names_the_models_and_the_rows():
    table = pd.DataFrame({"a": ["x", None], "b": ["y", "y"]}, index=["q1", "q2"])
    stated = pd.DataFrame({"b": [0.1, 0.2], "a": [None, 0.9]}, index=["q2", "q1"])
    X = Logits.from_answers(table, confidence=stated, groups=[1, 1])
    assert (X.models, X.ids.tolist(), X.groups.tolist()) == (["a", "b"], ["q1", "q2"], [1, 1])
    assert_array_equal(X.confidence, [[0.9, 0.2], [np.nan, 0.1]])
    bare = Logits.from_answers(pd.DataFrame([["x", "y"]]))
    assert bare.models is bare.ids is None


@pytest.mark.parametrize(
    ("answers", "arguments", "message"),
    [
        ([["a", "b"], ["a"]], {}, "Row 1 has 1 answers, but row 0 has 2"),
        (["a", "b"], {}, "a row for each question"),
        ([], {}, "a row for each question"),
        ([["a", {"b": 1}]], {}, "row 0, model 1"),
        ([["a", [["b"]]]], {}, "row 0, model 1"),
        ([["a"]], {"options": [["a"], ["b"]]}, "each of the 1 questions"),
        ([["a"]], {"options": [["a"]], "classes": ["a"]}, "not both"),
        ([["a"]], {"ordered": True}, "needs classes"),
        ([["a"]], {"confidence": [[0.1, 0.2]]}, "one number per question and model"),
    ],
)
def test_bad_input_names_the_place(answers, arguments, message):
    with pytest.raises(ValueError, match=message):
        Logits.from_answers(answers, **arguments)


def test_a_gold_that_is_no_option_is_an_error():
    X = Logits.from_answers([["A"], ["B"]], options=[["tin", "iron"]] * 2)
    with pytest.raises(ValueError, match="Row 1: the gold answer 'lead'"):
        BPEnsembleClassifier().fit(X, ["tin", "lead"])


def test_names_that_differ_only_in_case_or_spacing_are_pointed_out():
    with pytest.warns(DomainWarning, match="'Law' and 'law '"):
        Logits(np.zeros((2, 1, 2)), domain=["Law", "law "])
    parts = [Logits(np.zeros((2, 1, 2)), models=[name]) for name in ("GPT 4", "gpt4")]
    with pytest.warns(SkbpWarning, match="models 'GPT 4' and 'gpt4'"):
        np.concatenate(parts, axis=1)


def test_classifiers_join_a_pool_by_class_name():
    features = np.array([[0.0], [1.0], [4.0], [5.0]])
    fitted = LogisticRegression().fit(features, ["Low", "Low", "High", "High"])
    classes = ["low", "mid", "high"]
    votes = Logits.from_answers([["mid"]] * 4, classes=classes, ordered=True, models=["llm"])
    own = Logits.from_classifiers({"linear": fitted}, features, classes=classes)
    X = np.concatenate([own, votes], axis=1)
    assert (X.models, X.ordered) == (["linear", "llm"], True)
    assert_allclose(np.exp(X.values[:, 0, [2, 0]]), fitted.predict_proba(features))
    assert Logits.from_classifiers({"linear": fitted}, features).classes == ["High", "Low"]
    with pytest.raises(ValueError, match="has the class 'High'"):
        Logits.from_classifiers({"linear": fitted}, features, classes=["low", "mid"])
    with pytest.raises(ValueError, match="Fit it first"):
        Logits.from_classifiers({"linear": LogisticRegression()}, features)
