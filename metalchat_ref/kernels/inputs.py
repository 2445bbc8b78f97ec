"""The inputs of a quantised matmul, as 8-bit integers in the same groups of 32 as its weights.

Where the weights were scaled and rotated (`outliers.py`), the inputs get the inverse scales and the same rotation.
Read `matmul_int.py` next.
"""

import numpy as np

from metalchat_ref.kernels.quantise import TINY
from metalchat_ref.kernels.simd.groups import GROUP, rotate_into, round_into, signed_absmax
from metalchat_ref.kernels.simd.jit import inline


@inline
def quantise_row(x: np.ndarray, zero_point: int, integers: np.ndarray, scales: np.ndarray, starts: np.ndarray) -> None:
    """x (in,) -> int8 (in,), and each group's scale and starting sum (in / 32,)."""
    for g in range(len(scales)):
        scales[g] = abs(signed_absmax(x[g * GROUP :])) * np.float32(1 / 127) + TINY
    for g in range(len(scales)):
        inverse = np.float32(1) / scales[g]
        starts[g] = -zero_point * round_into(integers[g * GROUP :], x[g * GROUP :], inverse, -127, 127)


@inline
def quantise_inputs(
    x: np.ndarray,
    input_scales: np.ndarray,
    zero_point: int,
    scratch: np.ndarray,
    integers: np.ndarray,
    scales: np.ndarray,
    starts: np.ndarray,
) -> None:
    """`quantise_row` for each row of x (T, in). `input_scales` is empty unless the weights are rotated."""
    for t in range(len(x)):
        row = x[t]
        if len(input_scales):
            for k in range(0, len(row), GROUP):
                rotate_into(scratch[k:], row[k:], input_scales[k:])
            row = scratch
        quantise_row(row, zero_point, integers[t], scales[t], starts[t])
