"""/v1/chat/completions. Tools are the interpreter's commands: announced, framed and found as there, but never run."""

import secrets
from collections.abc import Iterator
from itertools import groupby
from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from interpreter import frame, prompting
from interpreter.calls import JsonCommandScanner, Statement
from interpreter.mustache import as_text
from interpreter.server.parameters import Alternatives, Parameters, Refusal
from interpreter.server.text import FINISH_REASONS, LOWEST, token_bytes, token_text
from metalchat_ref.errors import InputError
from metalchat_ref.files import JSON
from metalchat_ref.generation.chat import ChatPrompt, ChatTemplate
from metalchat_ref.generation.grammar import Choice
from metalchat_ref.generation.messages import ChatMessage, join, normalize
from metalchat_ref.generation.model import Model
from metalchat_ref.generation.options import SamplingOptions, schema_of
from metalchat_ref.generation.schema import grammar_of
from metalchat_ref.model.scheduler import Request


class Function(BaseModel):
    name: str
    type: Literal["function"] = "function"
    description: str | None = None
    parameters: dict[str, JSON] | None = None
    strict: bool | None = None

    def declaration(self) -> str:
        parameters = self.parameters | {"type": self.parameters.get("type", "object")} if self.parameters else {}
        given = self.model_dump(exclude_none=True)
        return as_text(given | {"description": self.description or self.name, "parameters": parameters})


class Tool(BaseModel):
    type: Literal["function"]
    function: Function


class ChatParameters(Parameters):
    messages: list[JSON]
    tools: list[Tool] = Field([], max_length=128)
    tool_choice: Literal["none", "auto", "required"] | Tool = "auto"
    parallel_tool_calls: bool = True
    response_format: dict[str, JSON] = {"type": "text"}
    logprobs: bool = False
    top_logprobs: Alternatives = 0
    reasoning_effort: Literal["none"] | None = None
    chat_template_kwargs: dict[Literal["enable_thinking"], bool] = {}

    prefix: ClassVar = "chatcmpl"

    @property
    def object(self) -> str:
        return "chat.completion.chunk" if self.stream else "chat.completion"

    @property
    def prompts(self) -> list[JSON]:
        return [self.messages]

    def submit(self, model: Model) -> Iterator["ChatChoice"]:
        if self.top_logprobs and not self.logprobs:
            raise Refusal(400, "top_logprobs needs logprobs to be true", "top_logprobs")
        scanner = JsonCommandScanner()
        texts = [tool.function.declaration() for tool in self.tools if self.tool_choice != "none"]
        declared = {scanner.declare(text): text for text in texts}
        prompt = self._prompt(model, scanner, declared)
        constraint = self._constraint(scanner)
        for index in range(self.n):
            options = self.options(index, default_max_tokens=model.transformer.context) | constraint
            options["logprobs"] = self.top_logprobs if self.logprobs else None
            yield ChatChoice(model, prompt, scanner if declared else None, options, self)

    def _prompt(self, model: Model, scanner: JsonCommandScanner, declared: dict[str, str]) -> ChatPrompt:
        if model.template is None:
            raise InputError(f"{model.name} has no chat template: use /v1/completions")
        model.check_length([*self.messages, *declared.values()])
        turns = normalize(self.messages, model.template.words)
        if not prompting.has_tools(model.template, scanner):
            turns = list(retold(model.template, scanner, turns))
        turns, tools = prompting.announce(model.template, scanner, declared, turns)
        thinking = False if self.reasoning_effort else self.chat_template_kwargs.get("enable_thinking")
        return model.template.prompt(turns, tools, thinking, new_turn=bool(self.messages[-1].get("tool_calls")))

    def _constraint(self, scanner: JsonCommandScanner) -> SamplingOptions:
        schema = schema_of(self.response_format)
        tools = tuple(scanner.declarations.values())
        if isinstance(self.tool_choice, Tool):
            name = self.tool_choice.function.name
            if name not in scanner.declarations:
                raise Refusal(400, f"tool_choice names {name}, which is not among the tools", "tool_choice")
            return {"grammar": frame.grammar((scanner.declarations[name],), must_call=True, several=False)}
        if not tools:
            if self.tool_choice == "required":
                raise Refusal(400, "tool_choice is required, but there are no tools", "tool_choice")
            return {"schema": schema}
        must_call = self.tool_choice == "required"
        if must_call or schema is None:
            return {"grammar": frame.grammar(tools, must_call, self.parallel_tool_calls)}
        return {"grammar": Choice(frame.grammar(tools, True, self.parallel_tool_calls), grammar_of(schema))}


