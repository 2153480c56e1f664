"""A column of written replies, and the answers in them."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from .._answers.parsing import find_choice, parse_answer
from .._answers.statements import ran_on
from .._data.named_labels import find_name
from ..backends import Draw, Reply
from .cache import request_key
from .jobs import Job, Place
from .models import Model
from .prompts import Prompter
from .specs import Column
from .stopping import states_answer
from .templates import VERDICT_TEXTS


class Reading(NamedTuple):
    """What one sample came to."""

    status: str  # "answered", "no_answer", "cut_off", "refused" or "failed".
    reply: str | None = None
    answer: Any = None  # An option's position, a class or a free-form text.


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
        seed = int.from_bytes(request_key([prompt, str(style.seed), str(sample)])[:4]) >> 1
        stop = states_answer if style.stop else None
        return Draw(prompt, seed, float(style.temperature), int(style.max_tokens), stop)

    def key_parts(self, request: Draw) -> Iterable[str]:
        # The cache itself tells which replies a token limit allows.
        seed = request.seed if request.temperature else 0
        return request.prompt, str(seed), repr(request.temperature), str(request.stop is not None)

    def accept(self, place: Place, outcome: Any) -> Reply | Exception:
        if not isinstance(outcome, Reply) or not isinstance(outcome.text, str):
            return ValueError(f"its back end gave {outcome!r:.80}, which is no Reply.")
        text, cut_off, tokens, prompt_tokens, refused = outcome
        self.counts["tokens"] += int(prompt_tokens)
        self.counts["new_tokens"] += int(tokens)
        return Reply(text, bool(cut_off), int(tokens), int(prompt_tokens), bool(refused))

    def add(self, place: Place, outcome: Reply) -> None:
        self.replies[place] = outcome

    def readings(self) -> list[list[Reading]]:
        """Return each row's samples."""
        samples = range(self.style.samples)
        return [[self._read(row, k) for k in samples] for row in range(len(self.questions))]

    def _read(self, row: int, sample: int) -> Reading:
        reply = self.replies.get((row, sample))
        if reply is None:
            return Reading("failed")
        if reply.refused or (reply.cut_off and not ran_on(reply.text)):
            return Reading("refused" if reply.refused else "cut_off", reply.text)
        answer = self._answer(reply.text, row)
        return Reading("no_answer" if answer is None else "answered", reply.text, answer)

    def _answer(self, reply: str, row: int) -> Any:
        task, found = self.task, reply
        if self.style.parser is not None:
            try:
                found = self.style.parser(reply)
            except Exception as error:
                error.add_note(
                    f"The parser of model {self.column.name!r} raised this on row {row}. Have it "
                    "return None where it finds no answer. The replies are cached."
                )
                raise
            if found is None or not str(found).strip():
                return None
        if task.name == "free-form":
            return found if self.style.parser else parse_answer(reply, match=task.match)
        if task.name == "classes":
            position = find_name(found, task.classes) if self.style.parser else None
            if position is not None:
                return task.classes[position]
            return parse_answer(str(found), classes=task.classes)
        shown = list(VERDICT_TEXTS[: len(task.classes)]) or self.options[row]
        if isinstance(found, Integral):
            position = int(found) if 0 <= int(found) < len(shown) else None
        else:
            position = find_choice(str(found), shown)
        if position is None or task.name == "options":
            return position
        return task.classes[1 - position if self.column.swapped and position < 2 else position]
