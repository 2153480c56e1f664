import numpy as np
import optuna
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics

import skbp
from skbp import BPEnsembleClassifier, Logits, compare, tune

from .synthetic import pool


class Spy(BPEnsembleClassifier):
    """Records the ids of every fit, and those scored after it."""

    log = None

    def fit(self, X, y=None):
        self.fitted_on = X
        return super().fit(X, y)

    def predict_proba(self, X):
        Spy.log.append((self.fitted_on, X))
        return super().predict_proba(X)


@pytest.fixture
def spy():
    Spy.log = []
    return Spy()


def test_baselines_do_what_their_names_say():
    values = np.log([[[0.4, 0.35, 0.25], [0.4, 0.35, 0.25], [0.01, 0.98, 0.01]]])
    assert skbp.MajorityVoteClassifier().fit(values).predict(values) == [0]
    assert skbp.MajorityVoteClassifier().fit(values[:, 1:]).predict(values[:, 1:]) == [1]
    mean = skbp.MeanProbabilityClassifier().fit(values).predict_proba(values)
    assert_allclose(mean, np.exp(values).mean(axis=1))
    X, y = pool(8000, (1.0, 1.5, 0.7))
    X.values[:, 1] *= 2
    assert_allclose(skbp.LogPoolClassifier().fit(X, y).weights_, [1, 0.5, 1], atol=0.08)
    best = skbp.BestSingleClassifier().fit(X, y)
    assert best.ranking_.tolist() == [1, 0, 2]
    assert_allclose(best.temperatures_, [1, 2, 1], atol=0.1)


def test_the_table_agrees_with_scikit_learn_and_scipy(demo):
    X, y = demo
    result = compare(X, y)
    p, row = result.probabilities["ensemble"], result.table.loc["ensemble"]
    right, best = p.argmax(axis=1) == y, X[:, result.best_model].argmax(axis=1) == y
    assert row["accuracy"] == right.mean()
    assert row["log_loss"] == pytest.approx(metrics.log_loss(y, p))
    assert row["brier"] == pytest.approx(4 * metrics.mean_squared_error(np.eye(4)[y], p))
    interval = stats.ttest_rel(right * 1.0, best * 1.0).confidence_interval()
    assert_allclose(row[["gain_low", "gain_high"]], interval)
    assert result.by_domain.loc["history", "ensemble"] == right[X.domain == "history"].mean()
    assert result.by_regime["questions"].sum() == 300
    assert "ensemble beats the best model" in str(result)


def test_repeats_never_straddle_a_split_nor_narrow_the_interval(spy):
    X, y = pool(90)
    rows = np.tile(np.arange(90), 3)
    ids, texts = (
        [*range(90), *range(90), *range(100, 190)],
        [*range(90), *range(100, 190), *range(90)],
    )
    repeated = Logits(X.values[rows], ids=ids, text_hashes=texts)
    table = compare(repeated, y[rows], estimators={"spy": spy}).table
    assert len(spy.log) == 5
    for fitted, scored in spy.log:
        assert not set(fitted.values[:, 0, 0]) & set(scored.values[:, 0, 0])
    once = compare(X.values, y).table
    assert_allclose(table.loc["model 2", "gain_low"], once.loc["model 2", "gain_low"])


def test_compare_counts_what_it_leaves_out_and_keeps_clashing_names_apart():
    X, y = pool(60)
    X = Logits(X.values, models=["ensemble", "questions", "b"])
    result = compare(X, [None, None, *y[2:]])
    assert "2 questions" in str(result)
    assert result.models == ["ensemble (model)", "questions", "b"]
    with pytest.raises(ValueError, match="lower cv"):
        compare(X[:3], y[:3])


def test_missing_answers_are_shown_beside_the_verdict():
    X, y = pool(100)
    assert "answer" not in str(compare(X, y))
    X.values[::2, 0] = np.nan
    result = compare(X, y)
    assert result.table["answered"][:2].tolist() == [0.5, 1.0]
    assert "answered" in str(result)
    assert "missing answers count as guesses" in result.verdict


def test_tuning_reports_on_rows_that_the_search_never_saw(spy):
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
