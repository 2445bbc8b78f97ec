"""A small model that has opened a call soon loses its way in the JSON. So we write the frame, and ask it only for
what is underlined.

    {"name": "multiply", "arguments": {"a": 12135, "b": 9312}}
              --------    ---------     -   -----       ----
"""

import json
import re
from contextlib import closing, suppress
from string import digits
from typing import Any

from interpreter.calls import JsonCommandScanner
from interpreter.declarations import JSON, NOT_JSON
from interpreter.reply import Ended, Reply

TAG = "<tool_call>"
BODY = re.compile(r"(?P<list>\[\s*)?(?=[^\s\[\]])")  # after a wrapper; an empty list means "no call"
AFTER_VALUE = re.compile(r"\s*(,(?=\D)|\})")  # 1,000 must not pass for 1


class Frame:
    def __init__(self, reply: Reply, scanner: JsonCommandScanner) -> None:
        self.reply, self.scanner = reply, scanner
        self.write, self.choose = reply.write, reply.choose

    def generate(self) -> None:
        """The model writes freely until it opens a call. Then we take over."""
        with suppress(Ended), closing(self.reply.sample()) as pieces:
            for piece in pieces:
                text = self.reply.text + piece
                opening = self.scanner.opening.search(text)
                body = opening and (opening if opening["name"] else BODY.match(text, opening.end()))
                self.write(text[len(self.reply.text) : body.end() if body else None])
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
        self.reply.finish_reason = "stop"

    def another_tag(self) -> str:
        """After a call, the model may open the next. Anything else, such as a result that it makes up, is left out."""
        text = ""
        with closing(self.reply.sample()) as pieces:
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
            name = self.choose(*(f'{each}",' for each in self.scanner.declarations)).removesuffix('",')
            self.write(name + '"')
        self.write(', "')
        self.write(self.choose('arguments":', 'parameters":'))
        command = self.scanner.declarations[name]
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
        start = len(self.reply.text)
        if schema.get("type") == "string":
            self.write(' "')
        elif schema.get("type") in ("number", "integer"):  # not the digit itself: the model's token may hold several
            self.write(self.choose(" -", ' "', *(f" {digit}" for digit in digits)).rstrip(digits))
        return self.free_value(start)

    def free_value(self, start: int) -> bool:
        """The model writes on until the JSON that began at `start` is whole, and a comma or a brace has followed."""
        text = self.reply.text
        with closing(self.reply.sample()) as pieces:
            for piece in pieces:
                text += piece
                with suppress(*NOT_JSON):
                    _, end = JSON.raw_decode(text, len(text) - len(text[start:].lstrip()))
                    if after := AFTER_VALUE.match(text, end):
                        break
            else:
                self.write(text[len(self.reply.text) :])  # the command scanner will report it as malformed
                raise Ended
        self.write(text[len(self.reply.text) : end])
        return after[1] == ","
