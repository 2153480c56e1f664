"""Time of reading at the usual size and at ten times that, beside the first release.

Also how quickly files past the limits are refused, with the process's memory capped. Linux only.
"""

import argparse
import gzip
import json
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from .common import show
from .released import run

MEMORY_CAP = 2**29  # Beyond what importing skbp takes
_TIMED = """
import re, time, skbp
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
read, times = skbp.{reader}, []
before = peak()
for _ in range({repeat}):
    start = time.process_time()
    read({path!r})
    times.append(time.process_time() - start)
print(min(times), peak() - before)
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


def questions(n, rng):
    options = [[f"option {k} of question {row}" for k in range(4)] for row in range(n)]
    return pd.DataFrame(
        {
            "question": [f"What is the answer to question {row}, in short?" for row in range(n)],
            "options": options,
            "answer": rng.choice(list("ABCD"), n),
            "subject": rng.choice([f"subject {k}" for k in range(57)], n),
        }
    )


def write_inputs(folder, n):
    """Yield the name, reader and path of each input. Scores are of a tenth of the questions."""
    rng = np.random.RandomState(0)
    table = questions(n, rng)
    spread = pd.DataFrame(table["options"].tolist(), columns=list("ABCD"))
    table.drop(columns="options").join(spread).to_csv(folder / "q.csv", index=False)
    table.to_json(folder / "q.jsonl", orient="records", lines=True)
    yield f"{n:,} questions, CSV", "read_questions", folder / "q.csv"
    yield f"{n:,} questions, JSON Lines", "read_questions", folder / "q.jsonl"

    n, models = n // 10, ["a", "b", "c"]
    scores = -rng.rand(3, n, 4) * 9
    index = pd.MultiIndex.from_product(
        [models, range(n), list("ABCD")], names=["model", "id", "option"]
    )
    pd.DataFrame({"logit": scores.ravel()}, index).to_csv(folder / "long.csv")
    yield f"{n:,} x 3 models, a row per score", "read_logits", folder / "long.csv"
    for name in ("tables", *(f"logs/{model}" for model in models)):
        (folder / name).mkdir(parents=True)
    for model, own in zip(models, scores, strict=True):
        frame = pd.DataFrame(own, columns=list("ABCD")).assign(answer=table["answer"])
        frame.to_csv(folder / f"tables/{model}.csv", index_label="id")
        samples = (
            {
                "doc_id": row,
                "doc": {"question": table["question"][row], "choices": table["options"][row]},
                "target": str(row % 4),
                "arguments": [["prompt", f" {text}"] for text in table["options"][row]],
                "resps": [[[str(score), "False"]] for score in own[row]],
            }
            for row in range(n)
        )
        (folder / f"logs/{model}/samples_task.jsonl").write_text(
            "\n".join(map(json.dumps, samples))
        )
    yield f"{n:,} x 3 models, a file per model", "read_logits", folder / "tables"
    yield f"{n:,} x 3 models, lm-eval logs", "read_logits", folder / "logs"
    replies = pd.DataFrame(
        {"id": row, "model": model, "reply": f"It follows from rule {row}. Answer: {'ABCD'[k]}"}
        for model, own in zip(models, scores.argmax(axis=2), strict=True)
        for row, k in enumerate(own)
    )
    replies.to_csv(folder / "replies.csv", index=False)
    yield f"{n:,} x 3 models, a row per reply", "read_answers", folder / "replies.csv"


def measured(reader, path, repeat):
    """Return the least CPU time, its ratio to the first release's, and the memory added in MB."""
    code = _TIMED.format(reader=reader, path=str(path), repeat=repeat)
    seconds, memory = map(float, run(code, released=False).split())
    if reader == "read_answers":  # The first release has none.
        return seconds, "", memory
    return seconds, f"{seconds / float(run(code, released=True).split()[0]):.2f}", memory


def reading(usual):
    sizes = []
    for n, repeat in ((usual, 5), (10 * usual, 2)):
        with tempfile.TemporaryDirectory() as folder:
            inputs = write_inputs(Path(folder), n)
            sizes.append({name: measured(reader, path, repeat) for name, reader, path in inputs})
    rows = []
    for name, (short, ratio, _), (long, long_ratio, memory) in zip(
        sizes[0], *(size.values() for size in sizes), strict=True
    ):
        larger = f"{long:.2f} s", long_ratio, f"{long / short:.1f}", f"{memory:.0f} MB"
        rows.append([name, f"{short:.2f} s", ratio, *larger])
    show(["Input", "Time", "Ratio", "Time at 10x", "Ratio at 10x", "Growth", "Memory at 10x"], rows)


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
            seconds, by_limit = run(code, released=False).split()
            rows.append([name, f"{float(seconds):.2f} s", "yes" if by_limit == "True" else "no"])
    show(["Input", "CPU time to refuse it", "The message names the limit"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=10_000, help="the usual size")
    reading(parser.parse_args().questions)
    refusing()
