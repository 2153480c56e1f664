"""Made-up long answers: the right ones name one place, each in its own words."""

import numpy as np
import pandas as pd

from skbp import Logits

FRAMES = [
    "As far as anyone knows, number {n} was found in {place}.",
    "The records say that it turned up near {place} long ago.",
    "It is {place}, where people still talk about number {n}.",
    "Most historians would point you towards {place} for this one.",
    "{place} is the site, according to several old chronicles.",
]
CHINESE = [
    "据我所知这件文物是在{place}发现的",
    "史料记载它很早就出现在{place}附近",
    "答案应该是{place}当地人至今还在谈论",
]


def sentences(n, accuracies=(0.85, 0.7, 0.6, 0.6, 0.4), frames=FRAMES, letters="aeiobdgklmnrst"):
    """Return a table of answers, one of their verdicts, the questions and the right places."""
    random = np.random.RandomState(0)
    places = [["".join(random.choice(list(letters), 7)) for _ in range(6)] for _ in range(n)]
    ease = random.choice([0.3, 1.2], size=(n, 1), p=[0.25, 0.75])
    right = random.rand(n, len(accuracies)) < ease * accuracies
    answers = [
        [
            frames[frame].format(n=row, place=places[row][0 if right[row, i] else 1 + i])
            for i, frame in enumerate(random.permutation(len(frames)))
        ]
        for row in range(n)
    ]
    models = [f"m{i}" for i in range(len(accuracies))]
    questions = [f"Where was number {row} found?" for row in range(n)]
    tables = (pd.DataFrame(x, columns=models) for x in (answers, right))
    return *tables, questions, [own[0] for own in places]


def mappings(answers, qualities):
    rows = zip(answers.to_numpy(), np.asarray(qualities).tolist(), strict=True)
    return np.array([dict(zip(*row, strict=True)) for row in rows])


def judged(n, **settings):
    """Return X and a mapping of verdicts for each question."""
    answers, right, questions, _ = sentences(n)
    return Logits.from_answers(answers, texts=questions, **settings), mappings(answers, right)


def picked(model, X, y):
    return np.array([own[answer] for answer, own in zip(model.predict(X), y, strict=True)], float)
