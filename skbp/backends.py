"""What those who write a back end need.

A back end runs one model. It must have the two methods of :class:`Backend`, and may add those of
the other protocols here. Every method that runs the model takes a list of requests and yields
mappings from a request's position to its outcome, in any order, as they finish. Each mapping is
cached at once. An exception in place of an outcome fails that request; raising fails the model.

No two threads use one back end at a time, but different back ends may run at once.

Two class attributes are read if present. ``letters_only = True`` says that ``score`` cannot take
labels other than letters. ``remote = True`` says that the model runs elsewhere, so that it can
work while the others do. A class that takes ``device`` or ``batch_tokens`` gets the extractor's;
one that takes ``device`` is garbage-collected before the next model loads.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from ._extras import import_extra

__all__ = [
    "Backend",
    "Batch",
    "Classifier",
    "Draw",
    "Embedder",
    "Item",
    "NameScorer",
    "Refusal",
    "Reply",
    "Request",
    "Score",
    "TokenCounter",
    "Writer",
    "import_extra",
]

# A prompt, and the labels whose probability of following it is wanted.
Request = tuple[str, Sequence[str]]
# The labels' log-probabilities, and the tokens that the request took.
Score = tuple[Sequence[float], int]
# Outcomes by the request's position.
Batch = Mapping[int, Score | Exception]


class Draw(NamedTuple):
    """A request for one written reply. The draws of one prompt come one after another."""

    prompt: str
    #: Below 2**31, and different for each sample of each prompt. The reply must depend on no other
    #: randomness, nor on the other requests, so that an interrupted run resumes to the same result.
    seed: int
    #: 0 takes the likeliest token.
    temperature: float
    #: The most tokens to write.
    max_tokens: int
    #: Call it on the reply so far after each token that holds a line break, and stop if it is true.
    stop: Callable[[str], bool] | None = None
    #: The letters or class names of which the answer is one. Empty if it may be anything.
    labels: Sequence[str] = ()
    #: Which of "temperature" and "seed" the user set. A server may do without the others.
    chosen: Sequence[str] = ()


class Reply(NamedTuple):
    """What a model wrote."""

    #: Without the prompt. Thoughts stay in it, between ``<think>`` and ``</think>``.
    text: str
    #: Whether it reached ``max_tokens``, or the end of the context, before it ended or was stopped.
    cut_off: bool = False
    #: The tokens written.
    tokens: int = 0
    #: The tokens read. Draws that shared the work on a prompt count it once between them.
    prompt_tokens: int = 0
    #: Whether the model's provider marked it as a refusal.
    refused: bool = False
    #: The log-probability of the draw's labels as the answer, up to a constant, if it is known
    #: without reading the text. A label that is left out has none.
    belief: Mapping[str, float] | None = None


class Refusal(Exception):
    """In place of a score: the provider declined this prompt. That is a missing answer."""


class Item(NamedTuple):
    """A request to a model that takes no prompt."""

    #: The text to label, or the question, as the user gave it.
    text: str
    #: The names of the classes, or the question's options.
    labels: Sequence[str]
    #: True for classes, which are the same on every row.
    are_classes: bool
    #: For each label, what it means, or "". Empty for options.
    descriptions: Sequence[str] = ()


class Backend(Protocol):
    """Runs one model. Built as ``Backend(model, **options)``, which must be cheap and picklable."""

    def identity(self) -> str | None:
        """Return everything, besides the request, that changes an outcome; load nothing.

        It is called before any other method. Raise ``ConnectionError`` if it cannot be known just
        now: the last answer is then used to read the cache. Return None to cache nothing.
        """

    def score(self, requests: Sequence[Request]) -> Iterator[Batch]:
        """Yield the log-probability that each label follows its prompt."""


class NameScorer(Protocol):
    """A back end with its own way to score class names. Others are asked through ``score``."""

    def score_names(self, requests: Sequence[Request]) -> Iterator[Batch]:
        """Do as ``score``, for names that the prompt lists and of which one is the whole answer.

        So "card" does not get the probability of "card lost", nor "1" that of "10".
        """


class Writer(Protocol):
    """A back end that supports ``score="generate"``."""

    def generate(self, requests: Sequence[Draw]) -> Iterator[Mapping[int, Reply | Exception]]:
        """Yield a reply to each draw."""


class Classifier(Protocol):
    """A back end for classifiers, entailment models, reward models and cross-encoders.

    It needs no ``score``. One that has both, because it runs several kinds of model, also has
    ``is_classifier() -> bool``, whose answer is cached under its identity.
    """

    def classify(self, requests: Sequence[Item]) -> Iterator[Batch]:
        """Yield a logit or log-probability for each label; ``-inf`` for one it cannot give."""


class Embedder(Protocol):
    """A back end that :class:`~skbp.TextEmbedder` can use. It needs no ``score``."""

    def embed(self, texts: Sequence[str]) -> Iterator[Mapping[int, Sequence[float] | Exception]]:
        """Yield a vector for each text, all of one length."""


class TokenCounter(Protocol):
    """A back end that can size a run beforehand. For others, a token is taken as four bytes."""

    def count_tokens(self, prompts: Sequence[str]) -> Sequence[int]:
        """Return how many tokens the model would read for each prompt, loading no weights."""
