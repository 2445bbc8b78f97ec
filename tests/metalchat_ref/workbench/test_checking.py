"""The checker is itself checked, on kernels that are wrong in the usual ways."""

import runpy

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref.kernels import NUMPY, OPS
from metalchat_ref.workbench.checking import Wrong, check, weight_error
from metalchat_ref.workbench.inputs import Inputs
from metalchat_ref.workbench.specs import SPECS
from tests.support import ROOT

EXAMPLES = runpy.run_path(ROOT / "docs/examples/wrong.py")


def in_place(x):
    x -= x.max(axis=-1, keepdims=True)
    return NUMPY.softmax(x)


def masks_leak(x):
    return NUMPY.softmax(np.maximum(x, x.max(axis=-1, keepdims=True) - 9))


def one_buffer(x, buffers={}):  # noqa: B006
    out = buffers.setdefault(x.shape, np.empty_like(x))
    out[:] = NUMPY.softmax(x)
    return out


def spoils_its_weights(x, w):
    y = x @ w.T
    w *= 2
    return y


spoils_its_weights.pack = np.copy


def usual_scale(q, keys, values, layout, scale, window):
    return NUMPY.attention(q, keys, values, layout, q.shape[2] ** -0.5, window)


def window_of_a_page(q, keys, values, layout, scale, window):
    return NUMPY.attention(q, keys, values, layout, scale, window and min(window, 64))


def short_memory(q, keys, values, layout, scale, window):
    return NUMPY.attention(q, keys, values, layout, scale, window or 4096)


def ignoring_strides(op):
    return lambda x, *rest: getattr(NUMPY, op)(np.lib.stride_tricks.as_strided(x, strides=x.copy().strides), *rest)


def zero_from(op, axis, start):
    """A kernel that is right as far as this index along an axis of its result."""

    def kernel(*args):
        y = getattr(NUMPY, op)(*args)
        np.moveaxis(y, axis, 0)[start:] = 0
        return y

    def store(k, v, *rest):
        v = v.copy()
        np.moveaxis(v, axis, 0)[start:] = 0
        NUMPY.store(k, v, *rest)

    return NUMPY.replace(**{op: store if op == "store" else kernel})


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
    "strides ignored": ("rope", ignoring_strides("rope"), "T=7"),
    "strides ignored by a norm": ("rms_norm", ignoring_strides("rms_norm"), "strided=True"),
    "strides ignored by a gate": ("activation", ignoring_strides("activation"), "strided=True"),
    "one buffer for every result": ("softmax", one_buffer, "the same memory"),
    "packed weights changed": ("matmul", spoils_its_weights, "is allowed"),
    "a fixed eps": ("rms_norm", lambda x, weight, eps: NUMPY.rms_norm(x, weight, 1e-5), "eps=0.01"),
    "a fixed scale": ("attention", usual_scale, "scale=0.1"),
    "a window of one page at most": ("attention", window_of_a_page, "window=(65|513)"),
    "a long cache cut short": ("attention", short_memory, "cached=8193"),
    "16-bit ids": ("embed", lambda table, ids: table[ids.astype(np.uint16)], "V=65537"),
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


@pytest.mark.parametrize("rows", [16, 64, 128, 512])
@pytest.mark.parametrize("op", OPS)
def test_a_kernel_that_is_wrong_past_some_row_fails(op, rows):
    with pytest.raises(Wrong):
        check(zero_from(op, 1 if op == "softmax" else 0, rows), op, "bf16", threads=1)


@pytest.mark.parametrize(
    ("op", "axis", "size"),
    [(op, -1, 8192) for op in ("embed", "rms_norm", "softmax", "activation")]
    + [(op, axis, size) for op in ("rope", "store", "attention") for axis, size in [(1, 32), (2, 256)]]
    + [("matmul", -1, 65536), ("softmax", 0, 64)],
)
def test_a_kernel_that_is_wrong_past_some_column_or_head_fails(op, axis, size):
    with pytest.raises(Wrong):
        check(zero_from(op, axis, size), op, "bf16", threads=1)


@pytest.mark.parametrize("precision", ["bf16", "q8", "q4"])
def test_a_matmul_that_rounds_its_inputs_passes(precision):
    def matmul(x, w):
        return NUMPY.pack(x, "bf16" if precision == "bf16" else "q8") @ w.T

    assert check(NUMPY.replace(matmul=matmul), "matmul", precision, threads=1) > SPECS["matmul"].tolerance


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


