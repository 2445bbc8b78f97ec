"""The forward pass: token ids in, and for each a score for every token that could come next.

    x = embed(ids)
    for each layer:  x += attention(norm(x));  x += mlp(norm(x))
    logits = norm(x) @ head

x is flat, (T, D): the new tokens of any number of sequences, one after another. Only attention needs to know whose
they are. So reading a prompt, decoding one token for each of 32 chats, and checking a draft are all this one call.
The arithmetic is in `kernels/` (`sets.py` has the letters of the shapes); `model/engine.py` is the caller.
"""

from collections.abc import Mapping

import numpy as np

from metalchat_ref.kernels import NUMBA, Kernels, threads
from metalchat_ref.kernels.pack import MatrixInfo
from metalchat_ref.kernels.paging import AttentionMetadata
from metalchat_ref.model.basic import BasicTransformer
from metalchat_ref.model.batch import Batch
from metalchat_ref.model.cache import KVCache, Pool
from metalchat_ref.model.config import Config
from metalchat_ref.model.rotation import Angles, angles_by_layer
from metalchat_ref.model.weights import Layer, Linear, Precision, Weights


class Transformer(BasicTransformer):
    def __init__(
        self,
        config: Config,
        tensors: Mapping[str, np.ndarray],
        precision: Precision = "auto",
        kernels: Kernels | None = None,
        calibration: Mapping[str, MatrixInfo] | None = None,  # for q4, from `repository/calibration.py`
        **limits: int | None,  # threads, context and cache_bytes
    ) -> None:
        super().__init__(config, precision=precision, **limits)
        self.kernels = kernels or NUMBA
        with threads.limit(self.threads):
            self.weights = Weights(config, tensors, precision, self.kernels, calibration or {})
        self.precision = self.weights.precision
        self.weight_bytes = self.weights.nbytes

    def forward(self, batch: Batch, cache: KVCache) -> np.ndarray:
        """Store the batch's keys and values in the cache, and return logits (len(batch.logits_indices), V)."""
        config = self.config
        weights = self.weights
        angles = angles_by_layer(config.rotations, batch.layout.positions)
        x = self.kernels.embed(weights.embed_tokens, batch.ids) * config.embedding_scale  # (T, D)
        for i, layer in enumerate(weights.layers):
            x += self.attention(x, layer, cache.pools[i], batch.layout, angles[i], config.windows[i])
            if layer is weights.layers[-1]:  # every token's keys and values are stored, so only the wanted ones go on
                if not batch.logits_indices:
                    return np.empty((0, config.vocab_size), np.float32)
                x = x[batch.logits_indices]
            x += self.mlp(x, layer)
        return self.unembed(x)

    def attention(
        self,
        x: np.ndarray,
        layer: Layer,
        pool: Pool,
        layout: AttentionMetadata,
        angles: Angles | None,
        window: int | None,
    ) -> np.ndarray:
        """(T, D) -> (T, D): each token gathers from the tokens before it."""
        config = self.config
        kernels = self.kernels
        heads = config.num_attention_heads
        kv_heads = config.num_key_value_heads
        qkv = self.linear(self.norm(x, layer.attention_norm), layer.qkv_proj).reshape(len(x), -1, config.head_dim)
        q = self.norm(qkv[:, :heads], layer.q_norm)  # (T, H, Dh)
        k = self.norm(qkv[:, heads:-kv_heads], layer.k_norm)  # (T, G, Dh)
        v = qkv[:, -kv_heads:]  # (T, G, Dh)
        if angles:  # some of SmolLM3's layers have no RoPE
            q = kernels.rope(q, *angles)
            k = kernels.rope(k, *angles)
        kernels.store(k, v, *pool, layout)
        mixed = kernels.attention(q, *pool, layout, config.attention_scale, window)  # (T, H, Dh)
        return self.norm(self.linear(mixed.reshape(len(x), -1), layer.o_proj), layer.attention_output_norm)

    def mlp(self, x: np.ndarray, layer: Layer) -> np.ndarray:
        """(T, D) -> (T, D): each token on its own."""
        gate_up = self.linear(self.norm(x, layer.mlp_norm), layer.gate_up_proj)  # (T, 2F)
        hidden = self.kernels.activation(gate_up, self.config.hidden_act)  # (T, F)
        return self.norm(self.linear(hidden, layer.down_proj), layer.mlp_output_norm)

    def unembed(self, x: np.ndarray) -> np.ndarray:
        """(T, D) -> (T, V)."""
        return self.linear(self.norm(x, self.weights.norm), self.weights.lm_head)

    def linear(self, x: np.ndarray, projection: Linear) -> np.ndarray:
        """(T, in) -> (T, out)."""
        y = self.kernels.matmul(x, projection.weight)
        return y if projection.bias is None else y + projection.bias

    def norm(self, x: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """RMSNorm over the last axis. A family that has no norm in this place has no weight for it."""
        if weight is None:
            return x
        return self.kernels.rms_norm(x.reshape(-1, len(weight)), weight, self.config.rms_norm_eps).reshape(x.shape)
