"""Loading a model and its tokenizer for inference."""

import json
import logging
import textwrap
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from huggingface_hub.utils.tqdm import are_progress_bars_disabled, enable_progress_bars
from transformers.quantizers.auto import AutoQuantizationConfig

from skbp.backends import import_extra

from .batches import is_out_of_memory
from .checkpoint import Checkpoint
from .kernels import use_fast_kernels

# from_pretrained patches torch globally while it runs, so threads must take turns.
_LOADING = threading.Lock()
_LONGEST_CAUSE = 600  # transformers may list every architecture that it knows.
_UNSET_LENGTH = 10**9  # Tokenizers give a huge number when they know no limit.


def load_model(
    source: str,
    *,
    revision: str | None,
    dtype: str,
    device_map: Any,
    trust_remote_code: bool,
    max_memory: Mapping[Any, Any] | None = None,
    headed: bool = False,
    bare: bool = False,
    quantization: Mapping[str, Any] | None = None,
    adapter: Checkpoint | None = None,
    tokenizer_from: Checkpoint,
) -> tuple[Any, Any]:
    """Return the model in evaluation mode, and its tokenizer. A ``bare`` one has no head."""
    where: dict[str, Any] = {"revision": revision, "trust_remote_code": trust_remote_code}
    with _loading():
        config = transformers.AutoConfig.from_pretrained(source, **where)
        if quantization:
            where["quantization_config"] = AutoQuantizationConfig.from_dict(dict(quantization))
        # The fused attention kernel cannot apply Gemma 2's cap on attention logits.
        capped = getattr(config.get_text_config(), "attn_logit_softcapping", None)
        family = transformers.AutoModel if bare else _family(config, headed)
        model, loading = family.from_pretrained(
            source,
            dtype=getattr(torch, dtype),
            device_map=device_map,
            max_memory=max_memory or None,
            attn_implementation="eager" if capped else None,
            output_loading_info=True,
            **where,
        )
    # Many encoders are saved without BERT's pooler, which no embedding uses.
    if missing := [k for k in loading["missing_keys"] if not (bare and k.startswith("pooler."))]:
        raise OSError(
            f"its checkpoint lacks {min(missing)}, so its scores would be "
            f"random. Use a checkpoint saved with its {'' if headed else 'language-model '}head."
        )
    tokenizer = load_tokenizer(tokenizer_from, trust_remote_code)
    if adapter:
        model = _adapted(model, adapter, len(tokenizer))
    use_fast_kernels(model)
    return model.eval(), tokenizer


def load_tokenizer(checkpoint: Checkpoint, trust_remote_code: bool) -> Any:
    with _loading():
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            checkpoint.source, revision=checkpoint.commit, trust_remote_code=trust_remote_code
        )
        # Older multimodal checkpoints keep the template with their processor.
        multimodal = "vision_config" in checkpoint.config and not tokenizer.chat_template
        if multimodal and (path := checkpoint.file("chat_template.json")):
            tokenizer.chat_template = json.loads(path.read_bytes())["chat_template"]
    return tokenizer


def context_length(config: Any, tokenizer: Any) -> int:
    for name in ("max_position_embeddings", "n_positions", "max_seq_len"):
        if (length := getattr(config.get_text_config(), name, None) or 0) > 0:
            return int(length)
    return int(min(tokenizer.model_max_length, _UNSET_LENGTH))


def _family(config: Any, headed: bool) -> Any:
    if headed:
        return transformers.AutoModelForSequenceClassification
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    kind = type(config)
    # transformers would load BERT as a causal model, in which every token sees the next.
    if kind in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", 0):
        raise ValueError("it is a text encoder, with no head to write or to classify")
    if (
        kind not in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
        and kind in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    ):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def _adapted(model: Any, adapter: Checkpoint, vocabulary: int) -> Any:
    """Put an adapter's layers into the model. They are not merged, which would round them."""
    peft = import_extra("peft", extra="peft", purpose="Running an adapter")
    with _loading():
        if vocabulary > model.get_input_embeddings().num_embeddings:
            model.resize_token_embeddings(vocabulary, mean_resizing=False)
        wrapped = peft.PeftModel.from_pretrained(model, adapter.source, revision=adapter.commit)
    config = wrapped.active_peft_config
    if config.is_prompt_learning or getattr(config, "alora_invocation_tokens", None):
        raise ValueError(
            "its adapter works on the prompt, and only those that change the weights, such as "
            "LoRA, can be run here. Put it behind a server."
        )
    return wrapped.get_base_model()


@contextmanager
def _loading() -> Iterator[None]:
    try:
        with _LOADING, _without_loading_bars(), _without_advice_on_ties():
            yield
    except Exception as error:
        cause = textwrap.shorten(str(error), _LONGEST_CAUSE)
        if is_out_of_memory(error):
            raise OSError(
                f"it does not fit in memory ({cause}). Set device_map to 'auto' to spread it over "
                "the devices, within max_memory if they are shared, or set quantization."
            ) from error
        raise OSError(
            f"it could not be loaded ({cause}). Check that it is a language model or a classifier "
            "saved with its tokenizer, and that its device exists."
        ) from error


@contextmanager
def _without_advice_on_ties() -> Iterator[None]:
    """Flan-T5 loads rightly, but with a warning that is meant for its authors."""

    def matters(record: logging.LogRecord) -> bool:
        return "we will NOT tie them" not in record.getMessage()

    logger = logging.getLogger("transformers.modeling_utils")
    logger.addFilter(matters)
    try:
        yield
    finally:
        logger.removeFilter(matters)


@contextmanager
def _without_loading_bars() -> Iterator[None]:
    """Silence transformers' own bar, but not the hub's, which shows long downloads."""
    bars: Any = transformers.utils.logging
    was_on, downloads_shown = (
        bars.is_progress_bar_enabled(),
        not are_progress_bars_disabled(),
    )
    bars.disable_progress_bar()
    if downloads_shown:
        enable_progress_bars()
    try:
        yield
    finally:
        if was_on:
            bars.enable_progress_bar()
