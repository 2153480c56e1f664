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


def partly_labelled(quality):
    table = long_table(quality=quality)
    return table.assign(quality=table["quality"].where(table["id"] < 40))


@pytest.mark.parametrize("graded", [False, True])
def test_a_sheet_asks_for_a_verdict_on_each_reply_and_keeps_those_given(graded, run):
    quality = RIGHT ^ (np.arange(60) < 5)[:, None]
    quality = quality * 2.5 - 4 if graded else quality * 1
    partly_labelled(quality).to_csv("t.csv", index=False)
    run("fit t.csv -o e.skbp")
    run("predict e.skbp t.csv -o out.csv --review sheet.csv --review-size 60")
    sheet, truth = pd.read_csv("sheet.csv", dtype=object), mappings(ANSWERS, quality)
    assert sheet["reason"].str.startswith("doubts").any()
    assert "a grade for each reply" in run.errors
    for at, row in sheet[sheet["answer"].isna()].iterrows():
        own = {x: truth[int(row["id"])][reply] for x, reply in row["A":"E"].dropna().items()}
        right = ", ".join(x.lower() for x in own if own[x]) or "None"
        sheet.loc[at, "answer"] = " ".join(map(str, own.values())) if graded else right
    sheet.to_excel("filled.xlsx", index=False)
    # In a file of another order, the verdicts still reach the replies that they were given to.
    pd.read_csv("t.csv").sort_values(["id", "response"]).to_csv("t.csv", index=False)
    assert skbp.Task("t.csv", labels=["filled.xlsx"]).scores()[1].tolist() == truth.tolist()
    sheet.assign(answer="A" if graded else "Paris").to_csv("typed.csv", index=False)
    assert "line 2" in run("fit t.csv --labels typed.csv -o e.skbp", fails=True)


def test_a_right_answer_is_not_put_on_a_scale_of_grades():
    y = mappings(ANSWERS, RIGHT * 4 - 5)
    y[3] = ANSWERS.iloc[3, 0]
    with pytest.raises(ValueError, match="Row 3 names a right answer"):
        skbp.BPEnsembleClassifier().fit(skbp.Logits.from_answers(ANSWERS), y)


def test_gaps_in_the_verdicts_do_not_lower_a_score():
    X = skbp.Logits.from_answers(ANSWERS)
    whole = pd.DataFrame(RIGHT * 1.0, columns=X.models)
    gaps = whole.mask(np.random.RandomState(0).rand(*whole.shape) < 0.2)
    ensemble = skbp.BPEnsembleClassifier().fit(X, whole)
    assert ensemble.score(X, gaps) == pytest.approx(ensemble.score(X, whole), abs=0.04)
    result, judged = skbp.compare(X, gaps), gaps.notna().all(axis=1)
    assert result.n_picked > 10
    assert result.table["accuracy"][X.models].tolist() == pytest.approx(
        whole[judged].mean().tolist(), abs=0.04
    )
    with pytest.raises(ValueError, match="Judge all the answers to some questions"):
        skbp.compare(X, [dict([*row.items()][:1]) for row in mappings(ANSWERS, RIGHT)])


def test_an_answer_that_nobody_judged_is_not_called_wrong_unsaid(run):
    table = long_table(quality=RIGHT * 1)
    table["quality"] = table["quality"].where((table["id"] < 30) | (table["quality"] == 0))
    table.to_csv("t.csv", index=False)
    assert "or only partly judged" in run("compare t.csv")
    run("fit t.csv -o e.skbp")
    for row in rows(run("predict e.skbp t.csv")):
        at = int(row["id"])
        if at >= 30 and mappings(ANSWERS, RIGHT)[at][row["answer"]]:
            assert row["source"] == "ensemble"
            assert float(row["probability"]) > 0


@pytest.mark.parametrize(
    ("reply", "mark"), [("{}", "{}_quality"), ("{}_response", "{} Quality"), ("{}", "quality_{}")]
)
def test_a_wide_table_has_a_quality_for_each_model(reply, mark, tmp_path):
    marks = (RIGHT * 1).rename(columns=mark.format)
    X, y = read(ANSWERS.rename(columns=reply.format).join(marks), tmp_path)
    assert X.answers.tolist() == ANSWERS.to_numpy().tolist()
    assert y.tolist() == mappings(ANSWERS, RIGHT).tolist()


@pytest.mark.parametrize("mark", ["{}_score", "{}_passed", "grade_{}"])
def test_marks_of_answers_are_never_models(mark, tmp_path):
    marks = (RIGHT * 1).rename(columns=mark.format)
    with pytest.warns(skbp.ReadWarning, match="are left out"):
        assert read(ANSWERS.join(marks), tmp_path)[0].models == list(ANSWERS)


