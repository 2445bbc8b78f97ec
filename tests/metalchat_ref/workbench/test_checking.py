"""The checker is itself checked, on kernels that are wrong in the usual ways."""

import runpy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref.kernels import NUMPY, OPS
from metalchat_ref.workbench.checking import Wrong, check
from metalchat_ref.workbench.specs import SPECS
from tests.support import ROOT

EXAMPLES = runpy.run_path(ROOT / "docs/examples/wrong.py")


def in_place(x):
    x -= x.max(axis=-1, keepdims=True)
    return NUMPY.softmax(x)


def masks_leak(x):
    return NUMPY.softmax(np.maximum(x, x.max(axis=-1, keepdims=True) - 9))


def contiguous_only(x, cos, sin):
    return NUMPY.rope(np.lib.stride_tricks.as_strided(x, strides=x.copy().strides), cos, sin)


WRONG = {
    "no max subtraction": ("softmax", EXAMPLES["first"], "S=1, size=10000"),
    "the other pairing": ("rope", EXAMPLES["second"], "T=1, H=1, Dh=4"),
    "a dropped tail": ("matmul", EXAMPLES["third"], "inputs=65"),
    "eps outside the root": ("rms_norm", EXAMPLES["fourth"], "size=0.001"),
    "zeros on long rows only": ("softmax", lambda x: NUMPY.softmax(x) * (x.shape[-1] < 100), "S=257"),
    "a changed input": ("softmax", in_place, "changed its argument x"),
    "masks that leak": ("softmax", masks_leak, "is allowed"),
    "float64": ("softmax", lambda x: NUMPY.softmax(x).astype(float), "returned float64"),
    "another shape": ("softmax", lambda x: NUMPY.softmax(x)[0], r"not float32 \(1, 1, 1\)"),
    "nothing returned": ("softmax", lambda x: None, "returned NoneType"),
    "an exception": ("softmax", lambda x: 1 / 0, "ZeroDivisionError in .*test_checking.py, line"),
    "strides ignored": ("rope", contiguous_only, "T=7"),
    "one curve for both": ("activation", lambda x, curve: NUMPY.activation(x, "silu"), "curve=gelu"),
    "the window ignored": ("attention", lambda *args: NUMPY.attention(*args[:-1], None), "window=5"),
    "nothing stored": ("store", lambda *args: None, "is allowed"),
    "keys as values": ("store", lambda k, v, *rest: NUMPY.store(k, k, *rest), "is allowed"),
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("precision", ["f32", "bf16", "q4"])
@pytest.mark.parametrize("bug", WRONG)
def test_a_wrong_kernel_fails_on_its_smallest_case(bug, precision):
    op, kernel, message = WRONG[bug]
    with pytest.raises(Wrong, match=message):
        check(NUMPY.replace(**{op: kernel}), op, precision, threads=1)


@pytest.mark.parametrize("op", [op for op in OPS if op != "store"])
def test_all_zeros_never_pass(op):
    with pytest.raises(Wrong):
        check(NUMPY.replace(**{op: lambda *args: 0 * getattr(NUMPY, op)(*args)}), op, "q4", threads=1)


@settings(max_examples=10)
@given(st.sampled_from(["matmul", "rms_norm", "rope", "softmax", "attention", "activation"]), st.floats(1.002, 2))
def test_a_small_steady_error_fails_in_the_exact_mode(op, factor):
    with pytest.raises(Wrong):
        check(NUMPY.replace(**{op: lambda *args: factor * getattr(NUMPY, op)(*args)}), op, "f32", threads=1)


@pytest.mark.parametrize("op", OPS)
def test_the_definitions_pass_in_float32(op):
    assert check(NUMPY, op, threads=1) <= SPECS[op].tolerance
