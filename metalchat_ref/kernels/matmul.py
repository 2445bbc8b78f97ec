"""Matrix multiplication, where a model spends nearly all of its time.

`_tile` is the textbook loop over the inner dimension, done for 6 tokens and LANES outputs at once, so that each weight
loaded is used 6 times and each input LANES times. Every output is summed in the order k = 0, 1, 2... whatever tile it
falls in. That is why a token's result does not depend on its batch. Read `pack.py` first, and `tiling.py` next.
"""

from typing import Any

import numpy as np
from numba import prange

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import matmul_int
from metalchat_ref.kernels.arrays import floats, mismatch
from metalchat_ref.kernels.pack import Packed
from metalchat_ref.kernels.simd.jit import Kernel, any_height
from metalchat_ref.kernels.simd.numbers import narrow
from metalchat_ref.kernels.simd.target import BF16_DOT, LANES
from metalchat_ref.kernels.simd.words import load, multiply_add, store
from metalchat_ref.kernels.tiling import fetch, locate, plan

HEIGHT = 6


def definition(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """x (T, in), a packed w (out, in) -> (T, out)."""
    return x @ w.T


@any_height(HEIGHT)
def _tile(sums: Any, x: np.ndarray, panels: np.ndarray, out: np.ndarray, m: int, p: int, ahead: Any) -> None:
    for k in range(panels.shape[1]):
        fetch(sums, panels, p, k, ahead)
        sums = multiply_add(sums, load(panels, (p, k, 0)), x, (m, k))
    store(out, (m, p * LANES), sums)


@Kernel
def _matmul(panels: np.ndarray, x: np.ndarray, blocks: int, tiles: int, out: np.ndarray) -> None:
    for job in prange(blocks * len(panels) * tiles):
        m, p, ahead = locate(job, panels, tiles, HEIGHT)
        if m < len(x):
            _tile(len(x) - m, x, panels, out, m, p, ahead)


@Kernel
def _round_to_bf16(x: np.ndarray, halves: np.ndarray) -> None:
    for t in prange(len(x)):
        halves[t, -1] = 0  # fills up an odd width
        for i in range(x.shape[1]):
            halves[t, i] = narrow(x[t, i], halves)


def tuned(x: np.ndarray, w: Packed) -> np.ndarray:
    if not isinstance(w, Packed):
        raise InputError("this matmul takes weights that went through its set's `pack`")
    x, panels = floats(x, 2), w.panels
    if x.shape[1] != w.shape[1]:
        raise mismatch("matmul", x=x, w=w)
    out = np.empty((len(x), len(panels) * LANES), np.float32)
    if w.scales:
        matmul_int.multiply_into(out, x, w)
    else:
        if BF16_DOT and w.precision == "bf16":
            halves = np.empty((len(x), 2 * panels.shape[1]), np.uint16)
            _round_to_bf16(x.nbytes, x, halves)
            x = halves.view(np.uint32)
        _matmul(panels.nbytes * len(x), panels, x, *plan(x, HEIGHT), out)
    return out[:, : w.shape[0]]
