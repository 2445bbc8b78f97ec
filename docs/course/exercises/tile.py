"""A tiled matmul. Read docs/book/08-matmul.md first.

pytest docs/course -k tile
python docs/course/run.py tile
"""

import numpy as np  # noqa: F401
from numba import njit

from metalchat_ref.kernels.simd.target import LANES  # noqa: F401
from metalchat_ref.kernels.simd.words import load, multiply_add, store, zeros  # noqa: F401


def pack(w):
    """Lay the weights out in panels, so that panels[p, k, lane] is w[p * LANES + lane, k].

    w:       float32 (N, K), for N outputs and K inputs
    returns: float32 (P, K, LANES), contiguous. P is N / LANES rounded up, and the last panel is filled with zeros.

    Hint: `np.pad`, `reshape`, `swapaxes` and `np.ascontiguousarray`.
    """
    raise NotImplementedError


@njit
def multiply_into(out, x, panels):
    """Write x @ w.T into `out`, for one panel and 6 tokens at a time.

    out:    float32 (T, P * LANES)
    x:      float32 (T, K)
    panels: from `pack`

    sums = zeros(6)                              6 rows of LANES sums. The 6 must be written as a constant.
    row = load(panels, (p, k, 0))                the LANES weights of input k
    sums = multiply_add(sums, row, x, (t, k))    sums[r] += row * x[t + r, k], for each row r
    store(out, (t, p * LANES), sums)             out[t + r, p * LANES : (p + 1) * LANES] = sums[r]

    Hint: make it right with `zeros(1)` first. Then take 6 tokens while 6 are left, and the rest one at a time. Tiles of
    two heights have two types, so they need two variable names. The check sees the result, and `run.py` the speed.
    """
    raise NotImplementedError
