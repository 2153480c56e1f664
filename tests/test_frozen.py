"""Stored files must open whole in every release. Never rewrite tests/frozen; add to it."""

import json
import shutil
from pathlib import Path

import joblib
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skbp

FROZEN = Path(__file__).parent / "frozen"
ANSWERS = json.loads((FROZEN / "answers.json").read_text())


def test_the_logits_file():
    X, y = skbp.read_logits(FROZEN / "logits.npz")
    assert y.tolist() == [*ANSWERS["gold"], pd.NA]
    assert X.ids.tolist() == ANSWERS["ids"]
    assert (X.models[1], X.answered[0].tolist()) == ("google/flan-t5-large", [True, False, True])
    assert (X.domain[1], X.has_option[2].sum(), len(set(X.text_hashes))) == (None, 3, 12)
    assert_array_equal(X, joblib.load(FROZEN / "objects.joblib")["logits"])


def test_the_joblib_dump():
    objects = joblib.load(FROZEN / "objects.joblib")
    X, classifiers = objects["logits"], objects["classifiers"]
    for name, expected in ANSWERS["probabilities"].items():
        assert_allclose(classifiers[name].predict_proba(X), expected, atol=1e-7, err_msg=name)
    assert classifiers["learned"].predict(X).tolist() == ANSWERS["letters"]
    assert classifiers["cascade"].explain(X).calls.tolist() == ANSWERS["models_used"]
    assert classifiers["abstaining"].predict_or_abstain(X).tolist() == ANSWERS["abstaining"]
    assert objects["selector"].transform(X).shape[1] == 2
    assert objects["extractor"].fit().models == [ANSWERS["spec"]]
    filled = objects["inferrer"].transform(ANSWERS["new_questions"])
    assert filled["domain"].tolist() == ANSWERS["domains"]
    assert_allclose(objects["comparison"].table["accuracy"], ANSWERS["accuracies"])


def test_the_saved_ensemble():
    X, _ = skbp.read_logits(FROZEN / "logits.npz")
    pipeline = skbp.load_ensemble(FROZEN / "ensemble.skbp")
    assert_allclose(pipeline.predict_proba(X), ANSWERS["saved"], atol=1e-7)
    sets = pipeline[1].predict_set(pipeline[0].transform(X))
    assert sets.sum(axis=1).tolist() == ANSWERS["sets"]


def test_the_cache(tmp_path):
    cache = shutil.copytree(FROZEN / "cache", tmp_path / "cache")
    extractor = skbp.LogitExtractor([ANSWERS["spec"]], cache=cache, device="cpu")
    assert_allclose(extractor.transform(ANSWERS["questions"]), ANSWERS["cached"], atol=1e-8)
    assert extractor.report_["prompts_run"].item() == 0


@pytest.mark.parametrize("kind", ["logits", "votes", "free_form", "classes", "ordered"])
def test_an_ensemble_of_each_kind_in_format_2(kind):
    folder = FROZEN / "format_2/ensembles"
    expected = json.loads((folder / "predictions.json").read_text())[kind]
    X, _ = skbp.read_logits(folder / f"{kind}.npz")
    ensemble = skbp.load_ensemble(folder / f"{kind}.skbp")
    assert ensemble.predict(X).tolist() == expected["answers"]
    assert_allclose(ensemble.predict_proba(X), expected["probabilities"], atol=1e-6)


@pytest.mark.parametrize(("kind", "file"), [("ensemble", "with_text"), ("student", "student")])
def test_what_learned_from_texts_in_format_3(kind, file):
    stored = json.loads((FROZEN / "format_3/with_text.json").read_text())
    model = skbp.load_ensemble(FROZEN / f"format_3/{file}.skbp")
    X = skbp.Logits.from_answers(stored["votes"], classes=model.classes_, texts=stored["texts"])
    assert_allclose(model.predict_proba(X), stored[kind], atol=1e-4)


def test_the_joblib_dump_in_format_3():
    stored = json.loads((FROZEN / "format_3/with_text.json").read_text())
    objects = joblib.load(FROZEN / "format_3/objects.joblib")
    X, crowd = objects["logits"], objects["crowd"]
    assert (X.texts.tolist(), X.picked[:2].tolist()) == (stored["texts"], ["random", None])
    assert_allclose(objects["student"].predict_proba(X), stored["student"], atol=1e-4)
    assert_allclose(crowd.predict_proba(objects["crowd_logits"]), objects["crowd_probabilities"])
