"""The six epistemic regimes (Table 1)."""

import numpy as np

from ..._data.arrays import Floats, Ints
from ..compiled import compiled

REGIMES = (
    "CONSENSUS-HIGH",
    "CONSENSUS-LOW",
    "SPLIT-CONFIDENT",
    "MINORITY-DISSENT",
    "CONFUSED",
    "FULL-DISAGREEMENT",
)
CONSENSUS_HIGH, CONSENSUS_LOW, SPLIT_CONFIDENT, MINORITY_DISSENT, CONFUSED, FULL_DISAGREEMENT = (
    range(6)
)


@compiled
def classify_regimes(
    p: Floats,
    vote: Ints,
    confidence: Floats,
    relative_entropy: Floats,
    theta_confidence: float,
    theta_entropy: float,
) -> tuple[Ints, Ints]:
    """Return each question's regime and majority option, counting the models that answered."""
    n, N, K = p.shape
    regime, majority = np.empty(n, np.int64), np.empty(n, np.int64)
    for q in range(n):
        voters, least_confidence, total_entropy = 0, 1.0, 0.0
        for i in range(N):
            if vote[q, i] >= 0:
                voters += 1
                least_confidence = min(least_confidence, confidence[q, i])
                total_entropy += relative_entropy[q, i]
        most_votes, most_belief = -1, 0.0
        for k in range(K):
            votes, belief = 0, 0.0
            for i in range(N):
                votes += vote[q, i] == k
                belief += p[q, i, k]
            if votes > most_votes or (votes == most_votes and belief > most_belief):
                majority[q], most_votes, most_belief = k, votes, belief
        if most_votes == voters:
            regime[q] = CONSENSUS_HIGH if least_confidence > theta_confidence else CONSENSUS_LOW
        elif voters > 2 and most_votes == voters - 1:
            regime[q] = SPLIT_CONFIDENT if least_confidence > 0.5 else MINORITY_DISSENT
        else:
            regime[q] = CONFUSED if total_entropy / voters > theta_entropy else FULL_DISAGREEMENT
    return regime, majority
