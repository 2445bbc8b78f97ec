"""What models, solvers and scorers return. A solver's output, in either format, reads like both."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, SerializeAsAny

from solvers.dtypes.items import CustomTaskInputMessage, Item, Items, Message, Record, as_item, last_text
from solvers.dtypes.trace import Trace


class ChatCompletionInputMessage(Record):
    role: str
    content: str


class ChatCompletionOutputMessage(ChatCompletionInputMessage):
    role: str = "assistant"
    refusal: str | None = None


class ChatCompletionInput(Record):
    messages: list[ChatCompletionInputMessage]
    response_format: Any = None


class ChatCompletionModelOutputChoice(Record):
    message: ChatCompletionOutputMessage


class ModelUsage(Record):
    num_prompt_tokens: int | None = None
    num_completion_tokens: int | None = None


class ChatCompletionModelOutput(Record):
    choices: list[ChatCompletionModelOutputChoice]
    usage: ModelUsage | None = None

    def __str__(self) -> str:
        return self.choices[0].message.content


class OpenResponsesModelOutput(Record):
    items: Items
    usage: ModelUsage | None = None


def chat_output(text: str, usage: ModelUsage | None = None) -> ChatCompletionModelOutput:
    return ChatCompletionModelOutput.model_validate({"choices": [{"message": {"content": text}}], "usage": usage})


def chat_messages(items: list[Item]) -> list[ChatCompletionInputMessage]:
    """The messages among the items, as plain text. A developer's is a system message."""
    messages: list[ChatCompletionInputMessage] = []
    for item in items:
        if isinstance(item, Message):
            kind = ChatCompletionOutputMessage if item.role == "assistant" else ChatCompletionInputMessage
            messages.append(kind(role="system" if item.role == "developer" else item.role.value, content=item.text))
    return messages


def _recast(output: Any) -> Any:
    if isinstance(output, OpenResponsesModelOutput):
        return chat_output(last_text(output.items, "assistant") or "", output.usage)
    return output


RawOutput = ChatCompletionModelOutput | OpenResponsesModelOutput


class ModelResponse(Record):
    raw_output: RawOutput
    items: Items

    @property
    def text(self) -> str:
        text = last_text(self.items, "assistant")
        if text is None:
            raise ValueError("the response holds no assistant message")
        return text


class SolverTrace(Record):
    """A solver's output in the format `open_responses`."""

    trace: Trace = Field(default_factory=Trace)
    raw_outputs: list[RawOutput] = Field(default_factory=list)
    direct_ios: list = Field(default_factory=list)

    @property
    def items(self) -> list[Item]:
        return self.trace.items

    @property
    def messages(self) -> list[ChatCompletionInputMessage]:
        return chat_messages(self.items)

    @property
    def output(self) -> ChatCompletionModelOutput | None:
        return _recast(self.raw_outputs[-1]) if self.raw_outputs else None

    def append(self, item: object) -> None:
        self.items.append(as_item(item))

    def extend(self, items: Iterable[object]) -> None:
        self.items.extend([as_item(item) for item in items])

    def append_user_message(self, content: object) -> None:
        self.append({"role": "user", "content": content})

    def append_system_message(self, content: object) -> None:
        self.append({"role": "system", "content": content})

    def append_custom_task_input_message(self, content: object) -> None:
        self.append(CustomTaskInputMessage(content=content))

    def add_model_response(self, response: ModelResponse) -> None:
        self.extend(response.items)
        self.raw_outputs.append(response.raw_output)


class SingleSolverOutput(Record):
    """A solver's output in the older format `latticeflow`."""

    messages: list[SerializeAsAny[ChatCompletionInputMessage]]
    output: Annotated[ChatCompletionModelOutput | None, BeforeValidator(_recast)]
    direct_ios: list = Field(default_factory=list)

    @property
    def trace(self) -> Trace:
        return Trace.from_items(self.messages)

    @property
    def items(self) -> list[Item]:
        return self.trace.items

    @property
    def raw_outputs(self) -> list[ChatCompletionModelOutput]:
        return [self.output] if self.output else []


class GroupedSolverOutput(Record):
    """Never made here; snippets import it for their annotations."""

    solver_outputs: Any


GroupedSolverTrace = GroupedSolverOutput
SolverOutput = SolverTrace | SingleSolverOutput
TraceFormat = Literal["open_responses", "latticeflow"]


class SampleScore(Record):
    values: dict[str, Any]
    metadata: dict[str, Any] | None = None
    direct_ios: list = Field(default_factory=list)

    def __getitem__(self, name: str) -> Any:
        return self.values[name] if name in self.values else super().__getitem__(name)

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def get(self, name: str, default: Any = None) -> Any:
        return self.values[name] if name in self.values else super().get(name, default)
