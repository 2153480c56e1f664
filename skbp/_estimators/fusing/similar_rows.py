"""Which rows are alike in their features, and which are only edited copies of each other."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import NearestNeighbors

from ..._data.arrays import AnyArray, Bools, Floats, Ints
from ..._data.logits import Logits
from ..._method.rows import Rows

# These keep the search linear in the rows, and a saved ensemble small.
_MOST_LANDMARKS, _ENOUGH_LANDMARKS = 20_000, 7_000
_CANDIDATES, _NEIGHBOURS = 40, 10
_VOTE_BONUS = 0.2  # Added to the cosine of two rows on which every model votes alike
_SAME = 1e-6  # One less the cosine of a row with its own rounded vector is far below this.
# Rows are copies if they are this much closer than either is to its 20th nearest.
_COPY_RATIO, _USUAL_RANK = 0.4, 20


def has_features(X: Logits) -> Bools:
    if X.features is None or not X.features.shape[1]:
        return np.zeros(len(X), bool)
    return np.asarray(~np.isnan(X.features).any(axis=1))


class Scale(NamedTuple):
    """Brings features of any origin to about unit length. Unit vectors are only centred."""

    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, X: Logits) -> "Scale":
        assert X.features is not None
        known = X.features[has_features(X)]
        spread = known.std(axis=0, dtype=float)
        spread = np.where(spread > 0, spread * np.sqrt(np.count_nonzero(spread)), 1)
        if np.allclose(np.linalg.norm(known, axis=1), 1, atol=0.01):
            spread = np.ones_like(spread)
        return cls(known.mean(axis=0, dtype=float), spread)

    def points(self, X: Logits) -> Floats:
        """Return the scaled features, with zeros on a row that has none."""
        if X.features is None:
            return np.zeros((len(X), len(self.centre)), np.float32)
        if X.features.shape[1] != len(self.centre):
            raise ValueError(
                f"X has {X.features.shape[1]} features, but fit saw {len(self.centre)}. Make them "
                "in the same way, as a Pipeline with TextEmbedder does, or fit again."
            )
        points = np.subtract(X.features, self.centre.astype(X.features.dtype))
        points /= self.spread
        points[~has_features(X)] = 0
        return np.asarray(points, np.float32)


class Landmarks(NamedTuple):
    """The fit rows among which any row finds its neighbours. They hold no text."""

    points: AnyArray
    votes: Ints

    def nearest(self, points: Floats) -> tuple[Floats, Ints]:
        """Return each point's nearest landmarks, after one less their cosines."""
        search = NearestNeighbors(n_neighbors=min(_CANDIDATES, len(self.points)), algorithm="brute")
        distance, found = search.fit(self.points.astype(np.float32)).kneighbors(points)
        return distance**2 / 2, found

    def links(self, votes: Ints, distance: Floats, found: Ints) -> tuple[Ints, Floats]:
        """Return each row's best candidates, and their leads over the next best.

        A fit row that comes back to be predicted must not hear itself.
        """
        alike = np.column_stack([(self.votes[slot] == votes).mean(axis=1) for slot in found.T])
        allowed = (distance > _SAME) & np.isfinite(distance)
        score = np.where(allowed, _VOTE_BONUS * alike - distance, -np.inf)
        best = np.argsort(-score, axis=1, kind="stable")[:, : _NEIGHBOURS + 1]
        score, found = np.take_along_axis(score, best, 1), np.take_along_axis(found, best, 1)
        last = score.min(axis=1, keepdims=True, where=score > -np.inf, initial=_VOTE_BONUS)
        return found, (score - last).clip(0)


def votes_of(rows: Rows) -> Ints:
    return np.where(np.isnan(rows.values[:, :, 0]), -1, rows.values.argmax(axis=2)).astype(np.int16)


def landmark_rows(usable: Bools, labelled: Bools) -> Ints:
    """Return the labelled rows, and others until there are enough."""
    rows = np.random.RandomState(0).permutation(np.flatnonzero(usable))
    count = np.clip(labelled[rows].sum(), _ENOUGH_LANDMARKS, _MOST_LANDMARKS)
    return np.sort(rows[np.argsort(~labelled[rows], kind="stable")[:count]])


def with_near_copies(
    groups: Ints, asked: Ints, landmarks: Ints, distance: Floats, found: Ints
) -> Ints:
    """Join the groups of rows that are far closer to each other than to the rest.

    A new row has no such mate, so mates would make the features look better than they are.
    """
    usual = distance[:, min(_USUAL_RANK, distance.shape[1] - 1)]
    other = np.searchsorted(asked, landmarks)[found]
    rows, slots = (distance < _COPY_RATIO * np.minimum(usual[:, None], usual[other])).nonzero()
    ends = np.stack([rows, other[rows, slots]])
    family = _components(ends, len(asked))
    # A long chain of close rows is a dense region, as among features of few dimensions.
    ends = ends[:, np.bincount(family)[family[rows]] <= _USUAL_RANK]
    return np.asarray(_components(groups[asked[ends]], groups.max() + 1)[groups])


def _components(ends: Ints, n: int) -> Ints:
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(n, n))
    return np.asarray(connected_components(graph, directed=False)[1])
