"""RMSNorm: scale each token's vector to a root mean square of 1, then weigh its entries.

The smallest op, and the pattern for all of them: the NumPy `definition`, then a numba kernel, then `tuned`, which
checks the arguments and calls it, telling it first how many jobs there are for `threads.py` to share out: here, one a
token. The kernel sums with the words of `simd/words.py`, whose order of adding is fixed. Read `rope.py` next.
"""

import numpy as np

from metalchat_ref.kernels.arrays import floats, mismatch
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import add, load, multiply, reduce_sum, zeros
from metalchat_ref.kernels.threads import Jobs, parallel_if_many


def definition(x: np.ndarray, weight: np.ndarray, eps: float) -> np.ndarray:
    """x (T, D), weight (D,) -> (T, D)."""
    return x / np.sqrt(np.mean(x * x, axis=-1, keepdims=True) + eps) * weight


@parallel_if_many
def _rms_norm(jobs: Jobs, x: np.ndarray, weight: np.ndarray, eps: float, out: np.ndarray) -> None:
    width = x.shape[1]
    whole = width - width % LANES
    for t in jobs:
        lanes = zeros(1)
        for i in range(0, whole, LANES):
            lanes = add(lanes, multiply(load(x, (t, i)), load(x, (t, i))))
        squares = reduce_sum(lanes)
        for i in range(whole, width):
            squares += x[t, i] * x[t, i]
        scale = np.float32(1 / np.sqrt(squares / width + eps))
        for i in range(width):
            out[t, i] = x[t, i] * scale * weight[i]


def tuned(x: np.ndarray, weight: np.ndarray, eps: float) -> np.ndarray:
    x, weight = floats(x, 2), floats(weight, 1)
    if x.shape[1] != len(weight):
        raise mismatch("rms_norm", x=x, weight=weight)
    out = np.empty_like(x)
    _rms_norm(len(x), x, weight, float(eps), out)
    return out
