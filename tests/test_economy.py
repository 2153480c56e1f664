"""The cascade and pool selection."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

from skbp import (
    AnswerSetClassifier,
    BPEnsembleClassifier,
    CascadeClassifier,
    LabelWarning,
    LogitExtractor,
    Logits,
    LogPoolClassifier,
    PoolSelector,
)
from skbp._data.logits import replaced
from skbp._estimators.economy.pool import answers_from
from skbp._estimators.economy.savings import estimate_savings
from skbp._estimators.training import all_rows

from .scripted import KINDS, scripted, written
from .synthetic import pool, specialists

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
    report = thrifty.explain(new[0])
    assert 3.5 < report.cost.mean() < 4.3
    assert_allclose(report.cost, report.models_used @ [1, 20, 2])
    assert_array_equal(report.vote >= 0, report.models_used)


@pytest.mark.parametrize("n_unlabelled", [0, 1500])
def test_with_100_labels_the_tolerance_holds_and_unlabelled_rows_save_calls(n_unlabelled):
    skills, quick = (2.0, 1.8, 1.6, 1.5), LogPoolClassifier()
    new, losses, calls = pool(10_000, skills, seed=99), [], []
    for seed in range(10):
        X, y = pool(100 + n_unlabelled, skills, seed=seed)
        y = np.where(np.arange(len(y)) < 100, y, None)
        cascade = CascadeClassifier(ensemble=quick).fit(X, y)
        losses.append(quick.fit(X, y).score(*new) - cascade.score(*new))
        calls.append(cascade.models_used(new[0]).mean())
    assert np.sum(np.array(losses) > 0.002) <= 1
    assert np.mean(calls) < (0.75 if n_unlabelled else 0.95)


@pytest.mark.filterwarnings("ignore::skbp.LabelWarning")
def test_any_accepted_answer_counts_for_the_selector_and_the_cascade():
    right = np.random.RandomState(0).rand(300, 7) < [0.6, 0.6, 0.6, 0.6, 0.6, 0.6, 0.92]
    answers = np.where(right, [*"aaaaaa", "a long one"], [*"bcdefgh"])
    X, y = Logits.from_answers(answers, match="exact"), [["a", "a long one"]] * 300
    assert PoolSelector(1).fit(X, y).selected_.tolist() == [6]
    cascade = CascadeClassifier(budget=1).fit(X, y)
    assert cascade.curve(X, y)["accuracy"].iloc[0] == pytest.approx(right[:, 6].mean())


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


@pytest.mark.slow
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


@pytest.mark.parametrize("make", [CascadeClassifier, PoolSelector])
def test_a_splitter_gets_the_groups_and_a_failed_fit_leaves_nothing(make):
    X, y = pool(90)
    groups, held_out = np.arange(90) // 10, []

    class Recording(LogPoolClassifier):
        def fit(self, X, y):
            held_out.append(90 - len(X))
            assert set(np.unique(X.groups, return_counts=True)[1]) == {10}
            return super().fit(X, y)

    model = make(ensemble=Recording(), cv=GroupKFold(9)).fit(X, y, groups=groups)
    assert max(held_out) == 10
    with pytest.raises(ValueError, match="Raise the budget"):
        model.set_params(budget=0.5).fit(X, y, groups=groups)
    with pytest.raises(NotFittedError):
        getattr(model, "transform", getattr(model, "predict", None))(X)


def test_a_large_pool_takes_few_fits_of_the_users_own_ensemble():
    X, y = pool(400, [0.2] * 37 + [1.0, 2.0, 1.5])
    sizes = []

    class Counting(LogPoolClassifier):
        def fit(self, X, y):
            sizes.append(X.shape[1])
            return super().fit(X, y)

    cascade = CascadeClassifier(ensemble=Counting()).fit(X, y)
    assert cascade.order_[:3].tolist() == [38, 39, 37]
    assert sorted(cascade.order_) == list(range(40))
    assert [stage.n_models_ for stage in cascade.ensembles_] == cascade.stages_.tolist()
    assert sum(sizes) < 12 * 40
    sizes.clear()
    assert PoolSelector(ensemble=Counting()).fit(X, y).selected_.tolist() == [37, 38, 39]
    assert len(sizes) == 3 * 5 * 3


def test_a_search_finds_specialists_and_contrarians_among_mediocre_models():
    X, y = specialists()
    noise = np.random.RandomState(1).normal(size=(300, 8, 4))
    values = np.concatenate([noise + 1.3 * np.eye(4)[y][:, None], X.values], axis=1)
    assert set(PoolSelector(2).fit(Logits(values, X.domain), y).selected_) & {8, 9}
    votes = np.column_stack([values[:, :8].argmax(axis=2), (y + 1) % 4])
    assert CascadeClassifier().fit(Logits.from_answers(votes, classes=range(4)), y).order_[0] == 8


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_the_cascade_and_the_selector_on_written_answers(kind):
    X, y = written(kind, 2400, (0.5, 0.85, 0.8, 0.75, 0.4))
    fit, new = slice(600), slice(600, None)
    whole = BPEnsembleClassifier().fit(X[fit], y[fit]).score(X[new], y[new])
    cascade = CascadeClassifier(tolerance=0.01).fit(X[fit], y[fit])
    report = cascade.explain(X[new])
    assert np.mean(cascade.predict(X[new]) == y[new]) > whole - 0.015
    assert report.calls.mean() < 3.3
    assert_array_equal(report.logits.answered, report.models_used)
    assert_allclose(report.probabilities.sum(axis=1), 1)
    # Votes stop in blocks, so a budget between two blocks must not be rounded up.
    thrifty = CascadeClassifier(budget=1.6).fit(X[fit], y[fit])
    assert thrifty.explain(X[new]).cost.mean() <= 1.6
    assert PoolSelector(3).fit(X[fit], y[fit]).selected_.tolist() == [1, 2, 3]


def test_a_model_that_is_always_wrong_is_not_chosen_for_being_predictable():
    X, y = written("free-form", 300, (0.0, 0.6, 0.0, 0.0, 0.0, 0.0, 0.0))
    assert PoolSelector(1).fit(X, y).selected_.tolist() == [1]
    assert CascadeClassifier().fit(X, y).order_[0] == 1


def test_an_early_stage_never_sees_later_candidates():
    X, y = written("free-form", 300)
    cascade = CascadeClassifier(budget=1).fit(X, y)
    assert cascade.order_[0] == 0
    other = Logits.from_answers([[a, "x", "y"] for a in X.answers[:, 0]], models=X.models)
    assert_array_equal(cascade.predict(other), X.answers[:, 0])
    assert_allclose(cascade.predict_proba(other)[:, -1], cascade.predict_proba(X)[:, -1])


def test_a_model_that_scores_candidates_does_not_give_them_away():
    votes = Logits.from_answers([["1", "2"], [None, "2"]], models=["early", "late"])
    scores = np.where(votes.has_option, -1.0, -np.inf)[:, None]
    scorer = Logits(scores, models=["scorer"], options=votes.options, match=votes.match)
    heard = answers_from(np.concatenate([votes, scorer], axis=1), [0, 2])
    assert heard.answers.tolist() == [["1", "1"], [None, None]]
    assert heard.has_option.sum(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize("kind", KINDS)
def test_raw_questions_get_the_answers_that_stored_ones_do(kind):
    extractor, table, y, asked = scripted(kind, 200)
    X = extractor.transform(table)
    cascade = CascadeClassifier(extractor, tolerance=0.02).fit(X, y)
    asked.clear()
    live, stored = cascade.explain(table), cascade.explain(X)
    assert len(asked) == live.calls.sum() < X.answered.size
    assert_array_equal(live.logits.answers, stored.logits.answers)
    assert_allclose(live.probabilities[:, -1], stored.probabilities[:, -1])
    assert_array_equal(cascade.predict(table), cascade.predict(X))
    assert cascade.score(table, y) == cascade.score(X, y) > 0.75


@pytest.mark.parametrize("cross_score", [True, False])
def test_scoring_candidates_makes_no_later_model_write(cross_score, tmp_path):
    extractor, texts, y, asked = scripted("free-form", 120)
    if not cross_score:
        extractor.models[0]["score"] = "text"
    X = extractor.set_params(cross_score=cross_score, cache=tmp_path / "fit").transform(texts)
    cascade = CascadeClassifier(extractor, costs=[0.1, 1, 1], tolerance=0.02).fit(X, y)
    assert cascade.stages_.tolist() == ([2, 4, 6] if cross_score else [1, 2, 3])
    asked.clear()
    extractor.set_params(cache=tmp_path / "predict")
    live, stored = cascade.explain(texts), cascade.explain(X)
    assert len(asked) == X.n_samples[live.models_used].sum()
    assert not live.models_used.all()
    assert_array_equal(live.models_used, stored.models_used)
    assert_allclose(live.probabilities[:, -1], stored.probabilities[:, -1])


def test_a_model_that_only_scores_is_never_kept_alone():
    extractor, texts, y, _ = scripted("free-form", 60)
    extractor.models[0]["score"] = "text"
    X = extractor.transform(texts)
    assert PoolSelector(1, costs=[0.1, 1, 1], budget=1).fit(X, y).selected_models_ != ["0"]
    with pytest.raises(ValueError, match="the cheapest costs 1"):
        CascadeClassifier(costs=[0.1, 1, 1], budget=0.5).fit(X, y)


def test_both_orders_of_a_pair_are_one_call_and_give_a_guarantee_its_verdicts():
    class Judge:
        def __init__(self, model):
            self.model = model

        def identity(self):
            return self.model

        def score(self, requests):
            for k, (prompt, _) in enumerate(requests):
                lead = np.sign(prompt.index("poor") - prompt.index("fine")) * float(self.model)
                yield {k: (np.array([lead - 3, -lead - 3, -9]), 1)}

    y = np.array(["A", "B"])[np.random.RandomState(0).randint(2, size=60)]
    pairs = [
        {"question": f"Item {row}", "options": ["fine", "poor"][:: 1 if verdict == "A" else -1]}
        for row, verdict in enumerate(y)
    ]
    specs = [{"model": strength, "backend": Judge} for strength in "02"]
    extractor = LogitExtractor(specs, pairwise=True, cache=None, keep_loaded=True, progress=False)
    sets = AnswerSetClassifier(
        CascadeClassifier(extractor, costs={"0": 1, "2": 1}, tolerance=0.05)
    ).fit(pairs, y)
    assert sets.predict_set(pairs, as_labels=True) == [[verdict] for verdict in y]
    spent = sets.estimator_.explain(pairs)
    assert (spent.models_used == [False, False, True, True]).all()
    assert set(spent.calls) == set(spent.cost) == {1}


def test_views_are_bought_together_and_cost_once():
    X, y = pool(400, (1.2, 1.5, 1.2, 0.5))
    X = replaced(X, sources=["two", "one", "two", "weak"])
    assert PoolSelector(1).fit(X, y).selected_models_ == ["m0", "m2"]
    report = CascadeClassifier(costs={"two": 3, "one": 5, "weak": 5}, budget=3).fit(X, y).explain(X)
    assert (report.models_used == [True, False, True, False]).all()
    assert (set(report.calls), set(report.cost)) == ({1}, {3})
    with pytest.raises(ValueError, match="views of a model share one cost"):
        PoolSelector(costs=[1, 1, 1, 1]).fit(X, y)


def test_questions_that_the_first_model_skips_are_paid_for():
    X, y = pool(600, (2.5, 0.5))
    X.values[::4, 0] = np.nan
    cascade = CascadeClassifier(tolerance=0.2).fit(X, y)
    curve = cascade.curve(X, y).set_index("threshold")
    assert curve["calls"][cascade.threshold_] == cascade.explain(X).calls.mean() == 1.25


def test_savings_name_the_models_to_drop():
    X, y = pool(1200, (0.1, 1.6, 0.1, 1.6, 0.1))
    savings = estimate_savings(all_rows(X, y)[0], [1, 2, 1, 2, 4])
    assert (sorted(savings.keep), savings.drop) == (["m1", "m3"], ["m0", "m2", "m4"])
    assert savings.saved == pytest.approx(0.6)
    assert_allclose(savings.pools["accuracy"], savings.right.mean(axis=0))
    assert savings.cascade["cost"] < 5  # Of 10. Its margin may ask a little beyond the two.


def test_a_cascade_keeps_its_ensembles_width_and_passes_on_its_warnings():
    X, y = pool(300)
    cascade = CascadeClassifier(ensemble=BPEnsembleClassifier(n_options=5)).fit(X, y)
    assert cascade.explain(X).contributions.shape == (300, 3, 5)
    with pytest.warns(LabelWarning) as caught:
        CascadeClassifier().fit(X, np.roll(y, 1))
    assert len(caught) == 1
