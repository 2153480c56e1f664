"""The back end for local models. torch is imported only when a model must really run."""

import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from skbp._extraction.backends import Batch, Request
from skbp._extras import import_extra

from .local.weights import folder_fingerprint, hub_commit
from .settings import check_flag, check_positive

_DTYPES = ("float32", "bfloat16", "float16")
_LINUX_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")


class TransformersBackend:
    """Causal and encoder-decoder models from the Hugging Face hub or a folder."""

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        chat: bool = False,
        device: str | None = None,
        device_map: Any = None,
        dtype: str | None = None,
        batch_tokens: int | None = None,
        max_length: int | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        if dtype not in (None, *_DTYPES):
            raise ValueError(f"dtype is {dtype!r}; use one of {_DTYPES}.")
        self.model, self.revision = model, revision
        self.device, self.device_map, self.dtype = device, device_map, dtype
        self.chat = check_flag("chat", chat)
        self.trust_remote_code = check_flag("trust_remote_code", trust_remote_code)
        for name, value in (("batch_tokens", batch_tokens), ("max_length", max_length)):
            if value is not None:
                check_positive(name, value)
        self.batch_tokens, self.max_length = batch_tokens, max_length
        self._pinned: dict[str, Any] = {}
        self._scorer: Any = None

    def identity(self) -> str:
        """Pin the weights and precision, so that every worker computes what the key says."""
        folder = Path(self.model).expanduser()
        if folder.is_dir():
            contents, times = folder_fingerprint(folder)
            weights = {"contents": contents, "times": times}
        else:
            weights = {"hub": self.model, "commit": hub_commit(self.model, self.revision)}
        pinned = {
            **weights,
            "backend": "transformers",
            "dtype": self.dtype or self._default_dtype(),
            "chat": self.chat,
            "remote_code": self.trust_remote_code,
        }
        if pinned != self._pinned:
            self._pinned, self._scorer = pinned, None
        return json.dumps(pinned, sort_keys=True)

    def score(self, requests: Sequence[Request]) -> Iterator[Batch]:
        if self._scorer is None:
            self._scorer = self._load()
        yield from self._scorer.score(requests)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_scorer": None}

    def _default_dtype(self) -> str:
        if self._device() == "cpu":
            return "float32"
        cuda = _require("torch").cuda
        too_old = cuda.is_available() and not cuda.is_bf16_supported(including_emulation=False)
        return "float16" if too_old else "bfloat16"

    def _device(self) -> str:
        named = self.device_map if self.device_map == "cpu" else self.device
        if named is not None:
            return str(named)
        # Importing torch takes longer than a whole cached run, so first look for a driver.
        if sys.platform == "linux" and not any(Path(p).exists() for p in _LINUX_GPU_DRIVERS):
            return "cpu"
        torch = _require("torch")
        if torch.cuda.is_available():
            return "cuda"
        return "mps" if torch.backends.mps.is_available() else "cpu"

    def _load(self) -> Any:
        _require("torch")
        _require("transformers")
        from .local.loading import load_model
        from .local.scorer import LocalScorer

        source = self.model
        if "contents" in self._pinned:
            source = str(Path(self.model).expanduser())
            if folder_fingerprint(Path(source))[0] != self._pinned["contents"]:
                raise OSError("its folder changed, or differs on this worker. Sync it and rerun.")
        model, tokenizer = load_model(
            source,
            revision=self._pinned.get("commit"),
            dtype=self._pinned["dtype"],
            device_map=self.device_map or self._device(),
            trust_remote_code=self.trust_remote_code,
        )
        return LocalScorer(model, tokenizer, self.chat, self.batch_tokens, self.max_length)


def _require(module: str) -> Any:
    return import_extra(module, extra="torch", purpose="Running a local model")
