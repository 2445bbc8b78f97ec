import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref import InputError
from metalchat_ref.usercode import run_file


@given(st.text(), st.sampled_from(["utf-8", "utf-8-sig"]), st.sampled_from(["\n", "\r\n"]))
def test_each_edit_is_seen_at_once_however_it_was_saved(tmp_path_factory, value, encoding, newline):
    file = tmp_path_factory.getbasetemp() / "my kernels.py"
    file.write_text(f"# é\nvalue = {value!r}\n", encoding, newline=newline)
    assert run_file(file)["value"] == value


def test_files_of_one_name_stay_apart_and_neither_is_main(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        code = "from __future__ import annotations\nimport dataclasses\n@dataclasses.dataclass\nclass Mine:\n"
        (tmp_path / name / "json.py").write_text(f"{code}    x: str = {name!r}\n")
    first, second = (run_file(tmp_path / name / "json.py") for name in "ab")
    assert (first["Mine"]().x, second["Mine"]().x) == ("a", "b")
    assert len({first["__name__"], second["__name__"], "json", "__main__"}) == 4


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (b"def f():\n    return 1 / 0\nf()", "mine.py:2: ZeroDivisionError"),
        (b"import json\njson.loads('')", "mine.py:2: JSONDecodeError"),
        (b"x = 1\ndef f(:", "SyntaxError.*line 2"),
        (b"x = '\xe9'", "mine.py:1: this is not UTF-8"),
        (b"import sys\nsys.exit()", "mine.py:2: SystemExit"),
    ],
)
def test_a_fault_in_the_file_is_one_message_with_its_place(tmp_path, code, message):
    (tmp_path / "mine.py").write_bytes(code)
    with pytest.raises(InputError, match=message):
        run_file(tmp_path / "mine.py")


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in tmp_path, tmp_path / "absent.py":
        with pytest.raises(InputError, match=f"{path.name}: no such file"):
            run_file(path)


def test_a_file_can_import_its_neighbour(tmp_path):
    (tmp_path / "my_neighbour.py").write_text("value = 7\n")
    (tmp_path / "mine.py").write_text("from my_neighbour import value\n")
    assert run_file(tmp_path / "mine.py")["value"] == 7
