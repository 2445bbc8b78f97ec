"""A weight format of your own: integers from -7 to 7, two in a byte, with a float32 step for each group of 32.

    metalchat-ref kernels --kernel matmul=docs/examples/four_bits.py:matmul

docs/book/16-your-own-kernel.md explains the report.
"""

import numpy as np
from numba import njit

from metalchat_ref.kernels import parallel
from metalchat_ref.kernels.arrays import filled

GROUP = 32
HALF = GROUP // 2


def in_groups(x):
    """(rows, in) -> (rows, groups, GROUP), filled up with zeros."""
    return filled(x, GROUP).reshape(len(x), -1, GROUP)


def pack(w):
    """float32 (out, in) -> bytes (out, groups, HALF), steps (out, groups), and the true number of inputs."""
    groups = in_groups(w)
    steps = np.abs(groups).max(axis=-1) / 7 + 1e-30  # never 0, even for a group of zeros
    codes = (np.rint(groups / steps[..., None]) + 8).astype(np.uint8)  # from 1 to 15
    return codes[..., :HALF] | codes[..., HALF:] << 4, steps, w.shape[1]


def unpack(packed):
    """The weights (out, in) that `packed` stands for. Only the workbench calls this, so it can be slow and plain."""
    octets, steps, inputs = packed
    codes = np.concatenate([octets & 15, octets >> 4], axis=-1).astype(np.float32)
    return ((codes - 8) * steps[..., None]).reshape(len(octets), -1)[:, :inputs]


@njit(fastmath={"reassoc", "contract"})  # which lets the compiler spread a sum over the lanes
def dot(a, b):
    total = np.float32(0)
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@parallel
def multiply(jobs, x, octets, steps, out):
    """A job is one output. Its weights come from memory in 4 bits, and become floats in the CPU's cache."""
    _, groups, half = octets.shape  # given the constant HALF, the compiler unrolls the loop, and uses no lanes
    row = np.empty((groups, GROUP), np.float32)
    flat = row.ravel()
    for n in jobs:
        for g in range(groups):
            step = steps[n, g]
            for i in range(half):
                row[g, i] = (np.float32(octets[n, g, i] & 15) - np.float32(8)) * step
                row[g, HALF + i] = (np.float32(octets[n, g, i] >> 4) - np.float32(8)) * step
        for t in range(len(x)):
            out[t, n] = dot(x[t], flat)


def matmul(x, packed):
    octets, steps, _ = packed
    out = np.empty((len(x), len(octets)), np.float32)
    multiply(len(octets), np.ascontiguousarray(filled(x, GROUP)), octets, steps, out)
    return out


matmul.pack = pack
matmul.unpack = unpack
