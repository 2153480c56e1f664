"""What each part of the default ensemble earns: the change when it alone is taken out."""

import sys
import warnings
from contextlib import ExitStack
from functools import partial
from unittest import mock

import numpy as np

from skbp import BPEnsembleClassifier, Prior, SkbpWarning
from skbp._method.learned import terms
from skbp._method.learned.sample import Sample

from .boards import BOARDS
from .common import show
from .messages import NodeMessages


def without(*kinds):
    return [mock.patch.object(kind, "applies", return_value=False) for kind in kinds]


def log_beliefs_alone(term, task, profile, prior=terms.LogBelief.prior):
    """Start the log-beliefs at full weight, as they must if the paper's answer is gone."""
    usual = prior(term, task, profile)
    return usual if task.votes else Prior(usual.variance, 2 * usual.mean, usual.domain_variance)


no_offset = mock.patch.object(Sample, "offset", lambda sample, _: sample.no_offset)
EVERY_BOARD = {
    "Without message passing (`max_iter=0`)": ({"max_iter": 0}, []),
    "With each node's strength learned": ({"extra_terms": [NodeMessages()]}, []),
    "Without the paper's whole answer": (
        {},
        [
            *without(terms.Propagated),
            mock.patch.object(terms.LogBelief, "prior", log_beliefs_alone),
        ],
    ),
    "Without domains": ({"domains": "ignore"}, []),
}
PARTS = {
    "logits": {
        "Without position bias": ({}, [*without(terms.Position), no_offset]),
        "Without the mixture": ({}, without(terms.Mixture)),
        "Without support": ({}, without(terms.Support)),
    },
    "answers": {
        "Without vote shares": ({}, without(terms.VoteShare)),
        "Without self-agreement": ({}, without(terms.SelfAgreement)),
    },
    "labels": {
        "Without counted confusions": ({}, without(terms.Likelihood)),
        "Without fitted confusions": ({}, without(terms.Confusion)),
        "Without popularity": ({}, without(terms.Popularity)),
        "Without the order of ratings": ({}, without(terms.Rating)),
    },
}


def main(name):
    board = BOARDS[name]

    def run(params, patches):
        with ExitStack() as stack:
            for patch in patches:
                stack.enter_context(patch)
            make = partial(BPEnsembleClassifier, **params)
            return np.hstack([board.results(make, labels) for labels in ("few", "half")])

    whole = run({}, [])
    rows = [
        [part, *"{:+.2f} {:+.4f} {:+.2f} {:+.4f}".format(*(run(*how) - whole).mean(0)).split()]
        for part, how in (EVERY_BOARD | PARTS[name]).items()
    ]
    show([name.title(), "100 labels: accuracy", board.loss, "Half: accuracy", board.loss], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", SkbpWarning)
    for name in sys.argv[1:] or BOARDS:
        main(name)
