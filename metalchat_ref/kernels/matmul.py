"""Matrix multiplication, where a model spends nearly all of its time.

`_tile` is the textbook loop over the inner dimension, done for 6 tokens and LANES outputs at once, so that each weight
loaded is used 6 times and each input LANES times. Every output is summed in the order k = 0, 1, 2... whatever tile it
falls in. That is why a token's result does not depend on its batch. Read `pack.py` first, and `tiling.py` next.
"""

from functools import lru_cache

import numpy as np

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import matmul_int
from metalchat_ref.kernels.arrays import floats
from metalchat_ref.kernels.pack import Packed
from metalchat_ref.kernels.readahead import history
from metalchat_ref.kernels.simd.jit import any_height, inline
from metalchat_ref.kernels.simd.numbers import downcast
from metalchat_ref.kernels.simd.pairs import factors_for, rows_per_load
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import Tile, height, load, multiply_add, reload, store
from metalchat_ref.kernels.threads import Jobs, parallel, partition, pool
from metalchat_ref.kernels.tiling import Ahead, fetch, fetch_output, locate, look_ahead, plan

HEIGHT = 6
K_BLOCK_BYTES = 384 << 10  # this much of a panel stays in the L2 cache, beside the next; a longer one is cut up


def definition(x: np.ndarray, w: np.ndarray) -> np.ndarray:
    """x (T, in), a packed w (out, in) -> (T, out)."""
    return x @ w.T


@any_height(HEIGHT)
def _tile(
    sums: Tile, x: np.ndarray, panels: np.ndarray, out: np.ndarray, m: int, p: int, steps: tuple[int, int], ahead: Ahead
) -> None:
    fetch_output(height(sums), out, m, p)
    if steps[0] > 0:
        sums = reload(out, (m, p * LANES), sums)
    for k in range(*steps):
        fetch(height(sums), panels, p, k, ahead)
        sums = multiply_add(sums, load(panels, (p, k, 0)), x, (m, k * rows_per_load(x)))
    store(out, (m, p * LANES), sums)


@inline
def _round(x: np.ndarray, rounded: np.ndarray, start: int, end: int) -> None:
    for t in range(len(x)):
        source, target = x[t, start:end], rounded[t, start:]
        for i in range(len(source)):
            target[i] = downcast(source[i], rounded)
        target[len(source)] = 0  # the partner of an odd last input


@parallel
def _matmul(
    jobs: Jobs,
    panels: np.ndarray,
    x: np.ndarray,
    like: np.ndarray,
    blocks: int,
    tiles: int,
    splits: int,
    first: int,
    last: int,
    out: np.ndarray,
) -> None:
    """Sums over the panels' words from `first` to `last`."""
    # Each thread rounds its own copy of the inputs that it needs, in rows of whole cache lines with an entry to spare.
    rounded = np.empty((len(x), x.shape[1] // 32 * 32 + 32), like.dtype)
    ready = np.zeros(blocks * tiles, np.bool_)
    per_word = rows_per_load(rounded)
    for job in jobs:
        p, its_tiles = locate(job, len(panels), tiles, splits)
        for tile in its_tiles:
            m, end = partition(len(x), tile, blocks * tiles)
            if not ready[tile]:
                _round(x[m:end], rounded[m:end], first * per_word, last * per_word)
                ready[tile] = True
            ahead = look_ahead(panels, p, (first, last), tile % tiles, tiles)
            _tile(end - m, rounded, panels, out, m, p, (first, last), ahead)


@lru_cache(256)
def _k_blocks(words: int, itemsize: int, tiles: int) -> list[tuple[int, int]]:
    """A long panel is summed in several calls, each over one range of its words. A lone tile reads it only once."""
    count = -(-words * LANES * itemsize // K_BLOCK_BYTES) if tiles > 1 else 1
    return [partition(words, k_block, count) for k_block in range(count)]


def multiply_into(out: np.ndarray, x: np.ndarray, panels: np.ndarray) -> None:
    blocks, tiles, splits = plan(len(x), HEIGHT, pool.threads)
    like = factors_for(panels)
    for first, last in _k_blocks(panels.shape[1], panels.itemsize, tiles):
        _matmul(blocks * len(panels) * splits, panels, x, like, blocks, tiles, splits, first, last, out)


def tuned(x: np.ndarray, w: Packed) -> np.ndarray:
    if not isinstance(w, Packed):
        raise InputError("this matmul takes weights that went through its set's `pack`")
    x = floats(x, 2)
    panels = w.panels
    if x.shape[1] != w.shape[1]:
        raise InputError(f"matmul: these do not fit together: x {x.shape}, w {w.shape}")
    out = np.empty((len(x), len(panels) * LANES), np.float32)
    if w.format.quantised:
        matmul_int.multiply_into(out, x, w)
    else:
        multiply_into(out, x, panels)
    history.record(panels, pool.threads)
    return out[:, : w.shape[0]]
