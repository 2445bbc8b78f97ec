"""The frame: a grammar that leaves a reply free until it opens a call, and then holds it to a valid one.

    Let me see. <tool_call>{"name": "multiply", "arguments": {"a": 12135, "b": 9312}}</tool_call>
    \\___ any text ________/\\___ a declared name, and arguments that fit its schema ______________/

A small model soon loses its way in JSON without it. `metalchat_ref/generation/constraint.py` does the holding.
"""

from functools import lru_cache

import regex

from interpreter.calls import MORE_THAN_A_NUMBER, CommandScanner, JsonCommandScanner
from interpreter.declarations import Declaration
from metalchat_ref.files import JSON
from metalchat_ref.generation.chat import ChatPrompt
from metalchat_ref.generation.grammar import ANY_TEXT, CUT, Choice, Repeat, Rule, Sequence, optional
from metalchat_ref.generation.json_text import COLON, COMMA, GAP, STRING_PATTERN, constant, escape, span
from metalchat_ref.generation.model import Model
from metalchat_ref.generation.options import SamplingOptions
from metalchat_ref.generation.schema import Compiler, grammar_of

TAG, END_TAG = b"<tool_call>", b"</tool_call>"
SPACES = Repeat(frozenset(b" \t\r\n"))
FENCE = Sequence(b"```", Repeat(span(ord("a"), ord("z"))), SPACES)
# After a call, the model may set out on the next and then turn away, as with "<tool_response>". That start is left out.
PART_OF_A_TAG = Choice(*(TAG[:length] for length in range(len(TAG))))
FALSE_START = regex.compile(r"(?<=</tool_call>)\s*(<\w*)?\Z|(?<=\});\s*\Z")
NUMBER_SO_FAR = regex.compile(r'": ?-?[\d.]+,?\Z')
STRING = regex.compile(STRING_PATTERN)
# In `"open("/etc")"`, a string seems to end early. The sign is a later quote, within the call, that opens no key.
MORE_THAN_A_STRING = regex.compile(STRING_PATTERN + r'(?:(?!\}\s*\}|</tool_call>)[^"])*+"(?!\w[\w -]*":)')
LOOK_AHEAD = 32  # tokens in which to find that quote


@lru_cache(32)
def grammar(declarations: tuple[Declaration, ...], must_call: bool = False, several: bool = True) -> Rule:
    """Each form of call that `calls.py` reads. After the last call the reply ends, so it cannot make up a result."""
    arguments = {declaration.name: _arguments(declaration) for declaration in declarations}

    def call_after(space: Rule, *after_name: Rule) -> Rule:
        named = (Sequence(constant(name), *after_name, rest) for name, rest in arguments.items())
        return Sequence(b"{", space, b'"name"', COLON, Choice(*named))

    def more(*parts: Rule) -> Rule:
        return Repeat(Sequence(*parts)) if several else b""

    call = call_after(GAP)
    listed = Sequence(b"[", GAP, call, more(COMMA, call), GAP, b"]")
    body = Sequence(GAP, Choice(call, listed) if must_call else Choice(call, listed, b"[]"), GAP, END_TAG)
    after_tag = Sequence(body, more(GAP, TAG, body), GAP, PART_OF_A_TAG)
    after_call = Sequence(more(b";", GAP, call), optional(b";", GAP))  # as Llama writes several
    if must_call:
        return Sequence(GAP, Choice(Sequence(TAG, after_tag), Sequence(call, after_call)))

    first_call = call_after(SPACES, CUT)  # until it has named a command, it is only JSON
    return Choice(
        ANY_TEXT,
        Sequence(ANY_TEXT, TAG, CUT, after_tag),
        Sequence(ANY_TEXT, b"<|python_tag|>", CUT, GAP, Choice(call, listed), after_call),
        Sequence(SPACES, first_call, after_call),
        Sequence(SPACES, FENCE, first_call, GAP, b"```"),
    )


