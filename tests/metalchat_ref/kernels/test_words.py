"""The SIMD words one by one, against NumPy. They stand outside simd/ so that they run on every target."""

import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from metalchat_ref.kernels.simd.groups import GROUP, round_into, signed_absmax
from metalchat_ref.kernels.simd.numbers import BIT_DTYPES, as_bits, downcast, upcast
from metalchat_ref.kernels.simd.target import LANES, UNSIGNED_BYTES
from metalchat_ref.kernels.simd.words import broadcast, load, multiply_add, reduce_sum, store, to_float, zeros

numbers = st.floats(-60000, 60000, width=32)


@numba.njit
def there_and_back(x, narrowed, out):
    for i in range(LANES):
        narrowed[i] = downcast(x[i], narrowed)
    store(out, (0,), load(narrowed, (0,)))


@numba.njit
def one_at_a_time(bits):
    return np.array([upcast(entry) for entry in bits])


@numba.njit
def integer_products(w, x, starts, out):
    store(out, (0, 0), to_float(multiply_add(broadcast(zeros(2), starts, (0, 0)), load(w, (0,)), x, (0, 0))))


@numba.njit
def sum_of(x):
    return reduce_sum(load(x, (0,)))


@numba.njit
def quantised(group, integers, factor):
    return signed_absmax(group), round_into(integers, group, factor, -8, 7)


@given(arrays(np.float32, LANES, elements=numbers))
def test_narrowing_and_loading_round_as_numpy_does(x):
    for dtype in BIT_DTYPES:
        out = np.empty_like(x)
        there_and_back(x, as_bits(np.empty(LANES, dtype)), out)
        assert out.tobytes() == x.astype(dtype).astype(np.float32).tobytes()


def test_upcast_reads_every_16_bit_pattern_as_numpy_does():
    for dtype in BIT_DTYPES:
        every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
        got = one_at_a_time(as_bits(every))
        assert got.dtype == np.float32
        np.testing.assert_array_equal(got, every.astype(np.float32))


@given(
    w=arrays(np.int8, (LANES, 4), elements=st.integers(-127, 127)),
    x=arrays(np.int8, (2, 4), elements=st.integers(-127, 127)),
)
def test_four_integer_products_a_lane_are_exact(w, x):
    starts, out = np.array([[5], [-9]], np.int32), np.empty((2, LANES), np.float32)
    integer_products(w.view(np.int32).ravel(), x.view(np.int32), starts, out)
    weights = w.view(np.uint8) if UNSIGNED_BYTES else w
    assert (out == starts + x.astype(int) @ weights.astype(int).T).all()


@given(arrays(np.int16, LANES))
def test_the_total_counts_every_lane_once(x):
    assert sum_of(x.astype(np.float32)) == x.sum(dtype=int)


@given(arrays(np.float32, GROUP, elements=numbers), st.floats(-2, 2, width=32))
def test_a_group_has_its_peak_found_and_is_rounded_and_clipped(group, factor):
    integers = np.empty(GROUP, np.int8)
    largest, summed = quantised(group, integers, np.float32(factor))
    assert largest in group and abs(largest) == np.abs(group).max()
    assert (integers == np.rint(group * np.float32(factor)).clip(-8, 7)).all() and summed == integers.sum(dtype=int)
