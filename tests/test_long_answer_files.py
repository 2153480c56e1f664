"""Long answers in tables, on the command line and from models that skbp runs."""

import numpy as np
import pandas as pd
import pytest

import skbp
from skbp.backends import Reply

from .commands import rows
from .sentences import mappings, sentences

ANSWERS, RIGHT, QUESTIONS, PLACES = sentences(60)
WORKED = ANSWERS + "\nQuestion 2: what now? The answer is 7."


def long_table(answers=ANSWERS, **columns):
    table = answers.assign(id=range(60), question=QUESTIONS)
    table = table.melt(["id", "question"], var_name="model", value_name="response")
    return table.assign(**{name: np.asarray(x).T.ravel() for name, x in columns.items()})


def read(table, tmp_path, **settings):
    table.to_csv(tmp_path / "table.csv", index=False)
    return skbp.read_answers(tmp_path / "table.csv", **settings)


@pytest.mark.parametrize("cells", [RIGHT, RIGHT * 1, np.where(RIGHT, "yes", "no")])
def test_beside_a_quality_replies_stay_whole(cells, tmp_path):
    X, y = read(long_table(WORKED, quality=cells), tmp_path)
    assert X.answers.tolist() == WORKED.to_numpy().tolist()
    assert y.tolist() == mappings(WORKED, RIGHT).tolist()


def test_replies_are_cut_down_only_if_most_state_an_answer(tmp_path):
    assert read(long_table(), tmp_path)[0].answers.tolist() == ANSWERS.to_numpy().tolist()
    stating = long_table(ANSWERS + " The answer is 7.")
    assert read(stating, tmp_path)[0].options[0] == ["7"]
    assert len(read(stating, tmp_path, match="whole")[0].options[0]) == 5


def test_a_quality_of_the_question_is_no_verdict(tmp_path):
    table = long_table().assign(quality=lambda t: t["id"] % 3, gold=PLACES * 5)
    assert read(table, tmp_path, match="contains")[1].tolist() == PLACES


def test_a_bad_quality_is_refused_with_its_place(tmp_path):
    table = long_table(grade=RIGHT.astype(object))
    table.loc[3, "grade"] = "so-so"
    with pytest.raises(skbp.ReadError, match=r"line 5: 'so-so' is no quality"):
        read(table, tmp_path, columns={"quality": "grade"})


def test_logits_files_with_grades_and_judges_join(tmp_path):
    X, y = read(long_table(quality=RIGHT * 2.5, judge_score=RIGHT * 7), tmp_path)
    for name, part in (("a", slice(30)), ("b", slice(30, None))):
        skbp.write_logits(tmp_path / f"{name}.npz", X[part], y[part])
    joined, grades = skbp.read_logits(tmp_path / "a.npz", tmp_path / "b.npz")
    assert grades.tolist() == y.tolist()
    np.testing.assert_array_equal(joined.values, X.values)


def test_the_command_line_keeps_answers_whole_and_remembers_the_judge(run):
    noisy = RIGHT + np.random.RandomState(0).rand(60, 5)
    table = long_table(WORKED, quality=RIGHT * 1, stars=noisy)
    table.to_csv("checked.csv", index=False)
    table.drop(columns="quality").to_csv("new.csv", index=False)
    run("fit checked.csv --column judge_score=stars -o e.skbp")
    predicted = pd.DataFrame(rows(run("predict e.skbp new.csv")))
    X, _ = skbp.read_answers("checked.csv", columns={"judge_score": "stars"})
    model = skbp.load_ensemble("e.skbp")
    assert model.models_[-1] == "stars"
    assert predicted["answer"].tolist() == model.predict(X).tolist()
    confidence = predicted["probability"].astype(float)
    np.testing.assert_allclose(confidence, model.predict_confidence(X), atol=1e-6)
    checked = rows(run("predict e.skbp checked.csv"))
    for row, verdicts in zip(checked, mappings(WORKED, RIGHT), strict=True):
        assert verdicts[row["answer"]] == any(verdicts.values()) == float(row["probability"])
    assert len(skbp.review_sheet(model, skbp.Task("checked.csv"), size=5))


def test_models_write_whole_answers_and_a_reward_model_scores_them():
    class Writer:
        def __init__(self, model):
            self.model = model

        def identity(self):
            return self.model

        def generate(self, requests):
            for k, draw in enumerate(requests):
                assert draw.stop is None
                row = next(row for row, text in enumerate(QUESTIONS) if text in draw.prompt)
                yield {k: Reply(f"<think>Hmm.</think>{WORKED[self.model][row]}")}

    class Reward:
        def __init__(self, model):
            pass

        def identity(self):
            return "reward"

        def classify(self, items):
            for k, item in enumerate(items):
                yield {k: ([any(map(x.__contains__, PLACES)) - 1.0 for x in item.labels], 1)}

    specs = [{"model": name, "backend": Writer} for name in ANSWERS]
    specs.append({"model": "reward", "backend": Reward})
    extractor = skbp.LogitExtractor(specs, match="whole", cache=None, progress=False)
    X, y = extractor.transform(QUESTIONS), mappings(WORKED, RIGHT)
    assert X.answers[:, :5].tolist() == WORKED.to_numpy().tolist()
    model = skbp.BPEnsembleClassifier().fit(X[:30], y[:30])
    assert model.score(X[30:], y[30:]) == RIGHT[30:].any(axis=1).mean()
