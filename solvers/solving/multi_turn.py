"""A conversation, grown by message builders in order. The classes are their keys in the file; `grow` runs them."""

from typing import Annotated, Any, Literal

from pydantic import Field

from metalchat_ref.errors import InputError
from solvers.calls import Calls, Predictor
from solvers.dtypes import SolverTrace
from solvers.section import Section
from solvers.solving.base import Solver
from solvers.solving.pass_through import stored_trace
from solvers.solving.single_turn import MessageTemplate, Role


class Condition(Section):
    includes: str
    keep_iteration: bool = True


class Builder(Section):
    terminate_if: Condition | None = None


class ChatMessage(Builder, MessageTemplate):
    type: Literal["chat_message"] = "chat_message"


class Generate(Builder):
    type: Literal["generate"]


class GenerateMessage(Builder):
    type: Literal["generate_message"]
    model_key: str
    extra_input_messages: list[ChatMessage] = Field(min_length=1)
    include_conversation: bool = True
    output_role: Role | None = None


class LoadTrace(Builder):
    type: Literal["load_trace"]
    trace_column: str


class Loop(Builder):
    type: Literal["loop"]
    message_builders: list["AnyBuilder"] = Field(min_length=1)
    max_iterations: int = Field(default=10, ge=0)
    on_max_iterations: Literal["error", "continue"] = "error"


AnyBuilder = Annotated[ChatMessage | Generate | GenerateMessage | LoadTrace | Loop, Field(discriminator="type")]


def grow(builders: list[AnyBuilder], trace: SolverTrace, calls: Calls, variables: dict[str, Any]) -> bool:
    """Run builders until a `terminate_if` fires, and say whether one did. It keeps or discards all that they added."""
    items, outputs = len(trace.items), len(trace.raw_outputs)
    for builder in builders:
        variables = variables | {"messages": trace.messages}
        match builder:
            case ChatMessage():
                trace.append(builder.build(**variables))
            case Generate():
                trace.add_model_response(Predictor(calls).predict(trace.items))
            case GenerateMessage():  # such as a simulated user. It is no raw output, so it is never taken as the answer
                shown = trace.items if builder.include_conversation else []
                extra = [message.build(**variables) for message in builder.extra_input_messages]
                reply = Predictor(calls, builder.model_key).predict(shown + extra)
                trace.append({"role": builder.output_role or "assistant", "content": reply.text})
            case LoadTrace():
                trace.extend(stored_trace(variables["sample"], builder.trace_column).items)
            case Loop(message_builders=body, max_iterations=most):
                fired = any(grow(body, trace, calls, variables | {"loop_index": index}) for index in range(most))
                could_fire = any(isinstance(part, Condition) for each in body for part in each.parts())
                if could_fire and not fired and builder.on_max_iterations == "error":
                    raise InputError(f"the loop ran its {most} iterations, and no terminate_if fired")
        if builder.terminate_if and trace.items and builder.terminate_if.includes in trace.items[-1].get("text", ""):
            if not builder.terminate_if.keep_iteration:
                del trace.items[items:], trace.raw_outputs[outputs:]
            return True
    return False


class MultiTurnSolver(Solver):
    type: Literal["multi_turn_solver"]
    message_builders: list[AnyBuilder] = Field(min_length=1)

    def solve(self, sample: dict, calls: Calls) -> SolverTrace:
        trace = SolverTrace()
        for builder in self.message_builders:
            if grow([builder], trace, calls, {"sample": sample}):
                break
        return trace
