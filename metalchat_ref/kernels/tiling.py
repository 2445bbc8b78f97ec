"""How a matmul is cut into jobs, and what each fetches meanwhile. Floats and integers both use it.

A job multiplies one panel of weights with several tiles of input rows. It reads the panel from memory once, and while
its tiles keep the multipliers busy, the next panel is on its way. Many rows are first cut into *blocks*, so that a
thread's part of the jobs needs only its own block of the inputs.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from metalchat_ref.kernels.simd.jit import inline
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import prefetch_once, prefetch_start, prefetch_to_write
from metalchat_ref.kernels.threads import partition

OWN_ROWS = 96  # with this many rows to itself, a thread can afford to read all the weights, and share no inputs
LEAD = 1024  # entries, so a few kilobytes: about what memory delivers in the time that one fetch takes


@lru_cache(256)
def plan(rows: int, tallest: int, threads: int) -> tuple[int, int, int]:
    """How many blocks, how many tiles in each, and into how many jobs those are split for each panel."""
    blocks = max(n for n in range(1, threads + 1) if threads % n == 0 and (n == 1 or rows >= n * OWN_ROWS))
    tiles = -(-rows // (blocks * tallest))
    return blocks, tiles, min(threads // blocks, tiles)


@inline
def locate(job: int, panels: int, tiles: int, splits: int) -> tuple[int, range]:
    """A job's panel, and its tiles, which are counted through all blocks."""
    rest, split = divmod(job, splits)
    block, p = divmod(rest, panels)
    start, end = partition(tiles, split, splits)
    return p, range(block * tiles + start, block * tiles + end)


class Ahead(NamedTuple):
    """What a tile should `fetch`: at step k, the entry start + k * pace of the panels."""

    start: int
    pace: int


@inline
def look_ahead(panels: np.ndarray, p: int, steps: tuple[int, int], tile: int, tiles: int) -> Ahead:
    """A lone tile stays just ahead of its own reading. Several take equal parts of the same steps of the next panel."""
    if tiles == 1:
        return Ahead(p * panels.shape[1] * LANES + LEAD, LANES)
    first, end = steps
    pace = -(-LANES // tiles)
    start = ((p + 1) * panels.shape[1] + first) * LANES + partition((end - first) * LANES, tile, tiles)[0]
    return Ahead(start - first * pace, pace)


@inline
def fetch(rows: int, panels: np.ndarray, p: int, k: int, ahead: Ahead) -> None:
    """Step k's part of the fetching. An even trickle is a fifth faster than bursts."""
    start, pace = ahead
    is_lone = rows == 1 or (LANES > 16 and pace == LANES)  # a narrow tile's step is too short to afford the test
    if is_lone:  # it uses each weight once, and should push nothing else out of the caches
        prefetch_once(panels, (p * panels.shape[1] + k) * LANES + LEAD)
    else:
        prefetch_start(panels, start + k * pace)


@inline
def fetch_output(rows: int, out: np.ndarray, m: int, p: int) -> None:
    """Ask early for the place where a tile will be stored, which may be in another core's cache."""
    for r in range(rows):
        prefetch_to_write(out, (m + r) * out.shape[1] + p * LANES)
