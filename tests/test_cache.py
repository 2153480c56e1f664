"""The cache never loses work, and never serves a stale score."""

import os
import signal
import socket
import sqlite3
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV

from skbp import BPEnsembleClassifier, ExtractionError, LogitExtractor
from skbp._extraction.cache import ScoreCache
from skbp._extraction.shards import call_all

from .tiny_models import save_tiny_model

pytestmark = pytest.mark.slow


def run(spec, table, cache, **params):
    """Return the scores, and how many prompts were really run."""
    extractor = LogitExtractor([spec], cache=cache, progress=False, **params)
    return extractor.transform(table), extractor.report_["prompts_run"].item()


def test_only_new_questions_are_scored(tiny, questions, tmp_path):
    first, count = run(tiny("llama"), questions.iloc[[0, 1, 2, 0]], tmp_path)
    assert count == 3
    second, count = run({"model": tiny("llama"), "name": "renamed"}, questions[:5], tmp_path)
    assert count == 2
    assert_array_equal(first[:3], second[:3])


@pytest.mark.parametrize(
    "change",
    [
        {"dtype": "bfloat16"},
        {"chat": True},
        {"template": "{question} {options}"},
        {"score": "text"},
        {"examples": [{"question": "?", "options": ["a", "b"], "answer": 0}]},
    ],
)
def test_whatever_changes_a_score_changes_the_key(tiny, questions, tmp_path, change):
    run(tiny("llama"), questions[:3], tmp_path)
    assert run({"model": tiny("llama"), **change}, questions[:3], tmp_path)[1] == 3


@pytest.mark.parametrize("keep_loaded", [False, True])
def test_an_overwritten_checkpoint_gives_new_scores(questions, tmp_path, keep_loaded):
    folder = tmp_path / "model"
    extractor = LogitExtractor([save_tiny_model(folder, "llama")], keep_loaded=keep_loaded)
    before = extractor.transform(questions[:3])
    times = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    save_tiny_model(folder, "llama", seed=1)
    for path, time in times.items():  # As `cp -p` or a container image would leave them.
        os.utime(path, ns=(time, time))
    assert not np.allclose(extractor.transform(questions[:3]), before, atol=0.01)


def test_a_new_hub_revision_is_scored_anew(questions, tmp_path, monkeypatch, passes):
    run("google/flan-t5-small", questions[:2], tmp_path)
    monkeypatch.setattr("skbp_extractors.transformers_backend.hub_commit", lambda *_: "0" * 40)
    monkeypatch.setattr(
        "skbp_extractors.local.loading.load_model", lambda *_, **where: {}[where["revision"]]
    )
    with pytest.raises(ExtractionError, match="0" * 40):
        run("google/flan-t5-small", questions[:2], tmp_path)
    assert len(passes) == 4