def quarters(w):
    return np.rint(4 * w).astype(np.int8)


def lossy(matmul=lambda x, w: x @ w.T / 4, pack=quarters, unpack=lambda w: w / 4):
    """Weights in steps of a quarter, with any of the three functions swapped."""

    def kernel(x, w):
        return matmul(x, w)

    kernel.pack = pack
    if unpack:
        kernel.unpack = unpack
    return NUMPY.replace(matmul=kernel)


def without(index):
    def pack(w):
        integers = quarters(w)
        integers[index] = 0
        return integers

    return pack


def spoils_its_integers(x, w):
    w //= 2
    return x @ w.T / 4


WRONG_AND_LOSSY = {
    "no unpack": (lossy(unpack=None), "give the matmul an unpack"),
    "another step": (lossy(matmul=lambda x, w: x @ w.T / 4.5), "matmul and unpack disagree"),
    "a zero point that is one off": (lossy(matmul=lambda x, w: x @ (w + 1).T / 4), "disagree"),
    "the same in 8 bits": (
        lossy(lambda x, w: x @ (w + 1).T / 99, pack=lambda w: np.rint(99 * w), unpack=lambda w: w / 99),
        "disagree",
    ),
    "16-bit floats in numba": (
        lossy(pack=lambda w: w.astype(np.float16), unpack=lambda w: w, matmul=lambda x, w: numba.njit(lambda w: w)(w)),
        "(?s)test_checking.py, line.*as_bits",
    ),
    "a dropped tail": (lossy(matmul=lambda x, w: x[:, :64] @ w[:, :64].T / 4), "inputs=65"),
    "packed weights changed": (lossy(matmul=spoils_its_integers), "disagree"),
    "an unpack that shows the originals": (
        lossy(lambda x, w: x @ quarters(w).T / 4, pack=np.copy, unpack=np.copy),
        "disagree",
    ),
    "nothing held": (lossy(pack=without(np.s_[:])), "error of 100%"),
    "a lost row": (lossy(pack=without(np.s_[64:65])), "row 64 of"),
    "a lost column": (lossy(pack=without(np.s_[:, 64:65])), "column 64 of"),
    "shuffled weights": (lossy(pack=lambda w: quarters(w)[:, ::-1]), "loses weights"),
    "filling left on": (lossy(unpack=lambda w: np.pad(w, 1)), r"the shape \(3, 3\), and pack was given \(1, 1\)"),
    "NaN held": (lossy(unpack=lambda w: w * np.nan), "not finite"),
    "an exception in unpack": (lossy(unpack=lambda w: w.steps), "AttributeError in .*test_checking.py, line"),
    "an exception in pack": (lossy(pack=lambda w: w.steps), "AttributeError in .*test_checking.py, line"),
}


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("bug", WRONG_AND_LOSSY)
def test_a_wrong_lossy_matmul_fails(bug, precision):
    kernels, message = WRONG_AND_LOSSY[bug]
    with pytest.raises(Wrong, match=message):
        check(kernels, "matmul", precision, threads=1)


def at_random(w, random=np.random.default_rng(0)):  # noqa: B008
    return np.floor(4 * w + random.random(w.shape)).astype(np.int8)


@pytest.mark.parametrize("pack", [quarters, at_random, lambda w: 3 * np.sign(w).astype(np.int8)])
def test_a_right_lossy_matmul_is_exact_on_the_weights_that_it_holds(pack):
    assert check(lossy(pack=pack), "matmul", "f32", threads=1) < 2e-5


def test_a_lossy_matmul_may_round_its_inputs_to_8_bits_except_in_the_exact_mode():
    kernels = lossy(matmul=lambda x, w: NUMPY.pack(x, "q8") @ w.T / 4)
    check(kernels, "matmul", "bf16", threads=1)
    with pytest.raises(Wrong):
        check(kernels, "matmul", "f32", threads=1)


@given(st.floats(0.05, 1))
def test_the_weight_error_of_even_rounding_is_the_step_over_the_root_of_12(step):
    kernels = lossy(pack=lambda w: np.rint(w / step), unpack=lambda w: w * step)
    assert weight_error(kernels, Inputs().normal(64, 256), "f32") == pytest.approx(step / 12**0.5, rel=0.03)
