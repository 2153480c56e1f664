"""Save with joblib, or in skbp's own format, which runs no code when loaded."""

import tempfile
from pathlib import Path

import joblib

from skbp import BPEnsembleClassifier, load_ensemble, save_ensemble
from skbp.datasets import load_demo_logits

X, y = load_demo_logits()
ensemble = BPEnsembleClassifier().fit(X[:200], y[:200])

with tempfile.TemporaryDirectory() as folder:
    joblib.dump(ensemble, Path(folder, "ensemble.joblib"))
    save_ensemble(Path(folder, "ensemble.skbp"), ensemble)
    print(joblib.load(Path(folder, "ensemble.joblib")).score(X[200:], y[200:]))
    print(load_ensemble(Path(folder, "ensemble.skbp")).score(X[200:], y[200:]))
