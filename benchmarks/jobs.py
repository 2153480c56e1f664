"""Time of every job, through Python and through the command line, beside its obvious peer.

python -m benchmarks.jobs [JOB ...]
"""

import sys
import tempfile
import warnings
from contextlib import chdir

import numpy as np
import pandas as pd

import skbp

from .common import show
from .reading import least_cpu, process

SIZES, N_CLASSES, MODELS = (1_000, 10_000), 8, [f"llm{k}" for k in range(5)]
_PEERS = f"""
import numpy as np, pandas as pd
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer as columns
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
votes = OneHotEncoder(handle_unknown="ignore"), {MODELS}
stacking = make_pipeline(columns(votes), LogisticRegression())
text = TfidfVectorizer(ngram_range=(1, 2)), "text"
with_text = make_pipeline(columns(votes, text), LogisticRegression())
rows = pd.read_csv("rows.csv")
known = rows.dropna()
"""
_OURS = """
task = skbp.Task("rows.csv", classes="auto")
bare = skbp.Task("rows.csv", classes="auto", embedder=None)
"""
_FIT = "fit rows.csv --classes auto -o out.skbp"
# Each job has its Python, its command, its peer's name and its peer's code.
JOBS = {
    "Fit on votes": (
        "skbp.fit_ensemble(bare)",
        f"{_FIT} --embedder none",
        "stacking",
        "stacking.fit(known, known.label)",
    ),
    "Fit on votes and text": (
        "skbp.fit_ensemble(task)",
        _FIT,
        "stacking with TF-IDF",
        "with_text.fit(known, known.label)",
    ),
    "Fit a cascade": (
        "skbp.fit_ensemble(bare, tolerance=0.01)",
        f"{_FIT} --tolerance 0.01",
        "cross-validated stacking",
        "cross_val_predict(stacking, known, known.label)",
    ),
    "Predict with text": (
        'skbp.write_table(skbp.predict_table(skbp.load_ensemble("e.skbp"), task), "out.csv")',
        "predict e.skbp rows.csv -o out.csv",
        "stacking with TF-IDF, fit included",
        "pd.DataFrame(with_text.fit(known, known.label).predict_proba(rows)).to_csv('peer.csv')",
    ),
    "Compare": (
        "X, y = task.scores(); skbp.compare(task.with_features(X), y)",
        "compare rows.csv --classes auto",
        "cross-validated stacking with TF-IDF",
        "cross_val_predict(with_text, known, known.label)",
    ),
    "Compare, with a report": (
        'X, y = task.scores(); skbp.write_report(skbp.compare(task.with_features(X), y), "r.html")',
        "compare rows.csv --classes auto --report r.html",
        "the same",
        "cross_val_predict(with_text, known, known.label)",
    ),
    "Review sheet": (
        'skbp.review_sheet(skbp.load_ensemble("e.skbp"), task)',
        "predict e.skbp rows.csv -o out.csv --review sheet.csv",
        "the same, and k-means",
        "cross_val_predict(with_text, known, known.label); "
        "KMeans(100).fit(TfidfVectorizer().fit_transform(rows.text))",
    ),
    "Distill": (
        'skbp.distill(skbp.load_ensemble("e.skbp"), *task.scores())',
        "distill e.skbp rows.csv -o out.skbp",
        "TF-IDF on stacking's answers",
        "make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LogisticRegression())"
        ".fit(rows.text, stacking.fit(known, known.label).predict(rows))",
    ),
    "Class shares": (
        "skbp.estimate_shares(*bare.scores())",
        "shares rows.csv --classes auto",
        "cross-validated stacking",
        "cross_val_predict(stacking, known, known.label); "
        "stacking.fit(known, known.label).predict_proba(rows).mean(axis=0)",
    ),
    "Rank systems": (
        'pairs = skbp.Task("battles.csv", pairwise=True); '
        "str(skbp.rank_systems(*pairs.scores(), pairs.systems.tolist()))",
        "rank battles.csv --pairwise",
        "Bradley-Terry, 100 bootstrap fits",
        'b = pd.read_csv("battles.csv"); '
        "Z = np.eye(20)[b.system_a] - np.eye(20)[b.system_b]; "
        "[LogisticRegression().fit(Z, b.llm0, np.random.poisson(1, len(b))) for _ in range(100)]",
    ),
}


def write_inputs(n):
    """Write simulated texts with votes, and battles. A third of the rows have a label."""
    rng = np.random.RandomState(n)
    gold, shape = rng.randint(N_CLASSES, size=(n, 1)), (n, len(MODELS))
    telling, common = 50 * gold + rng.randint(50, size=(n, 12)), rng.zipf(1.3, (n, 12)) % 5000
    words = np.where(rng.rand(n, 12) < 0.3, telling, common)
    letters = str.maketrans("0123456789", "abcdefghij")
    given = np.where(rng.rand(*shape) < 0.5, gold, rng.randint(N_CLASSES, size=shape))
    rows = "class " + pd.DataFrame(np.hstack([gold, given]), columns=["label", *MODELS]).astype(str)
    rows["text"] = [" ".join(f"{7919 * word}".translate(letters) for word in row) for row in words]
    rows.assign(label=rows["label"][::3]).to_csv("rows.csv", index=False)
    skbp.save_ensemble("e.skbp", skbp.fit_ensemble(skbp.Task("rows.csv", classes="auto")).estimator)

    first = rng.randint(20, size=n)
    second = (first + rng.randint(1, 20, size=n)) % 20
    leads = (first - second)[:, None] / 10 + rng.randn(n, 1) + rng.randn(n, 4) / 2
    battles = pd.DataFrame(np.where(leads > 0, "A", "B"), columns=["human", *MODELS[:3]])
    battles = battles.assign(system_a=first, system_b=second, human=battles["human"][::3])
    battles.to_csv("battles.csv", index=False)


def ratios(python, command, peer):
    """Return our time in Python and its ratio to the peer's, then the same for whole processes."""
    own, other = least_cpu(
        lambda: exec(_OURS + python, {"skbp": skbp}), lambda: exec(_PEERS + peer, {}), repeat=2
    )
    whole, others = process("-m", "skbp", *command.split())[0], process("-c", _PEERS + peer)[0]
    return [f"{own:.2f} s, {own / other:.1f}x", f"{whole:.1f} s, {whole / others:.1f}x"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = {name: job for name, job in JOBS.items() if name in sys.argv[1:] or not sys.argv[1:]}
    table = {name: [name, job[2]] for name, job in jobs.items()}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            write_inputs(size)
            for name, (python, command, _, peer) in jobs.items():
                table[name] += ratios(python, command, peer)
    ways = [f"{way}, {size:,} rows" for size in SIZES for way in ("Python", "Command")]
    show(["Job", "Peer", *ways], table.values())
