import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from metalchat_ref import InputError
from metalchat_ref.repository.tensors import Safetensors, merge


def by_hand(path, dtype, shape, data, header_bytes=101):
    header = json.dumps({"w": {"dtype": dtype, "shape": shape, "data_offsets": [0, len(data)]}}).ljust(header_bytes)
    path.write_bytes(len(header).to_bytes(8, "little") + header.encode() + data)
    return path


@given(
    st.sampled_from([("F32", np.float32), ("F16", np.float16), ("BF16", ml_dtypes.bfloat16)]),
    st.lists(st.integers(1, 9), min_size=1, max_size=2),
    st.integers(96, 112),
)
def test_a_tensor_comes_back_aligned_wherever_it_lies_in_the_file(tmp_path_factory, dtype, shape, header_bytes):
    want = np.random.default_rng(0).standard_normal(shape).astype(dtype[1])
    path = by_hand(tmp_path_factory.mktemp("t") / "m.safetensors", dtype[0], shape, want.tobytes(), header_bytes)
    got = Safetensors(path)["w"]
    assert (got.dtype, got.shape, got.tobytes()) == (want.dtype, want.shape, want.tobytes())
    assert got.flags.aligned and got.flags.c_contiguous


@given(st.integers(0, 8 + 101 + 63))
def test_a_file_cut_anywhere_is_refused_by_name(tmp_path_factory, size):
    path = by_hand(tmp_path_factory.mktemp("t") / "m.safetensors", "F32", [16], bytes(64))
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match=f"{re.escape(str(path))} is truncated"):
        Safetensors(path)


def test_a_dtype_that_numpy_lacks_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="F8_E4M3 tensor w"):
        Safetensors(by_hand(tmp_path / "m.safetensors", "F8_E4M3", [4], bytes(4)))["w"]


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs Linux's list of mappings")
def test_the_file_is_not_mapped(tmp_path):
    tensors = Safetensors(by_hand(tmp_path / "m.safetensors", "F32", [4096], bytes(16384)))
    tensor = tensors["w"]
    assert str(tmp_path) not in Path("/proc/self/maps").read_text() and not tensor.any()


def test_a_tensor_in_two_shards_is_refused(tmp_path):
    for name in "ab":
        save_file({"w": np.zeros(1), name: np.zeros(1)}, tmp_path / name)
    with pytest.raises(InputError, match="tensor w is in another shard"):
        merge([tmp_path / "a", tmp_path / "b"], Safetensors)


def test_listing_the_tensors_reads_none(tmp_path):
    unreadable = by_hand(tmp_path / "m.safetensors", "F8_E4M3", [4], bytes(4))
    shards = merge([unreadable], Safetensors)
    assert "w" in shards and "v" not in shards and list(shards) == ["w"] and shards.get("v") is None
