"""`matmul.py` again, for quantised weights: the inputs become 8-bit integers too, in the same groups of 32.

A group's 32 products are summed exactly, as integers. Only that sum is scaled and added as a float. Stored weights
are the true ones plus a zero point; starting each sum at -zero_point * (the sum of the inputs) takes it out again.
"""

from typing import NamedTuple

import numpy as np

from metalchat_ref.kernels.arrays import filled
from metalchat_ref.kernels.inputs import quantise_inputs
from metalchat_ref.kernels.pack import Packed
from metalchat_ref.kernels.simd.groups import GROUP
from metalchat_ref.kernels.simd.jit import any_height, inline
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import (
    Tile,
    broadcast,
    height,
    high_nibbles,
    load,
    low_nibbles,
    multiply,
    multiply_add,
    prefetch,
    store,
    to_float,
)
from metalchat_ref.kernels.threads import Jobs, parallel, partition, pool
from metalchat_ref.kernels.tiling import Ahead, fetch, fetch_output, locate, look_ahead, plan

HEIGHT = 4  # lower than for floats, since each sum is held twice: as an integer and as a float
WORDS = GROUP // 4


class Inputs(NamedTuple):
    words: np.ndarray  # int32 (T, in / 4), each of four 8-bit integers
    scales: np.ndarray  # float32 (T, in / 32)
    starts: np.ndarray  # int32 (T, in / 32): what each group's sum starts at


class Weights(NamedTuple):
    panels: np.ndarray
    group_scales: np.ndarray
    row_scales: np.ndarray
    bits: int


@inline
def _group(exact: Tile, x: Inputs, w: Weights, m: int, p: int, g: int, ahead: Ahead) -> Tile:
    """Add group g's products to a tile of integers."""
    if w.bits == 8:
        for j in range(WORDS):
            k = g * WORDS + j
            fetch(height(exact), w.panels, p, k, ahead)
            exact = multiply_add(exact, load(w.panels, (p, k, 0)), x.words, (m, k))
    else:
        for j in range(WORDS // 2):
            k = g * (WORDS // 2) + j
            fetch(height(exact), w.panels, p, k, ahead)
            both = load(w.panels, (p, k, 0))
            exact = multiply_add(exact, low_nibbles(both), x.words, (m, 2 * k))
            exact = multiply_add(exact, high_nibbles(both), x.words, (m, 2 * k + 1))
    return exact


@any_height(HEIGHT)
def _tile(sums: Tile, x: Inputs, w: Weights, out: np.ndarray, m: int, p: int, ahead: Ahead) -> None:
    groups = w.group_scales.shape[1]
    fetch_output(height(sums), out, m, p)
    prefetch(w.row_scales, (p + 1) * LANES)
    for g in range(groups):
        prefetch(w.group_scales, (p * groups + g + 8) * LANES)
        exact = _group(broadcast(sums, x.starts, (m, g)), x, w, m, p, g, ahead)
        scaled = multiply(to_float(exact), load(w.group_scales, (p, g, 0)))
        sums = multiply_add(sums, scaled, x.scales, (m, g))
    store(out, (m, p * LANES), multiply(sums, load(w.row_scales, (p, 0, 0))))


@parallel
def _matmul(
    jobs: Jobs,
    panels: np.ndarray,
    group_scales: np.ndarray,
    row_scales: np.ndarray,
    input_scales: np.ndarray,
    bits: int,
    zero_point: int,
    x: np.ndarray,
    blocks: int,
    tiles: int,
    splits: int,
    out: np.ndarray,
) -> None:
    # Each thread quantises its own copy of the inputs that it needs.
    integers = np.empty(x.shape, np.int8)
    scales = np.empty((len(x), group_scales.shape[1]), np.float32)
    starts = np.empty(scales.shape, np.int32)
    scratch = np.empty(x.shape[1], np.float32)
    ready = np.zeros(blocks * tiles, np.bool_)
    inputs = Inputs(integers.view(np.int32), scales, starts)
    weights = Weights(panels, group_scales, row_scales, bits)
    for job in jobs:
        p, its_tiles = locate(job, len(panels), tiles, splits)
        for tile in its_tiles:
            m, end = partition(len(x), tile, blocks * tiles)
            if not ready[tile]:
                quantise_inputs(
                    x[m:end], input_scales, zero_point, scratch, integers[m:end], scales[m:end], starts[m:end]
                )
                ready[tile] = True
            ahead = look_ahead(panels, p, (0, panels.shape[1]), tile % tiles, tiles)
            _tile(end - m, inputs, weights, out, m, p, ahead)


def multiply_into(out: np.ndarray, x: np.ndarray, w: Packed) -> None:
    blocks, tiles, splits = plan(len(x), HEIGHT, pool.threads)
    count = blocks * len(w.panels) * splits
    _matmul(
        count, w.panels, *w.scales, w.format.bits, w.format.zero_point, filled(x, GROUP), blocks, tiles, splits, out
    )
