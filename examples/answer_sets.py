"""Sets that hold the right option 90% of the time, and abstention."""

import numpy as np

from skbp import AbstainingClassifier, AnswerSetClassifier
from skbp.datasets import load_demo_logits

X, y = load_demo_logits()
sets = AnswerSetClassifier(coverage=0.9).fit(X[:200], y[:200]).predict_set(X[200:])
covered = sets[np.arange(100), y[200:]]
print(f"Covered {covered.mean():.0%}, mean size {sets.sum(axis=1).mean():.2f}")

# A hundred calibration rows can vouch only for a loose error rate.
answers = AbstainingClassifier(error_rate=0.2).fit(X[:200], y[:200]).predict_or_abstain(X[200:])
answered = np.not_equal(answers, None)
print(f"Answered {answered.mean():.0%}, of which wrong {(answers != y[200:])[answered].mean():.0%}")
