import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interpreter import JsonCommandScanner, Statement
from tests.interpreter.support import MULTIPLY, declaration, json_values

scanner = JsonCommandScanner()
scanner.declare(json.dumps(MULTIPLY))
scanner.declare(json.dumps(declaration("f", {"a": {}})))

FORMS = [
    "@",
    "\n @ and so on",
    "```json\n@\n```",
    "```\n@```",
    "<|python_tag|>@",
    "<tool_call>@",
    "Let me see.\n<tool_call>\n@\n</tool_call>",
    "<tool_call>[@]</tool_call>",
]


@pytest.mark.parametrize("form", FORMS)
@given(json_values, st.sampled_from(["parameters", "arguments"]), st.sampled_from([None, 2]))
def test_any_value_survives_any_form_of_call(form, value, key, indent):
    call = json.dumps({"name": "f", key: {"a": value}}, indent=indent)
    assert scanner.scan(form.replace("@", call)) == [Statement("f", {"a": value})]


@pytest.mark.parametrize("value", [{"b": {"c": "x;}"}}, "</tool_call>", '<tool_call>{"name": "f"}'])
def test_braces_semicolons_and_tags_inside_a_call_are_data(value):
    call = json.dumps({"name": "f", "arguments": {"a": value}})
    assert scanner.scan(call) == scanner.scan(f"<tool_call>{call}</tool_call>") == [Statement("f", {"a": value})]


@pytest.mark.parametrize(
    "form",
    ["<tool_call>[@, @]</tool_call>", "<tool_call>@</tool_call>\n<tool_call>@</tool_call>", "<|python_tag|>@; @"],
)
def test_a_reply_may_hold_several_calls(form):
    assert scanner.scan(form.replace("@", '{"name": "f", "arguments": {"a": 1}}')) == [Statement("f", {"a": 1})] * 2


@pytest.mark.parametrize(
    "reply",
    [
        'Example: {"name":"Ada","arguments":{}}',
        '{"name": "Ada", "arguments": {}}',
        '{"name": "multiply_all", "arguments": {}}',
        'You could write {"name": "f", "arguments": {"a": 1}}',
        '{"age": 3, "name": "f"}',
        "<tool_call>[]</tool_call>",
        "",
    ],
)
def test_other_json_is_text(reply):
    assert scanner.scan(reply) == []


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ('<tool_call>{"name": "add"}</tool_call>', "no function is named add; there are: multiply, f"),
        ('<|python_tag|>{"name": ["f"]}', "no function is named"),
        ("<|python_tag|>print(1)", "not valid JSON"),
        ('{"name": "f", "arguments": {"a": 1', "not valid JSON"),
        ('{"name": "f", "arguments": {"a": NaN}}', "finite"),
        ('<tool_call>{"name": "f", "arguments": {"a": 1}}}</tool_call>', "followed by </tool_call>"),
        ('{"name": "f", "arguments": [1]}', "not of type 'object'"),
        (json.dumps(MULTIPLY), "not of type 'number'"),
        ("<tool_call>" + "[" * 10**6, "not valid JSON"),
        ("<tool_call>" + "9" * 10**6, "not valid JSON"),
    ],
    ids=lambda value: value[:30],
)
def test_a_malformed_call_is_reported(reply, cause):
    (statement,) = scanner.scan(reply)
    assert cause in statement.error


FRAGMENTS = ["<tool_call>", "</tool_call>", "<|python_tag|>", "```", '{"name": "multiply"', ', "arguments": ', "{", "}"]
FRAGMENTS += ['"a": ', '"b": ', '{"a": 1, "b": "2"}}', "[", "]", ",", ";", '"', "\\", "1", "null", " ", "\n", "\ud800"]


@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=4),
    st.lists(st.sampled_from(FRAGMENTS), max_size=4),
    st.integers(0, 70),
)
def test_a_damaged_call_never_raises_and_never_passes_bad_arguments(before, inside, at):
    call = '<tool_call>{"name": "multiply", "arguments": {"a": 1, "b": "2"}}</tool_call>'
    for statement in scanner.scan("".join([*before, call[:at], *inside, call[at:]])):
        types = {key: type(value) for key, value in statement.parameters.items()}
        assert statement.error or types == {"a": int, "b": int}
