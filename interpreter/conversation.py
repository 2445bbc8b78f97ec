"""The interpreter: a list of messages, rendered whole each turn through the model's own chat template.

It keeps no position and no cache. The engine finds the prefix that it has already computed, so a late turn starts as
soon as an early one, and `messages` may be edited freely. Read `calls.py` next, then `reply.py`.
"""

import json
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from interpreter import wording
from interpreter.calls import CommandScanner, JsonCommandScanner, Statement
from interpreter.declarations import from_function
from interpreter.mustache import as_text, render
from interpreter.reply import Reply
from interpreter.scanners import TokenScanner
from metalchat_ref.errors import InputError
from metalchat_ref.generation.chat import Verbatim
from metalchat_ref.generation.model import Model

Function = TypeVar("Function", bound=Callable)
Handler = Callable[[Statement], Any]
BUILT_IN = ("metalchat", "metalchat_commands", "metalchat_command_format")


@dataclass(frozen=True)
class Message:
    role: str
    content: str = ""
    finish_reason: str | None = field(default=None, compare=False, repr=False)  # of a reply: why it ended
    is_result: bool = field(default=False, compare=False, repr=False)  # it answers a call, whatever its role


class RoundLimitError(RuntimeError):
    """The model was still calling commands after `max_rounds` of them."""


def ignore(*_: Any) -> None:
    pass


