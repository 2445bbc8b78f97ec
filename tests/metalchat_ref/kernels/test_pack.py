import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.errors import InputError
from metalchat_ref.kernels import NUMBA, NUMPY
from metalchat_ref.workbench.inputs import Inputs
from tests.metalchat_ref.kernels.support import PRECISIONS, run, same_bits, seeds

DTYPES = {"bf16": ml_dtypes.bfloat16, "f16": np.float16, "f32": np.float32}


def round_trip(w, precision):
    return run(NUMBA.embed, run(NUMBA.pack_table, w, precision), np.arange(len(w)))


@pytest.mark.parametrize("precision", PRECISIONS)
@given(seeds, st.integers(1, 140), st.integers(1, 140), st.sampled_from(list(DTYPES.values())))
def test_embed_reads_back_the_weights_of_the_definition(precision, seed, V, D, dtype):
    w = Inputs(seed=seed).normal(V, D).astype(dtype)
    before = w.copy()
    assert np.array_equal(round_trip(w, precision), NUMPY.pack(w, precision)) and same_bits(w, before)


@pytest.mark.parametrize("precision", ["bf16", "f16"])
def test_no_16_bit_weight_changes(precision):
    w = np.arange(2**16, dtype=np.uint16).view(DTYPES[precision]).reshape(256, 256)
    assert np.array_equal(round_trip(w, precision), w.astype(np.float32), equal_nan=True)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_transposed_or_unaligned_matrix_packs_like_its_copy(precision):
    w = Inputs().normal(70, 64)
    unaligned = np.frombuffer(bytearray(b"." + w.tobytes()), np.float32, offset=1).reshape(w.shape)
    for awkward in np.asfortranarray(w), unaligned:
        assert same_bits(round_trip(awkward, precision), round_trip(w, precision))


@pytest.mark.parametrize(("precision", "bits"), [("f32", 32), ("bf16", 16), ("q8", 8.3), ("q4", 4.32)])
def test_a_weight_takes_no_more_bits_than_its_precision_says(precision, bits):
    assert bits - 0.5 <= 8 * run(NUMBA.pack, Inputs().normal(1024, 1024), precision).nbytes / 1024**2 <= bits


@pytest.mark.parametrize("w", [np.zeros(4, "f4"), np.zeros((0, 4), "f4"), np.zeros((2, 2)), np.zeros((2, 2), "i4")])
def test_what_is_no_matrix_of_weights_is_refused(w):
    with pytest.raises(InputError, match="pack takes"):
        run(NUMBA.pack, w, "f32")


@pytest.mark.parametrize("id", [-1, 3])
def test_an_id_outside_the_table_is_refused_even_where_filling_lies(id):
    with pytest.raises(InputError, match="0 to 2"):
        run(NUMBA.embed, run(NUMBA.pack_table, Inputs().normal(3, 4), "f32"), np.array([0, id]))
