"""All that is known of a batch of questions before any table is read."""

from typing import Any, NamedTuple

import numpy as np

from ..._data.arrays import AnyArray, Floats, Ints
from ..._data.logits import Logits
from ..compiled import compiled
from .beliefs import Beliefs, beliefs_of
from .regimes import REGIMES, classify_regimes
from .settings import Settings
from .signature import Signature, signature


class Diagnosis(NamedTuple):
    """Beliefs, signature and regime, with the indices by which the tables are read."""

    beliefs: Beliefs
    signature: Signature
    regime: Ints
    majority: Ints
    confidence_bin: Ints
    domain: Ints  # An unseen domain is the last row of each table.

    def among(self, models: Ints) -> "Diagnosis":
        """Keep some models, which must include all that answered."""
        by_model: list[Any] = [array.take(models, axis=1) for array in self.beliefs[:3]]
        return self._replace(
            beliefs=Beliefs._make([*by_model, self.beliefs.present]),
            signature=Signature._make(array.take(models, axis=1) for array in self.signature),
            confidence_bin=self.confidence_bin.take(models, axis=1),
        )


def diagnose(beliefs: Beliefs, domain: Ints, settings: Settings) -> Diagnosis:
    """Section 4.2: from beliefs to the signature and the regime."""
    sign = signature(beliefs, settings)
    regime, majority = classify_regimes(
        beliefs.p,
        sign.vote,
        sign.confidence,
        sign.relative_entropy,
        settings.theta_confidence,
        settings.theta_entropy,
    )
    bins = _bins(sign.confidence, settings.n_bins)
    return Diagnosis(beliefs, sign, regime, majority, bins, domain)


def regimes_of(X: Logits) -> AnyArray:
    """Return the name of each question's regime, under the default thresholds."""
    regime = diagnose(beliefs_of(X), np.zeros(len(X), np.int64), Settings()).regime
    return np.array(REGIMES)[regime]


@compiled
def _bins(confidence: Floats, n_bins: int) -> Ints:
    return np.minimum((confidence * n_bins).astype(np.int64), n_bins - 1)
