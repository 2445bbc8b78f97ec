"""The order in which a matmul visits its tiles, and what it fetches meanwhile. Floats and integers share it.

Input rows are cut into blocks that fit in the L2 cache. For each block, each panel of weights is read from memory
once and used for all of the block's tiles. While those keep the multipliers busy, the next panel is on its way.
"""

import numpy as np

from metalchat_ref.kernels.simd.jit import helper
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import prefetch

BLOCK_BYTES = 512 << 10
LEAD = 4096  # bytes: about what memory delivers in the time that one fetch takes


@helper
def plan(x: np.ndarray, height: int) -> tuple[int, int]:
    """How many blocks the rows of x make, and how many tiles of this height a block has."""
    blocks = x.size * x.itemsize // BLOCK_BYTES + 1
    return blocks, -(-len(x) // (blocks * height))


@helper
def locate(job: int, panels: np.ndarray, tiles: int, height: int) -> tuple[int, int, tuple[int, int]]:
    """A job's first row, its panel, and the (start, pace) in bytes of what it should fetch."""
    visit, tile = divmod(np.int64(job), tiles)
    block, p = divmod(visit, len(panels))
    # Each tile fetches an equal share of one panel's worth of bytes. A lone tile stays just ahead of its own reading.
    row_bytes = LANES * panels.itemsize
    start = (p * tiles + tiles - 1 + tile) * panels.shape[1] * row_bytes // tiles + LEAD
    return (block * tiles + tile) * height, p, (start, -(-row_bytes // tiles))


@helper
def fetch(panels: np.ndarray, ahead: tuple[int, int], k: int) -> None:
    """Step k's part of the fetching."""
    start, pace = ahead
    prefetch(panels, start + k * pace)
    if pace > 64:
        for line in range(64, LANES * panels.itemsize, 64):
            prefetch(panels, start + k * pace + line)
