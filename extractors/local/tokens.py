"""Prompts and labels as the tokens that a model expects."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from skbp._extraction.backends import Request

Tokens = tuple[int, ...]


class Encoded(NamedTuple):
    """A request in tokens.

    Each label is predicted from the context and its own earlier tokens. ``branches`` are the
    fewest continuations to feed so that every label can be read off: for one-token labels, a
    single empty one.
    """

    context: Tokens
    labels: list[Tokens]
    branches: list[Tokens]

    @property
    def length(self) -> int:
        return len(self.context) + max(map(len, self.branches))

    @property
    def packed_length(self) -> int:
        return len(self.context) + sum(map(len, self.branches))

    def branch_of(self, label: Tokens) -> int:
        stem = label[:-1]
        return next(i for i, branch in enumerate(self.branches) if branch[: len(stem)] == stem)


def shared_start(sequences: Sequence[Tokens]) -> Tokens:
    """Return the tokens that all the sequences start with."""
    first, last = min(sequences), max(sequences)
    differences = (i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b)
    return first[: next(differences, len(first))]


def encode(tokenizer: Any, request: Request, *, chat: bool, encoder_decoder: bool) -> Encoded:
    """Tokenize one request, following the tokenizer on special tokens."""
    prompt, labels = request
    if chat:
        # The template writes its own BOS, so the tokenizer must not add a second.
        prompt = tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], tokenize=False, add_generation_prompt=True
        )
    if encoder_decoder:
        (context,) = _tokenize(tokenizer, [prompt], special=not chat)
        endings = _tokenize(tokenizer, labels, special=False)
    else:
        # A label's tokens depend on what precedes it, so tokenize the two together.
        space = "" if chat or prompt[-1:].isspace() else " "
        texts = [prompt, *(prompt + space + label for label in labels)]
        whole = _tokenize(tokenizer, texts, special=not chat)
        if all(tokens[-1:] == (tokenizer.eos_token_id,) for tokens in whole):
            whole = [tokens[:-1] for tokens in whole]
        context = shared_start(whole)
        endings = [tokens[len(context) :] for tokens in whole[1:]]
    if not context or not all(endings):
        raise ValueError("the prompt or an option has no tokens. Give every option some text.")
    stems = sorted({ending[:-1] for ending in endings})
    branches = [
        stem
        for stem, following in zip(stems, [*stems[1:], None], strict=True)
        if following is None or following[: len(stem)] != stem
    ]
    return Encoded(context, endings, branches)


def _tokenize(tokenizer: Any, texts: Sequence[str], *, special: bool) -> list[Tokens]:
    encoded = tokenizer(
        list(texts), add_special_tokens=special, return_attention_mask=False, verbose=False
    )
    return [tuple(ids) for ids in encoded["input_ids"]]
