"""The order in which a matmul visits its tiles, and what it fetches meanwhile. Floats and integers share it.

Input rows are cut into blocks that fit in the L2 cache. For each block, each panel of weights is read from memory
once and used for all of the block's tiles. While those keep the multipliers busy, the next panel is on its way.
"""

from typing import Any

import numpy as np

from metalchat_ref.kernels.simd.jit import helper
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import height, prefetch, prefetch_once
from metalchat_ref.kernels.threads import team

BLOCK_BYTES = 512 << 10
OWN_ROWS = 96  # for this many rows, a thread can afford to read all the weights itself
LEAD = 1024  # entries, so a few kilobytes: about what memory delivers in the time that one fetch takes


def plan(x: np.ndarray, tallest: int) -> tuple[int, int]:
    """How many blocks the rows of x make, and how many tiles a block has."""
    blocks = x.nbytes // BLOCK_BYTES + 1
    if len(x) >= OWN_ROWS * team.size:  # each thread keeps to its own rows, which the op before left in its cache
        blocks += -blocks % team.size
    return blocks, -(-len(x) // (blocks * tallest))


@helper
def locate(job: int, panels: np.ndarray, tiles: int, tallest: int) -> tuple[int, int, tuple[int, int]]:
    """A job's first row, its panel, and the (start, pace) in entries of what it should `fetch`."""
    visit, tile = divmod(np.int64(job), tiles)
    block, p = divmod(visit, len(panels))
    # Each tile fetches an equal share of one panel's worth. A lone tile stays just ahead of its own reading.
    start = (p * tiles + tiles - 1 + tile) * panels.shape[1] * LANES // tiles + LEAD
    return (block * tiles + tile) * tallest, p, (start, -(-LANES // tiles))


@helper
def fetch(tile: Any, panels: np.ndarray, p: int, k: int, ahead: tuple[int, int]) -> None:
    """Step k's part of the fetching. An even trickle is a fifth faster than bursts."""
    start, pace = ahead
    if height(tile) == 1:  # decoding: each weight is used once, and should not push anything else out of the caches
        prefetch_once(panels, (p * panels.shape[1] + k) * LANES + LEAD)
    elif (start + k * pace) & (LANES - 1) < pace:  # it has moved on to another row
        prefetch(panels, start + k * pace)
