import json
import ntpath
import pickle
import posixpath
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file

from metalchat_ref import FilesystemRepository, InputError, Tokenizer
from metalchat_ref.repository.folder import stays_inside

INDEX = "model.safetensors.index.json"


def write_shards(folder, homes):
    """Tensor number n, which holds n, goes to the shard homes[n]."""
    weight_map = {f"w{n}": f"shard-{home}.safetensors" for n, home in enumerate(homes)}
    for shard in set(weight_map.values()):
        save_file({key: np.full(2, int(key[1:])) for key in weight_map if weight_map[key] == shard}, folder / shard)
    (folder / INDEX).write_text(json.dumps({"weight_map": weight_map}))


@given(st.lists(st.integers(0, 3), min_size=1, max_size=8))
def test_any_sharding_gives_the_same_tensors_and_nothing_is_written(tmp_path_factory, homes):
    write_shards(folder := tmp_path_factory.mktemp("model"), homes)
    before = {path: path.stat().st_mtime_ns for path in folder.iterdir()}
    tensors = FilesystemRepository(folder).retrieve_tensors()
    assert {key: value.tolist() for key, value in tensors.items()} == {f"w{n}": [n, n] for n in range(len(homes))}
    assert {path: path.stat().st_mtime_ns for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "shard", ["../x", "/x", "a/../../x", "..\\x", "C:x", "\\\\host\\share\\x", "", ".", "a\0", 7, []]
)
def test_a_shard_cannot_leave_the_folder(tmp_path, shard):
    (tmp_path / INDEX).write_text(json.dumps({"weight_map": {"w": shard}}))
    with pytest.raises(InputError, match="not a file inside the model's folder"):
        FilesystemRepository(tmp_path).weight_files()


@given(st.lists(st.sampled_from(["..", ".", "/", "\\", "a", "C:"]), max_size=6).map("".join).filter(stays_inside))
def test_an_accepted_name_is_inside_on_every_platform(name):
    assert posixpath.normpath(posixpath.join("/model", name)).startswith("/model/")
    assert ntpath.normpath(ntpath.join("D:\\model", name)).startswith("D:\\model\\")


def test_pickles_are_refused_under_any_name(tmp_path):
    (tmp_path / "pytorch_model.bin").write_bytes(pickle.dumps({"w": 1}))
    with pytest.raises(InputError, match="Pickles .* are never opened"):
        FilesystemRepository(tmp_path).retrieve_tensors()
    with pytest.raises(InputError, match="not a safetensors file"):
        FilesystemRepository(tmp_path, weights="pytorch_model.bin").retrieve_tensors()


def test_the_document_format_is_replaceable(tmp_path):
    np.savez(tmp_path / "model.npz", w=np.arange(3))
    tensors = FilesystemRepository(tmp_path, document=np.load, weights="model.npz").retrieve_tensors()
    assert tensors["w"].tolist() == [0, 1, 2]


def test_what_is_missing_is_named(tmp_path):
    write_shards(tmp_path, [0, 1])
    (tmp_path / "shard-1.safetensors").unlink()
    with pytest.raises(InputError, match="has no shard-1.safetensors"):
        FilesystemRepository(tmp_path).retrieve_tensors()
    with pytest.raises(InputError, match="has no config.json"):
        FilesystemRepository(tmp_path).retrieve_options()
    with pytest.raises(InputError, match="typo' is not a folder"):
        FilesystemRepository(tmp_path / "typo").retrieve_tokenizer()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'{"a": 1,\n}', "not valid JSON.*line"), (b"[]", "a JSON object"), (b"\xff", "UTF-8"), (b"[" * 10**6, "JSON")],
    ids=["comma", "list", "bytes", "deep"],
)
def test_a_bad_json_file_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "config.json").write_bytes(content)
    with pytest.raises(InputError, match=f"config.json.*{cause}"):
        FilesystemRepository(tmp_path).retrieve_options()


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "config.json").write_bytes(b'\xef\xbb\xbf{\r\n"a": 1\r\n}\r\n')
    assert FilesystemRepository(tmp_path).read_json("config.json") == {"a": 1}


def test_a_tokenizer_needs_neither_weights_nor_numba(tmp_path):
    Tokenizer.train("hello", vocab_size=257).save(tmp_path / "tokenizer.json")
    code = (
        "import sys, metalchat_ref; metalchat_ref.FilesystemRepository(sys.argv[1]).retrieve_tokenizer();"
        "assert not {'numba', 'safetensors', 'huggingface_hub.file_download'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, tmp_path]).returncode == 0
