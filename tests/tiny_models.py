"""Tiny random models of real architectures, and the plainest way to score with them."""

from functools import cache

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from skbp.datasets import load_demo_questions

CHAT = "{{ bos_token }}User: {{ messages[0]['content'] }}\nAssistant:\n"
DECODER = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 1024,
    "initializer_range": 0.3,  # Large, so that a wrong mask or position shows.
}
WINDOW = {**DECODER, "sliding_window": 12}
FAMILIES = {
    "llama": ("llama", DECODER),
    "mistral": ("mistral", WINDOW),
    "qwen2": ("qwen2", {**WINDOW, "use_sliding_window": True, "max_window_layers": 1}),
    "qwen3": ("qwen3", DECODER),
    "phi3": ("phi3", WINDOW),
    "gemma": ("gemma", DECODER),
    "gemma2": (
        "gemma2",
        {**WINDOW, "attn_logit_softcapping": 0.5, "final_logit_softcapping": 2.0},
    ),
    "gemma3_text": (
        "gemma3_text",
        {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]},
    ),
    "gpt2": ("gpt2", {"n_embd": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.3}),
    "t5": (
        "t5",
        {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
        | {"decoder_start_token_id": 0, "feed_forward_proj": "gated-gelu"},
    ),
    # These take the padded passes.
    "mt5": (
        "mt5",
        {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4},
    ),
    "bloom": ("bloom", {"hidden_size": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.3}),
    "mamba": ("mamba", {"hidden_size": 16, "num_hidden_layers": 1, "state_size": 4}),
    "longrope": (
        "llama",
        DECODER
        | {
            "rope_parameters": {
                "rope_type": "longrope",
                "rope_theta": 1e4,
                "short_factor": [1.0] * 4,
                "long_factor": [4.0] * 4,
                "original_max_position_embeddings": 60,
            }
        },
    ),
}


@cache
def tokenizer(encoder_decoder):
    """Byte-level BPE in which " A" and " B" are one token, but " E" is two."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    texts = [*load_demo_questions()["question"].str.lower(), "is A is B " * 500]
    core.train_from_iterator(texts, trainer)
    core.post_processor = processors.TemplateProcessing(
        single="$A </s>" if encoder_decoder else "<s> $A", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=CHAT
    )


def auto_class(encoder_decoder):
    return (
        transformers.AutoModelForSeq2SeqLM if encoder_decoder else transformers.AutoModelForCausalLM
    )


def save_tiny_model(folder, family, seed=0):
    kind, sizes = FAMILIES[family]
    tokens = {"vocab_size": 410, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    config = transformers.AutoConfig.for_model(kind, **tokens, **sizes)
    torch.manual_seed(seed)
    auto_class(config.is_encoder_decoder).from_config(config).save_pretrained(folder)
    tokenizer(config.is_encoder_decoder).save_pretrained(folder)
    return str(folder)


def paper_prompt(question, options):
    listed = "".join(f"{chr(65 + k)}. {text}\n" for k, text in enumerate(options))
    task = "Answer the following multiple choice question."
    return f"{task}\nQuestion: {question}\n{listed}The answer is"


@torch.no_grad()
def plain_scores(folder, requests, special_tokens=True, space=" "):
    """One unbatched, uncached, eager forward pass per label."""
    encoder_decoder = transformers.AutoConfig.from_pretrained(folder).is_encoder_decoder
    model = auto_class(encoder_decoder).from_pretrained(folder, attn_implementation="eager").eval()
    encode = transformers.AutoTokenizer.from_pretrained(folder).encode
    scores = np.full((len(requests), max(len(labels) for _, labels in requests)), -np.inf)
    for row, (prompt, labels) in enumerate(requests):
        context = encode(prompt, add_special_tokens=special_tokens)
        for k, label in enumerate(labels):
            if encoder_decoder:
                ending = encode(label, add_special_tokens=False)
                shifted = torch.tensor([[0, *ending[:-1]]])
                logits = model(torch.tensor([context]), decoder_input_ids=shifted).logits[0]
            else:
                whole = encode(prompt + space + label, add_special_tokens=special_tokens)
                ending = whole[len(context) :]
                logits = model(torch.tensor([whole[:-1]])).logits[0, len(context) - 1 :]
            scores[row, k] = logits.log_softmax(-1)[range(len(ending)), ending].sum()
    return scores
