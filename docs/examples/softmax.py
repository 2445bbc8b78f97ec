"""A softmax of your own: metalchat-ref kernels --kernel softmax=docs/examples/softmax.py:softmax"""

import numba
import numpy as np


@numba.njit
def softmax(x):
    """(..., S) -> (..., S), over the last axis."""
    out = x.copy()
    for row in out.reshape(-1, x.shape[-1]):
        row[:] = np.exp(row - row.max())
        row /= row.sum()
    return out
