"""Write the sample files of the demo and the tutorials, running the models in each pool file.

python -m benchmarks.demo.record [EXAMPLE ...]
"""

import random
import sys
import tomllib
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

import skbp
from skbp._answers.words import contains
from skbp.datasets._examples import example_file

from .quiz import make_quiz

N_CHECKED = {"short-answers": 240, "long-answers": 160, "labelling": 120, "judging": 160}
N_NEW, N_PROMPTS = 60, 200


def write(table, name, file):
    table.to_csv(example_file(name, file), index=False, lineterminator="\n")


def scores_of(table, name):
    return skbp.Task(table, pool=example_file(name, "pool.toml")).scores()[0]


def multiple_choice(name):
    quiz = make_quiz()
    quiz[list("ABCD")] = quiz["options"].tolist()
    quiz["answer"] = np.array(list("ABCD"))[quiz["answer"]]
    for part, file, size in (("recorded", "checked.csv", None), ("live", "new.csv", N_NEW)):
        table = quiz.loc[quiz["part"] == part, ["id", "domain", "question", *"ABCD", "answer"]]
        X = scores_of(table := table[:size], name)
        columns = [f"{model}_{letter}" for model in X.models for letter in "ABCD"]
        scores = pd.DataFrame(X.values.reshape(len(X), -1), table.index, columns)
        write(table.join(scores.round(2)), name, file)


def with_answers(name, table, gold):
    """Add a column of answers for each model, and write the rows with and without their gold."""
    table = table[: N_CHECKED[name] + N_NEW]
    X = scores_of(table, name)
    table = table.assign(**dict(zip(X.models, X.answers.T, strict=True)))
    write(table[: N_CHECKED[name]], name, "checked.csv")
    write(table[N_CHECKED[name] :].drop(columns=gold), name, "new.csv")


def short_answers(name):
    quiz = make_quiz().query("part == 'recorded' and domain != 'words'")
    quiz["answer"] = [row.options[row.answer] for row in quiz.itertuples()]
    with_answers(name, quiz[["id", "domain", "question", "answer"]], "answer")


def long_answers(name):
    """Write a row for each reply. It is right if it holds the quiz's key."""
    quiz = make_quiz().query("part == 'recorded' and domain != 'words'")[: N_CHECKED[name] + N_NEW]
    X = scores_of(quiz[["id", "question"]], name)
    table = pd.DataFrame(
        (row.id, row.question, model, reply, int(contains(reply or "", row.options[row.answer])))
        for row, replies in zip(quiz.itertuples(), X.answers, strict=True)
        for model, reply in zip(X.models, replies, strict=True)
    ).set_axis(["id", "question", "model", "reply", "quality"], axis=1)
    table, split = table.dropna(), quiz["id"][: N_CHECKED[name]]
    write(table[table["id"].isin(split)], name, "checked.csv")
    write(table[~table["id"].isin(split)].drop(columns="quality"), name, "new.csv")


def labelling(name):
    messages = tomllib.loads(Path(__file__).with_name("messages.toml").read_text())
    rows = [(text, label) for label, lines in messages.items() for text in lines.splitlines()]
    random.Random(0).shuffle(rows)
    table = pd.DataFrame(rows, columns=["text", "label"])
    table.insert(0, "id", [f"m{number:03}" for number in range(len(table))])
    with_answers(name, table, "label")


def sheet(_):
    """Write all the shop's messages without labels, and their first review sheet filled in."""
    messages = tomllib.loads(Path(__file__).with_name("messages.toml").read_text())
    labels = {text: label for label, lines in messages.items() for text in lines.splitlines()}
    files = [example_file("labelling", file) for file in ("checked.csv", "new.csv")]
    write(pd.concat(map(pd.read_csv, files)).drop(columns="label"), "labelling", "messages.csv")
    task = skbp.Task(example_file("labelling", "messages.csv"), classes="auto")
    rows = skbp.review_sheet(skbp.fit_ensemble(task).estimator, task, size=60)
    write(rows.assign(answer=rows["text"].map(labels)), "labelling", "filled.csv")


def judging(name):
    """Pair a right answer with a wrong one. The first system is right on 60% of the draws."""
    rng, rows = random.Random(0), []
    for row in make_quiz().query("part == 'recorded'").itertuples():
        right = row.options[row.answer]
        wrong = rng.choice([option for option in row.options if option != right])
        pair = (right, wrong, "A") if rng.random() < 0.6 else (wrong, right, "B")
        rows.append((row.id, row.question, *pair))
    columns = ["id", "prompt", "response_a", "response_b", "winner"]
    with_answers(name, pd.DataFrame(rows, columns=columns), "winner")


def battles(_):
    """Pair three models' recorded short answers. The quiz's key says which of two is better."""
    answers, rng, rows = (
        pd.read_csv(example_file("short-answers", "checked.csv")),
        random.Random(0),
        [],
    )
    for row in answers[:N_PROMPTS].dropna().to_dict("records"):
        for pair in combinations(answers.columns[4:], 2):
            a, b = rng.sample(pair, 2)
            lead = sum(
                sign * (row["answer"].lower() in row[x].lower()) for x, sign in ((a, 1), (b, -1))
            )
            rows.append((row["question"], a, b, row[a], row[b], ["tie", "A", "B"][lead]))
    columns = ["prompt", "system_a", "system_b", "response_a", "response_b", "winner"]
    table = pd.DataFrame(rows, columns=columns)
    table.insert(0, "id", [f"b{number:03}" for number in range(len(table))])
    pool = example_file("judging", "pool.toml")
    X = skbp.Task(table, pool=pool, classes=["A", "B", "tie"]).scores()[0]
    table["winner"] = table["winner"].sample(N_CHECKED["judging"], random_state=0)
    write(table.assign(**dict(zip(X.models, X.answers.T, strict=True))), "judging", "battles.csv")


RECORDERS = {
    "multiple-choice": multiple_choice,
    "short-answers": short_answers,
    "long-answers": long_answers,
    "labelling": labelling,
    "sheet": sheet,
    "judging": judging,
    "battles": battles,
}

if __name__ == "__main__":
    for example in sys.argv[1:] or RECORDERS:
        RECORDERS[example](example)
