"""Whole inputs with 127 in every group survive their rounding to 8 bits, so only float32's error may remain."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.kernels import NUMBA
from metalchat_ref.kernels.quantise import GROUP
from metalchat_ref.workbench.checking import compare
from metalchat_ref.workbench.inputs import Inputs
from tests.metalchat_ref.kernels.support import run, seeds

pytestmark = pytest.mark.parametrize("precision", ["q8", "q4"])


@given(seeds, st.integers(1, 9), st.integers(1, 300), st.integers(1, 140))
def test_the_integer_products_are_exact(precision, seed, T, inputs, outputs):
    make = Inputs(seed=seed)
    x = np.float32(make.random.integers(-127, 128, (T, inputs)))
    x[:, ::GROUP] = 127
    run(compare, NUMBA, "matmul", (x, make.normal(outputs, inputs)), "f32", precision)


def test_the_extreme_integers_do_not_saturate(precision):
    signs = np.float32([[1] * 256, [-1] * 256, [1, -1] * 128, [1, 1, -1, -1] * 64, [1] + [-1] * 255])
    run(compare, NUMBA, "matmul", (127 * signs, signs), "f32", precision)


def test_zeros_give_zeros(precision):
    x, w = Inputs().matmul(2, 70, 3)
    x[0], w[0] = 0, 0
    out = run(NUMBA.matmul, x, run(NUMBA.pack, w, precision))
    assert not out[0].any() and not out[:, 0].any() and out[1, 1:].all()


def test_one_huge_input_costs_the_other_groups_no_accuracy(precision):
    x, w = Inputs().matmul(1, 4 * GROUP, 70)
    w[:, :GROUP] = 0
    w = run(NUMBA.pack, w, precision)
    plain = run(NUMBA.matmul, x, w)
    x[0, 0] = 1e4
    np.testing.assert_allclose(run(NUMBA.matmul, x, w), plain, atol=1e-3)
