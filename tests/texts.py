"""Messages whose words tell their class, with three poor models' votes."""

import numpy as np

import skbp

CLASSES = np.array(["card", "fee", "loan", "pin"], object)


def messages(n, seed=0):
    random = np.random.RandomState(seed)
    gold = random.randint(4, size=n)
    words = np.where(
        random.rand(n, 8) < 0.4,
        10 * gold[:, None] + random.randint(10, size=(n, 8)),
        random.randint(100, size=(n, 8)),
    )
    votes = np.where(random.rand(n, 3) < 0.55, gold[:, None], random.randint(4, size=(n, 3)))
    texts = [" ".join(f"{k}word" for k in row) for row in words]
    return skbp.Logits.from_answers(CLASSES[votes], classes=CLASSES, texts=texts), CLASSES[gold]


def first(y, n):
    return np.where(np.arange(len(y)) < n, y, None)
