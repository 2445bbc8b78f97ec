"""One reply, written in turns by the model and by us.

A small model that has opened a call soon loses its way in the JSON. So we write the frame, and ask it only for what is
underlined. Each question is a new request for the prompt and the reply so far, which the prefix cache makes cheap.

    {"name": "multiply", "arguments": {"a": 12135, "b": 9312}}
              --------    ---------     -   -----       ----
"""

import json
import re
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from string import digits
from typing import Any

from interpreter.calls import JsonCommandScanner
from interpreter.declarations import JSON, NOT_JSON, Declaration
from metalchat_ref.generation.model import Model

TAG = "<tool_call>"
BODY = re.compile(r"(?P<list>\[\s*)?(?=[^\s\[\]])")  # after a wrapper; an empty list means "no call"
AFTER_VALUE = re.compile(r"\s*(,(?=\D)|\})")  # 1,000 must not pass for 1


class Ended(Exception):
    """The model, a token scanner or a limit ended the reply in the middle of a call."""


class Reply:
    def __init__(self, model: Model, prompt: list[int], sink: Callable[[str], Any], options: dict[str, Any]) -> None:
        self.model, self.prompt, self.sink, self.options = model, prompt, sink, options
        self.text, self.finish_reason = "", "stop"
        self.commands: dict[str, Declaration] = {}

    def write(self, text: str) -> None:
        self.text += text
        self.sink(text)

    def sample(self, needed: int = 1, **options: Any) -> Generator[str, None, None]:
        """The model's continuation, in pieces that are not yet part of the reply. It needs room for `needed` tokens."""
        ids = self.prompt + self.model.tokenizer.encode(self.text, allow_special=True)
        budget = self.options["max_tokens"] + len(self.prompt) - len(ids)
        if self.text and min(budget, self.model.transformer.context - len(ids)) < needed:
            self.finish_reason = "length" if budget < needed else "context"
            raise Ended
        request = self.model.submit(ids, **self.options | {"max_tokens": budget} | options)
        yield from self.model.follow(request)
        self.finish_reason = request.result().finish_reason

    def choose(self, *choices: str) -> str:
        """Choices end where tokens do, as in `name",`: a model hardly ever writes that quote as a token of its own."""
        if len(choices) == 1:
            return choices[0]
        tokenizer = self.model.tokenizer  # some, like Llama 2's, put a space before whatever they encode
        space = " " if tokenizer.token_bytes(tokenizer.encode("a")[0]).startswith(b" ") else ""
        asked = {choice.removeprefix(space): choice for choice in choices}
        longest = max(len(tokenizer.encode(choice)) for choice in asked)
        return asked["".join(self.sample(longest, choices=list(asked), scanner=None, stop=None))]

    def generate(self, scanner: JsonCommandScanner | None = None) -> None:
        """The model writes freely. If it opens a call that `scanner` knows, we take over."""
        self.commands, pattern = (scanner.declarations, scanner.opening) if scanner else ({}, None)
        with suppress(Ended), closing(self.sample()) as pieces:
            for piece in pieces:
                text = self.text + piece
                opening = pattern.search(text) if pattern else None
                body = opening and (opening if opening["name"] else BODY.match(text, opening.end()))
                self.write(text[len(self.text) : body.end() if body else None])
                if opening and body:
                    pieces.close()
                    self.calls(opening, listed=body.lastgroup == "list")

    def calls(self, opening: re.Match, listed: bool) -> None:
        """One call or several, and the end of whatever the model opened them with."""
        self.call(opening["name"])
        while listed and self.choose(",", "]", "]</") == ",":
            self.write(", ")
            self.call()
        if listed:
            self.write("]")
        if opening["fence"]:
            self.write("\n```")
        if opening["wrapper"] == TAG:
            space = opening[0].removeprefix(TAG)  # as the model left it after the tag
            self.write(space + "</tool_call>")
            while not listed and (tag := self.another_tag()):
                self.write(tag + space)
                self.call()
                self.write(space + "</tool_call>")
        self.finish_reason = "stop"

    def another_tag(self) -> str:
        """After a call, the model may open the next. Anything else, such as a result that it makes up, is left out."""
        text = ""
        with closing(self.sample()) as pieces:
            for piece in pieces:
                text += piece
                if text.lstrip().startswith(TAG):
                    return text.partition(TAG)[0] + TAG
                if not TAG.startswith(text.lstrip()):
                    break
        return ""

    def call(self, name: str | None = None) -> None:
        if name is None:
            self.write('{"name": "')
            name = self.choose(*(f'{each}",' for each in self.commands)).removesuffix('",')
            self.write(name + '"')
        self.write(', "')
        self.write(self.choose('arguments":', 'parameters":'))
        command = self.commands[name]
        if "properties" in command.schema:
            self.arguments(dict(command.properties), set(command.schema.get("required", ())))
        else:
            self.value(command.schema)
        self.write("}")

    def arguments(self, unused: dict[str, Any], required: set[str]) -> None:
        more = bool(unused) and (bool(required) or self.choose(' {"', " {}", " {}}") == ' {"')
        self.write(" {")
        separator = '"'
        while unused and (more or required & unused.keys()):
            self.write(separator)
            keys = {json.dumps(key, ensure_ascii=False)[1:] + ":": key for key in unused}
            self.write(choice := self.choose(*keys))
            more, separator = self.value(unused.pop(keys[choice])), ', "'
        self.write("}")

    def value(self, schema: dict[str, Any]) -> bool:
        """Have the model fill in one value. Returns whether it would go on to another key."""
        listed = [True, False] if schema.get("type") == "boolean" else schema.get("enum", ())
        if values := [" " + json.dumps(each, ensure_ascii=False) for each in listed]:
            choices = {value + end: value for value in values for end in (",", "}}")}
            self.write(choices[choice := self.choose(*choices)])
            return choice.endswith(",")
        start = len(self.text)
        if schema.get("type") == "string":
            self.write(' "')
        elif schema.get("type") in ("number", "integer"):  # not the digit itself: the model's token may hold several
            self.write(self.choose(" -", ' "', *(f" {digit}" for digit in digits)).rstrip(digits))
        return self.free_value(start)

    def free_value(self, start: int) -> bool:
        """The model writes on until the JSON that began at `start` is whole, and a comma or a brace has followed."""
        text = self.text
        with closing(self.sample()) as pieces:
            for piece in pieces:
                text += piece
                with suppress(*NOT_JSON):
                    _, end = JSON.raw_decode(text, len(text) - len(text[start:].lstrip()))
                    if after := AFTER_VALUE.match(text, end):
                        break
            else:
                self.write(text[len(self.text) :])  # the command scanner will report it as malformed
                raise Ended
        self.write(text[len(self.text) : end])
        return after[1] == ","
