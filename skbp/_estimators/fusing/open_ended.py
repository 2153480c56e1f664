"""Deciding whether the words of free-form answers count, and whether several can be right."""

from ..._answers.likeness import MEASURES
from ..._answers.matching import WORDED
from ..._data.wording import Similarity, are_long, overlap, written_shares
from ..._method.rows import TaskSummary
from ..training import Training

_SHARE_WITH_SEVERAL_RIGHT = 0.1


def with_wording(task: TaskSummary, data: Training, similarity: Similarity | None) -> TaskSummary:
    """Return the task, with what the answers' texts and their labels show of it."""
    X = data.X
    if not X.free_form:
        return task
    several = (data.right.sum(axis=1) > 1).sum() > _SHARE_WITH_SEVERAL_RIGHT * data.labelled.sum()
    open_ended = data.graded or are_long(X) or (X.match in WORDED and bool(several))
    if not (open_ended or similarity is not None or overlap(X)):
        return task
    judges = X.answered.any(axis=0) & ~written_shares(X).any(axis=(0, 2))
    return task._replace(
        open_ended=open_ended,
        n_measures=len(MEASURES) + (similarity is not None),
        n_judges=int(judges.sum()),
        questions=X.texts is not None and any(X.texts),
    )
