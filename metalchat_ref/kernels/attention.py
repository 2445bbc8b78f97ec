"""Attention: each query takes a weighted mean of the values before it, weighted by how well their keys match it.

    softmax(q K^T * scale) V

H query heads share G key/value heads, H/G each. With a `window`, a query sees only that many positions, its own
included. `attend` is the equation, and `definition` applies it to each sequence of a batch. The kernel is `matmul`'s
tile twice, with a softmax between; the scores never leave the CPU's cache. Where the CPU multiplies bfloat16 and the KV
cache holds it, queries and weights are rounded to it too (`simd/pairs.py`). Read `paging.py` first.
"""

from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from metalchat_ref.kernels import softmax
from metalchat_ref.kernels.arrays import floats, mismatch
from metalchat_ref.kernels.paging import PAGE, AttentionMetadata, Span, check_pool
from metalchat_ref.kernels.simd.jit import any_height, inline
from metalchat_ref.kernels.simd.numbers import as_bits, downcast
from metalchat_ref.kernels.simd.pairs import factors_for, load_rows, rows_per_load
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import Tile, multiply_add, prefetch, store
from metalchat_ref.kernels.softmax import exponentiate
from metalchat_ref.kernels.threads import Jobs, parallel

HEIGHT = 6
Softmax = Callable[[np.ndarray], np.ndarray]


def attend(q: np.ndarray, k: np.ndarray, v: np.ndarray, mask: np.ndarray, scale: float, softmax: Softmax) -> np.ndarray:
    """One sequence. q (H, T, Dh), k and v (G, S, Dh), mask (T, S) -> (H, T, Dh)."""
    group = len(q) // len(k)
    k_transposed = k.swapaxes(1, 2).repeat(group, axis=0)  # (H, Dh, S)
    scores = (q * scale) @ k_transposed  # (H, T, S)
    weights = softmax(np.where(mask, -np.inf, scores))
    return weights @ v.repeat(group, axis=0)


def causal_mask(span: Span, window: int | None) -> np.ndarray:
    """(T, S): true where a new token may not look, which is ahead of itself or beyond its window."""
    end = span.start + span.count
    distance = np.arange(span.start, end)[:, None] - np.arange(end)
    return (distance < 0) | (distance >= (window or end))


