"""The back end for local models. torch is imported only when a model must really run."""

import gc
import json
import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any

from skbp.backends import Batch, Draw, Item, Reply, Request, import_extra

from .local.chat import THINKING_SWITCHES, ChatFormat
from .local.checkpoint import Checkpoint, mentions_thinking
from .local.heads import HEADS, Head, has_head
from .local.tokens import Encoder
from .local.weights import folder_fingerprint, hub_commit, hub_snapshot
from .settings import check_flag, check_positive

_DTYPES = ("float32", "bfloat16", "float16")
_LINUX_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
_CHAT_SETTINGS = ("system", "chat_template_kwargs", "thinking")
_HEAD_SETTINGS = ("head", "labels", "hypothesis")


class TransformersBackend:
    """Language models and classifiers from the Hugging Face hub or a folder."""

    def __init__(
        self,
        model: str,
        *,
        revision: str | None = None,
        chat: bool | None = None,
        system: str | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
        thinking: int = 0,
        head: str | None = None,
        labels: Mapping[str, Any] | None = None,
        hypothesis: str | None = None,
        device: str | int | None = None,
        device_map: Any = None,
        max_memory: Mapping[str | int, str | int] | None = None,
        dtype: str | None = None,
        quantization: Mapping[str, Any] | None = None,
        batch_tokens: int | None = None,
        max_length: int | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        for name, value, choices in (("dtype", dtype, _DTYPES), ("head", head, HEADS)):
            if value not in (None, *choices):
                raise ValueError(f"{name} is {value!r}; use one of {choices}.")
        for name, number in (("batch_tokens", batch_tokens), ("max_length", max_length)):
            if number is not None:
                check_positive(name, number)
        if thinking is True or not isinstance(thinking, int | Integral) or thinking < 0:
            raise ValueError(f"thinking is {thinking!r}; use the most tokens to think for, or 0.")
        if not isinstance(system, str | None):
            raise ValueError(f"system is {system!r}; use text.")
        if hypothesis is not None and not (isinstance(hypothesis, str) and "{}" in hypothesis):
            raise ValueError(f"hypothesis is {hypothesis!r}; use text with {{}} for the label.")
        self.model, self.revision = model, revision
        # TOML and JSON write a GPU's number as text.
        limits = _plain_mapping("max_memory", max_memory).items()
        self.max_memory = {int(place) if place.isdigit() else place: size for place, size in limits}
        self.device, self.dtype = _device_name(device), dtype
        self.device_map = _device_name(device_map) or ("auto" if self.max_memory else None)
        self.batch_tokens, self.max_length = batch_tokens, max_length
        self.trust_remote_code = check_flag("trust_remote_code", trust_remote_code)
        self.system, self.thinking = system, int(thinking)
        self.head, self.hypothesis = head, hypothesis
        self.chat_template_kwargs = _plain_mapping("chat_template_kwargs", chat_template_kwargs)
        self.labels = _plain_mapping("labels", labels)
        self.quantization = _plain_mapping("quantization", quantization)
        self.chat = self._checked_chat(chat)
        self._pinned: dict[str, Any] = {}
        self._loaded: Any = None

    def identity(self) -> str:
        """Pin the weights and precision, so that every worker computes what the key says."""
        named = _locate(self.model, self.revision)
        self._base, self._adapter, self._tokenizer_from = named, None, named
        pinned = {
            **named.pin,
            "backend": "transformers",
            "dtype": self.dtype or self._default_dtype(),
            "remote_code": self.trust_remote_code,
            # Only where they are set, so that a model without them keeps its cached scores.
            **self._given(*_CHAT_SETTINGS, *_HEAD_SETTINGS, "quantization"),
        }
        if named.adapter:
            self._base, self._adapter = _base_of(named), named
            pinned["base"] = self._base.pin
            if not _has_tokenizer(named):
                self._tokenizer_from = self._base
        pinned["chat"] = self.chat if self.is_classifier() else bool(self.chat)
        if self.chat and mentions_thinking(self._tokenizer_from):
            pinned["thinking"] = self.thinking
        if pinned != self._pinned:
            self._pinned, self._loaded, self._dtype = pinned, None, pinned["dtype"]
        return json.dumps(pinned, sort_keys=True)

    def is_classifier(self) -> bool:
        return self.head is not None or has_head(self._base.config)

    def score(self, requests: Sequence[Request]) -> Iterator[Batch]:
        return self._run(lambda due: self._language_model().score(due, whole=False), requests)

    def score_names(self, requests: Sequence[Request]) -> Iterator[Batch]:
        return self._run(lambda due: self._language_model().score(due, whole=True), requests)

    def generate(self, requests: Sequence[Draw]) -> Iterator[Mapping[int, Reply | Exception]]:
        return self._run(lambda due: self._language_model().generate(due), requests)

    def classify(self, requests: Sequence[Item]) -> Iterator[Batch]:
        return self._run(self._classify, requests)

    def embed(self, texts: Sequence[str]) -> Iterator[Mapping[int, Any]]:
        model, tokenizer = self._load(bare=True)
        from .local.embedder import TextEncoder

        yield from TextEncoder(
            model, tokenizer, self._base, budget=self.batch_tokens, max_length=self.max_length
        ).embed(texts)

    def _run(
        self, compute: Callable[[Any], Iterator[Mapping[int, Any]]], requests: Sequence[Any]
    ) -> Iterator[Mapping[int, Any]]:
        """Yield the outcomes. If float16 was our choice and overflows, go on in float32."""
        if self.dtype or self._dtype != "float16":
            yield from compute(requests)
            return
        done: set[int] = set()
        with suppress(FloatingPointError):
            for batch in compute(requests):
                if any(map(_has_overflowed, batch.values())):
                    break
                done.update(batch)
                yield batch
            else:
                return
        self._loaded, self._dtype = None, "float32"
        gc.collect()
        due = [index for index in range(len(requests)) if index not in done]
        for batch in compute([requests[index] for index in due]):
            yield {due[position]: outcome for position, outcome in batch.items()}

    def _classify(self, requests: Sequence[Item]) -> Iterator[Batch]:
        head = Head(self._base.config, self.head, self.labels, self.hypothesis)
        plans = [head.plan(item) for item in requests]  # A wrong name shows before a long load.
        if self._loaded is None:
            if self.thinking:
                raise ValueError("it is a classifier, which cannot think. Leave out thinking.")
            model, tokenizer = self._load()
            from .local.classifier import HeadedModel

            # A reward model that has a chat template was trained on conversations.
            converses = len(head.own) == 1 and tokenizer.chat_template and self.chat is None
            chat = self._chat_format(tokenizer) if self.chat or converses else None
            self._loaded = HeadedModel(
                model, tokenizer, chat, budget=self.batch_tokens, max_length=self.max_length
            )
        yield from self._loaded.classify(plans)

    def count_tokens(self, prompts: Sequence[str]) -> Sequence[int]:
        _require("transformers")
        from .local.loading import load_tokenizer

        tokenizer = load_tokenizer(self._tokenizer_from, self.trust_remote_code)
        if self.chat:
            prompts = list(map(self._chat_format(tokenizer).render, prompts))
        keeps_end = self.is_classifier() or bool(self._base.config.get("is_encoder_decoder"))
        encoder = Encoder(tokenizer, chat=bool(self.chat), encoder_decoder=keeps_end)
        return [len(tokens) for prompt in prompts for tokens in encoder.prompts([prompt])]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_loaded": None}

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name))}

    def _checked_chat(self, chat: bool | None) -> bool | None:
        for switch in THINKING_SWITCHES:
            if self.chat_template_kwargs.get(switch) and not self.thinking:
                raise ValueError(
                    f"chat_template_kwargs sets {switch}, but the thoughts have no budget. Set "
                    "thinking to the most tokens that they may take."
                )
        needing = list(self._given(*_CHAT_SETTINGS))
        if chat is not None and not check_flag("chat", chat) and needing:
            raise ValueError(f"{needing[0]} needs the chat template; leave out chat=False.")
        return True if needing else chat

    def _chat_format(self, tokenizer: Any) -> ChatFormat:
        return ChatFormat(
            tokenizer, self.system or None, self.chat_template_kwargs, self.thinking > 0
        )

    def _language_model(self) -> Any:
        if self.is_classifier():
            raise ValueError(
                "it is a classifier, which neither writes nor reads prompts. Give it classes or "
                "options, and leave out score."
            )
        if self._loaded is None:
            if stray := list(self._given(*_HEAD_SETTINGS)):
                raise ValueError(f"{stray[0]} is for classifiers, and this is a language model.")
            model, tokenizer = self._load()
            from .local.language_model import LanguageModel

            self._loaded = LanguageModel(
                model,
                tokenizer,
                self._chat_format(tokenizer) if self.chat else None,
                thinking=self.thinking,
                budget=self.batch_tokens,
                max_length=self.max_length,
            )
        return self._loaded

    def _load(self, *, bare: bool = False) -> tuple[Any, Any]:
        _require("torch")
        _require("transformers")
        from .local.loading import load_model

        for checkpoint in filter(None, (self._base, self._adapter)):
            checkpoint.check_unchanged()
        return load_model(
            self._base.source,
            revision=self._base.commit,
            dtype=self._dtype,
            device_map=self.device_map or self._device(),
            trust_remote_code=self.trust_remote_code,
            max_memory=self.max_memory,
            headed=self.is_classifier(),
            bare=bare,
            quantization=self.quantization,
            adapter=self._adapter,
            tokenizer_from=self._tokenizer_from,
        )

    def _default_dtype(self) -> str:
        if self._device() == "cpu":
            return "float32"
        cuda = _require("torch").cuda
        too_old = cuda.is_available() and not cuda.is_bf16_supported(including_emulation=False)
        return "float16" if too_old else "bfloat16"

    def _device(self) -> str:
        places = self.device_map.values() if isinstance(self.device_map, Mapping) else ()
        on_a_cpu = self.device_map == "cpu" or {*places} in ({"cpu"}, {"cpu", "disk"})
        named = "cpu" if on_a_cpu else self.device
        if named is not None:
            return str(named)
        # Importing torch takes longer than a whole cached run, so first look for a driver.
        if sys.platform == "linux" and not any(Path(p).exists() for p in _LINUX_GPU_DRIVERS):
            return "cpu"
        torch = _require("torch")
        if torch.cuda.is_available():
            return "cuda"
        return "mps" if torch.backends.mps.is_available() else "cpu"


