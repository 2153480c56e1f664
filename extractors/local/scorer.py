"""Scoring tokenized requests with a loaded model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from skbp.backends import Batch, Score

from .batches import Budget, unless_out_of_memory
from .padded import PaddedPass
from .passes import fastest_pass, plain_pass, steady_length
from .precision import in_float32
from .tensors import device_of
from .tokens import Encoded, Tokens


class _Piece(NamedTuple):
    """A request, or as many of its labels as one batch may take."""

    request: int
    labels: Sequence[int]
    item: Encoded


class Scorer:
    """Scores requests in batches under a token budget."""

    def __init__(self, model: Any, sample: Tokens, budget: int | None) -> None:
        self.fast, self.plain = fastest_pass(model, sample), plain_pass(model)
        self.steady_length = steady_length(model)
        self.budget = Budget(budget, device_of(model), self.fast.cpu_budget)

    def score(self, items: Mapping[int, Encoded]) -> Iterator[Batch]:
        steady = {i: item for i, item in items.items() if item.length <= self.steady_length}
        if steady:
            yield from self._score(self.fast, steady)
        for index in sorted(items.keys() - steady.keys()):
            yield from self._score(self.plain, {index: items[index]})

    def _score(self, forward: PaddedPass, items: Mapping[int, Encoded]) -> Iterator[Batch]:
        unless_out_of_memory(forward.prepare, list(items.values()))
        pieces = [piece for i, item in items.items() for piece in self._pieces(forward, i, item)]
        pieces.sort(key=lambda piece: forward.rank(piece.item))
        under_way: dict[int, dict[int, float]] = {index: {} for index in items}

        def compute(batch: Sequence[Encoded]) -> list[list[float]]:
            with in_float32(forward.model.get_output_embeddings()):
                return forward(batch)

        for results in self.budget.run([piece.item for piece in pieces], forward.take, compute):
            finished: dict[int, Score | Exception] = {}
            for position, result in results.items():
                index, labels, _ = pieces[position]
                if index not in under_way:
                    continue
                if isinstance(result, Exception):
                    finished[index] = result
                else:
                    (scores := under_way[index]).update(zip(labels, result, strict=True))
                    if len(scores) < len(items[index].labels):
                        continue
                    finished[index] = [scores[k] for k in sorted(scores)], items[index].length
                del under_way[index]
            yield finished

    def _pieces(self, forward: PaddedPass, index: int, item: Encoded) -> Iterator[_Piece]:
        size = max(forward.labels_at_once(item, self.budget.tokens), 1)
        if len(item.branches) == 1 or size >= len(item.labels):
            yield _Piece(index, range(len(item.labels)), item)
            return
        order = sorted(range(len(item.labels)), key=item.labels.__getitem__)
        for start in range(0, len(order), size):
            labels = order[start : start + size]
            yield _Piece(index, labels, Encoded(item.context, [item.labels[k] for k in labels]))
