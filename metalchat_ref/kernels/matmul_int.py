"""`matmul.py` again, for quantised weights: the inputs become 8-bit integers too, in the same groups of 32.

A group's 32 products are summed exactly, as integers. Only that sum is scaled and added as a float. Stored weights
are the true ones plus a constant `zero`; starting each sum at -zero * (the sum of the inputs) takes it out again.
"""

from typing import Any

import numpy as np
from numba import prange

from metalchat_ref.kernels.pack import ZEROS, Packed
from metalchat_ref.kernels.quantise import TINY
from metalchat_ref.kernels.simd.groups import GROUP, peak, round_into
from metalchat_ref.kernels.simd.jit import Kernel, any_height, helper
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import (
    column,
    high_nibbles,
    load,
    low_nibbles,
    multiply,
    multiply_add,
    prefetch,
    store,
    to_float,
)
from metalchat_ref.kernels.tiling import fetch, locate, plan

HEIGHT = 4  # lower than for floats, since each sum is held twice: as an integer and as a float
WORDS = GROUP // 4


@helper
def _quantise_row(groups: np.ndarray, zero: int, integers: np.ndarray, scales: np.ndarray, starts: np.ndarray) -> None:
    for g in range(len(groups)):
        scales[g] = abs(peak(groups[g])) * np.float32(1 / 127) + TINY
    for g in range(len(groups)):
        starts[g] = -zero * round_into(integers[g], groups[g], np.float32(1) / scales[g], -127, 127)


@Kernel
def _quantise_inputs(x: np.ndarray, zero: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x (T, 32 groups) -> words of four int8 (T, 8 groups); each group's scale and starting sum (T, groups)."""
    count = x.shape[1] // GROUP
    groups, integers = x.reshape(len(x), count, GROUP), np.empty((len(x), count, GROUP), np.int8)
    scales, starts = np.empty((len(x), count), np.float32), np.empty((len(x), count), np.int32)
    for t in prange(len(x)):
        _quantise_row(groups[t], zero, integers[t], scales[t], starts[t])
    return integers.reshape(x.shape).view(np.int32), scales, starts


@helper
def _group(exact: Any, x: np.ndarray, panels: np.ndarray, m: int, p: int, g: int, ahead: Any) -> Any:
    """Add group g's products to a tile of integers."""
    if panels.shape[1] == x.shape[1]:  # 8 bits
        for j in range(WORDS):
            k = g * WORDS + j
            fetch(exact, panels, p, k, ahead)
            exact = multiply_add(exact, load(panels, (p, k, 0)), x, (m, k))
    else:
        for j in range(WORDS // 2):
            k = g * (WORDS // 2) + j
            fetch(exact, panels, p, k, ahead)
            both = load(panels, (p, k, 0))
            exact = multiply_add(exact, low_nibbles(both), x, (m, 2 * k))
            exact = multiply_add(exact, high_nibbles(both), x, (m, 2 * k + 1))
    return exact


@any_height(HEIGHT)
def _tile(sums: Any, inputs: Any, weights: Any, out: np.ndarray, m: int, p: int, ahead: Any) -> None:
    (x, x_scales, starts), (panels, group_scales, row_scales) = inputs, weights
    groups = group_scales.shape[1]
    prefetch(row_scales, (p + 1) * LANES)
    for g in range(groups):
        prefetch(group_scales, (p * groups + g + 8) * LANES)
        exact = _group(column(sums, starts, (m, g)), x, panels, m, p, g, ahead)
        scaled = multiply(to_float(exact), load(group_scales, (p, g, 0)))
        sums = multiply_add(sums, scaled, x_scales, (m, g))
    store(out, (m, p * LANES), multiply(sums, load(row_scales, (p, 0, 0))))


@Kernel
def _matmul(
    panels: np.ndarray,
    group_scales: np.ndarray,
    row_scales: np.ndarray,
    x: np.ndarray,
    x_scales: np.ndarray,
    starts: np.ndarray,
    blocks: int,
    tiles: int,
    out: np.ndarray,
) -> None:
    for job in prange(blocks * len(panels) * tiles):
        m, p, ahead = locate(job, panels, tiles, HEIGHT)
        if m < len(x):
            _tile(len(x) - m, (x, x_scales, starts), (panels, group_scales, row_scales), out, m, p, ahead)


def multiply_into(out: np.ndarray, x: np.ndarray, w: Packed) -> None:
    if x.shape[1] % GROUP:
        x = np.pad(x, ((0, 0), (0, -x.shape[1] % GROUP)))
    inputs = _quantise_inputs(x.nbytes, x, ZEROS[w.precision])
    _matmul(w.panels.nbytes * len(x), w.panels, *w.scales, *inputs, *plan(inputs[0], HEIGHT), out)
