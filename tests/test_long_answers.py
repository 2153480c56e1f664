"""Choosing among long answers by what they say, with verdicts, grades and judges."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import skbp
from skbp import BPEnsembleClassifier, Logits, MissingAnswerWarning
from skbp._answers.likeness import likeness
from skbp._answers.words import contains

from .scripted import KINDS, written
from .sentences import CHINESE, judged, mappings, picked, sentences

FROZEN = Path(__file__).parent / "frozen/format_3"
ANSWERS, RIGHT, QUESTIONS, PLACES = sentences(400)
X, Y = judged(400)
GRADES = 4 * RIGHT.to_numpy() - 6 + np.random.RandomState(1).rand(400, 5).round(1)


@pytest.fixture(scope="module")
def fitted():
    return BPEnsembleClassifier().fit(X[:200], Y[:200])


@pytest.mark.parametrize("labels", [None, Y[:200]], ids=["no labels", "verdicts"])
def test_answers_that_say_the_same_support_each_other(labels):
    model = BPEnsembleClassifier().fit(X[:200], labels)
    by_chance = RIGHT[200:].to_numpy().mean()
    assert picked(model, X[200:], Y[200:]).mean() > by_chance + 0.12


def test_text_without_spaces():
    answers, right, _, _ = sentences(
        200, (0.6,) * 3, CHINESE, "山河江湖东西南北安宁长平阳州城武汉京海"
    )
    chinese = Logits.from_answers(answers)
    hits = picked(BPEnsembleClassifier().fit(chinese), chinese, mappings(answers, right))
    assert hits[right.sum(axis=1) == 2].mean() > 0.95


def test_short_names_that_hold_each_other_win_a_tie():
    rows = [["Paul Klee", "Edvard Munch", "Munch"], ["Lima", "Quito", "Quito in Ecuador"]]
    short = Logits.from_answers(rows)
    answers = BPEnsembleClassifier().fit(short).predict(short)
    assert "Munch" in answers[0]
    assert "Quito" in answers[1]


def test_likeness_leaves_out_the_question_and_finds_the_conclusion():
    texts = ("Hamlet was written by Marlowe", "Hamlet was written by Shakespeare", "Shakespeare")
    assert likeness(texts, "Hamlet was written by whom?")[1, 1].tolist() == [0, 1, 1]
    worked = ("So x is 4. The answer is 12.", r"Adding gives $\boxed{12}$.", "Answer: 13", "Hmm")
    assert likeness(worked, None)[3, 0].tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("kind", KINDS)
def test_with_one_right_answer_confidence_is_its_probability(kind):
    votes, y = written(kind, 80)
    model = BPEnsembleClassifier().fit(votes, y)
    top = model.predict_proba(votes)[:, : votes.shape[2]].max(axis=1)
    assert_array_equal(model.predict_confidence(votes), top)
    assert "likeness" not in model.correction_


def test_an_answer_is_sure_where_all_are_right(fitted):
    confidence, unanimous = fitted.predict_confidence(X[200:]), RIGHT[200:].all(axis=1)
    assert confidence[unanimous].mean() > 0.85
    assert fitted.predict_proba(X[200:])[unanimous].max(axis=1).mean() < 0.7
    hits = picked(fitted, X[200:], Y[200:])
    assert ((confidence - hits) ** 2).mean() < 0.7 * hits.var()
    assert confidence.mean() == pytest.approx(hits.mean(), abs=0.06)


def test_a_row_does_not_depend_on_the_others(fitted):
    alone = Logits.from_answers(ANSWERS[300:301].reset_index(drop=True), texts=QUESTIONS[300:301])
    assert_allclose(fitted.predict_confidence(alone), fitted.predict_confidence(X)[300], atol=1e-6)


def test_every_form_of_the_same_verdicts_gives_the_same_fit(fitted):
    lists = [[answer for answer, right in own.items() if right] for own in Y[:200]]
    holding = Logits.from_answers(ANSWERS, texts=QUESTIONS, match="contains")
    for scores, y in ((X, lists), (X, RIGHT[:200]), (holding, PLACES[:200])):
        model = BPEnsembleClassifier().fit(scores[:200], y)
        assert_allclose(model.predict_proba(scores), fitted.predict_proba(X))


@pytest.mark.parametrize(
    ("answer", "gold", "expected"),
    [
        ("It was the Beatles, in 1964.", "The Beatles", True),
        ("It is in Romania.", "Oman", False),
        ("About 3.5 metres", "3", False),
        ("Some 1,200 people", "1200", True),
        ("首都是北京市。", "北京", True),
        ("New and York", "New York", False),
        ("Anything", "?", False),
    ],
)
def test_a_gold_answer_is_held_as_whole_words(answer, gold, expected):
    assert contains(answer, gold) == expected


def test_a_table_of_verdicts_serves_a_part_of_the_pool():
    part = X[:, ["m3", "m0"]]
    model = BPEnsembleClassifier().fit(part, RIGHT)
    assert model.score(part, RIGHT) == pytest.approx(picked(model, part, Y).mean())


def test_grades_on_any_scale_give_one_fit_and_score_as_their_mean():
    y = mappings(ANSWERS, GRADES)
    model = BPEnsembleClassifier().fit(X[:200], y[:200])
    rescaled = BPEnsembleClassifier().fit(X[:200], mappings(ANSWERS, 100 * GRADES + 900)[:200])
    assert_allclose(model.predict_proba(X), rescaled.predict_proba(X), atol=1e-4)
    assert model.score(X[200:], y[200:]) == pytest.approx(picked(model, X[200:], y[200:]).mean())
    assert cross_val_score(BPEnsembleClassifier(), X, y, cv=2).min() > GRADES.mean() + 0.5


def test_an_answer_without_a_verdict_is_not_taken_for_wrong():
    y = mappings(ANSWERS, RIGHT.astype(float).assign(m0=np.nan))
    assert BPEnsembleClassifier().fit(X, y).correction_["author"][0, 0] == pytest.approx(0)


@pytest.mark.parametrize(
    ("y", "message"),
    [([{"m0": 1}] * 3, "own text"), ([{X.options[0][0]: "good"}] * 3, "Row 0: the quality")],
)
def test_bad_verdicts_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        BPEnsembleClassifier().fit(X[:3], y)


@pytest.mark.parametrize("labels", [None, Y[:200]], ids=["no labels", "verdicts"])
def test_a_judge_counts_on_any_scale(labels):
    def hits(**scores):
        scored, _ = judged(400, scores=scores or None)
        return picked(BPEnsembleClassifier().fit(scored[:200], labels), scored[200:], Y[200:])

    assert_array_equal(hits(judge=GRADES), hits(judge=1000 * GRADES + 5))
    assert hits(judge=GRADES).mean() > hits().mean() + 0.02


def test_judges_follow_their_answers_and_may_skip_some():
    table = [[["b", "a"], None, "a"], ["c", "d", "e"], ["f", "g", None]]
    scores = [[[1, 2], 9, 4], [1, None, 3], [None, None, None]]
    scored = Logits.from_answers(table, scores={"judge": scores})
    assert scored.models == ["model 0", "model 1", "model 2", "judge"]
    assert_array_equal(scored.values[:, 3], [[3, 1, -np.inf], [1, 2, 3], [np.nan] * 3])
    with pytest.raises(ValueError, match="'judge' are not laid out"):
        Logits.from_answers(table, scores={"judge": scores[:2]})


def test_a_similarity_of_ones_own():
    def knows(texts):
        right = np.array([any(place in text for place in PLACES) for text in texts])
        return np.outer(right, right)

    model = BPEnsembleClassifier(similarity=knows).fit(X[:100], Y[:100])
    assert picked(model, X[300:], Y[300:]).mean() > RIGHT[300:].any(axis=1).mean() - 0.02
    with pytest.raises(ValueError, match="similarity returned"):
        BPEnsembleClassifier(similarity=len).fit(X[:5])


def test_refusals_blanks_and_huge_answers_are_missing(fitted):
    kept = "As an AI, I cannot answer for sure. However, it is probably Paris."
    refusals = ["I'm sorry, but I can't help with that.", "I don't know.", "word " * 2_000_000]
    with pytest.warns(MissingAnswerWarning, match="6 of 7 answers"):
        odd = Logits.from_answers([[*refusals, "", kept], [*refusals, " ", None]])
    with pytest.warns(MissingAnswerWarning, match="No model answered 1"):
        answers, confidence = fitted.predict(odd), fitted.predict_confidence(odd)
    assert answers.tolist() == [kept, None]
    assert confidence[0] > confidence[1] == 0


def test_programs_that_differ_in_a_sign_are_different_answers():
    programs = [f"def f(a, b):\n    return a {sign} b" for sign in "*/-"]
    assert len(Logits.from_answers([programs]).options[0]) == 3


def test_explain_adds_up(fitted):
    account = fitted.explain(X[:20])
    scores = account.contributions.sum(axis=1) + account.position_bias
    assert_allclose(
        np.exp(scores) / np.exp(scores).sum(1, keepdims=True), account.probabilities, 1e-4
    )
    assert_allclose(account.chances[:, :-1].max(axis=1), fitted.predict_confidence(X[:20]))
    assert fitted.model_table()["weight"].idxmax() == "m0"


def test_abstention_goes_by_confidence(fitted):
    guarded = skbp.AbstainingClassifier(fitted, prefit=True).fit(X[200:], Y[200:])
    answered = np.not_equal(guarded.predict_or_abstain(X), None)
    assert_array_equal(answered, fitted.predict_confidence(X) >= guarded.threshold_)
    assert answered.mean() > 0.5


def test_a_cascade_stops_once_answers_say_the_same():
    cascade = skbp.CascadeClassifier(tolerance=0.05, cv=2).fit(X[:300], Y[:300])
    hits = picked(cascade, X[300:], Y[300:])
    assert cascade.models_used(X[300:]).mean() < 0.9
    assert cascade.predict_confidence(X[300:]).mean() == pytest.approx(hits.mean(), abs=0.1)


def test_compare_in_mean_quality(tmp_path):
    result = skbp.compare(X[:120], mappings(ANSWERS, GRADES)[:120], cv=2)
    table = result.table
    assert_allclose(table["quality"][result.models], GRADES[:120].mean(axis=0))
    assert table["quality"]["ensemble"] > table["quality"]["most typical"]
    lead = table["quality"]["m4"] - table["quality"]["m0"]
    assert table["gain_low"]["m4"] < lead < table["gain_high"]["m4"] < 0
    skbp.write_report(result, tmp_path / "report.html", progress=False)
    assert "in mean quality" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_saved_ensemble_holds_no_text(fitted, tmp_path):
    skbp.save_ensemble(tmp_path / "e.skbp", fitted)
    loaded = skbp.load_ensemble(tmp_path / "e.skbp")
    assert_array_equal(loaded.predict_confidence(X), fitted.predict_confidence(X))
    assert PLACES[0].encode() not in b"".join(
        x.tobytes() for x in np.load(tmp_path / "e.skbp").values()
    )


def test_the_stored_samples_open_whole():
    stored, y = skbp.read_logits(FROZEN / "graded.npz")
    assert y.tolist() == mappings(ANSWERS, GRADES)[:20].tolist()
    confidence = skbp.load_ensemble(FROZEN / "long.skbp").predict_confidence(stored)
    assert_allclose(confidence, json.loads((FROZEN / "long.json").read_text()), atol=1e-5)


def test_on_natural_questions(shared):
    from benchmarks.long_answers import load_long, qualities

    scores, y, _ = load_long("nq")
    model = BPEnsembleClassifier().fit(scores[:100], y[:100])
    hits = qualities(model, scores[100:], y[100:])
    assert hits.mean() > 0.81  # The best model has 0.80, and a random pick 0.73.
    assert ((model.predict_confidence(scores[100:]) - hits) ** 2).mean() < 0.135
