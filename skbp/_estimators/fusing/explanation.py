"""What happened to each question."""

import numpy as np
from sklearn.utils import Bunch

from ..._data.arrays import Floats
from ..._method.learned.correction import Correction
from ..._method.paper.diagnosis import Diagnosis
from ..._method.paper.fusion import anchors
from ..._method.paper.method import PaperMethod
from ..._method.paper.regimes import REGIMES
from ..._method.paper.signature import SHAPES, divergences, vote_counts


def explain_block(seen: Diagnosis, method: PaperMethod, correction: Correction | None) -> Bunch:
    """Return the fields that ``BPEnsembleClassifier.explain`` documents, for one block."""
    answer, sign = method.answer(seen), seen.signature
    answered, present = seen.beliefs.answered, seen.beliefs.present

    def gapped(values: Floats) -> Floats:
        return np.where(answered if values.ndim == 2 else answered[:, :, None], values, np.nan)

    def centred(scores: Floats) -> Floats:
        kept = scores * present[:, None]
        mean = kept.sum(axis=2, keepdims=True) / present.sum(axis=1)[:, None, None]
        return np.asarray((kept - mean) * present[:, None])

    bias: Floats
    contributions: Floats
    if correction is None:
        probabilities, bias = answer.fused, np.zeros(present.shape)
        contributions = answer.weights[:, :, None] * answer.propagation.refined
    else:
        probabilities = correction.probabilities(seen, answer.fused)
        by_model, bias = correction.contributions(seen, answer)
        contributions, bias = centred(by_model), centred(bias[:, None])[:, 0]
    voters = answered.sum(axis=1)
    return Bunch(
        probabilities=probabilities,
        beliefs=gapped(seen.beliefs.p),
        vote=sign.vote,
        confidence=gapped(sign.confidence),
        margin=gapped(sign.confidence - sign.runner_up),
        entropy=gapped(sign.entropy),
        shape=np.array([*SHAPES, ""])[sign.shape],
        divergence=divergences(seen.beliefs),
        agreement=vote_counts(sign.vote, present.shape[1]).max(axis=1) / np.maximum(voters, 1),
        regime=np.where(voters > 0, np.array(REGIMES)[seen.regime], "UNANSWERED"),
        anchor=anchors(seen, method.tables),
        damping=gapped(answer.propagation.damping),
        refined_beliefs=gapped(answer.propagation.refined),
        rounds=answer.propagation.rounds,
        settled=answer.propagation.settled,
        fusion_weights=answer.weights,
        propagated=answer.fused,
        contributions=contributions,
        position_bias=bias,
    )
