"""A real llama.cpp server on loopback, serving a Llama-architecture hub model in float32."""

import json
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file


def write_gguf(model, path):
    config, tokens, chat = (
        json.loads(Path(hf_hub_download(model, f"{name}.json")).read_text(encoding="utf-8"))
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    vocabulary = sorted(tokens["model"]["vocab"], key=tokens["model"]["vocab"].get)
    control = {token["content"] for token in tokens["added_tokens"]}
    writer = gguf.GGUFWriter(path, "llama")
    for field, value in {
        "block_count": config["num_hidden_layers"],
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "head_count": heads["q_proj"],
        "head_count_kv": heads["k_proj"],
        "layer_norm_rms_eps": config["rms_norm_eps"],
        "rope_freq_base": config["rope_theta"],
        "tokenizer_model": "gpt2",
        "tokenizer_pre": "smollm",
        "token_list": vocabulary,
        "token_types": [
            gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in vocabulary
        ],
        "token_merges": [
            m if isinstance(m, str) else " ".join(m) for m in tokens["model"]["merges"]
        ],
        "bos_token_id": config["bos_token_id"],
        "eos_token_id": config["eos_token_id"],
        "add_bos_token": False,
        "chat_template": chat["chat_template"],
    }.items():
        getattr(writer, f"add_{field}")(value)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(hf_hub_download(model, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the rotary pairs.
            tensor = tensor.unflatten(0, (count, 2, -1)).transpose(1, 2).flatten(0, 2)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), tensor.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serving(program, path):
    """Yield the server's base URL."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} -c 2048 --offline -fa off -ctk f32 -ctv f32"
    with subprocess.Popen(
        [program, "-m", path, *flags.split()], stderr=subprocess.DEVNULL
    ) as server:
        try:
            for _ in range(300):
                with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                assert server.poll() is None, "llama-server exited"
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()