def _device_name(device: Any) -> Any:
    """Read a number as transformers' pipelines do: a GPU's, or -1 for the CPU."""
    if str(device) == "-1":
        return "cpu"
    return f"cuda:{device}" if str(device).isdigit() else device


def _has_overflowed(outcome: Any) -> bool:
    if isinstance(outcome, Exception):
        return False
    scores = [*(outcome.belief or {"": 0}).values()] if isinstance(outcome, Reply) else outcome[0]
    return any(map(math.isnan, scores)) or math.isinf(max(scores))


def _locate(model: str, revision: str | None) -> Checkpoint:
    if (folder := Path(model).expanduser()).is_dir():
        return Checkpoint(str(folder), folder, None, *folder_fingerprint(folder))
    return Checkpoint(model, hub_snapshot(model, revision), hub_commit(model, revision))


def _base_of(adapter: Checkpoint) -> Checkpoint:
    name = adapter.adapter.get("base_model_name_or_path")
    try:
        base = _locate(str(name), adapter.adapter.get("revision"))
    except OSError as error:
        raise type(error)(
            f"it is an adapter for {name!r}, and as for that model, {error}"
        ) from error
    if adapter.adapter.get("task_type") == "SEQ_CLS" and not has_head(base.config):
        raise ValueError(
            "it is an adapter that adds a classification head, and it does not name the labels. "
            "Merge it with merge_and_unload, save the result, and give that folder."
        )
    return base


def _has_tokenizer(checkpoint: Checkpoint) -> bool:
    return checkpoint.file("tokenizer_config.json") is not None


def _plain_mapping(name: str, value: Any) -> dict[str, Any]:
    """Copy a setting that becomes part of the cache's key."""
    try:
        return dict(json.loads(json.dumps({**({} if value is None else value)})))
    except TypeError:
        raise ValueError(f"{name} is {value!r}; use a dict of text, numbers and flags.") from None


def _require(module: str) -> Any:
    return import_extra(module, extra="torch", purpose="Running a local model")
