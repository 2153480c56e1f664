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
from ..._method.rows import Rows


def explain_block(
    rows: Rows, questions: Diagnosis, method: PaperMethod, correction: Correction | None
) -> Bunch:
    """Return the fields that ``BPEnsembleClassifier.explain`` documents, for one block."""
    answer, sign = method.answer(questions), questions.signature
    answered, present = questions.beliefs.answered, questions.beliefs.present

    def gapped(values: Floats) -> Floats:
        return np.where(answered if values.ndim == 2 else answered[:, :, None], values, np.nan)

    def centred(scores: Floats) -> Floats:
        kept = scores * present[:, None]
        mean = kept.sum(axis=2, keepdims=True) / present.sum(axis=1)[:, None, None]
        return np.asarray((kept - mean) * present[:, None])

    n, K = present.shape
    bias: Floats = np.zeros((n, K))
    contributions: Floats = answer.weights[:, :, None] * answer.propagation.refined
    probabilities, parts = answer.fused, {}
    if correction is not None:
        evidence = correction.evidence(rows, questions, answer)
        probabilities, parts = correction.probabilities(evidence), correction.parts(evidence)
        contributions = np.zeros_like(contributions)
    terms = np.zeros((n, K), [(name, float) for name in parts])
    for name, (scores, by_model) in parts.items():
        terms[name] = centred(scores[:, None])[:, 0]
        if by_model is None:
            bias += terms[name]
        else:
            contributions += centred(by_model)
    voters = answered.sum(axis=1)
    return Bunch(
        probabilities=probabilities,
        beliefs=gapped(questions.beliefs.p),
        vote=sign.vote,
        confidence=gapped(sign.confidence),
        margin=gapped(sign.margin),
        entropy=gapped(sign.entropy),
        shape=np.array([*SHAPES, ""])[sign.shape],
        divergence=divergences(questions.beliefs),
        agreement=vote_counts(sign.vote, present.shape[1]).max(axis=1) / np.maximum(voters, 1),
        regime=np.where(voters > 0, np.array(REGIMES)[questions.regime], "UNANSWERED"),
        anchor=anchors(questions, method.tables),
        damping=gapped(answer.propagation.damping),
        refined_beliefs=gapped(answer.propagation.refined),
        rounds=answer.propagation.rounds,
        settled=answer.propagation.settled,
        fusion_weights=answer.weights,
        propagated=answer.fused,
        contributions=contributions,
        position_bias=bias,
        terms=terms,
    )
