"""A checkpoint's tensors, by their Hugging Face names, checked and packed for the kernels.

Projections that read the same input are stacked into one matrix, so that they are one matmul. Every tensor has to be
accounted for: one that is left over means a model that we would compute wrongly. Read `transformer.py` next.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from metalchat_ref.errors import InputError, warn
from metalchat_ref.kernels import Kernels
from metalchat_ref.kernels.formats import FLOAT_NAMES, FORMATS
from metalchat_ref.kernels.pack import MatrixInfo
from metalchat_ref.model.config import Config

Precision = Literal["auto", "bf16", "f32", "q8", "q4"]
PRECISIONS = get_args(Precision)
# What the text does not depend on: a vision tower, and RoPE's frequencies, which old checkpoints stored.
IGNORED = re.compile(r"^(model\.)?(vision_tower|multi_modal_projector)\.|rotary_emb\.inv_freq$")
TABLE = "model.embed_tokens.weight"
HEAD = "lm_head.weight"
STACKED = {("q_proj", "k_proj", "v_proj"): "qkv_proj", ("gate_proj", "up_proj"): "gate_up_proj"}  # vLLM's names


@dataclass(frozen=True)
class Linear:
    weight: Any  # (out, in), packed
    bias: np.ndarray | None = None


@dataclass(frozen=True)
class Layer:
    attention_norm: np.ndarray
    qkv_proj: Linear
    o_proj: Linear
    mlp_norm: np.ndarray
    gate_up_proj: Linear
    down_proj: Linear
    q_norm: np.ndarray | None
    k_norm: np.ndarray | None
    attention_output_norm: np.ndarray | None
    mlp_output_norm: np.ndarray | None


class Weights:
    """`embed_tokens`, `layers`, `norm` and `lm_head`. Tensors are read one at a time, and only the packed ones kept."""

    def __init__(
        self,
        config: Config,
        tensors: Mapping[str, np.ndarray],
        precision: str,
        kernels: Kernels,
        calibration: Mapping[str, MatrixInfo],
    ) -> None:
        if precision not in PRECISIONS:
            raise InputError(f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}")
        if not isinstance(kernels, Kernels):
            raise InputError(f"kernels must be a set from metalchat_ref.kernels, such as NUMPY, not {kernels!r}")
        self._config = config
        self._checkpoint = Checkpoint(tensors)
        self._precision = precision
        self._kernels = kernels
        self._calibration = calibration
        self.nbytes = 0  # of the matrices that every token reads

        self.embed_tokens, self.lm_head = self._embedding_and_head()  # the largest, while memory is still empty
        self.layers = [self._layer(f"model.layers.{i}") for i in range(config.num_hidden_layers)]
        self.norm = self._norm("model.norm", config.hidden_size)
        self._checkpoint.close()

        stored = self._checkpoint.formats
        if precision == "bf16" and stored != {"bf16"}:
            warn("precision bf16 rounds this checkpoint's weights, which are not bfloat16; auto keeps every bit")
        # "auto" takes a plainer name where it has one. On float32 it has none, since "f32" has a wider cache too.
        self.precision = self.format if precision == "auto" and stored in ({"bf16"}, {"f16"}) else precision

    def _layer(self, name: str) -> Layer:
        c = self._config
        attention = f"{name}.self_attn"
        mlp = f"{name}.mlp"
        width = c.hidden_size
        q = c.num_attention_heads * c.head_dim
        kv = c.num_key_value_heads * c.head_dim
        # The same name is the MLP's input norm in Llama, and attention's output norm in Gemma.
        post_attention = self._norm(f"{name}.post_attention_layernorm", width)
        return Layer(
            attention_norm=self._norm(f"{name}.input_layernorm", width),
            qkv_proj=self._linear(attention, width, q_proj=q, k_proj=kv, v_proj=kv),
            o_proj=self._linear(attention, q, o_proj=width),
            mlp_norm=self._norm(f"{name}.pre_feedforward_layernorm", width) if c.output_norms else post_attention,
            gate_up_proj=self._linear(mlp, width, gate_proj=c.intermediate_size, up_proj=c.intermediate_size),
            down_proj=self._linear(mlp, c.intermediate_size, down_proj=width),
            q_norm=self._norm(f"{attention}.q_norm", c.head_dim) if c.qk_norm else None,
            k_norm=self._norm(f"{attention}.k_norm", c.head_dim) if c.qk_norm else None,
            attention_output_norm=post_attention if c.output_norms else None,
            mlp_output_norm=self._norm(f"{name}.post_feedforward_layernorm", width) if c.output_norms else None,
        )

    def _norm(self, name: str, size: int) -> np.ndarray:
        return self._checkpoint.read(f"{name}.weight", size).astype(np.float32) + self._config.norm_offset

    def _linear(self, block: str, inputs: int, **outputs: int) -> Linear:
        """The named projections of a block, stacked."""
        read = self._checkpoint.read
        parts = [read(f"{block}.{name}.weight", size, inputs) for name, size in outputs.items()]
        biases = [read(f"{block}.{name}.bias", size) for name, size in outputs.items() if name in self._config.biased]
        dtype = parts[0].dtype if len({part.dtype for part in parts}) == 1 else np.float32
        w = np.concatenate(parts, dtype=dtype) if len(parts) > 1 else parts[0]
        bias = np.concatenate(biases, dtype=np.float32) if biases else None
        stacked = STACKED.get(tuple(outputs)) or next(iter(outputs))
        return Linear(self._pack(w, self._format(w), f"{block}.{stacked}"), bias)

    def _embedding_and_head(self) -> tuple[Any, Linear]:
        """If they are tied they are one matrix, which may be stored under either name or both."""
        checkpoint = self._checkpoint
        shape = self._config.vocab_size, self._config.hidden_size
        tied = self._config.tie_word_embeddings
        if tied and (TABLE in checkpoint.names) != (HEAD in checkpoint.names):
            table = head = checkpoint.read(TABLE if TABLE in checkpoint.names else HEAD, *shape)
        else:
            table = checkpoint.read(TABLE, *shape)
            head = checkpoint.read(HEAD, *shape)
            if tied and head.tobytes() != table.tobytes():
                raise InputError("the model has tie_word_embeddings, but lm_head.weight differs: set it to false")
        self.format = self._format(table)
        packed = self._pack(head, FORMATS[self._format(head)].head, "lm_head")
        if tied and self._kernels.pack is self._kernels.pack_table:
            return packed, Linear(packed)
        del head
        info = MatrixInfo("model.embed_tokens")
        return self._kernels.pack_table(table, FORMATS[self.format].head, info), Linear(packed)

    def _format(self, w: np.ndarray) -> str:
        """One of the kernels' `FORMATS`."""
        return FLOAT_NAMES[w.dtype] if self._precision == "auto" else self._precision

    def _pack(self, w: np.ndarray, format: str, name: str) -> Any:
        packed = self._kernels.pack(w, format, self._calibration.get(name, MatrixInfo(name)))
        self.nbytes += packed_bytes(packed) or 4 * w.size
        return packed