@pytest.mark.parametrize("downloads_kept", [True, False])
def test_a_cached_run_needs_neither_the_hub_nor_torch(questions, tmp_path, downloads_kept):
    expected, _ = run("google/flan-t5-small", questions[:2], tmp_path, device="cpu")
    code = (
        "import sys, skbp; table = skbp.datasets.load_demo_questions()[:2];"
        f"params = dict(cache={str(tmp_path)!r}, device='cpu');"
        "X = skbp.LogitExtractor(['google/flan-t5-small'], **params).transform(table);"
        "print(X.values.sum(), 'torch' in sys.modules)"
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        if not downloads_kept:
            env |= {"HF_HUB_CACHE": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
        output = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert output.split() == [str(expected.values.sum()), "False"]


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes_where_it_stopped(tiny, questions, tmp_path, stop):
    code = f"""
        import os, signal, skbp
        from skbp_extractors.transformers_backend import TransformersBackend
        signal.signal(signal.SIGINT, signal.default_int_handler)
        score = TransformersBackend.score
        def doomed(self, requests):
            for number, batch in enumerate(score(self, requests)):
                if number == 7:
                    os.kill(os.getpid(), {int(stop)})
                yield batch
        TransformersBackend.score = doomed
        models = [{tiny("llama")!r}]
        extractor = skbp.LogitExtractor(models, cache={str(tmp_path)!r}, batch_tokens=1)
        extractor.transform(skbp.datasets.load_demo_questions()[:20])
    """
    assert subprocess.run([sys.executable, "-c", textwrap.dedent(code)]).returncode != 0
    resumed, count = run(tiny("llama"), questions[:20], tmp_path)
    assert count == 13
    assert_allclose(resumed, run(tiny("llama"), questions[:20], None)[0], atol=1e-4)


def test_a_failure_is_never_cached(tiny, questions, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(
            "skbp_extractors.transformers_backend.TransformersBackend.score",
            lambda _, requests: [dict.fromkeys(range(len(requests)), ([np.nan] * 4, 1))],
        )
        with pytest.warns(UserWarning, match=r"3 of 3 answers are missing.*float32"):
            run(tiny("llama"), questions[:3], tmp_path, on_error="missing")
    assert run(tiny("llama"), questions[:3], tmp_path)[1] == 3


def test_processes_share_one_cache(tmp_path):
    code = (
        "from skbp._extraction.cache import ScoreCache; import os; cache = ScoreCache({!r})\n"
        "for i in range(100): cache.write({{bytes([{}, i]): ([-1.0], i), b'all': ([-2.0], 1)}})"
    )
    with ProcessPoolExecutor(3, get_context("spawn")) as workers:
        list(workers.map(exec, [code.format(str(tmp_path), writer) for writer in range(3)]))
    with closing(ScoreCache(tmp_path)) as cache:
        assert len(list(cache.read([bytes([w, i]) for w in range(3) for i in range(100)]))) == 300


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"not a database" * 100, "is damaged.*Move that file"),
        (lambda data: data[:5000], "is damaged"),
        ("UPDATE scores SET score = zeroblob(40)", "fails its checksum"),
        ("PRAGMA user_version = 99", "newer skbp"),
    ],
)
def test_a_damaged_cache_is_named_and_left_alone(tiny, questions, tmp_path, damage, message):
    run(tiny("llama"), questions[:3], tmp_path)
    file = tmp_path / "scores.sqlite"
    if callable(damage):
        file.write_bytes(damage(file.read_bytes()))
    else:
        with closing(sqlite3.connect(file)) as database, database:
            database.execute(damage)
    damaged = file.read_bytes()
    with pytest.raises(ExtractionError, match=f"scores.sqlite.*{message}"):
        run(tiny("llama"), questions[:3], tmp_path, on_error="missing")
    assert file.read_bytes() == damaged


def test_shards_that_run_at_once_never_share_a_back_end():
    together, used = threading.Barrier(2, timeout=30), []

    class Waiting:
        def score(self, requests):
            used.append(self)
            together.wait()
            yield dict.fromkeys(range(len(requests)), ([0.0], 1))

    with joblib.parallel_config(backend="threading"):
        list(call_all(Waiting(), "score", lambda _: ("?", "A"), 2, 2, threading.Event()))
    assert used[0] is not used[1]


def test_threads_each_get_their_own_model(tiny, questions):
    with joblib.parallel_config(backend="threading"):
        sharded, _ = run(tiny("llama"), questions, None, n_jobs=2)
    assert_allclose(sharded, run(tiny("llama"), questions, None)[0], atol=1e-4)


def test_extraction_and_a_search_run_on_a_dask_cluster(tiny, questions, tmp_path):
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        X, count = run(tiny("llama"), questions, tmp_path, n_jobs=2)
        assert list(client.run(lambda: "torch" in sys.modules).values()) == [True, True]
        search = GridSearchCV(
            BPEnsembleClassifier(), {"gamma": [2, 4]}, n_jobs=2, error_score="raise"
        )
        assert search.fit(X, X.values[:, 0].argmax(axis=1)).best_score_ > 0.8
    assert (count, run(tiny("llama"), questions, tmp_path)[1]) == (300, 0)
    assert_allclose(X, run(tiny("llama"), questions, None)[0], atol=1e-4)
