"""Add a term to the learned correction: here, how many models rank an option last.

A term gives each option a value, and the fit learns what that value is worth.
"""

import numpy as np

from skbp import BPEnsembleClassifier, Prior, Term
from skbp.datasets import load_demo_logits


class LastChoice(Term):
    """The share of the models that rank an option last."""

    name = "last_choice"

    def values(self, evidence, learned):
        beliefs = evidence.calibrated  # (questions, models, options)
        is_last = beliefs == beliefs.min(axis=2, keepdims=True)
        return is_last.mean(axis=1)[:, np.newaxis]  # (questions, one column, options)

    def prior(self, task, profile):
        return Prior(variance=0.5)


X, y = load_demo_logits()
ensemble = BPEnsembleClassifier(extra_terms=[LastChoice()]).fit(X[:200], y[:200])

print("Its coefficient:", ensemble.correction_["last_choice"][-1].round(2))
print("What it adds to each option:", ensemble.explain(X[200:]).terms["last_choice"][0].round(2))
