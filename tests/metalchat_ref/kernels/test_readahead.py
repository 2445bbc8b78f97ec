import gc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels import NUMBA, threads
from metalchat_ref.kernels.readahead import ADDRESS, PART, History, expected


@given(st.lists(st.integers(1, 50), min_size=1, max_size=8), st.integers(1, 4))
def test_from_the_second_pass_on_it_expects_the_matrix_that_does_come_next(sizes, count):
    history, matrices = History(), [np.zeros(size, np.uint8) for size in sizes]
    for matrix in matrices:
        history.record(matrix, count)
    for matrix, following in zip(matrices, matrices[1:] + matrices[:1], strict=True):
        history.record(matrix, count)
        assert (expected[ADDRESS], expected[PART]) == (following.ctypes.data, len(following) // count)


def test_weights_that_are_dropped_are_forgotten_and_reading_ahead_in_them_is_harmless():
    history, x = History(), np.ones((1, 64), np.float32)
    weights = np.zeros(4096, np.uint8)
    history.record(weights, 1)
    del weights
    gc.collect()
    assert not history.matrices
    packed = NUMBA.pack(np.ones((256, 64), np.float32), "f32")
    with threads.limit(threads.available()):
        for address in range(0, 1 << 62, 1 << 54):
            assert (NUMBA.matmul(x, packed) == 64).all()
            expected[:] = address, 1 << 20
