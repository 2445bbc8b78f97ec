import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref import InputError
from solvers.reading.documents import Documents
from tests.solvers.support import write

words = st.text(st.characters(codec="utf-8", exclude_characters="$(<"))
trees = st.recursive(words | st.none(), lambda x: st.lists(x, max_size=3) | st.dictionaries(words, x, max_size=3))


def load(folder, text):
    return Documents().load(write(folder / "a.yaml", text))


@given(tree=trees)
def test_reads_what_pyyaml_writes(tmp_path, tree):
    assert load(tmp_path, yaml.safe_dump({"tree": tree})) == {"tree": tree}


@given(text=st.text("ab:-[]{},&*!<$'\"|>?#% \n\t\x00", max_size=30))
def test_any_text_is_read_or_refused(tmp_path, text):
    try:
        assert isinstance(load(tmp_path, text), str | list | dict | None)
    except InputError as error:
        assert "a.yaml" in str(error)


def test_scalars_keep_their_source_text(tmp_path):
    assert load(tmp_path, "[no, 1.10, 010, 12:30, 1e-5, 2024-01-02, =, ~]") == [
        *["no", "1.10", "010", "12:30", "1e-5", "2024-01-02", "="],
        None,
    ]


def test_anchors_and_merges_agree_with_pyyaml(tmp_path):
    text = "a: &a {x: p, y: q}\nb: &b {x: r, z: s}\nc: {<<: [*a, *b], y: t}\nd: *b"
    assert load(tmp_path, text) == yaml.safe_load(text)


def test_include_is_stripped_text_relative_to_its_own_file(tmp_path):
    write(tmp_path / "sub" / "b.yaml", 'code: !include "c.py"\nkept: theirs')
    write(tmp_path / "sub" / "c.py", "\ufeff\r\n\r\na: [1]\r\nb\r\n")
    document = load(tmp_path, "x: {$ref: sub/b.yaml, kept: ours, extra: e}")
    assert document == {"x": {"code": "a: [1]\nb", "kept": "theirs", "extra": "e"}}
    assert (document["x"]["code"].path.name, document["x"]["code"].line) == ("c.py", 3)


def test_variables_expand_only_in_a_word_that_starts_with_one(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("WHO", "me")
    text = "[$WHO, '${WHO}/x', a$WHO, $WHO is, $5, $NOT_SET]"
    assert load(tmp_path, text) == ["me", "me/x", "a$WHO", "$WHO is", "$5", "$NOT_SET"]
    assert len(caplog.messages) == 1 and "$NOT_SET" in caplog.text


BOMB = "l0: &l0 [x, x]\n" + "".join(f"l{i + 1}: &l{i + 1} [*l{i}, *l{i}, *l{i}]\n" for i in range(30))
REFUSED = {
    "a: 1\na: 2": "a.yaml:2: the key 'a' is repeated",
    "a: !include gone.py": "a.yaml:1: no such file",
    "a: {$ref: 'https://example.com/b.yaml'}": "URLs",
    "a: {$ref: 'b.yaml#/x'}": "pointers",
    "$ref: a.yaml": "lead to itself",
    "a: &a [*a]": "lead to itself",
    "a: ((TODO))": "unfinished",
    "a: {{ sample.q }}": "needs quotes",
    'a: "\\ud800"': "half a character",
    "a: !!python/name:os.getcwd ''": "not supported",
    "a: b\n\tc: d": "a.yaml:2: not valid YAML",
    "[" * 5000: "nested more than 64",
    "#" * (2**20 + 1): "larger than",
    BOMB: "too large",
}


@pytest.mark.parametrize("text", REFUSED, ids=lambda text: repr(text[:24]))
def test_refusals_name_their_cause(tmp_path, text):
    with pytest.raises(InputError, match=REFUSED[text]):
        load(tmp_path, text)
