"""A small made-up task of each kind, and an ensemble that tells what it was given."""

import numpy as np

from skbp import BPEnsembleClassifier, Logits

from .synthetic import pool

RATINGS = ["poor", "fair", "good", "best"]  # From low to high, which is not their sorted order.


def ratings(n=150):
    X, y = pool(n, (1.3, 1.2, 1.0))
    names = np.array(RATINGS)
    return Logits.from_answers(names[X.values.argmax(2)], classes=RATINGS, ordered=True), names[y]


def samples(n=150):
    draws = np.stack([pool(n, (1.0, 0.8, 0.6), seed=0)[0].values] * 3, axis=2)
    draws += np.random.RandomState(1).normal(size=draws.shape)
    options = [[f"{row}{letter}" for letter in "wxyz"] for row in range(n)]
    texts = np.array(options)[np.arange(n)[:, None, None], draws.argmax(axis=3)]
    gold = np.array(options)[np.arange(n), pool(n)[1]]
    return Logits.from_answers(texts.tolist(), options=options), gold


def free_form(n=150):
    X, y = pool(n, (1.8, 1.6, 1.4), n_options=8)
    return Logits.from_answers(X.values.argmax(2).astype(str), match="number"), y.astype(str)


KINDS = {
    "logits": lambda: pool(150, (1.3, 1.2, 1.0)),
    "ratings": ratings,
    "samples": samples,
    "free-form": free_form,
}


class Spy(BPEnsembleClassifier):
    """Records the rows of every fit, and those scored after it."""

    log = None

    def fit(self, X, y=None):
        self.fitted_on = X
        return super().fit(X, y)

    def predict_proba(self, X):
        Spy.log.append((self.fitted_on, X))
        return super().predict_proba(X)


def spying():
    Spy.log = []
    return Spy()
