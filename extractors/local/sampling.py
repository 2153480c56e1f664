"""Drawing the next token of each reply from that reply's own random stream."""

import math
from collections.abc import Sequence

import numpy as np
import torch


def draw_tokens(
    logits: torch.Tensor, temperatures: Sequence[float], streams: Sequence[np.random.Generator]
) -> list[int]:
    """Sample a token for each row of logits; at temperature 0, take the likeliest.

    The Gumbel-max trick picks a block of the vocabulary and then a token in it. Rounding, which
    differs from one batch or device to another, changes its choice only on a near tie, whereas it
    shifts all of a cumulative distribution's thousands of steps. Two levels need only twice the
    square root of the vocabulary's size in random numbers.
    """
    rows, size = logits.shape
    side = math.isqrt(size - 1) + 1
    drawn = np.stack([stream.gumbel(size=(2, side)) for stream in streams], dtype=np.float32)
    block_noise, token_noise = torch.from_numpy(drawn).to(logits.device).unbind(1)
    heat = torch.tensor(temperatures, dtype=torch.float32, device=logits.device)
    best, likeliest = logits.max(-1, keepdim=True)
    scaled = (logits.float() - best) / heat.clamp(min=1e-30)[:, None]
    blocks = torch.nn.functional.pad(scaled, (0, side * side - size), value=-torch.inf)
    blocks = blocks.view(rows, side, side)
    block = (blocks.logsumexp(-1) + block_noise).argmax(-1)
    within = (blocks[torch.arange(rows, device=logits.device), block] + token_noise).argmax(-1)
    chosen = torch.where(heat > 0, block * side + within, likeliest[:, 0])
    tokens: list[int] = torch.where(best[:, 0].isfinite(), chosen, -1).tolist()
    if -1 in tokens:
        raise FloatingPointError(
            "its logits are not finite. If it overflowed in half precision, set its dtype to "
            "'float32'."
        )
    return tokens
