"""Spend half the cost. Given a LogitExtractor, the same cascade takes raw questions."""

from skbp import BPEnsembleClassifier, CascadeClassifier
from skbp.datasets import load_demo_logits

X, y = load_demo_logits()
billions_of_parameters = [0.25, 0.78, 1.7]
cascade = CascadeClassifier(costs=billions_of_parameters, budget=sum(billions_of_parameters) / 2)
cascade.fit(X[:200], y[:200])

spent = cascade.explain(X[200:])
whole_pool = BPEnsembleClassifier().fit(X[:200], y[:200])
print("Order:", [X.models[position] for position in cascade.order_])
print(f"Per question: {spent.calls.mean():.2f} calls, cost {spent.cost.mean():.2f}")
print(f"Accuracy {cascade.score(X[200:], y[200:]):.0%}")
print(f"Whole pool {whole_pool.score(X[200:], y[200:]):.0%}")
