"""Writing replies with a loaded model."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from .batches import Budget
from .decoding import start_decoding
from .packed import can_pack
from .passes import agrees, steady_length, trial_requests
from .precision import in_float32
from .resumed import STORED_PER_FED
from .sampling import draw_tokens
from .tensors import device_of, on
from .tokens import Encoded, Tokens

_CPU_BUDGET = 1024
_TRIAL_BUDGET = 8  # So small that the trial's prompts are read in parts
_TOKENS_PER_ROW = 16  # Of the budget. More rows than that gain nothing, and finish later.
_FINISHED_SHARE = 1 / 8  # Dropping rows copies the cache, so wait until this many have finished.


class Job(NamedTuple):
    """One text to write."""

    context: Tokens
    seed: Sequence[int]
    temperature: float
    limit: int
    is_complete: Callable[[list[int]], bool]
    watched: Tokens = ()  # The tokens whose logits are kept at every step


class Written(NamedTuple):
    tokens: list[int]  # Without the end-of-text token
    cut_off: bool
    logits: list[Any]  # Of the watched tokens, before each token was drawn


class _Draft:
    """A text under way."""

    def __init__(self, job: Job, end_tokens: set[int]) -> None:
        self.job, self.end_tokens = job, end_tokens
        self.stream = np.random.default_rng(job.seed)
        self.tokens: list[int] = []
        self.logits: list[Any] = []
        self.ended = False

    @property
    def finished(self) -> bool:
        return self.ended or len(self.tokens) >= self.job.limit

    def add(self, token: int) -> None:
        if self.finished:
            return
        if token not in self.end_tokens:
            self.tokens.append(token)
        self.ended = token in self.end_tokens or self.job.is_complete(self.tokens)


class Writer:
    """Writes many replies side by side. Those to one prompt share the work of reading it."""

    def __init__(self, model: Any, sample: Tokens, end_token: int | None, budget: int | None):
        self.model = model
        listed = np.ravel(model.generation_config.eos_token_id).tolist()
        self.end_tokens = {token for token in (*listed, end_token) if token is not None}
        items = trial_requests(sample)
        # A recurrent layer may forget its state when it is fed several tokens at once.
        self.reads_in_parts = model.config.is_encoder_decoder or can_pack(model)
        trial = _TRIAL_BUDGET if self.reads_in_parts else sys.maxsize
        self.can_batch = agrees(model, items, lambda: _scores_by_decoding(model, items, trial))
        self.longest_batched = steady_length(model) if self.can_batch else 0
        self.budget = Budget(budget, device_of(model), _CPU_BUDGET)

    def write(self, jobs: Mapping[int, Job]) -> Iterator[dict[int, Written | Exception]]:
        order = sorted(jobs, key=lambda i: (-_length(jobs[i]), jobs[i].context))
        for results in self.budget.run([jobs[i] for i in order], self._take, self._write):
            yield {order[position]: result for position, result in results.items()}

    def _take(self, queue: Sequence[Job], budget: int) -> tuple[int, int]:
        cost = max(_TOKENS_PER_ROW, -(-_length(queue[0]) // STORED_PER_FED))
        jobs = queue[: max(budget // cost, 1)]
        prompts = max(budget // len(queue[0].context), 1)  # That can be read at once
        if not self.reads_in_parts:
            readable = set(list(dict.fromkeys(job.context for job in jobs))[:prompts])
            jobs = list(takewhile(lambda job: job.context in readable, jobs))
        if not self.can_batch:
            size = 1
        elif _length(jobs[0]) > self.longest_batched:
            jobs = jobs[:prompts]
            size = next((i for i, x in enumerate(jobs) if x.context != jobs[0].context), len(jobs))
        else:  # Leave a prompt to the next batch, rather than read it in both.
            following = queue[len(jobs)].context if len(queue) > len(jobs) else None
            size = next((i for i, x in enumerate(jobs) if x.context == following), 0) or len(jobs)
        # If memory runs out, the budget is halved from here, and both kinds of pass shrink.
        return size, max(size * cost, min(size * len(jobs[0].context), budget))

    def _write(self, jobs: Sequence[Job]) -> list[Written]:
        drafts = [_Draft(job, self.end_tokens) for job in jobs]
        is_long = _length(jobs[0]) > self.longest_batched
        with in_float32(self.model.get_output_embeddings(), _watched(drafts)):
            (self._write_by_generate if is_long else self._write_in_step)(drafts)
        return [Written(draft.tokens, not draft.ended, draft.logits) for draft in drafts]

    def _write_in_step(self, drafts: list[_Draft]) -> None:
        contexts = list(dict.fromkeys(draft.job.context for draft in drafts))
        budget = self.budget.tokens if self.reads_in_parts else sys.maxsize
        decoding = start_decoding(self.model, contexts, budget)
        decoding.keep([contexts.index(draft.job.context) for draft in drafts])
        while True:
            tokens = _advance(drafts, decoding.logits)
            going = [row for row, draft in enumerate(drafts) if not draft.finished]
            if not going:
                return
            # A row that reached its limit may have no position left.
            at_limit = any(draft.finished and not draft.ended for draft in drafts)
            if at_limit or len(going) <= len(drafts) * (1 - _FINISHED_SHARE):
                decoding.keep(going)
                drafts, tokens = [drafts[row] for row in going], [tokens[row] for row in going]
            decoding.step(tokens)

    def _write_by_generate(self, drafts: list[_Draft]) -> None:
        """Leave the cache to ``generate``, for one prompt, but choose the tokens here."""

        def choose(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            chosen = on(logits.device, _advance(drafts, logits))[:, None]
            return torch.full_like(logits, -torch.inf).scatter_(1, chosen, 0.0)

        def finished(ids: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            return on(ids.device, [draft.finished for draft in drafts]).bool()

        ids, usual = (
            on(device_of(self.model), [d.job.context for d in drafts]),
            self.model.generation_config,
        )
        # The checkpoint's own penalties and cuts would come before the choice.
        self.model.generation_config = GenerationConfig(  # type: ignore[no-untyped-call]
            decoder_start_token_id=usual.decoder_start_token_id, bos_token_id=usual.bos_token_id
        )
        try:
            self.model.generate(
                ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=max(draft.job.limit for draft in drafts),
                logits_processor=LogitsProcessorList([choose]),
                stopping_criteria=StoppingCriteriaList([finished]),
            )
        finally:
            self.model.generation_config = usual


def _length(job: Job) -> int:
    return len(job.context) + job.limit


def _watched(drafts: Sequence[_Draft]) -> list[int]:
    return sorted(set().union(*{draft.job.watched for draft in drafts}))


def _advance(drafts: Sequence[_Draft], logits: torch.Tensor) -> list[int]:
    tokens = draw_tokens(logits, [d.job.temperature for d in drafts], [d.stream for d in drafts])
    if watched := _watched(drafts):
        kept = logits[:, on(logits.device, watched)].float().cpu().numpy()
        for draft, row in zip(drafts, kept, strict=True):
            draft.logits.append(row[np.searchsorted(watched, draft.job.watched)])
    for draft, token in zip(drafts, tokens, strict=True):
        draft.add(token)
    return tokens


def _scores_by_decoding(model: Any, items: Sequence[Encoded], budget: int) -> list[list[float]]:
    """Score labels a token a step, as replies are written."""
    rows = [(i, label.tokens) for i, item in enumerate(items) for label in item.labels]
    decoding = start_decoding(model, [item.context for item in items], budget)
    decoding.keep([i for i, _ in rows])
    totals = [0.0] * len(rows)
    for step in range(max(len(tokens) for _, tokens in rows)):
        if step:
            decoding.step([tokens[min(step, len(tokens)) - 1] for _, tokens in rows])
        logs = decoding.logits.float().log_softmax(-1)
        for row, (_, tokens) in enumerate(rows):
            totals[row] += logs[row, tokens[step]].item() if step < len(tokens) else 0.0
    return [totals]
