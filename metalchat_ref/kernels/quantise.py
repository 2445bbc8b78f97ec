"""Weights as 8- or 4-bit integers: fewer bytes to read, and four products an instruction.

Each group of 32 weights in a row shares a step size, with which its largest weight just fits. In 4 bits a slightly
smaller or larger step often suits the other 31 better, so several are tried. The steps are themselves stored as 8-bit
multiples of one float a row, so q8 costs 8.25 bits a weight and q4 4.25:

    w[n, k] ~ integers[n, k] * group_scales[n, k // 32] * row_scales[n]

With column scales, that holds of the scaled and rotated weights instead. Read `outliers.py` next.
"""

from typing import NamedTuple

import numpy as np

from metalchat_ref.kernels.arrays import filled
from metalchat_ref.kernels.formats import FORMATS
from metalchat_ref.kernels.outliers import rotate
from metalchat_ref.kernels.simd.groups import GROUP, HALVINGS, rotate_into, round_into, rounding_error, signed_absmax
from metalchat_ref.kernels.simd.jit import inline
from metalchat_ref.kernels.simd.numbers import as_bits, bits_to_float, float_to_bits
from metalchat_ref.kernels.threads import Jobs, parallel

f32 = np.float32
TINY = f32(1e-30)  # added to a divisor, so that a group of zeros gives zeros
UNSCALED = np.empty(0, f32)  # in the place of column scales, for weights that are neither scaled nor rotated


class Quantised(NamedTuple):
    integers: np.ndarray  # int8 (N, K)
    group_scales: np.ndarray  # int8 (N, K/32)
    row_scales: np.ndarray  # float32 (N,)


def in_groups(w: np.ndarray) -> np.ndarray:
    """(N, K) -> (N, K/32, 32), filled up with zeros."""
    return filled(w, GROUP).reshape(len(w), -1, GROUP)


def definition(w: np.ndarray, precision: str, column_scales: np.ndarray = UNSCALED) -> Quantised:
    """`column_scales` has an entry for each column and for the filling."""
    format = FORMATS[precision]
    groups = in_groups(w).astype(f32)
    if len(column_scales):
        groups = rotate(groups * column_scales.reshape(-1, GROUP))
    # The largest weight, with its sign, goes to the `low` end, which in 4 bits has one level more.
    largest = np.where(groups.max(-1) >= -groups.min(-1), groups.max(-1), groups.min(-1))
    steps = largest / f32(format.low)
    # Steps are rounded up, so that each weight still fits, and the largest becomes 127 times the row's scale.
    row_scales = np.abs(steps).max(-1) * f32(format.stretches[-1]) / f32(126.5) + TINY
    multiples = np.abs(steps) / row_scales[:, None]
    candidates = [np.copysign(np.floor(multiples * f32(stretch)) + 1, steps) for stretch in format.stretches]

    def rounded(group_scales: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The integers, and each group's squared error."""
        exact = groups * (1 / (group_scales * row_scales[:, None]))[..., None]
        integers = np.rint(exact).clip(format.low, format.high)
        return integers, _sum_in_halves(np.square(exact - integers)) * np.square(group_scales)

    best = np.argmin([rounded(candidate)[1] for candidate in candidates], axis=0)
    group_scales = np.choose(best, candidates)
    integers = rounded(group_scales)[0]
    return Quantised(integers.astype(np.int8).reshape(len(w), -1), group_scales.astype(np.int8), row_scales)


def _sum_in_halves(groups: np.ndarray) -> np.ndarray:
    """The sum over the last axis, in the kernel's order, so that the two settle a near tie alike."""
    for _ in range(HALVINGS):
        groups = np.add(*np.split(groups, 2, axis=-1))
    return groups[..., 0]


def restore(
    integers: np.ndarray, group_scales: np.ndarray, row_scales: np.ndarray, input_scales: np.ndarray = UNSCALED
) -> np.ndarray:
    """The float32 weights that a quantised matrix stands for, with its filling. `input_scales` is 1 / column_scales."""
    w = integers * np.repeat(group_scales * row_scales[:, None], GROUP, axis=1)
    return rotate(w) * input_scales if len(input_scales) else w


@inline
def _row(
    groups: np.ndarray, low: int, high: int, stretches: np.ndarray, integers: np.ndarray, group_scales: np.ndarray
) -> np.float32:
    top = np.int32(0)
    for g in range(len(groups)):
        top = max(top, float_to_bits(abs(signed_absmax(groups[g]) / f32(low))))
    row_scale = bits_to_float(top) * stretches[-1] / f32(126.5) + TINY
    for g in range(len(groups)):
        step = signed_absmax(groups[g]) / f32(low)
        best = f32(1)
        least = f32(np.inf)
        for stretch in stretches:
            scale = np.copysign(np.floor(abs(step) / row_scale * stretch) + f32(1), step)
            error = f32(0)
            if len(stretches) > 1:
                error = rounding_error(groups[g], f32(1) / (scale * row_scale), low, high) * (scale * scale)
            best = scale if error < least else best
            least = min(error, least)
        group_scales[g] = best
        round_into(integers[g], groups[g], f32(1) / (best * row_scale), low, high)
    return row_scale


@parallel
def _quantise(
    jobs: Jobs,
    groups: np.ndarray,
    column_scales: np.ndarray,
    low: int,
    high: int,
    stretches: np.ndarray,
    integers: np.ndarray,
    group_scales: np.ndarray,
    row_scales: np.ndarray,
) -> None:
    rotated = np.empty(groups.shape[1:], f32)
    for n in jobs:
        if len(column_scales):
            for g in range(len(rotated)):
                rotate_into(rotated[g], groups[n, g], column_scales[g])
            row_scales[n] = _row(rotated, low, high, stretches, integers[n], group_scales[n])
        else:
            row_scales[n] = _row(groups[n], low, high, stretches, integers[n], group_scales[n])


def tuned(w: np.ndarray, precision: str, column_scales: np.ndarray = UNSCALED) -> Quantised:
    format = FORMATS[precision]
    groups = as_bits(in_groups(w))
    out = Quantised(np.empty(groups.shape, np.int8), np.empty(groups.shape[:2], np.int8), np.empty(len(w), f32))
    stretches = np.array(format.stretches, f32)
    _quantise(len(w), groups, column_scales.reshape(-1, GROUP), format.low, format.high, stretches, *out)
    return out._replace(integers=out.integers.reshape(len(w), -1))
