"""A column of written replies, and the answers in them."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._answers.parsing import find_choice, find_class, parse_answer
from .._answers.prose import is_finished
from .._answers.statements import ran_on
from .._data.arrays import Floats
from .._data.kinds import VERDICTS
from .._data.named_labels import find_name
from ..backends import Draw, Reply
from .cache import request_key
from .jobs import Job, Place
from .models import Model
from .prompts import Prompter
from .specs import Column
from .stopping import states_answer

# The same for any number of samples, so that asking for more reuses those that are there.
_TEMPERATURE = 0.7
# In every key. Replies that were stored without it may have ended early; see _may_be_partial.
_KEY_VERSION = "2"


class Reading(NamedTuple):
    """What one sample came to."""

    status: str  # "answered", "no_answer", "cut_off", "refused" or "failed".
    reply: str | None = None
    answer: Any = None  # An option's position, a class or a free-form text.
    belief: Floats | None = None  # Log-probabilities of the options or classes.


def mean_belief(samples: Sequence[Reading]) -> Floats | None:
    """Return the log of the mean belief of a row's samples, if any has one."""
    beliefs = [sample.belief for sample in samples if sample.belief is not None]
    return np.logaddexp.reduce(beliefs) - np.log(len(beliefs)) if beliefs else None


class WriteJob(Job):
    """Collects every sample of every row. Replies are cached whole, and parsed afterwards."""

    method = "generate"

    def __init__(
        self,
        column: Column,
        model: Model,
        prompter: Prompter,
        questions: Sequence[str],
        options: Sequence[list[str]],
    ) -> None:
        super().__init__(column, model, questions, options)
        self.prompter, self.style, self.task = prompter, column.style, prompter.task
        self.replies: dict[Place, Reply] = {}
        self.counts["new_tokens"] = 0

    def places(self) -> Iterator[Place]:
        for row in range(len(self.questions)):
            for sample in range(self.style.samples):
                yield row, sample

    def request(self, place: Place) -> Draw:
        (row, sample), style = place, self.style
        prompt, _ = self.prompter.request(
            self.questions[row], self.options[row], self.column.swapped
        )
        seed = int.from_bytes(request_key([prompt, str(style.seed or 0), str(sample)])[:4]) >> 1
        return Draw(
            prompt,
            seed,
            float(_TEMPERATURE if style.temperature is None else style.temperature),
            int(style.max_tokens),
            states_answer if style.stop and not self.prompter.keeps_whole else None,
            () if style.parser else self._labels(row),  # A parser expects the prompt's own form.
            [name for name in ("temperature", "seed") if getattr(style, name) is not None],
        )

    def key_parts(self, request: Draw) -> Iterable[str]:
        return *_sampling(request), _KEY_VERSION, *request.labels

    def cached(self, cache: Any) -> Iterator[tuple[bytes, Reply]]:
        """Also take replies that were written with or without a parser, or under the first key."""
        yield from super().cached(cache)
        for is_first_key in (False, True):
            keys = {}
            for key, (place, *_) in self.waiting.items():
                draw = self.request(place)
                other = draw._replace(labels=() if draw.labels else self._labels(place[0]))
                keys[self.key_of(_sampling(draw) if is_first_key else self.key_parts(other))] = key
            for stored, reply in cache.read(list(keys)):
                if not (is_first_key and self._may_be_partial(reply, self.waiting[keys[stored]])):
                    yield keys[stored], reply

    def accept(self, place: Place, outcome: Any) -> Reply | Exception:
        if not isinstance(outcome, Reply) or not isinstance(outcome.text, str):
            return ValueError(f"its back end gave {outcome!r:.80}, which is no Reply.")
        text, cut_off, tokens, prompt_tokens, refused, given = outcome
        belief = {str(label): float(value) for label, value in (given or {}).items()}
        if belief and not (
            set(belief) <= set(self._labels(place[0])) and np.isfinite(np.max([*belief.values()]))
        ):
            return ValueError(f"its back end gave the belief {belief!r:.200}, which is no measure.")
        self.counts["tokens"] += int(prompt_tokens)
        self.counts["new_tokens"] += int(tokens)
        counts = int(tokens), int(prompt_tokens)
        return Reply(text, bool(cut_off), *counts, bool(refused), belief or None)

    def add(self, place: Place, outcome: Reply) -> None:
        self.replies[place] = outcome

    def readings(self) -> list[list[Reading]]:
        """Return each row's samples."""
        samples = range(self.style.samples)
        return [[self._read(row, k) for k in samples] for row in range(len(self.questions))]

    def _labels(self, row: int) -> list[str]:
        return self.prompter.written_labels(self.options[row])

    def _may_be_partial(self, reply: Reply, places: list[Place]) -> bool:
        """Tell whether a server's reply under the first key may be only the start of one.

        Those were left at any stated answer, even one within thoughts that the template had opened,
        and were taken as whole whatever the reason for their end.
        """
        if not self.model.loader.remote or reply.cut_off or reply.refused:
            return False
        if self.style.stop and states_answer(reply.text):
            return not states_answer(f"<think>{reply.text}")
        if is_finished(reply.text.rstrip()) or reply.text.rstrip().endswith(
            ("}", "]]", "```", ">")
        ):
            return False
        # An option that closes a reply is whole, whereas "4" may be the start of "42".
        ending = reply.text.strip().rpartition("\n")[2].rpartition(". ")[2]
        return self.task.name == "free-form" or self._position(ending, places[0][0]) is None

    def _read(self, row: int, sample: int) -> Reading:
        reply = self.replies.get((row, sample))
        if reply is None:
            return Reading("failed")
        if reply.belief and not self.style.parser:
            scores = np.array([reply.belief.get(label, -np.inf) for label in self._labels(row)])
            return self._chosen(reply, scores - np.logaddexp.reduce(scores))
        if reply.refused or (reply.cut_off and not ran_on(reply.text)):
            return Reading("refused" if reply.refused else "cut_off", reply.text)
        found = self._parsed(reply.text, row) if self.style.parser else reply.text
        if self.task.name == "free-form":
            answer = found if self.style.parser else parse_answer(found, match=self.task.match)
            return Reading("no_answer" if answer is None else "answered", reply.text, answer)
        if found is None or (position := self._position(found, row)) is None:
            return Reading("no_answer", reply.text)
        is_chosen = np.arange(len(self._labels(row))) == position
        return self._chosen(reply, np.where(is_chosen, 0.0, -np.inf))

    def _chosen(self, reply: Reply, belief: Floats) -> Reading:
        """Return the reading of a belief about the labels, in the order that the model saw."""
        if self.column.swapped:
            belief[[0, 1]] = belief[[1, 0]]
        position = int(belief.argmax())
        answer = self.task.classes[position] if self.task.classes else position
        return Reading("answered", reply.text, answer, belief)

    def _parsed(self, reply: str, row: int) -> Any:
        assert self.style.parser is not None
        try:
            found = self.style.parser(reply)
        except Exception as error:
            error.add_note(
                f"The parser of model {self.column.name!r} raised this on row {row}. Have it "
                "return None where it finds no answer. The replies are cached."
            )
            raise
        return found if found is not None and str(found).strip() else None

    def _position(self, found: Any, row: int) -> int | None:
        """Return the label that a reply names, or that a parser's result does."""
        if self.task.name == "classes":
            position = find_name(found, self.task.classes) if self.style.parser else None
            return find_class(str(found), self.task.classes) if position is None else position
        if isinstance(found, Integral):
            return int(found) if 0 <= int(found) < len(self._labels(row)) else None
        if self.task.name == "pairs":
            return find_class(str(found), VERDICTS[: len(self.task.classes)])
        return find_choice(str(found), self.options[row])


def _sampling(draw: Draw) -> tuple[str, ...]:
    # The cache itself tells which replies a token limit allows.
    seed = draw.seed if draw.temperature else 0
    return draw.prompt, str(seed), repr(draw.temperature), str(draw.stop is not None)
