"""Made-up written answers of every kind, stored or behind an extractor."""

import re

import numpy as np
import pandas as pd

from skbp import LogitExtractor, Logits
from skbp.backends import Reply

KINDS = ("votes", "classes", "free-form")
CLASSES = ["spam", "ham", "junk", "news"]  # Out of alphabetical order.


def _answers(kind, n, accuracies):
    """Return independent models' answers and the gold ones, as text."""
    random = np.random.RandomState(0)
    texts = {"votes": list("ABCD"), "classes": CLASSES, "free-form": [*map(str, range(8, 20))]}
    names = np.array(texts[kind], dtype=object)
    gold, shape = random.randint(len(names), size=(n, 1)), (n, len(accuracies))
    wrong = (gold + random.randint(1, len(names), size=shape)) % len(names)
    return names[np.where(random.rand(*shape) < accuracies, gold, wrong)], names[gold[:, 0]]


def written(kind, n, accuracies=(0.85, 0.8, 0.75)):
    answers, y = _answers(kind, n, accuracies)
    task = {"votes": {"options": list("ABCD")}, "classes": {"classes": CLASSES}}.get(kind, {})
    models = [f"m{i}" for i in range(len(accuracies))]
    return Logits.from_answers(answers, models=models, **task), y


def scripted(kind, n):
    """Return an extractor, its input, the gold answers, and a log of (model, row) asked."""
    answers, y = _answers(kind, n, (0.85, 0.8, 0.75))
    asked = []

    class Script:
        def __init__(self, model):
            self.model = int(model)

        def identity(self):
            return str(self.model)

        def generate(self, requests):
            rows = [int(re.search(r"Item (\d+)", draw.prompt)[1]) for draw in requests]
            asked.extend((self.model, row) for row in rows)
            yield {k: Reply(f"Answer: {answers[row, self.model]}") for k, row in enumerate(rows)}

        def score(self, requests):
            for k, (prompt, labels) in enumerate(requests):
                own = answers[int(re.search(r"Item (\d+)", prompt)[1]), self.model]
                yield {k: ([-1.0 if own in label.split() else -3.0 for label in labels], 1)}

    specs = [{"model": str(model), "backend": Script, "score": "generate"} for model in range(3)]
    extractor = LogitExtractor(specs, cache=None, keep_loaded=True, progress=False)
    texts = [f"Item {row}" for row in range(n)]
    if kind == "votes":
        return extractor, pd.DataFrame({"question": texts, "options": [list("wxyz")] * n}), y, asked
    return extractor.set_params(classes=CLASSES if kind == "classes" else None), texts, y, asked
