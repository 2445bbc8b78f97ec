import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalchat_ref import InputError
from solvers.reading.config import Parameter, resolve, substitute
from solvers.reading.documents import Located

fragments = st.lists(st.sampled_from(["<<", ">>", " ", "config.", "config", "a", "b", "\\1", "\n", "<", "-"])).map(
    "".join
)


def value_of(text, **declaration):
    return resolve([Parameter(key="x", **declaration)], {"x": text})["x"]


@pytest.mark.parametrize(
    ("declaration", "text", "value"),
    [
        ({"type": "string"}, "010", "010"),
        ({"type": "int", "min": 1}, "010", 10),
        ({"type": "float"}, "1e-5", 1e-5),
        ({"type": "boolean"}, "no", False),
        ({"type": "int", "nullable": True}, "null", None),
        ({"type": "list", "dtype": "integer"}, "1, 2", [1, 2]),
        ({"type": "list"}, '["a,b"]', ["a,b"]),
        ({"type": "dict", "value_dtype": "float"}, '{"a": 1}', {"a": 1.0}),
        ({"type": "categorical", "allowed_values": ["a", "b"], "multiple": True}, "a,b", ["a", "b"]),
    ],
)
def test_text_is_read_by_its_declared_type(declaration, text, value):
    assert repr(value_of(text, **declaration)) == repr(value)


@pytest.mark.parametrize(
    ("declaration", "text"),
    [
        ({"type": "int"}, "1.5"),
        ({"type": "int", "max": 3}, "4"),
        ({"type": "float"}, "nan"),
        ({"type": "boolean"}, "maybe"),
        ({"type": "dict"}, "{a"),
        ({"type": "categorical", "allowed_values": ["a"]}, "b"),
        ({"type": "string"}, None),
    ],
)
def test_a_wrong_value_names_its_key(declaration, text):
    with pytest.raises(InputError, match="config 'x'"):
        value_of(text, **declaration)


def test_an_unknown_key_lists_the_valid_ones():
    with pytest.raises(InputError, match="'y'; the valid keys are 'x'"):
        resolve([Parameter(type="int", key="x")], {"y": 1})


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("<<config.flag>> and << config.list >>", "True and [1]"),
        ("<< config.list >>", [1]),
        ("1 << config_bits >> 2", "1 << config_bits >> 2"),
        ("{{ sample.<< config.column >> }}", "{{ sample['Best Answer'] }}"),
    ],
)
def test_placeholders(text, filled):
    assert substitute(Located(text), {"flag": True, "list": [1], "column": "Best Answer"}) == filled


@given(before=st.text("ab <>\n"), value=fragments, after=st.text("ab <>\n"))
def test_a_value_is_inserted_once_and_verbatim(before, value, after):
    assert substitute(Located(f"{before}<< config.a >>{after}"), {"a": value}) == before + value + after


@given(fragments)
def test_any_text_is_filled_or_refused(text):
    try:
        assert substitute(Located(text), {"a": "#"}).count("#") <= text.count("config.a")
    except InputError as error:
        assert "is not declared" in str(error)