def test_one_odd_quality_does_not_cost_all_the_labels(tmp_path):
    table = long_table(quality=RIGHT.astype(object))
    table.loc[3, "quality"] = "partly"
    with pytest.raises(skbp.ReadError, match=r"line 5: 'partly' is no quality"):
        read(table, tmp_path)
    assert read(table, tmp_path, columns={"quality": []})[1] is None


@pytest.mark.parametrize("column", ["response", "prediction"])
def test_sentences_are_right_if_they_hold_a_short_gold(column, tmp_path):
    names = [f"Ann {a}{b}" for a in "BCDFGH" for b in ("ay", "ow", "ell", "orn", "ash")] * 2
    said = pd.DataFrame({x: [f"Most say that {y} {x} it long ago" for y in names] for x in "pq"})
    table = long_table(said, gold=np.column_stack([names] * 2))
    X, y = read(table.rename(columns={"response": column}), tmp_path)
    assert skbp.BPEnsembleClassifier().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    "replies",
    [
        ["    y = 1\n    return x + y", "\tif x:\n\t\treturn 1\n\treturn 2"],
        ["print(a * b)", "print(a / b)"],
        ["s[::-1]", "s[-1]"],
        ["ls -r", "ls -R"],
        ["I Don't Know", "Crazy Train"],
    ],
)
def test_code_and_titles_stay_as_written_and_apart(replies, tmp_path):
    table = pd.DataFrame({"id": 1, "model": ["a", "b"], "reply": replies, "quality": [1, 0]})
    table.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    assert skbp.read_answers(tmp_path / "t.jsonl")[0].answers.tolist() == [replies]


def test_losing_the_questions_after_the_fit_is_said():
    X, y = skbp.Logits.from_answers(ANSWERS, texts=QUESTIONS), mappings(ANSWERS, RIGHT)
    with pytest.warns(skbp.SkbpWarning, match="fitted with the questions' texts"):
        skbp.BPEnsembleClassifier().fit(X, y).predict(skbp.Logits.from_answers(ANSWERS))


@pytest.mark.parametrize("listed", [list, tuple, iter, lambda paths: [*map(str, paths)]])
def test_paths_may_come_in_a_list(listed, tmp_path):
    X, y = read(long_table(quality=RIGHT), tmp_path)
    paths = [tmp_path / "a.npz", tmp_path / "b.npz"]
    for path, part in zip(paths, (slice(30), slice(30, None)), strict=True):
        skbp.write_logits(path, X[part], y[part])
    assert skbp.read_logits(listed(paths))[1].tolist() == y.tolist()
    assert skbp.read_answers(listed([tmp_path / "table.csv"]))[1].tolist() == y.tolist()


@pytest.mark.parametrize("name", ["judge_score", "quality"])
def test_a_judge_s_number_for_a_system_is_its_verdict(name, run):
    table = long_table(a=RIGHT * 3, b=RIGHT * 2 + 1, human=RIGHT * 4)
    table = table.rename(columns={"model": "system"})
    table = table.melt([*table.columns.drop(["a", "b"])], var_name="judge", value_name="score")
    table.to_csv("plain.csv", index=False)
    table.rename(columns={"score": name}).to_csv("named.csv", index=False)
    assert run("rank named.csv") == run("rank plain.csv")
    assert "deprecated" not in run.errors


def test_who_gave_a_verdict_is_no_model(tmp_path):
    X, y = read(long_table(quality=RIGHT).assign(annotator="Kim"), tmp_path)
    assert X.models == list(ANSWERS)
    assert y.tolist() == mappings(ANSWERS, RIGHT).tolist()


@pytest.mark.parametrize("labels", [mappings(ANSWERS, RIGHT), PLACES])
def test_a_finished_file_is_wrong_where_no_answer_is_right(labels):
    X = skbp.Logits.from_answers(ANSWERS, match="contains")
    found = skbp.estimate_accuracy(skbp.BPEnsembleClassifier().fit(X, labels), X, labels)
    assert found.accuracy == pytest.approx(RIGHT.any(axis=1).mean())
    assert found.high < 1


@pytest.mark.parametrize("share", [0.05, 0.5, 0.9])
def test_odd_qualities_are_refused_however_many(tmp_path, share):
    table = long_table(quality=RIGHT * 1)
    odd = np.random.RandomState(0).rand(len(table)) < share
    table.assign(quality=np.where(odd, "(3)", table["quality"])).to_csv(
        tmp_path / "t.csv", index=False
    )
    with pytest.raises(skbp.ReadError, match=r"line \d+.*is no quality"):
        skbp.read_answers(tmp_path / "t.csv")
