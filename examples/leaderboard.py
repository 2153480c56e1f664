"""Rank four chatbots from two judges who overrate the wordy one, and 300 checked battles."""

import numpy as np
import pandas as pd

from skbp import rank_systems

random = np.random.default_rng(0)
names = np.array(["new", "old", "wordy", "small"])
quality, charm = np.array([1.5, 0.5, 0, -1]), np.array([0, 0, 1.5, 0])
pairs = np.array([random.choice(4, size=2, replace=False) for _ in range(4000)])
margin = quality[pairs] @ [1, -1] + random.logistic(size=4000)
seen = (margin + charm[pairs] @ [1, -1])[:, None] + random.normal(size=(4000, 2))
judges = pd.DataFrame(np.where(seen > 0, "a", "b"), columns=["first judge", "second judge"])

checked = random.choice(4000, size=300, replace=False)  # They must be drawn at random.
y = np.full(4000, None)
y[checked] = np.where(margin[checked] > 0, "a", "b")

board = rank_systems(judges, y, names[pairs])
print(board)
board.write_report("board.html")
