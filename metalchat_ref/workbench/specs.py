"""One spec an op: which inputs to try, how close is close enough, and how much work a call is.

The same specs feed the tests, the benchmarks and `metalchat-ref kernels`. An op's definition is its function in
`NUMPY`, and its arguments come from `inputs.py`. Read `checking.py` next.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.linalg import norm

from metalchat_ref.model.config import Config

Size = float | str
Sizes = dict[str, Size]  # keywords for a method of `Inputs`

# Kernels go wrong where a tile, a page or a fixed buffer ends, so these are mostly one past a power of two.
SMALL = (1, 2, 31, 64, 65, 257)
TALL = (17, 33, 64, 65, 129, 257, 513)
WIDE = (513, 1025, 8193)
CACHED = 512  # tokens already in the cache, when an op is timed
MEAN = 3  # of some inputs: an error that all weights share, as from a wrong zero point, then adds up and cannot cancel


@dataclass(frozen=True)
class Spec:
    cases: Sequence[Sizes]
    in_model: Callable[[Config, int], list[Sizes]]  # the calls that one layer makes, given T
    flops: Callable[..., int]  # of one call, from its sizes; exp counts as one
    floats: Callable[..., int]  # how many float32 it must read and write, apart from weights and the cache
    cache_entries: Callable[..., int] = lambda **_: 0  # how many of the cache's numbers it must read or write
    tolerance: float = 1e-5  # the error allowed, as a share of the largest answer in its row
    rounded: Mapping[str, float] = field(default_factory=dict)  # the same, for precisions that may round the inputs
    usual_size: Callable[..., np.ndarray | float] = lambda *args: 0  # of an answer, since terms may cancel in a row
    weights: int | None = None  # the argument that is packed first
    writes: tuple[int, ...] = ()  # the arguments that the op is meant to change

    def combinations(self) -> list[Sizes]:
        """All cases, smallest first."""
        return sorted(self.cases, key=lambda sizes: self.floats(**sizes) + self.flops(**sizes))


def grid(**axes: Sequence[Size]) -> list[Sizes]:
    """Every combination of these values. That is affordable only for small ones."""
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def vary(base: Sizes, **axes: Sequence[Size]) -> list[Sizes]:
    """`base`, with one of its values changed at a time."""
    return [{**base, axis: value} for axis, values in axes.items() for value in values]


def _projections(c: Config, T: int) -> list[Sizes]:
    q_width = c.num_attention_heads * c.head_dim
    kv_width = c.num_key_value_heads * c.head_dim
    return [
        {"T": T, "inputs": c.hidden_size, "outputs": q_width + 2 * kv_width},
        {"T": T, "inputs": q_width, "outputs": c.hidden_size},
        {"T": T, "inputs": c.hidden_size, "outputs": 2 * c.intermediate_size},
        {"T": T, "inputs": c.intermediate_size, "outputs": c.hidden_size},
    ]


def count_weights(c: Config) -> int:
    """Of all the matrices that `matmul` reads for one token."""
    in_a_layer = sum(int(sizes["inputs"]) * int(sizes["outputs"]) for sizes in _projections(c, 1))
    return c.num_hidden_layers * in_a_layer + c.vocab_size * c.hidden_size


def _norms(c: Config, T: int) -> list[Sizes]:
    calls: list[Sizes] = [{"T": T, "D": c.hidden_size}] * (4 if c.output_norms else 2)
    if c.qk_norm:
        calls += [{"T": T * heads, "D": c.head_dim} for heads in (c.num_attention_heads, c.num_key_value_heads)]
    return calls


def _rotations(c: Config, T: int) -> list[Sizes]:
    return [{"T": T, "H": heads, "Dh": c.head_dim} for heads in (c.num_attention_heads, c.num_key_value_heads)]


def _cache(c: Config, T: int) -> Sizes:
    return {"T": T, "G": c.num_key_value_heads, "Dh": c.head_dim, "cached": CACHED}


_QUERIES: Sizes = {"T": 7, "G": 2, "H": 6, "Dh": 18, "cached": 131}

SPECS = {
    "embed": Spec(
        cases=[
            *grid(T=(1, 7), V=(1, 17, 64, 65), D=(1, 31, 64, 65)),
            *vary({"T": 7, "V": 65, "D": 9}, T=TALL, V=(*WIDE, 65537), D=WIDE),
        ],
        in_model=lambda c, T: [{"T": T, "V": c.vocab_size, "D": c.hidden_size}],
        flops=lambda **_: 0,
        floats=lambda T, D, **_: 2 * T * D,
        tolerance=0,
        weights=0,
    ),
    "matmul": Spec(
        cases=[
            *grid(T=(1, 2, 7, 13), inputs=SMALL, outputs=(1, 17, 64, 65), size=(1, 1e4)),
            *vary({"T": 7, "inputs": 65, "outputs": 65}, T=TALL, inputs=WIDE, outputs=WIDE),
            *vary({"T": 1, "inputs": 65, "outputs": 65}, inputs=WIDE, outputs=WIDE, size=(0, 1e-4)),
            *vary({"inputs": 513, "outputs": 65, "mean": MEAN}, T=(1, 7)),
            {"T": 2, "inputs": 9, "outputs": 65537},
            {"T": 129, "inputs": 513, "outputs": 257},
        ],
        in_model=_projections,
        flops=lambda T, inputs, outputs, **_: 2 * T * inputs * outputs,
        floats=lambda T, inputs, outputs, **_: T * (inputs + outputs),
        tolerance=2e-5,
        rounded={"f16": 2e-3, "bf16": 1.5e-2, "q8": 5e-2, "q4": 5e-2},
        usual_size=lambda x, w: norm(x, axis=1, keepdims=True) * norm(w, axis=1) / w.shape[1] ** 0.5,
        weights=1,
    ),
    "rms_norm": Spec(
        cases=[
            *grid(T=(1, 7), D=SMALL, size=(1, 0, 1e-3, 1e15)),
            *vary({"T": 7, "D": 65}, T=(*TALL, 8193), D=WIDE, eps=(1e-2,), strided=(True,)),  # a head may be a row
        ],
        in_model=_norms,
        flops=lambda T, D, **_: 4 * T * D,
        floats=lambda T, D, **_: (2 * T + 1) * D,
    ),
    "rope": Spec(
        cases=[
            *grid(T=(1, 7), H=(1, 3), Dh=(2, 4, 14, 64, 130)),
            *vary({"T": 7, "H": 3, "Dh": 66}, T=TALL, H=(17, 65), Dh=(128, 258)),
        ],
        in_model=_rotations,
        flops=lambda T, H, Dh: 3 * T * H * Dh,
        floats=lambda T, H, Dh: T * (2 * H + 1) * Dh,
    ),
    "store": Spec(
        cases=[
            *grid(T=(1, 7, 65), G=(1, 3), Dh=(2, 64, 66), cached=(0, 63), sequences=(1, 3)),
            *vary({"T": 7, "G": 2, "Dh": 18, "cached": 63}, T=TALL, G=(33,), Dh=(258,), cached=WIDE, sequences=(65,)),
        ],
        in_model=lambda c, T: [_cache(c, T)],
        flops=lambda **_: 0,
        floats=lambda T, G, Dh, sequences=1, **_: 2 * sequences * T * G * Dh,
        cache_entries=lambda T, G, Dh, **_: 2 * T * G * Dh,
        tolerance=0,
        writes=(2, 3),
    ),
    "softmax": Spec(
        cases=[
            *grid(H=(1, 3), T=(1, 7), S=SMALL, size=(1, 30, 1e4), masked=(False, True)),
            *vary({"H": 3, "T": 7, "S": 65, "masked": True}, H=(17, 65), T=TALL, S=WIDE),
        ],
        in_model=lambda c, T: [{"H": c.num_attention_heads, "T": T, "S": CACHED + T}],
        flops=lambda H, T, S, **_: 5 * H * T * S,
        floats=lambda H, T, S, **_: 2 * H * T * S,
    ),
    "attention": Spec(
        cases=[
            *grid(
                T=(1, 7),
                G=(1, 2),
                H=(2, 6),
                Dh=(2, 64, 66),
                cached=(0, 63, 131),
                sequences=(1, 3),
                window=(0, 5),
                size=(1, 40),
            ),
            *vary(_QUERIES, T=TALL, H=(34,), Dh=(128, 258), cached=WIDE, sequences=(17, 65), scale=(0.1,)),
            *vary({**_QUERIES, "T": 1}, cached=WIDE, sequences=(17, 65)),
            *vary({**_QUERIES, "T": 65, "cached": 513}, window=(1, 64, 65, 513)),
            {**_QUERIES, "G": 33, "H": 66},
        ],
        in_model=lambda c, T: [{**_cache(c, T), "H": c.num_attention_heads}],
        flops=lambda T, H, Dh, cached, sequences=1, **_: 2 * sequences * T * H * Dh * (2 * cached + T + 1),
        floats=lambda T, H, Dh, sequences=1, **_: 2 * sequences * T * H * Dh,
        cache_entries=lambda T, G, Dh, cached, **_: 2 * (cached + T) * G * Dh,
        tolerance=1e-4,
        rounded=dict.fromkeys(("f16", "bf16", "q8", "q4"), 3e-3),  # the softmax's weights, to the cache's 16 bits
        usual_size=lambda q, keys, values, *_: np.abs(values).max(),
    ),
    "activation": Spec(
        cases=[
            *grid(T=(1, 7), F=SMALL, curve=("silu", "gelu"), size=(1, 10, 1e4)),
            *vary({"T": 7, "F": 65, "curve": "silu"}, T=TALL, F=WIDE, strided=(True,)),
            *vary({"T": 7, "F": 65, "curve": "gelu"}, T=TALL, F=WIDE),
        ],
        in_model=lambda c, T: [{"T": T, "F": c.intermediate_size, "curve": c.hidden_act}],
        flops=lambda T, F, **_: 5 * T * F,
        floats=lambda T, F, **_: 3 * T * F,
        usual_size=lambda x, curve: np.abs(np.multiply(*np.split(x, 2, axis=-1))),
    ),
}
