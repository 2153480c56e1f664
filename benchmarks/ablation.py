"""What each part of the default ensemble earns: the change when it alone is taken out."""

from contextlib import ExitStack
from functools import partial
from unittest import mock

import numpy as np

from skbp import BPEnsembleClassifier
from skbp._method.learned import correction
from skbp._method.learned.sample import Sample

from .common import cases, evaluate, load, show


def frozen(*terms):
    """Hold some terms at their prior mean."""
    return mock.patch.dict(correction.PRIOR_VARIANCE, dict.fromkeys(terms, 1e-14))


PARTS = {
    "message passing (`max_iter=0`)": ({"max_iter": 0}, []),
    "the paper's whole answer": (
        {},
        [frozen("propagated"), mock.patch.object(correction, "PROPAGATED_SHARE", 0.0)],
    ),
    "domains": ({"domains": "ignore"}, []),
    "per-domain model weights": ({}, [frozen("domain_log_belief")]),
    "position bias": (
        {},
        [
            frozen("position", "domain_position"),
            mock.patch.object(Sample, "offset", lambda sample, _: sample.no_offset),
        ],
    ),
    "learned log-belief weights": ({}, [frozen("log_belief")]),
    "mixture": ({}, [frozen("mixture")]),
    "support": ({}, [frozen("support")]),
}


def main():
    data = [load(name) for name in cases()]

    def run(params, patches):
        with ExitStack() as stack:
            for patch in patches:
                stack.enter_context(patch)
            make = partial(BPEnsembleClassifier, **params)
            means = [[evaluate(make, X, y, n)[:2] for X, y in data] for n in ("few", "half")]
        return np.mean(means, axis=1).ravel()

    whole = run({}, [])
    rows = [
        [name, *"{:+.2f} {:+.4f} {:+.2f} {:+.4f}".format(*(run(*part) - whole)).split()]
        for name, part in PARTS.items()
    ]
    show(["Without", "100 labels: accuracy", "log loss", "Half: accuracy", "log loss"], rows)


if __name__ == "__main__":
    main()
