"""Models that reason before they choose: what is gained by not parsing their replies.

python -m benchmarks.written_choices [local] [servers]. Servers need llama-server and ollama.
"""

import sys
import tempfile
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from skbp_extractors.local.language_model import LanguageModel
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_predict

from skbp import BPEnsembleClassifier, LogitExtractor
from skbp.datasets import load_demo_questions
from tests.llama_server import serving, serving_ollama, write_gguf

from .common import DATA, show

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LOCAL = [
    {"model": "google/flan-t5-small"},
    {"model": "google/flan-t5-base"},
    {"model": "HuggingFaceTB/SmolLM2-360M-Instruct", "chat": True},
]
INTENTS = ["card_arrival", "change_pin", "exchange_rate", "request_refund"]
WRITING = {"score": "generate", "max_tokens": 64}
N_ROWS = 100


def tasks():
    """Yield each task's name, its rows, their gold answers and the extractor's arguments."""
    questions = load_demo_questions().sample(N_ROWS, random_state=0)
    yield "Demo questions", questions, questions["answer"].to_numpy(), {}
    texts = pd.read_csv(DATA.parent / "labels/banking77_texts.csv")
    rows = texts[texts["category"].isin(INTENTS)].sample(N_ROWS, random_state=0)
    yield "Four intents", rows["text"].tolist(), rows["category"].to_numpy(), {"classes": INTENTS}


def measured(X, y):
    """Return the missing answers, the accuracy with those guessed, and the calibrated log loss."""
    gold = y.astype(int) if X.classes is None else np.array([*map(X.classes.index, y)])
    answered, chance = X.answered[:, 0], 1 / X.has_option.sum(axis=1)
    right = np.where(answered, X.values[:, 0].argmax(axis=1) == gold, chance)
    folds = KFold(5, shuffle=True, random_state=0)
    beliefs = cross_val_predict(BPEnsembleClassifier(), X, y, cv=folds, method="predict_proba")
    loss = log_loss(gold, beliefs, labels=range(beliefs.shape[1]))
    return (~answered).sum(), f"{100 * right.mean():.1f}", f"{loss:.3f}"


def local(cache):
    rows, reading, read_out = [], [], LanguageModel._beliefs

    def timed(*arguments):
        started = time.process_time()
        beliefs = read_out(*arguments)
        reading.append(time.process_time() - started)
        return beliefs

    for name, texts, y, task in tasks():
        for model in LOCAL:
            spec, started = model | WRITING, time.process_time()
            extractor = LogitExtractor([spec], cache=cache, progress=False, **task)
            with mock.patch.object(LanguageModel, "_beliefs", timed):
                beliefs = extractor.transform(texts)
            share = sum(reading) / (time.process_time() - started)
            reading.clear()
            # With a parser, the same cached replies are read as text.
            votes = extractor.set_params(models=[spec | {"parser": str}]).transform(texts)
            pairs = [
                f"{a} / {b}"
                for a, b in zip(*(measured(X, y) for X in (votes, beliefs)), strict=True)
            ]
            rows.append([name, model["model"].partition("/")[2], *pairs, f"{share:.0%}"])
            print(rows[-1], file=sys.stderr, flush=True)
    show(["Task", "Model", "Missing", "Accuracy", "Log loss", "Time in the read-out"], rows)


def labelled_by(server):
    """Return the replies that were cut off or unreadable, and the right answers."""
    _, texts, y, task = list(tasks())[-1]
    with server as url:
        spec = WRITING | {"model": "served", "base_url": url, "concurrency": 4, "timeout": 600}
        extractor = LogitExtractor([spec], cache=None, progress=False, **task)
        right = extractor.transform(texts).answers[:, 0] == y
    return [*extractor.report_[["cut_off", "no_answer"]].iloc[0], right.sum()]


def servers(folder):
    write_gguf(SMOL, path := Path(folder) / "model.gguf")
    rows = [
        ["llama.cpp", *labelled_by(serving("llama-server", path))],
        ["Ollama", *labelled_by(serving_ollama("ollama", path, 1024))],
    ]
    show(["Server", "Cut off", "No clear answer", f"Right, of {N_ROWS}"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    parts = {"local": local, "servers": servers}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](folder)
