import enum
import json
from dataclasses import dataclass
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from interpreter import Statement
from interpreter.declarations import Declaration, from_function
from metalchat_ref import InputError
from tests.interpreter.support import MULTIPLY, declaration, json_values


def declare(parameters):
    return Declaration(json.dumps(declaration("f", parameters)))


NUMBERS = MULTIPLY["parameters"]


@pytest.mark.parametrize("parameters", [NUMBERS, {"type": "object", "properties": NUMBERS, "required": ["a", "b"]}])
def test_both_shapes_coerce_and_validate(parameters):
    assert declare(parameters).check({"a": "12135", "b": 9.5}) == {"a": 12135, "b": 9.5}
    with pytest.raises(ValueError, match="'b' is a required"):
        declare(parameters).check({"a": 1})
    for bad in ("twelve", "NaN", "1e999", True, None, "1,000"):
        with pytest.raises(ValueError, match="f.b: .* is not of type 'number'"):
            declare(parameters).check({"a": 1, "b": bad})


@pytest.mark.parametrize("name", ["type", "properties", "required"])
def test_a_flat_parameter_may_be_named_like_a_keyword(name):
    assert declare({name: {"type": "integer"}}).check({name: "1"}) == {name: 1}


def test_a_flat_map_requires_what_has_no_default_and_allows_nothing_else():
    flat = declare({"a": {"type": "string"}, "b": {"type": "integer", "default": 1}})
    assert flat.check({"a": "x"}) == {"a": "x"}
    with pytest.raises(ValueError, match="'c' was unexpected"):
        flat.check({"a": "x", "c": 1})


@pytest.mark.parametrize(
    ("schema", "sent", "want"),
    [
        ({"type": "string"}, "12", "12"),
        ({"type": "string"}, 90210, "90210"),
        ({"type": ["string", "number"]}, "12", "12"),
        ({"type": "boolean"}, "False", False),
        ({"enum": [1, 2]}, "2", 2),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, "7", 7),
        ({"type": "array", "items": {"type": "integer"}}, '["1", 2]', [1, 2]),
    ],
)
def test_only_a_mistyped_value_is_converted(schema, sent, want):
    assert repr(declare({"v": schema}).check({"v": sent})) == repr({"v": want})


@given(st.integers() | st.floats(allow_nan=False, allow_infinity=False))
def test_a_quoted_number_arrives_exactly_even_in_quoted_arguments(number):
    assert declare({"v": {"type": "number"}}).check(json.dumps({"v": str(number)})) == {"v": number}


@given(json_values)
def test_any_value_is_refused_or_ends_up_valid(value):
    schema = {
        "anyOf": [
            {"type": "array", "items": {"type": "integer"}},
            {"additionalProperties": {"type": "string"}, "type": "object"},
        ]
    }
    try:
        got = declare({"v": schema}).check({"v": value})["v"]
    except ValueError as error:
        assert str(error).startswith("f")
    else:
        assert all(isinstance(x, str) for x in got.values()) if isinstance(got, dict) else all(x == int(x) for x in got)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{'name': 1}", "not JSON"),
        (json.dumps(MULTIPLY | {"type": "tool"}), "'function' was expected"),
        (json.dumps(MULTIPLY | {"name": 'a"b'}), "name"),
        (json.dumps({"name": "f", "type": "function", "parameters": {}}), "'description' is a required"),
        (json.dumps(declaration("f", {"a": {"type": "int"}})), "a.type"),
        (json.dumps(declaration("f", {"type": "array"})), "parameters.type"),
    ],
)
def test_a_bad_declaration_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Declaration(text)


def test_a_reference_to_a_file_is_not_followed(tmp_path):
    (tmp_path / "any.json").write_text("{}")
    with pytest.raises(Exception, match="Unresolvable.*any.json"):
        declare({"v": {"$ref": (tmp_path / "any.json").as_uri()}}).check({"v": 1})


def test_a_typed_function_gets_values_of_its_own_types():
    class Colour(enum.Enum):
        RED = "red"

    @dataclass
    class Point:
        x: int

    def paint(at: Point, colour: Colour, size: Literal[1, 2] = 1, title: str | None = None):
        """Paint a dot."""
        return at, colour, size, title

    fields, handler = from_function(paint)
    assert (fields["name"], fields["description"]) == ("paint", "Paint a dot.")
    parameters = Declaration(json.dumps(fields)).check({"at": {"x": "3"}, "colour": "red", "title": "t"})
    assert handler(Statement("paint", parameters)) == (Point(3), Colour.RED, 1, "t")


def test_a_function_that_cannot_be_a_command_is_refused():
    def undocumented(a: int): ...

    def positional(*a: int):
        """Doc."""

    async def later(a: int):
        """Doc."""

    def opaque(a: Declaration):
        """Doc."""

    for function in (undocumented, positional, later, opaque):
        with pytest.raises(InputError, match=function.__name__):
            from_function(function)
