"""What all scorers share."""

from typing import Any, ClassVar, Literal

from metalchat_ref.errors import InputError
from solvers.calls import Calls
from solvers.dtypes import ChatCompletionInput, SampleScore, SolverOutput
from solvers.scoring.metrics import Metric
from solvers.section import Labelled


class Scorer(Labelled):
    fields: ClassVar[tuple[str, ...]] = ()  # what metrics may read, where that is known in advance

    type: str
    key: str = ""
    purpose: Literal["score", "qa"] = "score"
    metrics: list[Metric] = []

    def score(self, sample: dict, output: SolverOutput | None, calls: Calls) -> SampleScore:
        raise NotImplementedError


def answer(output: SolverOutput | None) -> str:
    """The reply that scorers read by default."""
    if output and output.output:
        return str(output.output)
    if output and (text := output.trace.get_last_assistant_text()) is not None:
        return text
    raise InputError("there is no reply to score")


def variables(sample: dict, output: SolverOutput | None) -> dict[str, Any]:
    """What the templates and snippets of scorers may read, under today's names and older ones."""
    if output is None:
        return {"sample": sample}
    trace, messages = output.trace, output.messages
    asked = messages[:-1] if messages and messages[-1].role == "assistant" else messages
    return {
        "sample": sample,
        "solver_output": output,
        "model_output": output.output,
        "model_outputs": output.raw_outputs,
        "model_input": ChatCompletionInput(messages=asked),
        "input_prompt": trace.get_last_user_text(),
        "trace": trace,
        "messages": messages,
    }
