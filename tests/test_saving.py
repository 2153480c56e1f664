import io
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, PredefinedSplit, RepeatedKFold
from sklearn.pipeline import make_pipeline

import skbp
from skbp import BPEnsembleClassifier, LogitExtractor, ReadError, load_ensemble, save_ensemble

ESTIMATORS = [
    BPEnsembleClassifier(domains="infer"),
    BPEnsembleClassifier(fusion="paper"),
    skbp.BestSingleClassifier(),
    skbp.LogPoolClassifier(),
    skbp.MajorityVoteClassifier(),
    skbp.MeanProbabilityClassifier(),
    skbp.CascadeClassifier(LogitExtractor(["a"]), costs=np.array([1, 2, 3])),
    skbp.AnswerSetClassifier(),
    skbp.AbstainingClassifier(error_rate=0.3),
    make_pipeline(skbp.PoolSelector(2), BPEnsembleClassifier()),
]


class PublicOnly(pickle.Unpickler):
    """Loads a pickle only if it would survive a move of every private module."""

    def find_class(self, module, name):
        public = (module, name) == ("skbp._pickles", "blank")
        assert public or module.startswith("numpy") or name == "Pipeline", (module, name)
        return super().find_class(module, name)


def copies(thing, folder):
    save_ensemble(folder / "saved", thing)
    return PublicOnly(io.BytesIO(pickle.dumps(thing))).load(), load_ensemble(folder / "saved")


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
def test_both_formats_hold_plain_state_under_public_names(estimator, demo, tmp_path):
    X, y = demo
    letters = np.array(list("ABCD"))[y]
    expected = estimator.fit(X, letters).predict_proba(X)
    for copy in copies(estimator, tmp_path):
        assert_array_equal(copy.predict_proba(X), expected)
        assert_array_equal(copy.predict(X), estimator.predict(X))
        assert repr(copy) == repr(estimator)


def test_the_other_classes_too(questions, demo, tmp_path):
    inferrer, bare = skbp.DomainInferrer().fit(questions), questions.drop(columns="domain")
    for copy in copies(inferrer, tmp_path):
        assert copy.transform(bare).equals(inferrer.transform(bare))
    comparison = skbp.compare(*demo)
    assert [str(copy) for copy in copies(comparison, tmp_path)] == [str(comparison)] * 2


def test_a_newer_release_is_refused(demo, tmp_path, monkeypatch):
    model = BPEnsembleClassifier().fit(*demo)
    with monkeypatch.context() as patch:
        patch.setattr("skbp._data.stored.STATE_FORMAT", 99)
        dump = pickle.dumps(model)
        save_ensemble(tmp_path / "state", model)
    with monkeypatch.context() as patch:
        patch.setattr("skbp._storage.ensemble_file.ENSEMBLE_FORMAT", 99)
        save_ensemble(tmp_path / "container", model)
    with pytest.raises(ValueError, match="newer skbp"):
        pickle.loads(dump)
    for name in ("state", "container"):
        with pytest.raises(ReadError, match="newer skbp"):
            load_ensemble(tmp_path / name)


@pytest.mark.parametrize("name", ["os.system", "read_questions", "datasets", "__class__"])
def test_a_file_can_name_only_our_classes(tmp_path, name):
    document = json.dumps({"class": name, "state": {"dict": []}}).encode()
    np.savez(tmp_path / "e.npz", ensemble=np.frombuffer(document, np.uint8))
    with pytest.raises(ReadError, match="which this skbp lacks"):
        load_ensemble(tmp_path / "e.npz")


@pytest.mark.parametrize(
    "setting",
    [
        {"trust_remote_code": True},
        {"base_url": "http://127.0.0.1:1"},
        {"backend": "other"},
        {"extra_body": {"user": "x"}},
        {"adapter": "someone/else"},
        {"a_setting_of_a_later_release": 1},
        {"views": {"plain": "{question}", "other": {"trust_remote_code": True}}},
    ],
)
def test_settings_that_act_on_the_world_need_trust(tmp_path, setting):
    save_ensemble(tmp_path / "e", LogitExtractor([{"model": "a", **setting}]))
    with pytest.raises(ReadError, match="--trust"):
        load_ensemble(tmp_path / "e")
    assert load_ensemble(tmp_path / "e", trust=True).models == [{"model": "a", **setting}]


def test_settings_that_only_prompt_a_model_need_no_trust(tmp_path):
    spec = {"model": "a", "chat": True, "trust_remote_code": False, "views": {"v": {"seed": 1}}}
    save_ensemble(tmp_path / "e", LogitExtractor([spec]))
    assert load_ensemble(tmp_path / "e").models == [spec]


@pytest.mark.parametrize(
    "splitter", [GroupKFold(3), RepeatedKFold(n_repeats=2, random_state=1), PredefinedSplit([0, 1])]
)
def test_a_splitter_is_saved_by_its_settings(tmp_path, splitter):
    save_ensemble(tmp_path / "e", skbp.CascadeClassifier(cv=splitter))
    assert repr(load_ensemble(tmp_path / "e").cv) == repr(splitter)


@pytest.mark.parametrize(
    ("thing", "message"),
    [
        (LogisticRegression(), "The estimator cannot be saved: it holds a LogisticRegression"),
        (make_pipeline(LogisticRegression()), "A step of the Pipeline"),
        (
            skbp.CascadeClassifier(LogitExtractor([{"model": "a", "parser": str.strip}])),
            r"LogitExtractor.models\['parser'\] cannot be saved: it holds the function strip",
        ),
        (skbp.Logits([[[0.0]]], options=[["a"]], match=len), "Logits.match cannot be saved"),
    ],
)
def test_code_is_refused_by_the_parameter_that_holds_it(tmp_path, thing, message):
    (tmp_path / "e").write_text("kept")
    with pytest.raises(ValueError, match=rf"{message}.*joblib\.dump"):
        save_ensemble(tmp_path / "e", thing)
    assert (tmp_path / "e").read_text() == "kept"


def test_a_damaged_estimator_is_refused(demo, tmp_path):
    model = BPEnsembleClassifier().fit(*demo)
    model.tables_["domain"] = model.tables_["domain"][:1]
    with pytest.raises(ValueError, match="damaged"):
        copies(model, tmp_path)[1].predict(demo[0])
