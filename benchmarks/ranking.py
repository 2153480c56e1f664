"""Rankings of systems: their error, whether their intervals hold, and how they scale.

python -m benchmarks.ranking [scoreboard] [simulations] [scaling] [--draws N]
"""

import argparse
import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd
from scipy import stats

from skbp import Logits, rank_systems

from .common import DATA, show

SYSTEMS = DATA.parent / "systems"
VERDICTS = {"a": 1, "b": 0, "tie": 0.5}


def load(name):
    """Return the judges' table, people's scores, the systems and the prompts."""
    table = pd.read_csv(SYSTEMS / f"{name}.csv")
    systems = table.filter(like="system")
    judges = table.drop(columns=["item", "human", *systems])
    return judges, table["human"], systems, table["item"]


def as_given(judges):
    """Verdicts go through the ensemble, and numbers as they are."""
    verdicts = not pd.api.types.is_numeric_dtype(judges.iloc[:, 0])
    return Logits.from_answers(judges, classes=list(VERDICTS)) if verdicts else judges


def by_system(human, systems):
    """Return people's scores, grouped by system. A pair's row counts for both."""
    if systems.shape[1] == 1:
        return human.groupby(systems.iloc[:, 0])
    wins = human.map(VERDICTS).astype(float)
    return pd.concat([wins, 1 - wins]).groupby(np.ravel(systems.T))


def strengths(human, systems):
    """Return Bradley-Terry strengths in Elo points, by Zermelo's iteration."""
    wins = by_system(human, systems).sum()
    met = pd.crosstab(*systems.to_numpy().T).reindex(wins.index, columns=wins.index, fill_value=0)
    met, odds = (met + met.T).to_numpy(), np.ones(len(wins))
    for _ in range(500):
        odds = wins.to_numpy() / (met / (odds[:, None] + odds)).sum(axis=1)
    return pd.Series(400 * (np.log10(odds) - np.log10(odds).mean()), wins.index)


def keep(human, n, seed):
    return human.where(np.argsort(np.random.RandomState(seed).permutation(len(human))) < n)


def width_alone(y, systems):
    """Return the mean width of t intervals on people's scores alone, cut to the scale."""
    scores, scale = by_system(y, systems), (0, 1) if systems.shape[1] == 2 else (1, 5)
    reach = (stats.t.isf(0.025, scores.count() - 1) * scores.sem()).fillna(np.inf)
    ends = [(scores.mean().fillna(0) + sign * reach).clip(*scale) for sign in (-1, 1)]
    return (ends[1] - ends[0]).mean()


def measure(board, truth, strength=None):
    """Return what one draw shows, as Series by system or by pair."""
    table, pairs = board.table.loc[truth.index], board.differences.sort_index()
    first, second = (pairs.index.get_level_values(k) for k in (0, 1))
    ranked = truth if strength is None else strength
    best, worst = (ranked.rank(method=end, ascending=False) for end in ("min", "max"))

    def covered(rows, prefix, true):
        return (rows[f"{prefix}low"] <= true + 1e-9) & (true - 1e-9 <= rows[f"{prefix}high"])

    found = {
        "squared error": (table["score"] - truth) ** 2,
        "tau": stats.kendalltau(table["score"], truth)[0],
        "width": table["high"] - table["low"],
        "scores": covered(table, "", truth),
        "differences": covered(pairs, "", truth[first].to_numpy() - truth[second].to_numpy()),
        "ranks": (table["rank_low"] <= best) & (worst <= table["rank_high"]),
        "apart": pairs["apart"].mean(),
        "any apart": pairs["apart"].any(),
    }
    if strength is not None:
        gaps = strength[first].to_numpy() - strength[second].to_numpy()
        found["Elo squared error"] = (table["strength"] - strength) ** 2
        found["strengths"] = covered(table, "strength_", strength)
        found["Elo differences"] = covered(pairs, "strength_", gaps)
    return found


