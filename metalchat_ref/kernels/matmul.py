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
from metalchat_ref.kernels.simd.jit import Kernel, any_height, helper
from metalchat_ref.kernels.simd.numbers import narrow
from metalchat_ref.kernels.simd.target import BF16_DOT, LANES
from metalchat_ref.kernels.simd.words import load, multiply_add, store
from metalchat_ref.kernels.threads import team
from metalchat_ref.kernels.tiling import claim, fetch, look_ahead, plan, share

HEIGHT = 6
# What an input is rounded to, and what a lane of inputs is read as. numba takes arrays far quicker than dtypes.
FLOATS = np.empty(0, np.float32), np.empty(0, np.float32)
PAIRS = np.empty(0, np.uint16), np.empty(0, np.uint32)


def definition(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """x (T, in), a packed w (out, in) -> (T, out)."""
    return x @ w.T


@any_height(HEIGHT)
def _tile(sums: Any, x: np.ndarray, panels: np.ndarray, out: np.ndarray, m: int, p: int, ahead: Any) -> None:
    claim(sums, out, m, p)
    for k in range(panels.shape[1]):
        fetch(sums, panels, p, k, ahead)
        sums = multiply_add(sums, load(panels, (p, k, 0)), x, (m, k))
    store(out, (m, p * LANES), sums)


@helper
def _copy(x: np.ndarray, inputs: np.ndarray) -> None:
    for t in range(len(x)):
        for i in range(x.shape[1]):
            inputs[t, i] = narrow(x[t, i], inputs)
        inputs[t, x.shape[1]] = 0  # the partner of an odd last input


@Kernel
def _matmul(panels: Any, x: Any, like: Any, lane: Any, blocks: int, parts: int, out: np.ndarray) -> None:
    for job in prange(blocks * parts):
        block, part = divmod(np.int64(job), parts)
        first, end = share(len(x), block, blocks)
        rows, results = x[first:end], out[first:end]
        inputs = np.empty((len(rows), x.shape[1] // 32 * 32 + 32), like.dtype)  # this thread's own copy
        _copy(rows, inputs)
        lanes, tiles = inputs.view(lane.dtype), -(-len(rows) // HEIGHT)
        for visit in range(*share(len(panels) * tiles, part, parts)):
            p, m = visit // tiles, visit % tiles * HEIGHT
            _tile(len(rows) - m, lanes, panels, results, m, p, look_ahead(visit, panels, tiles))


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
        like, lane = PAIRS if BF16_DOT and w.precision == "bf16" else FLOATS
        _matmul(panels.nbytes * len(x), panels, x, like, lane, *plan(len(x), team.size), out)
    return out[:, : w.shape[0]]
