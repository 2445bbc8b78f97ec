from functools import partial

import numpy as np
from checks.comparing import Wrong, compare, normal
from checks.racing import race
from solutions import tile as ours

from metalchat_ref.kernels.arrays import aligned
from metalchat_ref.kernels.simd.target import LANES

WEIGHTS = [{"w": np.arange(1, 2 * N + 1, dtype=np.float32).reshape(N, 2)} for N in (LANES, 1, LANES + 1, 2 * LANES)]
SIZES = [(6, 1, 1), (6, 2, 1), (1, 2, 1), (6, 2, 2), (7, 2, 1), (12, 2, 1), (17, 33, 3)]  # T, K and panels
PRODUCTS = [{"x": normal(T, K).round(1), "w": normal(P * LANES, K).round(1)} for T, K, P in SIZES]
SPARE = 32  # rows on each side of an array, so that a tile that oversteps harms nothing


def multiplied(multiply_into, x, w):
    """Entries of the result that were never written are NaN."""
    room = np.full((len(x) + 2 * SPARE, len(w)), np.nan, np.float32)
    inputs = np.pad(x, ((SPARE, SPARE), (0, 0)))
    multiply_into(room[SPARE:-SPARE], inputs[SPARE:-SPARE], ours.pack(w))
    if not np.isnan(room[:SPARE]).all() or not np.isnan(room[-SPARE:]).all():
        raise Wrong(
            f"The smallest case that fails has T = {len(x)}: it wrote outside `out`.\n"
            "Likely mistake: a tile of 6 rows starts where fewer than 6 tokens are left."
        )
    return room[SPARE:-SPARE]


def only(x, w, rows=None, columns=None):
    out = np.full((len(x), len(w)), np.nan)
    out[:rows, :columns] = (x @ w.T)[:rows, :columns]
    return out


PACK_MISTAKES = {
    "the last panel is not filled up with zeros.": lambda w: w.reshape(-1, LANES, w.shape[1]).swapaxes(1, 2),
    "`reshape` moves nothing. Reshape to (P, LANES, K), and swap the last two axes.": (
        lambda w: ours.pack(w).swapaxes(1, 2).reshape(-1, w.shape[1], LANES)
    ),
    "a whole panel of zeros is added when none is needed. Pad by -N % LANES.": (
        lambda w: ours.pack(np.pad(w, ((0, 1), (0, 0))))
    ),
}
MISTAKES = {
    "the tokens left over after the last tile of 6 are skipped.": lambda x, w: only(x, w, rows=len(x) // 6 * 6),
    "only the first panel's columns are written. Store at p * LANES.": partial(only, columns=LANES),
    "the sums are lost: `multiply_add` returns the new tile, so assign it.": lambda x, w: 0 * x @ w.T,
    "the sums start afresh at each k.": lambda x, w: x[:, -1:] @ w[:, -1:].T,
}


def check(work):
    compare(
        work.pack, ours.pack, WEIGHTS, PACK_MISTAKES, "this is `pack`. Pad, reshape to (P, LANES, K), and swap axes."
    )
    if not all(
        work.pack(case["w"]).flags.c_contiguous and work.pack(case["w"]).dtype == np.float32 for case in WEIGHTS
    ):
        raise Wrong("`pack` must return contiguous float32. `swapaxes` gives only a view: add `np.ascontiguousarray`.")
    hint = (
        "this is `multiply_into`, and NaN marks what it never wrote. Start each tile from zeros, store it at "
        "(t, p * LANES), and give tiles of different heights different names."
    )
    compare(partial(multiplied, work.multiply_into), only, PRODUCTS, MISTAKES, hint)


def run(work, name):
    def pack(w):
        panels = work.pack(w)
        on_cache_lines = aligned(panels.shape, np.float32)
        on_cache_lines[:] = panels
        return on_cache_lines, len(w)

    def matmul(x, packed):
        panels, outputs = packed
        out = np.empty((len(x), len(panels) * LANES), np.float32)
        work.multiply_into(out, np.ascontiguousarray(x), panels)
        return out[:, :outputs]

    matmul.pack = pack
    print("Yours reads float32 weights, on one thread unless you use `prange`. Ours reads 16 bits, on every thread.")
    race(name, matmul=matmul)
