"""Loading a model and its tokenizer for inference."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from huggingface_hub.utils.tqdm import are_progress_bars_disabled, enable_progress_bars

from .kernels import use_fast_kernels

# from_pretrained patches torch globally while it runs, so threads must take turns.
_LOADING = threading.Lock()


def load_model(
    source: str, *, revision: str | None, dtype: str, device_map: Any, trust_remote_code: bool
) -> tuple[Any, Any]:
    """Return the model in evaluation mode, and its tokenizer."""
    where: dict[str, Any] = {"revision": revision, "trust_remote_code": trust_remote_code}
    try:
        with _LOADING, _without_loading_bars():
            config = transformers.AutoConfig.from_pretrained(source, **where)
            family: Any = (
                transformers.AutoModelForSeq2SeqLM
                if config.is_encoder_decoder
                else transformers.AutoModelForCausalLM
            )
            # The fused attention kernel cannot apply Gemma 2's cap on attention logits.
            capped = getattr(config.get_text_config(), "attn_logit_softcapping", None)
            model, loading = family.from_pretrained(
                source,
                dtype=getattr(torch, dtype),
                device_map=device_map,
                attn_implementation="eager" if capped else None,
                output_loading_info=True,
                **where,
            )
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, **where)
    except Exception as error:
        raise OSError(
            f"it could not be loaded ({' '.join(str(error).split())}). Check that it is a causal "
            "or encoder-decoder model saved with its tokenizer, and that its device exists."
        ) from error
    if loading["missing_keys"]:
        raise OSError(
            f"its checkpoint lacks {sorted(loading['missing_keys'])[0]}, so its scores would be "
            "random. Use a checkpoint saved with its language-model head."
        )
    use_fast_kernels(model)
    return model.eval(), tokenizer


@contextmanager
def _without_loading_bars() -> Iterator[None]:
    """Silence transformers' own bar, but not the hub's, which shows long downloads."""
    logging: Any = transformers.utils.logging
    was_on, downloads_shown = (
        logging.is_progress_bar_enabled(),
        not are_progress_bars_disabled(),
    )
    logging.disable_progress_bar()
    if downloads_shown:
        enable_progress_bars()
    try:
        yield
    finally:
        if was_on:
            logging.enable_progress_bar()
