"""The domain survives scikit-learn's machinery. If it were lost, accuracy would be a coin toss."""

import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import optuna
import pytest
from numpy.testing import assert_allclose
from optuna_integration import OptunaSearchCV
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

import skbp
from skbp import BPEnsembleClassifier, LogitExtractor, log_loss_scorer

from .synthetic import pool, specialists


@pytest.fixture(params=["learned", "paper"])
def ensemble(request):
    return BPEnsembleClassifier(fusion=request.param)


def test_without_the_domain_the_specialists_are_a_coin_toss(ensemble):
    X, y = specialists()
    assert cross_val_score(ensemble, X.values, y).mean() < 0.6


def test_cross_val_predict(ensemble):
    X, y = specialists()
    probabilities = cross_val_predict(ensemble, X, y, method="predict_proba")
    assert (probabilities.argmax(axis=1) == y).mean() > 0.95


@pytest.mark.slow
def test_grid_search_in_two_processes(ensemble):
    grid = {"gamma": [2, 4], "t_soft": [2, 3], "t_sharp": [0.5], "theta_confidence": [0.6, 0.8]}
    search = GridSearchCV(ensemble, grid, n_jobs=2, cv=3, error_score="raise").fit(*specialists())
    assert search.cv_results_["mean_test_score"].min() > 0.95


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration(ensemble, method):
    calibrated = CalibratedClassifierCV(ensemble, method=method).fit(*specialists())
    assert calibrated.score(*specialists(seed=1)) > 0.95


@pytest.mark.filterwarnings("ignore:OptunaSearchCV is experimental")
def test_optuna(ensemble):
    X, y = specialists()

    def objective(trial):
        model = clone(ensemble).set_params(gamma=trial.suggest_float("gamma", 2, 8))
        return cross_val_score(model, X, y, cv=3).mean()

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=3)
    assert study.best_value > 0.95
    search = OptunaSearchCV(ensemble, skbp.search_space(), n_trials=3, cv=3, random_state=0).fit(
        X, y
    )
    assert search.best_score_ > 0.95
    assert search.score(*specialists(seed=1)) > 0.95


def test_the_scorer_copes_with_a_fold_that_lacks_a_class():
    X, y = pool(200)
    order = np.argsort(y)
    scores = cross_val_score(
        BPEnsembleClassifier(), X[order], y[order], cv=KFold(8), scoring=log_loss_scorer
    )
    assert (scores > -np.log(4)).all()


@pytest.fixture
def raw(tiny, questions, tmp_path):
    """Real models, with gold answers that follow one model in science and the other elsewhere."""
    extractor = LogitExtractor(
        [tiny("llama"), tiny("gpt2")], cache=tmp_path / "cache", progress=False
    )
    table = questions.assign(domain=np.where(questions.index % 2, "odd", "even"))
    votes = extractor.transform(table).values.argmax(axis=2)
    disagree = votes[:, 0] != votes[:, 1]
    y = votes[np.arange(len(table)), table.index % 2]
    return make_pipeline(extractor, BPEnsembleClassifier()), table[disagree], y[disagree]


def test_a_pipeline_from_raw_questions_scores_each_once(raw, passes):
    pipeline, table, y = raw
    assert cross_val_score(pipeline, table, y, cv=KFold(3)).mean() > 0.9
    assert cross_val_score(pipeline, table.drop(columns="domain"), y, cv=KFold(3)).mean() < 0.7
    assert passes == []


def test_a_saved_pipeline_holds_no_weights_and_works_in_a_new_process(raw, tmp_path):
    pipeline, table, y = raw
    pipeline.set_params(logitextractor__keep_loaded=True, logitextractor__cache=None).fit(table, y)
    joblib.dump((pipeline, table), tmp_path / "dump")
    assert b"torch" not in (tmp_path / "dump").read_bytes()
    assert (tmp_path / "dump").stat().st_size < Path(
        pipeline[0].models[0], "model.safetensors"
    ).stat().st_size
    code = "import joblib; p, t = joblib.load('dump'); joblib.dump(p.predict_proba(t), 'out')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    probabilities = joblib.load(tmp_path / "out")
    assert_allclose(probabilities, pipeline.predict_proba(table), atol=1e-4)
    assert (probabilities.argmax(axis=1) == y).mean() > 0.9


@pytest.mark.parametrize("scoring", ["accuracy", log_loss_scorer])
def test_cross_validation_where_few_questions_have_a_fifth_option(shared, tiny, scoring):
    table = skbp.read_questions(shared / "samples/questions/arc_easy.jsonl")
    table = table[(table.index < 60) | (table["options"].map(len) != 4)]
    table = table.sort_values("options", key=lambda column: column.map(len), kind="stable")
    pipeline = make_pipeline(LogitExtractor([tiny("llama"), tiny("t5")]), BPEnsembleClassifier())
    scores = cross_val_score(
        pipeline, table, table["answer"], cv=KFold(3), scoring=scoring, error_score="raise"
    )
    assert np.isfinite(scores).all()


class OnTables(ClassifierMixin, BaseEstimator):
    """Feeds ordinary classifiers' log-probabilities to the real class."""

    def __init__(self, fusion="learned"):
        self.fusion = fusion

    def fit(self, X, y):
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, gold = np.unique(y, return_inverse=True)
        self.members_ = [
            make_pipeline(StandardScaler(), LogisticRegression(C=C)).fit(X, gold)
            for C in (0.1, 1, 10)
        ]
        self.ensemble_ = BPEnsembleClassifier(fusion=self.fusion).fit(self.logits(X), gold)
        return self

    def logits(self, X):
        return np.stack([member.predict_log_proba(X) for member in self.members_], axis=1)

    def predict_proba(self, X):
        check_is_fitted(self)
        return self.ensemble_.predict_proba(self.logits(validate_data(self, X, reset=False)))

    def predict(self, X):
        check_is_fitted(self)
        return self.classes_[
            self.ensemble_.predict(self.logits(validate_data(self, X, reset=False)))
        ]


@estimator_checks.parametrize_with_checks([OnTables(), OnTables("paper")])
def test_the_estimator_checks_through_an_adapter(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "name", [name for name in skbp.__all__ if hasattr(getattr(skbp, name), "get_params")]
)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_the_checks_that_need_no_data(name, check):
    check(name, LogitExtractor(["a"]) if name == "LogitExtractor" else getattr(skbp, name)())
