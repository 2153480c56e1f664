"""Tiny random models of real architectures, and the plainest way to score with them."""

import copy
from functools import cache

import numpy as np
import torch
import transformers
from skbp_extractors.transformers_backend import TransformersBackend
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
ALTERNATING = {**WINDOW, "layer_types": ["sliding_attention", "full_attention"]}
EXPERTS = {"num_experts_per_tok": 2, "moe_intermediate_size": 16}
VISION = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
VISION |= {"num_attention_heads": 2, "image_size": 16, "patch_size": 8}
TOKENS = {"vocab_size": 416, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
DELTA_NET = {
    **DECODER,
    "layer_types": ["linear_attention", "full_attention"],
    **dict.fromkeys(["linear_key_head_dim", "linear_value_head_dim"], 8),
    **dict.fromkeys(["linear_num_key_heads", "linear_num_value_heads"], 2),
}


def multimodal(text_kind, text, **vision):
    text = {"model_type": text_kind, **TOKENS, **text}
    return {"text_config": text, "vision_config": VISION | vision}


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
    "gemma3_text": ("gemma3_text", ALTERNATING),
    "cohere2": ("cohere2", {**ALTERNATING, "logit_scale": 1.0}),
    "granite": ("granite", {**DECODER, "attention_multiplier": 0.2, "logits_scaling": 2.0}),
    "olmo2": ("olmo2", DECODER),
    "olmo3": ("olmo3", ALTERNATING),
    "smollm3": ("smollm3", {**ALTERNATING, "use_sliding_window": True, "no_rope_layers": [0, 1]}),
    "mixtral": ("mixtral", {**WINDOW, "num_local_experts": 4}),
    "qwen3_moe": ("qwen3_moe", {**WINDOW, **EXPERTS, "num_experts": 4, "use_sliding_window": True}),
    "gpt_oss": ("gpt_oss", {**ALTERNATING, "num_local_experts": 4, "num_experts_per_tok": 2}),
    "gemma3": ("gemma3", multimodal("gemma3_text", ALTERNATING) | {"mm_tokens_per_image": 4}),
    "llava": ("llava", multimodal("llama", DECODER)),
    "mistral3": ("mistral3", multimodal("mistral", WINDOW)),
    "gpt2": ("gpt2", {"n_embd": 32, "n_layer": 2, "n_head": 4, "initializer_range": 0.3}),
    "t5": (
        "t5",
        {"d_model": 32, "d_kv": 8, "d_ff": 48, "num_layers": 2, "num_heads": 4}
        | {"decoder_start_token_id": 0, "feed_forward_proj": "gated-gelu"},
    ),
    # These are not packed.
    "qwen3_5": ("qwen3_5", multimodal("qwen3_5_text", DELTA_NET, depth=1, num_heads=2)),
    "qwen3_vl": ("qwen3_vl", multimodal("qwen3_vl_text", DECODER, depth=1, num_heads=2)),
    "lfm2": ("lfm2", {**DECODER, "layer_types": ["conv", "full_attention"]}),
    "jamba": (
        "jamba",
        {**DECODER, "attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 2}
        | {"mamba_d_state": 4, "use_mamba_kernels": False},
    ),
    "bamba": (
        "bamba",
        {**DECODER, "attn_layer_indices": [1], "mamba_n_heads": 4, "mamba_d_state": 4}
        | {"mamba_chunk_size": 16},
    ),
    "llama4_text": (
        "llama4_text",
        {**DECODER, "intermediate_size_mlp": 48, "num_local_experts": 2}
        | {"attention_chunk_size": 24, "no_rope_layers": [1, 0]},
    ),
    "gemma4_text": (
        "gemma4_text",
        {**ALTERNATING, "global_head_dim": 8, "initializer_range": 0.1}
        | {"vocab_size_per_layer_input": 416, "hidden_size_per_layer_input": 8},
    ),
    "rwkv": ("rwkv", {"hidden_size": 16, "num_hidden_layers": 2, "context_length": 1024}),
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
        show_progress=False,
        special_tokens=["<s>", "</s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    texts = [*load_demo_questions()["question"].str.lower(), "is A is B " * 500]
    core.train_from_iterator(texts, trainer)
    core.post_processor = processors.TemplateProcessing(
        single="$A </s>" if encoder_decoder else "<s> $A",
        pair="$A </s> $B </s>",
        special_tokens=[("<s>", 0), ("</s>", 1)],
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<s>", eos_token="</s>", chat_template=CHAT
    )


def auto_class(config):
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    if hasattr(config, "vision_config"):
        return transformers.AutoModelForImageTextToText
    return transformers.AutoModelForCausalLM


def save_tiny_model(folder, family, seed=0, **changes):
    kind, sizes = FAMILIES[family]
    config = transformers.AutoConfig.for_model(kind, **TOKENS, **copy.deepcopy(sizes | changes))
    torch.manual_seed(seed)
    auto_class(config).from_config(config).save_pretrained(folder)
    tokenizer(config.is_encoder_decoder).save_pretrained(folder)
    return str(folder)


def plain_model(folder):
    """Return a model as transformers loads it, with eager attention, and its tokenizer."""
    family = auto_class(transformers.AutoConfig.from_pretrained(folder))
    model = family.from_pretrained(folder, attn_implementation="eager").eval()
    return model, transformers.AutoTokenizer.from_pretrained(folder)


def backend(model, **settings):
    made = TransformersBackend(str(model), **{"device": "cpu", "dtype": "float32", **settings})
    made.identity()
    return made


def outcomes(batches):
    """Return what a back end yielded, in the order of its requests."""
    found = {index: outcome for batch in batches for index, outcome in batch.items()}
    return [found[index] for index in range(len(found))]


def scores_of(batches):
    """Return yielded scores as ``plain_scores`` does."""
    rows = [values for values, _ in outcomes(batches)]
    return np.array([[*row, *[-np.inf] * (max(map(len, rows)) - len(row))] for row in rows])


def paper_prompt(question, options):
    listed = "".join(f"{chr(65 + k)}. {text}\n" for k, text in enumerate(options))
    task = "Answer the following multiple choice question."
    return f"{task}\nQuestion: {question}\n{listed}The answer is"


@torch.no_grad()
def plain_scores(source, requests, special_tokens=True, space=" "):
    """One unbatched, uncached forward pass per label, of a folder or a (model, tokenizer)."""
    model, loaded_tokenizer = source if isinstance(source, tuple) else plain_model(source)
    encoder_decoder, encode = model.config.is_encoder_decoder, loaded_tokenizer.encode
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
