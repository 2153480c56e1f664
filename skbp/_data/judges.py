"""Judges' scores of each model's answer, as columns that score the candidates and write none."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .arrays import Floats, Ints
from .cells import Samples, flat_samples, like_table


def judged_values(scores: Any, answers: Any, samples: Samples, columns: Ints, width: int) -> Floats:
    """Return (questions, judges, candidates), given each sample's column, or -1 if it has none."""
    if not isinstance(scores, Mapping) or not scores:
        raise ValueError(
            f"scores is {scores!r:.80}. Map each judge's name to a table in the shape of answers."
        )
    shape = samples.shape[0], width
    places = (samples.rows * width + columns)[columns >= 0]
    exists = np.bincount(places, minlength=shape[0] * width).reshape(shape) > 0
    values = []
    for name, table in scores.items():
        if isinstance(table, pd.DataFrame) and isinstance(answers, pd.DataFrame):
            table = like_table(table, answers)
        numbers = pd.Series(_by_sample(name, table, samples)[columns >= 0])
        means = numbers.groupby(places).mean().reindex(range(exists.size))
        own = pd.DataFrame(means.to_numpy().reshape(shape))
        # An answer that the judge left out stands level with the others' mean.
        filled = np.where(own.isna(), own.mean(axis=1).to_numpy()[:, None], own)
        silent = np.isnan(filled[:, :1])
        values.append(np.where(exists | silent, filled, -np.inf))
    return np.stack(values, axis=1)


def _by_sample(name: Any, table: Any, samples: Samples) -> Floats:
    try:
        given = flat_samples(table)
        numbers = pd.to_numeric(pd.Series(given.answers)).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        given, numbers = samples, np.array([np.inf])
    if np.isinf(numbers).any():
        raise ValueError(f"The scores of {name!r} must be a table of finite numbers, or None.")
    if given.shape != samples.shape or not np.array_equal(given.cells, samples.cells):
        raise ValueError(
            f"The scores of {name!r} are not laid out as the answers are, in {samples.shape[0]} "
            f"rows of {samples.shape[1]} cells. Give one for each answer or sample, or None."
        )
    return np.asarray(numbers)
