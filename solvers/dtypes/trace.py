"""A conversation, and the views of it that scorers use. Read `outputs.py` next."""

import json
from typing import Any

from pydantic import Field

from solvers.dtypes.items import FunctionCall, FunctionCallOutput, Item, Items, Message, Record, last_text, messages_of


class Trace(Record):
    FORMAT: str = "open_responses"
    items: Items = Field(default_factory=list)
    metadata: Any = None
    events: Any = None
    span_id: str | None = None
    span_name: str | None = None
    span_type: str | None = None

    @classmethod
    def from_items(cls, items: list[Any], **fields: Any) -> "Trace":
        return cls(items=items, **fields)

    @property
    def preamble(self) -> list[Item]:
        """All that comes before the first user message."""
        users = messages_of(self.items, "user")
        return self.items[: self.items.index(users[0]) if users else None]

    @property
    def conversation_items(self) -> list[Item]:
        return self.items[len(self.preamble) :]

    @property
    def system_messages(self) -> list[Message]:
        return messages_of(self.preamble, "system")

    @property
    def user_messages(self) -> list[Message]:
        return messages_of(self.items, "user")

    @property
    def assistant_messages(self) -> list[Message]:
        return messages_of(self.conversation_items, "assistant")

    @property
    def function_calls(self) -> list[FunctionCall]:
        return [item for item in self.conversation_items if isinstance(item, FunctionCall)]

    @property
    def function_outputs(self) -> list[FunctionCallOutput]:
        return [item for item in self.conversation_items if isinstance(item, FunctionCallOutput)]

    @property
    def function_call_pairs(self) -> list[tuple[FunctionCall, FunctionCallOutput | None]]:
        return [(call, self.get_function_output_for_call(call.call_id)) for call in self.function_calls]

    @property
    def turns(self) -> list["Turn"]:
        groups: list[list[Item]] = []
        for item in self.conversation_items:
            if item.get("role") == "user":
                groups.append([])
            groups[-1].append(item)
        return [Turn(items=group, user_message=group[0], assistant_items=group[1:]) for group in groups]

    def get_last_assistant_text(self) -> str | None:
        return last_text(self.items, "assistant")

    def get_last_user_text(self) -> str | None:
        return last_text(self.items, "user")

    def get_first_system_prompt(self) -> str | None:
        return next((message.text for message in self.system_messages), None)

    def get_function_calls_by_name(self, name: str) -> list[FunctionCall]:
        return [call for call in self.function_calls if call.name == name]

    def get_function_call_pairs(self) -> list[tuple]:
        return self.function_call_pairs

    def get_function_output_for_call(self, call_id: str) -> FunctionCallOutput | None:
        return next((output for output in self.function_outputs if output.call_id == call_id), None)

    def get_function_call_arguments(self, call: FunctionCall) -> Any:
        return json.loads(call.arguments)

    def get_function_output_text(self, output: FunctionCallOutput) -> str:
        return str(output.output)

    def spans(self) -> list:
        if self.events:
            raise NotImplementedError("the spans of a trace with events are not supported")
        return []


class Turn(Trace):
    """A user's message, and all that follows until the next one."""

    user_message: Any
    assistant_items: Items