def gather(keys: np.ndarray, values: np.ndarray, span: Span, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """One sequence's k and v, both (G, S, Dh), out of its pages."""
    end = span.start + span.count
    k = np.concatenate(keys[list(span.pages)], axis=2).swapaxes(1, 2)
    v = np.concatenate(values[list(span.pages)], axis=1)
    return k[:, :end].astype(dtype), v[:, :end, : k.shape[2]].astype(dtype)


def definition(
    q: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    layout: AttentionMetadata,
    scale: float,
    window: int | None,
    softmax: Softmax = softmax.definition,
) -> np.ndarray:
    """q (T, H, Dh), one layer's keys and values with the new tokens already stored -> (T, H, Dh)."""
    mixed = []
    for queries, span in zip(np.split(q, layout.query_start_loc[1:-1]), layout.spans, strict=True):
        k, v = gather(keys, values, span, q.dtype)
        heads = attend(queries.swapaxes(0, 1), k, v, causal_mask(span, window), scale, softmax)
        mixed.append(heads.swapaxes(0, 1))
    return np.concatenate(mixed)


# That is all of attention. The rest of this file computes the same, fast: on a first reading, skip it.


class Context(NamedTuple):
    """The keys and values that a tile of queries sees: positions `start` to `end` of one sequence's pages."""

    pages: np.ndarray
    head: int
    start: int
    end: int
    next_job: tuple[int, int]  # the page and head with which the next tile begins


@inline
def _page(pool: np.ndarray, seen: Context, n: int) -> tuple[np.ndarray, np.ndarray]:
    """Page n, and the page to prefetch meanwhile."""
    following = (seen.pages[n + 1], seen.head) if (n + 1) * PAGE < seen.end else seen.next_job
    return pool[seen.pages[n], seen.head], pool[following]


@inline
def _multiply(sums: Tile, x: np.ndarray, page: np.ndarray, following: np.ndarray, rows: range, lane: int) -> Tile:
    """sums + x[:, rows] @ page[rows, lane : lane + LANES]. A last row without a partner is paired with itself."""
    step = rows_per_load(page)
    for i in range(rows.start - rows.start % step, rows.stop, step):
        for j in range(step):
            prefetch(following, (i + j) * page.shape[1] + lane)
        sums = multiply_add(sums, load_rows(page, (i, lane), (min(i + 1, rows.stop - 1), lane)), x, (0, i))
    return sums


@any_height(HEIGHT)
def _score(zeros: Tile, q: np.ndarray, keys: np.ndarray, seen: Context, out: np.ndarray) -> None:
    """out[r, s] = q[r] . (the key at position s), for whole pages that cover the positions `seen`.

    It is called with a number of rows, which `any_height` turns into a tile of that many rows of zeros.
    """
    for n in range(seen.start // PAGE, (seen.end - 1) // PAGE + 1):
        page, following = _page(keys, seen, n)
        for lane in range(0, PAGE, LANES):
            store(out, (0, n * PAGE + lane), _multiply(zeros, q, page, following, range(len(page)), lane))


@any_height(HEIGHT)
def _mix(zeros: Tile, w: np.ndarray, values: np.ndarray, seen: Context, out: np.ndarray) -> None:
    """out[r] = the sum of w[r, s] * (the value at position s), over the positions `seen`."""
    for lane in range(0, out.shape[1], LANES):
        sums = zeros
        for n in range(seen.start // PAGE, (seen.end - 1) // PAGE + 1):
            page, following = _page(values, seen, n)
            rows = range(max(seen.start - n * PAGE, 0), min(seen.end - n * PAGE, PAGE))
            sums = _multiply(sums, w[:, n * PAGE :], page, following, rows, lane)
        store(out, (0, lane), sums)


@inline
def _weigh(scores: np.ndarray, scale: float, start: int, end: int, seen: Context, weights: np.ndarray) -> np.float32:
    """Softmax over positions start..end, short of the division; zero weight elsewhere in `seen`. Returns the sum."""
    left = start - start % LANES  # whole vectors are quicker than their loose ends
    right = end + -end % LANES
    scores[left:start] = -np.inf
    scores[end:right] = -np.inf
    weights[seen.start - seen.start % 2 : left] = 0
    weights[right : seen.end + 1] = 0
    return exponentiate(scores[left:right], np.float32(scale), weights[left:right])


@lru_cache(1)  # every layer has the same
def _tiles(layout: AttentionMetadata, group: int) -> np.ndarray:
    """(tiles, 3): each one's sequence, first query and height. Query m is head m % group of token m // group."""
    bounds = enumerate(pairwise((layout.query_start_loc * group).tolist()))
    return np.array([(b, m, min(HEIGHT, end - m)) for b, (start, end) in bounds for m in range(start, end, HEIGHT)])


@parallel
def _attention(
    jobs: Jobs,
    keys: np.ndarray,
    values: np.ndarray,
    like: np.ndarray,
    q: np.ndarray,
    tiles: np.ndarray,
    positions: np.ndarray,
    pages: np.ndarray,
    scale: float,
    window: int,
    out: np.ndarray,
) -> None:
    """A job is one tile of queries for one key/value head."""
    _, kv_heads, head_dim, _ = keys.shape
    group = q.shape[1] // kv_heads
    queries = np.zeros((HEIGHT, head_dim + head_dim % 2), like.dtype)
    scores = np.empty((HEIGHT, pages.shape[1] * PAGE + 32), np.float32)  # + 32: rows must not share cache sets
    weights = np.empty(scores.shape, like.dtype)
    mixed = np.empty((HEIGHT, values.shape[3]), np.float32)
    sums = np.empty(HEIGHT, np.float32)
    for job in jobs:
        kv_head, tile = divmod(job, len(tiles))
        next_head, next_tile = divmod(min(job + 1, kv_heads * len(tiles) - 1), len(tiles))
        sequence, first, rows = tiles[tile]
        start = max(positions[first // group] + 1 - window, 0)
        end = positions[(first + rows - 1) // group] + 1
        seen = Context(pages[sequence], kv_head, start, end, (pages[tiles[next_tile, 0], 0], next_head))
        for row in range(rows):
            token, head = divmod(first + row, group)
            for i in range(head_dim):
                queries[row, i] = downcast(q[token, kv_head * group + head, i], like)
        _score(rows, queries, keys, seen, scores)
        for row in range(rows):
            own_end = positions[(first + row) // group] + 1
            sums[row] = _weigh(scores[row], scale, max(own_end - window, 0), own_end, seen, weights[row])
        _mix(rows, weights, values, seen, mixed)
        for row in range(rows):
            token, head = divmod(first + row, group)
            inverse = np.float32(1) / sums[row]
            for i in range(head_dim):
                out[token, kv_head * group + head, i] = mixed[row, i] * inverse


def tuned(
    q: np.ndarray, keys: np.ndarray, values: np.ndarray, layout: AttentionMetadata, scale: float, window: int | None
) -> np.ndarray:
    q = floats(q, 3)
    check_pool(q, keys, values, layout)
    if q.shape[1] % keys.shape[1] or (window or 0) < 0 or scale <= 0:
        raise mismatch(f"attention with scale {scale} and window {window}", q=q, keys=keys)
    out = np.empty_like(q)
    tiles = _tiles(layout, q.shape[1] // keys.shape[1])
    count = keys.shape[1] * len(tiles)
    keys, values = as_bits(keys), as_bits(values)
    like = factors_for(keys)
    _attention(count, keys, values, like, q, tiles, layout.positions, layout.pages, float(scale), window or 2**62, out)
    return out
