"""Four kernels with one bug each. Find it by reading, then see what the checker says:

metalchat-ref kernels --kernel softmax=docs/examples/wrong.py:first
"""

import numpy as np


def first(x):
    """softmax"""
    weights = np.exp(x)
    return weights / weights.sum(axis=-1, keepdims=True)


def second(x, cos, sin):
    """rope"""
    out, cos, sin = np.empty_like(x), cos[:, None], sin[:, None]
    out[..., 0::2] = x[..., 0::2] * cos - x[..., 1::2] * sin
    out[..., 1::2] = x[..., 1::2] * cos + x[..., 0::2] * sin
    return out


def third(x, w):
    """matmul"""
    out = x[:, :64] @ w[:, :64].T
    for block in range(1, x.shape[1] // 64):
        k = slice(64 * block, 64 * (block + 1))
        out += x[:, k] @ w[:, k].T
    return out


def fourth(x, weight, eps):
    """rms_norm"""
    return x / (np.sqrt(np.mean(x * x, axis=-1, keepdims=True)) + eps) * weight
