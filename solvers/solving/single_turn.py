"""One request, one reply. An input builder makes the request from the row."""

from contextlib import suppress
from typing import Annotated, Literal, get_args

from pydantic import Field, ValidationError

from metalchat_ref.errors import InputError
from solvers.calls import Calls, Predictor, response_of
from solvers.dtypes import Item, SolverTrace, Trace, as_item
from solvers.section import Section
from solvers.solving.base import Solver
from solvers.templates import JsonTemplate, Template

Role = Literal["system", "user", "assistant"]
EXPECTED = (
    'a request is {"messages": [...]} or {"prompt": text}, with no other keys, '
    "and each message needs a role (system, user or assistant) and a content"
)


class MessageTemplate(Section):
    role: Role
    content: Template

    def build(self, **variables: object) -> Item:
        return as_item({"role": self.role, "content": self.content.render(**variables)})


class ChatBuilder(Section):
    type: Literal["chat_completion"]
    input_messages: list[MessageTemplate] = Field(min_length=1)

    def build(self, sample: dict) -> list[Item]:
        return [message.build(sample=sample) for message in self.input_messages]


class GenericBuilder(Section):
    type: Literal["generic"]
    template: JsonTemplate

    def build(self, sample: dict) -> list[Item] | str:
        """The messages of a chat, or the text of a raw completion."""
        request = self.template.render_json(sample=sample)
        with suppress(ValidationError):
            match request:
                case {"prompt": str(prompt), **others} if not others:
                    return prompt
                case {"messages": [_, *_] as messages, **others} if not others:
                    items = Trace(items=messages).items
                    if all(item.get("role") in get_args(Role) for item in items):
                        return items
        raise InputError(f"{self.template.place}: {EXPECTED}; this is {request!r:.200}")


class SingleTurnSolver(Solver):
    type: Literal["single_turn_solver"]
    input_builder: Annotated[ChatBuilder | GenericBuilder, Field(discriminator="type")]

    def solve(self, sample: dict, calls: Calls) -> SolverTrace:
        request = self.input_builder.build(sample)
        trace = SolverTrace()
        if isinstance(request, str):
            trace.append_custom_task_input_message({"prompt": request})
            trace.add_model_response(response_of(calls.start("", request).result()))
        else:
            trace.extend(request)
            trace.add_model_response(Predictor(calls).predict(request))
        return trace
