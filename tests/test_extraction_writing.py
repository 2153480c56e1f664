"""Written replies and cross-scoring, on a back end whose replies are known."""

import shutil
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbp import LogitExtractor, MissingAnswerWarning
from skbp._extraction.stopping import states_answer
from skbp.backends import Reply

QUESTIONS = ["Six times seven?", "Five plus two?"]
OPTIONS = [{"question": "Why?", "options": ["because", "why not"]}]


class Parrot:
    """Says what it was named, with a digit drawn from the seed in place of "#"."""

    draws: ClassVar[list] = []
    scored: ClassVar[list] = []

    def __init__(self, model):
        self.model = model

    def identity(self):
        return self.model

    def generate(self, requests):
        for position, draw in enumerate(requests):
            self.draws.append(draw)
            words = self.model.replace("#", str(draw.seed % 10)).split()
            kept = words[: draw.max_tokens]
            yield {position: Reply(" ".join(kept), kept != words, len(kept), 5)}

    def score(self, requests):
        for position, (_, labels) in enumerate(requests):
            self.scored.append(list(labels))
            yield {position: ([-len(label) for label in labels], 1)}


@pytest.fixture(autouse=True)
def empty_logs():
    Parrot.draws.clear()
    Parrot.scored.clear()


def pool(*specs, **params):
    specs = [spec if isinstance(spec, dict) else {"model": spec} for spec in specs]
    models = [{"backend": Parrot, **spec} for spec in specs]
    return LogitExtractor(models, **{"match": "number", "progress": False, **params})


def test_samples_become_shares_and_more_samples_pay_only_for_the_new_ones():
    few = pool({"model": "Answer: #", "samples": 3})
    few.transform(QUESTIONS)
    many = pool({"model": "Answer: #", "samples": 8})
    assert many.estimate(QUESTIONS)[["calls", "max_new_tokens"]].sum().tolist() == [10, 5120]
    X = many.transform(QUESTIONS)
    assert len({draw.seed for draw in Parrot.draws}) == len(Parrot.draws) == 16
    assert many.replies_.query("sample < 3")["reply"].tolist() == few.replies_["reply"].tolist()
    shares = many.replies_.query("row == 1")["answer"].value_counts(normalize=True)
    assert_allclose(np.exp(X[1, 0, : len(shares)]), shares[X.options[1]])
    assert X.free_form
    assert X.n_samples.tolist() == [[8], [8]]


@pytest.mark.parametrize("change", [{"seed": 1}, {"temperature": 0.2}, {"stop": False}])
def test_whatever_changes_a_reply_changes_the_key(change):
    for spec in ({}, change):
        pool({"model": "Answer: #", **spec}).transform(QUESTIONS)
    assert len(Parrot.draws) == 4


def test_a_better_parser_pays_nothing():
    with pytest.warns(MissingAnswerWarning, match="2 gave no clear answer"):
        assert not pool("perhaps 12 | perhaps 13").transform(QUESTIONS).answered.any()
    last_word = {"model": "perhaps 12 | perhaps 13", "parser": lambda reply: reply.split()[-1]}
    assert pool(last_word).transform(QUESTIONS).answers.tolist() == [["13"], ["13"]]
    assert len(Parrot.draws) == 2


def test_a_reply_is_reused_under_every_limit_that_it_fits():
    def asked(limit):
        extractor = pool({"model": "The answer is 42", "max_tokens": limit})
        extractor.transform(QUESTIONS[:1])
        return extractor.report_[["prompts_run", "cut_off", "missing"]].sum().tolist()

    with pytest.warns(MissingAnswerWarning, match="cut off .raise max_tokens"):
        found = [asked(limit) for limit in (3, 3, 9, 99, 4, 2)]
    assert found == [[1, 1, 1], [0, 1, 1], [1, 0, 0], [0, 0, 0], [0, 0, 0], [1, 1, 1]]


def test_writers_and_scorers_share_a_pool():
    writers = [{"model": reply, "score": "generate"} for reply in ("Answer: B", "Answer: because")]
    X = pool(*writers, {"model": "scorer", "score": "text"}, match=None).transform(OPTIONS)
    assert X.values.tolist() == [[[-np.inf, 0], [0, -np.inf], [-7, -7]]]
    assert X.n_samples.tolist() == [[1, 1, 0]]


def test_written_classes_and_verdicts_come_out_by_name():
    def answers(reply, rows, **task):
        return pool({"model": reply, "score": "generate"}, **task).transform(rows).answers.tolist()

    assert answers("The answer is HAM.", ["?"], classes=["spam", "ham"]) == [["ham"]]
    assert answers("The answer is A.", OPTIONS, pairwise=True) == [["A", "B"]]
    assert answers("The answer is C.", OPTIONS, pairwise=True) == [["tie", "tie"]]


class Believer(Parrot):
    """Gives the first label 60% or 80%, by its seed, whatever it says."""

    def generate(self, requests):
        for position, draw in enumerate(requests):
            self.draws.append(draw)
            first = 0.6 + 0.2 * (draw.seed % 2)
            belief = dict(zip(draw.labels, np.log([first, 1 - first]) - 7, strict=False))
            yield {position: Reply(self.model, belief=belief)}


BELIEVER = {"model": "Answer: B", "backend": Believer, "score": "generate", "samples": 4}


