import numba
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels.inputs import quantise_inputs
from metalchat_ref.kernels.outliers import rotate
from metalchat_ref.kernels.quantise import UNSCALED
from metalchat_ref.workbench.inputs import Inputs
from tests.metalchat_ref.kernels.support import seeds

compiled = numba.njit(lambda *args: quantise_inputs(*args))


@given(seeds, st.integers(1, 4), st.integers(1, 5), st.booleans())
def test_inputs_are_within_half_a_step_and_each_sum_starts_without_the_zero_point(seed, T, groups, rotated):
    make = Inputs(seed=seed)
    x = make.normal(T, 32 * groups)
    input_scales = np.exp(make.normal(1, 32 * groups)[0]) if rotated else UNSCALED
    integers = np.empty(x.shape, np.int8)
    scales = np.empty((T, groups), np.float32)
    starts = np.empty((T, groups), np.int32)
    compiled(x, input_scales, 8, np.empty_like(x[0]), integers, scales, starts)

    wanted = (rotate(x * input_scales) if rotated else x).reshape(T, groups, 32)
    integers = integers.reshape(T, groups, 32)
    assert (np.abs(wanted / scales[..., None] - integers) <= 0.5001).all()
    assert (np.abs(integers).max(-1) == 127).all() and (starts == -8 * integers.sum(-1)).all()
