"""Classes, views, pairs, examples and estimates, on back ends whose answers are known."""

import math
import pickle
import re
from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from skbp import BPEnsembleClassifier, ExtractionError, LogitExtractor

CLASSES = ["spam", "ham", "news"]
TEXTS = [f"{name} number {number}" for number in range(10) for name in CLASSES]
LABELS = CLASSES * 10
PAIRS = [
    {"question": "Greet me.", "options": ["a good greeting", "go away"]},
    {"question": "Thank me.", "options": ["no", "a good thank-you"]},
]


class Reader:
    """Likes the label that the last text holds, and logs which instance read which prompt."""

    log: ClassVar[list] = []

    def __init__(self, model):
        self.model = model

    def identity(self):
        return self.model

    def score(self, requests):
        for position, (prompt, labels) in enumerate(requests):
            self.log.append((self, prompt))
            yield {position: (self.rate(prompt, labels), len(prompt.split()))}

    def rate(self, prompt, labels):
        return [-1.0 if label in prompt.rpartition("Text:")[2] else -3.0 for label in labels]

    def count_tokens(self, prompts):
        return [len(prompt.split()) for prompt in prompts]


class Judge(Reader):
    """Gives the good response 0.5 and the other 0.1, and the one shown first 0.3 more."""

    def rate(self, prompt, labels):
        first_is_good = "good" in re.search("Response A: (.*)", prompt)[1]
        return np.log([0.8, 0.1, 0.1] if first_is_good else [0.4, 0.5, 0.1])[: len(labels)]


class Reward:
    """A model that takes no prompt, and likes long outputs."""

    def __init__(self, model):
        pass

    def identity(self):
        return "reward"

    def classify(self, requests):
        yield {k: ([len(x) for x in item.labels], 1) for k, item in enumerate(requests)}


@pytest.fixture(autouse=True)
def empty_log():
    Reader.log.clear()


def prompts():
    return [prompt for _, prompt in Reader.log]


def extractor_of(*specs, backend=Reader, **params):
    models = [{"model": "m", "backend": backend, **spec} for spec in specs or [{}]]
    return LogitExtractor(models, progress=False, keep_loaded=True, **params)


def test_a_pipeline_labels_plain_texts_by_name():
    pool = extractor_of({}, {"model": "n"}, classes=CLASSES)
    pipeline = make_pipeline(pool, BPEnsembleClassifier()).fit(TEXTS, LABELS)
    assert pipeline.predict(["some news", "more spam"]).tolist() == ["news", "spam"]
    assert pickle.loads(pickle.dumps(pipeline)).predict(["ham"]).tolist() == ["ham"]


def test_the_instruction_classes_and_examples_all_come_before_the_text():
    spec = {"examples": [{"text": "Win!", "label": "SPAM"}]}
    classes = {"spam": "unwanted", "ham": None}
    extractor_of(spec, classes=classes, instruction="Sort mail.").transform(["Hello"])
    assert prompts() == [
        "Sort mail.\nThe text belongs to one of these classes:\n- spam: unwanted\n- ham\n"
        "Reply with its name alone.\n\nText: Win!\nClass: spam\n\nText: Hello\nClass:"
    ]


def test_ratings_stay_numbers_in_order_through_rotations():
    X = extractor_of({"rotations": "all"}, classes=[3, 2, 1], ordered=True).transform(["a 2"])
    assert (X.classes, X.ordered, len(prompts())) == ([3, 2, 1], True, 3)
    assert_allclose(X[0, 0], [-3, -1, -3])


def test_views_are_columns_of_one_load():
    views = {"plain": "Text: {question}", "lettered": {"score": "letters"}}
    extractor = extractor_of({"views": views}, {"model": "n"}, classes=CLASSES)
    X = extractor.set_params(keep_loaded=False).transform(TEXTS[:2])
    assert X.models == extractor.model_names == ["m:plain", "m:lettered", "n"]
    assert X.sources == extractor.sources == ["m", "m", "n"]
    assert len({backend for backend, _ in Reader.log}) == 2
    assert extractor.ask(TEXTS[:2], ["m"]).models == X.models[:2]
    assert extractor.ask(TEXTS[:2], ["n", "m:plain"]).models == ["n", "m:plain"]


def test_a_pair_is_judged_in_both_orders_and_the_swap_is_undone():
    extractor = extractor_of(backend=Judge, pairwise=True)
    X = extractor.transform(PAIRS)
    assert (X.models, X.sources, X.classes) == (["m:AB", "m:BA"], ["m", "m"], ["A", "B", "tie"])
    assert_allclose(np.exp(X.values[0]), [[0.8, 0.1, 0.1], [0.5, 0.4, 0.1]])
    assert_allclose(np.exp(X.values[1]), [[0.4, 0.5, 0.1], [0.1, 0.8, 0.1]])
    assert_allclose(extractor.report_["position_bias"], 0.3)


def test_a_pair_may_have_its_own_verdicts_and_no_tie():
    X = extractor_of(backend=Judge, pairwise=True, classes=["old", "new"]).transform(PAIRS)
    assert X.answers.tolist() == [["old", "old"], ["new", "new"]]
    assert not any("tie" in prompt for prompt in prompts())


def test_a_reward_model_runs_once_per_pair_and_has_no_position_bias():
    extractor = extractor_of(backend=Reward, pairwise=True)
    X = extractor.transform([{"question": "?", "options": ["abc", "a"]}])
    assert_allclose(X.values[0], [[3, 1, 2 - math.log(2)]] * 2)
    assert extractor.report_["prompts_run"].sum() == 1
    assert_allclose(extractor.report_["position_bias"], 0)


