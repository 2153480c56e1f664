"""Prompts and labels as the tokens that a model expects."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

Tokens = tuple[int, ...]

_TAIL_CHARACTERS = 120
_AGREEING_TOKENS = 6  # With this many alike, what lies further back cannot change a label.


class Label(NamedTuple):
    """A continuation whose probability is wanted."""

    tokens: Tokens
    barred: Tokens = ()  # The probability of going on with one of these is left out.

    @property
    def stem(self) -> Tokens:
        """The tokens that must be fed to score it."""
        return self.tokens if self.barred else self.tokens[:-1]


class Encoded:
    """A request in tokens.

    Each label is predicted from the context and its own earlier tokens. ``branches`` are the
    fewest continuations to feed so that every label can be read off: for one-token labels, a
    single empty one. They are sorted.
    """

    def __init__(self, context: Tokens, labels: Sequence[Label]) -> None:
        self.context, self.labels = context, labels
        stems = sorted({label.stem for label in labels})
        self.branches = tuple(
            stem
            for stem, following in zip(stems, [*stems[1:], None], strict=True)
            if following is None or following[: len(stem)] != stem
        )
        self.length = len(context) + max(map(len, self.branches))

    def fork(self) -> tuple[Tokens, Tokens]:
        """Return what the labels start with, and then each one's token if one tells them apart."""
        start = shared_start([label.tokens for label in self.labels])
        if any(len(label.tokens) != len(start) + 1 for label in self.labels):
            return start, ()
        return start, tuple(label.tokens[-1] for label in self.labels)

    def branch_of(self, label: Label) -> int:
        return bisect_left(self.branches, label.stem)


def shared_start(sequences: Sequence[Tokens]) -> Tokens:
    """Return the tokens that all the sequences start with."""
    first, last = min(sequences), max(sequences)
    differences = (i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b)
    return first[: next(differences, len(first))]


class Encoder:
    """Tokenizes for one model, following its tokenizer on special tokens."""

    def __init__(self, tokenizer: Any, *, chat: bool, encoder_decoder: bool) -> None:
        self.tokenizer, self.chat, self.encoder_decoder = tokenizer, chat, encoder_decoder
        # A causal model is to go on from the prompt, so it must not be told that the text ended.
        self.drops_end = not encoder_decoder and (
            self._tokenize(["a"], special=not chat)[0][-1:] == (tokenizer.eos_token_id,)
        )

    def prompts(self, texts: Sequence[str]) -> list[Tokens]:
        # A chat template writes its own BOS, so the tokenizer must not add a second.
        encoded = self._tokenize(texts, special=not self.chat)
        return [tokens[:-1] for tokens in encoded] if self.drops_end else encoded

    def request(
        self, prompt: str, labels: Sequence[str], *, whole: bool = False, reply: str = ""
    ) -> Encoded:
        """Tokenize a request, whose labels follow the start of a ``reply``.

        With ``whole``, a label must not be the start of a longer answer.
        """
        space = "" if self.chat or prompt[-1:].isspace() or reply[:1].isspace() else " "
        if self.encoder_decoder:
            (context,) = self.prompts([prompt])
            endings = self._tokenize([reply + label for label in labels], special=False)
        elif reply:
            context, endings = self._joined(prompt + space + reply, labels)
        else:
            context, endings = self._joined(prompt, [space + label for label in labels])
        if not context or not all(endings):
            raise ValueError("the prompt or an option has no tokens. Give every option some text.")
        self._refuse_unknown(labels, endings)
        if not whole:
            return Encoded(context, [Label(ending) for ending in endings])
        in_order = sorted(endings)
        barred = [
            {*_next_tokens(ending, in_order), *(self._digits if text[-1:].isdigit() else ())}
            for text, ending in zip(labels, endings, strict=True)
        ]
        return Encoded(context, list(map(Label, endings, map(tuple, barred))))

    def _joined(self, prompt: str, labels: Sequence[str]) -> tuple[Tokens, list[Tokens]]:
        """Tokenize each label with what precedes it, on which its tokens depend.

        The prompt's tail nearly always does as well as the whole prompt, and costs far less.
        """
        (context,) = self.prompts([prompt])
        for tail in (prompt[-_TAIL_CHARACTERS:], prompt):
            alone, *joined = self.prompts([tail, *(tail + label for label in labels)])
            kept = len(shared_start([alone, *joined]))
            merged = len(alone) - kept  # The prompt's last tokens, which a label changes
            if alone[-merged - _AGREEING_TOKENS :] == context[-merged - _AGREEING_TOKENS :]:
                break
        return context[: len(context) - merged], [tokens[kept:] for tokens in joined]

    def _refuse_unknown(self, labels: Sequence[str], endings: Sequence[Tokens]) -> None:
        """Refuse an option that loses a letter or a digit, or all that sets it apart."""
        unknown = self.tokenizer.unk_token_id
        for label, ending in zip(labels, endings, strict=True):
            if unknown not in ending:
                continue
            characters = sorted(set("".join(label.split())))
            alone = self._tokenize(characters, special=False)
            lost = [c for c, tokens in zip(characters, alone, strict=True) if unknown in tokens]
            has_twin = any(e == ending and x != label for x, e in zip(labels, endings, strict=True))
            if has_twin or lost == characters or any(map(str.isalnum, lost)):
                raise ValueError(
                    f"its tokenizer turns the option {label[:60]!r} into the unknown token, in "
                    "whole or in part, and all such text scores the same. Spell the option in "
                    "characters that this model knows, or use another model."
                )

    @cached_property
    def _digits(self) -> list[int]:
        """The tokens that would carry on a number."""
        return [i for piece, i in self.tokenizer.get_vocab().items() if "0" <= piece[:1] <= "9"]

    def _tokenize(self, texts: Sequence[str], *, special: bool) -> list[Tokens]:
        encoded = self.tokenizer(
            list(texts), add_special_tokens=special, return_attention_mask=False, verbose=False
        )
        return [tuple(ids) for ids in encoded["input_ids"]]


def _next_tokens(start: Tokens, in_order: Sequence[Tokens]) -> set[int]:
    """Return the tokens by which sorted sequences go on from ``start``."""
    later = in_order[bisect_left(in_order, start) :]
    extensions = takewhile(lambda tokens: tokens[: len(start)] == start, later)
    return {tokens[len(start)] for tokens in extensions if len(tokens) > len(start)}
