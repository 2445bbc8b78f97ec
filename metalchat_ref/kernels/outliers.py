"""Two changes of coordinates that leave x @ w.T as it is, and let 4-bit weights lose far less of it.

    x @ w.T = rotate(x / s) @ rotate(w * s).T

A few inputs are always far larger than the rest, and multiply the rounding errors of their columns. So each column is
*scaled* up by an s that grows with its inputs (as in AWQ), which makes its errors smaller. That leaves some weights
far larger than the neighbours with which they share a step. So each group of 32 is *rotated* by a Hadamard matrix
(as in QuaRot), which shares every weight out evenly among all 32. Read `quantise.py` before, `inputs.py` after.
"""

import numpy as np

from metalchat_ref.kernels.simd.groups import GROUP, HALVINGS

FLOOR = 0.2  # of the mean size: a column that was small in one text may not be in the next


def column_sizes(matrix: np.ndarray) -> np.ndarray:
    """(rows, in) -> (in,): each column's root mean square, over the mean of them all. Zeros or a NaN give all ones."""
    sizes = np.sqrt(np.einsum("ij,ij->j", matrix, matrix, dtype=np.float64))
    if not 0 < sizes.mean() < np.inf:
        return np.ones(len(sizes), np.float32)
    return np.maximum(sizes / sizes.mean(), FLOOR).astype(np.float32)


def column_scales(weight_sizes: np.ndarray, input_sizes: np.ndarray) -> np.ndarray:
    """s (in,), from the `column_sizes` of w and of typical inputs x.

    A group's squared errors grow with the sum of (w * s)², and are multiplied by the sum of (x / s)². The product of
    the two sums is least when w * s and x / s are equally large.
    """
    return np.sqrt(input_sizes / weight_sizes)


def rotate(x: np.ndarray) -> np.ndarray:
    """Multiply each group of 32 along the last axis by the Hadamard matrix. Doing so twice gives x again."""
    groups = x.reshape(-1, GROUP) * np.float32(GROUP**-0.5)
    for _ in range(HALVINGS):
        even, odd = groups[:, 0::2], groups[:, 1::2]
        groups = np.hstack([even + odd, even - odd])
    return groups.reshape(x.shape)
