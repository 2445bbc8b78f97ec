import json
import random
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interpreter import Interpreter, LimitTokenScanner, Message, Statement
from metalchat_ref import Tokenizer, load
from metalchat_ref.generation.chat import ChatTemplate
from metalchat_ref.generation.model import Model
from tests.interpreter.support import CALL, MULTIPLY, declaration, json_values, talking, with_multiply
from tests.scripted import CHATML, ScriptedTransformer, small_tokenizer
from tests.support import SMALL_MODEL, shared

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
        '{"name": "Ada", "age": 36}',
        "struct {int a;};",
        f"{BARE}; {BARE}",
        f"<|python_tag|>{BARE}; {BARE}",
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


def test_open_arguments_arrive_also_beside_named_ones():
    parameters = {"properties": {"size": {"type": "integer"}}, "additionalProperties": {"type": "string"}}
    for arguments in {"colour": "red"}, {"colour": "red", "size": 2, "sizes": "all"}:
        assert framed(json.dumps({"name": "f", "arguments": arguments}), parameters) == [Statement("f", arguments)]


@pytest.mark.parametrize("frame", [True, False])
@pytest.mark.parametrize(("key", "result"), [("limit", "tea 10 en"), ("language", "tea 10 en"), ("q", "Error")])
def test_null_for_an_optional_argument_leaves_it_out(frame, key, result):
    chat = talking(json.dumps({"name": "find", "arguments": {"q": "tea", key: None}}), "Done.", frame=frame)

    @chat.command
    def find(q: str, limit: int = 10, language: str = "en"):
        """Find."""
        return f"{q} {limit} {language}"

    chat.write(Message("user", "Go."))
    chat.exec()
    assert result in chat.messages[2].content


def test_what_the_frame_cannot_enforce_is_still_checked():
    parameters = {"code": {"type": "string", "pattern": "^[A-Z]+$"}}
    assert framed('{"name": "f", "arguments": {"code": "AB"}}', parameters) == [Statement("f", {"code": "AB"})]
    assert "does not match" in framed('{"name": "f", "arguments": {"code": "ab"}}', parameters)[0].error


def insisting(text, then):
    """A model that writes `text` and, once that is denied it, whichever of `then` it may."""
    chat = talking(text, "Sorry.", max_tokens=60)
    forward, tokenizer = chat.model.transformer.forward, chat.model.tokenizer

    def with_second_thoughts(batch, cache):
        logits = forward(batch, cache)
        logits[:, [tokenizer.encode(piece)[0] for piece in then]] += np.arange(len(then), 0, -1)
        return logits

    chat.model.transformer.forward = with_second_thoughts
    return chat


@pytest.mark.parametrize("number", ["6", "7"])
@pytest.mark.parametrize("value", ["1,000", "6*7", "6 * 7"])
def test_a_value_is_never_cut_down_to_a_valid_start(number, value):
    closing = ["}}", "</", "tool", "_", "call", ">", ",", "2", '":', "b", ' "']
    chat = with_multiply(insisting(CALL.replace(number, value), closing))
    chat.exec()
    assert chat.calls == [] and "is not valid JSON: write a plain number" in chat.messages[2].content
    assert chat.command_scanner.scan(chat.messages[1].content)[0].error  # so a caller of `read` is safe too


@pytest.mark.parametrize("value", ['"say "hi" now"', "['a']", "007", r'"C:\Users\me.txt"', '"a\nb"'])
def test_a_framed_call_is_valid_json_whatever_the_model_tries(value):
    chat = insisting('{"name": "f", "arguments": {"v": ' + value + "}}", ['"}', "}", "]"])
    chat.declare_command(declaration("f", {"v": {}}), str)
    chat.write(Message("user", "Go."))
    assert json.loads(chat.read_text())["arguments"].keys() == {"v"}


@settings(max_examples=10)
@given(st.integers())
def test_a_model_that_writes_at_random_inside_a_call_still_ends_it_validly(seed):
    likely = small_tokenizer().encode('"}, "a":1]') + small_tokenizer().encode(",1}")  # a quote alone ends no string

    def scramble(candidates):
        chance = random.Random(f"{seed} {len(candidates.history)}")
        if candidates.logits.max() > 0 and len(candidates.ids) > 40_000:
            return candidates  # the script, or the end of it
        logits = np.random.default_rng(chance.getrandbits(32)).random(len(candidates.ids), np.float32)
        return candidates._replace(logits=logits + np.isin(candidates.ids, likely) * chance.random())

    chat = with_multiply(talking("<tool_call>", sampler=scramble))
    reply = chat.read()
    assert reply.finish_reason == "stop"
    assert all(json.loads(call) is not None for call in re.findall("<tool_call>(.*?)</tool_call>", reply.content, re.S))


@pytest.mark.parametrize("made_up", ["\nThe result is 43.", "\n<tool_response>43</tool_response>", "<b>43</b>"])
def test_a_result_that_the_model_makes_up_is_left_out(made_up):
    pieces = []
    assert with_multiply(talking(CALL + made_up)).read(pieces.append).content == CALL == "".join(pieces)


