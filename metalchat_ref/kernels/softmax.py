"""Softmax: scores become weights that are positive and sum to 1.

The largest score is subtracted first. That changes nothing on paper, and keeps `exp` from overflowing. A score of
minus infinity gets a weight of exactly 0, which is how attention masks a token. Read `attention.py` next.
"""

import numpy as np
from numba.extending import register_jitable

from metalchat_ref.kernels.arrays import floats
from metalchat_ref.kernels.simd.jit import INNER, inline
from metalchat_ref.kernels.simd.numbers import bits_to_float, downcast, float_to_bits
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import add, load, reduce_sum, zeros
from metalchat_ref.kernels.threads import Jobs, parallel

f32 = np.float32


def definition(x: np.ndarray) -> np.ndarray:
    """(..., S) -> (..., S), over the last axis."""
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@register_jitable(**INNER, fastmath={"contract"}, forceinline=True)  # a * b + c may be one instruction
def exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, without a call to the C library, so that loops over it vectorise.

    Write x = n ln 2 + r with n whole and r small. Then exp(x) = 2^n exp(r): an exponent field times a short series.
    """
    big = f32(1.5 * 2**23 + 127)  # adding it rounds to a whole number, and leaves n + 127 in the low bits
    rounded = x * f32(1 / np.log(2)) + big
    n = rounded - big
    r = x - n * f32(0.693359375) + n * f32(2.12194440e-4)  # ln 2 in two parts, the first exact when multiplied
    series = f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720))
    series = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * (f32(1 / 6) + r * series)))
    return f32(0) if x < f32(-80) else series * bits_to_float(float_to_bits(rounded) << 23)


@inline
def _ordered(number: np.int32) -> np.int32:
    """Flip a negative float's bits, so that integers compare as the floats do. It is its own inverse."""
    return np.int32(number ^ ((number >> 31) & 0x7FFFFFFF))


@inline
def exponentiate(scores: np.ndarray, scale: np.float32, weights: np.ndarray) -> np.float32:
    """Set `weights` to exp((score - largest) * scale), rounded to their own dtype, and return their sum."""
    top = np.int32(-(2**31))
    for i in range(len(scores)):
        top = max(top, _ordered(float_to_bits(scores[i])))
    largest = bits_to_float(_ordered(top))
    for i in range(len(scores)):
        weights[i] = downcast(exp((scores[i] - largest) * scale), weights)
    whole = len(scores) - len(scores) % LANES
    lanes = zeros(1)
    for i in range(0, whole, LANES):
        lanes = add(lanes, load(weights, (i,)))
    result = reduce_sum(lanes)
    for i in range(whole, len(scores)):  # only float32 weights may end so
        result += weights[i]
    return result


@parallel
def _softmax(jobs: Jobs, rows: np.ndarray, out: np.ndarray) -> None:
    for t in jobs:
        inverse = f32(1) / exponentiate(rows[t], f32(1), out[t])
        for i in range(rows.shape[1]):
            out[t, i] *= inverse


def tuned(x: np.ndarray) -> np.ndarray:
    rows = floats(x.reshape(-1, x.shape[-1]), 2)
    out = np.empty_like(rows)
    _softmax(len(rows), rows, out)
    return out.reshape(x.shape)
