"""The share of biased texts, from three judges who see too much bias and 200 checked rows."""

import numpy as np

from skbp import Logits, estimate_shares

random = np.random.default_rng(0)
truth = random.choice(["fair", "biased"], size=5000, p=[0.7, 0.3])
votes = np.where(random.random((5000, 3)) < 0.3, "biased", truth[:, None])
X = Logits.from_answers(votes, classes=["fair", "biased"])

checked = random.choice(5000, size=200, replace=False)  # They must be drawn at random.
y = np.full(5000, None)
y[checked] = truth[checked]

print(f"True share of biased texts: {np.mean(truth == 'biased'):.1%}")
print(f"By majority vote: {np.mean((votes == 'biased').sum(axis=1) >= 2):.1%}")
print(estimate_shares(X, y).round(3))
