"""The cascade, pool selection and the guarantees."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from skbp import (
    AbstainingClassifier,
    AnswerSetClassifier,
    BPEnsembleClassifier,
    CascadeClassifier,
    LogitExtractor,
    Logits,
    PoolSelector,
)

from .synthetic import pool

SKILLS = (1.2, 1.8, 1.4)


def test_the_cascade_keeps_to_its_tolerance_and_its_budget():
    X, y = pool(3000, SKILLS)
    new = pool(20_000, SKILLS, seed=1)
    whole = BPEnsembleClassifier().fit(X, y).score(*new)
    cascade = CascadeClassifier(tolerance=0.01).fit(X, y)
    assert cascade.order_.tolist() == [1, 2, 0]
    assert cascade.score(*new) > whole - 0.01
    assert cascade.models_used(new[0]).sum(axis=1).mean() < 2.2
    curve = cascade.curve(*new)
    assert curve["calls"].iloc[[0, -1]].tolist() == pytest.approx([1, 3])
    assert curve["accuracy"].iloc[-1] == pytest.approx(whole, abs=1e-3)
    chosen = curve[curve["threshold"] == cascade.threshold_].iloc[0]
    assert chosen["accuracy"] == pytest.approx(cascade.score(*new))

    thrifty = CascadeClassifier(costs={"m0": 1, "m1": 20, "m2": 2}, budget=4).fit(X, y)
    told = thrifty.explain(new[0])
    assert 3.5 < told.cost.mean() < 4.3
    assert_allclose(told.cost, told.models_used @ [1, 20, 2])
    assert_array_equal(told.vote >= 0, told.models_used)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"costs": [1, 2]}, "costs has 2"),
        ({"costs": [1, 0, 1]}, "'m1'"),
        ({"costs": {"m0": 1}}, "no entry for 'm1'"),
        ({"budget": 0.5}, "Raise the budget"),
    ],
)
@pytest.mark.parametrize("make", [CascadeClassifier, PoolSelector])
def test_bad_costs_are_named(make, params, message):
    with pytest.raises(ValueError, match=message):
        make(**params).fit(*pool(60))


def test_later_real_models_never_see_a_settled_question(questions, passes, monkeypatch):
    from skbp_extractors.local.packed_t5 import PackedT5Pass

    models = ["google/flan-t5-small", "google/flan-t5-base"]
    extractor = LogitExtractor(models, cache=None, keep_loaded=True, progress=False)
    table = questions[:130].copy()
    table.at[129, "options"] = [*table["options"][129], "none of these"]
    X = extractor.transform(table)
    cascade = CascadeClassifier(extractor, costs=[1, 3], budget=2.5).fit(
        X[:90], table["answer"][:90]
    )
    forwarded, forward = [], PackedT5Pass.__call__
    monkeypatch.setattr(
        PackedT5Pass,
        "__call__",
        lambda self, items: forwarded.extend(items) or forward(self, items),
    )
    passes.clear()
    live = cascade.explain(table[90:])
    used = cascade.models_used(X[90:])
    assert 0 < used[:, 1].sum() < 40
    assert len(forwarded) == used.sum()
    asked = {prompt.split("\n")[1] for model, prompt in passes if model == models[1]}
    assert asked == set("Question: " + table["question"][90:][used[:, 1]])
    assert_array_equal(live.models_used, used)
    stored = cascade.predict_proba(X[90:])
    assert_allclose(live.probabilities, stored, atol=1e-4)


def test_raw_questions_need_an_extractor_of_the_same_models(questions):
    with pytest.raises(ValueError, match="need an extractor"):
        CascadeClassifier().fit(*pool(60)).predict(questions)
    with pytest.raises(ValueError, match="same names"):
        CascadeClassifier(LogitExtractor(["other"])).fit(*pool(60)).predict(questions)


def test_a_models_zero_stays_a_zero_in_any_subset():
    X, y = pool(300, SKILLS)
    X.values[:, 1][X.values[:, 1] < 0] = -np.inf
    for model in (
        CascadeClassifier(budget=1),
        make_pipeline(PoolSelector(1), BPEnsembleClassifier()),
    ):
        assert (model.fit(X, y).predict_proba(X) > 0).all()


def test_an_absent_option_stays_absent_where_only_a_dropped_model_answered():
    X, y = pool(300, (1.8, 1.4, 0.1))
    question = X[[0]]
    question.values[:, :2], question.values[:, 2, 3] = np.nan, -np.inf
    model = make_pipeline(PoolSelector(2), BPEnsembleClassifier()).fit(X, y)
    with pytest.warns(UserWarning, match="No model answered"):
        assert_allclose(model.predict_proba(question), [[1 / 3, 1 / 3, 1 / 3, 0]])


def test_a_cascade_says_once_that_it_knows_none_of_the_domains(demo):
    X, y = demo
    cascade = CascadeClassifier().fit(X, y)
    with pytest.warns(UserWarning, match="Every domain") as caught:
        cascade.predict(Logits(X.values, [name.upper() for name in X.domain]))
    assert len(caught) == 1


@pytest.mark.parametrize("guarantee", [AnswerSetClassifier, AbstainingClassifier])
@pytest.mark.filterwarnings("ignore:.*too few")
def test_a_guarantee_takes_raw_questions_if_its_estimator_does(
    guarantee, questions, tiny, tmp_path
):
    extractor = LogitExtractor([tiny("llama"), tiny("gpt2")], cache=tmp_path, progress=False)
    table = questions[:80]
    X, y = extractor.transform(table), table["answer"].where(table.index > 4)
    for from_questions, from_logits in (
        (make_pipeline(extractor, BPEnsembleClassifier()), BPEnsembleClassifier()),
        (CascadeClassifier(extractor), CascadeClassifier()),
    ):
        live, stored = guarantee(from_questions).fit(table, y), guarantee(from_logits).fit(X, y)
        assert live.threshold_ == pytest.approx(stored.threshold_)
        assert_allclose(live.predict_proba(table), stored.predict_proba(X))


def test_complementary_models_beat_copies_of_the_best():
    X, y = pool(1000, (1.6, 1.3, 0.2))
    X = Logits(X.values[:, [0, 0, 2, 1]], models=["best", "copy", "noise", "other"])
    pipeline = make_pipeline(PoolSelector(2), BPEnsembleClassifier()).fit(X, y)
    assert pipeline[0].selected_models_ == ["best", "other"]
    assert_array_equal(pipeline.predict(X[:, ["other", "best"]]), pipeline.predict(X))


def test_under_a_budget_two_cheap_models_can_beat_one_dear():
    X, y = pool(1500, (1.5, 1.35, 1.35))
    selector = PoolSelector(None, costs=[10, 5, 5], budget=10).fit(X, y)
    assert selector.selected_.tolist() == [1, 2]


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_sets_cover_and_use_the_conformal_quantile(coverage):
    X, y = pool(10_000, (1.0, 0.8))
    fitted = BPEnsembleClassifier().fit(X[:1000], y[:1000])
    model = AnswerSetClassifier(fitted, coverage=coverage, prefit=True).fit(
        X[1000:4000], y[1000:4000]
    )
    assert model.predict_set(X[4000:])[np.arange(6000), y[4000:]].mean() == pytest.approx(
        coverage, abs=0.025
    )
    covered = model.predict_set(X[1000:4000])[np.arange(3000), y[1000:4000]].sum()
    assert 0 <= covered - np.ceil(3001 * coverage) <= 1


@pytest.mark.parametrize("n", [8, 20, 22, 24, 400])
@pytest.mark.filterwarnings("ignore:.*too few")
def test_an_absent_option_is_in_no_set(n):
    X, y = pool(n, n_options=5)
    model = AnswerSetClassifier().fit(X, np.minimum(y, 3))  # The last option is never gold.
    sets = model.predict_set(pool(30, n_options=3)[0])
    assert sets[:, :3].any()
    assert not sets[:, 3:].any()


def test_abstention_keeps_its_error_rate():
    model = AbstainingClassifier().fit(*pool(4000, (1.2, 1.0)))
    X, y = pool(10_000, (1.2, 1.0), seed=1)
    answers = model.predict_or_abstain(X)
    answered = np.not_equal(answers, None)
    assert 0.3 < answered.mean() < 0.9
    assert 0.04 < (answers != y)[answered].mean() < 0.1


def test_too_few_rows_for_a_guarantee_is_said():
    X, y = pool(16)
    with pytest.warns(UserWarning, match="8 calibration rows are too few"):
        assert AnswerSetClassifier().fit(X, y).predict_set(X).all()
    with pytest.warns(UserWarning, match="8 calibration rows are too few"):
        assert set(AbstainingClassifier().fit(X, y).predict_or_abstain(X)) == {None}