def retold(template: ChatTemplate, scanner: JsonCommandScanner, turns: list[ChatMessage]) -> Iterator[ChatMessage]:
    """For a template with no place for them, earlier calls and results as the interpreter would have had them."""
    names = {call.get("id"): call["function"]["name"] for turn in turns for call in turn.get("tool_calls") or ()}
    for are_results, run in groupby(turns, lambda turn: turn["role"] == "tool"):
        if are_results:
            named = [(names.get(turn.get("tool_call_id"), ""), as_text(turn["content"])) for turn in run]
            yield from prompting.results(template, scanner, named)
            continue
        for turn in run:
            if calls := turn.pop("tool_calls", None):
                turn["content"] = join(turn["content"], *(prompting.call_text(**call["function"]) for call in calls))
            yield turn


class ChatChoice:
    def __init__(
        self,
        model: Model,
        prompt: ChatPrompt,
        scanner: JsonCommandScanner | None,
        options: SamplingOptions,
        parameters: ChatParameters,
    ) -> None:
        self.model = model
        self.scanner = scanner
        self.parameters = parameters
        self.reply = frame.Reply(model, prompt, scanner, options)
        self.request = self.reply.request
        self.requests: list[Request] = [self.request]
        self.is_first = True
        self.logprobs_read = 0

    def read(self, is_last: bool) -> dict[str, JSON] | None:
        thought, pieces = self.request.output.unread()
        message: dict[str, JSON] = {"content": self.reply.push("".join(pieces))}
        finish_reason = self._finish(message) if is_last else None
        if not (thought or message["content"] or is_last or self.is_first):
            return None
        if thought:
            message["reasoning_content"] = thought if self.parameters.stream else thought.rstrip()
        if self.is_first:
            message["role"] = "assistant"
            self.is_first = False
        key = "delta" if self.parameters.stream else "message"
        logprobs = self._logprobs() if self.parameters.logprobs else None
        return {key: message, "logprobs": logprobs, "finish_reason": finish_reason}

    def _finish(self, message: dict[str, JSON]) -> str:
        """Add the calls. If one was never finished, they all stay text."""
        finish_reason = FINISH_REASONS.get(self.request.result().finish_reason)
        rest = self.reply.flush()
        statements = self.scanner.scan(self.reply.text) if self.scanner else []
        if not statements or not all(statement.name for statement in statements):
            message["content"] += rest
            return finish_reason or "stop"
        message["content"] = message["content"] or None
        message["tool_calls"] = [self._call(index, statement) for index, statement in enumerate(statements)]
        return finish_reason or "tool_calls"

    def _call(self, index: int, statement: Statement) -> dict[str, JSON]:
        function = {"name": statement.name, "arguments": as_text(statement.parameters)}
        call = {"id": f"call_{secrets.token_hex(12)}", "type": "function", "function": function}
        return {"index": index, **call} if self.parameters.stream else call

    def _logprobs(self) -> dict[str, JSON]:
        content = []
        for token, logprob, top in self.request.logprobs[self.logprobs_read : len(self.request.tokens)]:
            alternatives = [self._token(*each) for each in top]
            content.append(self._token(token, logprob) | {"top_logprobs": alternatives})
        self.logprobs_read += len(content)
        return {"content": content, "refusal": None}

    def _token(self, token: int, logprob: float) -> dict[str, JSON]:
        spelling = list(token_bytes(self.model, token))
        return {"token": token_text(self.model, token), "bytes": spelling, "logprob": max(logprob, LOWEST)}
