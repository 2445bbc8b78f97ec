"""A conversation, grown by message builders in order. Each builder's `run` says whether its `terminate_if` fired."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, Literal

from pydantic import Field

from solvers.calls import Calls, Predictor
from solvers.dtypes.items import Item, as_item
from solvers.dtypes.outputs import SolverTrace
from solvers.section import Section
from solvers.solving.base import Solver
from solvers.solving.pass_through import stored_trace
from solvers.solving.single_turn import MessageTemplate, Role


class Condition(Section):
    includes: str
    keep_iteration: bool = True


class Builder(Section):
    terminate_if: Condition | None = None

    def add(self, trace: SolverTrace, calls: Calls, variables: dict[str, Any]) -> None:
        raise NotImplementedError

    def run(self, trace: SolverTrace, calls: Calls, variables: dict[str, Any]) -> Condition | None:
        self.add(trace, calls, variables | {"messages": trace.messages})
        if self.terminate_if and trace.items and self.terminate_if.includes in trace.items[-1].get("text", ""):
            return self.terminate_if
        return None


class ChatMessage(Builder, MessageTemplate):
    type: Literal["chat_message"] = "chat_message"

    def add(self, trace: SolverTrace, calls: Calls, variables: dict[str, Any]) -> None:
        trace.append(self.build(**variables))


class Generate(Builder):
    type: Literal["generate"]

    def add(self, trace: SolverTrace, calls: Calls, variables: dict[str, Any]) -> None:
        trace.add_model_response(Predictor(calls).predict(trace.items))


class GenerateMessage(Builder):
    """Another model's turn, such as a simulated user's. It is no raw output, so no scorer takes it for the answer."""

    type: Literal["generate_message"]
    model_key: str
    extra_input_messages: list[ChatMessage] = Field(min_length=1)
    include_conversation: bool = True
    output_role: Role | None = None

    def add(self, trace: SolverTrace, calls: Calls, variables: dict[str, Any]) -> None:
        items: list[Item] = [message.build(**variables) for message in self.extra_input_messages]
        reply = Predictor(calls, self.model_key).predict(trace.items + items if self.include_conversation else items)
        trace.append(as_item({"role": self.output_role or "assistant", "content": reply.text}))


class LoadTrace(Builder):
    type: Literal["load_trace"]
    trace_column: str

    def add(self, trace: SolverTrace, calls: Calls, variables: dict[str, Any]) -> None:
        trace.extend(stored_trace(variables["sample"], self.trace_column).items)


class Loop(Builder):
    type: Literal["loop"]
    message_builders: "Builders"
    max_iterations: int = Field(default=10, ge=0)
    on_max_iterations: Literal["error", "continue"] = "error"

    def add(self, trace: SolverTrace, calls: Calls, variables: dict[str, Any]) -> None:
        for index in range(self.max_iterations):
            if _run_together(self.message_builders, trace, calls, variables | {"loop_index": index}):
                return
        if self.on_max_iterations == "error" and any(each.terminate_if for each in _nested(self.message_builders)):
            raise RuntimeError(f"the loop ran its {self.max_iterations} iterations, and no terminate_if fired")


Builders = Annotated[
    list[Annotated[ChatMessage | Generate | GenerateMessage | LoadTrace | Loop, Field(discriminator="type")]],
    Field(min_length=1),
]


def _run_together(builders: Sequence[Builder], trace: SolverTrace, calls: Calls, variables: dict[str, Any]) -> bool:
    """Run builders until a condition fires, and say whether one did. It keeps or discards all that they added."""
    items, outputs = len(trace.items), len(trace.raw_outputs)
    for builder in builders:
        if fired := builder.run(trace, calls, variables):
            if not fired.keep_iteration:
                del trace.items[items:], trace.raw_outputs[outputs:]
            return True
    return False


def _nested(builders: Sequence[Builder]) -> Iterator[Builder]:
    for builder in builders:
        yield builder
        if isinstance(builder, Loop):
            yield from _nested(builder.message_builders)


class MultiTurnSolver(Solver):
    type: Literal["multi_turn_solver"]
    message_builders: Builders

    def solve(self, sample: dict, calls: Calls) -> SolverTrace:
        trace = SolverTrace()
        for builder in self.message_builders:
            if _run_together([builder], trace, calls, {"sample": sample}):
                break
        return trace

    def model_keys(self) -> Iterable[str]:
        return ["", *(each.model_key for each in _nested(self.message_builders) if isinstance(each, GenerateMessage))]