def averaged(draws):
    return {name: sum(1.0 * draw[name] for draw in draws) / len(draws) for name in draws[0]}


def coverage(found, name):
    return f"{found[name].mean():.1%} ({found[name].min():.0%})" if name in found else ""


def scoreboard(seeds):
    cases, errors, holds, tricks = json.loads((SYSTEMS / "cases.json").read_text()), [], [], []
    kinds = ["scores", "differences", "ranks", "strengths", "Elo differences"]
    ratios = {100: [], 300: []}
    for name in ("arena_battles", "hanna_stories"):
        judges, human, systems, prompts = load(name)
        truth = by_system(human, systems).mean()
        strength = strengths(human, systems) if systems.shape[1] == 2 else None
        middle = truth.sort_values().index[len(truth) // 2]
        panels = {
            "real": as_given(judges),
            "flattered": flattered(judges, systems, middle),
            "useless": judges.sample(frac=1, random_state=0, ignore_index=True),
        }
        for n in (100, 300):
            found, fooled, useless = (
                averaged(
                    [
                        measure(rank_systems(X, y, systems, groups=prompts), truth, strength)
                        for y in (keep(human, n, seed) for seed in seeds)
                    ]
                )
                for X in panels.values()
            )
            case, peers = f"{name}, {n}", cases[f"{name} {n}"]
            error, alone = found["squared error"].mean() ** 0.5, peers["humans alone"]["width"]
            ratios[n].append([error / peers["ppi_py"]["rmse"], found["width"].mean() / alone])
            elo = "" if strength is None else f"{found['Elo squared error'].mean() ** 0.5:.1f}"
            figures = error, ratios[n][-1][0], found["tau"], found["width"].mean(), ratios[n][-1][1]
            errors.append([case, *(f"{x:.3f}" for x in figures), elo, f"{found['apart']:.0%}"])
            holds.append([case, *(coverage(found, kind) for kind in kinds)])
            own = np.mean([width_alone(keep(human, n, seed), systems) for seed in seeds])
            width = f"{useless['width'].mean() / own:.2f}"
            tricks.append(
                [case, f"{fooled['scores'][middle]:.0%}", coverage(useless, "scores"), width]
            )
    header = ["Error", "Over ppi_py's", "Tau", "Width", "Over people's", "Elo error", "Pairs apart"]
    show(["Set, labels", *header], errors)
    show(
        ["Labels", "Error over ppi_py's", "Width over people's"],
        [[n, *np.mean(found, axis=0).round(3)] for n, found in ratios.items()],
    )
    show(["Set, labels", *kinds], holds)
    show(["Set, labels", "Flatterer covered", "Useless: covered", "Useless: width"], tricks)


def flattered(judges, systems, name):
    """Let every judge give the top mark to half of one system's rows."""
    judges, half = judges.copy(), np.random.RandomState(0).rand(len(judges)) < 0.5
    marks = [5.0] if systems.shape[1] == 1 else ["a", "b"]
    for side, mark in zip(systems, marks, strict=True):
        judges[half & (systems[side] == name)] = mark
    return judges


def simulated(random, quality, *, n_prompts=200, repeats=1, passing=False, noise=1, favoured=False):
    """Return judges, people, systems, prompts and the true scores, on freshly drawn prompts."""
    system = np.tile(np.arange(len(quality)), n_prompts).repeat(repeats)
    prompt = np.arange(n_prompts).repeat(len(quality) * repeats)
    own = random.randn(n_prompts * len(quality)).repeat(repeats)
    human = quality[system] + 0.6 * random.randn(n_prompts)[prompt] + 0.8 * own
    bias = 0.2 * random.randn(len(quality), 3)[system] + 0.5 * random.randn(n_prompts, 1)[prompt]
    judges = human[:, None] + noise * (bias + random.randn(len(human), 3))
    if favoured:
        judges[(system == 1) & (random.rand(len(human)) < 0.5)] = 3
    truth = stats.norm.cdf(quality) if passing else quality
    if passing:
        judges, human = 1.0 * (judges > 0), 1.0 * (human > 0)
    return judges, pd.Series(human), system, prompt, pd.Series(truth)


def simulations(seeds):
    five, equal = np.linspace(0, 1.2, 5), np.full(8, 0.5)
    settings = {
        "Scores, 5 systems": (five, 100, {}),
        "Scores, 2 systems": (five[:2], 100, {}),
        "Scores, 40 systems": (np.linspace(-1, 1, 40), 100, {}),
        "Scores, 10 labels": (five, 10, {}),
        "Scores, every row checked": (five, 1000, {}),
        "Scores, 12 prompts 20 times each": (five, 100, {"n_prompts": 12, "repeats": 20}),
        "Scores, a flatterer": (five, 100, {"favoured": True}),
        "Scores, 8 equal systems": (equal, 100, {}),
        "Pass or fail": (five, 100, {"passing": True}),
        "Pass or fail, near-perfect judges": (five, 100, {"passing": True, "noise": 0.15}),
        "The same, a flatterer": (five, 100, {"passing": True, "noise": 0.15, "favoured": True}),
        "Pass or fail, rates up to 99%": (five + 1.2, 100, {"passing": True}),
        "Pass or fail, 8 equal systems": (equal, 100, {"passing": True}),
    }
    rows = {}
    for name, (quality, n, arguments) in settings.items():
        draws = []
        for seed in seeds:
            X, human, systems, prompts, truth = simulated(
                np.random.RandomState(seed), quality, **arguments
            )
            board = rank_systems(X, keep(human, n, seed), systems, groups=prompts)
            draws.append(measure(board, truth))
        rows[name] = averaged(draws)
    draws = []
    for seed in seeds:
        judges, human, systems = battles(3000, np.zeros(8), seed)
        board = rank_systems(judges, keep(human, 300, seed), systems)
        draws.append(measure(board, pd.Series(np.full(8, 0.5)), pd.Series(np.zeros(8))))
    rows["Pairs, 8 equal systems, 300 labels"] = averaged(draws)
    kinds = ["scores", "differences", "ranks"]
    show(
        ["Setting", *kinds, "Some pair apart"],
        [
            [name, *(coverage(found, kind) for kind in kinds), f"{found['any apart']:.1%}"]
            for name, found in rows.items()
        ],
    )


def battles(n, strength, seed=0):
    """Return three biased judges' verdicts, people's, and the pairs."""
    random = np.random.RandomState(seed)
    first = random.randint(len(strength), size=n)
    systems = np.column_stack(
        [first, (first + random.randint(1, len(strength), n)) % len(strength)]
    )
    margin = strength[systems] @ [1, -1] + random.logistic(size=n)
    bias = 0.3 * random.randn(len(strength), 3)
    seen = margin[:, None] + bias[systems[:, 0]] - bias[systems[:, 1]] + 1.5 * random.randn(n, 3)
    names = np.array(["b", "tie", "a"], object)
    judges, human = (names[np.digitize(x, [-0.3, 0.3])] for x in (seen, margin))
    return pd.DataFrame(judges), pd.Series(human), systems


def _time_one(n):
    for size in (1000, n):  # The first run loads the compiled code.
        judges, human, systems = battles(size, np.linspace(-1, 1, 100))
        X, y, names = as_given(judges), keep(human, size // 100 + 300, 0), systems.astype(str)
        start = time.process_time()
        str(rank_systems(X, y, names))
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def scaling(_):
    rows = []
    for n in (100_000, 1_000_000):
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            rows.append([f"{n:,}", *(f"{x:.2f}" for x in fresh.submit(_time_one, n).result())])
    show(["Battles of 100 systems", "CPU seconds", "Peak GB, with the data"], rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (scoreboard, simulations, scaling)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int, default=100)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](range(arguments.draws))