def _arguments(declaration: Declaration) -> Rule:
    """The rest of a call, after its name."""
    schema = declaration.schema
    widened = {key: _widened(each, key in schema.get("required", ())) for key, each in declaration.properties.items()}
    loose = Compiler(schema, loose=True).value(schema | {"properties": widened})
    value = grammar_of(schema) if declaration.is_strict else loose
    return Sequence(COMMA, Choice(b'"arguments"', b'"parameters"'), COLON, value, GAP, b"}")


def _widened(schema: JSON, is_required: bool) -> JSON:
    """With what `Declaration.check` mends: a number in quotes, and null for an argument that is left out."""
    options = [schema]
    if schema.get("type") in ("number", "integer"):
        options.append({"type": "string"})
    if not is_required:
        options.append({"type": "null"})
    return {"anyOf": options}


class Reply:
    """A reply on its way, in the frame if a `scanner` is given. Its text passes at once; its calls wait for its end."""

    def __init__(
        self, model: Model, prompt: ChatPrompt, scanner: CommandScanner | None, options: SamplingOptions
    ) -> None:
        self.model = model
        self.opening = None
        if isinstance(scanner, JsonCommandScanner):
            self.opening = regex.compile(scanner.opening.pattern)
            options = options | {"grammar": options.get("grammar") or grammar(tuple(scanner.declarations.values()))}
        self.request = model.submit(prompt, **options)
        self.text = ""  # all that has been given out
        self.held = ""  # a call, or what may be the start of one

    def push(self, piece: str) -> str:
        """The text that is now known to be no part of a call."""
        text, start = self.text + self.held + piece, len(self.text)
        call = self.opening.search(text, start, partial=True) if self.opening else None
        self.text = text[: call.start()] if call else text
        self.held = text[len(self.text) :]
        return self.text[start:]

    def flush(self) -> str:
        """Once the request is done, the rest."""
        if self.opening and self.opening.search(self.text + self.held):
            self.held = escape(self._up_to_a_cut_value(self.held) or FALSE_START.sub("", self.held))
        self.text += self.held
        return self.held

    def _up_to_a_cut_value(self, calls: str) -> str | None:
        """The frame is to mend a call's form, and not a value: 1,000 must not run as 1, nor `open("/etc")` as `open(`.

        Where it overruled the model at a value's end, see what the model meant. If it was more, the call ends with it.
        """
        assert self.request.constraint
        history, decode = self.request.history, self.model.tokenizer.decode
        whole = set()  # where the strings start that the model did mean to end
        for place, best in self.request.constraint.overruled.items():
            end = len(calls) - len(decode(history[place:]))
            if end <= 0:
                continue
            number = NUMBER_SO_FAR.search(calls[:end])
            if number and not calls[end : end + 1].isdigit():
                meant = self.model.generate(history[:place], max_tokens=3).text
                if MORE_THAN_A_NUMBER.match(number[0] + meant):
                    return calls[:end] + meant
            start = _last_string_value(calls, end)
            string = calls[start:end]
            if best in self.request.eos and _holds_the_calls_end(string):
                return calls[:end]
            if start not in whole and _may_go_on(string + decode([best])):
                reply = self.model.generate(history[:place], max_tokens=LOOK_AHEAD)
                if MORE_THAN_A_STRING.match(string + reply.text, partial=reply.finish_reason == "length"):
                    return calls[:end] + reply.text
                whole.add(start)
        return None


def _last_string_value(calls: str, end: int) -> int:
    """Where the last string before `end` starts, of those that are no keys."""
    starts = [x.start() for x in STRING.finditer(calls) if x.start() < end and not calls.startswith(":", x.end())]
    return max(starts, default=end)


def _may_go_on(text: str) -> bool:
    """Whether it starts with a string that seems to have ended, though nothing yet shows that it has."""
    string = STRING.match(text)
    return bool(string and string["end"] and MORE_THAN_A_STRING.match(text, partial=True))


def _holds_the_calls_end(text: str) -> bool:
    """Whether it starts with a string that is still open past `"}}`. A lone quote, as in `"2"x4"`, leaves it so."""
    string = STRING.match(text)
    return bool(string and not string["end"] and regex.search(r'"\s*\}\s*\}', text))
