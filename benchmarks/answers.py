"""Written answers: agreement with the sources' own rules, and the speed of reading them.

python -m benchmarks.answers [replies] [speed] [formulas]; add --disagreements to list them.
"""

import gzip
import json
import sys
import time
from collections import Counter
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from skbp import BPEnsembleClassifier, Logits, parse_answer
from skbp._answers import formulas
from skbp._answers.matching import matcher

from .common import show
from .written import ANSWERS

LETTERS = list("ABCDEFGHIJ")


def rows_of(name):
    with gzip.open(ANSWERS / f"{name}.jsonl.gz", "rt") as file:
        return [json.loads(line) for line in file]


def cpu_seconds(call, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def replies():
    table = []
    for name, kind in (
        ("gsm8k", {"match": "number"}),
        ("math_l5", {"match": "math"}),
        ("mmlu_pro", {"options": LETTERS}),
    ):
        equal, counts = matcher(kind.get("match", "exact")).equal, Counter()
        for row in rows_of(f"{name}.replies"):
            ours, theirs = parse_answer(row["reply"], **kind), row["answer"]
            if ours is None or theirs is None:
                outcome = "same" if ours == theirs else "theirs" if ours is None else "ours"
            else:
                outcome = "same" if equal(theirs, ours) else "other"
            counts[outcome] += 1
            if outcome != "same" and "--disagreements" in sys.argv:
                print(f"{name}: source {theirs!r:.60}, skbp {ours!r:.60}: {row['reply']!r}\n")
        agreed = f"{counts['same']} of {counts.total()} ({counts['same'] / counts.total():.1%})"
        table.append([name, agreed, counts["theirs"], counts["ours"], counts["other"]])
    show(["Set", "Agree", "Only the source answers", "Only skbp answers", "Answers differ"], table)


def simulated(kind, n_questions, n_models=10):
    """Return answers of models that are right 50% to 80% of the time, their gold, and the task."""
    rng = np.random.RandomState(0)
    right = rng.rand(n_questions, n_models) < np.linspace(0.5, 0.8, n_models)
    error = np.where(right, 0, rng.randint(1, 4, right.shape))
    if kind == "letters":
        gold, names = rng.randint(4, size=n_questions), np.array(LETTERS, dtype=object)
        options = [LETTERS[:4]] * n_questions
        return names[(gold[:, None] + error) % 4].tolist(), names[gold], {"options": options}
    gold = rng.randint(10 * n_questions, size=n_questions)
    spell = np.vectorize({"number": "{}", "text": "Item {}."}[kind].format, otypes=[object])
    return spell(gold[:, None] + error).tolist(), spell(gold), {"match": kind}


def speed():
    table = []
    for kind in ("letters", "number", "text"):
        times = []
        for size in (25_000, 100_000):
            answers, gold, task = simulated(kind, size)
            times.append(cpu_seconds(partial(Logits.from_answers, answers, **task), repeats=2))
        X = Logits.from_answers(answers, **task)
        BPEnsembleClassifier().fit(X[:500], gold[:500])  # Compiling is not counted.
        fit = cpu_seconds(partial(BPEnsembleClassifier().fit, X, gold), repeats=1)
        ratios = f"{times[1] / fit:.2f}", f"{times[1] / times[0]:.1f}"
        table.append([kind, f"{times[1]:.2f} s", f"{fit:.2f} s", *ratios])
    show(["100,000 x 10", "from_answers", "fit", "Ratio", "Ratio to a quarter of the rows"], table)
    text = "Suppose that x = 12, so that (A) may hold. "
    lengths = [10**4, 10**5, 10**6, 10**7]
    parse = [partial(parse_answer, text * (n // len(text)), options=LETTERS) for n in lengths]
    times = [f"{1000 * cpu_seconds(call):.1f} ms" for call in parse]
    show(["Characters", *(f"{n:,}" for n in lengths)], [["parse_answer", *times]])


def formulas_compared():
    table = []
    for name in ("math_l5", "math500"):
        rows = pd.DataFrame(rows_of(name), dtype=object)
        cells = rows.groupby(["id", "model"])["answer"].agg(list).unstack()
        times = []
        with patch.object(formulas, "ask", wraps=formulas.ask) as ask:
            for _ in range(2):
                start = time.perf_counter()  # Math-Verify works in another process.
                Logits.from_answers(cells, match="math")
                times.append(f"{time.perf_counter() - start:.2f} s")
        sent = Counter(call.args for call in ask.call_args_list)
        kinds = Counter(request[0] for request in sent.elements())
        counts = len(rows), rows["answer"].nunique(), kinds["values"], kinds["verify"]
        table.append([name, *(f"{n:,}" for n in counts), max(sent.values()), *times])
    header = ["Set", "Answers", "Distinct", "Parsed", "Compared", "Most times sent"]
    show([*header, "First call", "Second"], table)


if __name__ == "__main__":
    parts = {"replies": replies, "speed": speed, "formulas": formulas_compared}
    for part in [name for name in sys.argv[1:] if name in parts] or parts:
        parts[part]()
