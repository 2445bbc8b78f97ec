import hashlib
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref.repository.stored import stored, stored_digest


def test_a_value_is_computed_once_for_a_key_and_a_new_version_replaces_it(store):
    assert stored("a", 1, lambda: b"first") == stored("a", 1, pytest.fail) == b"first"
    assert stored("b", 1, lambda: b"other") == b"other"
    assert stored("a", 2, lambda: b"second") == stored("a", 2, pytest.fail) == b"second"
    assert len(list(store.iterdir())) == 2


@given(place=st.integers(0, 36), cut=st.booleans())
def test_a_damaged_or_cut_file_is_computed_again_and_mended(store, place, cut):
    stored("key", 1, lambda: b"value")
    [path] = store.iterdir()
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data[:place] if cut else data)
    assert stored("key", 1, lambda: b"again") == stored("key", 1, pytest.fail) == b"again"


def test_a_folder_that_cannot_be_written_costs_only_a_warning(store, caplog):
    store.parent.write_text("a file is in the way")
    assert stored("key", 1, lambda: b"value") == b"value"
    assert "HF_ASSETS_CACHE" in caplog.text


def test_writers_of_different_versions_never_get_each_others_bytes(store):
    def value(number):
        version = number % 3
        return bytes([version]) * (100_000 + version)

    with ThreadPoolExecutor(6) as pool:
        found = pool.map(lambda number: stored("key", number % 3, lambda: value(number)), range(60))
    assert list(found) == list(map(value, range(60)))


def test_a_file_that_is_replaced_by_one_of_the_same_size_and_date_is_read_again(store, tmp_path):
    path, new = tmp_path / "file", tmp_path / "new"
    for contents in b"one", b"two":
        new.write_bytes(contents)
        os.utime(new, ns=(0, 0))
        new.replace(path)
        assert stored_digest(path) == stored_digest(path) == hashlib.sha256(contents).hexdigest()
