"""Messages, from the many ways in which OpenAI's clients write them to the one that chat templates expect.

    {"role": "developer", "content": [{"type": "text", "text": "Hi"}]}   ->   {"role": "system", "content": "Hi"}

A template prints whatever it is given, a Python repr included, so whatever is not text is refused here.
Read `chat.py` next.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Required, Self, TypedDict, cast

from metalchat_ref.errors import InputError, error_context
from metalchat_ref.files import JSON, text_digest
from metalchat_ref.generation.thinking import CLOSE, OPEN

TEXT_PARTS = ("text", "input_text", "output_text")
NEVER_SHOWN = ("audio", "function_call", "refusal")


class ChatMessage(TypedDict, total=False):
    role: Required[str]
    content: JSON  # text, or a list of parts; a tool's result may be any JSON
    reasoning_content: str | None  # the thought before an assistant's answer
    tool_calls: list[JSON] | None
    tool_call_id: str
    name: str


class Verbatim(str):
    """Content that the model itself wrote: its control-token spellings are real control tokens.

    A model can also spell one out in ordinary tokens. So `control`, if given, lists where the real ones start.
    """

    control: Collection[int] | None

    def __new__(cls, text: str, control: Collection[int] | None = None) -> Self:
        verbatim = super().__new__(cls, text)
        verbatim.control = control
        return verbatim


class Instructions(str):
    """A system message of ours, not the user's. Where a template has no system role, it opens the first user turn."""


def join(*texts: str) -> Verbatim:
    """Texts end to end, each with its own control tokens, if it has any."""
    whole = ""
    control: list[int] = []
    for text in texts:
        if isinstance(text, Verbatim):
            starts = range(len(text)) if text.control is None else text.control
            control += [len(whole) + start for start in starts]
        whole += text
    return Verbatim(whole, set(control))


def normalize(messages: Sequence[ChatMessage], template_words: Collection[str] = ()) -> list[ChatMessage]:
    """Each message with text as its content, and objects as the arguments of its calls."""
    if not isinstance(messages, list | tuple) or not messages:
        raise InputError('a chat is a list of one or more messages, each {"role": ..., "content": ...}')
    normal = []
    for number, message in enumerate(messages, 1):
        if not isinstance(message, Mapping) or not isinstance(message.get("role"), str):
            raise InputError(f'message {number} has no role: a message is {{"role": ..., "content": ...}}')
        if message.get("content") is None and not (message.get("tool_calls") or message.get("reasoning_content")):
            raise InputError(f"message {number} has no content")
        with error_context(f"message {number}"):
            normal.append(_normalize(message, template_words))
    return normal


def _normalize(given: Mapping[str, JSON], template_words: Collection[str]) -> ChatMessage:
    message = {key: value for key, value in given.items() if value not in (None, [])}  # clients send these back
    for key in NEVER_SHOWN:
        if message.get(key):
            raise InputError(f"its {key} cannot be shown to the model")
    if message["role"] == "developer":
        message["role"] = "system"
    if "tool_calls" in message:
        message["tool_calls"] = [_tool_call(call) for call in _list("tool_calls", message["tool_calls"])]
    if "tool_call_id" in message:
        message["tool_call_id"] = _call_id(message["tool_call_id"])

    content = given.get("content")
    if message["role"] == "tool" and _is_data(content):
        # Llama's template asks whether a result "is mapping", and writes JSON. The others would write a repr.
        is_written = "mapping" in template_words and isinstance(content, dict | list)
        message["content"] = content if is_written else _json_text(content)
    else:
        message["content"] = _text(content)

    if message.get("reasoning_content") and "reasoning_content" not in template_words:
        thought = _text(message.pop("reasoning_content"))
        message["content"] = join(Verbatim(f"{OPEN}\n"), thought, Verbatim(f"\n{CLOSE}\n\n"), message["content"])
    return cast(ChatMessage, message)


def _is_data(content: JSON) -> bool:
    """Neither text nor a list of parts."""
    if isinstance(content, list) and content:
        return not all(isinstance(part, dict) and "type" in part for part in content)
    return not isinstance(content, str)


def _text(content: JSON) -> str:
    if isinstance(content, str):
        return content
    texts = []
    for part in _list("content", [] if content is None else content):
        kind = part.get("type") if isinstance(part, Mapping) else type(part).__name__
        if kind not in TEXT_PARTS or not isinstance(part.get("text"), str):
            raise InputError(f'a part of type {kind!r} cannot be shown: a part is {{"type": "text", "text": ...}}')
        texts.append(part["text"])
    return "".join(texts)


def _tool_call(call: JSON) -> dict[str, JSON]:
    function = call.get("function", call) if isinstance(call, Mapping) else None
    if not isinstance(function, Mapping) or not isinstance(function.get("name"), str):
        raise InputError('a tool call is {"function": {"name": ..., "arguments": ...}}')
    arguments = function.get("arguments") or {}
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError) as error:
            raise InputError(f"the arguments of {function['name']} are not JSON: {error}") from None
    normal = {"type": "function", "function": {"name": function["name"], "arguments": arguments}}
    if call.get("id"):
        normal["id"] = _call_id(call["id"])
    return normal


def _call_id(id: object) -> str:
    """An id only pairs a call with its result. Mistral's templates insist on nine letters or digits."""
    if isinstance(id, str) and re.fullmatch("[a-zA-Z0-9]{9}", id):
        return id
    return text_digest(ascii(id))[:9]


def _list(key: str, value: JSON) -> Sequence[JSON]:
    if not isinstance(value, list | tuple):
        raise InputError(f"its {key} cannot be of type {type(value).__name__}")
    return value


def _json_text(value: JSON) -> str:
    try:
        return json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"its content is not text or JSON: {error}") from None
