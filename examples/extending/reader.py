"""Add a reader: one function from a file to its records.

Here each model has a ``.scores`` file, with a line such as ``q1 gold=B A:-2.1 B:-0.3`` for every
question. skbp checks the records, names each model after its file, and joins the files by id.
"""

import tempfile
from pathlib import Path

from skbp import read_logits


def read_score_lines(path):
    if path.suffix != ".scores":
        return  # Every file in the folder is offered, and this one is not ours.
    for line in path.read_text(encoding="utf-8").splitlines():
        question, gold, *scores = line.split()
        yield {
            "id": question,
            "answer": gold.removeprefix("gold="),
            "logits": dict(score.split(":") for score in scores),
        }


with tempfile.TemporaryDirectory() as folder:
    Path(folder, "small.scores").write_text("q1 gold=B A:-0.6 B:-0.8\nq2 gold=A A:-0.2 B:-1.7\n")
    Path(folder, "large.scores").write_text("q2 gold=A A:-0.1 B:-2.4\nq1 gold=B A:-2.1 B:-0.1\n")
    X, y = read_logits(folder, reader=read_score_lines)

print(X, "from", X.models)
print("Their answers:", X.answers.tolist(), "Gold positions:", y.tolist())
