"""The default ensemble beside its peers. Name boards to run only those.

python -m benchmarks.scoreboard [logits | answers | labels | texts ...]
"""

import sys
import warnings
from functools import partial

import numpy as np

import skbp
from skbp._evaluation.rivals import DawidSkene, SelfConsistency, WeightedVote
from skbp._method.paper.settings import PUBLISHED

from . import texts
from .boards import BOARDS
from .common import measure, show
from .peers import Boosting, Greedy, Stacking
from .written import load_labels, pools

OURS = "skbp default"
PEERS = {
    "logits": {
        "best single": skbp.BestSingleClassifier,
        "mean probability": skbp.MeanProbabilityClassifier,
        "log pool": skbp.LogPoolClassifier,
        "greedy selection": Greedy,
        "stacking": Stacking,
        "boosting": Boosting,
    },
    "answers": {"self-consistency": SelfConsistency, "weighted vote": WeightedVote},
    "labels": {
        "best single": skbp.BestSingleClassifier,
        "weighted vote": WeightedVote,
        "Dawid-Skene": DawidSkene,
    },
}
ON_EVERY_BOARD = {
    "majority vote": skbp.MajorityVoteClassifier,
    "published method": partial(skbp.BPEnsembleClassifier, **PUBLISHED),
    OURS: skbp.BPEnsembleClassifier,
}
WITHOUT_LABELS = ("majority vote", "mean probability", "Dawid-Skene", OURS)
RECORDED = {"labels": ("stacking", "forest")}  # Their figures come with the data.


def best_recorded(case, labels):
    """Return the accuracy of the best stock peer, of those whose figures come with the data."""
    peers = [figures for name, figures in case[labels].items() if name != "prototype"]
    return max(f["accuracy"] if isinstance(f, dict) else f[0] for f in peers)


def calibration_without_labels(name):
    X, y = load_labels(name)
    errors = []
    for pool, rows in pools(X):
        ensemble = skbp.BPEnsembleClassifier().fit(X[pool])
        gold = np.searchsorted(ensemble.classes_, y[rows])
        errors.append(measure(ensemble.predict_proba(X[rows]), gold)[2])
    return np.mean(errors)


def main(name):
    board, methods = BOARDS[name], PEERS[name] | ON_EVERY_BOARD
    results = {
        f"{peer} (recorded)": {
            labels: np.array([case[labels][peer] for case in board.cases().values()])
            for labels in ("few", "half")
        }
        for peer in RECORDED.get(name, ())
    }
    for method, make in methods.items():
        amounts = ("few", "half", "none") if method in WITHOUT_LABELS else ("few", "half")
        results[method] = {labels: board.results(make, labels) for labels in amounts}
    rows = []
    for method, result in results.items():
        few, half = result["few"].mean(axis=0), result["half"].mean(axis=0)
        none = f"{result['none'][:, 0].mean():.1f}" if "none" in result else ""
        rows.append([method, *"{:.1f} {:.3f} {:.1f} {:.3f}".format(*few, *half).split(), none])
    header = ["100 labels: accuracy", board.loss, "Half: accuracy", board.loss, "No labels"]
    show(["Method", *header], rows)

    ours, rows = results[OURS], []
    for i, (case_name, case) in enumerate(board.cases().items()):
        cells = [best_recorded(case, "few"), ours["few"][i, 0]]
        cells += [best_recorded(case, "half"), ours["half"][i, 0]]
        cells += [results["majority vote"]["none"][i, 0], ours["none"][i, 0]]
        rows.append([case_name, *map("{:.1f}".format, cells)])
    header = ["100 labels: best peer", "skbp", "Half: best peer", "skbp", "No labels: majority"]
    show(["Case", *header, "skbp"], rows)
    for labels, result in ours.items():
        print(labels, "{:.2f} {:.4f}".format(*result.mean(axis=0)))
    if name == "labels":
        errors = [[case, f"{calibration_without_labels(case):.3f}"] for case in board.cases()]
        show(["Case", "No labels: calibration error"], errors)
    if name == "logits":
        mixed = board.results(skbp.BPEnsembleClassifier, "mixed").mean(axis=0)
        print("100 labels, and the rest of the half unlabelled: {:.2f} {:.4f}\n".format(*mixed))


if __name__ == "__main__":
    warnings.simplefilter("ignore", skbp.SkbpWarning)
    for name in sys.argv[1:] or [*BOARDS, "texts"]:
        if name == "texts":
            texts.board()
        else:
            main(name)
