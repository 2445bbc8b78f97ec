import enum
import json

from hypothesis import given
from hypothesis import strategies as st

from interpreter import JsonCommandScanner
from interpreter.declarations import Declaration, from_function
from interpreter.prompting import examples
from tests.interpreter.support import declaration

TYPES = [{"type": kind} for kind in ("string", "number", "integer", "boolean", "array", "object")]
schemas = st.sampled_from([*TYPES, {}, {"enum": ["x", 2]}, {"type": ["integer", "null"], "default": None}])


@given(st.dictionaries(st.sampled_from("abcd"), schemas))
def test_the_examples_alternate_and_their_one_call_is_valid(parameters):
    scanner = JsonCommandScanner()
    scanner.declare(json.dumps(declaration("f", parameters)))
    turns = examples(scanner.declarations.values())
    (call,) = [statement for turn in turns for statement in scanner.scan(turn["content"])]
    assert (call.error, call.parameters.keys()) == ("", parameters.keys())
    assert [turn["role"] for turn in turns] == ["user", "assistant"] * 3


def test_an_example_shows_a_functions_summary_and_a_real_member_of_its_enum():
    def order(size: enum.Enum("Size", {"SMALL": "small"})):
        """Order a pizza.

        It comes within the hour.
        """

    turns = examples([Declaration(json.dumps(from_function(order)[0]))])
    assert turns[2]["content"] == "Order a pizza: small" and '{"size": "small"}' in turns[3]["content"]
