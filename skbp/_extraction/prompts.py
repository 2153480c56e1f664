"""From a question to the prompts that a model sees, and from their scores back to the options."""

import re
from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any

import numpy as np

from .._data.labels import gold_positions
from .._data.questions import as_questions
from .backends import Request

_TEMPLATES = {
    # The paper's zero-shot prompt (Appendix F).
    "letters": (
        "Answer the following multiple choice question.\n"
        "Question: {question}\n{options}\nThe answer is"
    ),
    "text": "Question: {question}\nAnswer:",
}
_FIELD = re.compile(r"\{(question|options)\}")


class Prompter:
    """One model's way of asking."""

    def __init__(
        self,
        template: str | None = None,
        examples: Any = None,
        score: str = "letters",
        rotations: int | str = 1,
    ) -> None:
        if score not in _TEMPLATES:
            raise ValueError(f"score is {score!r}; use 'letters' or 'text'.")
        if rotations != "all" and not (isinstance(rotations, int | np.integer) and rotations >= 1):
            raise ValueError(f"rotations is {rotations!r}; use a positive integer or 'all'.")
        self.by_letter = score == "letters"
        self.rotations = rotations
        self.template = _TEMPLATES[score] if template is None else template
        for field in ["{question}", "{options}"] if self.by_letter else ["{question}"]:
            if not isinstance(self.template, str) or field not in self.template:
                raise ValueError(f"the template lacks {field}; put it where that text belongs.")
        self.preamble = "" if examples is None else self._solved(examples)

    def shifts(self, n_options: int) -> list[int]:
        """Return how far the options are rotated in each of a question's prompts."""
        count = n_options if self.rotations == "all" else min(int(self.rotations), n_options)
        return [turn * n_options // count for turn in range(count)]

    def request(self, question: str, options: Sequence[str], shift: int = 0) -> Request:
        """Return the prompt and labels with option ``shift`` shown first."""
        prompt, labels = self._ask(question, [*options[shift:], *options[:shift]])
        return self.preamble + prompt, labels

    def _ask(self, question: str, options: Sequence[str]) -> Request:
        fields = {
            "question": question,
            "options": "\n".join(map("{}. {}".format, ascii_uppercase, options)),
        }
        # One pass, so that braces in a question are never read as a field.
        prompt = _FIELD.sub(lambda match: fields[match[1]], self.template)
        return prompt, list(ascii_uppercase[: len(options)] if self.by_letter else options)

    def _solved(self, examples: Any) -> str:
        table = as_questions(examples)
        if len(table) == 0:
            return ""
        golds = gold_positions(table["answer"])[0] if "answer" in table else [-1] * len(table)
        blocks = []
        for row, (question, options, gold) in enumerate(
            zip(table["question"], table["options"], golds, strict=True)
        ):
            if not 0 <= gold < len(options):
                raise ValueError(f"example {row} needs an 'answer' that is one of its options.")
            prompt, labels = self._ask(question, options)
            blocks.append(f"{prompt}{'' if prompt[-1].isspace() else ' '}{labels[gold]}\n\n")
        return "".join(blocks)
