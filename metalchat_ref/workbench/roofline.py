"""The roofline: two ceilings on tokens a second. A forward pass can be no faster than the lower.

Memory: a pass reads every weight once, however many tokens it holds, and each sequence's keys and values.
Arithmetic: every token multiplies by every weight, and by the keys and values before it.

So one stream is bound by memory, and a long prompt by arithmetic. First comes what a token costs of each. Then comes
how much of each this machine has, measured with the same intrinsics that the kernels are made of.
"""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from metalchat_ref.kernels import threads as kernel_threads
from metalchat_ref.kernels.arrays import aligned
from metalchat_ref.kernels.formats import FORMATS
from metalchat_ref.kernels.simd.target import BF16_DOT, LANES
from metalchat_ref.kernels.simd.words import (
    add,
    broadcast,
    load,
    multiply_add,
    prefetch,
    reduce_sum,
    store,
    to_float,
    zeros,
)
from metalchat_ref.kernels.threads import Jobs, parallel
from metalchat_ref.kernels.tiling import LEAD
from metalchat_ref.model.batch import MAX_BATCHED_TOKENS
from metalchat_ref.model.config import Config
from metalchat_ref.model.transformer import Transformer
from metalchat_ref.workbench.timing import seconds_per_call

BEYOND_CACHES = 1 << 30  # bytes
STEPS = 64  # rows of weights in a pass: so few stay in the L1 cache
PASSES = 20_000


class Cost(NamedTuple):
    """Of one token."""

    nbytes: float
    operations: float  # multiplications and additions


def decode_cost(transformer: Transformer, streams: int, depth: int) -> Cost:
    """The streams share one reading of the weights."""
    nbytes = transformer.weight_bytes / streams + cached_bytes(transformer, depth)
    return Cost(nbytes, operations(transformer.config, depth))


def prefill_cost(transformer: Transformer, tokens: int) -> Cost:
    """The average token has half the prompt before it, and only the last needs the output head."""
    nbytes = transformer.weight_bytes / min(tokens, MAX_BATCHED_TOKENS)
    return Cost(nbytes, operations(transformer.config, tokens // 2, head_share=1 / tokens))


def operations(c: Config, depth: int, head_share: float = 1.0) -> float:
    attention = 2 * (c.num_attention_heads + c.num_key_value_heads) * c.head_dim * c.hidden_size
    mlp = 3 * c.intermediate_size * c.hidden_size
    head = head_share * c.vocab_size * c.hidden_size
    cache = cached_values(c, depth) * c.num_attention_heads / c.num_key_value_heads
    return 2 * (c.num_hidden_layers * (attention + mlp) + head + cache)


def cached_values(config: Config, depth: int) -> int:
    """How many numbers of the KV cache a token at this depth attends to."""
    positions = sum(min(depth, window or depth) for window in config.windows)
    return 2 * positions * config.num_key_value_heads * config.head_dim


def cached_bytes(transformer: Transformer, depth: int) -> int:
    return cached_values(transformer.config, depth) * transformer.cache_dtype.itemsize


@parallel
def _read(jobs: Jobs, shares: np.ndarray, out: np.ndarray) -> None:
    for job in jobs:
        share, sums = shares[job], zeros(1)
        for i in range(0, len(share), LANES):
            prefetch(share, i + LEAD)
            sums = add(sums, load(share, (i,)))
        out[job] = reduce_sum(sums)


@parallel
def _multiply_floats(jobs: Jobs, w: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    for job in jobs:
        sums = zeros(6)
        for step in range(PASSES * STEPS):
            sums = multiply_add(sums, load(w, (step % STEPS, 0)), x, (0, step % STEPS))
        store(out, (job, 0, 0), sums)


@parallel
def _multiply_integers(jobs: Jobs, w: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    for job in jobs:
        sums = broadcast(zeros(6), x, (0, 0))
        for step in range(PASSES * STEPS):
            sums = multiply_add(sums, load(w, (step % STEPS, 0)), x, (0, step % STEPS))
        store(out, (job, 0, 0), to_float(sums))


def _seconds(threads: int, kernel: Callable[..., None], *args: np.ndarray) -> float:
    call = partial(kernel, threads, *args)
    with kernel_threads.limit(threads):
        call()  # compiles
        return seconds_per_call(call)


@lru_cache(1)  # getting the memory can take seconds, in which the bandwidth drifts
def _beyond_caches(threads: int) -> np.ndarray:
    shares = aligned((threads, BEYOND_CACHES // (4 * LANES * threads) * LANES), np.float32)
    shares.fill(1)  # untouched memory is all one page of zeros, which would stay in the cache
    return shares


def bandwidth(threads: int) -> float:
    """Bytes a second that this many threads read from memory."""
    shares = _beyond_caches(threads)
    return shares.nbytes / _seconds(threads, _read, shares, np.empty(threads, np.float32))


def arithmetic(precision: str, threads: int) -> float:
    """Multiplications and additions a second, on numbers that stay in the L1 cache."""
    quantised = FORMATS[precision].quantised
    dtype = "int32" if quantised else "uint32" if precision == "bf16" and BF16_DOT else "float32"
    per_lane = {"int32": 4, "uint32": 2, "float32": 1}[dtype]  # how many numbers one lane holds
    w = aligned((STEPS, LANES), dtype)
    x = aligned((6, STEPS), dtype)
    out = aligned((threads, 6, LANES), np.float32)
    seconds = _seconds(threads, _multiply_integers if quantised else _multiply_floats, w, x, out)
    return 2 * per_lane * out.size * PASSES * STEPS / seconds
