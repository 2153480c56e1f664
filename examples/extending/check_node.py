"""Add a check node: one function that says how much to listen to each model.

This one listens to accurate models with sharp beliefs, on questions that confuse the pool.
"""

from skbp import BPEnsembleClassifier, check_node
from skbp.datasets import load_demo_logits


@check_node(["CONFUSED", "FULL-DISAGREEMENT"])
def decisive(questions, trust):
    return (1 - questions.signature.relative_entropy) * trust.accuracy  # (questions, models)


X, y = load_demo_logits()
ensemble = BPEnsembleClassifier(fusion="paper", check_nodes=["margin", decisive])
print("Accuracy:", ensemble.fit(X[:200], y[:200]).score(X[200:], y[200:]))
