"""The items of a conversation: messages, function calls and their outputs. Read `trace.py` next."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, ValidationInfo, field_validator


class MessageRole(StrEnum):
    USER = user = "user"
    ASSISTANT = assistant = "assistant"
    SYSTEM = system = "system"
    DEVELOPER = developer = "developer"


class MessageStatus(StrEnum):
    IN_PROGRESS = in_progress = "in_progress"
    COMPLETED = completed = "completed"
    INCOMPLETE = incomplete = "incomplete"


ChatCompletionRole = MessageRole
FunctionCallStatus = FunctionCallOutputStatusEnum = MessageStatus
SYNTHETIC_MESSAGE_ID = ""
SYNTHETIC_MESSAGE_STATUS = MessageStatus.COMPLETED


class Record(BaseModel):
    """Keeps fields that it does not know, and is read as `x.field` or `x["field"]`."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    def __getitem__(self, name: str) -> Any:
        if not hasattr(self, name):
            raise KeyError(name)
        return getattr(self, name)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)


class Part(Record):
    type: str = "text"


class InputTextContent(Part):
    type: str = "input_text"
    text: str


class OutputTextContent(Part):
    type: str = "output_text"
    text: str
    annotations: list = Field(default_factory=list)
    logprobs: Any = None


class RefusalContent(Part):
    type: str = "refusal"
    refusal: str


PARTS: dict[str, type[Part]] = {
    "input_text": InputTextContent,
    "output_text": OutputTextContent,
    "refusal": RefusalContent,
}


class Content(list):
    """A message's parts. Printed, compared with a string or searched for one, it is their text."""

    def __str__(self) -> str:
        texts = (part.get("refusal" if isinstance(part, RefusalContent) else "text") for part in self)
        return "\n".join(text for text in texts if text is not None)

    def __contains__(self, other: object) -> bool:
        return other in str(self) if isinstance(other, str) else super().__contains__(other)

    def __eq__(self, other: object) -> bool:
        return other == str(self) if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


def as_content(value: object, role: str | None = None) -> Content:
    """Parts from text or from dicts. A part that does not say its type has the one that its message's role implies."""
    if not isinstance(value, str | list):
        raise ValueError(f"content must be text or a list of parts, not {type(value).__name__}")
    parts = Content()
    for part in [{"text": value}] if isinstance(value, str) else value:
        if isinstance(part, dict):
            implied = "refusal" if "refusal" in part else "output_text" if role == "assistant" else "input_text"
            part = PARTS.get(part.get("type", implied), Part).model_validate(part)
        parts.append(Part.model_validate(part))
    return parts


class Item(Record):
    type: str


class Message(Item):
    model_config = ConfigDict(validate_assignment=True)

    type: str = "message"
    id: str | None = SYNTHETIC_MESSAGE_ID
    status: MessageStatus | None = SYNTHETIC_MESSAGE_STATUS
    role: MessageRole
    content: Any

    @field_validator("content")
    @classmethod
    def _wrap(cls, value: object, info: ValidationInfo) -> Content:
        return as_content(value, info.data.get("role"))

    @property
    def text(self) -> str:
        return str(self.content)


class UserMessage(Message):
    role: MessageRole = MessageRole.USER


class SystemMessage(Message):
    role: MessageRole = MessageRole.SYSTEM


class AssistantMessage(Message):
    role: MessageRole = MessageRole.ASSISTANT


class FunctionCall(Item):
    type: str = "function_call"
    id: str | None = SYNTHETIC_MESSAGE_ID
    call_id: str
    name: str
    arguments: str
    status: MessageStatus | None = SYNTHETIC_MESSAGE_STATUS


class FunctionCallOutput(Item):
    type: str = "function_call_output"
    id: str | None = SYNTHETIC_MESSAGE_ID
    call_id: str
    output: Annotated[Any, BeforeValidator(lambda value: value if isinstance(value, str) else as_content(value))]
    status: MessageStatus | None = SYNTHETIC_MESSAGE_STATUS


class CustomTaskInputMessage(Item):
    type: str = "custom_task_input_message"
    content: Any


class CustomTaskOutputMessage(Item):
    type: str = "custom_task_output_message"
    content: Any


KINDS: list[type[Item]] = [Message, FunctionCall, FunctionCallOutput, CustomTaskInputMessage, CustomTaskOutputMessage]
BY_TYPE = {kind.model_fields["type"].default: kind for kind in KINDS}
BY_ROLE = {"user": UserMessage, "system": SystemMessage, "assistant": AssistantMessage}


def as_item(value: object) -> Item:
    """An item from a dict or a chat message. Stored items often leave `type` out: their fields tell it."""
    if isinstance(value, Item):
        return value
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_none=True)
    if not isinstance(value, dict):
        raise ValueError(f"expected a message, not {type(value).__name__}")
    if value.get("role") == "tool":
        return FunctionCallOutput(call_id=value.get("tool_call_id", ""), output=value.get("content"))
    if value.get("tool_calls") and value.get("content") is None:
        value = value | {"content": ""}
    implied = "function_call" if "arguments" in value else "function_call_output" if "call_id" in value else "message"
    kind = BY_TYPE.get(str(value.get("type", implied)), Item)
    return (BY_ROLE.get(str(value.get("role")), Message) if kind is Message else kind).model_validate(value)


TraceItem = Item
Items = list[Annotated[SerializeAsAny[Item], BeforeValidator(as_item)]]


def messages_of(items: list[Item], role: str) -> list[Message]:
    return [item for item in items if isinstance(item, Message) and item.role == role]


def last_text(items: list[Item], role: str) -> str | None:
    messages = messages_of(items, role)
    return messages[-1].text if messages else None
