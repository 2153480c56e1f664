"""What a fit keeps of the rows' features, if they tell anything."""

from typing import NamedTuple

import numpy as np
from sklearn.feature_selection import f_classif

from ..._data.arrays import AnyArray, Floats, Ints
from ..._data.folds import linked_rows
from ..._data.logits import Logits
from ..._method.learned.fitting import beliefs_without_labels
from ..._method.learned.sample import Sample
from ..._method.learned.terms.student import held_out_correlation
from ..._method.paper.settings import Settings
from ..._method.rows import Rows
from .domains import cluster_centres
from .similar_rows import Landmarks, Scale, has_features, landmark_rows, votes_of, with_near_copies

Arrays = dict[str, AnyArray]

FEWEST_ROWS = 100
_LEAST_CORRELATION = 0.25  # To be exceeded by two standard errors
_ROWS_PER_CLASS = 10  # With fewer, most neighbours are of other classes.
_CLUSTERS = 20
_TOO_UNLIKELY = 1e-4  # For the clusters to differ by chance


class Linked(NamedTuple):
    """The questions of a fit with their neighbours, and the arrays that link new rows."""

    sample: Sample
    groups: Ints
    arrays: Arrays


def link_rows(X: Logits, sample: Sample, settings: Settings) -> Linked | None:
    """Link similar rows, unless the features fail to predict the beliefs on held-out rows."""
    scale, known = Scale.of(X), has_features(X)
    points, chosen = scale.points(X), landmark_rows(known, sample.labelled)
    votes = votes_of(sample.rows)
    landmarks = Landmarks(points[chosen].astype(np.float16), votes[chosen])
    # The other unlabelled rows send no message, and fit no coefficient.
    asked = np.union1d(chosen, np.flatnonzero(sample.labelled & known))
    distance, found = landmarks.nearest(points[asked])
    groups = with_near_copies(linked_rows(X), asked, chosen, distance, found)
    n_groups, n_classes = len(np.unique(groups[known])), sample.task.n_options
    if n_groups < _ROWS_PER_CLASS * n_classes and sample.task.n_labelled < n_classes:
        return None
    distance[groups[chosen[found]] == groups[asked, None]] = np.inf
    links = landmarks.links(votes[asked], distance, found)
    shape = len(X), links[0].shape[1]
    neighbours, closeness = np.zeros(shape, np.int64), np.zeros(shape)
    neighbours[asked], closeness[asked] = links
    rows = sample.rows._replace(features=points, neighbours=neighbours, closeness=closeness)
    sample = sample.with_features(rows, beliefs_without_labels(sample, settings), chosen)
    if held_out_correlation(sample, groups) < _LEAST_CORRELATION + 2 / np.sqrt(n_groups):
        return None
    return Linked(sample, groups, scale._asdict() | landmarks._asdict())


def with_neighbours(arrays: Arrays, X: Logits, rows: Rows) -> Rows:
    """Return new rows with their neighbours among the fit's."""
    points, landmarks = _points(arrays, X), Landmarks(arrays["points"], arrays["votes"])
    neighbours, closeness = landmarks.links(votes_of(rows), *landmarks.nearest(points))
    return rows._replace(features=points, neighbours=neighbours, closeness=closeness)


def learn_clusters(X: Logits, sample: Sample) -> Arrays | None:
    """Cluster the rows, unless the models are as sure, and agree as often, in every cluster."""
    scale, rows = Scale.of(X), landmark_rows(has_features(X), sample.labelled)
    rows = rows[np.unique(linked_rows(X)[rows], return_index=True)[1]]
    points = scale.points(X[rows])
    centres = cluster_centres(points, _CLUSTERS, random_state=0)
    cluster = np.unique((points @ centres.T).argmax(axis=1), return_inverse=True)[1]
    vote = sample.votes.vote[rows]
    agreement = (vote[:, :, None] == vote[:, None, :1]).mean(axis=(1, 2))
    habits = agreement, np.nan_to_num(sample.confidence[rows]).mean(axis=1)
    if min(_p_value(habit, cluster) for habit in habits) > _TOO_UNLIKELY:
        return None
    return scale._asdict() | {"clusters": centres}


def cluster_names(arrays: Arrays, X: Logits) -> AnyArray:
    """Return each row's cluster as a domain; None on a row that has no features."""
    names = np.array([*(f"cluster {k}" for k in range(len(arrays["clusters"]))), None], object)
    nearest = (_points(arrays, X) @ arrays["clusters"].T).argmax(axis=1)
    return np.asarray(names[np.where(has_features(X), nearest, -1)])


def _points(arrays: Arrays, X: Logits) -> Floats:
    return Scale(arrays["centre"], arrays["spread"]).points(X)


def _p_value(values: Floats, cluster: Ints) -> float:
    if cluster.max() == 0 or np.ptp(values) < 1e-9:
        return 1.0
    with np.errstate(divide="ignore"):
        return float(f_classif(values[:, None], cluster)[1][0])
