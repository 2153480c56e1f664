"""All that is known of a batch of questions before any table is read."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Floats, Ints
from .beliefs import Beliefs, initial_beliefs
from .regimes import classify_regimes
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


def diagnose(logits: Floats, domain: Ints, settings: Settings) -> Diagnosis:
    """Section 4.2: from logits to the signature and the regime."""
    beliefs = initial_beliefs(logits)
    sign = signature(beliefs, settings)
    regime, majority = classify_regimes(
        beliefs.p,
        sign.vote,
        sign.confidence,
        sign.relative_entropy,
        settings.theta_confidence,
        settings.theta_entropy,
    )
    bins = np.minimum((sign.confidence * settings.n_bins).astype(np.int64), settings.n_bins - 1)
    return Diagnosis(beliefs, sign, regime, majority, bins, domain)
