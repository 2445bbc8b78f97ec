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
from metalchat_ref.kernels.formats import FORMATS, Format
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


Steps = tuple[np.ndarray, np.ndarray]  # the group scales and the row scales


def in_groups(w: np.ndarray) -> np.ndarray:
    """(N, K) -> (N, K/32, 32), filled up with zeros."""
    return filled(w, GROUP).reshape(len(w), -1, GROUP)


def definition(
    w: np.ndarray, precision: str, column_scales: np.ndarray = UNSCALED, steps: Steps | None = None
) -> Quantised:
    """`column_scales` covers the filling too. With the `steps` that an earlier call found, there is no search."""
    format = FORMATS[precision]
    groups = in_groups(w).astype(f32)
    if len(column_scales):
        groups = rotate(groups * column_scales.reshape(-1, GROUP))
    group_scales, row_scales = steps or search(groups, format)
    integers = np.rint(_in_steps(groups, group_scales, row_scales)).clip(format.low, format.high)
    return Quantised(integers.astype(np.int8).reshape(len(w), -1), group_scales, row_scales)


def search(groups: np.ndarray, format: Format) -> Steps:
    """For each group, the step with the least squared error among the format's `stretches`."""
    # The largest weight, with its sign, goes to the `low` end, which in 4 bits has one level more.
    largest = np.where(groups.max(-1) >= -groups.min(-1), groups.max(-1), groups.min(-1))
    steps = largest / f32(format.low)
    # Steps are rounded up, so that none is zero, and the largest becomes 127 times the row's scale.
    row_scales = np.abs(steps).max(-1) * f32(format.stretches[-1]) / f32(126.5) + TINY
    multiples = np.abs(steps) / row_scales[:, None]
    candidates = [np.copysign(np.floor(multiples * f32(stretch)) + 1, steps) for stretch in format.stretches]

    def error(group_scales: np.ndarray) -> np.ndarray:
        exact = _in_steps(groups, group_scales, row_scales)
        squares = np.square(exact - np.rint(exact).clip(format.low, format.high))
        for _ in range(HALVINGS):  # a sum in the kernel's order, so that the two settle a near tie alike
            squares = np.add(*np.split(squares, 2, axis=-1))
        return squares[..., 0] * np.square(group_scales)

    best = np.argmin([error(candidate) for candidate in candidates], axis=0) if len(candidates) > 1 else 0
    return np.choose(best, candidates).astype(np.int8), row_scales


def _in_steps(groups: np.ndarray, group_scales: np.ndarray, row_scales: np.ndarray) -> np.ndarray:
    return groups * (1 / (group_scales * row_scales[:, None]))[..., None]


def restore(
    integers: np.ndarray, group_scales: np.ndarray, row_scales: np.ndarray, input_scales: np.ndarray = UNSCALED
) -> np.ndarray:
    """The float32 weights that a quantised matrix stands for, with its filling. `input_scales` is 1 / column_scales."""
    w = integers * np.repeat(group_scales * row_scales[:, None], GROUP, axis=1)
    return rotate(w) * input_scales if len(input_scales) else w


@inline
def _search(groups: np.ndarray, low: int, high: int, stretches: np.ndarray, group_scales: np.ndarray) -> np.float32:
    """`search`, for one row. It returns the row's scale."""
    top = np.int32(0)
    for g in range(len(groups)):
        top = max(top, float_to_bits(abs(signed_absmax(groups[g]) / f32(low))))
    row_scale = bits_to_float(top) * stretches[-1] / f32(126.5) + TINY
    for g in range(len(groups)):
        step = signed_absmax(groups[g]) / f32(low)
        multiple = abs(step) / row_scale
        best = f32(1)
        least = f32(np.inf)
        for stretch in stretches:
            scale = np.copysign(np.floor(multiple * stretch) + f32(1), step)
            error = f32(0)
            if len(stretches) > 1:
                error = rounding_error(groups[g], f32(1) / (scale * row_scale), low, high) * (scale * scale)
            best = scale if error < least else best
            least = min(error, least)
        group_scales[g] = best
    return row_scale


@inline
def _row(groups: np.ndarray, low: int, high: int, stretches: np.ndarray, out: Quantised, n: int) -> None:
    if len(stretches):
        out.row_scales[n] = _search(groups, low, high, stretches, out.group_scales[n])
    for g in range(len(groups)):
        inverse = f32(1) / (f32(out.group_scales[n, g]) * out.row_scales[n])
        round_into(out.integers[n, g * GROUP :], groups[g], inverse, low, high)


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
    """With no `stretches` to try, it takes the group and row scales as they are."""
    out = Quantised(integers, group_scales, row_scales)
    rotated = np.empty(groups.shape[1:], f32)
    for n in jobs:
        if len(column_scales):
            for g in range(len(rotated)):
                rotate_into(rotated[g], groups[n, g], column_scales[g])
            _row(rotated, low, high, stretches, out, n)
        else:
            _row(groups[n], low, high, stretches, out, n)


def tuned(w: np.ndarray, precision: str, column_scales: np.ndarray = UNSCALED, steps: Steps | None = None) -> Quantised:
    format = FORMATS[precision]
    groups = as_bits(in_groups(w))
    rows, count, _ = groups.shape
    out = Quantised(np.empty((rows, count * GROUP), np.int8), np.empty((rows, count), np.int8), np.empty(rows, f32))
    if steps:
        out.group_scales[:], out.row_scales[:] = steps
    stretches = np.array(() if steps else format.stretches, f32)
    _quantise(rows, groups, column_scales.reshape(-1, GROUP), format.low, format.high, stretches, *out)
    return out
