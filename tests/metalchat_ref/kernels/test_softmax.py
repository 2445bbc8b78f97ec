import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import NUMBA, NUMPY
from metalchat_ref.workbench.inputs import Inputs
from tests.metalchat_ref.kernels.support import agrees, row_by_row, run, same_bits, seeds


def test_the_definition_gives_a_result_worked_by_hand():
    assert np.allclose(NUMPY.softmax(np.log([1.0, 3.0]) + 1000), [0.25, 0.75])


@given(seeds, st.integers(1, 700), st.sampled_from([1e-3, 1, 30, 1e30]), st.booleans())
def test_any_length_agrees_with_float64(seed, S, size, masked):
    agrees("softmax", seed, H=2, T=3, S=S, size=size, masked=masked)


def test_small_weights_are_as_accurate_as_large_ones():
    x = np.linspace(-79, 0, 5000, dtype=np.float32)
    np.testing.assert_allclose(run(NUMBA.softmax, x), NUMPY.softmax(x.astype(float)), rtol=3e-6)


@pytest.mark.parametrize("score", [0, -1e30, 1e30])
def test_minus_infinity_gets_exactly_no_weight(score):
    assert run(NUMBA.softmax, np.float32([-np.inf, score, -np.inf])).tolist() == [0, 1, 0]


@pytest.mark.parametrize("bad", [np.nan, -np.nan, np.inf])
@pytest.mark.parametrize("place", [0, 66])
def test_nan_or_infinity_spoils_its_own_row_only(bad, place):
    x = Inputs().normal(2, 67)
    x[0, place] = bad
    out = run(NUMBA.softmax, x)
    assert np.isnan(out[0]).all() and np.isfinite(out[1]).all()


@given(seeds, st.integers(1, 300))
def test_a_row_has_the_same_bits_in_any_batch(seed, S):
    x = Inputs(seed=seed).normal(5, S)
    assert same_bits(run(NUMBA.softmax, x), row_by_row(NUMBA.softmax, x))


def test_other_dtypes_are_refused():
    with pytest.raises(InputError, match="float64"):
        run(NUMBA.softmax, np.zeros((2, 3)))
