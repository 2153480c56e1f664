"""A loaded language model: from requests in text to scores and replies."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, NamedTuple

from skbp.backends import Batch, Draw, Reply, Request

from .answering import USUAL_LEADS, up_to_answer
from .chat import ChatFormat
from .loading import context_length
from .scorer import Scorer
from .tokens import Encoded, Encoder, Tokens
from .writer import Job, Writer, Written

_SAMPLE_TEXT = "It is one of the two, and we can see which of them it is not."
_LIKELY_OPENING = math.log(0.01)
_LONGEST_MARK = 64  # In tokens


class _Turn(NamedTuple):
    """A prompt, ready for the answer."""

    text: str
    thoughts: str | None = None
    thought_tokens: int = 0


class LanguageModel:
    """A causal or encoder-decoder model. With ``thinking``, it first thinks for so many tokens."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        chat: ChatFormat | None,
        *,
        thinking: int,
        budget: int | None,
        max_length: int | None,
    ) -> None:
        self.model, self.tokenizer, self.chat = model, tokenizer, chat
        self.thinking, self.budget = thinking, budget
        self.encoder_decoder = bool(model.config.is_encoder_decoder)
        self.encoder = Encoder(tokenizer, chat=bool(chat), encoder_decoder=self.encoder_decoder)
        self.max_length = max_length or context_length(model.config, tokenizer)
        self.sample = tuple(tokenizer.encode(_SAMPLE_TEXT, add_special_tokens=False))
        self.breaks_line = cache(lambda token: "\n" in tokenizer.decode([token]))
        if chat and not thinking and (request := chat.opening_request()):
            ((_, outcome),) = _flat(self.scorer.score({0: self.encoder.request(*request)}))
            if isinstance(outcome, Exception):
                raise outcome
            chat.thinks_unasked = max(outcome[0]) > _LIKELY_OPENING

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model, self.sample, self.budget)

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.model, self.sample, self.tokenizer.eos_token_id, self.budget)

    def score(self, requests: Sequence[Request], *, whole: bool) -> Iterator[Batch]:
        def encode(index: int, turn: _Turn) -> Encoded:
            item = self.encoder.request(turn.text, requests[index][1], whole=whole)
            self._check_length(len(item.context) if self.encoder_decoder else item.length)
            return item

        for turns in self._turns([Draw(prompt, 0, 0.0, 0) for prompt, _ in requests]):
            items, refused = _each(encode, turns)
            if refused:
                yield refused
            yield from self.scorer.score(items)

    def generate(self, draws: Sequence[Draw]) -> Iterator[Mapping[int, Reply | Exception]]:
        context_of, tokens_of, counted = cache(self._context), cache(self._label_tokens), set()

        def job(index: int, turn: _Turn) -> Job:
            draw, context = draws[index], context_of(turn.text)
            limit = min(draw.max_tokens, self._room(context))
            stop, watched = self._stop_rule(draw.stop), tokens_of(tuple(draw.labels))
            return Job(context, [draw.seed], draw.temperature, limit, stop, watched)

        def reply(index: int, turn: _Turn, written: Written, belief: Any) -> Reply:
            text = self._decode(written.tokens)
            if turn.thoughts is not None:
                text = f"<think>{turn.thoughts}</think>{text}"
            read = 0 if turn.text in counted else len(context_of(turn.text))
            counted.add(turn.text)
            tokens = turn.thought_tokens + len(written.tokens)
            return Reply(text, written.cut_off, tokens, read, belief=belief)

        for turns in self._turns(draws):
            jobs, refused = _each(job, turns)
            if refused:
                yield refused
            for batch in self.writer.write(jobs):
                beliefs = self._beliefs(batch, jobs, turns, draws)
                yield {
                    i: x if isinstance(x, Exception) else reply(i, turns[i], x, beliefs.get(i))  # type: ignore[arg-type]
                    for i, x in batch.items()
                }

    def _beliefs(
        self,
        batch: Mapping[int, Any],
        jobs: Mapping[int, Job],
        turns: Mapping[int, Any],
        draws: Sequence[Draw],
    ) -> dict[int, dict[str, float]]:
        """Score the labels where each reply comes to its answer, if there is room for that."""

        def encode(index: int, written: Written) -> Encoded:
            labels = draws[index].labels
            lead, gap = up_to_answer(self._decode(written.tokens), labels)
            item = self._after(turns[index].text, lead, gap, labels)
            self._check_length(len(item.context) if self.encoder_decoder else item.length)
            return item

        items, _ = _each(encode, {i: written for i, written in batch.items() if draws[i].labels})
        scores = {i: _as_written(item, jobs[i], batch[i]) for i, item in items.items()}
        if unseen := {i: item for i, item in items.items() if not scores[i]}:
            scored = _flat(self.scorer.score(unseen))
            scores |= {i: outcome[0] for i, outcome in scored if not isinstance(outcome, Exception)}
        return {i: dict(zip(draws[i].labels, x, strict=True)) for i, x in scores.items() if x}

    def _after(self, prompt: str, lead: str, gap: str, labels: Sequence[str]) -> Encoded:
        return self.encoder.request(prompt, [gap + x for x in labels], whole=True, reply=lead)

    def _label_tokens(self, labels: Sequence[str]) -> Tokens:
        """Return the tokens that are likely to stand for these labels, if each takes one."""
        tokens: set[int] = set()
        for lead, gap in USUAL_LEADS if labels else ():
            with suppress(ValueError):
                tokens.update(self._after(_SAMPLE_TEXT, lead, gap, labels).fork()[1])
        return tuple(sorted(tokens))

    def _turns(self, draws: Sequence[Draw]) -> Iterator[Mapping[int, _Turn | Exception]]:
        """Yield the prompts as they become ready, which with thinking is a batch at a time."""
        if self.chat is None or not self.thinking:
            ready = cache(self.chat.answering) if self.chat else str
            yield {index: _Turn(ready(draw.prompt)) for index, draw in enumerate(draws)}
            return
        assert self.chat.marks is not None
        closing = self.chat.marks.closing
        opened = list(map(cache(self.chat.thinking), (draw.prompt for draw in draws)))

        def is_closed(tokens: list[int]) -> bool:
            return closing.strip() in self.tokenizer.decode(tokens[-_LONGEST_MARK:])

        def job(index: int, draw: Draw) -> Job:
            context = self._context(opened[index])
            self._check_length(len(context) + self.thinking, "the prompt with its thinking")
            return Job(context, [draw.seed, 1], draw.temperature, self.thinking, is_closed)

        def closed(index: int, written: Written) -> _Turn:
            thoughts = self.tokenizer.decode(written.tokens).partition(closing.strip())[0].rstrip()
            return _Turn(opened[index] + thoughts + closing, thoughts, len(written.tokens))

        jobs, refused = _each(job, dict(enumerate(draws)))
        yield refused
        for batch in self.writer.write(jobs):
            yield {i: x if isinstance(x, Exception) else closed(i, x) for i, x in batch.items()}

    def _context(self, text: str) -> Tokens:
        (context,) = self.encoder.prompts([text])
        if not context:
            raise ValueError("the prompt has no tokens. Give the question some text.")
        self._check_length(len(context))
        return context

    def _room(self, context: Tokens) -> int:
        """Count the tokens that can be written. The last is never fed, so it needs no position."""
        return self.max_length if self.encoder_decoder else self.max_length - len(context) + 1

    def _stop_rule(self, stop: Callable[[str], bool] | None) -> Callable[[list[int]], bool]:
        return lambda tokens: bool(
            stop and self.breaks_line(tokens[-1]) and stop(self._decode(tokens))
        )

    def _decode(self, tokens: list[int]) -> str:
        return str(self.tokenizer.decode(tokens, skip_special_tokens=True))

    def _check_length(self, length: int, what: str = "the prompt") -> None:
        if length > self.max_length:
            raise ValueError(
                f"{what} has {length} tokens, but the model's context is {self.max_length}. "
                "Shorten the question or the examples, or raise max_length if the model allows it."
            )


def _as_written(item: Encoded, job: Job, written: Written) -> list[float]:
    """Return the labels' logits if they were seen while writing, which saves a pass."""
    start, ends = item.fork()
    before = item.context + start
    step = len(before) - len(job.context)
    was_seen = 0 <= step < len(written.logits) and before == (*job.context, *written.tokens[:step])
    if not (was_seen and set(ends) <= set(job.watched)):
        return []
    return [float(written.logits[step][job.watched.index(token)]) for token in ends]


def _each(
    convert: Callable[[int, Any], Any], given: Mapping[int, Any]
) -> tuple[dict[int, Any], dict[int, Exception]]:
    """Convert each request, and set apart those that failed before or fail now."""
    converted, failed = {}, {}
    for index, value in given.items():
        if isinstance(value, Exception):
            failed[index] = value
            continue
        try:
            converted[index] = convert(index, value)
        except ValueError as error:
            failed[index] = error
    return converted, failed


def _flat(batches: Iterator[Batch]) -> list[tuple[int, Any]]:
    return [pair for batch in batches for pair in batch.items()]
