"""The loops run as Python at first and compiled later, and no user can tell which it was."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skbp
from skbp import BPEnsembleClassifier, Logits
from skbp._method import compiled


def scores(n_models):
    """Float32 scores with absent options, zeros and silent models."""
    random = np.random.RandomState(0)
    y = random.randint(3, size=30)
    values = random.normal(size=(30, n_models, 4)) + 2 * np.eye(4)[y][:, None]
    values[::3, :, 3] = values[::4, 1, 0] = -np.inf
    values[::5, 0] = values[7] = np.nan
    return Logits(values.astype(np.float32), ["a", "b"] * 15), y


def votes(**task):
    random = np.random.RandomState(0)
    y = random.choice(["1", "2", "3"], 30)
    given = np.where(random.rand(30, 4) < 0.6, y[:, None], random.choice(["1", "2", None], (30, 4)))
    return Logits.from_answers(given.tolist(), **task), y


def both_ways(monkeypatch, X, y, **params):
    for work in (-np.inf, np.inf):
        monkeypatch.setattr(compiled, "_work", work)
        yield BPEnsembleClassifier(**params).fit(X, y).predict_proba(X)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::skbp.MissingAnswerWarning")
@pytest.mark.parametrize(
    ("data", "params"),
    [
        (scores(3), {}),
        ((scores(3)[0], None), {}),
        (scores(3), {"fusion": "paper", "gamma": 2.5, "smoothing": 0, "message_gain": 1}),
        (votes(classes=["1", "2", "3"], ordered=True), {}),
        (votes(), {}),
    ],
)
def test_python_and_compiled_code_give_the_same_bits(monkeypatch, data, params):
    assert_array_equal(*both_ways(monkeypatch, *data, **params))


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::skbp.MissingAnswerWarning")
def test_a_large_pool_differs_only_as_numpys_and_scipys_blas_may(monkeypatch):
    assert_allclose(*both_ways(monkeypatch, *scores(12), fusion="paper"), rtol=1e-12)


def test_a_large_fit_does_not_depend_on_the_work_before_it(monkeypatch, demo):
    X, y = demo
    X, y, results = np.tile(X.values, (12, 1, 1)), np.tile(y, 12), []
    for work in (0, np.inf):
        monkeypatch.setattr(compiled, "_work", work)
        results.append(BPEnsembleClassifier().fit(X, y).predict_proba(X))
    assert_array_equal(*results)


@pytest.mark.slow
def test_numba_waits_for_enough_work_and_needs_no_writable_folder(tmp_path):
    """Files stand where numba would make its folders, which stops even the superuser."""
    package = tmp_path / "skbp"
    shutil.copytree(
        Path(skbp.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in {file.parent for file in package.rglob("*.py")}:
        (blocked := folder / "__pycache__").touch()
    code = """
import sys, numpy, skbp, skbp.datasets
X, y = skbp.datasets.load_demo_logits()
skbp.BPEnsembleClassifier().fit(X, y).predict(X)
print(skbp.__file__, "numba" in sys.modules)
many = numpy.tile([0.0, 2.0], (100_000, 1, 1))
print(skbp.MeanProbabilityClassifier().fit(many).predict(many).min(), "numba" in sys.modules)
"""
    env = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True)
    assert output.split() == [str(package / "__init__.py"), "False", "1", "True"]
