"""From a question to the prompt that a model sees."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from .._answers.matching import WHOLE
from .._data.kinds import VERDICTS, TaskKind
from .._data.questions import plain_text
from ..backends import Request
from .examples import solved_examples
from .styles import Style
from .templates import TEMPLATES, VERDICT_TEXTS, WHOLE_TEMPLATE

_FIELD = re.compile(r"\{(\w+)\}")


class Prompter:
    """One style of asking, applied to one task. ``score`` serves if the style has none."""

    def __init__(self, style: Style, task: TaskKind, score: str) -> None:
        self.style, self.task, self.score = style, task, style.score or score
        if (task.name, self.score) not in TEMPLATES:
            raise ValueError("a pair is judged with score='letters' or 'generate', not 'text'.")
        if style.rotations != 1 and (self.score == "generate" or task.name == "pairs"):
            raise ValueError("rotations apply neither to written replies nor to pairs. Drop them.")
        self.keeps_whole = task.name == "free-form" and task.match in WHOLE
        template = TEMPLATES[task.name, self.score]
        if self.keeps_whole and self.score == "generate":
            template = WHOLE_TEMPLATE
        template = template if style.template is None else style.template
        for field in self._needed_fields():
            if field not in template:
                raise ValueError(f"the template lacks {field}; put it where that text belongs.")
        self.lettered = self.score == "letters" or (
            task.name == "pairs" or (task.name != "classes" and "{options}" in template)
        )
        if task.name == "classes":
            self.check_letters(len(task.classes), "The task")
        # With classes, the paragraphs before the text's own are shown once, ahead of the examples.
        end = template.rfind("\n\n", 0, template.index("{question}"))
        split = end + 2 if task.name == "classes" and end >= 0 else 0
        self.head, self.body = template[:split], template[split:]
        self.instruction = f"{style.instruction}\n" if style.instruction else ""
        self.examples = solved_examples(style.examples, task)
        if self.examples and (task.name, self.score) == ("free-form", "letters"):
            raise ValueError("examples have no candidates to letter. Use score='text' with them.")

    def check_letters(self, n_options: int, owner: str) -> None:
        if self.lettered and n_options > len(ascii_uppercase):
            raise ValueError(
                f"{owner} has {n_options} options, but there are only {len(ascii_uppercase)} "
                "letters to label them. Give the models score='text'."
            )

    def shifts(self, n_options: int) -> list[int]:
        """Return how far the options are rotated in each of a question's prompts."""
        rotations = self.style.rotations
        count = n_options if rotations == "all" else min(int(rotations), n_options)
        return [turn * n_options // count for turn in range(count)]

    def request(self, question: str, options: Sequence[str], shift: int = 0) -> Request:
        """Return the prompt and labels with option ``shift`` shown first."""
        fields, labels = self._fields(question, options, shift)
        parts = [self.instruction, _filled(self.head, fields)]
        stem = plain_text(question) if self.examples else ""
        for example in self.examples:
            if not example.gives_away(stem, options):
                # Classes keep the letters that the list above gave them.
                turn = shift if self.task.name == "classes" else 0
                shown, its_labels = self._fields(example.question, example.options, turn)
                answer = example.answer
                if example.gold is not None:
                    answer = its_labels[(example.gold - turn) % len(its_labels)]
                parts.append(self._solved(_filled(self.body, shown), answer, example.reasoning))
        return "".join([*parts, _filled(self.body, fields)]), labels

    def written_labels(self, options: Sequence[str]) -> list[str]:
        """Return what a written answer must be one of, if anything."""
        if self.task.name == "pairs":
            is_lettered = "{options}" in self.body
            return list(ascii_uppercase if is_lettered else VERDICTS)[: len(self.task.classes)]
        if self.task.name == "options":
            return list(ascii_uppercase[: len(options)])
        return self.task.class_names

    def _needed_fields(self) -> list[str]:
        if self.task.name == "pairs":
            return ["{question}", "{first}", "{second}"]
        listed = self.score == "letters" or (self.task.name, self.score) == ("options", "generate")
        return ["{question}", "{options}"] if listed else ["{question}"]

    def _fields(
        self, question: str, options: Sequence[str], shift: int
    ) -> tuple[dict[str, str], list[str]]:
        fields = {"question": question}
        labels = lines = [*options[shift:], *options[:shift]]
        if self.task.name == "pairs":
            fields["first"], fields["second"] = labels
            labels = lines = list(VERDICT_TEXTS[: len(self.task.classes)])
        elif any(meanings := self.task.descriptions):
            meanings = [*meanings[shift:], *meanings[:shift]]
            lines = [f"{a}: {b}" if b else a for a, b in zip(lines, meanings, strict=True)]
        if self.lettered:
            fields["options"] = "\n".join(map("{}. {}".format, ascii_uppercase, lines))
        else:
            fields["options"] = "\n".join(f"- {line}" for line in lines)
        by_letter = self.lettered and self.score != "text"
        return fields, list(ascii_uppercase[: len(labels)]) if by_letter else labels

    def _solved(self, prompt: str, answer: str, reasoning: str) -> str:
        if self.score == "generate" and not self.keeps_whole:
            answer = f"{reasoning} The answer is {answer}.".lstrip()
        return f"{prompt}{'' if prompt[-1:].isspace() else ' '}{answer}\n\n"


def _filled(template: str, fields: dict[str, str]) -> str:
    """Fill in one pass, so that braces in a question are never read as a field."""
    return _FIELD.sub(lambda match: fields.get(match[1], match[0]), template)