class Interpreter:
    """`options` are `Model.generate`'s. A full context is an error, unless `on_forget` is there to hear of cuts."""

    def __init__(
        self,
        model: Model,
        *,
        max_rounds: int = 8,
        frame: bool = True,
        on_forget: Callable[[list[Message]], Any] | None = None,
        **options: Any,
    ) -> None:
        if model.template is None:
            raise InputError(f"{model.name} has no chat template; a conversation needs an instruction-tuned model")
        self.model, self.template = model, model.template
        self.max_rounds, self.frame, self.on_forget = max_rounds, frame, on_forget
        self.options = {"max_tokens": 512, **options}
        self.messages: list[Message] = []
        self.variables: dict[str, Any] = {}
        self.declarations: dict[str, str] = {}
        self.handlers: dict[str, Handler] = {}
        self.command_scanner: CommandScanner = JsonCommandScanner()
        self.token_scanner: TokenScanner | None = None

    def declare_variable(self, name: str, value: Any) -> None:
        if not name or name.startswith("$") or "." in name or name in BUILT_IN:
            raise InputError(f"variable {name!r}: a name cannot be empty or built in, begin with $ or hold a dot")
        try:
            self.variables[name] = json.loads(json.dumps(value))  # plain data: mustache would call an object's methods
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"variable {name!r} is not a JSON value: {error}") from None

    def declare_command(self, declaration: str | dict[str, Any], handler: Handler) -> None:
        name = self.command_scanner.declare(as_text(declaration))
        self.declarations[name], self.handlers[name] = as_text(declaration), handler

    def command(self, function: Function) -> Function:
        """A decorator that declares a typed function with a docstring as a command."""
        self.declare_command(*from_function(function))
        return function

    def set_command_scanner(self, scanner: CommandScanner) -> None:
        for declaration in self.declarations.values():
            scanner.declare(declaration)
        self.command_scanner = scanner

    def set_token_scanner(self, scanner: TokenScanner | None) -> None:
        self.token_scanner = scanner

    def reset(self) -> None:
        """Forget the messages. Variables and commands stay."""
        self.messages = []

    def write(self, message: Message, raw: bool = False) -> None:
        """Add a message, rendered as mustache unless it is `raw`. The model does not run."""
        commands, format = list(self.declarations.values()), self.command_scanner.format if self.handlers else ""
        built_in = {"commands": commands, "command_format": format}, ",".join(commands), format
        variables = self.variables | dict(zip(BUILT_IN, built_in, strict=True))
        self.messages.append(message if raw else Message(message.role, render(message.content, variables)))

    def read(self, sink: Callable[[str], Any] = ignore) -> Message:
        """The model's next message, which `sink` gets piece by piece. No command runs."""
        options = self.options
        if self.token_scanner:
            self.token_scanner.reset()
            options = options | {"scanner": self.token_scanner.scan}
        reply = Reply(self.model, self.fitting_prompt(), sink, options)
        try:
            reply.generate(self.json_scanner() if self.frame else None)
        except KeyboardInterrupt:
            if reply.text:
                self.messages.append(Message("assistant", Verbatim(reply.text), "interrupted"))
            raise
        self.messages.append(Message("assistant", Verbatim(reply.text), reply.finish_reason))
        return self.messages[-1]

    def read_text(self) -> str:
        return self.read().content

    def exec(self, sink: Callable[[str], Any] = ignore, on_result: Callable[[Statement, str], Any] = ignore) -> Message:
        """Read, and run the commands that the model calls, until it gives a plain reply."""
        for rounds in range(self.max_rounds + 1):
            reply = self.read(sink)
            statements = self.command_scanner.scan(reply.content) if self.handlers else []
            if not statements:
                return reply
            if rounds < self.max_rounds:
                self.answer(statements, on_result)
        raise RoundLimitError(f"the model was still calling commands after {self.max_rounds} rounds")

    def answer(self, statements: list[Statement], on_result: Callable[[Statement, str], Any]) -> None:
        results, lines = [], []
        for statement in statements:
            try:
                result = f"Error: {statement.error}" if statement.error else self.handlers[statement.name](statement)
            except Exception as error:
                result = f"Error: {type(error).__name__}: {error}"
            results.append(as_text(result).encode(errors="backslashreplace").decode())  # no lone surrogates
            lines.append(wording.RESULT.format(statement.name or "the call", results[-1]))
            on_result(statement, results[-1])
        if self.uses_tools():
            self.messages += [Message("tool", result, is_result=True) for result in results]
        else:  # one turn for all, since some templates insist that turns alternate
            self.messages.append(Message("user", "\n".join([*lines, wording.AFTER_RESULTS]), is_result=True))

    def json_scanner(self) -> JsonCommandScanner | None:
        """The frame and a template's `tools` are JSON, so they serve only that scanner, once it has commands."""
        scanner = self.command_scanner
        return scanner if self.handlers and isinstance(scanner, JsonCommandScanner) else None

    def uses_tools(self) -> bool:
        """Not Mistral's, which want calls with ids, in a wrapper that the scanner does not read."""
        return self.template.reads_tools and "tool_call_id" not in self.template.source and bool(self.json_scanner())

    def prompt(self, messages: list[Message]) -> list[int]:
        """The ids of `messages`, telling the model of the commands that none of them shows."""
        turns = [{"role": message.role, "content": message.content} for message in messages]
        written = "".join(message.content for message in messages if message.role != "assistant")
        unseen = {name: text for name, text in self.declarations.items() if text not in written}
        if not unseen:
            return self.template.encode(turns)
        scanner = self.json_scanner()
        commands = [scanner.declarations[name] for name in unseen] if scanner else []
        if self.uses_tools():
            return self.template.encode(turns, tools=[command.tool for command in commands])
        system = [turns.pop(0)["content"]] if turns[0]["role"] == "system" else []
        system.append(wording.COMMANDS.format("\n".join(unseen.values())))
        examples, format = (wording.examples(commands), []) if scanner else ([], [self.command_scanner.format])
        return self.template.encode([{"role": "system", "content": "\n\n".join(system + format)}, *examples, *turns])

    def fitting_prompt(self) -> list[int]:
        """Old turns go half a context at a time, because each cut makes the engine compute the rest afresh."""
        if not self.messages:
            raise InputError("there is nothing to reply to: write a message first")
        ids, context = self.prompt(self.messages), self.model.transformer.context
        cuts = [at for at, message in enumerate(self.messages) if message.role == "user" and not message.is_result][1:]
        if not (self.on_forget and cuts and len(ids) + min(self.options["max_tokens"], context // 4) > context):
            return ids

        def kept(cut: int) -> list[Message]:
            return [message for at, message in enumerate(self.messages) if at >= cut or message.role == "system"]

        cut = cuts[bisect_left(cuts[:-1], True, key=lambda cut: len(self.prompt(kept(cut))) <= context // 2)]
        if len(ids := self.prompt(kept(cut))) < context:  # else forgetting would not help, and the engine refuses
            forgotten = [message for message in self.messages[:cut] if message.role != "system"]
            self.messages = kept(cut)
            self.on_forget(forgotten)
        return ids
