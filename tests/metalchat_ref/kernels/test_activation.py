import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import NUMBA, NUMPY
from metalchat_ref.workbench.inputs import Inputs
from tests.metalchat_ref.kernels.support import agrees, row_by_row, run, same_bits, seeds

PAPERS = {
    "silu": lambda g: g / (1 + math.exp(-g)),
    "gelu": lambda g: g / 2 * (1 + math.tanh(math.sqrt(2 / math.pi) * (g + 0.044715 * g**3))),
}
curves = st.sampled_from(list(PAPERS))


@given(curves, st.floats(-30, 30))
def test_the_definition_is_the_published_curve(curve, gate):
    assert NUMPY.activation(np.array([[gate, 3.0]]), curve)[0, 0] == pytest.approx(3 * PAPERS[curve](gate))


@given(seeds, st.integers(1, 9), st.integers(1, 700), curves, st.sampled_from([1e-3, 1, 30, 1e15]))
def test_any_width_agrees_with_float64(seed, T, F, curve, size):
    agrees("activation", seed, T=T, F=F, curve=curve, size=size)


@given(seeds, st.integers(1, 300), curves)
def test_a_row_has_the_same_bits_in_any_batch(seed, F, curve):
    x, _ = Inputs(seed=seed).activation(5, F, curve)
    assert same_bits(run(NUMBA.activation, x, curve), row_by_row(lambda row: NUMBA.activation(row, curve), x))


@pytest.mark.parametrize("curve", PAPERS)
def test_nan_in_the_gate_or_the_value_is_kept(curve):
    x, _ = Inputs().activation(1, 70, curve)
    x[0, [3, 70 + 69]] = np.nan
    assert np.flatnonzero(np.isnan(run(NUMBA.activation, x, curve))).tolist() == [3, 69]


def test_arguments_that_do_not_fit_are_refused():
    x, curve = Inputs().activation(2, 4, "silu")
    for bad in x[:, :7], x[0], x.astype(float):
        with pytest.raises(InputError):
            run(NUMBA.activation, bad, curve)