def packed_bytes(packed: object) -> int:
    """A user's `pack` may return several arrays, in a container or as attributes. Where none is found, this is 0."""
    if hasattr(packed, "nbytes"):
        return packed.nbytes
    if isinstance(packed, tuple | list | dict):
        return sum(map(packed_bytes, packed.values() if isinstance(packed, dict) else packed))
    return sum(getattr(each, "nbytes", 0) for each in getattr(packed, "__dict__", {}).values())


class Checkpoint:
    """Hands out each tensor once, checked, and knows what is left."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        self.tensors = tensors
        # A text tower's names have "language_model" before "model" in older checkpoints, and after it in newer ones.
        self.names = {name.replace("language_model.", "", 1): name for name in tensors}
        self.unread = {name for name in tensors if not IGNORED.search(name)}
        self.formats: set[str] = set()  # of the matrices that have been read

    def read(self, name: str, *shape: int) -> np.ndarray:
        if name not in self.names:
            raise InputError(f"the checkpoint lacks the tensor {name}")
        self.unread.remove(self.names[name])
        tensor = self.tensors[self.names[name]]
        if tensor.shape != shape:
            raise InputError(f"the tensor {name} has shape {tensor.shape}, and config.json implies {shape}")
        if tensor.dtype not in FLOAT_NAMES:
            raise InputError(f"the tensor {name} is {tensor.dtype}, not bfloat16, float16 or float32")
        if tensor.ndim == 2:
            self.formats.add(FLOAT_NAMES[tensor.dtype])
        return tensor

    def close(self) -> None:
        if self.unread:
            raise InputError(f"the checkpoint has tensors that this model does not use: {sorted(self.unread)[:5]}")
        del self.tensors
