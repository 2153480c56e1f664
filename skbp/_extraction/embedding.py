"""A model's vectors for texts, through its back end and the cache."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from platformdirs import user_cache_path
from tqdm.auto import tqdm

from .._data.arrays import Floats
from .cache import ScoreCache, VectorCache, request_key
from .errors import ExtractionError
from .models import Model
from .specs import pool_columns


def embed(spec: Any, texts: Sequence[str], cache: Any) -> Floats:
    """Return a vector for each text. The model runs only on uncached ones."""
    if not isinstance(cache, str | os.PathLike | None):
        raise ValueError(f"cache is {cache!r}; use a folder, 'auto' or None.")
    column, *_ = pool_columns(
        [spec], device=None, batch_tokens=None, instruction=None, pairwise=False, free_form=False,
        cross_score=False,
    )  # fmt: skip
    model = Model(column.loader, None)
    if not model.offers("embed"):
        raise ValueError(f"The back end of {column.name!r} cannot embed texts. Use another.")
    folder = user_cache_path("skbp") if cache == "auto" else cache
    with closing(ScoreCache(folder)) as identities:
        model.identify(identities)
    keys = [request_key([model.identity or "", text]) for text in texts]
    with closing(VectorCache(folder if model.identity else None)) as stored:
        vectors = dict(stored.read(keys))
        due = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
        try:
            for batch in _run(model, due) if due else ():
                stored.write(batch)
                vectors |= batch
        except (OSError, ValueError, MemoryError) as error:
            raise ExtractionError(f"Embedder {column.name!r}: {error}") from error
    return np.stack([vectors[key] for key in keys])


def _run(model: Model, due: Mapping[bytes, str]) -> Iterator[dict[bytes, Floats]]:
    """Yield the vectors as they come, so that a failure loses none that was paid for."""
    if model.error:
        raise model.error
    keys = list(due)
    with tqdm(total=len(due), desc="Embedding", unit="text", delay=2, disable=None) as bar:
        for batch in model.backend.embed(list(due.values())):
            failed = [outcome for outcome in batch.values() if isinstance(outcome, Exception)]
            yield {
                keys[index]: np.asarray(vector, np.float32)
                for index, vector in batch.items()
                if not isinstance(vector, Exception)
            }
            if failed:
                raise failed[0]
            bar.update(len(batch))
