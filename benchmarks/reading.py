"""Reading and labelling large tables of votes, beside pandas and a logistic regression.

Also how quickly files past the limits are refused, with the process's memory capped. Linux only.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import skbp

from .common import show

MEMORY_CAP = 2**29  # Beyond what importing skbp takes
CLASSES, MODELS = (
    ["account", "delivery", "fault", "payment", "returns"],
    [f"llm{k}" for k in range(6)],
)
FORMATS = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    ),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
}
_PEER = f"""
import sys, joblib, pandas as pd
model, table = joblib.load(sys.argv[1]), pd.read_csv(sys.argv[2])
p = model.predict_proba(table[{MODELS}])
answers = table[["id", "text"]].assign(answer=model.classes_[p.argmax(1)], probability=p.max(1))
answers.join(pd.DataFrame(p.round(8), columns=model.classes_)).to_csv(sys.argv[3], index=False)
"""
_REFUSED = """
import resource, time, skbp
read = skbp.{reader}
cap = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + {cap}
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
start = time.process_time()
try:
    read({path!r})
except skbp.ReadError as error:
    print(time.process_time() - start, "limit" in str(error) or "deeper" in str(error))
"""


def votes(n, seed=0):
    rng = np.random.RandomState(seed)
    gold, shape = rng.randint(len(CLASSES), size=(n, 1)), (n, len(MODELS))
    given = np.where(rng.rand(*shape) < 0.7, gold, rng.randint(len(CLASSES), size=shape))
    table = pd.DataFrame({"id": [f"m{k}" for k in range(n)]})
    table["text"] = [f"Order {k} has not come, and I was charged {k % 97} twice." for k in range(n)]
    table["label"] = np.array(CLASSES)[gold[:, 0]]
    return table.join(pd.DataFrame(np.array(CLASSES)[given], columns=MODELS))


def least_cpu(*calls, repeat=3):
    """Return each call's least processor time, over turns that alternate."""
    times = np.empty((repeat, len(calls)))
    for turn, k in np.ndindex(times.shape):
        start = time.process_time()
        calls[k]()
        times[turn, k] = time.process_time() - start
    return times.min(axis=0)


def reading(folder, n):
    rows, table = [], votes(n)
    for name, (write, read) in FORMATS.items():
        write(table, path := folder / f"votes.{name}")
        peer, listed, auto = least_cpu(
            lambda read=read, path=path: skbp.Logits.from_answers(
                read(path)[MODELS], classes=CLASSES
            ),
            partial(skbp.read_answers, path, classes=CLASSES),
            lambda path=path: skbp.Task(path, classes="auto").scores(),
        )
        rows.append([name, f"{peer:.2f} s", f"{listed / peer:.1f}", f"{auto / peer:.1f}"])
    show(["Format", "pandas and from_answers", "read_answers", 'Task(classes="auto")'], rows)


def process(*arguments):
    """Return the processor time and the peak memory, in MB, of a new Python process."""
    # A process inherits its parent's peak, so a small one stands between.
    code = "import os, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    code += "import resource; u = resource.getrusage(resource.RUSAGE_CHILDREN); "
    code += "print(u.ru_utime + u.ru_stime, u.ru_maxrss / 1024)"
    command = [sys.executable, "-c", code, sys.executable, *map(str, arguments)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return np.array(printed.split()[-2:], float)


def predicting(folder, n):
    checked, rows = votes(1000, seed=1), []
    skbp.save_ensemble(
        folder / "e.skbp", skbp.fit_ensemble(skbp.Task(checked, classes=CLASSES)).estimator
    )
    peer = make_pipeline(OneHotEncoder(), LogisticRegression())
    joblib.dump(peer.fit(checked[MODELS], checked["label"]), folder / "peer.joblib")
    for size in (n // 10, n // 2, n, 5 * n):
        votes(size).drop(columns="label").to_csv(path := folder / "new.csv", index=False)
        own = process("-m", "skbp", "predict", folder / "e.skbp", path, "-o", folder / "out.csv")
        other = process("-c", _PEER, folder / "peer.joblib", path, os.devnull)
        memory = [f"{x[1]:.0f} MB" for x in (own, other)]
        rows.append([f"{size:,}", f"{own[0]:.1f} s", f"{own[0] / other[0]:.2f}", *memory])
    show(["Rows", "skbp predict", "Ratio to the peer", "Peak memory", "The peer's"], rows)


def write_excesses(folder):
    """Yield the name, reader and path of a file past each limit."""
    with (folder / "large.csv").open("wb") as file:
        file.truncate(2**30 + 1)
    yield "A file over 1 GiB", "read_questions", folder / "large.csv"
    (folder / "swelling.csv.gz").write_bytes(gzip.compress(b"a" * 2**24) * 200)
    yield "A gzip file that unpacks to 3 GiB", "read_questions", folder / "swelling.csv.gz"
    archive = zipfile.ZipFile(folder / "swelling.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1)
    with archive, archive.open("logits.npy", "w", force_zip64=True) as member:
        for _ in range(65):
            member.write(bytes(2**24))
    yield "An archive that unpacks past 1 GiB", "read_logits", folder / "swelling.npz"
    (folder / "deep.json").write_text("[" * 10**7)
    yield "JSON nested ten million deep", "read_questions", folder / "deep.json"
    (folder / "options.json").write_text(json.dumps({"question": "?", "options": ["x"] * 10**6}))
    yield "A million options", "read_questions", folder / "options.json"
    (folder / "models.csv").write_text(
        "id,model,A,B\n" + "".join(f"{k},m{k},-1,-2\n" for k in range(10**5))
    )
    yield "100,000 models", "read_logits", folder / "models.csv"
    rows = [f'{k},m{k % 1000},"[-1,-2]"\n' for k in range(20_000)] + [f'x,m0,"{[-1] * 256}"']
    (folder / "sparse.csv").write_text("id,model,logits\n" + "".join(rows))
    yield "A small table that spans 5 billion scores", "read_logits", folder / "sparse.csv"


def refusing():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, reader, path in write_excesses(Path(folder)):
            code = _REFUSED.format(reader=reader, path=str(path), cap=MEMORY_CAP)
            seconds, by_limit = subprocess.check_output(
                [sys.executable, "-c", code], text=True
            ).split()
            rows.append([name, f"{float(seconds):.2f} s", "yes" if by_limit == "True" else "no"])
    show(["Input", "CPU time to refuse it", "The message names the limit"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    with tempfile.TemporaryDirectory() as name:
        reading(Path(name), parser.parse_args().rows)
        predicting(Path(name), parser.parse_args().rows)
    refusing()
