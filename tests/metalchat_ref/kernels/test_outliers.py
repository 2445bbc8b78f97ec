from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import NUMBA, NUMPY, quantise
from metalchat_ref.kernels.outliers import column_scales, column_sizes, rotate
from metalchat_ref.kernels.pack import MatrixInfo, find_steps
from metalchat_ref.workbench.inputs import Inputs
from tests.metalchat_ref.kernels.support import THREAD_COUNTS, run, same_bits, seeds

SYLVESTER = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 5) / 32**0.5


@given(seeds, st.integers(1, 4))
def test_the_rotation_is_sylvesters_hadamard_matrix_for_each_group(seed, groups):
    x = Inputs(seed=seed).normal(3, 32 * groups)
    np.testing.assert_allclose(rotate(x), x @ np.kron(np.eye(groups), SYLVESTER), atol=1e-5)


@given(seeds, st.floats(0.8, 1.25))
def test_no_other_scale_for_a_column_makes_the_expected_error_smaller(seed, change):
    x, w = np.random.default_rng(seed).uniform(0.5, 2, (2, 32))
    best = column_scales(w, x)
    other = best * [change, *[1] * 31]
    errors = [np.square(w * s).sum() * np.square(x / s).sum() for s in (best, other)]
    assert errors[0] <= errors[1] * (1 + 1e-9)


@pytest.mark.parametrize("value", [0, 1e-30, 1e30, np.inf, np.nan])
def test_sizes_are_positive_and_finite_whatever_the_matrix(value):
    sizes = column_sizes(np.float32([[value, 0, 0], [value, 0, 0]]))
    assert np.isfinite(sizes).all() and (sizes > 0).all()


def test_knowing_the_large_inputs_more_than_halves_the_error_of_the_product():
    x, w = Inputs().matmul(40, 250, 64)
    x[:, ::37] *= 30
    info = MatrixInfo(column_scales=column_scales(column_sizes(w), column_sizes(x[:20])))
    blind, calibrated = (run(NUMBA.matmul, x[20:], run(NUMBA.pack, w, "q4", each)) for each in (MatrixInfo(), info))
    assert (calibrated - x[20:] @ w.T).std() < (blind - x[20:] @ w.T).std() / 2


def test_a_large_weight_in_each_group_costs_half_as_much_once_it_is_rotated():
    make = Inputs()
    w = make.normal(64, 256)
    w.reshape(-1, 32)[np.arange(512), make.random.integers(0, 32, 512)] = 10
    rotated = NUMPY.pack(w, "q4", MatrixInfo(column_scales=np.ones(256, np.float32)))
    assert (rotated - w).std() < (NUMPY.pack(w, "q4") - w).std() / 2


@given(seeds, st.integers(1, 9), st.integers(1, 9), st.integers(1, 140))
def test_the_product_is_exact_for_inputs_that_rotate_into_whole_numbers(seed, T, groups, outputs):
    make = Inputs(seed=seed)
    whole = np.float32(make.random.integers(-127, 128, (T, 32 * groups)))
    whole[:, ::32] = 127
    w = make.normal(outputs, 32 * groups)
    info = MatrixInfo(column_scales=np.exp(make.normal(1, 32 * groups)[0]))
    x = rotate(whole) * info.column_scales
    found = run(NUMBA.matmul, x, run(NUMBA.pack, w, "q4", info))
    np.testing.assert_allclose(found, x.astype(float) @ NUMPY.pack(w, "q4", info).T, atol=2e-5 * np.linalg.norm(x))


@given(seeds, st.integers(1, 100), st.sampled_from([1, *THREAD_COUNTS]))
def test_the_kernel_and_the_definition_hold_the_same_weights_with_stored_steps_or_without(seed, width, threads):
    make = Inputs(seed=seed)
    w = make.normal(9, width)
    info = MatrixInfo(column_scales=np.exp(make.normal(1, width)[0]))
    wanted = NUMPY.pack(w, "q4", info)
    for each in info, run(find_steps, w, "q4", info, threads=threads):
        assert same_bits(NUMPY.pack(w, "q4", each), wanted)
        assert np.array_equal(NUMBA.embed(run(NUMBA.pack, w, "q4", each, threads=threads), np.arange(9)), wanted)


def test_scales_for_another_matrix_are_refused():
    with pytest.raises(InputError, match="do not fit"):
        NUMBA.pack(Inputs().normal(3, 64), "q4", MatrixInfo(column_scales=np.ones(32, np.float32)))


def test_the_search_has_a_tenth_less_squared_error_than_the_step_that_just_fits():
    w = Inputs().normal(512, 32)
    step = np.take_along_axis(w, np.abs(w).argmax(axis=1, keepdims=True), axis=1) / -8
    plain = np.rint(w / step).clip(-8, 7) * step - w
    searched = quantise.restore(*quantise.definition(w, "q4")) - w
    assert searched.var() < 0.92 * plain.var()
