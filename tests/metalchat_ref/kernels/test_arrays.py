import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels.arrays import Arena, aligned
from metalchat_ref.kernels.threads import parallel
from tests.metalchat_ref.kernels.support import run


@given(st.lists(st.integers(1, 9), min_size=1, max_size=4), st.sampled_from(["u1", "f2", "f4"]))
def test_aligned_zeros_start_on_a_cache_line(shape, dtype):
    array = aligned(tuple(shape), dtype)
    assert array.ctypes.data % 64 == 0 and array.dtype == dtype and np.array_equal(array, np.zeros(shape))


@given(st.lists(st.integers(1, 700), min_size=1, max_size=12))
def test_an_arenas_arrays_never_overlap_and_its_block_goes_with_the_last(sizes):
    arena = Arena()
    arena.BLOCK = 512
    arrays = [arena.take(size) for size in sizes]
    for number, array in enumerate(arrays, 1):
        array += number
    assert all((array == number).all() and len(array) >= sizes[number - 1] for number, array in enumerate(arrays, 1))
    del array, arrays
    assert arena.latest() is None


@parallel
def _copy(jobs, x, source, target):
    x[target] = x[source]


def test_the_walls_of_these_tests_catch_a_read_and_a_write_out_of_bounds():
    x = np.zeros(3, np.float32)
    run(_copy, 0, x, 3, 0)
    assert np.isnan(x[0])
    with pytest.raises(AssertionError, match="wrote outside"):
        run(_copy, 0, x, 1, 3)
