import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import NUMBA, NUMPY
from metalchat_ref.workbench.inputs import Inputs
from tests.metalchat_ref.kernels.support import agrees, row_by_row, run, same_bits, seeds


def test_the_definition_gives_a_result_worked_by_hand():
    assert np.allclose(NUMPY.rms_norm(np.array([[1.0, 7.0]]), np.array([10.0, 1.0]), 11), [[10 / 6, 7 / 6]])


@given(seeds, st.integers(1, 9), st.integers(1, 700), st.sampled_from([1, 1e-3, 1e6]))
def test_any_width_agrees_with_float64(seed, T, D, size):
    agrees("rms_norm", seed, T=T, D=D, size=size)


@given(seeds, st.integers(1, 300))
def test_a_row_has_the_same_bits_in_any_batch(seed, D):
    x, weight, eps = Inputs(seed=seed).rms_norm(5, D)
    assert same_bits(run(NUMBA.rms_norm, x, weight, eps), row_by_row(lambda row: NUMBA.rms_norm(row, weight, eps), x))


@pytest.mark.parametrize("place", [0, 66])
def test_nan_fills_its_own_row_only(place):
    x, weight, eps = Inputs().rms_norm(2, 67)
    x[0, place] = np.nan
    out = run(NUMBA.rms_norm, x, weight, eps)
    assert np.isnan(out[0]).all() and np.isfinite(out[1]).all()


def test_arguments_that_do_not_fit_are_refused():
    x, weight, eps = Inputs().rms_norm(2, 8)
    for bad in (x, weight[:-1]), (x[0], weight), (x.astype(float), weight), (x, weight.astype(np.float16)):
        with pytest.raises(InputError):
            run(NUMBA.rms_norm, *bad, eps)
