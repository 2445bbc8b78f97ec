"""One reply, written in turns by the model and by us.

A small model knows when to call a command, but loses its way in the JSON. So once it opens a call we write the frame,
and ask it only for what is underlined:

    {"name": "multiply", "arguments": {"a": 12135, "b": 9312}}
              --------                  -   -----       ----

Each question is a new request for the prompt and the reply so far; the engine's prefix cache makes that cheap.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from interpreter.calls import JsonCommandScanner
from interpreter.declarations import JSON, NOT_JSON

if TYPE_CHECKING:
    from metalchat_ref.generation.model import Model

BODY = re.compile(r"(?P<list>\[\s*)?(?=[^\s\[\]])")  # after a wrapper; an empty list means "no call"
AFTER_VALUE = re.compile(r"\s*(,(?=\D)|\})")  # 1,000 must not pass for 1


class Ended(Exception):
    """The model, a scanner or a limit ended the reply."""


class Reply:
    def __init__(self, model: "Model", prompt: list[int], sink: Callable[[str], Any], options: dict[str, Any]) -> None:
        self.model, self.prompt, self.sink, self.options = model, prompt, sink, options
        self.text, self.finish_reason = "", "stop"

    def write(self, text: str) -> None:
        self.text += text
        self.sink(text)

    def sample(self, **options: Any) -> Iterator[str]:
        """Pieces of the model's continuation, which are not yet part of the reply."""
        written = self.model.tokenizer.encode(self.text, allow_special=True)
        budget = self.options["max_tokens"] - len(written)
        if written and (budget < 1 or len(self.prompt + written) >= self.model.transformer.context):
            self.finish_reason = "length" if budget < 1 else "context"
            raise Ended
        request = self.model.submit(self.prompt + written, **{**self.options, "max_tokens": budget, **options})
        yield from self.model.follow(request)
        self.finish_reason = request.result().finish_reason

    def choose(self, choices: list[str]) -> str:
        choice = choices[0] if len(choices) == 1 else "".join(self.sample(choices=choices, scanner=None, stop=()))
        if choice not in choices:
            raise Ended
        return choice

    def generate(self, frame: JsonCommandScanner | None) -> None:
        """The model writes freely; if it opens a call, and there is a `frame`, we take over."""
        with suppress(Ended), closing(self.sample()) as pieces:
            for piece in pieces:
                text = self.text + piece
                opening = frame.opening.search(text) if frame else None
                body = opening and (opening if opening["named"] else BODY.match(text, opening.end()))
                self.write(text[len(self.text) : body.end() if body else None])
                if frame and opening and body:
                    pieces.close()
                    return self.calls(frame, opening, listed=body.lastgroup == "list")
        return None

    def calls(self, frame: JsonCommandScanner, opening: re.Match, listed: bool) -> None:
        tagged = opening["wrapper"] == "<tool_call>"
        self.call(frame, opening["name"])
        while listed and self.choose([", ", "]"]) == ", ":
            self.write(", ")
            self.call(frame)
        self.write("]" * listed + ("\n```" if opening["fence"] else ""))
        if tagged:
            self.write(opening[0].removeprefix("<tool_call>") + "</tool_call>")  # spaced as the model opened it
        self.finish_reason = "stop"

    def call(self, frame: JsonCommandScanner, name: str | None = None) -> None:
        if name is None:
            self.write('{"name": "')
            self.write(self.choose([f'{each}",' for each in frame.declarations]).removesuffix(","))
            name = self.text.rsplit('"', 2)[1]
        self.write(', "arguments":')
        schema = frame.declarations[name].schema
        if "properties" in schema:
            self.arguments(dict(schema["properties"]), set(schema.get("required", ())))
        else:
            self.value(schema)
        self.write("}")

    def arguments(self, unused: dict[str, Any], required: set[str]) -> None:
        more = bool(unused) and (bool(required) or self.choose([' {"', " {}"]) == ' {"')
        self.write(" {")
        separator = ""
        while unused and (more or required & unused.keys()):
            self.write(separator + '"')
            keys = {json.dumps(key, ensure_ascii=False)[1:] + ":": key for key in unused}
            self.write(choice := self.choose(list(keys)))
            more, separator = self.value(unused.pop(keys[choice])), ", "
        self.write("}")

    def value(self, schema: Any) -> bool:
        """Have the model fill in one value. Returns whether it would go on to another key."""
        schema = schema if isinstance(schema, dict) else {}  # `true` is a schema too
        if listed := schema.get("enum"):
            choice = self.choose(
                [f" {json.dumps(each, ensure_ascii=False)}{end}" for each in listed for end in (",", "}}")]
            )
            self.write(choice[:-1] if choice.endswith(",") else choice[:-2])
            return choice.endswith(",")
        start = len(self.text)
        self.write(' "' if schema.get("type") == "string" else "")
        text = self.text
        with closing(self.sample()) as pieces:
            for piece in pieces:
                text += piece
                with suppress(*NOT_JSON):
                    _, end = JSON.raw_decode(text, len(text) - len(text[start:].lstrip()))
                    if after := AFTER_VALUE.match(text, end):
                        break
            else:
                self.write(text[len(self.text) :])  # the scanner will report it as malformed
                raise Ended
        self.write(text[len(self.text) : end])
        return after[1] == ","
