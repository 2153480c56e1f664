"""Swapping a loaded model's layers for faster forms of the same arithmetic."""

import platform
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
from transformers.activations import NewGELUActivation

_ROW_STEP = 16  # oneDNN keeps a kernel for every shape that it meets, so let it meet few.
_LARGEST_REUSED_BYTES = 31 * 2**20  # glibc's threshold rises no further than 32 MiB.
# Other families' norms differ, as by adding one to the weight.
_PLAIN_NORMS = (
    *("GraniteRMSNorm", "LlamaRMSNorm", "MistralRMSNorm", "MixtralRMSNorm", "Phi3RMSNorm"),
    *("Qwen2RMSNorm", "Qwen3MoeRMSNorm", "Qwen3RMSNorm", "SmolLM3RMSNorm", "T5LayerNorm"),
)


class OneDNNLinear(torch.nn.Linear):
    """A linear layer on the kernel that ``torch.compile`` uses, in place of MKL's."""

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        rows = input.reshape(-1, self.in_features)
        padded = torch.nn.functional.pad(rows, (0, 0, 0, -len(rows) % _ROW_STEP))
        product: torch.Tensor = torch.ops.mkldnn._linear_pointwise(
            padded, self.weight, self.bias, "none", [], ""
        )
        return product[: len(rows)].reshape(*input.shape[:-1], self.out_features)


class LeanRMSNorm(torch.nn.Module):
    """A root-mean-square norm that makes one tensor of its input's size, in place of three."""

    weight: torch.Tensor
    variance_epsilon: float

    def forward(self, hidden_states: torch.Tensor) -> torch.Tensor:
        length = torch.linalg.vector_norm(hidden_states, dim=-1, keepdim=True)
        variance = length.square() / hidden_states.shape[-1]
        return (hidden_states * torch.rsqrt(variance + self.variance_epsilon)).mul_(self.weight)


def use_fast_kernels(model: Any) -> None:
    """Change the model in place. Its weights are neither copied nor rounded."""
    one_dnn = torch.backends.mkldnn.enabled and mkl_is_slow_here()
    _reuse_freed_memory()
    for module in list(model.modules()):
        if model.dtype == torch.float32 and _is_plain_norm(module):
            module.__class__ = LeanRMSNorm
        if one_dnn and type(module) is torch.nn.Linear and _is_plain_float32(module.weight):
            module.__class__ = OneDNNLinear
        for name, child in module.named_children():
            if type(child) is NewGELUActivation:  # T5 and GPT-2 spell GELU out in eight steps.
                setattr(module, name, torch.nn.GELU(approximate="tanh"))


def _reuse_freed_memory() -> None:
    """Keep glibc from handing each layer's values back to the system, only to fault them in again.

    It keeps freed blocks up to the size of the largest that it has freed; see mallopt(3).
    """
    torch.empty(_LARGEST_REUSED_BYTES, dtype=torch.uint8, device="cpu")


def _is_plain_norm(module: Any) -> bool:
    kind = type(module)
    known = kind.__name__ in _PLAIN_NORMS and kind.__module__.startswith("transformers.")
    return known and _is_plain_float32(module.weight)


def _is_plain_float32(weight: torch.Tensor) -> bool:
    return type(weight) is torch.nn.Parameter and weight.is_cpu and weight.dtype == torch.float32


@cache
def mkl_is_slow_here() -> bool:
    """Tell whether this is an AMD processor, where MKL leaves half the arithmetic units idle."""
    processor = platform.processor()
    with suppress(OSError):
        processor += Path("/proc/cpuinfo").read_text()
    if "AuthenticAMD" not in processor:
        return False
    try:  # The kernel is not public, so make sure that this torch has it.
        weight = torch.ones(1, 1)
        torch.ops.mkldnn._linear_pointwise(weight, weight, None, "none", [], "")
    except (AttributeError, RuntimeError):
        return False
    return True
