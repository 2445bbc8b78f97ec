import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import NUMBA, NUMPY
from metalchat_ref.workbench.inputs import Inputs
from tests.metalchat_ref.kernels.support import agrees, row_by_row, run, same_bits, seeds


@given(seeds, st.integers(1, 20))
def test_the_definition_multiplies_complex_numbers_made_of_the_two_halves(seed, half):
    x, cos, sin = Inputs(seed=seed).rope(3, 2, 2 * half)
    turned = (x[..., :half] + 1j * x[..., half:]) * (cos + 1j * sin)[:, None]
    assert np.allclose(NUMPY.rope(x, cos, sin), np.concatenate([turned.real, turned.imag], axis=-1), atol=1e-6)


@given(seeds, st.integers(1, 9), st.integers(1, 5), st.integers(1, 140))
def test_any_head_size_agrees_with_float64(seed, T, H, half):
    agrees("rope", seed, T=T, H=H, Dh=2 * half)


@given(seeds, st.integers(1, 70))
def test_a_token_has_the_same_bits_in_any_batch(seed, half):
    args = Inputs(seed=seed).rope(5, 3, 2 * half)
    assert same_bits(run(NUMBA.rope, *args), row_by_row(NUMBA.rope, *args))


def test_nan_reaches_its_own_pair_only():
    x, cos, sin = Inputs().rope(2, 2, 8)
    x[1, 0, 3] = np.nan
    assert np.argwhere(np.isnan(run(NUMBA.rope, x, cos, sin))).tolist() == [[1, 0, 3], [1, 0, 7]]


def test_arguments_that_do_not_fit_are_refused():
    x, cos, sin = Inputs().rope(2, 2, 8)
    odd = x[..., :7], cos[:, :3], sin[:, :3]
    for bad in odd, (x, cos[:1], sin[:1]), (x, cos, sin[:, :3]), (x[0], cos, sin), (x, cos.astype(float), sin):
        with pytest.raises(InputError):
            run(NUMBA.rope, *bad)
