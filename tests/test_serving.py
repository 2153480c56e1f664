"""Warm use: threads, devices side by side, and the FastAPI example."""

import gc
import runpy
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from numpy.testing import assert_allclose
from skbp_extractors.local import loading
from sklearn.pipeline import make_pipeline

from skbp import BPEnsembleClassifier, ExtractionError, LogitExtractor, save_ensemble

pytestmark = pytest.mark.slow
ROW = {"question": "Why?", "options": ["this", "that"]}


@pytest.fixture(scope="module")
def fitted(tiny, questions):
    extractor = LogitExtractor([tiny("llama"), tiny("t5")], cache=None, progress=False)
    pipeline = make_pipeline(extractor, BPEnsembleClassifier())
    return pipeline.fit(questions[:20], questions["answer"][:20])


@pytest.fixture
def loaded(monkeypatch):
    """Record every model that is loaded, and the number of tokens in each of its passes."""
    models, load = [], loading.load_model

    def watched(*arguments, **keywords):
        model, tokenizer = load(*arguments, **keywords)
        models.append(fed := [])
        embeddings = model.get_input_embeddings()
        embeddings.register_forward_hook(lambda _, x, __: fed.append(x[0].numel()))
        return model, tokenizer

    monkeypatch.setattr(loading, "load_model", watched)
    return models


def test_threads_share_a_cold_pipeline_and_load_each_model_once(fitted, questions, loaded):
    rows = [questions[number : number + 1] for number in range(20, 44)]
    expected = fitted.predict_proba(questions[20:44])
    loaded.clear()
    extractor = LogitExtractor(fitted[0].models, keep_loaded=True, progress=False)
    with ThreadPoolExecutor(8) as threads:
        found = list(threads.map(make_pipeline(extractor, fitted[1]).predict_proba, rows))
    assert_allclose(np.concatenate(found), expected, atol=1e-4)
    assert len(loaded) == 2


def test_a_warm_question_is_one_pass_and_no_garbage_collection(tiny, loaded, monkeypatch):
    extractor = LogitExtractor([tiny("llama")], keep_loaded=True, progress=False)
    extractor.transform([ROW])
    loaded[0].clear()
    monkeypatch.setattr(gc, "collect", lambda: pytest.fail("it collected garbage"))
    extractor.transform([{**ROW, "question": "How?"}])
    assert [len(passes) for passes in loaded] == [1]


def test_the_class_list_is_encoded_once(tiny, loaded):
    classes = [f"class {number}" for number in range(26)]
    spec = {"model": tiny("llama"), "score": "letters"}
    extractor = LogitExtractor([spec], classes=classes, keep_loaded=True, progress=False)
    extractor.transform(["Loaded?"])
    one_prompt = extractor.report_["tokens"].item()
    loaded[0].clear()
    extractor.transform([f"{number}" for number in range(20)])
    assert sum(loaded[0]) < 3 * one_prompt < extractor.report_["tokens"].item() / 5


def on_devices(act, devices):
    class OnADevice:
        def __init__(self, model, *, device):
            self.model, self.device = model, device

        def identity(self):
            return self.model

        def score(self, requests):
            for position in range(len(requests)):
                act(self.model, self.device)
                yield {position: ([-1.0, -2.0], 1)}

    models = [{"model": name, "backend": OnADevice} for name in "abcd"]
    return LogitExtractor(models, device=devices, progress=False)


def test_devices_are_dealt_out_and_each_runs_one_model_at_a_time():
    together, ran = threading.Barrier(2, timeout=30), []

    def act(model, device):
        ran.append((device, model))
        together.wait()

    on_devices(act, ["cuda:0", "cuda:1"]).transform([ROW])
    assert sorted(ran[:2]) == [("cuda:0", "a"), ("cuda:1", "b")]
    assert sorted(ran[2:]) == [("cuda:0", "c"), ("cuda:1", "d")]


def test_an_error_on_another_device_is_raised_here():
    def act(model, device):
        if model == "b":
            raise MemoryError("it is full")

    with pytest.raises(ExtractionError, match="'b' failed: it is full"):
        on_devices(act, ["cuda:0", "cuda:1"]).transform([ROW])


def test_the_fastapi_example(fitted, tmp_path, loaded):
    example = runpy.run_path(str(Path(__file__).parents[1] / "examples/serve_with_fastapi.py"))
    save_ensemble(tmp_path / "ensemble.skbp", fitted)
    client = TestClient(example["create_app"](tmp_path / "ensemble.skbp"))
    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(lambda _: client.post("/answer", json=ROW).json(), range(4)))
    assert len(loaded) == 2
    (expected,) = fitted.predict_proba([{**ROW, "domain": None}])
    best = {
        "answer": ROW["options"][expected.argmax()],
        "probability": pytest.approx(expected.max()),
    }
    assert replies == [best] * 4
    refused = client.post("/answer", json={**ROW, "options": ["a"] * 27})
    assert (refused.status_code, "27 options" in refused.text) == (422, True)