def test_the_model_keeps_its_own_token_at_the_start_of_a_string():
    chat = Interpreter(load(SMALL_MODEL), max_tokens=40)

    @chat.command
    def read_file(path: str):
        """Read a file."""

    chat.write(Message("user", "Read a file: /etc/hosts"))
    assert chat.command_scanner.scan(chat.read_text()) == [Statement("read_file", {"path": "/etc/hosts"})]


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
@settings(max_examples=15)
def test_a_limit_may_fall_anywhere_in_a_call(limit, reason):
    call, prompt = CALL.replace("6", "123456789"), with_multiply(talking(""))
    room = len(prompt.fitting_prompt().ids) + (limit if reason == "context" else 99)
    chat = with_multiply(talking(call, context=room, max_tokens=limit if reason == "length" else 512))
    chat.set_token_scanner(LimitTokenScanner(limit // 2) if reason == "stop" else None)
    reply = chat.read()
    assert call.startswith(reply.content) and reply.finish_reason == reason
    assert reply.content == call or all(each.error for each in chat.command_scanner.scan(reply.content))


@pytest.mark.parametrize("value", [r"C:\Users\me.txt", r"C:\users", "a\n\tb", r"\d+\.\w"])
def test_a_string_that_is_left_unescaped_keeps_its_value(value):
    chat = talking('<tool_call>\n{"name": "f", "arguments": {"v": "' + value + '"}}\n</tool_call>')
    chat.declare_command(declaration("f", {"v": {"type": "string"}}), str)
    chat.write(Message("user", "Go."))
    assert json.loads(chat.read_text().split("\n")[1])["arguments"] == {"v": value}


STRINGS = ['say "hi" now', 'say "hi"', 'print("a", "b")', '5" wide', "agent 007", ""]
NUMBERS = {"007": 7, "-07.50": -7.5, "100": 100, "0.007": 0.007, "00": 0, "1e-05": 1e-5, "[07, 08]": [7, 8]}


@pytest.mark.parametrize(("written", "value"), [*((f'"{text}"', text) for text in STRINGS), *NUMBERS.items()])
def test_inner_quotes_and_leading_zeros_do_not_change_a_value(written, value):
    chat = insisting('{"name": "f", "arguments": {"v": ' + written + ', "w": "x"}}', ['"}', "}", "]"])
    chat.declare_command(declaration("f", {"v": {}, "w": {}}), str)
    chat.write(Message("user", "Go."))
    assert json.loads(chat.read_text())["arguments"] == {"v": value, "w": "x"}


@pytest.mark.parametrize("rest", ["}}", ', "w": "x"}}'])
@pytest.mark.parametrize(
    "value",
    ['open("/etc/hosts")', 'split(",")', 'it is 5".', '5", or so', 'echo "$HOME"', 'x = ""', 'a "(' + "long " * 50],
)
def test_a_string_is_never_cut_at_a_quote_before_punctuation(value, rest):
    chat = insisting('{"name": "f", "arguments": {"v": "' + value + '"' + rest, ['"}', "}", '":', "w", "1"])
    chat.declare_command(declaration("f", {"v": {"type": "string"}, "w": {"default": ""}}), str)
    chat.write(Message("user", "Go."))
    [statement] = chat.command_scanner.scan(chat.read_text())
    assert "not valid JSON" in statement.error and value[:20] in chat.messages[-1].content.replace("\\", "")


@pytest.mark.parametrize("rest", ["", ")", "</tool_call>", ', "unit": "C"}}', '}, "id": "1"}', '}} I said "Oslo".'])
def test_a_slip_after_a_whole_string_is_still_mended(rest):
    closing = ['"}', "}", "</", "tool", "_", "call", ">", '":', "w", "1"]
    chat = insisting('<tool_call>{"name": "f", "arguments": {"v": "Oslo"' + rest, closing)
    chat.declare_command(declaration("f", {"v": {"type": "string"}, "w": {"default": ""}}), str)
    chat.write(Message("user", "Go."))
    [statement] = chat.command_scanner.scan(chat.read_text())
    assert (statement.parameters["v"], statement.error) == ("Oslo", "")


def test_a_string_that_is_too_long_is_an_error_and_is_not_cut_to_fit():
    [statement] = framed('{"name": "f", "arguments": {"v": "Lisbon"}}', {"v": {"type": "string", "maxLength": 3}})
    assert "'Lisbon' is too long" in statement.error


def test_a_lone_inner_quote_does_not_pull_the_calls_end_into_the_string():
    chat = insisting('{"name": "f", "arguments": {"v": "a 2"x4 plank"}}', ['"}', "}"])
    chat.declare_command(declaration("f", {"v": {"type": "string"}}), str)
    chat.write(Message("user", "Go."))
    [statement] = chat.command_scanner.scan(chat.read_text())
    assert "not valid JSON" in statement.error
