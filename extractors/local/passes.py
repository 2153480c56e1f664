"""Choosing the fastest forward pass that gives a model's own results."""

import math
import random
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import Any

import torch

from .packed import PackedPass, can_pack
from .packed_t5 import PackedT5Pass, can_pack_t5
from .padded import EncoderDecoderPass, PaddedPass
from .resumed import ResumedPass
from .tokens import Encoded, Label, Tokens

_FLOAT32_TOLERANCE = 1e-3
_ROUNDINGS_ALLOWED = 32


def steady_length(model: Any) -> float:
    """Return the length up to which the position encoding ignores the longest row of a pass."""
    config = model.config.get_text_config()
    rope = getattr(config, "rope_parameters", None) or {}
    limits = [math.inf]
    for settings in [rope, *(part for part in rope.values() if isinstance(part, dict))]:
        if settings.get("rope_type") == "longrope":
            limits.append(settings.get("original_max_position_embeddings", 0))
        if "dynamic" in str(settings.get("rope_type")):
            limits.append(config.max_position_embeddings - 1)
    return min(limits)


def plain_pass(model: Any) -> PaddedPass:
    return EncoderDecoderPass(model) if model.config.is_encoder_decoder else PaddedPass(model)


def fastest_pass(model: Any, text: Tokens) -> PaddedPass:
    """Try each pass that suits the architecture on a few requests made of the tokens of ``text``.

    The trial catches what an architecture's name does not tell, such as an adapter, a way of
    quantising, or a cache that cannot take several tokens at once.
    """
    kinds: list[type[PaddedPass]]
    if model.config.is_encoder_decoder:
        kinds = [PackedT5Pass] if can_pack_t5(model) else []
    else:
        kinds = [PackedPass, ResumedPass] if can_pack(model) else [ResumedPass]
    items = trial_requests(text)
    for kind in kinds:
        if agrees(model, items, partial(kind(model).try_out, items)):
            return kind(model)
    return plain_pass(model)


def trial_requests(text: Tokens) -> list[Encoded]:
    """Return two requests that share a start, with labels that share one too."""
    a, b, c, *rest = random.Random(0).choices(text, k=16)
    labels = [Label((a, b, c)), Label((a, c, b)), Label((b,))]
    return [Encoded(tuple(rest[:9]), labels), Encoded((*rest[:4], *rest[10:]), labels)]


@torch.inference_mode()
def agrees(model: Any, items: Sequence[Encoded], shortcut: Callable[[], list[list[float]]]) -> bool:
    """Tell whether a shortcut runs, and scores these requests as the plain pass does."""
    expected = list(chain.from_iterable(plain_pass(model)(items)))
    try:
        found = list(chain.from_iterable(shortcut()))
    except Exception:  # The plain pass ran, so it is the shortcut that this model cannot take.
        return False
    error = sum(abs(a - b) for a, b in zip(found, expected, strict=True)) / len(expected)
    return error <= max(_FLOAT32_TOLERANCE, _ROUNDINGS_ALLOWED * torch.finfo(model.dtype).eps)
