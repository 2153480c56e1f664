"""Putting a prompt into a model's chat template, and marking where its thoughts begin and end."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Marks(NamedTuple):
    """What a family of models writes before and after its thoughts."""

    opening: str
    closing: str


THOUGHT_MARKS = (
    Marks("<think>\n", "\n</think>\n\n"),  # Qwen, DeepSeek, GLM, SmolLM3, OLMo and most others
    Marks("[THINK]", "[/THINK]"),  # Mistral
    Marks("<seed:think>", "</seed:think>"),  # Seed-OSS
    Marks("<|channel>thought\n", "<channel|>"),  # Gemma 4
    Marks(  # gpt-oss
        "<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"
    ),
)
THINKING_SWITCHES = ("enable_thinking", "thinking")

_PROBE = "Which is larger, 17 times 23 or 400?"


def marks_in(text: str) -> Marks | None:
    """Return the marks that a chat template or a vocabulary mentions."""
    for marks in THOUGHT_MARKS:
        if any(mark.strip() in text for mark in marks):
            return marks
    return None


def may_think(tokenizer_text: str) -> bool:
    return "enable_thinking" in tokenizer_text or marks_in(tokenizer_text) is not None


class ChatFormat:
    """Writes a prompt as one user message, up to where the model is to go on."""

    def __init__(
        self, tokenizer: Any, system: str | None, arguments: Mapping[str, Any], thinks: bool
    ) -> None:
        if not tokenizer.chat_template:
            raise ValueError(
                "its tokenizer has no chat template. Set chat to False, and leave out system, "
                "chat_template_kwargs and thinking."
            )
        self.tokenizer, self.system = tokenizer, system
        template = tokenizer.get_chat_template()
        if unread := [name for name in arguments if name not in template]:
            raise ValueError(
                f"its chat template does not read {unread[0]!r}. Take that out of "
                "chat_template_kwargs, or check its spelling."
            )
        self.marks = marks_in(template) or marks_in(" ".join(tokenizer.get_added_vocab()))
        if thinks and self.marks is None:
            raise ValueError(
                "its tokenizer has no marks for thoughts, such as <think>. Leave out thinking; "
                "score='generate' lets any model reason in its reply."
            )
        switches = THINKING_SWITCHES if self.marks else THINKING_SWITCHES[:1]
        self.arguments = {**dict.fromkeys(switches, thinks), **arguments}
        self.thinks_unasked = False  # Whether it opens its thoughts where the template does not
        self._choose_message_form()

    def answering(self, prompt: str) -> str:
        """Return text after which the model gives its answer, with any thoughts closed."""
        text = self.render(prompt)
        if self.marks is None or _ends_with(text, self.marks.closing):
            return text
        if _ends_with(text, self.marks.opening):
            return text + self.marks.closing
        return text + "".join(self.marks) if self.thinks_unasked else text

    def thinking(self, prompt: str) -> str:
        """Return text after which the model thinks."""
        assert self.marks is not None
        text = self.render(prompt)
        if _ends_with(text, self.marks.closing):
            raise ValueError(
                "its chat template closes the thoughts itself. Switch thinking on in "
                "chat_template_kwargs, or leave out thinking."
            )
        return text if _ends_with(text, self.marks.opening) else text + self.marks.opening

    def opening_request(self) -> tuple[str, list[str]] | None:
        """Return a request whose labels are likely if the model opens its thoughts by itself."""
        text = self.render(_PROBE)
        if self.marks is None or any(_ends_with(text, mark) for mark in self.marks):
            return None
        return text, [space + self.marks.opening.strip() for space in ("", "\n")]

    def render(self, prompt: str, reply: str | None = None) -> str:
        turns = {"system": self.system, "user": prompt, "assistant": reply}
        messages = [
            {"role": role, "content": [{"type": "text", "text": text}] if self.in_parts else text}
            for role, text in turns.items()
            if text is not None
        ]
        rendered: str = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=reply is None, **self.arguments
        )
        return rendered

    def _choose_message_form(self) -> None:
        """Some multimodal templates take only a list of parts, and silently drop plain text."""
        problem = "it leaves some of them out"
        for self.in_parts in (False, True):
            try:
                text = self.render(_PROBE)
            except Exception as error:  # A template is a program, and may raise anything.
                problem = problem if self.in_parts else str(error)
                continue
            if _PROBE in text and (self.system or "").strip() in text:
                return
        raise ValueError(
            f"its chat template cannot take the messages ({problem}). If it has no system role, "
            "put the system prompt's words in the template setting."
        )


def _ends_with(text: str, mark: str) -> bool:
    return text.rstrip().endswith(mark.strip())
