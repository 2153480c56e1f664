"""Reading a server's embeddings."""

import math
from contextlib import suppress
from typing import Any


def read_vectors(reply: Any, count: int) -> list[list[float]]:
    """Return the vectors in the order of the texts, which the reply need not keep."""
    with suppress(AttributeError, KeyError, TypeError, ValueError):
        found = {item.get("index", k): item["embedding"] for k, item in enumerate(reply["data"])}
        vectors = [[float(x) for x in found[k]] for k in range(count)]
        if all(len(v) == len(vectors[0]) > 0 and math.isfinite(sum(v)) for v in vectors):
            return vectors
    raise ValueError(
        f"the reply does not hold a vector for each of {count} texts. Check that the server runs "
        "an embedding model, with pooling."
    )
