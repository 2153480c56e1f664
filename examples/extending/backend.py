"""Add a back end: a class with two methods, whose keyword arguments are the spec's keys.

Installed packages can name theirs in the entry point group ``skbp.extractors``.
"""

from collections.abc import Iterator, Sequence

from skbp import LogitExtractor
from skbp.backends import Batch, Request


class ShortestOption:
    """A model that likes short options."""

    def __init__(self, model: str, *, strength: float = 1.0) -> None:
        self.strength = strength  # Keep this cheap: load a real model when it is first needed.

    def identity(self) -> str:
        """Return all that changes a score, besides the request. It goes into the cache's key."""
        return f"shortest option {self.strength}"

    def score(self, requests: Sequence[Request]) -> Iterator[Batch]:
        """Yield each request's position, with its labels' log-probabilities and its tokens."""
        for position, (_prompt, labels) in enumerate(requests):
            yield {position: ([-self.strength * len(label) for label in labels], 0)}


spec = {"model": "shortest", "backend": ShortestOption, "score": "text", "strength": 2}
questions = [{"question": "What is frozen water called?", "options": ["steam", "ice"]}]
X = LogitExtractor([spec], cache=None, progress=False).transform(questions)
print("Its scores:", X.values.tolist(), "Its answer:", X.answers.item())
