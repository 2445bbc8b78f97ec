"""Checkpoints of random weights, in the shapes of two models with large vocabularies.

Speed does not depend on the values, except in sampling, and this is its worst case: the distribution is nearly flat,
so top-p keeps most of the vocabulary.
"""

import json
from pathlib import Path

import numpy as np
from ml_dtypes import bfloat16
from safetensors.numpy import save_file

from bench.peers.checkpoint import cached
from metalchat_ref.tokenizer import Tokenizer

SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
QWEN = {"model_type": "qwen2", "vocab_size": 151936, "head_dim": 64, "tie_word_embeddings": True}
GEMMA = {"model_type": "gemma3_text", "vocab_size": 262144, "head_dim": 256, "sliding_window": 512}
CONFIGS = {
    "Qwen2.5-0.5B-shape": QWEN | dict(zip(SIZES, (896, 4864, 24, 14, 2), strict=True)),
    "Gemma-3-270m-shape": GEMMA | dict(zip(SIZES, (640, 2048, 18, 4, 1), strict=True)),
}


def tensor_shapes(config: dict) -> dict[str, tuple[int, ...]]:
    width, wide, layers, heads, groups = (config[size] for size in SIZES)
    q, kv = heads * config["head_dim"], groups * config["head_dim"]
    layer: dict[str, tuple[int, ...]] = {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    layer |= {"self_attn.q_proj": (q, width), "self_attn.k_proj": (kv, width), "self_attn.v_proj": (kv, width)}
    layer |= {"self_attn.o_proj": (width, q), "mlp.down_proj": (width, wide)}
    layer |= {"mlp.gate_proj": (wide, width), "mlp.up_proj": (wide, width)}
    if config["model_type"] == "gemma3_text":
        layer |= {"pre_feedforward_layernorm": (width,), "post_feedforward_layernorm": (width,)}
        layer |= {"self_attn.q_norm": (config["head_dim"],), "self_attn.k_norm": (config["head_dim"],)}
    named = {f"{name}.weight": shape for name, shape in layer.items()}
    if config["model_type"] == "qwen2":
        named |= {"self_attn.q_proj.bias": (q,), "self_attn.k_proj.bias": (kv,), "self_attn.v_proj.bias": (kv,)}
    shapes = {f"model.layers.{i}.{name}": shape for i in range(layers) for name, shape in named.items()}
    return shapes | {"model.embed_tokens.weight": (config["vocab_size"], width), "model.norm.weight": (width,)}


def write(config: dict, folder: Path) -> None:
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    random, one = np.random.default_rng(0), 0.0 if config["model_type"] == "gemma3_text" else 1.0  # Gemma adds 1 itself
    tensors = {
        name: ((random.random(shape, np.float32) - 0.5) * 0.07 + one * ("norm" in name)).astype(bfloat16)
        for name, shape in tensor_shapes(config).items()
    }
    save_file(tensors, folder / "model.safetensors")
    # The 256 bytes, and then a made-up word for every other id, so that each token has text to be decoded.
    Tokenizer.train("", vocab_size=256).save(folder / "tokenizer.json")
    spec = json.loads((folder / "tokenizer.json").read_bytes())
    spec["model"]["vocab"] |= {f"word{token}": token for token in range(256, config["vocab_size"])}
    (folder / "tokenizer.json").write_text(json.dumps(spec))


def folder(name: str, cache: Path) -> Path:
    return cached(cache / name, lambda out: write(CONFIGS[name], out))
