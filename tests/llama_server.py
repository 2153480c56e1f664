"""Real llama.cpp and Ollama servers on loopback, with a Llama-like hub model in float32."""

import json
import os
import signal
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

# SmolLM2's chat template, in Ollama's own language.
_OLLAMA_TEMPLATE = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face"
    "<|im_end|>\n<|im_start|>user\n{{ .Prompt }}<|im_end|>\n<|im_start|>assistant\n"
)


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


def _free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def _running(command, health_url, env=None):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=env, start_new_session=True, **quiet) as server:
        try:
            for _ in range(600):
                with suppress(OSError), urllib.request.urlopen(health_url):
                    break
                assert server.poll() is None, f"{command[0]} exited"
                time.sleep(0.2)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)  # Ollama runs the model in a child.


@contextmanager
def serving(program, path):
    """Yield the base URL of llama.cpp's server."""
    port = _free_port()
    flags = f"--host 127.0.0.1 --port {port} -c 2048 -t 1 --offline -fa off -ctk f32 -ctv f32"
    with _running([program, "-m", path, *flags.split()], f"http://127.0.0.1:{port}/health"):
        yield f"http://127.0.0.1:{port}/v1"


@contextmanager
def serving_ollama(program, path, context):
    """Yield the base URL of an Ollama that has the model as "served", and its files beside it."""
    host, home = f"127.0.0.1:{_free_port()}", path.parent
    env = os.environ | {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(
        f'FROM {path}\nTEMPLATE """{_OLLAMA_TEMPLATE}"""\n'
        f"PARAMETER num_ctx {context}\nPARAMETER num_thread 1\n"
    )
    with _running([program, "serve"], f"http://{host}/api/version", env):
        create = [program, "create", "served", "-f", home / "Modelfile"]
        subprocess.run(create, env=env, check=True, capture_output=True)
        yield f"http://{host}/v1"
