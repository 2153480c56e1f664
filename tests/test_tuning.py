import numpy as np
import optuna
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbp import BPEnsembleClassifier, Logits, LogPoolClassifier, log_loss_scorer, tune

from .scripted import scripted
from .synthetic import pool
from .tasks import KINDS, spying

every_kind = pytest.mark.parametrize("task", KINDS.values(), ids=KINDS)


def test_tuning_reports_on_rows_that_the_search_never_saw():
    spy = spying()
    X, y = pool(200)
    found = tune(Logits(X.values, ids=range(200)), y, estimator=spy, n_trials=3)
    reported = set(spy.log[-1][1].ids)
    assert len(reported) == 50
    assert not any(reported & set(fitted.ids) for fitted, _ in spy.log)
    assert not any(reported & set(scored.ids) for _, scored in spy.log[1:-1])
    assert found.best_params.items() <= found.estimator.get_params().items()


def test_tuning_repairs_a_bad_setting_in_the_users_own_study(tmp_path):
    X, y = pool(400, (1.2, 1.0, 0.8))
    study = optuna.create_study(
        storage=f"sqlite:///{tmp_path}/study.db",
        direction="maximize",
        sampler=optuna.samplers.RandomSampler(0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )
    published = BPEnsembleClassifier(fusion="paper", message_gain=1.0)
    found = tune(X, y, estimator=published, n_trials=12, study=study)
    assert found.score < found.untuned_score / 2
    assert any(trial.state.name == "PRUNED" for trial in study.trials)
    with pytest.raises(ValueError, match="other rows"):
        tune(X, y, study=study, random_state=1)


def test_tuning_pins_and_narrows():
    space = {
        "gamma": 2.0,
        "t_soft": (3, 4),
        "max_iter": (1, 3),
        "check_nodes": ("margin", "domain"),
        "fusion": optuna.distributions.CategoricalDistribution(["paper"]),
    }
    found = tune(*pool(80), space=space, n_trials=4, cv=2)
    tried = found.study.trials_dataframe()
    assert "params_gamma" not in tried
    assert tried["params_t_soft"].between(3, 4).all()
    assert set(tried["params_max_iter"]) <= {1, 2, 3}
    model = found.estimator
    assert (model.gamma, model.check_nodes, model.fusion) == (2.0, ("margin", "domain"), "paper")
    with pytest.raises(ValueError, match="another metric or space"):
        tune(*pool(80), space={"gamma": 3.0}, study=found.study)
    for bad, message in [({"gama": 1}, "'gama'"), ({"gamma": (4, 1)}, "low, high")]:
        with pytest.raises(ValueError, match=message):
            tune(*pool(80), space=bad)


def test_tuning_keeps_groups_together_and_learns_from_unlabelled_rows():
    (X, y), spy = pool(120), spying()
    X, y = Logits(X.values, ids=range(120)), [*y[:90], *[None] * 30]
    tune(X, y, estimator=spy, n_trials=1, groups=np.arange(120) // 4, cv=GroupKFold(3))
    assert len(spy.log) == 5
    for fitted, scored in spy.log:
        assert not set(fitted.ids // 4) & set(scored.ids // 4)
        assert fitted.ids.max() == 119 > 90 > scored.ids.max()


@pytest.mark.parametrize("kind", ["votes", "classes", "free-form"])
def test_tuning_a_pipeline_asks_each_model_each_question_once(kind):
    extractor, questions, y, asked = scripted(kind, 60)
    pipeline = make_pipeline(extractor, BPEnsembleClassifier())
    space = {"gamma": 2.0, "bpensembleclassifier__t_soft": (3, 4)}
    found = tune(questions, y, estimator=pipeline, space=space, n_trials=2, cv=2)
    assert len(asked) == len(set(asked)) == 180
    assert found.estimator[-1].gamma == 2.0 < found.estimator[-1].t_soft
    by_hand = pipeline.set_params(**found.best_params).fit(questions, y)
    assert (found.estimator.predict_proba(questions) == by_hand.predict_proba(questions)).all()
    with pytest.raises(ValueError, match="make_pipeline"):
        tune(questions, y)
    with pytest.raises(ValueError, match="ends with one"):
        tune(questions, y, estimator=make_pipeline(extractor, LogPoolClassifier()))


@every_kind
def test_tuning_works_on_every_kind(task):
    X, y = task()
    found = tune(X, y, n_trials=2, cv=2, metric="accuracy")
    assert found.score > 0.5
    assert np.mean(found.estimator.predict(X) == y) > 0.5


@every_kind
def test_the_scorer_reads_any_labels_and_any_input_of_a_pipeline(task):
    X, y = task()
    model = LogPoolClassifier().fit(X, y)
    names = [model.classes_.tolist()] * len(X) if X.options is None else X.options
    columns = [row.index(gold) if gold in row else -1 for row, gold in zip(names, y, strict=True)]
    expected = np.log(model.predict_proba(X)[np.arange(len(X)), columns])
    assert log_loss_scorer(model, X, y) == pytest.approx(expected.mean())
    assert log_loss_scorer(model, X, [None, *y[1:]]) == pytest.approx(expected[1:].mean())

    questions = pd.DataFrame({"question": [f"Question {row}?" for row in range(len(X))]})
    look_up = FunctionTransformer(lambda table: X[table.index.to_numpy()])
    search = GridSearchCV(make_pipeline(look_up, model), {}, scoring=log_loss_scorer, cv=KFold(2))
    search.set_params(error_score="raise").fit(questions, y)
    assert log_loss_scorer(search, questions, y) == pytest.approx(expected.mean())


def test_the_scorer_takes_classifiers_from_elsewhere():
    X, y = pool(100)
    features, names = X.values.reshape(100, -1), np.array(["spam", "ham", "eggs", "tea"])[y]
    model = LogisticRegression().fit(features, names)
    expected = metrics.log_loss(names, model.predict_proba(features))
    assert log_loss_scorer(model, features, names) == pytest.approx(-expected)
