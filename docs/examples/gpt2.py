"""GPT-2 on our kernels and engine:  python docs/examples/gpt2.py "The capital of France is"

The package knows nothing of this architecture. A class with a `forward` is enough for batching, prefix caching,
sampling, constraints and scoring to work on it. docs/book/17-add-a-model.md walks through it.
"""

import sys

import numpy as np

from metalchat_ref.generation.model import Model
from metalchat_ref.kernels import NUMBA
from metalchat_ref.kernels.formats import FORMATS
from metalchat_ref.model.basic import BasicTransformer
from metalchat_ref.model.config import Config
from metalchat_ref.repository import open_repository

# What a config.json may change, and this file does not follow.
ASSUMED = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


def layer_norm(x, weight, bias, eps):
    """x (T, D), weight and bias (D,) -> (T, D). It is RMSNorm of the centred vector, plus a bias."""
    return NUMBA.rms_norm(x - x.mean(axis=-1, keepdims=True), weight, eps) + bias


def sizes(file):
    """The engine reads only sizes from a `Config`, to lay out the cache. So describe a Llama of the same sizes."""
    return Config.from_json(
        {
            "model_type": "llama",
            "vocab_size": file["vocab_size"],
            "hidden_size": file["n_embd"],
            "intermediate_size": file.get("n_inner") or 4 * file["n_embd"],
            "num_hidden_layers": file["n_layer"],
            "num_attention_heads": file["n_head"],
            "max_position_embeddings": file["n_positions"],
        }
    )


class GPT2(BasicTransformer):
    def __init__(self, file, tensors, precision="f32", kernels=NUMBA):
        super().__init__(sizes(file), precision=precision)
        self.kernels = kernels
        self.eps = file["layer_norm_epsilon"]
        self.w = {}
        for stored, tensor in tensors.items():
            name = stored.removeprefix("transformer.")
            if name == "wte.weight":  # the embedding table, which is the output head too
                format = FORMATS[precision].head  # never fewer than 8 bits
                self.w[name] = kernels.pack_table(tensor, format)
                self.head = self.w[name] if kernels.pack is kernels.pack_table else kernels.pack(tensor, format)
            elif name.startswith("h.") and tensor.ndim == 2:  # GPT-2 stores (in, out), and `pack` takes (out, in)
                self.w[name] = kernels.pack(tensor.T, precision)
            elif tensor.ndim <= 2:  # the others are causal masks, which our attention does not need
                self.w[name] = tensor.astype(np.float32)

    def forward(self, batch, cache):
        """Store the batch's keys and values in the cache, and return logits (len(batch.logits_indices), V)."""
        x = self.kernels.embed(self.w["wte.weight"], batch.ids) + self.w["wpe.weight"][batch.layout.positions]
        for i, pool in enumerate(cache.pools):
            x += self.attention(self.norm(x, f"h.{i}.ln_1"), f"h.{i}.attn", pool, batch.layout)
            x += self.mlp(self.norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp")
        if not batch.logits_indices:  # the middle of a long prompt
            return np.empty((0, self.config.vocab_size), np.float32)
        return self.kernels.matmul(self.norm(x[batch.logits_indices], "ln_f"), self.head)

    def attention(self, x, name, pool, layout):
        """(T, D) -> (T, D). The position is in x already, so there is no RoPE."""
        qkv = self.linear(x, f"{name}.c_attn").reshape(len(x), -1, self.config.head_dim)  # (T, 3H, Dh)
        q, k, v = np.split(qkv, 3, axis=1)
        self.kernels.store(k, v, *pool, layout)
        mixed = self.kernels.attention(q, *pool, layout, self.config.head_dim**-0.5, None)  # (T, H, Dh)
        return self.linear(mixed.reshape(len(x), -1), f"{name}.c_proj")

    def mlp(self, x, name):
        """(T, D) -> (T, D). Our activation is gelu(gate) * up, so an `up` of ones makes it a plain GELU."""
        hidden = self.linear(x, f"{name}.c_fc")  # (T, F)
        hidden = self.kernels.activation(np.hstack([hidden, np.ones_like(hidden)]), "gelu")
        return self.linear(hidden, f"{name}.c_proj")

    def linear(self, x, name):
        return self.kernels.matmul(x, self.w[f"{name}.weight"]) + self.w[f"{name}.bias"]

    def norm(self, x, name):
        return layer_norm(x, self.w[f"{name}.weight"], self.w[f"{name}.bias"], self.eps)


def load(name="openai-community/gpt2", **settings):
    """A `Model`, like those of `metalchat_ref.load`. `settings` are `GPT2`'s."""
    repository = open_repository(name)
    file = repository.read_json("config.json")
    for key, value in ASSUMED.items():
        if file.get(key, value) != value:
            raise ValueError(f"{name} has {key} = {file[key]!r}, and this file implements only {value!r}")
    transformer = GPT2(file, repository.retrieve_tensors(), **settings)
    return Model(transformer, repository.retrieve_tokenizer(), template=None, eos={file["eos_token_id"]}, name=name)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(load().generate(sys.argv[1], max_tokens=16).text)
