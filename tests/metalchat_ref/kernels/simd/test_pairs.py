import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels.simd.numbers import BIT_DTYPES, as_bits, downcast
from metalchat_ref.kernels.simd.pairs import factors_for, load_rows, rows_per_load
from metalchat_ref.kernels.simd.target import LANES
from metalchat_ref.kernels.simd.words import multiply_add, store, zeros
from metalchat_ref.kernels.threads import parallel


@parallel
def _product(jobs, w, x, rounded, out):
    for _ in jobs:
        for i in range(len(x)):
            rounded[0, i] = downcast(x[i], rounded)
        sums = zeros(1)
        for i in range(0, len(w), rows_per_load(w)):
            sums = multiply_add(sums, load_rows(w, (i, 0), (i + 1, 0)), rounded, (0, i))
        store(out, (0, 0), sums)


@pytest.mark.parametrize("dtype", BIT_DTYPES, ids=str)
@given(st.integers(0, 2**32 - 1), st.integers(1, 20))
def test_one_loop_multiplies_small_integers_exactly_in_every_dtype(dtype, seed, pairs):
    numbers = np.random.default_rng(seed).integers(-50, 50, (2 * pairs, LANES + 1)).astype(np.float32)
    w, x = numbers[:, 1:], numbers[:, 0].copy()
    out = np.empty((1, LANES), np.float32)
    bits = as_bits(w.astype(dtype))
    _product(1, bits, x, np.empty((1, len(x)), factors_for(bits).dtype), out)
    assert np.array_equal(out[0], x @ w)
