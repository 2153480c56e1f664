"""A loaded model with a classification head: a classifier, an entailment or a reward model."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import log_softmax

from skbp.backends import Batch, Score

from .batches import Budget
from .chat import ChatFormat
from .heads import Plan
from .loading import context_length
from .precision import in_float32
from .tensors import device_of, padded

_CPU_BUDGET = 1024

_Inputs = dict[str, list[int]]  # What a tokenizer returns for one text


class HeadedModel:
    """Scores plans in length-sorted batches. With ``chat``, a pair is a message and its reply."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        chat: ChatFormat | None,
        *,
        budget: int | None,
        max_length: int | None,
    ) -> None:
        self.model, self.tokenizer, self.chat = model, tokenizer, chat
        self.budget = Budget(budget, device_of(model), _CPU_BUDGET)
        # RoBERTa's configuration counts two positions that no token can take.
        usual = min(context_length(model.config, tokenizer), tokenizer.model_max_length)
        self.max_length = max_length or usual
        self.pad_token = model.config.get_text_config().pad_token_id
        self.can_pad = self.pad_token is not None and tokenizer.padding_side == "right"

    def classify(self, plans: Sequence[Plan]) -> Iterator[Batch]:
        encoded, refused = {}, {}
        for index, plan in enumerate(plans):
            try:
                encoded[index] = [self._encode(*texts) for texts in plan.inputs]
            except ValueError as error:
                refused[index] = error
        if refused:
            yield refused
        # An item's inputs stay together, so that it finishes, and is cached, soon after it starts.
        order = sorted(encoded, key=lambda index: -max(map(_length, encoded[index])))
        queue = [(i, inputs) for i in order for inputs in encoded[i]]
        logits: dict[int, list[Any]] = {index: [] for index in order}
        for results in self.budget.run([x for _, x in queue], self._take, self._logits):
            finished: dict[int, Score | Exception] = {}
            for position, result in results.items():
                index = queue[position][0]
                logits[index].append(result)
                if len(logits[index]) == len(encoded[index]):
                    tokens = sum(map(_length, encoded[index]))
                    finished[index] = _outcome(plans[index], logits.pop(index), tokens)
            yield finished

    def _encode(self, text: str, second: str | None) -> _Inputs:
        if self.chat:
            inputs = self.tokenizer(self.chat.render(text, second), add_special_tokens=False)
        else:  # "</s>" in a user's text is text, and must not move where the model pools.
            pair = None if second is None else [second]
            batch = self.tokenizer([text], pair, split_special_tokens=True, verbose=False)
            inputs = {name: rows[0] for name, rows in batch.items()}
        if not 0 < _length(inputs) <= self.max_length:
            raise ValueError(
                f"the text has {_length(inputs)} tokens, but the model reads 1 to "
                f"{self.max_length}. Shorten it, or raise max_length if the model allows it."
            )
        return dict(inputs)

    def _take(self, queue: Sequence[_Inputs], budget: int) -> tuple[int, int]:
        size, width = 1, _length(queue[0])
        for inputs in queue[1:] if self.can_pad else ():
            if (size + 1) * max(width, _length(inputs)) > budget:
                break
            size, width = size + 1, max(width, _length(inputs))
        return size, size * width

    def _logits(self, batch: Sequence[_Inputs]) -> list[list[float]]:
        fills = {"input_ids": self.pad_token or 0}
        inputs = {
            name: padded([x[name] for x in batch], device_of(self.model), fill=fills.get(name, 0))
            for name in batch[0]
        }
        with in_float32(getattr(self.model, "score", getattr(self.model, "classifier", None))):
            logits: list[list[float]] = self.model(**inputs).logits.float().tolist()
        return logits


def _length(inputs: _Inputs) -> int:
    return len(inputs["input_ids"])


def _outcome(plan: Plan, logits: list[Any], tokens: int) -> Score | Exception:
    for row in logits:
        if isinstance(row, Exception):
            return row
    rows = [[*row, 0.0] for row in logits]
    totals = [np.logaddexp.reduce([rows[i][k] for i, k in found]) for found in plan.sources]
    return log_softmax(totals).tolist(), tokens
