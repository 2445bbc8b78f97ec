import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import NUMBA, NUMPY
from metalchat_ref.kernels.paging import PAGE, AttentionMetadata, Span, new_pool
from metalchat_ref.kernels.simd.numbers import BF16, BIT_DTYPES
from metalchat_ref.workbench.inputs import Inputs
from tests.metalchat_ref.kernels.support import agrees, run, same_bits, seeds

exact_and_16_bit = pytest.mark.parametrize("precision", ["f32", "f16"])
shapes = st.builds(
    lambda G, group, **sizes: {"G": G, "H": G * group, **sizes},
    G=st.integers(1, 3),
    group=st.integers(1, 8),
    T=st.integers(1, 14),
    Dh=st.integers(1, 140),
    cached=st.integers(0, 200),
    sequences=st.integers(1, 3),
    window=st.just(0) | st.integers(1, 150),
)


def cached(kernels, k, v, dtype=np.float32):
    """A pool that holds k and v in pages 2 and 0, with NaN in every other position; and their layout."""
    keys, values = new_pool(3, *k.shape[1:], dtype)
    keys[:], values[..., : k.shape[2]] = np.nan, np.nan
    layout = AttentionMetadata([Span(0, len(k), [2, 0])])
    run(kernels.store, k, v, keys, values, layout)
    return keys, values, layout


@pytest.mark.parametrize("kernels", [NUMPY, NUMBA], ids=["numpy", "numba"])
@pytest.mark.parametrize("window", [None, 1, 10])
def test_it_is_the_textbook_loop_whatever_else_lies_in_the_pages(kernels, window):
    make = Inputs()
    q, k, v = make.normal(70, 4, 6), make.normal(70, 2, 6), make.normal(70, 2, 6)
    out = run(kernels.attention, q, *cached(kernels, k, v), 0.3, window)
    for t, h in np.ndindex(70, 4):
        seen = slice(max(t + 1 - (window or 70), 0), t + 1)
        weights = np.exp(k[seen, h // 2].astype(float) @ q[t, h] * 0.3)
        np.testing.assert_allclose(out[t, h], weights @ v[seen, h // 2] / weights.sum(), atol=1e-5)


@exact_and_16_bit
@given(seeds, shapes, st.sampled_from([1, 20]))
def test_any_shape_agrees_with_float64(precision, seed, shape, size):
    agrees("attention", seed, precision, size=size, **shape)


@exact_and_16_bit
def test_a_long_prompt_agrees_with_float64(precision):
    agrees("attention", 0, precision, T=300, G=1, H=3, Dh=64, cached=2000)


@exact_and_16_bit
@settings(max_examples=25)
@given(seeds, shapes)
def test_a_token_has_the_same_bits_alone_as_in_any_batch(precision, seed, shape):
    q, keys, values, layout, *rest = Inputs(precision, seed).attention(**shape)
    alone = [Span(start + i, 1, pages[: (start + i) // PAGE + 1]) for start, n, pages in layout.spans for i in range(n)]
    rows = [
        run(NUMBA.attention, q[t : t + 1], keys, values, AttentionMetadata([span]), *rest)
        for t, span in enumerate(alone)
    ]
    assert same_bits(run(NUMBA.attention, q, keys, values, layout, *rest), np.concatenate(rows))


@pytest.mark.parametrize("dtype", BIT_DTYPES, ids=str)
@pytest.mark.parametrize("window", [None, 4])
def test_a_row_without_a_partner_reads_nothing_beyond_it(dtype, window):
    q, k, v = Inputs().normal(3, 69, 2, 5).astype(BF16).astype(np.float32)
    args = q, *cached(NUMBA, k, v, dtype), 0.3, window
    np.testing.assert_allclose(run(NUMBA.attention, *args), NUMPY.attention(*args), atol=1e-2)


@pytest.mark.parametrize("spoilt", range(3), ids=["query", "key", "value"])
def test_nan_reaches_the_token_that_sees_it(spoilt):
    q, k, v = qkv = Inputs().normal(3, 70, 2, 6)
    qkv[spoilt, 69, 1, 0] = np.nan
    out = run(NUMBA.attention, q, *cached(NUMBA, k, v), 0.3, None)
    assert np.isnan(out[69, 1]).any() and np.isfinite(out[:, 0]).all()


def test_arguments_that_do_not_fit_are_refused():
    q, keys, values, layout, scale, _ = Inputs().attention(T=3, G=2, H=4, Dh=8, cached=0)
    for *bad, window in (
        (q[:2], keys, values, layout, None),
        (q[:, :3], keys, values, layout, None),
        (q[..., :6], keys, values, layout, None),
        (q.astype(float), keys, values, layout, None),
        (q, keys, values[:, :1], layout, None),
        (q, keys, values, AttentionMetadata([Span(0, 3, [len(keys)])]), None),
        (q, keys, values, layout, -1),
    ):
        with pytest.raises(InputError):
            run(NUMBA.attention, *bad, scale, window)
