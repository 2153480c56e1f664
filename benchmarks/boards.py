"""The three scoreboards: each one's cases, and how a method is scored on one of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .common import cases, evaluate, load
from .written import answer_cases, evaluate_answers, evaluate_labels, label_cases


class Board(NamedTuple):
    cases: Callable
    evaluate: Callable
    loss: str

    def results(self, make, labels):
        """Return accuracy and loss, with a row for each case."""
        return np.array([self.evaluate(make, name, labels) for name in self.cases()])


def evaluate_logits(make, name, labels):
    return evaluate(make, *load(name), labels)[:2]


BOARDS = {
    "logits": Board(cases, evaluate_logits, "log loss"),
    "answers": Board(answer_cases, evaluate_answers, "Brier score"),
    "labels": Board(label_cases, evaluate_labels, "log loss"),
}
