"""How one column of the result is asked for: the part of a spec that no back end sees."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

_SCORES = ("letters", "text", "generate")
_MOST_SAMPLES = 10_000
SAMPLING_KEYS = ("samples", "temperature", "max_tokens", "seed", "stop", "parser")


@dataclass(frozen=True)
class Style:
    """A spec's or a view's settings. A ``score`` of None leaves the choice to the task."""

    template: str | None = None
    examples: Any = None
    score: str | None = None
    rotations: int | str = 1
    instruction: str | None = None
    samples: int = 1
    temperature: float | None = None
    max_tokens: int = 512
    seed: int | None = None
    stop: bool = True
    parser: Callable[[str], Any] | None = None

    def __post_init__(self) -> None:
        warm = isinstance(self.temperature, Real) and 0 <= float(self.temperature) < math.inf
        for name, valid, remedy in (
            ("template", isinstance(self.template, str | None), "text that holds {question}"),
            ("score", self.score in (None, *_SCORES), "'letters', 'text' or 'generate'"),
            ("rotations", self.rotations == "all" or _whole(self.rotations, 1), _ROTATIONS),
            ("instruction", isinstance(self.instruction, str | None), "text"),
            ("samples", _whole(self.samples, 1, _MOST_SAMPLES), f"1 to {_MOST_SAMPLES:,}"),
            ("temperature", self.temperature is None or warm, "a number from 0"),
            ("max_tokens", _whole(self.max_tokens, 1), "a positive integer"),
            ("seed", self.seed is None or _whole(self.seed, 0), "a whole number from 0"),
            ("stop", isinstance(self.stop, bool), "True or False"),
            ("parser", self.parser is None or callable(self.parser), "a function of the reply"),
        ):
            if not valid:
                raise ValueError(f"{name} is {getattr(self, name)!r:.80}; use {remedy}.")
        if self.samples > 1 and self.temperature == 0:
            raise ValueError("at temperature 0 all samples are the same. Raise it, or take one.")


_ROTATIONS = "a positive integer or 'all'"
STYLE_KEYS = tuple(field.name for field in fields(Style))


def _whole(value: Any, least: int, most: int = 2**63 - 1) -> bool:
    return isinstance(value, Integral) and least <= int(value) <= most