def test_a_fitted_classifier_joins_the_pool_and_survives_cloning():
    bayes = make_pipeline(CountVectorizer(), MultinomialNB()).fit(["spam", "ham"], ["Spam", "Ham"])
    pool = LogitExtractor(
        [{"model": "m", "backend": Reader}, {"model": bayes, "name": "bayes"}],
        classes=CLASSES,
        keep_loaded=True,
        progress=False,
    )
    assert_allclose(np.exp(clone(pool).transform(["spam"])[0, "bayes"]), [2 / 3, 1 / 3, 0])
    pipeline = make_pipeline(pool, BPEnsembleClassifier())
    assert cross_val_score(pipeline, TEXTS, LABELS, cv=2, error_score="raise").min() == 1
    pool.transform(["spam"])
    bayes.fit(["spam", "ham"], ["ham", "spam"])  # A cached score would now be stale.
    assert pool.transform(["spam"]).answers.tolist() == [["spam", "ham"]]


def test_a_classifier_that_does_not_fit_the_task_is_named():
    bayes = make_pipeline(CountVectorizer(), MultinomialNB())
    with pytest.raises(ValueError, match=r"Model 'Pipeline'.*not fitted"):
        LogitExtractor([bayes], classes=CLASSES).fit()
    bayes.fit(["spam", "ham"], ["spam", "eggs"])
    with pytest.raises(ExtractionError, match="the class 'eggs'"):
        LogitExtractor([bayes], classes=CLASSES).transform(["spam"])
    with pytest.raises(ExtractionError, match="Give the extractor classes"):
        LogitExtractor([bayes]).transform(PAIRS)


@pytest.mark.parametrize(
    ("asked", "shown"),
    [
        ({"question": "Which is true?", "options": ["sky is blue", "grass is red"]}, False),
        ({"question": " which is  TRUE?", "options": ["snow is hot", "Sky is blue"]}, False),
        ({"question": "Which is true?", "options": ["ice is cold", "grass is red"]}, True),
        ({"question": "Which is false?", "options": ["sky is blue", "grass is red"]}, True),
    ],
)
def test_a_question_is_left_out_of_its_own_examples(asked, shown):
    examples = [
        {"question": "Who?", "options": ["me", "you"], "answer": 1},
        {"question": "Which is true?", "options": ["sky is blue", "grass is red"], "answer": 0},
    ]
    extractor_of({"examples": examples, "rotations": "all"}).transform([asked])
    assert [(p.count("is B\n"), p.count("is A\n")) for p in prompts()] == [(1, shown)] * 2


@pytest.mark.parametrize(
    ("task", "row", "label"),
    [({"classes": CLASSES}, {"question": "Win!"}, "spam"), ({"pairwise": True}, PAIRS[0], "A")],
)
def test_a_text_or_pair_is_left_out_of_its_own_examples(task, row, label):
    spec = {"examples": [{**row, "answer": label}]}
    extractor_of(spec, **task).transform([row, {**row, "question": "Another"}])
    assert {prompt.count(row["question"]) for prompt in prompts()} == {1}


def test_an_estimate_runs_nothing_and_foretells_the_report():
    extractor = extractor_of({"rotations": 2}, {"model": "n"}, classes=CLASSES)
    extractor.ask(TEXTS[:3], ["n"])
    Reader.log.clear()
    estimate = extractor.estimate(TEXTS[:5] * 2)
    assert not Reader.log
    extractor.transform(TEXTS[:5] * 2)
    foretold = estimate[["calls", "cached", "tokens"]].to_numpy()
    assert foretold[:, :2].tolist() == [[10, 0], [2, 3]]
    assert (foretold == extractor.report_[["prompts_run", "prompts_cached", "tokens"]]).all(
        axis=None
    )
    assert estimate["first_prompt"]["m"] == prompts()[0]


@pytest.mark.parametrize("params", [{}, {"classes": CLASSES}, {"pairwise": True}])
def test_no_rows_give_no_rows(params):
    extractor = extractor_of(**params)
    assert len(extractor.transform([])) == extractor.estimate([])["calls"].sum() == 0


@pytest.mark.parametrize(
    ("spec", "params", "rows", "message"),
    [
        ({}, {}, TEXTS, "no 'options' column.*give classes"),
        ({}, {"classes": {"a", "b"}}, TEXTS, "Give a list"),
        ({}, {"classes": ["a"]}, TEXTS, "at least two"),
        ({}, {"ordered": True}, TEXTS, "needs classes"),
        ({}, {"classes": CLASSES}, PAIRS, "Row 0 has options of its own"),
        ({}, {"classes": CLASSES}, ["a", None], "Row 1"),
        ({}, {"classes": CLASSES, "cross_score": True}, TEXTS, "for free-form"),
        ({}, {"pairwise": True}, TEXTS, "Row 0 has 0 options"),
        ({}, {"match": "text"}, TEXTS, "cannot write"),
        ({"score": "letters"}, {"classes": list(range(30))}, TEXTS, "only 26 letters"),
        ({"template": "{question} {first}"}, {"pairwise": True}, PAIRS, "lacks {second}"),
        ({"views": [{"chat": True}]}, {}, PAIRS, "list the model twice"),
        ({"views": [{"samples": 2}]}, {}, PAIRS, "needs score='generate'"),
        ({"backend": Reward, "views": [{}, {}]}, {}, PAIRS, "would only repeat it"),
        ({"samples": 2}, {}, PAIRS, "unknown setting 'samples'"),
        ({"examples": [{"text": "?", "label": "x"}]}, {"classes": CLASSES}, TEXTS, "example 0"),
    ],
)
def test_a_bad_task_is_named_before_any_model_runs(spec, params, rows, message):
    with pytest.raises(ValueError, match=message):
        extractor_of(spec, **params).transform(rows)
    assert not Reader.log
