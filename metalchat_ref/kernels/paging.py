"""Where keys and values live: in *pages* of 64 positions, which sequences borrow from a common pool.

For one layer, with G key/value heads:

    keys    (pages, G, Dh, PAGE)    positions side by side, so that a page is a panel of a matmul with the queries
    values  (pages, G, PAGE, Dh')   Dh' is Dh filled up to a multiple of 64

`AttentionMetadata` tells the kernels which rows of a batch belong to which sequence, and which pages that one holds.
`model/cache.py` hands the pages out; `attention.py` reads them.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from metalchat_ref.errors import InputError
from metalchat_ref.kernels.arrays import aligned, floats, mismatch
from metalchat_ref.kernels.simd.numbers import BF16, BIT_DTYPES, F16, FLOAT32, as_bits, downcast
from metalchat_ref.kernels.simd.target import BF16_DOT
from metalchat_ref.kernels.threads import Jobs, parallel_if_many

PAGE = 64


class Span(NamedTuple):
    """One sequence's part of a batch: `count` new tokens, from position `start` on."""

    start: int
    count: int  # type: ignore[assignment]  # it hides tuple's method
    pages: Sequence[int]


class AttentionMetadata:
    """B spans laid end to end, as arrays for the kernels."""

    def __init__(self, spans: Sequence[Span]) -> None:
        positions: list[int] = []
        slots: list[int] = []
        for start, count, pages in spans:
            if start < 0 or count < 1 or start + count > len(pages) * PAGE or min(pages) < 0:
                raise InputError(f"{count} tokens from position {start} on do not fit in pages {list(pages)}")
            positions += range(start, start + count)
            slots += [pages[at // PAGE] * PAGE + at % PAGE for at in range(start, start + count)]
        most = max(len(span.pages) for span in spans)
        self.spans = spans
        self.positions = np.array(positions)  # (T,): each token's place in its sequence
        self.slot_mapping = np.array(slots)  # (T,): and in the pool
        self.query_start_loc = np.array([0, *accumulate(span.count for span in spans)])  # (B + 1,): each span's row
        self.pages = np.array([[*span.pages] + [0] * (most - len(span.pages)) for span in spans])  # (B, most)
        self.last_page = max(max(span.pages) for span in spans)


def cache_dtype(precision: str) -> np.dtype:
    """Keys and values take 16 bits, except in the exact mode: bfloat16 where that multiplies twice as fast."""
    if precision == "f32":
        return FLOAT32
    return BF16 if BF16_DOT or F16 not in BIT_DTYPES else F16


def new_pool(pages: int, heads: int, head_dim: int, dtype: DTypeLike) -> tuple[np.ndarray, np.ndarray]:
    """One layer's keys and values, all zero."""
    keys = aligned((pages, heads, head_dim, PAGE), dtype, huge=False)
    values = aligned((pages, heads, PAGE, head_dim + -head_dim % PAGE), dtype, huge=False)
    return keys, values


def definition(k: np.ndarray, v: np.ndarray, keys: np.ndarray, values: np.ndarray, layout: AttentionMetadata) -> None:
    """`store`: write the new tokens' k and v, both (T, G, Dh), into their pages."""
    page, offset = np.divmod(layout.slot_mapping, PAGE)
    keys[page, :, :, offset] = k
    values[page, :, offset, : v.shape[-1]] = v


@parallel_if_many
def _store(jobs: Jobs, keys: np.ndarray, values: np.ndarray, k: np.ndarray, v: np.ndarray, slots: np.ndarray) -> None:
    count, _, head_dim = k.shape
    for job in jobs:
        g, t = divmod(job, count)
        page, offset = divmod(slots[t], PAGE)
        for i in range(head_dim):
            keys[page, g, i, offset] = downcast(k[t, g, i], keys)
        for i in range(head_dim):
            values[page, g, offset, i] = downcast(v[t, g, i], values)


def tuned(k: np.ndarray, v: np.ndarray, keys: np.ndarray, values: np.ndarray, layout: AttentionMetadata) -> None:
    k, v = floats(k, 3), floats(v, 3)
    check_pool(k, keys, values, layout)
    if k.shape != v.shape or k.shape[1] != keys.shape[1]:
        raise mismatch("store", k=k, v=v, keys=keys)
    _store(len(k) * k.shape[1], as_bits(keys), as_bits(values), k, v, layout.slot_mapping)


def check_pool(x: np.ndarray, keys: np.ndarray, values: np.ndarray, layout: AttentionMetadata) -> None:
    """Do this pool and layout suit queries or keys x (T, heads, Dh)?"""
    count, _, head_dim = x.shape
    pages, heads = keys.shape[:2]
    if not (
        keys.shape == (pages, heads, head_dim, PAGE)
        and values.shape == (pages, heads, PAGE, head_dim + -head_dim % PAGE)
        and keys.dtype == values.dtype in BIT_DTYPES
        and keys.flags.c_contiguous & values.flags.c_contiguous
        and count == len(layout.slot_mapping)
        and layout.last_page < pages
    ):
        raise mismatch("the cache", x=x, keys=keys, values=values, positions=layout.positions, pages=layout.pages)
