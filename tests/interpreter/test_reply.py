import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interpreter import Interpreter, LimitTokenScanner, Message, Statement
from interpreter.reply import Reply
from metalchat_ref import Tokenizer
from metalchat_ref.generation.chat import ChatTemplate
from metalchat_ref.generation.model import Model
from tests.interpreter.support import CALL, MULTIPLY, declaration, json_values, talking, with_multiply
from tests.scripted import CHATML, ScriptedTransformer, small_tokenizer
from tests.support import shared

BARE = CALL.removeprefix("<tool_call>").removesuffix("</tool_call>")


def framed(reply, parameters):
    chat = talking(reply)
    chat.declare_command(declaration("f", parameters), str)
    chat.write(Message("user", "Go."))
    return chat.command_scanner.scan(chat.read_text())


@pytest.mark.parametrize(
    "reply",
    [
        CALL,
        BARE,
        f"```json\n{BARE}\n```",
        "<|python_tag|>" + BARE.replace("arguments", "parameters"),
        f"One moment.\n<tool_call>\n{BARE}\n</tool_call>\n<tool_call>\n{BARE}\n</tool_call>",
        f"<tool_call>[{BARE}, {BARE}]</tool_call>",
        CALL.replace("6", "-6.5e3").replace("7", '"7"'),
        CALL.replace('"a": 6, "b": 7', '"b": 6, "a": 7'),
        "<tool_call>[]</tool_call>",
        'Example: {"name": "multiply"} is text',
    ],
)
def test_the_frame_leaves_a_good_reply_as_it_is(reply):
    pieces = []
    assert with_multiply(talking(reply)).read(pieces.append).content == reply == "".join(pieces)


@settings(max_examples=25)
@given(json_values)
def test_any_value_passes_through_the_frame(value):
    schema = {"type": "string"} if isinstance(value, str) else {}
    reply = json.dumps({"name": "f", "arguments": {"v": value, "w": 1}})
    assert framed(reply, {"v": schema, "w": {"type": "integer"}}) == [Statement("f", {"v": value, "w": 1})]


@pytest.mark.parametrize("arguments", [{}, {"unit": "C"}, {"loud": False, "unit": "F"}, {"city": "Oslo"}])
def test_the_model_decides_which_optional_keys_to_give(arguments):
    properties = {"city": {"type": "string"}, "unit": {"enum": ["C", "F"]}, "loud": {"type": "boolean"}}
    reply = json.dumps({"name": "f", "arguments": arguments})
    assert framed(reply, {"type": "object", "properties": properties}) == [Statement("f", arguments)]


@pytest.mark.parametrize(("parameters", "arguments"), [({}, {}), ({"type": "object"}, {"any": [1]})])
def test_a_command_may_take_nothing_or_anything(parameters, arguments):
    assert framed(json.dumps({"name": "f", "arguments": arguments}), parameters) == [Statement("f", arguments)]


@pytest.mark.parametrize("value", ["1,000", "6*7", "6 apples"])
def test_a_value_is_never_cut_down_to_a_valid_start(value):
    chat = with_multiply(talking(CALL.replace("7", value), "Sorry."))
    chat.exec()
    assert chat.calls == [] and "not valid JSON" in chat.messages[2].content


def test_a_result_that_the_model_makes_up_is_left_out():
    assert with_multiply(talking(CALL + "\nThe result is 43.")).read_text() == CALL


@pytest.mark.parametrize("family", ["byte-level", "space-first"])
def test_a_model_that_would_echo_the_declaration_is_held_to_the_frame(family):
    path = family == "space-first" and shared("models/TinyLlama-1.1B-Chat-v1.0/tokenizer.json")
    tokenizer = Tokenizer.from_file(path) if path else small_tokenizer()
    ids = {tokenizer.token_bytes(id): id for id in range(len(tokenizer))}

    def choose(history):
        """After `"a": ` it writes a digit; given the chance, it would write the declaration instead."""
        text = tokenizer.decode(history).rpartition("assistant\n")[2].lstrip()
        echo = "<tool_call>" + json.dumps(MULTIPLY)
        if text.endswith(('"a":', '"b":')):
            return ids[b" "]
        if text.endswith(('"a": ', '"b": ', "5")):
            return ids[b"}" if text.endswith("5") else b"5"]
        return ids[echo[len(text)].encode() if echo.startswith(text) else b"x"]

    model = Model(ScriptedTransformer(choose, len(tokenizer)), tokenizer, ChatTemplate(CHATML, tokenizer), ())
    chat = with_multiply(Interpreter(model))
    assert chat.command_scanner.scan(chat.read_text()) == [Statement("multiply", {"a": 5, "b": 5})]


@given(st.integers(1, 30), st.sampled_from(["length", "context", "stop"]))
@settings(max_examples=30)
def test_a_limit_may_fall_anywhere_in_a_call(limit, reason):
    call, prompt = CALL.replace("6", "123456789"), with_multiply(talking(""))
    room = len(prompt.fitting_prompt()) + (limit if reason == "context" else 99)
    chat = with_multiply(talking(call, context=room, max_tokens=limit if reason == "length" else 512))
    chat.set_token_scanner(LimitTokenScanner(limit // 2) if reason == "stop" else None)
    reply = chat.read()
    assert call.startswith(reply.content) and reply.finish_reason == reason
    assert reply.content == call or all(each.error for each in chat.command_scanner.scan(reply.content))


@settings(max_examples=20)
@given(st.integers(0, 6), st.integers(1, 9))
def test_the_model_goes_on_from_what_we_wrote_and_both_count_against_the_limit(ours, max_tokens):
    pieces = []
    model = talking("One two three four five six.").model
    prompt, tokenizer = model.encode([{"role": "user", "content": "Count."}]), model.tokenizer
    reply, ids = (
        Reply(model, prompt, pieces.append, {"max_tokens": max_tokens}),
        tokenizer.encode("One two three four five six."),
    )
    reply.write(tokenizer.decode(ids[:ours]))
    reply.generate()
    assert reply.text == "".join(pieces) == tokenizer.decode(ids[: max(ours, max_tokens)])
    assert reply.finish_reason == ("eos" if max_tokens > len(ids) else "length")