def test_the_beliefs_of_samples_are_averaged_and_a_swap_is_undone():
    X = pool(BELIEVER, pairwise=True).transform(OPTIONS)
    first = np.reshape([0.6 + 0.2 * (draw.seed % 2) for draw in Parrot.draws], (2, 4)).mean(axis=1)
    expected = [[first[0], 1 - first[0], 0], [1 - first[1], first[1], 0]]
    assert_allclose(np.exp(X.values[0]), expected)
    assert X.n_samples.tolist() == [[4, 4]]


def test_a_belief_serves_only_the_classes_that_it_is_about():
    spec = BELIEVER | {"template": "{question}", "samples": 1}
    for classes in (["x", "y"], ["z", "x"]):
        assert pool(spec, classes=classes).transform(["?"]).answers.item() == classes[0]


def test_the_stored_sample_of_beliefs_opens(tmp_path):
    shutil.copy(Path(__file__).parent / "frozen/beliefs/replies.sqlite", tmp_path)
    X = pool(BELIEVER, match=None, cache=tmp_path).transform(OPTIONS)
    assert not Parrot.draws
    assert_allclose(np.exp(X.values[0, 0]), [0.75, 0.25])


def test_every_writer_scores_every_candidate_once():
    extractor = pool("Answer: 1,200", "Answer: 1200", "Answer: 7", cross_score=True)
    assert extractor.estimate(QUESTIONS)["calls"].tolist() == [2] * 6
    X = extractor.transform(QUESTIONS)
    assert X.models[4:] == ["Answer: 7", "Answer: 7:scores"]
    assert X.sources[4:] == ["Answer: 7"] * 2
    assert Parrot.scored == [X.options[0]] * 6 == [["7", "1200"]] * 6
    assert X.values[0, 4:].tolist() == [[0, -np.inf], [-1, -4]]
    assert_array_equal(extractor.ask(QUESTIONS, ["Answer: 7:scores"]), X.values[:, 5:])
    assert extractor.estimate(QUESTIONS)["calls"].sum() == 0


def test_a_candidate_that_a_scorer_cannot_read_costs_only_that_answer():
    class Picky(Parrot):
        def score(self, requests):
            yield {0: ValueError("the unknown token"), 1: ([-1, -2], 1)}

    extractor = pool("Answer: 1", "Answer: 2", {"model": "m", "backend": Picky, "score": "text"})
    with pytest.warns(MissingAnswerWarning, match="1 of 2.*row 0: the unknown token"):
        assert extractor.transform(QUESTIONS).answered[:, 2].tolist() == [False, True]


def test_a_lone_candidate_is_not_scored():
    extractor = pool("Answer: 7", {"model": "judge", "score": "text"})
    assert extractor.transform(QUESTIONS).answers.tolist() == [["7", "7"]] * 2
    assert not Parrot.scored


def test_a_question_that_no_model_answered_has_no_candidates():
    with pytest.warns(MissingAnswerWarning, match="2 of 2"):
        X = pool("I cannot help with that.", cross_score=True).transform(QUESTIONS)
    assert (X.answered.any(), X.options.tolist()) == (False, [[], []])


def test_a_question_is_left_out_of_its_own_examples():
    examples = [{"question": QUESTIONS[0], "answer": 42, "reasoning": "Count them."}]
    pool({"model": "Answer: 1", "examples": examples}).transform(QUESTIONS)
    solved = "Answer: Count them. The answer is 42.\n"
    assert [solved in draw.prompt for draw in Parrot.draws] == [False, True]


def test_the_stored_sample_of_replies_opens(tmp_path):
    shutil.copy(Path(__file__).parent / "frozen/replies/replies.sqlite", tmp_path)
    extractor = pool({"model": "Answer: #", "samples": 2}, cache=tmp_path)
    extractor.transform(QUESTIONS)
    assert (len(Parrot.draws), extractor.replies_["answer"].tolist()) == (0, ["7", "0", "9", "2"])


@pytest.mark.parametrize(
    ("reply", "stops"),
    [
        ("6 x 7 = 42. So the answer is 42.\n", True),
        ("**The final answer is: B**\n", True),
        ("The answer is 42", False),
        ("The answer is:\n", False),
        ("The answer is not 41.\n", False),
        ("I wonder whether the answer is 41.\n", False),
        ("<think>The answer is 41.\n", False),
        ("<think>The answer is 41.\n</think>\n", False),
    ],
)
def test_writing_stops_only_at_a_plain_statement(reply, stops):
    assert states_answer(reply) == stops


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"samples": 0}, "samples is 0"),
        ({"samples": 2, "temperature": 0}, "all samples are the same"),
        ({"max_tokens": 1.5}, "positive integer"),
        ({"parser": "last"}, "a function"),
        ({"rotations": 2}, "rotations apply neither"),
        ({"score": "text"}, "some model must write"),
    ],
)
def test_a_bad_way_of_writing_is_named(spec, message):
    with pytest.raises(ValueError, match=message):
        pool({"model": "m", **spec}).transform(QUESTIONS)


def test_cross_scoring_needs_a_local_model(fake):
    with pytest.raises(ValueError, match="needs a local model"):
        LogitExtractor([fake.spec], match="text", cross_score=True).fit()
