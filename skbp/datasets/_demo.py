"""Loaders of the demo set."""

from pathlib import Path

import pandas as pd

from .._data.arrays import AnyArray
from .._data.logits import Logits
from .._readers.read import read_logits, read_questions

_FOLDER = Path(__file__).parent


def load_demo_questions() -> pd.DataFrame:
    """Load 300 easy four-option questions, 60 in each of five domains.

    The questions are model-written and model-labelled, and each position is the gold one equally
    often. They are for trying the library, not for ranking models.

    Examples
    --------
    >>> from skbp.datasets import load_demo_questions
    >>> sorted(set(load_demo_questions()["domain"]))
    ['arithmetic', 'geography', 'history', 'language', 'science']
    """
    return read_questions(_FOLDER / "demo_questions.jsonl")


def load_demo_logits() -> tuple[Logits, AnyArray]:
    """Load the demo questions' logits and gold positions, row for row.

    :class:`~skbp.LogitExtractor` measured them in float32 with flan-t5-base, flan-t5-large and
    SmolLM2-1.7B-Instruct. ``python -m skbp.datasets.regenerate`` measures them again.

    Examples
    --------
    >>> from skbp.datasets import load_demo_logits
    >>> X, y = load_demo_logits()
    >>> X
    Logits(300 questions, 3 models, 4 options, 5 domains)
    """
    X, y = read_logits(_FOLDER / "demo_logits.npz")
    return X, y
